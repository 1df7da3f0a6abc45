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
    hold=30,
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
    "SyncReplicaStalled",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=25,
    unit=Unit.SECONDS,
    metric="instance_commit_wait_seconds",
    above=10,
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="A synchronous standby is connected but confirms nothing, so commits hang",
    says=(
        "A commit on {instance_name} has waited {value:duration} for a synchronous standby that is connected.",
        "Every commit that writes to {replicaset} hangs.",
        "Commits waiting now: {waiting:count}.",
    ),
    fix="Look at the disk and the replay of the synchronous standby of {instance_name}.",
)
def commit_wait(instance: Instance, view: View) -> Result:
    """Seconds for which one commit has waited, although enough synchronous standbys are connected."""
    is_open = instance.subject in view.open
    if (recovery := instance.recovery) is None or recovery.waiting_commits is None:
        if instance.port_closed:
            return GaveWay("InstanceOffline")
        return unread(instance, view) if is_open else NOT_APPLICABLE
    if not recovery.waiting_commits:
        return WELL
    if (recovery.sync_present or 0) < recovery.sync_wanted:
        return GaveWay("SyncReplicaMissing")
    if is_open and not recovery.commit_wait:
        return Unknown("commits wait, and have not been watched for long enough")
    waited = recovery.commit_wait
    if is_open:
        waited = max(waited, float(view.open[instance.subject].get("value") or 0))
    return Measure(waited, {"waiting": recovery.waiting_commits})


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
    "FailoverWouldLoseData",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.SECONDS,
    metric="instance_unreplicated_seconds",
    above=30,
    needs=Feature.RECOVERY,
    caused_by=(
        Cause("MultipleMasters"),
        Cause("SyncReplicaMissing"),
        Cause("SyncReplicaStalled"),
        Cause("ReplicationBroken"),
        Cause("InstanceOffline", within=REPLICASET),
        Cause("ReplicationLag", within=REPLICASET),
    ),
    summary="A failover would lose recent commits",
    says=(
        "No standby has what {instance_name} wrote in the last {value:duration}, which is {bytes:bytes} of WAL.",
        "A failover now would lose that.",
    ),
    fix="Bring a standby of {instance_name} up to date, and do not fail over before then.",
)
def failover_loss(instance: Instance, view: View) -> Result:
    """The age of the oldest WAL of a primary that none of its standbys has flushed."""
    if (recovery := instance.recovery) is None:
        return unread(instance, view)
    before = view.open.get(instance.subject)
    if (loss := recovery.failover_loss) is None:
        if before and instance.read_only is False and recovery.sync_present is None:
            return unread(instance, view)
        return GaveWay("StandbysMissing") if before and _has_lost_standbys(instance, view) else NOT_APPLICABLE
    if before and loss.may_be_older and loss.seconds < float(before.get("value") or 0):
        return Unknown("the WAL that its standbys lack is older than this shardwatch process")
    return Measure(loss.seconds, {"bytes": loss.bytes}) if loss.seconds else WELL


def _has_lost_standbys(instance: Instance, view: View) -> bool:
    redundancy = view.cluster.replicaset_of(instance.subject).redundancy
    return redundancy is not None and len(redundancy.standbys) < redundancy.standbys_wanted
