"""How a tier's buckets have been moving, from one poll to the next."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster, Replicaset, Tier

RATE_WINDOW = 120.0
LONGEST_PATIENCE = 300.0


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
    # While the tier is unbalanced or a bucket is in transit:
    since: float | None = None  # when it began or last advanced
    advanced: bool = False
    patience: float = 0.0  # a slow rebalance pauses, and is not stuck until it pauses for much longer than before
    trail: tuple[tuple[float, float], ...] = ()  # (time, buckets left)

    @property
    def idle(self) -> float:
        return 0.0 if self.since is None else self.at - self.since

    def moved_within(self, seconds: float) -> bool:
        return self.last_move is not None and self.at - self.last_move < seconds

    @property
    def rate(self) -> float | None:
        """Buckets a second, if they are getting fewer."""
        if len(self.trail) < 2:
            return None
        (start, before), (end, after) = self.trail[0], self.trail[-1]
        return (before - after) / (end - start) if after < before else None


def buckets_left(tier: Tier) -> float | None:
    if tier.owned is None or tier.targets is None:
        return None
    return round(sum(abs(tier.owned[name] - target) for name, target in tier.targets.items()) / 2)


def follow(before: Movement | None, tier: Tier, at: float) -> Movement:
    if before is not None and at == before.at:
        return replace(before, compared=True)
    old = before or Movement(at)
    counts = {storage.name: storage.buckets.owned for storage in tier.storages if storage.buckets is not None}
    # Where tables bring their own shards, a new table or a split changes the counts and moves nothing.
    changed = old.total == tier.bucket_count and any(
        old.held.get(name, count) != count for name, count in counts.items()
    )
    moving = changed or tier.in_transit > 0
    held = {storage.name: old.held[storage.name] for storage in tier.storages if storage.name in old.held} | counts
    # A bootstrap changes the counts too, but takes no bucket from anyone.
    last_move = at if tier.in_transit or (changed and any(old.held.values())) else old.last_move
    now = Movement(at, held, tier.bucket_count, tier.progress, before is not None, changed, moving, last_move)
    if tier.balanced is not False and not tier.in_transit:
        return now
    left = buckets_left(tier)
    trail = tuple(point for point in old.trail if at - point[0] <= RATE_WINDOW + old.patience)
    if left is not None:
        # A new weight or replicaset starts the count afresh.
        trail = (*trail, (at, left)) if trail and left <= trail[0][1] else ((at, left),)
    if old.since is None:
        return replace(now, since=at, advanced=changed, trail=trail)
    if not changed and tier.progress == old.marker:
        return replace(now, since=old.since, advanced=old.advanced, patience=old.patience, trail=trail)
    pause = at - old.since if old.advanced and old.idle else 0.0
    return replace(
        now, since=at, advanced=True, patience=min(max(old.patience, 3 * pause), LONGEST_PATIENCE), trail=trail
    )


def misrouted(tier: Tier) -> dict[str, int | None]:
    """For each router, the fewest buckets that it can be sending to the wrong place. None if it is not known."""
    owned = tier.owned
    wrong: dict[str, int | None] = dict.fromkeys(routes.router for routes in tier.routes)
    if owned is None:
        return wrong
    gaps: dict[int, int] = {}  # routers with the same map share one object
    matching: dict[int | None, list[str]] = {}
    for routes in tier.routes:
        if (counts := routes.counts) is not None:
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
