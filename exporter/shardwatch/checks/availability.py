"""Is every replicaset and instance up?"""

from shardwatch.advice import Facts
from shardwatch.checks.catalogue import Agreement, BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History
from shardwatch.checks.movement import buckets_held
from shardwatch.checks.partial_results import dropped_by_routers
from shardwatch.checks.results import WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.model import Cluster, Feature, Instance, Purpose, Replicaset, State, Tier
from shardwatch.text.wording import listing

UNCONFIRMED = Unknown("we cannot reach it, and no other instance says that it is down")


def _costs_nothing(tier: Tier, replicaset: Replicaset, history: History) -> bool:
    if replicaset.purpose is not Purpose.STORAGE:
        return replicaset.purpose is not Purpose.COORDINATOR
    # Until it is declared offline, even an empty replicaset makes scans hang.
    held = buckets_held(tier, replicaset, history)
    return replicaset.declared_offline and (replicaset.weight == 0 if held is None else held == 0)


def _outage(cluster: Cluster, tier: Tier, replicaset: Replicaset, history: History) -> Facts:
    held = buckets_held(tier, replicaset, history) if replicaset.purpose is Purpose.STORAGE else None
    if replicaset.purpose is Purpose.COORDINATOR:
        cost = "Every query that goes through this coordinator fails."
    elif Feature.PARTIAL_SCANS not in cluster.features:
        cost = "Queries that need its data fail."
    elif dropped_by_routers(replicaset):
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


def _offline(replicaset: Replicaset, view: View, *, harmless: bool) -> Result:
    if not replicaset.offline:
        return WELL if any(member.reachable for member in replicaset.members) else UNCONFIRMED
    tier = view.cluster.tier_of(replicaset.subject)
    if _costs_nothing(tier, replicaset, view.history) != harmless:
        return GaveWay("ReplicasetOffline")
    return Measure(1, _outage(view.cluster, tier, replicaset, view.history))


@check(
    "ReplicasetOffline",
    scope=REPLICASET,
    severity=Severity.CRITICAL,
    hold=5,
    unit=Unit.FLAG,
    metric="replicaset_offline",
    agreement=Agreement.ALL_IF_SOLE_WITNESS,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="A replicaset is offline, and its data is unavailable",
    says=(
        "{replicaset} is offline.",
        "{buckets:count} of {total:count} buckets ({share:percent}) in tier {tier} are unavailable.",
        "By its weight, {weighted:percent} of the data in tier {tier} is unavailable.",
        "{cost}",
    ),
    fix="Start {members}.",
)
def replicaset_offline(replicaset: Replicaset, view: View) -> Result:
    """1 if no member serves, by the cluster's word and not only ours, and queries suffer for it."""
    return _offline(replicaset, view, harmless=False)


@check(
    "ReplicasetOffline",
    key="ReplicasetOffline.warning",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.FLAG,
    metric="replicaset_offline_without_data",
    agreement=Agreement.ALL_IF_SOLE_WITNESS,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="A replicaset that holds no data is offline",
    says=("{replicaset} is offline.", "It holds no buckets, so no data is unavailable."),
    fix="Start {members}.",
)
def empty_replicaset_offline(replicaset: Replicaset, view: View) -> Result:
    """1 if an arbiter, a router or a replicaset without buckets is offline."""
    return _offline(replicaset, view, harmless=True)


@check(
    "InstanceOffline",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.FLAG,
    metric="instance_offline",
    agreement=Agreement.ALL_IF_SOLE_WITNESS,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(
        Cause("ReplicasetOffline"),
        Cause("RaftNoLeader"),
        Cause("RaftQuorumAtRisk"),
        Cause("PatroniNoLeader"),
        Cause("ReplicasetReadOnly"),
        Cause("MultipleMasters"),
        Cause("SyncReplicaMissing", within=REPLICASET),
        Cause("SyncQuorumLost", within=REPLICASET),
    ),
    summary="An instance is down",
    says=("{instance_name} is down: {why}.", "{replicaset} has {left:count} of {size:count} members left."),
    fix="Start {instance_name}, or remove it from the cluster if it is gone for good.",
)
def instance_offline(instance: Instance, view: View) -> Result:
    """1 if it is declared offline, or silent with another instance confirming it."""
    down = view.cluster.down
    if instance.name not in down:
        return UNCONFIRMED if instance.reachable is False else WELL
    why = "it does not answer, and the cluster misses it too"
    if instance.declared is State.OFFLINE:
        why = "it was stopped" if instance.clean_stop else "the cluster has declared it Offline"
    members = view.cluster.replicaset_of(instance.subject).members
    return Measure(1, {"why": why, "left": sum(peer.name not in down for peer in members), "size": len(members)})


@check(
    "InstanceUnreachable",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.FLAG,
    metric="instance_unreachable",
    agreement=Agreement.ALL,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("ClusterUnreachable"), Cause("ReplicasetOffline"), Cause("RaftNoLeader"), Cause("AllRoutersDown")),
    summary="Only shardwatch cannot reach an instance",
    says=(
        "shardwatch cannot reach {instance_name} at {address}: {why}.",
        "No other instance says that it is down, but its faults would go unseen.",
    ),
    fix="Open the way to that address, or give the one that works under address_map in the config.",
)
def instance_unreachable(instance: Instance, view: View) -> Result:
    """1 if it does not answer us, while nothing else says that it is down."""
    if instance.reachable is not False:
        return WELL
    if instance.name in view.cluster.down:
        return GaveWay("InstanceOffline")
    if instance.sessions and instance.sessions.refuses_connections:
        return GaveWay("ConnectionsExhausted")
    return Measure(1, {"address": instance.address or "any address", "why": instance.unreachable_reason or "no answer"})
