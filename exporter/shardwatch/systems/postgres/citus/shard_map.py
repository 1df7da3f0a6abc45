"""Where each shard of one database belongs, and which of a node's tables are those shards."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from shardwatch.systems.postgres.cells import flag, identifiers, integer, table_name, text
from shardwatch.systems.postgres.citus.nodes import GroupNames
from shardwatch.systems.postgres.tables.sizes import Size, size_of
from shardwatch.transports import Row

_KEPT_BYTES = 32  # of a table's name, at the least, when a shard's name is cut to fit and hashed
_LARGEST_FIGURE = 2**64


class Kind(Enum):
    HASH = auto()
    SINGLE_SHARD = auto()  # such as each table of a tenant schema
    REFERENCE = auto()  # a copy on every node
    OTHER = auto()  # local tables, and those distributed by range or append


@dataclass(frozen=True, eq=False)
class CitusTable:
    schema: str
    name: str
    kind: Kind
    root: str  # the label of the table, or of the one that it is a partition of
    colocation: str  # tables that have the same one share their buckets
    key: str  # its distribution column
    has_identity: bool  # without a replica identity, its shards move only while writes to them wait

    @property
    def label(self) -> str:
        return table_name(self.schema, self.name)

    @property
    def is_sharded(self) -> bool:
        return self.kind in (Kind.HASH, Kind.SINGLE_SHARD)

    @property
    def tenant_schema(self) -> str:
        return self.schema if self.kind is Kind.SINGLE_SHARD and self.schema != "public" else ""

    def shard_label(self, shard: int) -> str:
        return table_name(self.schema, f"{self.name}_{shard}")


class Placement(NamedTuple):
    """The shards of one table on one group."""

    table: CitusTable
    group: str  # empty for shards that are placed nowhere
    shards: tuple[int, ...]
    starts: tuple[str, ...]  # of their hash ranges, which colocated shards share
    isolated: frozenset[int]  # those that hold a single hash value, and so one tenant


@dataclass(frozen=True, eq=False)
class ShardMap:
    placements: tuple[Placement, ...]
    orphans: frozenset[tuple[str, int]]  # copies that await clean-up, by group and shard

    @cached_property
    def tables(self) -> Mapping[int, CitusTable]:
        """By shard."""
        return {shard: placement.table for placement in self.placements for shard in placement.shards}

    def shards_in(self, row: Row) -> Iterator[tuple[int, int, CitusTable]]:
        """The place in the row's lists, the id and the table of each shard that the row tells of.

        An ordinary table can end in a shard's id too, so its schema and the start of its name have to match as well.
        """
        stem, schema = _stem(text(row, "name").rpartition("_")[0]), row.get("schema")
        matches: dict[CitusTable, bool] = {}
        for place, shard in enumerate(_figures(row, "shardid")):
            if shard is not None and (table := self.tables.get(shard)):
                if table not in matches:
                    matches[table] = _stem(table.name) == stem and schema in (None, table.schema)
                if matches[table]:
                    yield place, shard, table

    @cached_property
    def shared_names(self) -> frozenset[str]:
        """The names that tables of several tenant schemas have."""
        tables = {placement.table.root for placement in self.placements if placement.table.kind is Kind.SINGLE_SHARD}
        counts = Counter(identifiers(root)[-1] for root in tables)
        return frozenset(name for name, count in counts.items() if count > 1)


def parse_map(rows: list[Row], names: GroupNames) -> ShardMap | None:
    """None if the reply is garbled."""
    tables: dict[tuple[str, str], CitusTable] = {}
    placements, orphans = [], set[tuple[str, int]]()
    for row in rows:
        key, group_id = (text(row, "schema"), text(row, "name")), integer(row, "groupid")
        shards = tuple(filter(None, _figures(row, "shardid")))
        if not key[1] or not shards or (row.get("groupid") and group_id is None):
            return None
        group = "" if group_id is None else names(group_id)
        if flag(row, "orphaned"):
            orphans.update((group, shard) for shard in shards)
            continue
        table = tables.get(key) or tables.setdefault(key, _table(row))
        starts = tuple(map(sys.intern, text(row, "shardminvalue").split(",")))
        isolated = frozenset(filter(None, _figures(row, "isolated")))
        placements.append(Placement(table, group, shards, (starts + ("",) * len(shards))[: len(shards)], isolated))
    return ShardMap(tuple(placements), frozenset(orphans))


def _table(row: Row) -> CitusTable:
    schema, name, colocation = text(row, "schema"), text(row, "name"), text(row, "colocationid")
    if row.get("partmethod") == "h":
        kind = Kind.HASH
    elif row.get("repmodel") == "t":
        kind = Kind.REFERENCE
    else:
        kind = Kind.SINGLE_SHARD if row.get("partmethod") == "n" and colocation != "0" else Kind.OTHER
    root = table_name(*(identifiers(text(row, "parent")) or (schema, name)))
    return CitusTable(schema, name, kind, root, colocation, text(row, "key"), flag(row, "has_identity") is not False)


def shard_sizes(rows: list[Row], shard_map: ShardMap, before: Mapping[int, Size]) -> dict[int, Size]:
    """The shards that one node has, by id."""
    sizes = {}
    for row in rows:
        columns = [_figures(row, column) for column in ("analyzed_rows", "live_rows", "bytes")]
        figures = list(zip(*columns, strict=False))
        holds_no_rows = row.get("relkind") == "p"  # its partitions do, and are listed themselves
        for place, shard, _ in shard_map.shards_in(row):
            analyzed, live, size = figures[place] if place < len(figures) else (None, None, None)
            sizes[shard] = Size(0, 0) if holds_no_rows else size_of(analyzed, live, size, before.get(shard))
    return sizes


def _figures(row: Row, column: str) -> list[int | None]:
    return list(map(_figure, text(row, column).split(",")))


def _figure(cell: str) -> int | None:
    try:
        figure = int(cell)
    except ValueError:
        return None
    return figure if abs(figure) < _LARGEST_FIGURE else None


def _stem(table: str) -> bytes:
    return table.encode(errors="replace")[:_KEPT_BYTES]
