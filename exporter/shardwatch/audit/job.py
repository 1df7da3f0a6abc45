"""A whole audit: learn who owns what, count, and make sure that nothing has changed meanwhile."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from shardwatch.audit.checkpoint import Checkpoint, Premises
from shardwatch.audit.counting import Counting, race
from shardwatch.audit.ownership import CannotJudge
from shardwatch.audit.pages import Pager
from shardwatch.audit.survey import Survey, Surveyor
from shardwatch.audit.tally import Tally
from shardwatch.settings import ClusterSettings
from shardwatch.transports import Network
from shardwatch.transports.sockets import Sockets

PAGE_TIMEOUT = 60.0  # at the least: one bucket may hold millions of rows
_PROGRESS_INTERVAL = 0.25
_ROWS_WORTH_A_TABLE = 25_000  # even an empty table takes a few pages

Progress = Callable[[float, int], None]  # the part that is done, and the rows counted


@dataclass(frozen=True)
class Job:
    settings: ClusterSettings
    tables: Collection[str]  # all, if it is empty
    page_rows: int
    in_flight: int
    checkpoint: Checkpoint | None = None
    connect: Callable[[ClusterSettings], Network] = Sockets

    async def run(self, progress: Progress) -> tuple[Survey, Mapping[str, Tally]]:
        settings = self.settings
        # Pages have connections of their own, so that the watch on the cluster never waits behind one.
        polls = self.connect(settings)
        pages = self.connect(replace(settings, sizes_timeout=max(settings.sizes_timeout, PAGE_TIMEOUT)))
        try:
            surveyor = Surveyor(settings, polls, self.tables)
            before = await surveyor.survey()
            tallies = {table.name: Tally(before.tiers[table.tier]) for table in before.tables}
            premises = Premises.of(before)
            if self.checkpoint:
                premises = self.checkpoint.resume(premises, tallies)
            await race(self._count(pages, before, tallies), surveyor.watch(before), _show(progress, before, tallies))
            after = await surveyor.survey(only=tallies.keys())
        finally:
            await asyncio.gather(polls.close(), pages.close())
        if why := premises.broken_by(Premises.of(after)):
            raise CannotJudge(f"the cluster changed during the count: {why}. Run it again from the start.")
        return after, tallies

    async def _count(self, network: Network, survey: Survey, tallies: Mapping[str, Tally]) -> None:
        counted = self.checkpoint.save if self.checkpoint else lambda page: None
        for tier, ownership in survey.tiers.items():
            pagers = (
                Pager(table.name, table.engine, tallies[table.name].uncounted, self.page_rows)
                for table in survey.tables
                if table.tier == tier
            )
            await Counting(network, ownership, pagers, tallies, counted, self.settings.user).run(self.in_flight)


async def _show(progress: Progress, survey: Survey, tallies: Mapping[str, Tally]) -> None:
    weights = {table.name: table.expected_rows + _ROWS_WORTH_A_TABLE for table in survey.tables}
    total = sum(weights.values()) or 1
    while True:
        done = sum(weight * tallies[name].done for name, weight in weights.items())
        progress(done / total, sum(tally.rows.total() for tally in tallies.values()))
        await asyncio.sleep(_PROGRESS_INTERVAL)
