"""One database's map beside the tables that its primaries really have: sizes, buckets, and what is lost or stray."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from shardwatch.model import Census
from shardwatch.systems.postgres.cells import identifiers, table_name
from shardwatch.systems.postgres.citus.shard_map import CitusTable, Kind, Placement, ShardMap
from shardwatch.systems.postgres.tables.sizes import UNKNOWN_SIZE, Piece, Size, total

Held = Mapping[str, Mapping[int, Size]]  # by group that was read, and then by shard
UNCOUNTED = Census(None, (), None)


@dataclass(slots=True)
class Bucket:
    """Colocated shards on one group. They move together."""

    group: str
    isolated: bool
    table: CitusTable  # of its largest shard
    shard: int
    shard_bytes: float = 0.0
    bytes: float | None = 0.0

    @property
    def tenant_schema(self) -> str:
        return self.table.tenant_schema


def buckets_of(shard_map: ShardMap, held: Held) -> list[Bucket]:
    buckets: dict[tuple[str, str, str], Bucket] = {}
    for table, group, shards, starts, isolated in _sharded(shard_map):
        sizes = held.get(group, {})
        for shard, start in zip(shards, starts, strict=True):
            key = (group, table.colocation, start)
            bucket = buckets.get(key) or buckets.setdefault(key, Bucket(group, shard in isolated, table, shard))
            size = sizes.get(shard, UNKNOWN_SIZE).bytes
            if size is None or bucket.bytes is None:
                bucket.bytes = None
                continue
            bucket.bytes += size
            if size > bucket.shard_bytes:
                bucket.table, bucket.shard, bucket.shard_bytes = table, shard, size
    return list(buckets.values())


def pieces_of(shard_map: ShardMap, held: Held, prefix: str) -> Iterator[Piece]:
    """Tenant schemas repeat the same tables, so those count as one table, `*.name`, with a bucket for each tenant."""
    for table, group, shards, starts, _ in _sharded(shard_map):
        sizes = held.get(group, {})
        size = total([sizes.get(shard, UNKNOWN_SIZE) for shard in shards])
        if table.kind is Kind.HASH:
            yield Piece(prefix + table.root, group, size, starts)
        else:
            name = identifiers(table.root)[-1]
            label = table_name("*", name) if name in shard_map.shared_names else table.root
            yield Piece(prefix + label, group, size, (table.colocation,))


def _sharded(shard_map: ShardMap) -> Iterator[Placement]:
    return (placement for placement in shard_map.placements if placement.group and placement.table.is_sharded)


def count_incoming(shard_map: ShardMap, copies: Collection[tuple[str, int]]) -> dict[str, int]:
    """The buckets that are being copied to each group. A shard that a split is making is not in the map yet."""
    if not copies:
        return {}
    bucket_of = {
        shard: (placement.table.colocation, start)
        for placement in shard_map.placements
        for shard, start in zip(placement.shards, placement.starts, strict=True)
    }
    buckets: dict[str, set[object]] = {}
    for group, shard in copies:
        buckets.setdefault(group, set()).add(bucket_of.get(shard, shard))
    return {group: len(each) for group, each in buckets.items()}


def take_census(shard_map: ShardMap, held: Held, leftovers: Collection[tuple[str, int]] | None, prefix: str) -> Census:
    """A copy that Citus knows of is never a fault. `leftovers` is None if it keeps no list of those it is making."""
    lost = []
    placed: dict[str, set[int]] = {}
    for table, group, shards, _, _ in shard_map.placements:
        placed.setdefault(group, set()).update(shards)
        if not group:
            lost += [prefix + table.shard_label(shard) for shard in shards]
        elif group in held:
            lost += [f"{prefix}{table.shard_label(shard)} on {group}" for shard in shards if shard not in held[group]]
    explained = {*(leftovers or ()), *shard_map.orphans}
    stray = tuple(
        f"{prefix}{shard_map.tables[shard].shard_label(shard)} on {group}"
        for group, sizes in held.items()
        for shard in sorted(sizes.keys() - placed.get(group, set()))
        # A node that was disabled keeps its copies of reference tables, until Citus replaces them.
        if (group, shard) not in explained and shard_map.tables[shard].kind is not Kind.REFERENCE
    )
    all_read = placed.keys() <= held.keys()
    strays_are_known = all_read if not stray else leftovers is not None
    return Census(tuple(sorted(lost)) if lost or all_read else None, (), stray if strays_are_known else None)
