"""A postgres_fdw coordinator's catalogues as values: its shards, and where each partition should be."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import msgspec

from shardwatch.addresses import Endpoint, dial
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import endpoint, flag, identifiers, table_name, text
from shardwatch.systems.postgres.inventory import Piece
from shardwatch.systems.postgres.layout import COORDINATOR, Group, Node
from shardwatch.transports import Network, RequestError, Row, ServerError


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
    unlocated: tuple[str, ...]  # foreign servers whose address is in a service file


async def read_map(
    network: Network, at: Endpoint, coordinator: Endpoint, settings: ClusterSettings
) -> PartitionMap | None:
    """The tables that have a foreign partition, as the server `at` has them. None if they cannot be read."""
    rows = await attempt(network.sql(at, queries.FDW_PARTITIONS, slow=True))
    if isinstance(rows, RequestError):
        return None
    foreign = any(row.get("server") for row in rows)
    servers = await attempt(network.sql(at, queries.FDW_SERVERS)) if foreign else []
    if isinstance(servers, ServerError):
        servers = []  # each is then judged by the options that it has
    if isinstance(servers, RequestError):
        return None
    return _partition_map(rows, {text(row, "server"): row for row in servers}, coordinator, settings)


def _partition_map(
    rows: list[Row], servers: Mapping[str, Row], coordinator: Endpoint, settings: ClusterSettings
) -> PartitionMap | None:
    parents = {_partition(row): table_name(*identifiers(text(row, "parent"))) for row in rows}
    inner = set(parents.values())
    shards: dict[frozenset[Endpoint], Group] = {}
    pieces, unread, sharded, unlocated = [], {}, set(), set()
    for row in sorted(rows, key=lambda row: text(row, "server")):
        name, table = _partition(row), _root(_partition(row), parents)
        if not row.get("server"):
            pieces += [] if name in inner else [Piece(table, name, COORDINATOR, name)]
            continue
        try:
            location = msgspec.json.decode(row.get("location") or "{}", type=_Location)
        except (ValueError, RecursionError):
            return None
        server = servers.get(text(row, "server"), {})
        if not (flag(server, "postgres") if server else location.host or location.port or location.dbname):
            continue  # another wrapper, such as file_fdw or mysql_fdw
        location = msgspec.structs.replace(location, host=location.host or text(server, "hostaddr"))
        if flag(server, "by_service") and not (location.host and location.port):
            unlocated.add(text(row, "server"))
            continue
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
    watched = tuple(piece for piece in pieces if piece.table in sharded)
    return PartitionMap(tuple(shards.values()), watched, unread, tuple(sorted(unlocated)))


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
