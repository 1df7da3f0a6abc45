"""What a failure would lose."""

from collections.abc import Iterator

from shardwatch.model import Subject
from shardwatch.model.recovery import Recovery
from shardwatch.outputs.gauges import Sample, gauge
from shardwatch.snapshot import Snapshot


def _servers(snapshot: Snapshot) -> Iterator[tuple[Subject, Recovery]]:
    return ((server.subject, server.recovery) for server in snapshot.cluster.instances if server.recovery)


@gauge("instance_failover_loss_bytes", "instance")
def failover_loss_bytes(snapshot: Snapshot) -> Iterator[Sample]:
    """WAL of this primary that even its best standby has not flushed. Absent if it has no standby."""
    return ((subject, r.failover_loss.bytes) for subject, r in _servers(snapshot) if r.failover_loss)


@gauge("instance_failover_loss_seconds", "instance")
def failover_loss_seconds(snapshot: Snapshot) -> Iterator[Sample]:
    """The age of the oldest WAL of this primary that no standby has flushed, to within one poll."""
    return ((subject, r.failover_loss.seconds) for subject, r in _servers(snapshot) if r.failover_loss)


@gauge("instance_sync_standbys", "instance")
def sync_standbys(snapshot: Snapshot) -> Iterator[Sample]:
    """Standbys that confirm commits, on a primary that requires some."""
    return ((subject, r.sync_present) for subject, r in _servers(snapshot) if r.sync_wanted)


@gauge("instance_commits_waiting_for_standby", "instance")
def waiting_commits(snapshot: Snapshot) -> Iterator[Sample]:
    """Commits that wait for a synchronous standby now."""
    return ((subject, r.waiting_commits) for subject, r in _servers(snapshot))


@gauge("instance_archive_backlog_files", "instance")
def archive_backlog(snapshot: Snapshot) -> Iterator[Sample]:
    """WAL files that wait to be archived. Absent if archiving is off."""
    return ((subject, r.archive.backlog) for subject, r in _servers(snapshot) if r.archive)


@gauge("instance_archive_backlog_age_seconds", "instance")
def archive_backlog_age(snapshot: Snapshot) -> Iterator[Sample]:
    """How long the oldest WAL file has waited to be archived."""
    return ((subject, r.archive.oldest) for subject, r in _servers(snapshot) if r.archive)


@gauge("instance_last_archive_age_seconds", "instance")
def last_archive_age(snapshot: Snapshot) -> Iterator[Sample]:
    """Time since a WAL file was last archived. It also grows on a server that writes nothing."""
    return ((subject, r.archive.since_success) for subject, r in _servers(snapshot) if r.archive)


@gauge("instance_prepared_transactions", "instance")
def prepared_transactions(snapshot: Snapshot) -> Iterator[Sample]:
    """Transactions between the two phases of their commit. The parts of a distributed one count once."""
    for subject, recovery in _servers(snapshot):
        if recovery.prepared is not None:
            yield subject, len({part.transaction for part in recovery.prepared})


@gauge("instance_replication_slots", "instance", "state")
def replication_slots(snapshot: Snapshot) -> Iterator[Sample]:
    """Replication slots, active or inactive."""
    for subject, recovery in _servers(snapshot):
        if recovery.slots is not None:
            active = sum(slot.active for slot in recovery.slots)
            yield subject, active, "active"
            yield subject, len(recovery.slots) - active, "inactive"


@gauge("instance_slot_retained_bytes", "instance")
def slot_retained_bytes(snapshot: Snapshot) -> Iterator[Sample]:
    """The WAL kept for the slot that is furthest behind."""
    for subject, recovery in _servers(snapshot):
        if recovery.slots is not None:
            yield subject, max((slot.retained_bytes for slot in recovery.slots), default=0)
