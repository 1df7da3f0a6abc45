"""What is left out to keep a cluster under its cap on series. Nothing that an alert needs ever is."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from shardwatch.model import Subject, Tier
from shardwatch.outputs.gauges import Sample
from shardwatch.outputs.size_series import TABLES, TOTALS
from shardwatch.snapshot import Snapshot

CHECK_SERIES_A_TABLE = 2
SERIES_AN_INSTANCE = 40  # with its part of a replicaset's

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
# and these lose their zeros.
SPARSE = (
    "instance_raft_role",
    "instance_master",
    "instance_raft_stalled_entries",
    "instance_memory_high_ratio",
    "instance_memory_full_ratio",
    "router_misrouted_buckets",
    "replicaset_buckets_disagree",
    "replicaset_intended_zero_weight",
    "replicaset_on_one_host",
    "replicaset_load_skew_ratio",
)


class Selection(NamedTuple):
    tables: frozenset[Subject]
    dropped_series: int


def thin_out(snapshot: Snapshot, samples: dict[str, list[Sample]]) -> int:
    """Removes what a very large cluster can do without, and returns how many series that was."""
    if len(snapshot.cluster.instances) * SERIES_AN_INSTANCE <= snapshot.settings.max_series:
        return 0
    before = _count(samples)
    for name in DISPENSABLE:
        samples.pop(name, None)
    for name in samples.keys() & SPARSE:
        samples[name] = [sample for sample in samples[name] if sample[1]]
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
            ranked.append((subject not in at_fault, -size, subject, CHECK_SERIES_A_TABLE + width * len(TABLES)))
    kept, dropped = set(), 0
    for _, _, subject, cost in sorted(ranked):
        if cost <= room:
            kept.add(subject)
            room -= cost
        else:
            dropped += cost
    return Selection(frozenset(kept), dropped)


def _count(samples: Mapping[str, list[Sample]]) -> int:
    """Of series that are not about a table."""
    return sum(sample[1] is not None and not sample[0].table for family in samples.values() for sample in family)
