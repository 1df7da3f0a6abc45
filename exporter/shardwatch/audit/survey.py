"""What there is to count, and the ownership to judge it by, from an ordinary poll of the cluster."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from shardwatch.audit.ownership import CannotJudge, Ownership, doubts, joined, right_routers, upsets
from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.errors import UsageError
from shardwatch.model import Cluster, State, Tier
from shardwatch.polling.observer import PAUSE
from shardwatch.settings import ClusterSettings, TableFilter
from shardwatch.systems.detection import AnySystem
from shardwatch.systems.picodata import Picodata, routers
from shardwatch.systems.picodata.catalog import NO_LIMITS
from shardwatch.text.wording import listing
from shardwatch.transports import Network, RequestError

_LATER = "`shardwatch check` says more, and `shardwatch wait` returns when all is well."
_ONLY_PICODATA = "audit works on Picodata only"


class AuditedTable(NamedTuple):
    name: str
    tier: str
    engine: str
    version: str  # of the schema when it was made or last altered, which tells it from a namesake
    expected_rows: float  # for the time to go; 0 where the cluster does not tell


@dataclass(frozen=True)
class Survey:
    tables: Sequence[AuditedTable]
    tiers: Mapping[str, Ownership]  # those that have a table to count
    left_out: Mapping[str, Sequence[str]]  # the other sharded tables of those tiers


class Surveyor:
    def __init__(self, settings: ClusterSettings, network: Network, wanted: Collection[str]) -> None:
        if settings.scheme != "postgres":
            raise UsageError(f"{_ONLY_PICODATA}, and this address is Tarantool's")
        self._settings = settings
        self._network = network
        self._wanted = wanted
        # Unfiltered, since the repair touches every table of a tier.
        self._system = AnySystem(replace(settings, tables=TableFilter()), network)

    async def survey(self, only: Collection[str] | None = None) -> Survey:
        """`only` holds a second survey to the tables of the first, whatever has been created since."""
        cluster, source = await self._poll()
        chosen = self._choose(cluster) if only is None else only
        tiers = [tier for tier in cluster.tiers if any(table.name in chosen for table in tier.tables or ())]
        for tier in tiers:
            if doubt := next(doubts(cluster, tier), None):
                raise CannotJudge(f"{doubt} {_LATER}")
        try:
            owned = {tier.name: await self._ownership(source, tier) for tier in tiers}
            versions = await self._versions(owned)
        except RequestError as error:
            raise CannotJudge(f"a router failed to answer ({error}). {_LATER}") from None
        if not all(tier.balanced for tier in tiers):
            await asyncio.sleep(PAUSE)  # one look can fall between two moves
            await self._look_for_upsets(owned)
        tables: list[AuditedTable] = []
        for tier in tiers:
            sizes = {
                each.table.name: sum(filter(None, each.rows)) for each in (tier.sizes.tables if tier.sizes else ())
            }
            tables += (
                AuditedTable(
                    table.name, tier.name, table.engine, versions.get(table.name, ""), sizes.get(table.name, 0)
                )
                for table in tier.tables or ()
                if table.name in chosen
            )
        left_out = {tier.name: [t.name for t in tier.tables or () if t.name not in chosen] for tier in tiers}
        return Survey(sorted(tables), owned, left_out)

    async def watch(self, survey: Survey) -> None:
        """Never returns. It raises once the count is spoilt, so that a long one does not run on for nothing."""
        while True:
            await asyncio.sleep(self._settings.interval)
            await self._look_for_upsets(survey.tiers)

    async def _look_for_upsets(self, owned: Mapping[str, Ownership]) -> None:
        for tier in (await self._system.poll(everything=False)).tiers:
            if tier.name in owned and (upset := next(upsets(owned[tier.name], tier), None)):
                raise CannotJudge(f"{upset} {_LATER}")

    async def _poll(self) -> tuple[Cluster, Picodata]:
        cluster = await self._system.poll(everything=True)
        if cluster.failure:
            finding = diagnose(cluster, History(), {}).findings[0]
            raise CannotJudge(f"{finding.message} {finding.fix}")
        if not isinstance(self._system.source, Picodata):
            raise UsageError(f"{_ONLY_PICODATA}, and this cluster is {cluster.system}")
        return cluster, self._system.source

    def _choose(self, cluster: Cluster) -> set[str]:
        if any(tier.tables is None for tier in cluster.tiers):
            why = cluster.blind.get("tables", "_pico_table could not be read")
            raise CannotJudge(f"{why}. The user needs all that `shardwatch grants picodata` prints.")
        names = [table.name for tier in cluster.tiers for table in tier.tables or ()]
        if unknown := sorted(set(self._wanted).difference(names)):
            there = f"Names are case-sensitive and take no quotes: {listing(names)}" if names else "There are none"
            raise UsageError(f"no sharded table is named {listing(unknown, 'or')}. {there}.")
        return set(self._wanted or filter(self._settings.tables.admits, names))

    async def _ownership(self, source: Picodata, tier: Tier) -> Ownership:
        topology, right = source.topology, right_routers(tier)
        assert topology is not None
        # The poll has just read these routers, so they are warm. Those of the tier itself come first.
        nodes = sorted((source.nodes[name] for name in right), key=lambda n: (n.member.row.tier != tier.name, n.name))
        spans = joined(routers.owners(await routers.read_ranges(self._network, nodes[0], tier.name), topology))
        members = [source.nodes[member.name].member for member in tier.members]
        witnesses: dict[str, list[str]] = {storage.name: [] for storage in tier.storages}
        for member in members:
            if member.declared is member.target is State.ONLINE or member.target is State.EXPELLED:
                witnesses[member.row.replicaset_name].append(f"{member.row.uuid}/{member.incarnation}")
        ownership = Ownership(
            tier.name,
            spans or (),
            {member.row.uuid: member.row.replicaset_name for member in members},
            witnesses,
            {storage.name: storage.master or "" for storage in tier.storages},
            [node.sql for node in nodes if node.sql],
        )
        if ownership.buckets != tier.owned:
            raise CannotJudge(f"The map of tier {tier.name} changed while it was read. {_LATER}")
        return ownership

    async def _versions(self, owned: Mapping[str, Ownership]) -> dict[str, str]:
        if not owned:
            return {}
        at = next(iter(owned.values())).routers[0]
        rows = await self._network.sql(at, f"SELECT name, schema_version FROM _pico_table{NO_LIMITS}", slow=True)
        return {row.get("name") or "": row.get("schema_version") or "" for row in rows}
