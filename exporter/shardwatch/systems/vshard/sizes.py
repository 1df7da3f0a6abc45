"""How large each space is on each replicaset, and how many of its rows are in buckets that are not there."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from shardwatch.model import Buckets, Sizes, Table, TableSizes
from shardwatch.model.tier import Holdings
from shardwatch.systems.vshard.replies import Amount, Empty
from shardwatch.systems.vshard.schema import Schema

Figures = tuple[float | None, ...]


class SpaceSize(Struct, frozen=True):
    len: Amount
    bsize: Amount
    index_bsize: dict[str, Amount] | Empty | None = None

    @property
    def with_indexes(self) -> float | None:
        return None if self.index_bsize is None else self.bsize + sum(dict(self.index_bsize).values())


class SpaceSizes(Struct, frozen=True):
    """One storage's. Each list is in the order of `names`, which has a name on each line."""

    names: str = ""
    rows: list[Amount] = []
    data_bytes: list[Amount] = []
    total_bytes: list[Amount | None] = []
    foreign: dict[str, list[tuple[float, Amount]]] | Empty | None = None  # by space: a bucket, and its rows
    unprobed: str = ""  # the spaces that `foreign` says nothing of, one on each line
    spaces: dict[str, SpaceSize] | Empty = ()  # from the function of release 0.1, in the place of all the above

    def __post_init__(self) -> None:
        lengths = {len(self.rows), len(self.data_bytes), len(self.total_bytes)}
        if lengths != {self.names.count("\n") + 1 if self.names else 0}:
            raise ValueError("its lists differ in length")

    def as_columns(self) -> "SpaceSizes":
        if not self.spaces:
            return self
        spaces = {name: size for name, size in self.spaces.items() if name and "\n" not in name}
        return SpaceSizes(
            "\n".join(spaces),
            [size.len for size in spaces.values()],
            [size.bsize for size in spaces.values()],
            [size.with_indexes for size in spaces.values()],
        )


class Measured(NamedTuple):
    """A group's replies, by replicaset name."""

    started: float
    seconds: float
    replies: Mapping[str, SpaceSizes]


def sizes_of(
    measured: Measured, tables: Sequence[Table], buckets: Mapping[str, Buckets | None], lost: Collection[int]
) -> Sizes:
    @cache
    def places(names: str) -> list[int]:
        """Where each table is in a reply. One that is absent gets the None that is put after the end."""
        positions = {name: place for place, name in enumerate(names.split("\n"))}
        return [positions.get(table.name, -1) for table in tables]

    def by_table(columns: list[Sequence[float | None]]) -> list[Figures]:
        in_order = (
            list(map([*column, None].__getitem__, places(reply.names)))
            for reply, column in zip(replies, columns, strict=True)
        )
        return list(zip(*in_order, strict=True))

    replies = list(measured.replies.values())
    rows = by_table([reply.rows for reply in replies])
    data_bytes = by_table([reply.data_bytes for reply in replies])
    total_bytes = by_table([reply.total_bytes for reply in replies])
    # Before the bootstrap, every row is in a bucket that is not there.
    bootstrapped = any(held and (held.owned or held.in_transit) for held in buckets.values())
    misplaced = _misplaced(replies, tables, lost) if bootstrapped else [None] * len(tables)
    return Sizes(
        at=measured.started,
        replicasets=tuple(measured.replies),
        buckets=tuple(held.owned if (held := buckets[name]) else None for name in measured.replies),
        tables=tuple(map(TableSizes, tables, rows, data_bytes, total_bytes, [None] * len(tables), misplaced)),
        settled=not any(held.in_transit or held.garbage for held in buckets.values() if held),
        read_within=measured.seconds,
    )


def _misplaced(replies: Sequence[SpaceSizes], tables: Sequence[Table], lost: Collection[int]) -> list[Figures | None]:
    """The rows of a lost bucket are where they belong: it is the bucket that has to come back."""
    usual = tuple(None if reply.foreign is None else 0.0 for reply in replies)
    if all(figure is None for figure in usual):
        return [None] * len(tables)
    names = {table.name for table in tables}
    special: dict[str, list[float | None]] = {}
    for place, reply in enumerate(replies):
        figures: dict[str, float | None] = dict.fromkeys(names.intersection(reply.unprobed.split("\n")))
        for name, found in dict(reply.foreign or ()).items():
            figures[name] = sum(rows for bucket, rows in found if bucket not in lost)
        for name, figure in figures.items():
            if name not in special:
                special[name] = list(usual)
            special[name][place] = figure
    return [tuple(special[table.name]) if table.name in special else usual for table in tables]


def holders_of_rows(measured: Measured, buckets: Collection[int]) -> tuple[str, ...]:
    """The replicasets that have rows of any of these buckets, without having the bucket."""
    return tuple(
        name
        for name, reply in measured.replies.items()
        if any(bucket in buckets for found in dict(reply.foreign or ()).values() for bucket, _ in found)
    )


def own_spaces(measured: Measured, schemas: Mapping[str, Schema]) -> dict[str, Holdings]:
    """By replicaset, the spaces with rows that no other replicaset has. No drain moves those that are not sharded."""
    holders = Counter(schemas.values())
    everywhere = Counter(name for schema in holders for name in schema.spaces) if len(holders) > 1 else Counter()
    holdings = {}
    for replicaset, reply in measured.replies.items():
        schema = schemas[replicaset]
        if everywhere and holders[schema] == 1:
            filled = (name for name, rows in zip(reply.names.split("\n"), reply.rows, strict=True) if rows)
            own = (name for name in filled if name in schema.spaces and everywhere[name] == 1)
            data = tuple(f"the space {name}" for name in own if not schema.spaces[name].has_shard_index)
            holdings[replicaset] = Holdings(data)
    return holdings
