"""Finding instances and tables by a part of their name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shardwatch.model import Replicaset, TableSizes
from shardwatch.web.shares import Bar, Row, TierView, bars_among_known


class TableRow(NamedTuple):
    replicaset: str
    rows: Bar | None
    data_bytes: Bar | None
    total_bytes: Bar | None


@dataclass(frozen=True)
class TableView:
    tier: TierView
    name: str
    sizes: TableSizes | None

    @property
    def rows(self) -> float | None:
        return _total(self.sizes.rows) if self.sizes else None

    @property
    def total_bytes(self) -> float | None:
        return _total(self.sizes.total_bytes) if self.sizes else None

    def by_replicaset(self) -> list[TableRow]:
        """Every storage, also those that could not be read."""
        tier, storages = self.tier.model, [storage.name for storage in self.tier.model.storages]
        if self.sizes is None or tier.sizes is None:
            return [TableRow(name, None, None, None) for name in storages]
        fair = tier.fair_shares or tier.weight_shares or {}
        if self.sizes.buckets:
            fair = dict(zip(tier.sizes.replicasets, self.sizes.buckets, strict=True))
        columns = []
        for figure in self.sizes.figures:
            values = dict(zip(tier.sizes.replicasets, figure, strict=True))
            columns.append(bars_among_known(list(map(values.get, storages)), list(map(fair.get, storages))))
        return list(map(TableRow, storages, *columns))


@dataclass(frozen=True)
class Results:
    replicasets: list[tuple[TierView, list[Row]]]
    tables: list[TableView]  # an exact match first, and then the largest


def search(tiers: Sequence[TierView], query: str) -> Results:
    wanted = query.casefold()
    rows = [(tier, [row for row in tier.rows if matches(row.model, query)]) for tier in tiers]
    for _, found in rows:
        found.sort(key=lambda row: query not in _names(row.model))
    tables = [table for tier in tiers for table in largest_first(tier) if wanted in table.name.casefold()]
    tables.sort(key=lambda table: table.name != query)
    return Results([(tier, found) for tier, found in rows if found], tables)


def matches(replicaset: Replicaset, query: str) -> bool:
    wanted = query.casefold()
    return any(wanted in name.casefold() for name in _names(replicaset))


def largest_first(tier: TierView) -> list[TableView]:
    sizes = {each.table.name: each for each in tier.model.sizes.tables} if tier.model.sizes else {}
    names = dict.fromkeys([*sizes, *(table.name for table in tier.model.tables or ())])
    tables = [TableView(tier, name, sizes.get(name)) for name in names]
    return sorted(tables, key=lambda table: table.total_bytes or 0, reverse=True)


def _names(replicaset: Replicaset) -> Iterator[str]:
    yield replicaset.name
    for member in replicaset.members:
        yield from (member.name, member.address, member.host, member.version)


def _total(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
