"""Would a commit that was acknowledged survive a failure?"""

from collections.abc import Callable, Iterator

from shardwatch.checks.catalogue import Measure, Result, Severity, Unknown, check, minutes, unseen
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Feature, Subject
from shardwatch.model.recovery import Recovery, StaleMetadata, Verdict

_VERDICTS = {
    Verdict.COMMIT: "It should commit: its coordinator recorded that, so readers may see half of it.",
    Verdict.ROLLBACK: "It should roll back, unless it is still running: its coordinator recorded no commit.",
    Verdict.UNKNOWN: "Whether it should commit is unknown: its coordinator's decision cannot be read.",
    Verdict.FOREIGN: "An application prepared it, so only that application knows whether it should commit.",
}
_DISAGREEMENTS = {
    StaleMetadata.UNSYNCED: "the coordinator marks it as not synced",
    StaleMetadata.MAP: "its shard map differs from the coordinator's",
    StaleMetadata.PRIMARY: "it has been promoted, but the coordinator still routes to the former primary",
}


def _each_server(cluster: Cluster, judge: Callable[[Subject, Recovery], Result | None]) -> Iterator[Result]:
    """`judge` gives None where it lacks a reading. A server that falls silent has not recovered: it is unknown."""
    for instance in cluster.instances:
        if instance.reachable is not None:
            why = unseen(cluster, "details") if instance.reachable else "it does not answer"
            result = judge(instance.subject, instance.recovery) if instance.recovery else None
            yield result or Unknown(instance.subject, why)


@check(
    "InDoubtTransactions",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="instance_oldest_prepared_transaction_seconds",
    above=10,
    needs=Feature.RECOVERY,
    summary="A prepared transaction has been left open",
    says=(
        "{instance_name} has held the prepared transaction {gid:sql} in database {database} for {value:duration}.",
        "{verdict}",
        "It is the oldest of {transactions:count} there.",
        "Until it ends, writes to its rows wait, vacuum is held back and shard moves hang.",
    ),
    fix="Find out from whoever began it whether it should commit, then commit or roll it back on {instance_name}.",
)
def in_doubt_transactions(cluster: Cluster, _: History) -> Iterator[Result]:
    """The age of the oldest transaction that is prepared, and neither committed nor rolled back."""

    def judge(subject: Subject, recovery: Recovery) -> Result | None:
        if not recovery.prepared:
            return None if recovery.prepared is None else Measure(subject, 0)
        oldest = max(recovery.prepared, key=lambda part: part.age)
        count = len({part.transaction for part in recovery.prepared})
        facts = {"gid": oldest.gid, "database": oldest.database, "origin": oldest.origin}
        verdict = {
            "verdict": _VERDICTS[oldest.verdict],
            "reason": oldest.verdict.value,
            "variant": oldest.verdict.value,
        }
        return Measure(subject, oldest.age, {**facts, **verdict, "transactions": count if count > 1 else None})

    return _each_server(cluster, judge)


@check(
    "SyncReplicaMissing",
    severity=Severity.CRITICAL,
    hold=minutes(1),
    metric="instance_missing_sync_standbys",
    needs=Feature.RECOVERY,
    summary="A primary has too few synchronous standbys, so commits hang",
    says=(
        "{instance_name} has {present:count} of the {wanted:count} synchronous standbys that it needs.",
        "Every commit that writes to {replicaset} hangs.",
        "Commits waiting now: {waiting:count}.",
    ),
    fix="Start the standby of {instance_name}, or stop requiring it and accept that a failover can lose commits.",
)
def missing_sync_standbys(cluster: Cluster, _: History) -> Iterator[Result]:
    """Synchronous standbys short of the number that must confirm each commit."""

    def judge(subject: Subject, recovery: Recovery) -> Result | None:
        wanted, present = recovery.sync_wanted, recovery.sync_present
        if present is None:
            return None if wanted else Measure(subject, 0)
        facts = {"wanted": wanted, "present": present, "waiting": recovery.waiting_commits or None}
        return Measure(subject, max(wanted - present, 0), facts)

    return _each_server(cluster, judge)


@check(
    "ArchiveFailing",
    severity=Severity.WARNING,
    hold=minutes(10),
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
def archive_stalled(cluster: Cluster, _: History) -> Iterator[Result]:
    """Seconds for which WAL has waited to be archived while none was."""

    def judge(subject: Subject, recovery: Recovery) -> Result | None:
        if (archive := recovery.archive) is None:
            return None if recovery.archiving else Measure(subject, 0)
        # A count of failures would miss a command that hangs, and outlast the repair.
        stalled = archive.oldest if archive.since_success is None else min(archive.oldest, archive.since_success)
        return Measure(subject, stalled, {"files": archive.backlog})

    return _each_server(cluster, judge)


@check(
    "SlotRetainsWal",
    severity=Severity.WARNING,
    hold=minutes(30),
    metric="instance_abandoned_slot_bytes",
    needs=Feature.RECOVERY,
    summary="An unused replication slot is piling up WAL",
    says=(
        "Nothing reads the slot {slot} on {instance_name}, and it holds {value:bytes} of WAL.",
        "That grows with every write, and the server stops when its disk is full.",
    ),
    fix="Start whatever reads {slot}, or drop the slot if that is gone for good.",
)
def abandoned_slots(cluster: Cluster, _: History) -> Iterator[Result]:
    """The most WAL held by a slot that has gained some while inactive."""

    def judge(subject: Subject, recovery: Recovery) -> Result | None:
        if recovery.slots is None:
            return None
        if growing := [slot for slot in recovery.slots if slot.growing]:
            worst = max(growing, key=lambda slot: slot.retained_bytes)
            return Measure(subject, worst.retained_bytes, {"slot": worst.name})
        if any(slot.growing is None for slot in recovery.slots):
            return Unknown(subject, "an inactive slot has not been watched for long enough")
        return Measure(subject, 0)

    return _each_server(cluster, judge)


@check(
    "MetadataOutOfSync",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="instance_metadata_out_of_sync",
    needs=Feature.METADATA,
    summary="A node and the coordinator disagree about the cluster",
    says=(
        "The metadata of {instance_name} is out of sync: {why}.",
        "Queries can go to the wrong server or fail, and so can changes to the schema or the topology.",
    ),
    fix="Correct the coordinator's map, and copy it to {instance_name} again.",
)
def metadata_out_of_sync(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if it is marked unsynced, its shard map differs while no job runs, or the map names its former primary."""

    def judge(subject: Subject, recovery: Recovery) -> Result | None:
        if stale := recovery.stale_metadata:
            return Measure(subject, 1, {"why": _DISAGREEMENTS[stale], "reason": stale.value, "variant": stale.value})
        if not recovery.metadata_compared:
            return Unknown(subject, "its shard map could not be compared with the coordinator's")
        return Measure(subject, 0)

    return _each_server(cluster, judge)


@check(
    "TransactionManagerDown",
    severity=Severity.CRITICAL,
    hold=30,
    metric="transaction_manager_down",
    needs=Feature.TRANSACTION_MANAGER,
    summary="The global transaction manager does not answer",
    says=("The global transaction manager does not answer.", "Logins work, but every query on every node fails."),
    fix="Start the transaction manager, or promote its standby.",
)
def transaction_manager_down(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if nodes fail queries for want of the global transaction manager."""
    down = cluster.transaction_manager_down
    yield Unknown(Subject(), unseen(cluster, "details")) if down is None else Measure(Subject(), int(down))
