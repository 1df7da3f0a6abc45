"""Do the replicas follow their masters?"""

from shardwatch.checks.availability import UNCONFIRMED
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.model import Feature, Instance, Replicaset
from shardwatch.text.wording import listing

_RECONNECT_SECONDS = 5.0  # Tarantool tries a broken link again once a second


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
    down = [member.name for member in replicaset.members if member.name in view.cluster.down]
    called = [member for member in replicaset.members if member.reachable is not None and member.name not in down]
    was_open = replicaset.subject in view.open
    if broken := _broken_between_the_living(called, all_are_up=not down):
        started = [member.name for member in called if member.uptime is not None and member.uptime < _RECONNECT_SECONDS]
        if started and not was_open:
            return Unknown(f"{listing(started)} has just started, and its links may be coming up")
        return Measure(sum(broken.values()), {"members": listing(broken)})
    if down:
        return Unknown(f"replication cannot be judged without {listing(down)}") if was_open else WELL
    if not all(member.reachable for member in called):
        return UNCONFIRMED
    if any(member.broken_links is None for member in called):
        return Unknown(view.cluster.why_unknown("details"))
    return WELL


def _broken_between_the_living(called: list[Instance], *, all_are_up: bool) -> dict[str, int]:
    """By the member that reports them. A link to one that is down or frozen is broken for that reason."""
    read = {member.name for member in called if member.broken_links is not None}
    all_are_read = all_are_up and len(read) == len(called)
    counts = {
        # Not every system tells where a broken link leads.
        member.name: member.broken_links if all_are_read else len(read.intersection(member.broken_peers or ()))
        for member in called
        if member.broken_links
    }
    return {name: count for name, count in counts.items() if count}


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
    replicaset = view.cluster.replicaset_of(instance.subject)
    members = replicaset.members
    # A former master can be writable and behind at once.
    is_master = replicaset.master in (None, instance.name)
    if instance.read_only is False and (is_master or instance.subject not in view.open):
        return WELL
    if len(members) == 1:
        return NOT_APPLICABLE
    if instance.subject in view.open:
        return Unknown("its position cannot be compared with its master's")
    if instance.read_only is None and not any(member.name in view.cluster.down for member in members):
        return Unknown(view.cluster.why_unknown("details"))
    return NOT_APPLICABLE
