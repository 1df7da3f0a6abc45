"""How a tier's buckets have been moving, from one poll to the next."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster, Replicaset, Tier

_RATE_WINDOW = 300.0
_LONGEST_PATIENCE = 300.0


@dataclass(frozen=True, slots=True)
class Movement:
    at: float
    held: Mapping[str, int] = field(default_factory=dict)  # the last known count of each replicaset
    total: int | None = None
    marker: Hashable = None
    compared: bool = False  # there was an earlier poll
    changed: bool = False  # a count differs from the last poll's
    moving: bool = False  # that, or a bucket is in transit
    last_move: float | None = None
    marker_changed: bool = False
    ceilings: Mapping[str, int] = field(default_factory=dict)
    trail: tuple[tuple[float, float], ...] = ()  # (time, buckets left), while there is work to do

    def moved_within(self, seconds: float) -> bool:
        return self.last_move is not None and self.at - self.last_move < seconds

    @property
    def rate(self) -> float | None:
        """Buckets a second, if they are getting fewer."""
        if len(self.trail) < 2:
            return None
        (start, before), (end, after) = self.trail[0], self.trail[-1]
        return (before - after) / (end - start) if after < before else None


@dataclass(frozen=True, slots=True)
class Stall:
    """A tier that is unbalanced or has a bucket in transit, since it last made progress."""

    since: float
    ceilings: dict[str, int]
    advanced: bool = False  # it has made progress at some time
    patience: float = 0.0  # a slow rebalance pauses, and is not stuck until it pauses for much longer than before
    retried: bool = False  # since then, a bucket that was on its way has gone back to its sender


def _ceilings(tier: Tier) -> dict[str, int]:
    """The most that each replicaset can come to own without receiving a bucket."""
    return {each.name: each.buckets.owned + each.buckets.sending for each in tier.storages if each.buckets is not None}


def _has_arrived(tier: Tier, ceilings: Mapping[str, int]) -> bool:
    """Only an arrival is progress. A move that fails and is tried again changes the sender's count for ever."""
    owned = ((each.name, each.buckets.owned) for each in tier.storages if each.buckets is not None)
    return any(count > ceilings.get(name, count) for name, count in owned)


def _has_work(tier: Tier) -> bool:
    return tier.balanced is False or tier.in_transit > 0


def buckets_left(tier: Tier) -> float | None:
    if tier.owned is None or tier.targets is None:
        return None
    return round(sum(abs(tier.owned[name] - target) for name, target in tier.targets.items()) / 2)


def follow(before: Movement | None, tier: Tier, at: float) -> Movement:
    if before is not None and at == before.at:
        return replace(before, compared=True)
    old = before or Movement(at, marker=tier.progress)
    counts = {storage.name: storage.buckets.owned for storage in tier.storages if storage.buckets is not None}
    # Where tables bring their own shards, a new table or a split changes the counts and moves nothing.
    changed = old.total == tier.bucket_count and any(
        old.held.get(name, count) != count for name, count in counts.items()
    )
    remembered = {storage.name: old.held[storage.name] for storage in tier.storages if storage.name in old.held}
    # A bootstrap changes the counts too, but takes no bucket from anyone.
    has_moved = tier.in_transit > 0 or (changed and any(old.held.values()))
    has_work = _has_work(tier)
    return Movement(
        at,
        held=remembered | counts,
        total=tier.bucket_count,
        marker=tier.progress,
        compared=before is not None,
        changed=changed,
        moving=changed or tier.in_transit > 0,
        last_move=at if has_moved else old.last_move,
        marker_changed=tier.progress != old.marker,
        ceilings=_ceilings(tier) if has_work else counts,
        trail=_trail(old, tier, at) if has_work else (),
    )


def _trail(old: Movement, tier: Tier, at: float) -> tuple[tuple[float, float], ...]:
    trail = tuple(point for point in old.trail if at - point[0] <= _RATE_WINDOW)
    if (left := buckets_left(tier)) is None:
        return trail
    if not trail or left > trail[0][1]:
        return ((at, left),)  # a new weight or replicaset starts the count afresh
    return (*trail, (at, left if _has_arrived(tier, old.ceilings) else max(left, trail[-1][1])))


