"""Are the buckets spread by weight, or on their way there?"""

from shardwatch.checks.buckets import NO_STORAGE_COUNTS, has_buckets, is_empty, why_uncounted
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.movement import Stall, buckets_left, movements, stalls, unwritable_since
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, REPLICASET, TIER
from shardwatch.model import Feature, Purpose, Replicaset, Tier
from shardwatch.model.data import Rebalancer
from shardwatch.text.wording import listing

# A healthy move shows nothing for its first few seconds, and may then rest between its rounds.
_SECONDS_TO_START = 8.0
_SECONDS_BETWEEN_ROUNDS = 30.0


def _furthest(tier: Tier) -> dict[str, str | float | None]:
    """The replicaset furthest from its target; of two, the one that is waiting for buckets."""
    owned, targets = tier.owned, tier.targets
    if owned is None or targets is None:
        return {}
    name = max(targets, key=lambda name: (round(abs(owned[name] - targets[name])), targets[name] - owned[name]))
    return {"replicaset": name, "owned": owned[name], "target": targets[name]}


def _is_stalled(stall: Stall, tier: Tier, now: float) -> bool:
    if stall.advanced:
        return now - stall.since > max(stall.patience, _SECONDS_BETWEEN_ROUNDS)
    rest = tier.rebalancer.rest_seconds if tier.rebalancer else 0
    return stall.retried or now - stall.since > rest + _SECONDS_TO_START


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
    fix="Let the rebalance finish before loading data or changing the topology. "
    "`shardwatch wait {cluster_address:shell}` returns when it has.",
)
def unbalanced_buckets(tier: Tier, view: View) -> Result:
    """Buckets left to move, while a replicaset is further from its share than the rebalancer tolerates."""
    if tier.balanced or is_empty(tier):
        return WELL
    if (left := buckets_left(tier)) is None:
        return Unknown(why_uncounted(view.cluster, tier))
    stall = view.history[stalls].get(tier.name)
    rate = None if stall and _is_stalled(stall, tier, view.cluster.at) else view.history[movements][tier.name].rate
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
        Cause("BucketsUnwritable"),
        Cause("InDoubtTransactions", within=CLUSTER),
    ),
    summary="Buckets should be moving, and are not",
    says=(
        "No bucket in tier {tier} has moved for {value:duration}.",
        "{replicaset} holds {owned:count} and should hold {target:count}.",
        "{sender} has {transit:count} in transit.",
        "{retries}",
        "The rebalancer does not run, because {off}.",
        "The rebalancer last reported that {obstacle}.",
        "Data and load stay uneven, and a bucket in transit takes no writes.",
    ),
    fix="Read the log of the master of {replicaset}.",
)
def rebalance_stuck(tier: Tier, view: View) -> Result:
    """Seconds without progress, while the tier is unbalanced or a bucket is in transit."""
    if (stall := view.history[stalls].get(tier.name)) is None:
        return WELL if tier.balanced or is_empty(tier) else Unknown(why_uncounted(view.cluster, tier))
    idle, rebalancer = view.cluster.at - stall.since, tier.rebalancer or Rebalancer()
    is_off = bool(rebalancer.off) and not tier.in_transit
    if tier.counted_by_routers and 0 < idle <= tier.discovery_seconds:
        return Unknown(NO_STORAGE_COUNTS)
    if not idle or not (is_off or _is_stalled(stall, tier, view.cluster.at)):
        return WELL if stall.advanced else Unknown("it is too early to tell a stall from a pause")

    facts = _furthest(tier) if tier.balanced is False else {}
    if transit := {s.name: s.buckets.in_transit for s in tier.storages if s.buckets and s.buckets.in_transit}:
        sender = max(transit, key=transit.__getitem__)
        facts = {"replicaset": sender, **facts, "sender": sender, "transit": transit[sender]}
    if is_off:
        return Measure(idle, {**facts, "off": rebalancer.off, "variant": "off"})
    retries = "Moves fail and are tried again." if stall.retried else None
    return Measure(idle, {**facts, "retries": retries, "obstacle": None if retries else rebalancer.obstacle})


