"""Do the replicas follow their masters?"""

from shardwatch.checks.availability import UNCONFIRMED
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.model import Feature, Instance, Replicaset
from shardwatch.text.wording import listing


@check(
    "ReplicationBroken",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="replicaset_broken_links",
    needs=Feature.REPLICATION,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("ReplicasetReadOnly"), Cause("MultipleMasters"), Cause("SyncReplicaMissing", within=REPLICASET)),
    summary="Replication has stopped between live members",
    says=(
        "Replication in {replicaset} is broken between members that run, as reported by {members}.",
        "A replica is going stale, and a failover to it would lose writes.",
    ),
    fix="Read the replica's log for the cause. Keep the master running.",
)
def replication_broken(replicaset: Replicaset, view: View) -> Result:
    """Replication links that are down between members that run."""
    if len(replicaset.members) == 1:
        return WELL
    down = {member.name for member in replicaset.members} & view.cluster.down
    called = [member for member in replicaset.members if member.reachable is not None and member.name not in down]
    if down:
        return _broken_among_the_living(replicaset, called, view)
    if not all(member.reachable for member in called):
        return UNCONFIRMED
    if broken := {member.name: member.broken_links for member in called if member.broken_links}:
        return Measure(sum(broken.values()), {"members": listing(broken)})
    if any(member.broken_links is None for member in called):
        return Unknown(view.cluster.why_unknown("details"))
    return WELL


def _broken_among_the_living(replicaset: Replicaset, called: list[Instance], view: View) -> Result:
    """Links to a member that is down are broken for that reason, and not every system tells them from the others."""
    running = {member.name for member in called if member.reachable}
    broken = {member.name: peers for member in called if (peers := running.intersection(member.broken_peers or ()))}
    if broken:
        return Measure(sum(map(len, broken.values())), {"members": listing(broken)})
    if replicaset.subject in view.open:
        down = listing(member.name for member in replicaset.members if member.name in view.cluster.down)
        return Unknown(f"replication cannot be judged without {down}")
    return WELL


@check(
    "ReplicationLag",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.SECONDS,
    metric="instance_replication_lag_seconds",
    above=5,
    needs=Feature.REPLICATION,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(
        Cause("ReplicasetReadOnly"),
        Cause("MultipleMasters"),
        Cause("SyncReplicaMissing", within=REPLICASET),
        Cause("ReplicationBroken"),
    ),
    summary="A replica is falling behind",
    says=("{instance_name} is {value:duration} behind its master.", "A failover to it now would wait or lose writes."),
    fix="Look at the CPU, disk and network of {instance_name}, or slow the writes to {replicaset}.",
)
def replication_lag(instance: Instance, view: View) -> Result:
    """Seconds behind the master, for a replica that has changes left to apply."""
    if instance.lag is not None:
        return Measure(instance.lag.seconds if instance.lag.backlog > 0 else 0)
    if instance.read_only is False:
        return WELL
    members = view.cluster.replicaset_of(instance.subject).members
    if len(members) == 1:
        return NOT_APPLICABLE
    if instance.subject in view.open:
        return Unknown("its position cannot be compared with its master's")
    if instance.read_only is None and not any(member.name in view.cluster.down for member in members):
        return Unknown(view.cluster.why_unknown("details"))
    return NOT_APPLICABLE
