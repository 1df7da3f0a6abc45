"""Is the cluster put together so that every instance is of use?"""

from shardwatch.addresses import is_local
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.movement import buckets_held
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import REPLICASET, TIER
from shardwatch.model import Feature, Purpose, Replicaset, Tier

_BEFORE_STOPPING = "Stop it only when `shardwatch can-remove {cluster_address:shell} {replicaset:shell}` says yes."


def _factor_is_known(tier: Tier, view: View) -> Unknown | None:
    return None if tier.replication_factor else Unknown(view.cluster.why_unknown("weights"))


@check(
    "InstanceCountNotMultiple",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.COUNT,
    metric="tier_surplus_instances",
    needs=Feature.REPLICATION_FACTOR,
    tier_condition=_factor_is_known,
    caused_by=(Cause("TierNotBootstrapped"),),
    summary="Instance count is not a multiple of the replication factor",
    says=(
        "Tier {tier} has an instance count of {instances:count} at replication factor {factor:count}.",
        "A replicaset is left short: a new one gets no data, and an old one has fewer copies of it.",
    ),
    fix="Add {missing:count} more to tier {tier}.",
)
def surplus_instances(tier: Tier, _: View) -> Result:
    """Instances left over after filling whole replicasets, less those being drained."""
    factor = tier.replication_factor or 1
    count = sum(len(replicaset.members) for replicaset in tier.replicasets if not replicaset.draining)
    return Measure(count % factor, {"instances": count, "factor": factor, "missing": -count % factor})


@check(
    "ReplicasetIncomplete",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.COUNT,
    metric="replicaset_missing_members",
    needs=Feature.REPLICATION_FACTOR,
    tier_condition=_factor_is_known,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("TierNotBootstrapped"), Cause("InstanceCountNotMultiple")),
    summary="A replicaset has fewer members than the replication factor",
    says=("{replicaset} has {size:count} of {factor:count} members.", "{cost}"),
    fix="Add {value:count} more to tier {tier}, in a failure domain that {replicaset} does not have yet.",
)
def missing_members(replicaset: Replicaset, view: View) -> Result:
    """Members short of the replication factor."""
    size, factor = len(replicaset.members), view.cluster.tier_of(replicaset.subject).replication_factor or 1
    if replicaset.draining or size >= factor:
        return WELL
    waiting = replicaset.weight == 0 and replicaset.zero_weight == "incomplete"
    cost = "It gets no buckets until it is complete." if waiting else "It has fewer copies than intended."
    return Measure(factor - size, {"size": size, "factor": factor, "cost": cost})


def _zero_weight(replicaset: Replicaset, view: View, *, intended: bool) -> Result:
    if replicaset.purpose is not Purpose.STORAGE:
        return NOT_APPLICABLE
    if replicaset.weight is None:
        return Unknown(view.cluster.why_unknown("weights"))
    if replicaset.weight != 0 or (replicaset.zero_weight != "incomplete") != intended:
        return WELL
    if not intended:
        return Measure(1, {"reason": replicaset.zero_weight})
    why = "it is being drained" if replicaset.draining else "it was set so"
    cost, fix = _state_of_drain(replicaset, view)
    return Measure(1, {"reason": replicaset.zero_weight, "why": why, "cost": cost}, fix=fix)


def _state_of_drain(replicaset: Replicaset, view: View) -> tuple[str, str]:
    """What a weight of 0 means for its data just now, and the next step if there is one."""
    held = buckets_held(view.cluster.tier_of(replicaset.subject), replicaset, view.history)
    if held == 0:
        return "The other replicasets carry its share.", _BEFORE_STOPPING if replicaset.draining else ""
    if replicaset.offline:
        return "It is offline, so the data that it still holds cannot move.", "Keep its data files, and bring it back."
    if held is not None and Feature.TRUSTING_STORAGE in view.cluster.features:
        cost = "Its buckets have yet to move, and rows that are written meanwhile can be lost."
        return cost, "Hold writes, and keep it running, until `shardwatch wait {cluster_address:shell}` returns."
    return "It may still hold data.", _BEFORE_STOPPING


@check(
    "ReplicasetZeroWeight",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.FLAG,
    metric="replicaset_zero_weight",
    caused_by=(Cause("TierNotBootstrapped"), Cause("InstanceCountNotMultiple"), Cause("ReplicasetIncomplete")),
    summary="A replicaset gets no data because it is incomplete",
    says=("{replicaset} has weight 0 because it is incomplete.", "It runs and looks healthy, but holds no data."),
    fix="Complete {replicaset}. Its weight and the rebalance follow by themselves.",
)
def zero_weight(replicaset: Replicaset, view: View) -> Result:
    """1 if its weight is 0 for want of members."""
    return _zero_weight(replicaset, view, intended=False)


@check(
    "ReplicasetZeroWeight",
    key="ReplicasetZeroWeight.info",
    scope=REPLICASET,
    severity=Severity.INFO,
    hold=minutes(10),
    unit=Unit.FLAG,
    metric="replicaset_intended_zero_weight",
    caused_by=(Cause("TierNotBootstrapped"), Cause("DrainBlocked")),
    summary="A replicaset is meant to hold no data",
    says=("{replicaset} has weight 0: {why}.", "{cost}"),
    fix="Nothing, if that is intended.",
)
def intended_zero_weight(replicaset: Replicaset, view: View) -> Result:
    """1 if its weight is 0 because it is draining or a user set it so."""
    return _zero_weight(replicaset, view, intended=True)


@check(
    "ReplicasShareHost",
    scope=REPLICASET,
    severity=Severity.INFO,
    hold=minutes(60),
    unit=Unit.FLAG,
    metric="replicaset_on_one_host",
    summary="All members of a replicaset are on one host",
    says=("Every member of {replicaset} is on {host}.", "Losing that host loses the replicaset."),
    fix="Move a member of {replicaset} to another host.",
)
def on_one_host(replicaset: Replicaset, _: View) -> Result:
    """1 if its two or more members advertise the same host, other than loopback."""
    hosts = {member.host for member in replicaset.members}
    host = hosts.pop() if len(hosts) == 1 and len(replicaset.members) > 1 else ""
    return Measure(1, {"host": host}) if host and not is_local(host) else WELL
