"""A whole audit: count what was planned, and make sure that nothing has changed meanwhile."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from shardwatch.jobs.audit.checkpoint import Checkpoint
from shardwatch.jobs.audit.counting import Counting
from shardwatch.jobs.audit.pages import Pager
from shardwatch.jobs.audit.planner import Planned, Planner
from shardwatch.jobs.audit.premises import Premises
from shardwatch.jobs.audit.tally import Tally
from shardwatch.jobs.racing import race
from shardwatch.memory import Notes
from shardwatch.memory.audits import TableAudit, latest_audits, record_audits
from shardwatch.systems.audits import Aspect, AuditedTable, CannotJudge, Plan
from shardwatch.transports import Network

PROGRESS_INTERVAL = 0.25
_ROWS_WORTH_A_TABLE = 25_000  # even an empty table takes a few pages

Progress = Callable[[str, float, int], None]  # what is being done, the part of it that is done, and the rows so far


@dataclass(frozen=True)
class Audit:
    """Its result."""

    plan: Plan  # as the cluster was at the end
    tallies: Mapping[str, Tally]
    inexact: Mapping[str, str]  # by table, why its total may never have been true
    quiet: bool  # the cluster took no write from the first page to the last
    identity: frozenset[str]

    async def remember(self, notes: Notes, looked_for: Callable[[str], bool]) -> None:
        """`looked_for` tells the names of tables that would have been counted if they existed."""
        results = [self._result(table) for table in self.plan.tables if not self.tallies[table.name].problem]
        # A poll does not list reference tables, so only an audit can tell that one has been dropped.
        for old in latest_audits(notes, self.identity).values():
            if old.is_reference and looked_for(old.table) and old.table not in self.tallies:
                results.append(TableAudit(old.tier, old.table, time.time(), 0, {}, {}, {Aspect.COPIES.value: 0}))
        await record_audits(notes, self.identity, results)

    def _result(self, table: AuditedTable) -> TableAudit:
        tally = self.tallies[table.name]
        found = {
            Aspect.BUCKET_ID: tally.wrong_bucket_rows,
            Aspect.TWINS: tally.twins,
            Aspect.COPIES: len(tally.differing_copies),
        }
        return TableAudit(
            table.tier,
            table.name,
            time.time(),
            tally.misplaced.total(),
            # Later counts are measured against these, so they should be of one moment.
            dict(table.state.rows or tally.rows),
            dict(table.buckets),
            {aspect.value: count for aspect, count in found.items() if count or aspect not in tally.unchecked},
            table.is_reference,
        )


async def audit(
    planner: Planner,
    before: Planned,
    workers: Sequence[Network],
    progress: Progress,
    page_rows: int | None = None,
    checkpoint: Checkpoint | None = None,
) -> Audit:
    plan = before.plan
    tallies = {table.name: Tally(table) for table in plan.tables}
    premises = checkpoint.resume(Premises.of(plan), tallies) if checkpoint else Premises.of(plan)
    pagers = (Pager(table, tallies[table.name].uncounted, page_rows) for table in plan.tables)
    counting = Counting(plan.reader, pagers, tallies, checkpoint.save if checkpoint else lambda page: None)
    await race(counting.run(workers), planner.watch(before.tiers), _show(progress, plan, tallies))

    after = await planner.plan_again(before)
    at_the_end = Premises.of(after.plan)
    if why := premises.broken_by(at_the_end):
        raise CannotJudge(f"The cluster changed during the count: {why}. Run it again from the start.")
    inexact = {
        table.name: premises.why_inexact(table, tallies[table.name].rows, at_the_end) for table in after.plan.tables
    }
    return Audit(after.plan, tallies, inexact, premises.proves_no_write_until(at_the_end), after.cluster.identity)


async def _show(progress: Progress, plan: Plan, tallies: Mapping[str, Tally]) -> None:
    weights = {table.name: table.expected_rows + _ROWS_WORTH_A_TABLE for table in plan.tables}
    total = sum(weights.values()) or 1
    while True:
        done = sum(weight * tallies[name].done for name, weight in weights.items())
        progress("counting", done / total, sum(tally.rows.total() for tally in tallies.values()))
        await asyncio.sleep(PROGRESS_INTERVAL)
