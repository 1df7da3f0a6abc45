"""Which range of a table to count next, so that no query keeps a server busy for long."""

from collections import deque
from collections.abc import Iterable

from shardwatch.systems.audits import AuditedTable, Page, Range

_MOST_GROWTH = 8  # of a page over the widest that has been counted
_PARTS = 4  # that a failed page is cut into
_VINYL_COST = 5  # of a row, against memtx


def parts(page: Page) -> list[Page]:
    step = -(-page.width // _PARTS)
    firsts = range(page.first, page.last + 1, step)
    return [page._replace(first=first, last=min(first + step - 1, page.last)) for first in firsts]


class Pager:
    """Cuts one table into pages, starting from one bucket or block and learning from those that are counted."""

    def __init__(self, table: AuditedTable, ranges: Iterable[Range], page_rows: int | None) -> None:
        self.name = table.name
        page_rows = page_rows or table.page_rows
        self._page_rows = max(page_rows // _VINYL_COST, 1) if table.engine == "vinyl" else page_rows
        self._ranges = deque(ranges)
        self._recent_rows = self._recent_width = 0.0  # each page counts half as much as the next
        self._widest = 0

    def take(self) -> Page | None:
        if not self._ranges:
            return None
        fitting = round(self._page_rows * self._recent_width / max(self._recent_rows, 0.01))
        width = max(min(fitting, self._widest * _MOST_GROWTH), 1)
        first, last = self._ranges.popleft()
        end = min(first + width - 1, last)
        if end < last:
            self._ranges.appendleft((end + 1, last))
        return Page(self.name, first, end, self._page_rows)

    def learn(self, page: Page, rows: int) -> None:
        self._recent_rows = self._recent_rows / 2 + rows
        self._recent_width = self._recent_width / 2 + page.width
        self._widest = max(self._widest, page.width)
