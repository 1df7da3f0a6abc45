"""The tables that each primary really has, and their sizes: the one read that costs a server anything."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Gap, Part, Sizes, Table, TableSizes
from shardwatch.settings import TableFilter
from shardwatch.systems import attempt
from shardwatch.systems.postgres.cells import number, table_name, text
from shardwatch.systems.postgres.layout import Group, Probes
from shardwatch.text.wording import listing
from shardwatch.transports import Network, RequestError, Row, ServerError

_LOCK_NOT_AVAILABLE = "55P03"


class Relation(NamedTuple):
    rows: float | None
    bytes: float | None


class Piece(NamedTuple):
    """One place where part of a table should be."""

    table: str
    bucket: Hashable  # None if the table has no placement of its own
    group: str
    relation: str  # its key in that group's inventory
    colocation: str = ""  # tables that have the same one share their buckets


def by_table_name(row: Row) -> str:
    return table_name(text(row, "schema"), text(row, "name"))


def primaries(groups: Iterable[Group], probes: Probes) -> dict[str, Endpoint]:
    return {group.name: primary.at for group in groups if (primary := group.primary(probes))}


class Inventory:
    def __init__(self, network: Network, query: str, key: Callable[[Row], str]) -> None:
        self._network = network
        self._query = query
        self._key = key
        self._last_bytes: dict[str, Mapping[str, Relation]] = {}
        self.relations: dict[str, Mapping[str, Relation]] = {}  # by group, of those that the last read reached
        self.again = False  # the last read met a lock, which is worth another try at the next poll
        self.gaps: tuple[Gap, ...] = ()
        self.parts: tuple[Part, ...] = ()

    async def read(self, servers: Mapping[str, Endpoint]) -> None:
        started = self._network.now()
        asked = (attempt(self._network.sql(at, self._query, slow=True)) for at in servers.values())
        replies = dict(zip(servers, await asyncio.gather(*asked), strict=True))
        errors = {group: reply for group, reply in replies.items() if isinstance(reply, RequestError)}
        self.relations = {group: self._parse(group, rows) for group, rows in replies.items() if isinstance(rows, list)}
        self._last_bytes |= self.relations
        locked = {
            g for g, error in errors.items() if isinstance(error, ServerError) and error.code == _LOCK_NOT_AVAILABLE
        }
        self.again = bool(locked)
        self.gaps = ()
        if failed := [group for group in errors if group not in locked]:
            what = f"The table sizes of {listing(failed)} could not be read: {errors[failed[0]]}."
            self.gaps = (Gap("sizes", what, "If that is a timeout, raise sizes_timeout in the config."),)
        now = self._network.now()
        self.parts = (Part("sizes", not errors, now, now - started),)

    def _parse(self, group: str, rows: list[Row]) -> dict[str, Relation]:
        before, relations = self._last_bytes.get(group, {}), {}
        for row in rows:
            key, size = self._key(row), number(row, "bytes")
            if row.get("relkind") == "p":  # its partitions hold the rows, and are listed themselves
                relations[key] = Relation(0, 0)
                continue
            if size is None and key in before:  # it is locked, not empty
                size = before[key].bytes
            # The running count starts from 0 after a crash, and can count a load twice. It stands in until an ANALYZE.
            analyzed = number(row, "analyzed_rows")
            relations[key] = Relation(analyzed if analyzed and analyzed > 0 else number(row, "live_rows"), size)
        return relations

    def sizes(
        self, pieces: Iterable[Piece], owned: Mapping[str, int | None], wanted: TableFilter, *, settled: bool = True
    ) -> tuple[tuple[Table, ...], Sizes]:
        """Each table summed over its pieces. `owned` has the buckets of every group that stores data."""
        groups = [group for group in owned if group in self.relations]
        by_table: dict[str, list[Piece]] = {}
        for piece in pieces:
            by_table.setdefault(piece.table, []).append(piece)
        tables = tuple(self._sum(name, by_table[name], groups) for name in filter(wanted.admits, by_table))
        sizes = Sizes(self._network.now(), tuple(groups), tuple(owned[group] for group in groups), tables, settled)
        return tuple(figures.table for figures in tables), sizes

    def _sum(self, name: str, pieces: list[Piece], groups: Sequence[str]) -> TableSizes:
        found: dict[str, list[Relation]] = {group: [] for group in groups}
        for piece in pieces:
            if piece.group in found:
                found[piece.group].append(self.relations[piece.group].get(piece.relation, Relation(None, None)))
        rows = tuple(_total([relation.rows for relation in relations]) for relations in found.values())
        size = tuple(_total([relation.bytes for relation in relations]) for relations in found.values())
        buckets = buckets_owned(piece for piece in pieces if piece.bucket is not None)
        return TableSizes(Table(name), rows, size, size, tuple(buckets[g] for g in groups) if buckets else None)


def _total(values: list[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))


def buckets_owned(pieces: Iterable[Piece]) -> Counter[str]:
    return Counter(group for group, _ in dict.fromkeys((piece.group, piece.bucket) for piece in pieces))
