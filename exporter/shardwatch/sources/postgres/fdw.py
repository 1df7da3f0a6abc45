"""A coordinator whose partitions are postgres_fdw tables. A bucket is a partition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

import msgspec

from shardwatch.addresses import Endpoint, dial
from shardwatch.model import Buckets, Census, Feature, Gap, Purpose, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.sources import attempt
from shardwatch.sources.postgres import queries, remedies
from shardwatch.sources.postgres.cells import endpoint, identifiers, table_name, text
from shardwatch.sources.postgres.inventory import Inventory, Piece, buckets_owned, by_table_name, primaries
from shardwatch.sources.postgres.layout import COORDINATOR, TIER, TOLERANCE, Group, Node, Probes, Survey
from shardwatch.transports import Network, RequestError, Row


class _Location(msgspec.Struct, frozen=True):
    """The options of a foreign server and its table."""

    host: str = ""
    port: str = ""
    dbname: str = ""
    schema_name: str = ""
    table_name: str = ""


class PartitionMap(NamedTuple):
    shards: tuple[Group, ...]
    pieces: tuple[Piece, ...]
    unread: Mapping[str, str]  # by group: a second database on its server, which our one connection cannot see


def partition_map(rows: list[Row], coordinator: Endpoint, settings: ClusterSettings) -> PartitionMap | None:
    """The tables that have a foreign partition, or None if the reply is garbled."""
    parents = {_partition(row): table_name(*identifiers(text(row, "parent"))) for row in rows}
    inner = set(parents.values())
    shards: dict[frozenset[Endpoint], Group] = {}
    pieces, unread, sharded = [], {}, set()
    for row in sorted(rows, key=lambda row: text(row, "server")):
        name, table = _partition(row), _root(_partition(row), parents)
        if not row.get("server"):
            pieces += [] if name in inner else [Piece(table, name, COORDINATOR, name)]
            continue
        try:
            location = msgspec.json.decode(row.get("location") or "{}", type=_Location)
        except (ValueError, RecursionError):
            return None
        if not (location.host or location.port or location.dbname):
            continue  # another wrapper, such as file_fdw
        if not (nodes := _nodes(location, coordinator, settings)):
            return None
        group, database = COORDINATOR, settings.database
        if nodes[0].at != coordinator:
            shard = shards.setdefault(frozenset(node.at for node in nodes), _shard(text(row, "server"), nodes))
            group, database = shard.name, shard.nodes[0].at.database
        if location.dbname and database and location.dbname != database:
            unread[group] = location.dbname
        schema = location.schema_name or "".join(identifiers(text(row, "schema")))
        pieces.append(Piece(table, name, group, table_name(schema, location.table_name or text(row, "partition"))))
        sharded.add(table)
    return PartitionMap(tuple(shards.values()), tuple(piece for piece in pieces if piece.table in sharded), unread)


def _shard(server: str, nodes: tuple[Node, ...]) -> Group:
    # libpq tries a list of hosts in turn, so none of them is the one that is routed to.
    return Group(f'"{server}"' if server == COORDINATOR else server, nodes, nodes[0] if len(nodes) == 1 else None)


def _partition(row: Row) -> str:
    return table_name(*identifiers(text(row, "schema")), text(row, "partition"))


def _root(name: str, parents: Mapping[str, str]) -> str:
    seen = set()
    while name in parents and name not in seen:
        seen.add(name)
        name = parents[name]
    return name


def _nodes(location: _Location, coordinator: Endpoint, settings: ClusterSettings) -> tuple[Node, ...]:
    hosts, ports = location.host.split(","), location.port.split(",")
    nodes = []
    for host, port in zip(hosts, ports * len(hosts) if len(ports) == 1 else ports, strict=False):
        # No host, or a directory, means a Unix socket on the coordinator's own machine.
        host = "localhost" if host.strip()[:1] in ("", "/", "@") else host.strip()
        if advertised := endpoint(host, port.strip() or "5432"):
            at = replace(dial(advertised, coordinator.host, settings.address_map), database=location.dbname)
            nodes.append(Node(str(advertised), at, host))
    return tuple(dict.fromkeys(nodes))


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
            rows = await attempt(self._network.sql(server.at, queries.FDW_PARTITIONS, slow=True))
            found = None if isinstance(rows, RequestError) else partition_map(rows, self._coordinator, self._settings)
            self._confirm |= found not in (None, self._map)
            self._map = found or self._map
        coordinator = Group(COORDINATOR, (Node.given(self._coordinator),), purpose=Purpose.COORDINATOR)
        return (coordinator, *self._map.shards)

    async def survey(self, groups: Sequence[Group], probes: Probes, *, due: bool) -> Survey:
        inventory, (_, pieces, unread) = self._inventory, self._map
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
            gaps=(*inventory.gaps, *map(_unnamed_database, elsewhere), *starmap(_second_database, unread.items())),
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


def _second_database(group: str, database: str) -> Gap:
    what = f"The server of {group} holds partitions in more than one database, {database} among them."
    return Gap("database", what, "Keep the partitions of each server in one database.")
