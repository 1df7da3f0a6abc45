"""What the latest `shardwatch audit` of each table found."""

from collections.abc import Iterator

from shardwatch.checks.misplaced import audits
from shardwatch.memory.audits import TableAudit
from shardwatch.model import Subject
from shardwatch.outputs.gauges import Sample, gauge
from shardwatch.snapshot import Snapshot


def _audits(snapshot: Snapshot) -> Iterator[tuple[Subject, TableAudit]]:
    """Of the tables that still exist."""
    latest = snapshot.history[audits]
    for tier in snapshot.cluster.tiers if latest else ():
        for table in tier.tables or ():
            if audit := latest.get((tier.name, table.name)):
                yield Subject(tier.name, table=table.name), audit


@gauge("table_audit_timestamp_seconds", "table")
def audited_at(snapshot: Snapshot) -> list[Sample]:
    """When the latest audit of the table ended."""
    return [(subject, round(audit.at)) for subject, audit in _audits(snapshot)]


@gauge("table_audit_misplaced_rows", "table")
def misplaced_rows(snapshot: Snapshot) -> list[Sample]:
    """The misplaced rows that the latest audit of the table found."""
    return [(subject, audit.misplaced_rows) for subject, audit in _audits(snapshot)]
