"""Is all the data served, and will it survive the next failure?"""

from collections.abc import Iterator

from shardwatch.checks.catalogue import Facts, Measure, Result, Severity, Unknown, check, minutes, unseen
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Feature, Instance, Purpose, Replicaset, State, Subject, Tier
from shardwatch.text.wording import listing

_UNCONFIRMED = "we cannot reach it, and no other instance says that it is down"


@check(
    "ClusterUnreachable",
    severity=Severity.CRITICAL,
    hold=minutes(1),
    metric="cluster_unreachable",
    own_sight=True,
    summary="shardwatch cannot read the cluster",
    says=("The cluster cannot be read: {detail}.", "It may be down, and no other alert can fire for it."),
    fix="{step}",
)
def cluster_unreachable(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if no known address answers by any protocol, or the login is refused."""
    if cluster.failure is None:
        yield Measure(Subject(), 0)
        return
    step = {
        "no_answer": "Check that the instances run, and that the addresses can be reached from the exporter.",
        "bad_reply": "Check that the address is the database's own port.",
        "login_refused": "Check the user and password; `shardwatch grants` prints the set-up. Where refusals can "
        "lock the user, the same password is not sent again until shardwatch is reloaded.",
    }[cluster.failure.reason]
    yield Measure(Subject(), 1, {"reason": cluster.failure.reason, "detail": cluster.failure.detail, "step": step})


def _costs_nothing(tier: Tier, replicaset: Replicaset, history: History) -> bool:
    if replicaset.purpose is not Purpose.STORAGE:
        return replicaset.purpose is not Purpose.COORDINATOR
    # Until it is declared offline, even an empty replicaset makes scans hang.
    held = history.held(tier, replicaset)
    return replicaset.declared_offline and (replicaset.weight == 0 if held is None else held == 0)


def _dropped_by_routers(replicaset: Replicaset) -> bool:
    return bool(replicaset.members) and all(member.target is State.OFFLINE for member in replicaset.members)


def _outage(cluster: Cluster, tier: Tier, replicaset: Replicaset, history: History) -> Facts:
    held = history.held(tier, replicaset) if replicaset.purpose is Purpose.STORAGE else None
    if replicaset.purpose is Purpose.COORDINATOR:
        cost = "Every query that goes through this coordinator fails."
    elif Feature.PARTIAL_SCANS not in cluster.features:
        cost = "Queries that need its data fail."
    elif _dropped_by_routers(replicaset):
        cost = "Full scans now succeed with rows missing, and queries for its keys hang."
    else:
        cost = "Queries that need it hang; once it is declared Offline, full scans will succeed with rows missing."
    return {
        "buckets": held,
        "total": tier.bucket_count or None,
        "share": held / tier.bucket_count if held is not None and tier.bucket_count else None,
        "weighted": (tier.weight_shares or {}).get(replicaset.name) if held is None else None,
        "cost": cost,
        "members": listing((member.name for member in replicaset.members), "or"),
    }


def _offline(cluster: Cluster, history: History, *, harmless: bool) -> Iterator[Result]:
    for tier in cluster.tiers:
        for replicaset in tier.replicasets:
            if replicaset.offline and _costs_nothing(tier, replicaset, history) == harmless:
                yield Measure(replicaset.subject, 1, _outage(cluster, tier, replicaset, history))
            elif replicaset.offline or any(member.reachable for member in replicaset.members):
                yield Measure(replicaset.subject, 0)
            else:
                yield Unknown(replicaset.subject, _UNCONFIRMED)


@check(
    "ReplicasetOffline",
    severity=Severity.CRITICAL,
    hold=5,
    metric="replicaset_offline",
    witnessed=True,
    summary="A replicaset is offline, and its data is unavailable",
    says=(
        "{replicaset} is offline.",
        "{buckets:count} of {total:count} buckets ({share:percent}) in tier {tier} are unavailable.",
        "By its weight, {weighted:percent} of the data in tier {tier} is unavailable.",
        "{cost}",
    ),
    fix="Start {members}.",
)
def replicaset_offline(cluster: Cluster, history: History) -> Iterator[Result]:
    """1 if no member serves, by the cluster's word and not only ours, and queries suffer for it."""
    return _offline(cluster, history, harmless=False)


@check(
    "ReplicasetOffline",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="replicaset_offline_without_data",
    witnessed=True,
    summary="A replicaset that holds no data is offline",
    says=("{replicaset} is offline.", "It holds no buckets, so no data is unavailable."),
    fix="Start {members}.",
)
def empty_replicaset_offline(cluster: Cluster, history: History) -> Iterator[Result]:
    """1 if an arbiter, a router or a replicaset without buckets is offline."""
    return _offline(cluster, history, harmless=True)


@check(
    "PartialResults",
    severity=Severity.CRITICAL,
    hold=15,
    metric="tier_partial_results_ratio",
    needs=Feature.PARTIAL_SCANS,
    summary="Queries succeed with rows missing",
    says=(
        "Full scans of tier {tier} leave out {value:percent} of its buckets, those on {replicasets}, with no error.",
        "Counts and reports are wrong, and an unfiltered UPDATE or DELETE changes only part of the rows.",
    ),
    fix="Start one member of {replicasets}. Then run again any job that scanned or changed whole tables meanwhile.",
)
def partial_results(cluster: Cluster, history: History) -> Iterator[Result]:
    """The share of the tier's buckets that scans silently leave out."""
    for tier in cluster.tiers:
        shares = {}
        for storage in filter(_dropped_by_routers, tier.storages):
            held = history.held(tier, storage)
            if held is not None and tier.bucket_count:
                shares[storage.name] = held / tier.bucket_count
            else:
                shares[storage.name] = (tier.weight_shares or {}).get(storage.name, 1 / len(tier.storages))
        names = listing(name for name, share in shares.items() if share)
        yield Measure(tier.subject, sum(shares.values()), {"replicasets": names})


def _serving(cluster: Cluster) -> Iterator[Replicaset]:
    return (rs for rs in cluster.replicasets if rs.purpose in (Purpose.STORAGE, Purpose.COORDINATOR))


@check(
    "ReplicasetReadOnly",
    severity=Severity.CRITICAL,
    hold=minutes(1),
    metric="replicaset_read_only",
    summary="A replicaset takes no writes",
    says=("{replicaset} takes no writes: {why}.", "Writes to its data fail or hang, and so may reads."),
    fix="Bring its master back, or make a live member ({members}) the master.",
)
def replicaset_read_only(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if a member serves, but none takes writes or writes are sent to one that does not."""
    for replicaset in _serving(cluster):
        master = replicaset.routed_to
        candidates = [m for m in ([master] if master else replicaset.members) if m.reachable is not None]
        standing = [member for member in candidates if not member.down]
        if replicaset.offline or any(member.read_only is False for member in standing):
            yield Measure(replicaset.subject, 0)
        elif not candidates or any(member.read_only is None for member in standing):
            silent = not all(member.reachable for member in standing)
            yield Unknown(replicaset.subject, _UNCONFIRMED if silent else unseen(cluster, "details"))
        else:
            why = "no live member is writable"
            if master:
                why = f"its master {master.name} is {'down' if master.down else 'read-only'}"
            live = listing((m.name for m in replicaset.members if m.reachable), "or")
            yield Measure(replicaset.subject, 1, {"why": why, "members": live or "none answers"})


@check(
    "MultipleMasters",
    severity=Severity.CRITICAL,
    hold=minutes(1),
    metric="replicaset_extra_masters",
    summary="Two members of a replicaset take writes",
    says=("{members} in {replicaset} are writable at once.", "Their data can diverge, and one side's writes be lost."),
    fix="Make every member read-only but the one that clients write to.",
)
def multiple_masters(cluster: Cluster, _: History) -> Iterator[Result]:
    """Writable members beyond the first."""
    for replicaset in _serving(cluster):
        writable = [member.name for member in replicaset.members if member.read_only is False]
        if len(writable) > 1:
            yield Measure(replicaset.subject, len(writable) - 1, {"members": listing(writable)})
        elif any(m.read_only is None and m.reachable is not None and _alive(cluster, m) for m in replicaset.members):
            yield Unknown(replicaset.subject, unseen(cluster, "details"))
        else:
            yield Measure(replicaset.subject, 0)


def _alive(cluster: Cluster, instance: Instance) -> bool:
    return instance.name not in cluster.down


@check(
    "InstanceOffline",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="instance_offline",
    witnessed=True,
    summary="An instance is down",
    says=("{instance_name} is down: {why}.", "{replicaset} has {left:count} of {size:count} members left."),
    fix="Start {instance_name}, or remove it from the cluster if it is gone for good.",
)
def instance_offline(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if it is declared offline, or silent with another instance confirming it."""
    for replicaset in cluster.replicasets:
        for member in replicaset.members:
            if _alive(cluster, member):
                yield Unknown(member.subject, _UNCONFIRMED) if member.reachable is False else Measure(member.subject, 0)
                continue
            why = "it does not answer, and the cluster misses it too"
            if member.declared is State.OFFLINE:
                why = "it was stopped" if member.clean_stop else "the cluster has declared it Offline"
            left = sum(_alive(cluster, peer) for peer in replicaset.members)
            yield Measure(member.subject, 1, {"why": why, "left": left, "size": len(replicaset.members)})


@check(
    "InstanceUnreachable",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="instance_unreachable",
    own_sight=True,
    summary="Only shardwatch cannot reach an instance",
    says=(
        "shardwatch cannot reach {instance_name} at {address}: {why}.",
        "No other instance says that it is down, but its faults would go unseen.",
    ),
    fix="Open the way to that address, or give the one that works under address_map in the config.",
)
def instance_unreachable(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if it does not answer us, while nothing else says that it is down."""
    for instance in cluster.instances:
        if instance.reachable is False and _alive(cluster, instance):
            facts = {"address": instance.address or "any address", "why": instance.silence or "no answer"}
            yield Measure(instance.subject, 1, facts)
        else:
            yield Measure(instance.subject, 0)


@check(
    "RouterFailing",
    severity=Severity.CRITICAL,
    hold=minutes(2),
    metric="router_failing",
    needs=Feature.ROUTER_LINKS,
    summary="A router fails requests although the storages are well",
    says=("{instance_name} fails requests: {why}.", "Its clients get errors, while those of other routers may not."),
    fix="Take {instance_name} out of the load balancer, and compare its config and network with a working router's.",
)
def router_failing(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if a router is switched off, or cannot reach a master that runs."""
    for tier in cluster.tiers:
        for routes in tier.routes:
            subject = Subject(tier.name, instance_name=routes.router)
            if routes.counts is None and not routes.failing:
                yield Unknown(subject, routes.why)
            else:
                yield Measure(subject, int(routes.failing), {"why": routes.why})


@check(
    "ReplicationBroken",
    severity=Severity.WARNING,
    hold=minutes(1),
    metric="replicaset_broken_links",
    needs=Feature.REPLICATION,
    summary="Replication has stopped between live members",
    says=(
        "Replication in {replicaset} is broken, as reported by {members}, although every member runs.",
        "A replica is going stale, and a failover to it would lose writes.",
    ),
    fix="Read the replica's log and restart it; rebuild it if it has diverged. Do not stop the master first.",
)
def replication_broken(cluster: Cluster, _: History) -> Iterator[Result]:
    """Replication links that members report down while all of them are up."""
    for replicaset in cluster.replicasets:
        called = [member for member in replicaset.members if member.reachable is not None]
        if len(replicaset.members) == 1 or not all(_alive(cluster, member) for member in replicaset.members):
            yield Measure(replicaset.subject, 0)
        elif not all(member.reachable for member in called):
            yield Unknown(replicaset.subject, _UNCONFIRMED)
        elif broken := {member.name: member.broken_links for member in called if member.broken_links}:
            yield Measure(replicaset.subject, sum(broken.values()), {"members": listing(broken)})
        elif any(member.broken_links is None for member in called):
            yield Unknown(replicaset.subject, unseen(cluster, "details"))
        else:
            yield Measure(replicaset.subject, 0)


@check(
    "ReplicationLag",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="instance_replication_lag_seconds",
    above=5,
    needs=Feature.REPLICATION,
    summary="A replica is falling behind",
    says=("{instance_name} is {value:duration} behind its master.", "A failover to it now would wait or lose writes."),
    fix="Look at the CPU, disk and network of {instance_name}, or slow the writes to {replicaset}.",
)
def replication_lag(cluster: Cluster, _: History) -> Iterator[Result]:
    """Seconds behind the master, for a replica that has changes left to apply."""
    for replicaset in cluster.replicasets:
        whole = len(replicaset.members) > 1 and all(_alive(cluster, member) for member in replicaset.members)
        for member in replicaset.members:
            if member.lag is not None:
                yield Measure(member.subject, member.lag.seconds if member.lag.backlog > 0 else 0)
            elif whole and member.read_only is None:
                yield Unknown(member.subject, unseen(cluster, "details"))
            elif member.read_only is False:
                yield Measure(member.subject, 0)
