"""Counts of rows: one page's, and their sum over a table. Neither grows with the number of rows."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from shardwatch.audit.ownership import CannotJudge, Ownership, Span
from shardwatch.transports import BadReply, Row

HEAVIEST = 10


class PageCount(msgspec.Struct, array_like=True):
    table: str
    first: int
    last: int
    rows: dict[str, int]  # by the replicaset that stores them
    misplaced: dict[str, int]
    heaviest: list[tuple[int, int]]  # bucket, rows
    astray: list[int]  # the first and the last bucket with misplaced rows, in each owner's span


def count_page(table: str, first: int, last: int, reply: Sequence[Row], ownership: Ownership) -> PageCount:
    """`reply` has the storing instance, the bucket and its rows."""
    rows, misplaced, by_bucket = Counter[str](), Counter[str](), Counter[int]()
    astray: dict[Span, tuple[int, int]] = {}
    for instance, bucket, count in map(_cells, reply):
        if not first <= bucket <= last or count < 0:
            raise BadReply("the reply is not for the buckets that were asked for")
        if (holder := ownership.homes.get(instance)) is None:
            raise CannotJudge("an instance joined during the count. Run it again once the cluster has settled.")
        rows[holder] += count
        by_bucket[bucket] += count
        if (span := ownership.span_of(bucket))[2] != holder:
            misplaced[holder] += count
            _widen(astray, span, bucket)
    ends = [bucket for pair in astray.values() for bucket in pair]
    return PageCount(table, first, last, dict(rows), dict(misplaced), _heaviest(by_bucket.items()), ends)


class Tally:
    def __init__(self, ownership: Ownership) -> None:
        self.ownership = ownership
        self.rows = Counter[str]()
        self.misplaced = Counter[str]()
        self.heaviest: list[tuple[int, int]] = []
        self.astray: dict[Span, tuple[int, int]] = {}
        self.uncounted = [(1, ownership.bucket_count)]  # ranges: one, and a few more while pages are in flight
        self.problem = ""  # why the table cannot be counted at all

    def add(self, page: PageCount) -> None:
        """Raises ValueError, and adds nothing, if a bucket of the page has been counted before."""
        around = (place for place, (a, b) in enumerate(self.uncounted) if a <= page.first <= page.last <= b)
        if (place := next(around, None)) is None:
            raise ValueError(f"buckets {page.first} to {page.last} are not left to count")
        first, last = self.uncounted[place]
        rest = ((first, page.first - 1), (page.last + 1, last))
        self.uncounted[place : place + 1] = [(a, b) for a, b in rest if a <= b]
        self.rows.update(page.rows)
        self.misplaced.update(page.misplaced)
        self.heaviest = _heaviest([*self.heaviest, *page.heaviest])
        for bucket in page.astray:
            _widen(self.astray, self.ownership.span_of(bucket), bucket)

    @property
    def done(self) -> float:
        """From 0 to 1."""
        left = 0 if self.problem else sum(last - first + 1 for first, last in self.uncounted)
        return 1 - left / self.ownership.bucket_count


def _cells(row: Row) -> tuple[str, int, int]:
    try:
        instance, bucket, count = row.values()
        return instance or "", int(bucket or ""), int(count or "")
    except ValueError:
        raise BadReply("the rows are not those that Picodata sends") from None


def _widen(ranges: dict[Span, tuple[int, int]], span: Span, bucket: int) -> None:
    first, last = ranges.get(span, (bucket, bucket))
    ranges[span] = min(first, bucket), max(last, bucket)


def _heaviest(buckets: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ties go to the lower bucket, so that the size of the pages makes no difference."""
    return heapq.nsmallest(HEAVIEST, buckets, key=lambda each: (-each[1], each[0]))
