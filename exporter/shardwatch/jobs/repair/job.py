"""A whole repair: make sure that it is safe, move the rows, and audit."""

from collections.abc import Iterator
from dataclasses import replace

from shardwatch.errors import UsageError
from shardwatch.jobs.audit.job import Audit, Progress, audit
from shardwatch.jobs.audit.obstacles import unsettled
from shardwatch.jobs.audit.planner import Planned, Planner, refuse_on
from shardwatch.jobs.connections import Connections
from shardwatch.jobs.repair.journal import Journal, JournalFailed
from shardwatch.jobs.repair.ledger import Ledger
from shardwatch.jobs.repair.moves import Moves
from shardwatch.model import Cluster, Feature, Tier
from shardwatch.systems.audits import CannotJudge
from shardwatch.systems.tarantool.audit import DescribedTier, LuaReader
from shardwatch.systems.tarantool.moving_rows import Keep, OutcomeUnknown, StepFailed
from shardwatch.text.wording import listing
from shardwatch.transports import RequestError


class Stopped(UsageError):
    """After it had begun to write."""

    def __init__(self, why: object) -> None:
        super().__init__(f"the repair stopped: {why}. No row is lost. Run the same command again to finish it.")


async def repair(
    name: str,
    planner: Planner,
    connections: Connections,
    ledger: Ledger,
    keep: Keep,
    journal: Journal | None,
    progress: Progress,
) -> Audit:
    """Without a journal it is a dry run."""
    planned = await planner.first_plan()
    moves = Moves(_movable_tables(planned), connections.workers, ledger, keep, progress)
    refuse_on(reason for tier in planned.tiers for reason in _dangers(planned.cluster, tier))
    if journal is None:
        try:
            await moves.foresee()
        except RequestError as error:
            raise CannotJudge(f"A master failed to answer ({error}).") from None
        return await audit(planner, planned, connections.workers, progress)
    try:
        if moves.uuids:
            await journal.begin(name, moves.uuids.values())
        await moves.apply(journal, connections.plans)
        return await audit(planner, await planner.plan_again(planned), connections.workers, progress)
    except (StepFailed, OutcomeUnknown, JournalFailed, RequestError, CannotJudge) as error:
        raise Stopped(str(error).rstrip(".")) from None


def _movable_tables(planned: Planned) -> dict[str, DescribedTier]:
    reader = planned.plan.reader
    if Feature.ROUTERS not in planned.cluster.features:
        raise CannotJudge("It is for Picodata and vshard. On this cluster, `shardwatch audit` prints the SQL to run.")
    if not isinstance(reader, LuaReader):
        raise CannotJudge(f"It has to run Lua on the masters, but {planned.plan.why_no_lua}.")
    tables = {table.name: reader.tier_of[table.name] for table in planned.plan.tables if not table.problem}
    for table, tier in tables.items():
        spaces = tier.spaces(table)
        if len(spaces) < len(tier.storages) or len({tuple(space.layout) for space in spaces.values()}) > 1:
            raise CannotJudge(
                f"{table} does not have the same fields and primary key on every replicaset, so its rows could change "
                "their meaning. Finish the migration, or name the other tables with --table."
            )
    return tables


def _dangers(cluster: Cluster, tier: Tier) -> Iterator[str]:
    """What would misplace more rows, or leave a moved row on too few members."""
    for storage in tier.storages:
        if down := [member.name for member in storage.members if member.down or not member.reachable]:
            yield f"Every member must be up, and {listing(down)} cannot be reached."
        if unlinked := [member.name for member in storage.members if member.broken_links]:
            yield f"Replication is broken on {listing(unlinked)}."
        if len(writable := [member.name for member in storage.members if member.read_only is False]) > 1:
            yield f"{storage.name} has more than one master: {listing(writable)}."
    if miscounting := [each.router for each in tier.routes if each.bucket_count not in (None, tier.bucket_count)]:
        yield f"{listing(miscounting)} routes by another bucket count, and would misplace more rows."
    if Feature.TRUSTING_STORAGE not in cluster.features:
        # Its storages turn a wrong request away, so a router that cannot be read is no danger.
        tier = replace(tier, routes=tuple(routes for routes in tier.routes if routes.counts is not None))
    yield from unsettled(cluster, tier)
