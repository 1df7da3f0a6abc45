"""Whether each router of a group can serve its clients, and the map that it goes by."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shardwatch.model import Buckets, Routes
from shardwatch.systems.vshard.answers import Function
from shardwatch.systems.vshard.members import Group, Member, Router, Shard
from shardwatch.systems.vshard.replies import RoutedReplicaset, RouterInfo
from shardwatch.systems.vshard.requests import ROUTER_INFO
from shardwatch.systems.vshard.witnesses import takes_routers_writes
from shardwatch.text.wording import listing
from shardwatch.transports import LoginRefused, PortClosed

_DISCOVERY_AFTER_START_SECONDS = 60.0
# A router calls every replicaset at least once in 10 s. From vshard 0.1.34 it calls every storage each second.
_QUIET_SECONDS = 15.0


class _Fault(NamedTuple):
    cause: str
    why: str


def routes_of(group: Group, buckets: Mapping[str, Buckets | None], *, routers_are_warm: bool) -> Iterator[Routes]:
    masters = {shard.key: list(filter(takes_routers_writes, shard.members)) for shard in group.shards}
    for router in group.routers:
        name, info = router.member.name, router.info
        if info is None and _lost_its_router(router):
            yield Routes(name, None, why="vshard has not been configured on it", failing=True, cause="not_configured")
        elif info is None:
            yield Routes(name, None, why=_why_unread(router.member), down=_is_down(router, group))
        elif fault := _fault(router, info, group, masters, buckets):
            yield Routes(name, None, why=fault.why, failing=True, cause=fault.cause, bucket_count=info.bucket_count)
        else:
            yield _map(router.member, info, group, is_warm=routers_are_warm)


def _map(member: Member, info: RouterInfo, group: Group, *, is_warm: bool) -> Routes:
    names = {shard.key: shard.name for shard in group.shards}
    counts = {names.get(key, key): routed.buckets for key, routed in dict(info.replicasets).items()}
    if _discovers_on_demand(info):
        return Routes(member.name, counts, on_demand=True, bucket_count=info.bucket_count)
    if not is_warm and _is_young(member) and sum(counts.values()) < (info.bucket_count or 0):
        why = "it has just started, and is still discovering buckets"
        return Routes(member.name, None, why=why, bucket_count=info.bucket_count)
    return Routes(member.name, counts, bucket_count=info.bucket_count)


def _discovers_on_demand(info: RouterInfo) -> bool:
    """With discovery_mode 'off' or 'once', a router asks where a bucket is when a request for it goes astray."""
    if info.discovery_mode is not None:
        return info.discovery_mode != "on"
    return info.services is not None and not (info.services and info.services.discovery)


def _fault(
    router: Router,
    info: RouterInfo,
    group: Group,
    masters: Mapping[str, list[Member]],
    buckets: Mapping[str, Buckets | None],
) -> _Fault | None:
    if not info.is_enabled:
        return _Fault("disabled", "vshard is disabled on it")
    routed = info.replicasets or {}
    lacked = [shard.name for shard in group.shards if shard.key not in routed and _owns_any(buckets.get(shard.name))]
    if lacked:
        return _Fault("lacks_replicaset", f"its config lacks {listing(lacked)}, and so every bucket there")

    by_cause: dict[str, list[Shard]] = {}
    for shard in group.shards:
        if shard.key in routed and masters[shard.key]:
            cause = _link_trouble(router, shard, routed[shard.key], masters[shard.key])
            by_cause.setdefault(cause, []).append(shard)
    if shards := by_cause.get("old_master"):
        changes = listing(f"{shard.name} is now {masters[shard.key][0].name}" for shard in shards)
        return _Fault("old_master", f"it sends writes to a former master, while the master of {changes}")
    if shards := by_cause.get("denied"):
        return _Fault("denied", f"its user may not call vshard on {listing(shard.name for shard in shards)}")
    if shards := by_cause.get("cut_off"):
        return _Fault("cut_off", f"it cannot reach the master of {listing(each.name for each in shards)}, which runs")
    if unread := _may_have_lost_buckets(router.member, info, group, buckets):
        return _Fault("no_owner", f"it finds no owner for some buckets, and we cannot read those of {listing(unread)}")
    return None


def _may_have_lost_buckets(
    member: Member, info: RouterInfo, group: Group, buckets: Mapping[str, Buckets | None]
) -> list[str]:
    """A replicaset that starts on an empty folder loses our user with its buckets, so only routers can tell.

    A router forgets a bucket when a request for it is refused, and then asks every replicaset for it each second.
    """
    routed = dict(info.replicasets)
    unread = [shard.name for shard in group.shards if buckets.get(shard.name) is None and _refuses_us(shard)]
    if not unread or _discovers_on_demand(info) or any(b and b.in_transit for b in buckets.values()):
        return []
    # It finds 1,000 buckets of each replicaset a second when it starts.
    has_had_time = member.info is not None and (member.info.uptime or 0) > 10 + (info.bucket_count or 0) / 1000
    reaches_all = all(each.master and each.master.status == "available" for each in routed.values())
    lacks_some = sum(each.buckets for each in routed.values()) < (info.bucket_count or 0)
    return unread if has_had_time and reaches_all and lacks_some and len(routed) == len(group.shards) else []


def _refuses_us(shard: Shard) -> bool:
    return any(each.answer and isinstance(each.answer.errors.get("box.info"), LoginRefused) for each in shard.members)


def _is_young(member: Member) -> bool:
    return member.info is not None and (member.info.uptime or 0) < _DISCOVERY_AFTER_START_SECONDS


def _link_trouble(router: Router, shard: Shard, routed: RoutedReplicaset, masters: list[Member]) -> str:
    """Why it cannot write to a replicaset that has a working master. Empty if it can."""
    if not routed.master:
        return ""
    target = next((member for member in shard.members if member.key == routed.master.key), None)
    is_wrong = routed.master.key is not None and target not in masters
    # A member that we cannot read may take writes too. A router that finds masters is put right by one refusal.
    might_be_master = target is not None and target.info is None and routed.master.status == "available"
    if is_wrong and not might_be_master and not _finds_masters(router, shard, routed):
        return "old_master"
    if "is denied" in routed.ping_errors.get(routed.master.key or "", ""):
        return "denied"
    return "cut_off" if routed.master.status in ("unreachable", "missing") else ""


def _finds_masters(router: Router, shard: Shard, routed: RoutedReplicaset) -> bool:
    if router.config and shard.key in router.config.replicasets and router.config.digest:
        return router.config.replicasets[shard.key].master is None
    return not routed.services or bool(routed.services.master_search)


def _owns_any(held: Buckets | None) -> bool:
    return held is not None and held.owned > 0


def _why_unread(member: Member) -> str:
    errors = member.answer.errors if member.answer else {}
    error = errors.get("box.info") or errors.get(ROUTER_INFO)
    return str(error or ("it has no vshard router" if member.info else "it does not answer"))


def _lost_its_router(router: Router) -> bool:
    """Only our current function would show a router of any name."""
    answer = router.member.answer
    return router.was_a_router and answer is not None and answer.function is Function.CURRENT and not answer.routers


def _is_down(router: Router, group: Group) -> bool | None:
    """No instance misses a router. The evidence is its closed port, or that no router at all calls the storages."""
    if router.member.answer is None:
        return None
    error = router.member.answer.unreachable
    if error is None:
        return False if router.was_a_router else None
    if router.was_a_router and isinstance(error, PortClosed):
        return True
    calls = [answer.state.calls for shard in group.shards for answer in shard.answers[:1]]
    nobody_calls = any(each and each.quiet_seconds >= _QUIET_SECONDS for each in calls)
    return True if error.server_is_up is False and nobody_calls else None
