"""Does every bucket have one owner?"""

from typing import Literal

from shardwatch.advice import Facts
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History
from shardwatch.checks.movement import movements
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, NotApplicable, Result, Unknown
from shardwatch.checks.scopes import REPLICASET, TIER
from shardwatch.model import Census, Cluster, Feature, Purpose, Replicaset, Tier
from shardwatch.text.wording import listing

MOVING = "buckets are moving"
NO_STORAGE_COUNTS = "this version does not show the buckets that each storage holds"


def has_buckets(tier: Tier, _: View) -> NotApplicable | None:
    return NOT_APPLICABLE if tier.bucket_count == 0 else None


def why_uncounted(cluster: Cluster, tier: Tier) -> str:
    if unread := [storage.name for storage in tier.storages if storage.buckets is None]:
        return cluster.blind.get("buckets") or f"the buckets of {listing(unread)} could not be read"
    return cluster.why_unknown("weights") if tier.weight_shares is None else "the tier holds no buckets"


def is_empty(tier: Tier) -> bool:
    return tier.owned is not None and not any(tier.owned.values()) and not tier.in_transit


def _why_unsettled(tier: Tier, history: History) -> str:
    """Why the storages' counts cannot be taken at face value, if they cannot."""
    movement = history[movements][tier.name]
    if tier.counted_by_routers:
        return NO_STORAGE_COUNTS
    return MOVING if movement.moving else "" if movement.compared else "this needs two polls"


@check(
    "TierNotBootstrapped",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.FLAG,
    metric="tier_not_bootstrapped",
    tier_condition=has_buckets,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="A tier holds no buckets",
    says=("Tier {tier} holds no buckets.", "Tables can be created in it, but every read and write of them fails."),
    fix="Bootstrap the tier.",
)
def not_bootstrapped(tier: Tier, view: View) -> Result:
    """1 if the tier should have buckets and holds none."""
    if tier.owned is None and not any(storage.buckets and storage.buckets.owned for storage in tier.storages):
        return Unknown(why_uncounted(view.cluster, tier))
    return Measure(int(is_empty(tier)))


def _named(tier: Tier, census: Census, names: tuple[str, ...]) -> Facts:
    # A bare number would read as a count.
    noun = "" if not names[0].isdigit() else "bucket " if len(names) == 1 else "buckets "
    return {
        "total": tier.bucket_count,
        "ids": listing(names),
        "which": noun + listing(names),
        "holders": listing(census.lost_rows_on),
        "short": None if census.lost_rows_on else _short_of_buckets(tier),
        "owners": listing(census.doubled_on),
    }


def _short_of_buckets(tier: Tier) -> str | None:
    """The one replicaset that has less than its share, if the others have theirs."""
    if tier.owned is None or tier.weight_shares is None or not tier.bucket_count:
        return None
    short = [name for name, share in tier.weight_shares.items() if tier.owned[name] <= share * tier.bucket_count - 1]
    return short[0] if len(short) == 1 else None


def _miscounted(tier: Tier, view: View, fault: Literal["lost", "doubled"]) -> Result:
    cluster = view.cluster
    if is_empty(tier):
        return GaveWay("TierNotBootstrapped")
    if tier.census is not None:
        names = tier.census.lost if fault == "lost" else tier.census.doubled
        if names is None:
            return Unknown(why_uncounted(cluster, tier) if tier.owned is None else cluster.why_unknown("buckets"))
        return Measure(len(names), _named(tier, tier.census, names)) if names else WELL
    if tier.owned is None or tier.bucket_count is None:
        return Unknown(why_uncounted(cluster, tier))
    excess = sum(tier.owned.values()) - tier.bucket_count
    # A repair changes the counts as a move does, but counts that add up need no second poll.
    adds_up = not excess and not tier.in_transit and not tier.counted_by_routers
    if not adds_up and (why := _why_unsettled(tier, view.history)):
        return Unknown(why)
    count = -excess if fault == "lost" else excess
    return Measure(count, {"total": tier.bucket_count, "short": _short_of_buckets(tier)}) if count > 0 else WELL


@check(
    "BucketsMissing",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(2),
    unit=Unit.COUNT,
    metric="tier_missing_buckets",
    tier_condition=has_buckets,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(Cause("BucketCountMismatch"),),
    summary="Buckets have no owner",
    says=(
        "Tier {tier} has buckets with no owner: {value:count} of {total:count}.",
        "No replicaset has {which}.",
        "The rows are still on {holders}.",
        "{short} holds less than its share, so look there first.",
        "Their rows cannot be found or written reliably, and no rebalance can run.",
    ),
    fix="Find the replicaset that has their rows, and restore them there.",
)
def missing_buckets(tier: Tier, view: View) -> Result:
    """Buckets that no replicaset owns."""
    return _miscounted(tier, view, "lost")


