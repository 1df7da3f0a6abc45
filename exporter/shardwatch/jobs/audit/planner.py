"""From an ordinary poll of the cluster to a plan of what to count."""

import asyncio
import pkgutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.errors import UsageError
from shardwatch.jobs.audit.obstacles import disturbances, obstacles, with_current_routers
from shardwatch.jobs.connections import Connections
from shardwatch.memory import Notes
from shardwatch.model import Cluster, Feature, Tier
from shardwatch.polling.observer import PAUSE
from shardwatch.settings import ClusterSettings, TableFilter
from shardwatch.systems.audits import Auditor, CannotJudge, Plan
from shardwatch.systems.detection import AnySystem
from shardwatch.text.wording import listing
from shardwatch.transports import RequestError

_AUDITORS = {
    "picodata": "shardwatch.systems.picodata.audit:PicodataAuditor",
    "vshard": "shardwatch.systems.vshard.audit:VshardAuditor",
    "citus": "shardwatch.systems.postgres.citus.audit:CitusAuditor",
    "postgres_fdw": "shardwatch.systems.postgres.fdw.audit:FdwAuditor",
}


class Selection(NamedTuple):
    """What the user has named. A table is then counted even if the config leaves it out."""

    tables: Collection[str] = ()
    tier: str | None = None


class Planned(NamedTuple):
    cluster: Cluster
    tiers: Sequence[Tier]  # those that have a table to count
    plan: Plan


def refuse_on(reasons: Iterable[str]) -> None:
    if reason := next(iter(reasons), None):
        raise CannotJudge(f"{reason} `shardwatch check` says more.")


class Planner:
    def __init__(self, settings: ClusterSettings, connections: Connections, notes: Notes, chosen: Selection) -> None:
        self._settings = settings
        self._queries = connections.plans
        self._named, self._tier = chosen
        self._system = AnySystem(replace(settings, tables=TableFilter()), connections.polls, notes)
        self._auditor: Auditor | None = None

    def wants(self, table: str) -> bool:
        return table in self._named if self._named else self._settings.tables.admits(table)

    async def first_plan(self) -> Planned:
        planned = await self.plan(self.wants)
        if unknown := sorted(set(self._named).difference(table.name for table in planned.plan.tables)):
            names = [table.name for tier in planned.cluster.tiers for table in tier.tables or ()]
            there = f"Names are case-sensitive and take no quotes: {listing(names)}" if names else "There are none"
            raise UsageError(f"no sharded table is named {listing(unknown, 'or')}. {there}.")
        return planned

    async def plan_again(self, earlier: Planned) -> Planned:
        """For the same tables, whatever has been created since."""
        return await self.plan({table.name for table in earlier.plan.tables}.__contains__)

    async def plan(self, wanted: Callable[[str], bool]) -> Planned:
        cluster = await self._system.poll(everything=True)
        if cluster.failure:
            finding = diagnose(cluster, History(), {}).findings[0]
            raise CannotJudge(f"{finding.message} {finding.fix}")
        auditor = self._auditor = self._auditor or self._open(cluster)
        cluster = _with_the_tables_of(self._tier, cluster)
        tiers = [tier for tier in cluster.tiers if len(cluster.tiers) == 1 or _may_hold(tier, wanted)]
        names = Counter(table.name for tier in tiers for table in tier.tables or () if wanted(table.name))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise UsageError(f"{listing(tier.name for tier in tiers)} each have a table {repeated[0]}: give --tier")
        refuse_on(reason for tier in tiers for reason in obstacles(cluster, tier, needs_router=auditor.needs_router))
        try:
            plan = await auditor.plan(replace(cluster, tiers=tuple(map(with_current_routers, cluster.tiers))), wanted)
        except RequestError as error:
            raise CannotJudge(f"A server failed to answer ({error}). `shardwatch check` may say why.") from None
        if Feature.ROUTERS in cluster.features and any(tier.balanced is False for tier in tiers):
            await asyncio.sleep(PAUSE)  # one look can fall between two moves
            await self._look_for_disturbances(tiers)
        return Planned(cluster, tiers, plan)

    async def watch(self, tiers: Sequence[Tier]) -> None:
        """Never returns. It raises once the count is spoilt, so that a long one does not run on for nothing."""
        while True:
            await asyncio.sleep(self._settings.interval)
            await self._look_for_disturbances(tiers)

    async def _look_for_disturbances(self, tiers: Sequence[Tier]) -> None:
        before = {tier.name: tier for tier in tiers}
        for tier in (await self._system.poll(everything=False)).tiers:
            if tier.name in before:
                refuse_on(disturbances(before[tier.name], tier))

    def _open(self, cluster: Cluster) -> Auditor:
        if cluster.system not in _AUDITORS:
            raise CannotJudge(
                f"This cluster is {cluster.system}, and only {listing(_AUDITORS)} say where a row belongs."
            )
        auditor: Auditor = pkgutil.resolve_name(_AUDITORS[cluster.system])(self._settings, self._queries)
        return auditor


def _with_the_tables_of(name: str | None, cluster: Cluster) -> Cluster:
    """The other tiers stay, since their instances route to this one too."""
    if name is None:
        return cluster
    if all(tier.name != name for tier in cluster.tiers):
        raise UsageError(f"no tier is named {name}, only {listing(tier.name for tier in cluster.tiers)}")
    return replace(cluster, tiers=tuple(t if t.name == name else replace(t, tables=()) for t in cluster.tiers))


def _may_hold(tier: Tier, wanted: Callable[[str], bool]) -> bool:
    return tier.tables is None or any(wanted(table.name) for table in tier.tables)