@check(
    "BucketsUnwritable",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.SECONDS,
    metric="tier_bucket_transit_seconds",
    above=30,
    needs=Feature.ROUTER_LINKS,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(
        Cause("ReplicasetOffline"),
        Cause("ReplicasetReadOnly"),
        Cause("WritesRefused"),
        Cause("SyncQuorumLost"),
    ),
    summary="A bucket is stuck in transit, and takes no writes",
    says=(
        "Bucket {bucket} of tier {tier} has been in transit for {value:duration}, and takes no writes meanwhile.",
        "Buckets are in transit on {replicasets}.",
    ),
    fix="Read the logs of the masters of {replicasets}.",
)
def unwritable_buckets(tier: Tier, view: View) -> Result:
    """The longest that any one bucket has been in transit, during which it takes no writes."""
    if tier.census is None or tier.census.unwritable is None:
        return Unknown(why_uncounted(view.cluster, tier))
    if not (since := view.history[unwritable_since].get(tier.name)):
        return WELL
    bucket = min(since, key=since.__getitem__)
    seconds = view.cluster.at - since[bucket]
    # After a restart or a poll that could not see it, the same bucket is still as stuck as it was.
    was = view.open.get(tier.subject, {})
    if (stuck := was.get("bucket")) in since and isinstance(earlier := was.get("value"), float | int):
        bucket, seconds = str(stuck), max(seconds, earlier)
    names = listing(storage.name for storage in tier.storages if storage.buckets and storage.buckets.in_transit)
    return Measure(seconds, {"bucket": bucket, "replicasets": names})


def _why_blocked(replicaset: Replicaset, tier: Tier) -> tuple[str, int, str] | None:
    """A word for the cause, how many buckets or other things stay, and a phrase."""
    owned, pinned = (replicaset.buckets.owned, replicaset.buckets.pinned) if replicaset.buckets else (0, 0)
    if owned and replicaset.locked:
        return "locked", owned, "it is locked, so all of its buckets stay"
    if pinned:
        return "pinned", pinned, "it has pinned buckets, which the rebalancer never moves"
    if owned and all(other.locked or other.weight == 0 for other in tier.storages):
        return "nowhere", owned, "every other replicaset is locked or has weight 0 too"
    if not owned and replicaset.holdings and (data := replicaset.holdings.data):
        return "holdings", len(data), f"it still holds {listing(data)}"
    return None


@check(
    "DrainBlocked",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.COUNT,
    metric="replicaset_undrainable",
    summary="A replicaset with weight 0 cannot be emptied",
    says=(
        "{replicaset} has weight 0, but its drain cannot finish: {why}.",
        "It will keep {kept:count} of its {owned:count} buckets.",
        "Stopping it would make that data unavailable.",
    ),
    fix="Move what is left, or give {replicaset} a weight again. Do not remove it meanwhile.",
)
def drain_blocked(replicaset: Replicaset, view: View) -> Result:
    """Buckets, or else other things, that will stay on a replicaset that is being drained."""
    if replicaset.purpose is not Purpose.STORAGE:
        return NOT_APPLICABLE
    was_open = replicaset.subject in view.open
    if was_open and (replicaset.weight is None or (replicaset.weight == 0 and replicaset.buckets is None)):
        return Unknown("its weight or its buckets could not be read")
    if not replicaset.draining or not (blocked := _why_blocked(replicaset, view.cluster.tier_of(replicaset.subject))):
        return WELL
    reason, kept, why = blocked
    owned = replicaset.buckets.owned if replicaset.buckets else 0
    return Measure(kept, {"reason": reason, "variant": reason, "why": why, "kept": kept, "owned": owned or None})
