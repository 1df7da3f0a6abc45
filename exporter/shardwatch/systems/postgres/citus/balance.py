"""Whether a rebalance would move anything. From version 12 Citus weighs bytes, so uneven counts can be its wish."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from shardwatch.systems.postgres.citus.contents import Bucket
from shardwatch.systems.postgres.layout import TOLERANCE

# The defaults of Citus 13: citus.rebalancer_by_disk_size_base_cost, and the strategy's improvement_threshold.
_BASE_COST = 100 * 2**20
_LEAST_IMPROVEMENT = 0.5
# Of a worker's bytes. A smaller tenant cannot put it 20% over its share.
_GIANT_PART = 1 / 6


class Balance(NamedTuple):
    at_rest: bool = False
    dedicated: frozenset[str] = frozenset()  # groups that have a giant tenant in isolation


def judge_balance(buckets: Sequence[Bucket], takers: Collection[str]) -> Balance | None:
    """`takers` are the groups that should have shards. None if a size is unknown."""
    if any(bucket.bytes is None for bucket in buckets):
        return None
    by_group: dict[str, list[Bucket]] = {group: [] for group in takers}
    for bucket in buckets:
        by_group.setdefault(bucket.group, []).append(bucket)
    mean = _bytes(buckets) / max(len(by_group), 1)
    dedicated = frozenset(group for group, held in by_group.items() if _is_dedicated(held, group in takers, mean))
    shared = [bucket for bucket in buckets if bucket.group not in dedicated]
    return Balance(_at_rest(shared, set(takers) - dedicated), dedicated)


def _is_dedicated(held: Sequence[Bucket], takes_shards: bool, mean_bytes: float) -> bool:
    if len(held) == 1 and held[0].tenant_schema:
        return _bytes(held) > (1 + 2 * TOLERANCE) * mean_bytes
    isolated = [bucket for bucket in held if bucket.isolated]
    if not isolated:
        return False
    return _bytes(isolated) >= _GIANT_PART * _bytes(held) if takes_shards else len(isolated) == len(held)


def _at_rest(buckets: Sequence[Bucket], takers: Collection[str]) -> bool:
    if any(bucket.group not in takers for bucket in buckets):
        return False
    colocated: dict[str, list[Bucket]] = {}
    for bucket in buckets:
        colocated.setdefault(bucket.table.colocation, []).append(bucket)
    # Each colocation group is balanced alone, but for those with too few shards to go round, which are pooled.
    pools = [pool for pool in colocated.values() if len(pool) >= len(takers)]
    pools.append([bucket for pool in colocated.values() if len(pool) < len(takers) for bucket in pool])
    return not any(_has_a_move(pool, takers) for pool in pools if pool)


def _has_a_move(pool: Sequence[Bucket], takers: Collection[str]) -> bool:
    costs = [(bucket.group, (bucket.bytes or 0) + _BASE_COST) for bucket in pool]
    load = dict.fromkeys(takers, 0.0)
    for group, cost in costs:
        load[group] += cost
    mean, emptiest = sum(load.values()) / len(load), min(load.values())
    low, high = mean * (1 - TOLERANCE), mean * (1 + TOLERANCE)
    sources = {group for group in load if load[group] > high or emptiest < low < load[group]}
    return any(group in sources and load[group] - emptiest >= cost * (1 + _LEAST_IMPROVEMENT) for group, cost in costs)


def _bytes(buckets: Sequence[Bucket]) -> float:
    return sum(bucket.bytes or 0 for bucket in buckets)
