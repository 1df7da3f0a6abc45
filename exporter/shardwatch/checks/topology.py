"""Is the cluster put together so that every instance is of use?"""

from collections.abc import Iterator

from shardwatch.addresses import is_local
from shardwatch.checks.catalogue import Measure, Result, Severity, Unknown, check, minutes, unseen
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Feature


@check(
    "InstanceCountNotMultiple",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="tier_surplus_instances",
    needs=Feature.REPLICATION_FACTOR,
    summary="Instance count is not a multiple of the replication factor",
    says=(
        "Tier {tier} has an instance count of {instances:count} at replication factor {factor:count}.",
        "A replicaset is left short: a new one gets no data, and an old one has fewer copies of it.",
    ),
    fix="Add {missing:count} more to tier {tier}.",
)
def surplus_instances(cluster: Cluster, _: History) -> Iterator[Result]:
    """Instances left over after filling whole replicasets, less those being drained."""
    for tier in cluster.tiers:
        if not (factor := tier.replication_factor):
            yield Unknown(tier.subject, unseen(cluster, "weights"))
            continue
        count = sum(len(replicaset.members) for replicaset in tier.replicasets if not replicaset.draining)
        yield Measure(tier.subject, count % factor, {"instances": count, "factor": factor, "missing": -count % factor})


@check(
    "ReplicasetIncomplete",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="replicaset_missing_members",
    needs=Feature.REPLICATION_FACTOR,
    summary="A replicaset has fewer members than the replication factor",
    says=("{replicaset} has {size:count} of {factor:count} members.", "{cost}"),
    fix="Add {value:count} more to tier {tier}, in a failure domain that {replicaset} does not have yet.",
)
def missing_members(cluster: Cluster, _: History) -> Iterator[Result]:
    """Members short of the replication factor."""
    for tier in cluster.tiers:
        if not (factor := tier.replication_factor):
            yield Unknown(tier.subject, unseen(cluster, "weights"))
            continue
        for replicaset in tier.replicasets:
            size = len(replicaset.members)
            waiting = replicaset.weight == 0 and replicaset.zero_weight == "incomplete"
            cost = "It gets no buckets until it is complete." if waiting else "It has fewer copies than intended."
            missing = 0 if replicaset.draining else max(factor - size, 0)
            yield Measure(replicaset.subject, missing, {"size": size, "factor": factor, "cost": cost})


def _zero_weight(cluster: Cluster, *, intended: bool) -> Iterator[Result]:
    for tier in cluster.tiers:
        for storage in tier.storages:
            if storage.weight is None:
                yield Unknown(storage.subject, unseen(cluster, "weights"))
            elif storage.weight == 0 and (storage.zero_weight != "incomplete") == intended:
                why = "it is being drained" if storage.draining else "it was set so"
                yield Measure(storage.subject, 1, {"reason": storage.zero_weight, "why": why if intended else None})
            else:
                yield Measure(storage.subject, 0)


@check(
    "ReplicasetZeroWeight",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="replicaset_zero_weight",
    summary="A replicaset gets no data because it is incomplete",
    says=("{replicaset} has weight 0 because it is incomplete.", "It runs and looks healthy, but holds no data."),
    fix="Complete {replicaset}. Its weight and the rebalance follow by themselves.",
)
def zero_weight(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if its weight is 0 for want of members."""
    return _zero_weight(cluster, intended=False)


@check(
    "ReplicasetZeroWeight",
    severity=Severity.INFO,
    hold=minutes(10),
    metric="replicaset_intended_zero_weight",
    summary="A replicaset is meant to hold no data",
    says=("{replicaset} has weight 0: {why}.", "The other replicasets carry its share."),
    fix="Nothing, if that is intended.",
)
def intended_zero_weight(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if its weight is 0 because it is draining or a user set it so."""
    return _zero_weight(cluster, intended=True)


@check(
    "ReplicasShareHost",
    severity=Severity.INFO,
    hold=minutes(60),
    metric="replicaset_on_one_host",
    summary="All members of a replicaset are on one host",
    says=("Every member of {replicaset} is on {host}.", "Losing that host loses the replicaset."),
    fix="Move a member of {replicaset} to another host.",
)
def on_one_host(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if its two or more members advertise the same host, other than loopback."""
    for replicaset in cluster.replicasets:
        hosts = {member.host for member in replicaset.members}
        host = hosts.pop() if len(hosts) == 1 and len(replicaset.members) > 1 else ""
        yield Measure(replicaset.subject, int(bool(host) and not is_local(host)), {"host": host})
