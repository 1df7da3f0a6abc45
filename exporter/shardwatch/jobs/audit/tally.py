"""The sum of a table's pages. It does not grow with the number of rows."""

from collections import Counter

from shardwatch.systems.audits import Aspect, AuditedTable, PageCount
from shardwatch.systems.tarantool.ownership import heaviest


class Tally:
    def __init__(self, table: AuditedTable) -> None:
        self.rows = Counter[str]()  # by replicaset
        self.misplaced = Counter[str]()
        self.heaviest: list[tuple[int, int]] = []
        self.faulty_shards: set[int] = set()
        self.wrong_bucket_rows = 0
        self.twins = 0
        self.differing_copies: set[str] = set()
        self.unchecked: dict[Aspect, str] = {}
        self.problem = table.problem  # why the table cannot be counted at all
        self.uncounted = list(table.extents)  # a few more while pages are in flight
        self._positions = self._positions_left = sum(last - first + 1 for first, last in table.extents)

    def add(self, page: PageCount) -> None:
        """Raises ValueError, and adds nothing, if a part of the page has been counted before."""
        self._mark_counted(page)
        self.rows.update(page.rows)
        self.misplaced.update(page.misplaced)
        self.heaviest = heaviest([*self.heaviest, *page.heaviest])
        self.faulty_shards.update(page.faulty_shards)
        self.wrong_bucket_rows += page.wrong_bucket_rows
        self.twins += page.twins
        self.differing_copies.update(page.differing_copies)
        self.unchecked |= page.unchecked

    @property
    def done(self) -> float:
        """From 0 to 1."""
        return 1.0 if self.problem or not self._positions else 1 - self._positions_left / self._positions

    def _mark_counted(self, page: PageCount) -> None:
        for place, (first, last) in enumerate(self.uncounted):
            if first <= page.first <= page.last <= last:
                around = ((first, page.first - 1), (page.last + 1, last))
                self.uncounted[place : place + 1] = [(start, end) for start, end in around if start <= end]
                self._positions_left -= page.last - page.first + 1
                return
        raise ValueError(f"{page.first} to {page.last} are not left to count")
