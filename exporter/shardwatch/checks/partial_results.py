"""Do scans leave out a replicaset without an error?"""

from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check
from shardwatch.checks.movement import buckets_held
from shardwatch.checks.results import Measure, Result
from shardwatch.checks.scopes import TIER
from shardwatch.model import Feature, Replicaset, Tier
from shardwatch.text.wording import listing


def dropped_by_routers(replicaset: Replicaset) -> bool:
    return bool(replicaset.members) and all(member.dropped_by_routers for member in replicaset.members)


@check(
    "PartialResults",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=15,
    unit=Unit.RATIO,
    metric="tier_partial_results_ratio",
    needs=Feature.PARTIAL_SCANS,
    caused_by=(Cause("ReplicasetOffline"),),
    summary="Queries succeed with rows missing",
    says=(
        "Full scans of tier {tier} leave out {value:percent} of its buckets, those on {replicasets}, with no error.",
        "Counts and reports are wrong, and an unfiltered UPDATE or DELETE changes only part of the rows.",
    ),
    fix="Start one member of {replicasets}. Then run again any job that scanned or changed whole tables meanwhile.",
)
def partial_results(tier: Tier, view: View) -> Result:
    """The share of the tier's buckets that scans silently leave out."""
    shares = {}
    for storage in filter(dropped_by_routers, tier.storages):
        held = buckets_held(tier, storage, view.history)
        if held is not None and tier.bucket_count:
            shares[storage.name] = held / tier.bucket_count
        else:
            shares[storage.name] = (tier.weight_shares or {}).get(storage.name, 1 / len(tier.storages))
    return Measure(sum(shares.values()), {"replicasets": listing(name for name, share in shares.items() if share)})
