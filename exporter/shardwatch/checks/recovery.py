"""Would a commit that was acknowledged survive a failure?"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, NotApplicable, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.model import Feature, Instance


def unread(instance: Instance, view: View) -> Unknown | NotApplicable:
    """For a server that lacks a reading. One that falls silent has not recovered."""
    if instance.reachable is None:
        return NOT_APPLICABLE
    return Unknown(view.cluster.why_unknown("details") if instance.reachable else "it does not answer")


@check(
    "SyncReplicaMissing",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="instance_missing_sync_standbys",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("MultipleMasters"),),
    summary="A primary has too few synchronous standbys, so commits hang",
    says=(
        "{instance_name} has {present:count} of the {wanted:count} synchronous standbys that it needs.",
        "Every commit that writes to {replicaset} hangs.",
        "Commits waiting now: {waiting:count}.",
    ),
    fix="Start the standby of {instance_name}, or stop requiring it and accept that a failover can lose commits.",
)
def missing_sync_standbys(instance: Instance, view: View) -> Result:
    """Synchronous standbys short of the number that must confirm each commit."""
    if instance.port_closed:
        return GaveWay("InstanceOffline")  # nothing waits on a server that does not run
    if (recovery := instance.recovery) is None:
        return unread(instance, view)
    wanted, present = recovery.sync_wanted, recovery.sync_present
    if present is None:
        return unread(instance, view) if wanted else WELL
    facts = {"wanted": wanted, "present": present, "waiting": recovery.waiting_commits or None}
    return Measure(max(wanted - present, 0), facts)


@check(
    "ArchiveFailing",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.SECONDS,
    metric="instance_archive_stalled_seconds",
    above=10,
    needs=Feature.RECOVERY,
    summary="WAL is not being archived",
    says=(
        "{instance_name} has archived no WAL for {value:duration}, with a backlog of {files:count}.",
        "A restore from backup would lose everything since, and the WAL will fill its disk.",
    ),
    fix="Read the log of {instance_name} for the archiver's error, and repair the archive or its command.",
)
def archive_stalled(instance: Instance, view: View) -> Result:
    """Seconds for which WAL has waited to be archived while none was."""
    if (recovery := instance.recovery) is None:
        return unread(instance, view)
    if (archive := recovery.archive) is None:
        return unread(instance, view) if recovery.archiving else WELL
    # A count of failures would miss a command that hangs, and outlast the repair.
    stalled = archive.oldest if archive.since_success is None else min(archive.oldest, archive.since_success)
    return Measure(stalled, {"files": archive.backlog})


@check(
    "SlotRetainsWal",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.BYTES,
    metric="instance_abandoned_slot_bytes",
    needs=Feature.RECOVERY,
    caused_by=(
        Cause("ReplicasetReadOnly"),
        Cause("MultipleMasters"),
        Cause("SyncReplicaMissing", within=REPLICASET),
        Cause("ReplicationBroken"),
        Cause("InstanceOffline", within=REPLICASET),
    ),
    summary="An unused replication slot is piling up WAL",
    says=(
        "Nothing reads the slot {slot} on {instance_name}, and it holds {value:bytes} of WAL.",
        "That grows with every write, and the server stops when its disk is full.",
    ),
    fix="Start whatever reads {slot}, or drop the slot if that is gone for good.",
)
def abandoned_slots(instance: Instance, view: View) -> Result:
    """The most WAL held by a slot that has gained some while inactive."""
    if instance.recovery is None or (slots := instance.recovery.slots) is None:
        return unread(instance, view)
    if growing := [slot for slot in slots if slot.growing]:
        worst = max(growing, key=lambda slot: slot.retained_bytes)
        return Measure(worst.retained_bytes, {"slot": worst.name})
    if any(slot.growing is None for slot in slots):
        return Unknown("an inactive slot has not been watched for long enough")
    return WELL