def _follow_stall(old: Stall | None, tier: Tier, movement: Movement, last_poll: Cluster | None) -> Stall:
    if old is None:
        return Stall(movement.at, _ceilings(tier), advanced=movement.changed and not tier.in_transit)
    ceilings = old.ceilings | _ceilings(tier)
    if movement.marker_changed or _has_arrived(tier, old.ceilings):
        paused = old.advanced and last_poll is not None and last_poll.at > old.since
        patience = max(old.patience, 3 * (movement.at - old.since) if paused else 0.0)
        return Stall(movement.at, ceilings, advanced=True, patience=min(patience, _LONGEST_PATIENCE))
    return replace(old, ceilings=ceilings, retried=old.retried or _has_gone_back(tier, last_poll))


def _has_gone_back(tier: Tier, last_poll: Cluster | None) -> bool:
    """For a poll at which no bucket has arrived."""
    before = next((each.owned for each in last_poll.tiers if each.name == tier.name), None) if last_poll else None
    return any(count > (before or {}).get(name, count) for name, count in (tier.owned or {}).items())


def misrouted(tier: Tier) -> dict[str, int | None]:
    """For each router, the fewest buckets that it can be sending to the wrong place. None if it is not known."""
    owned = tier.owned
    wrong: dict[str, int | None] = dict.fromkeys(routes.router for routes in tier.routes)
    if owned is None:
        return wrong
    gaps: dict[int, int] = {}  # routers with the same map share one object
    matching: dict[int | None, list[str]] = {}
    for routes in tier.routes:
        if routes.on_demand:
            wrong[routes.router] = 0
        elif (counts := routes.counts) is not None:
            if id(counts) not in gaps:
                differences = [counts.get(name, 0) - owned.get(name, 0) for name in {*owned, *counts}]
                gaps[id(counts)] = max(sum(d for d in differences if d > 0), -sum(d for d in differences if d < 0))
            wrong[routes.router] = gaps[id(counts)]
            if not gaps[id(counts)]:
                matching.setdefault(routes.digest, []).append(routes.router)
    # Right counts can hide a swap. Then the maps differ, and we side with the largest camp.
    for camp in sorted(matching.values(), key=len)[:-1]:
        wrong.update(dict.fromkeys(camp, 2))
    return wrong


@tracker(dict[str, Movement]())
def movements(last: dict[str, Movement], cluster: Cluster, _: History) -> dict[str, Movement]:
    """By tier."""
    return {tier.name: follow(last.get(tier.name), tier, cluster.at) for tier in cluster.tiers}


@tracker(dict[str, Stall](), note=("rebalance_stalls.1", dict[str, Stall]))
def stalls(last: dict[str, Stall], cluster: Cluster, history: History) -> dict[str, Stall]:
    """By tier. It is remembered, so that runs of `check` a minute apart can tell that nothing has moved."""
    return {
        tier.name: _follow_stall(last.get(tier.name), tier, history[movements][tier.name], history.previous)
        for tier in cluster.tiers
        if _has_work(tier)
    }


@tracker(dict[str, dict[str, float]]())
def unwritable_since(last: dict[str, dict[str, float]], cluster: Cluster, _: History) -> dict[str, dict[str, float]]:
    """By tier and bucket, for those that are in transit."""
    since = {}
    for tier in cluster.tiers:
        if tier.census and tier.census.unwritable:
            before = last.get(tier.name, {})
            since[tier.name] = {bucket: before.get(bucket, cluster.at) for bucket in tier.census.unwritable}
    return since


@tracker(dict[str, dict[str, int | None]]())
def misroutings(_: dict[str, dict[str, int | None]], cluster: Cluster, __: History) -> dict[str, dict[str, int | None]]:
    """By tier and router."""
    return {tier.name: misrouted(tier) for tier in cluster.tiers}


def buckets_held(tier: Tier, replicaset: Replicaset, history: History) -> int | None:
    """The buckets that a replicaset holds, even if it cannot tell us now."""
    held = history[movements][tier.name].held
    if replicaset.name in held:
        return held[replicaset.name]
    if replicaset.weight == 0 and replicaset.zero_weight == "incomplete":
        return 0  # it never had any, and during a move the others' counts do not add up
    if tier.bucket_count and len(held) == len(tier.storages) - 1:
        return max(tier.bucket_count - sum(held.values()), 0)
    return None
