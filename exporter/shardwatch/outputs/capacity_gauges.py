"""How long the room will last, and what it would take to have enough."""

from collections.abc import Iterator

from shardwatch.model import Subject
from shardwatch.outputs.gauges import Sample, gauge
from shardwatch.snapshot import Snapshot

_DAY = 86400


@gauge("replicaset_growth_bytes_per_second", "replicaset")
def growth_rate(snapshot: Snapshot) -> Iterator[Sample]:
    """How fast its memory, or else its tables, have grown over up to a week. Absent for the first six hours."""
    for tier in snapshot.capacity:
        for each in tier.replicasets:
            if each.growth_bytes_per_day is not None:
                yield each.subject, each.growth_bytes_per_day / _DAY


@gauge("replicaset_time_until_full_seconds", "replicaset")
def time_until_full(snapshot: Snapshot) -> Iterator[Sample]:
    """Time until its memory quota is used up at that rate, in whole hours. Absent unless it grows."""
    for tier in snapshot.capacity:
        for each in tier.replicasets:
            if each.days_left is not None:
                yield each.subject, round(each.days_left * 24) * 3600


@gauge("tier_instances_to_add", "tier")
def instances_to_add(snapshot: Snapshot) -> Iterator[Sample]:
    """Instances to add for the tier to stay under 70% of its memory for 30 days."""
    return ((Subject(tier.tier), tier.expansion.instances) for tier in snapshot.capacity if tier.expansion)


@gauge("tier_expansion_buckets", "tier")
def expansion_buckets(snapshot: Snapshot) -> Iterator[Sample]:
    """Buckets that would move if `tier_instances_to_add` instances were added."""
    return ((Subject(tier.tier), tier.expansion.buckets_moved) for tier in snapshot.capacity if tier.expansion)


@gauge("tier_expansion_bytes", "tier")
def expansion_bytes(snapshot: Snapshot) -> Iterator[Sample]:
    """Bytes that would move if `tier_instances_to_add` instances were added."""
    return ((Subject(tier.tier), round(tier.expansion.bytes_moved)) for tier in snapshot.capacity if tier.expansion)
