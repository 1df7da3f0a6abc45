"""Which spaces are sharded, and how large they are."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from shardwatch.model import Buckets, Sizes, Table, TableSizes
from shardwatch.settings import TableFilter
from shardwatch.systems.vshard.replies import IndexRow, SpaceOptions, SpaceRow, SpaceSize

BUCKET_ID = "bucket_id"  # the usual name of the field, and the default one of the shard index

_NUMERIC = ("unsigned", "integer", "number")


class Schema(NamedTuple):
    """One replicaset's. Space ids can differ between replicasets."""

    bucket_space: int | None
    tables: tuple[Table, ...]
    indexes: tuple[tuple[str, ...], ...]  # the names, for each table
    others: frozenset[str]  # spaces that are not sharded


def space_id(spaces: Iterable[SpaceRow], name: str) -> int | None:
    return next((space.id for space in spaces if space.name == name), None)


def schema(spaces: list[SpaceRow], indexes: list[IndexRow], keyed: Collection[str], shard_index: str | int) -> Schema:
    """`keyed` are the spaces with a row in `_ddl_sharding_key`."""
    by_space: defaultdict[int, list[IndexRow]] = defaultdict(list)
    for index in indexes:
        by_space[index.space_id].append(index)
    tables, names, others = [], [], set()
    for space in spaces:
        own = by_space[space.id]
        sharded = any(shard_index in (index.name, index.id) and _starts_with_a_number(index) for index in own)
        looks_sharded = space.name in keyed or any(field.name == BUCKET_ID for field in space.format)
        if (sharded or looks_sharded) and space.name != "_bucket" and _holds_shared_data(space):
            # Vinyl counts statements, not rows: a drained space can still report thousands.
            tables.append(Table(space.name, space.engine, estimated=space.engine == "vinyl", has_shard_index=sharded))
            names.append(tuple(index.name for index in own))
        else:
            others.add(space.name)
    return Schema(space_id(spaces, "_bucket"), tuple(tables), tuple(names), frozenset(others))


def _starts_with_a_number(index: IndexRow) -> bool:
    return any((part.get("type") if isinstance(part, dict) else part[1]) in _NUMERIC for part in index.parts[:1])


def _holds_shared_data(space: SpaceRow) -> bool:
    options = space.options or SpaceOptions()
    return not (options.temporary or options.view or options.group_id) and options.type == "normal"


def tables_of(schemas: Iterable[Schema], admitted: TableFilter) -> tuple[Table, ...]:
    """An index that one replicaset lacks is missing, as after a migration that stopped half way."""
    tables: dict[str, Table] = {}
    for one in {id(one): one for one in schemas}.values():
        for table in one.tables:
            if table.name not in tables or not table.has_shard_index:
                tables[table.name] = table
    return tuple(table for name, table in sorted(tables.items()) if admitted.admits(name))


def sizes_of(
    at: float,
    tables: Iterable[Table],
    spaces: Mapping[str, Mapping[str, SpaceSize]],
    buckets: Mapping[str, Buckets | None],
) -> Sizes:
    """`spaces` and `buckets` are by replicaset."""
    figures = []
    for table in tables:
        found = [sizes.get(table.name) for sizes in spaces.values()]
        rows = tuple(size.len if size else None for size in found)
        data_bytes = tuple(size.bsize if size else None for size in found)
        figures.append(TableSizes(table, rows, data_bytes, tuple(map(_with_indexes, found))))
    owned = tuple(held.owned if (held := buckets[name]) else None for name in spaces)
    settled = not any(held.in_transit or held.garbage for held in buckets.values() if held)
    return Sizes(at, tuple(spaces), owned, tuple(figures), settled)


def _with_indexes(size: SpaceSize | None) -> float | None:
    if size is None or size.index_bsize is None:
        return None
    return size.bsize + sum(size.index_bsize.values() if size.index_bsize else ())
