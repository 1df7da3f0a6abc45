"""Whether a rebalance would move anything. From version 12 Citus weighs bytes, so uneven counts can be its wish."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping

from shardwatch.systems.postgres.inventory import Piece, Relation
from shardwatch.systems.postgres.layout import TOLERANCE

# The defaults of Citus 13: citus.rebalancer_by_disk_size_base_cost, and the strategy's improvement_threshold.
_BASE_COST = 100 * 2**20
_LEAST_IMPROVEMENT = 0.5

Pool = Mapping[tuple[str, Hashable], float]  # the bytes of each bucket, by its group and itself


def at_rest(
    pieces: Iterable[Piece], found: Mapping[str, Mapping[str, Relation]], takers: Collection[str]
) -> bool | None:
    """`takers` are the groups that should have shards. None if a size is unknown."""
    colocated: defaultdict[str, Counter[tuple[str, Hashable]]] = defaultdict(Counter)
    for piece in pieces:
        if piece.group not in takers:
            return False
        relation = found.get(piece.group, {}).get(piece.relation)
        if relation is None or relation.bytes is None:
            return None
        colocated[piece.colocation][piece.group, piece.bucket] += int(relation.bytes)
    # Each colocation group is balanced alone, but for those with too few shards to go round, which are pooled.
    pools: list[Pool] = [pool for pool in colocated.values() if len(pool) >= len(takers)]
    pools.append({key: size for pool in colocated.values() if len(pool) < len(takers) for key, size in pool.items()})
    return not any(_has_a_move(pool, takers) for pool in pools if pool)


def _has_a_move(pool: Pool, takers: Collection[str]) -> bool:
    load = dict.fromkeys(takers, 0.0)
    for (group, _), size in pool.items():
        load[group] += size + _BASE_COST
    mean, emptiest = sum(load.values()) / len(load), min(load.values())
    low, high = mean * (1 - TOLERANCE), mean * (1 + TOLERANCE)
    return any(
        (load[group] > high or emptiest < low < load[group])
        and load[group] - emptiest >= (size + _BASE_COST) * (1 + _LEAST_IMPROVEMENT)
        for (group, _), size in pool.items()
    )
