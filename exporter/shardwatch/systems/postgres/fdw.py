"""A coordinator whose partitions are postgres_fdw tables. A bucket is a partition."""

from collections.abc import Mapping, Sequence
from itertools import starmap

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Census, Feature, Gap, Purpose, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import queries, remedies
from shardwatch.systems.postgres.fdw_map import PartitionMap, read_map
from shardwatch.systems.postgres.inventory import Inventory, buckets_owned, by_table_name, primaries
from shardwatch.systems.postgres.layout import COORDINATOR, TIER, TOLERANCE, Group, Node, Probes, Survey
from shardwatch.transports import Network


class ForeignPartitions:
    system = "postgres_fdw"
    features = frozenset({Feature.REPLICATION, Feature.RECOVERY, Feature.METADATA})
    unlisted = Purpose.ROUTER

    def __init__(self, settings: ClusterSettings, network: Network, coordinator: Endpoint, found: PartitionMap) -> None:
        self._settings = settings
        self._network = network
        self._coordinator = coordinator
        self._system_id = ""
        self._map = found
        self._inventory = Inventory(network, queries.TABLES, by_table_name)
        self._survey = Survey()
        self._lost: tuple[str, ...] = ()
        self._confirm = False

    async def discover(self, probes: Probes, *, due: bool) -> Sequence[Group]:
        self._system_id = probes[self._coordinator].system_id or self._system_id
        members = [server for server in probes.values() if server.system_id and server.system_id == self._system_id]
        # While a shard is out of service, its foreign server may be pointed elsewhere at any moment.
        troubled = any(group.routed_to and not _takes_writes(group.routed_to, probes) for group in self._map.shards)
        if members and (due or troubled or self._confirm):
            server = max(members, key=lambda server: server.timeline)
            found = await read_map(self._network, server.at, self._coordinator, self._settings)
            self._confirm |= found not in (None, self._map)
            self._map = found or self._map
        coordinator = Group(COORDINATOR, (Node.given(self._coordinator),), purpose=Purpose.COORDINATOR)
        return (coordinator, *self._map.shards)

    async def survey(self, groups: Sequence[Group], probes: Probes, *, due: bool) -> Survey:
        inventory, (_, pieces, unread, unlocated) = self._inventory, self._map
        if not (due or inventory.again or self._confirm):
            return self._survey
        owned = dict(buckets_owned(pieces))
        servers = primaries((group for group in groups if group.name in owned.keys() - unread), probes)
        await inventory.read(servers)
        # A foreign server that names no database gets the remote user's own, which we cannot read.
        seen = {piece.group for piece in pieces if piece.relation in inventory.relations.get(piece.group, ())}
        elsewhere = [g for g in inventory.relations if g not in seen and g != COORDINATOR and not servers[g].database]
        for group in elsewhere:
            del inventory.relations[group]
        lost = await self._missing(servers)
        self._confirm, self._lost = bool(lost) and lost != self._lost, lost
        tables, sizes = inventory.sizes(pieces, owned, self._settings.tables)
        census = Census(lost if lost or len(inventory.relations) == len(owned) else None)
        tier = Tier(TIER, (), len(pieces), tolerance=TOLERANCE, census=census, tables=tables, sizes=sizes)
        self._survey = Survey(
            {TIER: tier},
            {group: Buckets(count) for group, count in owned.items()},
            gaps=(
                *inventory.gaps,
                *map(_unnamed_database, elsewhere),
                *starmap(_second_database, unread.items()),
                *map(_in_a_service_file, unlocated),
            ),
            parts=inventory.parts,
            remedies=remedies.FDW,
        )
        return self._survey

    async def _missing(self, servers: Mapping[str, Endpoint]) -> tuple[str, ...]:
        relations = self._inventory.relations
        absent = [p for p in self._map.pieces if p.group in relations and p.relation not in relations[p.group]]
        # The far end of a foreign table may also be a view or a partitioned table, which the inventory leaves out.
        others: set[tuple[str, str]] = set()
        for group in {piece.group for piece in absent}:
            rows = await attempt(self._network.sql(servers[group], queries.OTHER_RELATIONS, slow=True))
            others.update((group, by_table_name(row)) for row in (rows if isinstance(rows, list) else ()))
        return tuple(f"{p.relation} on {p.group}" for p in absent if (p.group, p.relation) not in others)


def _takes_writes(node: Node, probes: Probes) -> bool:
    return node.at in probes and probes[node.at].writable


def _unnamed_database(group: str) -> Gap:
    what = f"The foreign server {group} names no database, and none of its tables is in ours."
    return Gap("database", what, "Give the foreign server a dbname option.")


def _in_a_service_file(server: str) -> Gap:
    what = f"The address of the foreign server {server} is in a service file, which SQL cannot read."
    return Gap("address", what, "Give the foreign server host, port and dbname options too.")


def _second_database(group: str, database: str) -> Gap:
    what = f"The server of {group} holds partitions in more than one database, {database} among them."
    return Gap("database", what, "Keep the partitions of each server in one database.")
