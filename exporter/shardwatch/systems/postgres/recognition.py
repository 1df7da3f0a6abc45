"""Which layout the configured servers have. They are a plain list until one of them shows a map of others."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Feature, Gap, Purpose
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import opentenbase
from shardwatch.systems.postgres.cells import flag
from shardwatch.systems.postgres.citus import requests as citus_requests
from shardwatch.systems.postgres.citus.layout import Citus
from shardwatch.systems.postgres.citus.other_databases import DatabaseFinder
from shardwatch.systems.postgres.fdw import layout as fdw
from shardwatch.systems.postgres.fdw.partition_map import Catalog
from shardwatch.systems.postgres.layout import Client, Group, Layout, Probes, Survey
from shardwatch.systems.postgres.plain import PlainList
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.text.wording import listing
from shardwatch.transports import Network, Sql
from shardwatch.transports.allow_list import only

_OPENTENBASE = range(100000, 110000)  # the versions of PostgreSQL that it gives as its own
_SIGNS = Sql(
    "signs_of_sharding",
    """SELECT current_setting('citus.version', true) IS NOT NULL AS loads_citus,
        EXISTS (SELECT FROM pg_foreign_table) AS has_foreign_tables""",
    keep=only("loads_citus has_foreign_tables"),
)


class Sharding:
    """The cluster's layout, whichever it turns out to be."""

    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes) -> None:
        self._notes = notes
        self._client = Client(settings, network, Scheduler(network.now, settings.interval))
        self._recognition: Read[Layout | None] = self._client.scheduler.declare(
            "recognition", period=settings.sizes_interval
        )
        self._finders: dict[Endpoint, DatabaseFinder] = {}
        self._wrong_database: dict[Endpoint, Gap] = {}
        remembered = fdw.ForeignPartitions.of(self._new_client(), notes, notes.read(fdw.NOTE, fdw.Coordinator))
        self._layout: Layout = remembered or PlainList(self._new_client(), notes)
        self._last: tuple[object, Survey] = (None, Survey())

    def _new_client(self) -> Client:
        return replace(self._client, scheduler=Scheduler(self._client.network.now, self._client.settings.interval))

    @property
    def system(self) -> str:
        return self._layout.system

    @property
    def features(self) -> frozenset[Feature]:
        return self._layout.features

    @property
    def unlisted(self) -> Purpose:
        return self._layout.unlisted

    def begin(self, *, everything: bool) -> None:
        self._client.scheduler.begin(everything=everything)
        self._layout.client.scheduler.begin(everything=everything)

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        return self._layout.with_every_poll(at)

    async def discover(self, probes: Probes) -> Sequence[Group]:
        if isinstance(self._layout, fdw.ForeignPartitions) and self._layout.partition_map.is_empty:
            self._change_to(PlainList(self._new_client(), self._notes))
        # A list may turn out to be more: its coordinator was down, or had no shards yet.
        if isinstance(self._layout, PlainList):
            roles = {at: (server.standby, server.lacks_transaction_manager) for at, server in probes.items()}
            if found := (await self._recognition.refresh(partial(self._recognise, probes), version=roles)).value:
                self._change_to(found)
        return await self._layout.discover(probes)

    def _change_to(self, layout: Layout) -> None:
        self._layout, self._wrong_database = layout, {}
        self._recognition.forget()
        layout.client.scheduler.begin(everything=self._client.scheduler.everything)

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        survey = await self._layout.survey(groups, probes)
        gaps = tuple(dict.fromkeys(self._wrong_database.values()))
        if survey is not self._last[0] or gaps:
            parts = tuple(part for part in self._layout.client.scheduler.parts if part.name == "sizes")
            self._last = survey, replace(survey, gaps=survey.gaps + gaps, parts=parts)
        return self._last[1]

    async def _recognise(self, probes: Probes) -> Layout | None:
        self._wrong_database = {}
        found = await asyncio.gather(*(self._layout_of(server, probes) for server in probes.values()))
        return next(filter(None, found), None)

    async def _layout_of(self, server: Probe, probes: Probes) -> Layout | None:
        client, at = self._new_client(), server.at
        if server.lacks_transaction_manager:
            return opentenbase.OpenTenBase(client)
        if not server.readable:
            return None
        if server.citus and await client.rows(at, citus_requests.NODES):
            return Citus(client, self._notes)
        if server.version in _OPENTENBASE and await client.rows(at, opentenbase.NODES):
            return opentenbase.OpenTenBase(client)
        signs = next(iter(await client.rows(at, _SIGNS) or ()), {})
        if flag(signs, "loads_citus"):
            await self._look_for_citus_elsewhere(at, probes)
        if flag(signs, "has_foreign_tables") is False:
            return None
        catalog = await attempt(fdw.read_catalog(client.network, at))
        if not isinstance(catalog, Catalog):
            return None
        return fdw.ForeignPartitions.of(
            client, self._notes, fdw.Coordinator(at.host, at.port, server.system_id, catalog)
        )

    async def _look_for_citus_elsewhere(self, at: Endpoint, probes: Probes) -> None:
        if at not in self._finders:
            self._finders[at] = DatabaseFinder(self._client)
        finder = self._finders[at]
        if databases := await finder.refresh(at, probes):
            what = (
                f"The address names the database {finder.usual}, but Citus is set up in {listing(databases)}, "
                "so no worker or shard is watched."
            )
            self._wrong_database[at] = Gap("database", what, f"End the address with /{databases[0]}.")
