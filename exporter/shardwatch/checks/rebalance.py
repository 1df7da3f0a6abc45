"""Are the buckets spread by weight, or on their way there?"""

from shardwatch.checks.buckets import NO_STORAGE_COUNTS, has_buckets, is_empty, why_uncounted
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.movement import buckets_left, movements
from shardwatch.checks.results import WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import TIER
from shardwatch.model import Tier


def _furthest(tier: Tier) -> dict[str, str | float | None]:
    """The replicaset furthest from its target; of two, the one that is waiting for buckets."""
    owned, targets = tier.owned, tier.targets
    if owned is None or targets is None:
        return {}
    name = max(targets, key=lambda name: (round(abs(owned[name] - targets[name])), targets[name] - owned[name]))
    return {"replicaset": name, "owned": owned[name], "target": targets[name]}


@check(
    "BucketsUnbalanced",
    scope=TIER,
    severity=Severity.INFO,
    hold=0,
    unit=Unit.COUNT,
    metric="tier_unbalanced_buckets",
    tier_condition=has_buckets,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("RebalanceStuck"),),
    summary="Buckets are not spread by weight",
    says=(
        "Tier {tier} has {value:count} buckets left to move.",
        "{replicaset} holds {owned:count} and should hold {target:count}.",
        "At {rate:number} a second, that takes about {remaining:duration}.",
    ),
    fix="Let the rebalance finish before loading data or changing the topology; `shardwatch wait` tells when.",
)
def unbalanced_buckets(tier: Tier, view: View) -> Result:
    """Buckets left to move, while a replicaset is further from its share than the rebalancer tolerates."""
    if tier.balanced or is_empty(tier):
        return WELL
    if (left := buckets_left(tier)) is None:
        return Unknown(why_uncounted(view.cluster, tier))
    rate = view.history[movements][tier.name].rate
    return Measure(left, {**_furthest(tier), "rate": rate, "remaining": rate and left / rate})


@check(
    "RebalanceStuck",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.SECONDS,
    metric="tier_rebalance_stalled_seconds",
    tier_condition=has_buckets,
    caused_by=(
        Cause("BucketCountMismatch"),
        Cause("BucketsMissing"),
        Cause("BucketsDuplicated", severity=Severity.CRITICAL),
        Cause("ReplicasetOffline", severity=Severity.CRITICAL),
        Cause("ReplicasetReadOnly"),
    ),
    summary="Buckets should be moving, and are not",
    says=(
        "No bucket in tier {tier} has moved for {value:duration}.",
        "{replicaset} holds {owned:count} and should hold {target:count}.",
        "{replicaset} has {transit:count} in transit.",
        "Data and load stay uneven, and a bucket in transit takes no writes.",
    ),
    fix="Read the log of the master of {replicaset}, and restart the rebalancer.",
)
def rebalance_stuck(tier: Tier, view: View) -> Result:
    """Seconds without progress, while the tier is unbalanced or a bucket is in transit."""
    movement = view.history[movements][tier.name]
    if movement.since is None:
        return WELL if tier.balanced or is_empty(tier) else Unknown(why_uncounted(view.cluster, tier))
    if not movement.idle and not movement.advanced:
        return Unknown("progress shows only between two polls")
    if tier.counted_by_routers and movement.idle <= tier.discovery_seconds:
        return Unknown(NO_STORAGE_COUNTS)
    if movement.idle <= movement.patience:
        return WELL
    if transit := {s.name: s.buckets.in_transit for s in tier.storages if s.buckets and s.buckets.in_transit}:
        name = max(transit, key=transit.__getitem__)
        return Measure(movement.idle, {"replicaset": name, "transit": transit[name]})
    return Measure(movement.idle, _furthest(tier))
