"""A poll of a postgres_fdw cluster: the coordinator's map, and what each shard has of it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Feature, Purpose
from shardwatch.model.drift import Drift
from shardwatch.systems.postgres.fdw import drift, requests, to_model
from shardwatch.systems.postgres.fdw.partition_map import Catalog, PartitionMap, parse_map
from shardwatch.systems.postgres.layout import (
    COORDINATOR,
    Client,
    Group,
    Node,
    Primaries,
    Probes,
    Survey,
    answered,
    failed,
    primaries,
)
from shardwatch.systems.postgres.tables.definitions import Definitions, merged
from shardwatch.systems.postgres.tables.drift_reader import DriftReader
from shardwatch.systems.postgres.tables.inventory import Inventory, InventoryReader
from shardwatch.systems.postgres.tables.peers import read_digests
from shardwatch.systems.postgres.tables.requests import OTHER_RELATIONS
from shardwatch.systems.postgres.tables.sizes import label_of
from shardwatch.systems.scheduler import EVERY_POLL, Read
from shardwatch.transports import Network, ServerError, Sql, Unsupported

NOTE = "postgres_fdw.1"


class Coordinator(NamedTuple):
    """What is remembered of it."""

    host: str
    port: int
    system_id: str
    catalog: Catalog


async def read_catalog(network: Network, at: Endpoint) -> Catalog:
    partitions = await network.ask(at, requests.PARTITIONS)
    if not any(row.get("server") for row in partitions):
        return Catalog([], [])
    try:
        return Catalog(partitions, await network.ask(at, requests.SERVERS))
    except ServerError:
        return Catalog(partitions, [])  # each server is then judged by the options that it has


class ForeignPartitions:
    system = "postgres_fdw"
    features = frozenset({Feature.REPLICATION, Feature.RECOVERY, Feature.METADATA})
    unlisted = Purpose.ROUTER

    def __init__(self, client: Client, notes: Notes, coordinator: Coordinator, partition_map: PartitionMap) -> None:
        self.client = client
        self._notes = notes
        self._coordinator = coordinator
        self._at = Endpoint(coordinator.host, coordinator.port)
        self.partition_map = partition_map
        self._catalog: Read[Catalog] = client.scheduler.declare("catalog", period=client.settings.sizes_interval)
        self._read_at: Endpoint | None = None  # the coordinator, or the standby of it that stands in
        self._inventory = InventoryReader(client)
        self._drift = DriftReader(client)
        self._definitions = Definitions()
        self._table_lists: dict[str, frozenset[str]] = {}  # what each group had at the last comparison
        self._facts: to_model.Facts | None = None
        self._survey = Survey()

    @classmethod
    def of(cls, client: Client, notes: Notes, coordinator: Coordinator | None) -> "ForeignPartitions | None":
        """None if the server has no foreign partitions."""
        if coordinator is None:
            return None
        found = parse_map(coordinator.catalog, Endpoint(coordinator.host, coordinator.port), client.settings)
        return None if found is None or found.is_empty else cls(client, notes, coordinator, found)

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        return ()

    async def discover(self, probes: Probes) -> Sequence[Group]:
        if self._at in probes and probes[self._at].system_id:
            self._coordinator = self._coordinator._replace(system_id=probes[self._at].system_id)
        members = [each for each in probes.values() if each.readable and each.system_id == self._coordinator.system_id]
        # Shards that were cloned from the coordinator share its system id.
        shards = {node.at for group in self.partition_map.shards for node in group.nodes}
        server = max((each for each in members if each.at not in shards), key=lambda each: each.timeline, default=None)
        self._read_at = server.at if server else None
        # While a shard is out of service, its foreign server may be pointed elsewhere at any moment.
        routes = [group.routed_to.at for group in self.partition_map.shards if group.routed_to]
        await self._refresh_map(troubled=any(at in probes and not probes[at].writable for at in routes))
        self._notes.write(NOTE, self._coordinator)
        return (Group(COORDINATOR, (Node.given(self._at),), purpose=Purpose.COORDINATOR), *self.partition_map.shards)

    async def _refresh_map(self, *, troubled: bool = False) -> None:
        if self._read_at is None:
            return
        fetch = partial(read_catalog, self.client.network, self._read_at)
        outcome = await self._catalog.refresh(fetch, version=self._read_at, period=EVERY_POLL if troubled else None)
        catalog = outcome.value
        is_new = catalog is not None and catalog is not self._coordinator.catalog
        if catalog is None or not is_new:
            return
        if catalog == self._coordinator.catalog:
            self._coordinator = self._coordinator._replace(catalog=catalog)
        elif found := parse_map(catalog, self._at, self.client.settings):
            self._coordinator, self.partition_map = self._coordinator._replace(catalog=catalog), found

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        partition_map, before = self.partition_map, self._facts
        holders = {each.group for each in partition_map.partitions} - partition_map.second_databases.keys()
        servers = primaries((group for group in groups if group.name in holders or group.name == COORDINATOR), probes)
        storages = {group: at for group, at in servers.items() if group in holders}
        schema = await self._drift.schema(partial(self._compare, servers), servers, probes, partition_map)
        setups = await self._drift.setups(servers)
        inventory = await self._inventory.refresh(storages, partition_map)
        if before and before.inventory is inventory:
            lost, elsewhere = before.lost, before.elsewhere
        else:
            elsewhere = _in_an_unnamed_database(partition_map, inventory, storages)
            lost = await self._find_lost(inventory, {g: at for g, at in storages.items() if g not in elsewhere})
        facts = to_model.Facts(partition_map, inventory, lost, elsewhere, schema, setups)
        if facts != before:
            self._facts, self._survey = facts, to_model.survey(facts, self.client.settings)
        return self._survey

    async def _find_lost(self, inventory: Inventory, servers: Primaries) -> tuple[str, ...] | None:
        partition_map = self.partition_map
        found = {group: tables for group, tables in inventory.sizes.items() if group in servers}
        absent = [p for p in partition_map.partitions if p.group in found and p.relation not in found[p.group]]
        if not absent:
            return ()
        # The far end of a foreign table may also be a view or a partitioned table, which the inventory leaves out.
        replies = await self.client.ask_each({each.group: servers[each.group] for each in absent}, OTHER_RELATIONS)
        if not all(isinstance(error, Unsupported) for error in failed(replies).values()):
            self._inventory.invalidate()
            return None
        others = {(group, label_of(row)) for group, rows in answered(replies).items() for row in rows}
        lost = tuple(f"{p.relation} on {p.group}" for p in absent if (p.group, p.relation) not in others)
        if lost:
            # The map may be a minute old, and the partition may have been dropped from it meanwhile.
            self._catalog.invalidate()
            await self._refresh_map()
        return lost if self.partition_map is partition_map else None

    async def _compare(self, servers: Primaries) -> Drift:
        """A table that has come or gone also prompts a new reading of the map and the sizes."""
        digests = await read_digests(self.client, servers)
        lists = {group: frozenset(tables) for group, tables in digests.items()}
        if any(self._table_lists.get(group, tables) != tables for group, tables in lists.items()):
            self._catalog.invalidate()
            self._inventory.invalidate()
        self._table_lists = lists
        partitions = drift.comparable(self.partition_map, digests, self.client.settings.tables.admits)
        known = await self._definitions.read(self.client, drift.wanted_definitions(partitions, digests, servers))
        unread = Drift(unread=tuple(group for group in servers if group not in digests))
        return merged([unread, drift.schema_drift(partitions, digests, known)])


def _in_an_unnamed_database(partition_map: PartitionMap, inventory: Inventory, servers: Primaries) -> tuple[str, ...]:
    """A foreign server that names no database gets the remote user's own, which we cannot read."""
    seen = {each.group for each in partition_map.partitions if each.relation in inventory.sizes.get(each.group, ())}
    unnamed = (group for group, at in servers.items() if at and not at.database and group != COORDINATOR)
    return tuple(group for group in unnamed if group in inventory.sizes and group not in seen)
