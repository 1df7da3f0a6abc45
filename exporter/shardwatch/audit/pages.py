"""Which range of buckets to count next. A master serves nobody else while it counts a page of a memtx table."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from shardwatch.text.quoting import sql_name

_MOST_GROWTH = 8  # of a page over the widest that has been counted
_PARTS = 4  # that a failed page is cut into
_VINYL_COST = 5  # of a row, against memtx
_OPCODES_A_ROW = 16
_FUSE = 12  # times the rows that a page is meant to have
_LEAST_FUSE = 1_000_000


class Page(NamedTuple):
    table: "Pager"
    first: int
    last: int
    failures: int = 0

    @property
    def width(self) -> int:
        return self.last - self.first + 1

    @property
    def query(self) -> str:
        # One bucket cannot be cut smaller, so it gets no fuse, however heavy it is.
        fuse = max(self.table.page_rows * _OPCODES_A_ROW * _FUSE, _LEAST_FUSE) if self.width > 1 else 0
        # The function is refused in GROUP BY, hence the subquery. `bucket_id = N` may go to the owner alone.
        return (
            f"SELECT u, bucket_id, count(*) FROM (SELECT pico_instance_uuid() u, bucket_id FROM "
            f"{sql_name(self.table.name)} WHERE bucket_id BETWEEN {self.first} AND {self.last}) GROUP BY u, bucket_id "
            f"OPTION (sql_vdbe_opcode_max = {fuse}, sql_motion_row_max = 0)"
        )

    def parts(self) -> list["Page"]:
        step = -(-self.width // _PARTS)
        firsts = range(self.first, self.last + 1, step)
        return [self._replace(first=first, last=min(first + step - 1, self.last)) for first in firsts]


class Pager:
    """Cuts one table's buckets into pages, starting from one bucket and learning from those that are counted."""

    def __init__(self, name: str, engine: str, ranges: Iterable[tuple[int, int]], page_rows: int) -> None:
        self.name = name
        self.page_rows = max(page_rows // _VINYL_COST, 1) if engine == "vinyl" else page_rows
        self.ranges = deque(ranges)
        self._rows = self._buckets = 0.0  # of recent pages: each counts half as much as the next
        self._widest = 0

    def take(self) -> Page | None:
        if not self.ranges:
            return None
        fitting = round(self.page_rows * self._buckets / max(self._rows, 0.01))
        first, last = self.ranges.popleft()
        end = min(first + max(min(fitting, self._widest * _MOST_GROWTH), 1) - 1, last)
        if end < last:
            self.ranges.appendleft((end + 1, last))
        return Page(self, first, end)

    def learn(self, page: Page, rows: int) -> None:
        self._rows, self._buckets = self._rows / 2 + rows, self._buckets / 2 + page.width
        self._widest = max(self._widest, page.width)
