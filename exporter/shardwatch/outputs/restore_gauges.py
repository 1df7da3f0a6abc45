"""How much a restore from backups and archives would lose."""

from collections.abc import Iterator

from shardwatch.model import Purpose, Replicaset, Subject
from shardwatch.model.recovery import Archive
from shardwatch.outputs.gauges import Sample, gauge
from shardwatch.snapshot import Snapshot


def _archive(replicaset: Replicaset) -> Archive | None:
    primary = replicaset.routed_to
    return primary.recovery.archive if primary and primary.recovery else None


@gauge("restorable_age_seconds", "cluster")
def restorable_age(snapshot: Snapshot) -> Iterator[Sample]:
    """The age, at most, of the latest moment that every shard's WAL archive reaches. Absent unless all archive."""
    ages = []
    for replicaset in snapshot.cluster.replicasets:
        archive = _archive(replicaset)
        should_archive = replicaset.redundancy is not None and replicaset.redundancy.archiving is not None
        if replicaset.purpose is not Purpose.STORAGE and not should_archive:
            continue
        if archive is None or archive.restorable_age is None:
            return
        ages.append(archive.restorable_age)
    if ages:
        yield Subject(), max(ages)


@gauge("replicaset_backup_age_seconds", "replicaset")
def backup_age(snapshot: Snapshot) -> Iterator[Sample]:
    """Time since a base backup of its primary ended. On Picodata, since the last BACKUP began. Absent if unknown."""
    for replicaset in snapshot.cluster.replicasets:
        if (archive := _archive(replicaset)) and archive.backup_age is not None:
            yield replicaset.subject, archive.backup_age
        elif (master := replicaset.routed_to) and master.backup_age is not None:
            yield replicaset.subject, master.backup_age
