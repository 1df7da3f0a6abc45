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
        "Replication in {replicaset} is broken, as reported by {members}, although every member runs.",
        "A replica is going stale, and a failover to it would lose writes.",
    ),
    fix="Read the replica's log and restart it; rebuild it if it has diverged. Do not stop the master first.",
)
def replication_broken(replicaset: Replicaset, view: View) -> Result:
    """Replication links that members report down while all of them are up."""
    if len(replicaset.members) == 1:
        return WELL
    if down := [member.name for member in replicaset.members if member.name in view.cluster.down]:
        # Links to a member that is down are broken for that reason, and cannot be told from the others.
        return (
            Unknown(f"replication cannot be judged without {listing(down)}")
            if replicaset.subject in view.open
            else WELL
        )
    called = [member for member in replicaset.members if member.reachable is not None]
    if not all(member.reachable for member in called):
        return UNCONFIRMED
    if broken := {member.name: member.broken_links for member in called if member.broken_links}:
        return Measure(sum(broken.values()), {"members": listing(broken)})
    if any(member.broken_links is None for member in called):
        return Unknown(view.cluster.why_unknown("details"))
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
