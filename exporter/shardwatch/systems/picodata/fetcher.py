"""The requests of one poll: who answers, who leads, what the leader's tables say, and what else is due."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import State
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.picodata import remembered, requests
from shardwatch.systems.picodata.catalog import Catalog
from shardwatch.systems.picodata.instance_client import InstanceClient
from shardwatch.systems.picodata.listing import Listing
from shardwatch.systems.picodata.members import Members
from shardwatch.systems.picodata.page_reading import PageReading
from shardwatch.systems.picodata.readings import Readings, TierReading
from shardwatch.systems.picodata.replies import only_cell
from shardwatch.systems.picodata.tier_buckets import WHILE_IN_TROUBLE, TierBuckets
from shardwatch.systems.picodata.tier_pages import TierPages
from shardwatch.systems.picodata.topology import Schema, Topology
from shardwatch.systems.scheduler import ON_CHANGE, Read, Scheduler
from shardwatch.transports import Network, Refused, RequestError
from shardwatch.transports.network import reply_or_raise


class _TierReads(NamedTuple):
    buckets: TierBuckets
    pages: TierPages


class Fetcher:
    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes, scheduler: Scheduler) -> None:
        self._settings = settings
        self._network = network
        self._notes = notes
        self._scheduler = scheduler
        usual = settings.sizes_interval
        self._pages: Read[PageReading] = scheduler.declare("sizes", period=usual, retry=min(WHILE_IN_TROUBLE, usual))
        self._tables: Read[Topology] = scheduler.declare("topology", period=ON_CHANGE)
        self._listing: Read[Listing] = scheduler.declare("topology", period=ON_CHANGE)
        self._schema: Read[Schema | None] = scheduler.declare("schema", period=ON_CHANGE, succeeded=bool)
        self.members = Members(settings, network, scheduler, self._pages)
        self._catalog = Catalog(network)
        self._tiers: dict[str, _TierReads] = {}
        self._topology: Topology | None = None
        self._seed_host = settings.seeds[0].host
        self.seed_errors: dict[Endpoint, RequestError] = {}

    async def fetch(self) -> Readings | None:
        """None if no member is known, and then `seed_errors` says why."""
        self.seed_errors = {}
        if self._catalog.forget_denials(older_than=0 if self._scheduler.everything else self._settings.sizes_interval):
            self._invalidate_tables()
        await self.members.probe_all()
        if not self.members.any_answers:
            await self._discover()
        if self._topology is None:
            return None
        is_current = await self._follow_leader()
        topology = self._topology
        lacks_tables = not is_current or topology.replicasets is None or topology.tiers is None
        listing = await self._read_listing(lacks_tables=lacks_tables)
        if lacks_tables:
            topology = listing.complete(topology, outdated=not is_current)
            self.members.update(topology, self._seed_host)
        await self.members.probe_new()
        schema = await self._read_schema(topology)
        tiers = await self._read_tiers(topology, schema)

        if is_current and (self._tables.ran_this_poll() or self._listing.ran_this_poll()):
            remembered.remember(self._notes, self.members.clients.values(), self._seed_host)
        seeds = () if self.members.any_answers else self._settings.seeds
        await self._network.retain(self.members.endpoints.union(seeds))
        return Readings(
            at=self._network.now(),
            topology=topology,
            topology_is_current=is_current,
            schema=schema,
            denied=self._catalog.denied,
            listing=listing,
            instances={name: client.reading() for name, client in self.members.clients.items()},
            tiers=tiers,
            seed_errors=self.seed_errors,
        )

    def _invalidate_tables(self) -> None:
        self._tables.invalidate()
        self._schema.invalidate()

    async def _discover(self) -> None:
        """Start again from the addresses that the user gave, or failing those from the members that are remembered."""
        failed = self.members.failed_sql_endpoints
        seeds = [seed for seed in self._settings.seeds if seed not in failed]
        replies = await asyncio.gather(*(attempt(self._network.ask(at, requests.INSTANCE_UUID)) for at in seeds))
        for seed, reply in zip(seeds, replies, strict=True):
            try:
                uuid, topology = only_cell(reply_or_raise(reply)), await self._catalog.topology(seed)
            except RequestError as error:
                self.seed_errors[seed] = error.with_traceback(None)
                continue
            self._invalidate_tables()
            self._adopt(topology, seed.host)
            self.members.use_seed(seed, uuid)
            await self.members.probe_new()
            return
        # What a seed has refused, the other members would refuse too.
        refused = any(isinstance(error, Refused) for error in self.seed_errors.values())
        if self._topology is None and not refused and (recalled := remembered.recall(self._notes)):
            self._adopt(*recalled)
            await self.members.probe_new()

    def _adopt(self, topology: Topology, seed_host: str) -> None:
        self._topology, self._seed_host = topology, seed_host
        self.members.update(topology, seed_host)

    async def _follow_leader(self) -> bool:
        """Returns whether the topology is up to date. The tables change only through the Raft log."""
        for client in self.members.sql_sources():
            version = self._raft_version(client)
            if self._tables.value() and not self._tables.due(version=version):
                return True
            outcome = await self._tables.run(partial(client.over_sql, self._catalog.topology), version=version)
            if outcome.value:
                self._adopt(outcome.value, self._seed_host)
                await self.members.probe_new()
                return True
        return False

    def _raft_version(self, client: InstanceClient) -> object:
        """Without the Raft index, anything may have changed at any poll."""
        index = client.health.raft.applied_index if client.health else None
        return ("poll", self._scheduler.poll) if index is None else index

    async def _read_listing(self, *, lacks_tables: bool) -> Listing:
        """Only when it is needed, as it sets off a call to every master."""
        unseen = [client for client in self.members.clients.values() if not (client.answered and client.http)]
        if not unseen and not lacks_tables:
            self._listing.forget()
            return Listing()
        # Of those declared Offline it tells only whether they vote, and that changes through the Raft log.
        all_declared = all(not each.answered and each.member.declared is State.OFFLINE for each in unseen)
        last = self._listing.value()
        if last and all_declared and not lacks_tables and not self._tables.ran_this_poll():
            return Listing(voters=last.voters)
        await self.members.try_given_http_address()
        for at in self.members.http_sources():
            if listing := (await self._listing.run(partial(self._fetch_listing, at))).value:
                self.members.learn_http_addresses(listing.http_addresses)
                return listing
        return Listing()

    async def _fetch_listing(self, at: Endpoint) -> Listing:
        return Listing.parse((await self._network.ask(at, requests.TIERS_PAGE)).body)

    async def _read_schema(self, topology: Topology) -> Schema | None:
        properties = topology.properties or {}
        for client in self.members.sql_sources():
            # A table is listed while its creation is pending, and an abort leaves the global version as it was.
            applied = properties.get("global_schema_version") or self._raft_version(client)
            version = applied, properties.get("pending_schema_version")
            last = self._schema.outcome()
            if last and not last.error and not self._schema.due(version=version):
                break
            if not (await self._schema.run(partial(self._fetch_schema, client), version=version)).error:
                break
        outcome = self._schema.outcome()
        return outcome.last_value if outcome else None

    async def _fetch_schema(self, client: InstanceClient) -> Schema | None:
        if (schema := await client.over_sql(self._catalog.schema)) is None:
            return None
        admits = self._settings.tables.admits
        watched = {tier: tuple(t for t in tables if admits(t.name)) for tier, tables in schema.sharded.items()}
        return replace(schema, sharded=watched)

    async def _read_tiers(self, topology: Topology, schema: Schema | None) -> dict[str, TierReading]:
        for name in self._tiers.keys() - topology.layout.keys():
            departed = self._tiers.pop(name)
            departed.buckets.routers.forget()
            departed.pages.forget()
        readings = await asyncio.gather(*(self._read_tier(name, topology, schema) for name in topology.layout))
        return dict(zip(topology.layout, readings, strict=True))

    async def _read_tier(self, name: str, topology: Topology, schema: Schema | None) -> TierReading:
        if name not in self._tiers:
            buckets = TierBuckets(name, self._settings, self._network, self._scheduler)
            self._tiers[name] = _TierReads(buckets, TierPages(buckets, self._settings, self._scheduler, self._pages))
        buckets, pages = self._tiers[name]
        await buckets.refresh(topology, self.members.clients)
        await pages.refresh(topology, self.members.clients, schema.sharded.get(name, ()) if schema else ())
        return TierReading(
            buckets.counts, buckets.counted_by_routers, buckets.routers.routes, buckets.discovery_seconds, pages.sizes
        )
