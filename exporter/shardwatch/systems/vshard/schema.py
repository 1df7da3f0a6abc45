"""The spaces of a replicaset, and which of them are sharded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from shardwatch.model import Table
from shardwatch.settings import TableFilter
from shardwatch.systems.vshard.replies import Count, Empty, Name

BUCKET_ID = "bucket_id"  # the usual name of the field, and the default one of the shard index

_NUMERIC = ("unsigned", "integer", "number")


class Field(Struct, frozen=True):
    name: str = ""
    type: str = "any"
    is_nullable: bool = False


class SpaceOptions(Struct, frozen=True):
    temporary: bool = False
    type: str = "normal"
    view: bool = False
    group_id: int = 0  # 1 if it is not replicated
    is_sync: bool = False


class SpaceRow(Struct, frozen=True, array_like=True, gc=False):
    id: Count
    owner: int
    name: Name
    engine: str
    field_count: int
    options: SpaceOptions | Empty
    format: list[Field]


class IndexOptions(Struct, frozen=True):
    unique: bool = True


class IndexPart(Struct, frozen=True):
    field: int = 0
    type: str = ""
    path: str = ""


class IndexRow(Struct, frozen=True, array_like=True, gc=False):
    space_id: int
    id: int
    name: str
    type: str
    options: IndexOptions | Empty
    parts: list[IndexPart | tuple[int, str]]  # a map if the part has options

    @property
    def fields(self) -> list[IndexPart]:
        return [part if isinstance(part, IndexPart) else IndexPart(*part) for part in self.parts]


class ShardingKeyRow(Struct, frozen=True, array_like=True, gc=False):
    space: str
    fields: list[str] = []


class SchemaDigest(Struct, frozen=True):
    digest: Name


class Definitions(Struct, frozen=True):
    spaces: list[SpaceRow]
    indexes: list[IndexRow]
    keys: list[ShardingKeyRow] | None = None  # None if they could not be read
    functions: dict[str, str] | Empty | None = None  # by space: its sharding function's name, or a digest of the code
    digest: str | None = None


class Space(NamedTuple):
    row: SpaceRow
    indexes: list[IndexRow]
    sharding_key: list[str] | None
    sharding_function: str | None
    has_shard_index: bool

    @property
    def is_sync(self) -> bool:
        return (self.row.options or SpaceOptions()).is_sync

    @property
    def looks_sharded(self) -> bool:
        has_the_field = any(field.name == BUCKET_ID for field in self.row.format)
        return self.has_shard_index or self.sharding_key is not None or has_the_field


@dataclass(frozen=True, eq=False)
class Schema:
    """Replicasets with the same definitions share one object."""

    spaces: Mapping[str, Space]  # without temporary and local ones, views, and `_bucket`
    names: frozenset[str]  # of all
    bucket_space: int | None  # its id
    keys_known: bool
    functions_known: bool

    @cached_property
    def tables(self) -> list[Table]:
        # Vinyl counts statements, not rows: a drained space can still report thousands.
        return [
            Table(name, space.row.engine, estimated=space.row.engine == "vinyl", has_shard_index=space.has_shard_index)
            for name, space in self.spaces.items()
            if space.looks_sharded
        ]

    @cached_property
    def has_sync_spaces(self) -> bool:
        return any(space.is_sync for space in self.spaces.values())


def space_id(spaces: Iterable[SpaceRow], name: str) -> int | None:
    return next((space.id for space in spaces if space.name == name), None)


def schema_of(definitions: Definitions, shard_index: str | int) -> Schema:
    indexes: defaultdict[int, list[IndexRow]] = defaultdict(list)
    for index in definitions.indexes:
        indexes[index.space_id].append(index)
    keys = {row.space: row.fields for row in definitions.keys or ()}
    functions = dict(definitions.functions or ())
    spaces = {}
    for row in definitions.spaces:
        if row.name != "_bucket" and _holds_shared_data(row):
            own = indexes[row.id]
            sharded = any(shard_index in (index.name, index.id) and _starts_with_a_number(index) for index in own)
            spaces[row.name] = Space(row, own, keys.get(row.name), functions.get(row.name), sharded)
    return Schema(
        spaces,
        frozenset(row.name for row in definitions.spaces),
        space_id(definitions.spaces, "_bucket"),
        keys_known=definitions.keys is not None,
        functions_known=definitions.functions is not None,
    )


def _starts_with_a_number(index: IndexRow) -> bool:
    return any(part.type in _NUMERIC for part in index.fields[:1])


def _holds_shared_data(space: SpaceRow) -> bool:
    options = space.options or SpaceOptions()
    return not (options.temporary or options.view or options.group_id) and options.type == "normal"


def tables_of(schemas: Iterable[Schema], admitted: TableFilter) -> tuple[Table, ...]:
    """An index that one replicaset lacks is missing, as after a migration that stopped half way."""
    tables: dict[str, Table] = {}
    for schema in dict.fromkeys(schemas):
        for table in schema.tables:
            if table.name not in tables or not table.has_shard_index:
                tables[table.name] = table
    return tuple(table for name, table in sorted(tables.items()) if admitted.admits(name))
