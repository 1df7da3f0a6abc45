"""Rows and bytes: from each primary's reply, and added up by table."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from shardwatch.model import Gap, Sizes, Table, TableSizes
from shardwatch.settings import TableFilter
from shardwatch.systems.postgres.cells import number, table_name, text
from shardwatch.text.wording import listing
from shardwatch.transports import RequestError, Row, ServerError, Unsupported

_LOCK_NOT_AVAILABLE = "55P03"


class Size(NamedTuple):
    rows: float | None
    bytes: float | None


UNKNOWN_SIZE = Size(None, None)


class Piece(NamedTuple):
    """Some of a table, on one group."""

    table: str
    group: str
    size: Size
    buckets: Collection[Hashable] = ()  # none if the table has no placement of its own


def size_of(analyzed_rows: float | None, live_rows: float | None, size: float | None, before: Size | None) -> Size:
    if size is None and before:  # it is locked, not empty
        size = before.bytes
    # The running count starts from 0 after a crash, and can count a load twice. It stands in until an ANALYZE.
    return Size(analyzed_rows if analyzed_rows and analyzed_rows > 0 else live_rows, size)


def label_of(row: Row) -> str:
    return table_name(text(row, "schema"), text(row, "name"))


def sizes_by_table(rows: list[Row], before: Mapping[str, Size]) -> dict[str, Size]:
    sizes = {}
    for row in rows:
        label = label_of(row)
        figures = number(row, "analyzed_rows"), number(row, "live_rows"), number(row, "bytes")
        sizes[label] = size_of(*figures, before.get(label))
    return sizes


def total(sizes: Sequence[Size]) -> Size:
    return Size(_sum([size.rows for size in sizes]), _sum([size.bytes for size in sizes]))


def _sum(values: list[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))


def add_up(
    pieces: Iterable[Piece], owned: Mapping[str, int | None], wanted: TableFilter, at: float, *, settled: bool = True
) -> Sizes:
    """Each table summed over its pieces. `owned` has the buckets of each group whose sizes were read."""
    by_table: dict[str, dict[str, list[Piece]]] = {}
    for piece in pieces:
        by_table.setdefault(piece.table, {}).setdefault(piece.group, []).append(piece)
    tables = tuple(_table_sizes(name, by_table[name], owned) for name in filter(wanted.admits, by_table))
    return Sizes(at, tuple(owned), tuple(owned.values()), tables, settled)


def _table_sizes(name: str, by_group: Mapping[str, list[Piece]], groups: Collection[str]) -> TableSizes:
    totals = [total([piece.size for piece in by_group.get(group, ())]) for group in groups]
    rows, size = tuple(each.rows for each in totals), tuple(each.bytes for each in totals)
    counts = {group: len({b for piece in pieces for b in piece.buckets}) for group, pieces in by_group.items()}
    buckets = tuple(counts.get(group, 0) for group in groups) if any(counts.values()) else None
    return TableSizes(Table(name), rows, size, size, buckets)


def hashed_counts(buckets: Sequence[tuple[str, bool, float | None]]) -> Mapping[str, int] | None:
    """For `Tier.hashed`, from each bucket's group, whether it is part of a hash range, and its bytes."""
    if all(is_hashed for _, is_hashed, _ in buckets):
        return None
    lead = sum((size or 0) * (1 if is_hashed else -1) for _, is_hashed, size in buckets)
    return Counter(group for group, is_hashed, _ in buckets if is_hashed and lead >= 0)


def tables_of(sizes: Sizes) -> tuple[Table, ...]:
    return tuple(figures.table for figures in sizes.tables)


def met_a_lock(error: RequestError) -> bool:
    """A lock was taken while the query ran, which is worth another try at the next poll."""
    return isinstance(error, ServerError) and error.code == _LOCK_NOT_AVAILABLE


def size_gaps(errors: Mapping[str, RequestError]) -> tuple[Gap, ...]:
    failed = [group for group, error in errors.items() if not met_a_lock(error) and not isinstance(error, Unsupported)]
    if not failed:
        return ()
    what = f"The table sizes of {listing(failed)} could not be read: {errors[failed[0]]}."
    return (Gap("sizes", what, "If that is a timeout, raise sizes_timeout in the config."),)
