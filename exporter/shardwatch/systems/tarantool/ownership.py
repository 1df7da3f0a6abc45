"""Which replicaset owns each bucket of a tier, and what that makes of a count of rows."""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

from shardwatch.systems.audits import CannotJudge, Page, PageCount

Span = tuple[int, int, str]  # first bucket, last bucket, replicaset

HEAVIEST = 10


class Ownership:
    def __init__(self, tier: str, bucket_count: int | None, replicasets: Iterable[str], spans: Iterable[Span]) -> None:
        self.spans = _joined(sorted(spans))
        if not self.spans or bucket_count not in (None, self.spans[-1][1]):
            raise CannotJudge(f"Not every bucket of tier {tier} has exactly one owner. `shardwatch check` says more.")
        self.bucket_count = self.spans[-1][1]
        self.buckets = dict.fromkeys(replicasets, 0)
        for first, last, replicaset in self.spans:
            self.buckets[replicaset] = self.buckets.get(replicaset, 0) + last - first + 1
        self._firsts = [first for first, _, _ in self.spans]

    def owner(self, bucket: int) -> str:
        """Empty for a number that is no bucket."""
        return self.spans[bisect_right(self._firsts, bucket) - 1][2] if 1 <= bucket <= self.bucket_count else ""

    def judge(self, page: Page, stored: Iterable[tuple[str, int, int]]) -> PageCount:
        """`stored` has the replicaset that stores the rows, their bucket and their number."""
        rows, misplaced, by_bucket = Counter[str](), Counter[str](), Counter[int]()
        for holder, bucket, count in stored:
            rows[holder] += count
            owner = self.owner(bucket)
            if owner:
                by_bucket[bucket] += count
            if owner != holder:
                misplaced[holder] += count
        return PageCount(page.table, page.first, page.last, dict(rows), dict(misplaced), heaviest(by_bucket.items()))


def heaviest(buckets: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ties go to the lower bucket, so that the size of the pages makes no difference."""
    return heapq.nsmallest(HEAVIEST, buckets, key=lambda each: (-each[1], each[0]))


def _joined(spans: Sequence[Span]) -> list[Span]:
    """With neighbours of one owner as one span. Empty if a bucket is left out or listed twice."""
    joined: list[Span] = []
    for first, last, owner in spans:
        expected = joined[-1][1] + 1 if joined else 1
        if first != expected or last < first:
            return []
        if joined and joined[-1][2] == owner:
            first = joined.pop()[0]
        joined.append((first, last, owner))
    return joined
