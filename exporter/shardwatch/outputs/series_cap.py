"""What is left out to keep a cluster under its cap on series. Nothing that an alert needs ever is."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from shardwatch.checks import CATALOGUE
from shardwatch.checks.scopes import TABLE
from shardwatch.model import Subject, Tier
from shardwatch.outputs.gauges import Sample
from shardwatch.outputs.size_series import TABLES, TOTALS
from shardwatch.snapshot import Snapshot

CHECK_SERIES_A_TABLE = sum(check.scope is TABLE for check in CATALOGUE)

# In a cluster whose instances alone would pass the cap, these go altogether,
DISPENSABLE = (
    "instance_declared_state",
    "instance_raft_commit_index",
    "instance_broken_links",
    "instance_requests_total",
    "instance_writes_total",
    "instance_write_attempts_total",
    "instance_write_errors_total",
    "instance_probe_seconds",
    "instance_system_memory_quota_bytes",
    "instance_system_memory_used_bytes",
    "check_passed",
)
# and these, with the checks' gauges, lose their zeros.
SPARSE = ("instance_raft_role", "instance_master")
_READ_BY_DASHBOARDS = ("instance_replication_lag_seconds", "instance_missing_sync_standbys")


class Selection(NamedTuple):
    tables: frozenset[Subject]
    complete: bool = True
    dropped_size_series: int = 0


def thin_out(snapshot: Snapshot, samples: dict[str, list[Sample]]) -> int:
    """Removes what a very large cluster can do without, and returns how many series that was."""
    most_series = sum(map(len, samples.values()))  # cheaper to count, and enough for most clusters
    if most_series < snapshot.settings.max_series // 2 or room_for_tables(snapshot, samples) > 0:
        return 0
    before = _count(samples)
    for name in DISPENSABLE:
        samples.pop(name, None)
    for name in samples.keys() & {*SPARSE, *snapshot.diagnosis.values} - {*_READ_BY_DASHBOARDS}:
        # One zero stays, so that a sum over the cluster is 0 and not absent. Tables have their own selection.
        samples[name] = [each for at, each in enumerate(samples[name]) if each[1] or each[0].table or at == 0]
    samples["replicaset_buckets"] = [s for s in samples.get("replicaset_buckets", ()) if s[1] or "active" in s[2:]]
    return before - _count(samples)


def room_for_tables(snapshot: Snapshot, samples: Mapping[str, list[Sample]]) -> int:
    cap, totals = snapshot.settings.max_series, len(TOTALS) * len(snapshot.cluster.replicasets)
    # A margin for findings, and for gauges that become known before the tables are chosen again.
    return cap - cap // 20 - totals - _count(samples)


def select(tiers: Sequence[Tier], at_fault: Collection[Subject], room: int) -> Selection:
    """Tables with a finding first, then the largest, while they fit."""
    ranked = []
    for tier in tiers:
        tables = tier.sizes.tables if tier.sizes else ()
        sized = {each.table.name: (sum(filter(None, each.total_bytes)), len(each.rows)) for each in tables}
        for table in tier.tables or ():
            subject, (size, width) = Subject(tier.name, table=table.name), sized.get(table.name, (0, 0))
            ranked.append((subject not in at_fault, -size, subject, width * len(TABLES)))
    kept, dropped = set(), 0
    for _, _, subject, size_series in sorted(ranked):
        if (cost := size_series + CHECK_SERIES_A_TABLE) <= room:
            kept.add(subject)
            room -= cost
        else:
            dropped += size_series
    return Selection(frozenset(kept), len(kept) == len(ranked), dropped)


def drop_tables(snapshot: Snapshot, samples: dict[str, list[Sample]], kept: frozenset[Subject]) -> int:
    """Removes the series of other tables, unless an open finding needs them, and returns how many that was."""
    shown = kept | {finding.subject for finding in snapshot.open_findings}
    before = sum(map(len, samples.values()))
    for name, family in samples.items():
        samples[name] = [sample for sample in family if not sample[0].table or sample[0] in shown]
    return before - sum(map(len, samples.values()))


def _count(samples: Mapping[str, list[Sample]]) -> int:
    """Of series that are not about a table."""
    return sum(sample[1] is not None and not sample[0].table for family in samples.values() for sample in family)
