"""One pass over all misplaced rows. A few workers share it, each with its own buckets."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from shardwatch.jobs.audit.job import PROGRESS_INTERVAL, Progress
from shardwatch.jobs.racing import race, together
from shardwatch.jobs.repair.batches import DryRun, Moving
from shardwatch.jobs.repair.ledger import Ledger, Route
from shardwatch.systems.tarantool.audit import DescribedTier
from shardwatch.systems.tarantool.finding_rows import Finder

# A master serves nobody else while it writes a batch, so batches are sized by the time that they take.
_SECONDS_A_STEP = 0.004
_FIRST_BATCH, _LEAST_BATCH, _MOST_BATCH = 50, 10, 2000
_MOST_GROWTH = 1.5

Worker = DryRun | Moving


class _Share(NamedTuple):
    route: Route
    buckets: Sequence[int]


class Sweep:
    def __init__(self, tier_of: Mapping[str, DescribedTier], workers: Sequence[Worker], ledger: Ledger) -> None:
        self._tier_of = tier_of
        self._workers = workers
        self._ledger = ledger
        self._buckets_done = 0

    async def run(self, progress: Progress, doing: str) -> None:
        self._ledger.begin_pass()
        shares = [share for table in self._tier_of for share in await self._shares(table)]
        queue = iter(shares)
        work = together(*(self._work(worker, queue) for worker in self._workers))
        await race(work, self._show(progress, doing, sum(len(share.buckets) for share in shares)))

    async def _shares(self, table: str) -> list[_Share]:
        tier, finder = self._tier_of[table], self._workers[0].finder
        by_holder = await asyncio.gather(*(self._shares_on(finder, table, name) for name in tier.storages))
        # The holders take turns, so that the workers load different masters.
        return [share for share in chain.from_iterable(zip_longest(*by_holder)) if share]

    async def _shares_on(self, finder: Finder, table: str, name: str) -> list[_Share]:
        tier = self._tier_of[table]
        holder = tier.storages[name]
        by_owner: defaultdict[str, list[int]] = defaultdict(list)
        for bucket in await finder.foreign_buckets(holder.master, table, tier.ownership.bucket_count):
            by_owner[tier.ownership.owner(bucket)].append(bucket)
        shares = []
        for owner, buckets in by_owner.items():
            route, size = Route(table, holder, tier.storages[owner]), -(-len(buckets) // len(self._workers))
            shares += [_Share(route, buckets[first : first + size]) for first in range(0, len(buckets), size)]
        return shares

    async def _work(self, worker: Worker, queue: Iterator[_Share]) -> None:
        for route, buckets in queue:
            await worker.finder.start_reading(route.holder.master, route.table, buckets)
            size, done = _FIRST_BATCH, 0
            while done < len(buckets):
                batch, done_now, reading = await worker.finder.read(route.holder.master, size)
                if batch.rows:
                    seconds = max(reading, await worker.handle(route, batch))
                    self._ledger.longest_step = max(self._ledger.longest_step, seconds)
                    size = _next_size(len(batch.rows), seconds)
                self._buckets_done += done_now - done
                done = done_now

    async def _show(self, progress: Progress, doing: str, buckets: int) -> None:
        while True:
            progress(doing, self._buckets_done / max(buckets, 1), self._ledger.settled.total())
            await asyncio.sleep(PROGRESS_INTERVAL)


def _next_size(rows: int, seconds: float) -> int:
    growth = min(_SECONDS_A_STEP / max(seconds, 1e-6), _MOST_GROWTH)
    return min(max(round(rows * growth), _LEAST_BATCH), _MOST_BATCH)