@check(
    "BucketsDuplicated",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(2),
    unit=Unit.COUNT,
    metric="tier_duplicated_buckets",
    tier_condition=has_buckets,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="Buckets have two owners",
    says=(
        "Tier {tier} has buckets with two owners: {value:count} of {total:count}.",
        "Two replicasets have {which}.",
        "The copies are on {owners}.",
        "Reads by key may go to the empty copy and find nothing, and writes may be split between the two.",
    ),
    fix="Stop writes to them, and compare the rows of the two copies as the runbook shows.",
)
def duplicated_buckets(tier: Tier, view: View) -> Result:
    """Buckets that two replicasets own."""
    return _miscounted(tier, view, "doubled")


@check(
    "BucketsDuplicated",
    key="BucketsDuplicated.warning",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.COUNT,
    metric="tier_stray_buckets",
    needs=Feature.METADATA,
    tier_condition=has_buckets,
    caused_by=(Cause("BucketsMissing"),),
    summary="A stray copy of a shard takes up space",
    says=("Tier {tier} has stray copies: {ids}.", "Nothing reads them, but they take space and can block a move."),
    fix="Check that each has a live copy elsewhere, as the runbook shows.",
)
def stray_buckets(tier: Tier, view: View) -> Result:
    """Copies of shards that nothing is routed to, and that await no clean-up."""
    if tier.census and not tier.census.can_find_strays:
        return Unknown("a stray copy cannot be told from any other table here", standing=True)
    if tier.census is None or tier.census.stray is None:
        return Unknown(view.cluster.why_unknown("buckets"))
    return Measure(len(tier.census.stray), {"ids": listing(tier.census.stray), "variant": "stray"})


def _buckets_are_settled(tier: Tier, view: View) -> Unknown | NotApplicable | None:
    if tier.bucket_count == 0:
        return NOT_APPLICABLE
    why = _why_unsettled(tier, view.history)
    return Unknown(why) if why else None


@check(
    "BucketReplicasDisagree",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.FLAG,
    metric="replicaset_buckets_disagree",
    needs=Feature.BUCKET_STORAGE,
    tier_condition=_buckets_are_settled,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(Cause("ReplicationBroken"),),
    summary="Members of a replicaset hold different buckets",
    says=("Members of {replicaset} hold different buckets: {counts}.", "A failover would lose or double some."),
    fix="Check replication in {replicaset}, and keep its master running.",
)
def replicas_disagree(replicaset: Replicaset, view: View) -> Result:
    """1 if members report different buckets while none move."""
    if replicaset.purpose is not Purpose.STORAGE:
        return NOT_APPLICABLE
    live = [member for member in replicaset.members if member.name not in view.cluster.down]
    seen = {member.name: member.buckets for member in live if member.buckets is not None}
    if len({(buckets.owned, buckets.digest) for buckets in seen.values()}) > 1:
        counts = listing(f"{name} has {buckets.owned:,}" for name, buckets in seen.items())
        return Measure(1, {"counts": counts}, witnesses=tuple(seen))
    return Unknown("the buckets of a member could not be read") if len(seen) < len(live) else WELL


@check(
    "BucketCountMismatch",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(2),
    unit=Unit.FLAG,
    metric="tier_bucket_count_mismatch",
    needs=Feature.BUCKET_STORAGE,
    tier_condition=has_buckets,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="Instances are configured with different bucket counts",
    says=("Bucket counts differ in tier {tier}: {counts}.", "One key maps to different buckets, so rows go astray."),
    fix="Stop writes, set the count that the storages were bootstrapped with everywhere, and restart what changed.",
)
def count_mismatch(tier: Tier, _: View) -> Result:
    """1 if routers and storages are configured with different bucket counts."""
    camps: dict[int, list[str]] = {}
    counts_by_name = [(member.name, member.bucket_count) for member in tier.members]
    counts_by_name += [(routes.router, routes.bucket_count) for routes in tier.routes]
    for name, count in dict.fromkeys(counts_by_name):
        if count is not None:
            camps.setdefault(count, []).append(name)
    if not camps:
        return Unknown("no instance shows its bucket count")
    if len(camps) == 1:
        return WELL
    counts = "; ".join(f"{count:,} on {listing(names)}" for count, names in sorted(camps.items()))
    odd_ones = min(camps.values(), key=len)
    return Measure(1, {"counts": counts}, witnesses=tuple(odd_ones))
