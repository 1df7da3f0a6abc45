"""A postgres_fdw coordinator's catalogues as values: its shards, and where each partition should be."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import msgspec

from shardwatch.addresses import Endpoint, dial
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres.cells import endpoint, flag, identifiers, integer, table_name, text
from shardwatch.systems.postgres.layout import COORDINATOR, Group, Node
from shardwatch.transports import Row


class Catalog(NamedTuple):
    """The coordinator's replies. They are remembered, so that its shards are known while it is down."""

    partitions: list[Row]
    servers: list[Row]


class _Location(msgspec.Struct, frozen=True):
    """The options of a foreign server and its table."""

    host: str = ""
    port: str = ""
    dbname: str = ""
    schema_name: str = ""
    table_name: str = ""


class Partition(NamedTuple):
    table: str  # the label of its root
    label: str  # on the coordinator
    group: str
    relation: str  # its label on that group
    strategy: str  # of its parent: h for hash, l for list, r for range; empty if not known

    @property
    def is_hashed(self) -> bool:
        return self.strategy not in ("l", "r")


class ForeignServer(NamedTuple):
    name: str
    group: str
    options: frozenset[str]  # which of host, port and hostaddr it has
    mapped_roles: tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class PartitionMap:
    shards: tuple[Group, ...]
    partitions: tuple[Partition, ...]
    servers: tuple[ForeignServer, ...]
    second_databases: Mapping[str, str]  # by group: one on its server that our connection cannot see
    unlocated: tuple[str, ...]  # foreign servers whose address is in a service file
    uncovered: tuple[str, ...]  # hash ranges that no partition takes

    @property
    def is_empty(self) -> bool:
        return not self.shards and not self.unlocated


def parse_map(catalog: Catalog, coordinator: Endpoint, settings: ClusterSettings) -> PartitionMap | None:
    """The tables that have a foreign partition. None if a reply is garbled."""
    builder = _MapBuilder(catalog, coordinator, settings)
    try:
        for row in sorted(catalog.partitions, key=lambda row: text(row, "server")):
            builder.add(row)
    except (ValueError, RecursionError):
        return None
    return builder.result()


class _MapBuilder:
    def __init__(self, catalog: Catalog, coordinator: Endpoint, settings: ClusterSettings) -> None:
        self._catalog = catalog
        self._coordinator = coordinator
        self._settings = settings
        self._server_rows = {text(row, "server"): row for row in catalog.servers}
        self._parents = {_label(row): table_name(*identifiers(text(row, "parent"))) for row in catalog.partitions}
        self._inner = set(self._parents.values())
        self._shards: dict[frozenset[Endpoint], Group] = {}
        self._servers: dict[str, ForeignServer] = {}
        self._partitions: list[Partition] = []
        self._sharded: set[str] = set()
        self._second_databases: dict[str, str] = {}
        self._unlocated: set[str] = set()

    def add(self, row: Row) -> None:
        label = _label(row)
        table = self._root(label)
        if row.get("server"):
            if placed := self._place(row):
                self._partitions.append(Partition(table, label, *placed, text(row, "strategy")))
                self._sharded.add(table)
        # A local default partition catches the rows that belong to no shard, and is not meant to have a share.
        elif label not in self._inner and not flag(row, "is_default"):
            self._partitions.append(Partition(table, label, COORDINATOR, label, text(row, "strategy")))

    def _place(self, row: Row) -> tuple[str, str] | None:
        """The group of a foreign partition, and its name there."""
        name, options = text(row, "server"), msgspec.json.decode(row.get("location") or "{}", type=_Location)
        server = self._server_rows.get(name, {})
        if not (flag(server, "postgres") if server else options.host or options.port or options.dbname):
            return None  # another wrapper, such as file_fdw or mysql_fdw
        location = msgspec.structs.replace(options, host=options.host or text(server, "hostaddr"))
        if flag(server, "by_service") and not (location.host and location.port):
            self._unlocated.add(name)
            return None
        if not (nodes := _nodes(location, self._coordinator, self._settings)):
            raise ValueError("a foreign server has no address")
        group, database = COORDINATOR, self._settings.database
        if nodes[0].at != self._coordinator:
            shard = self._shards.setdefault(frozenset(node.at for node in nodes), _shard(name, nodes))
            group, database = shard.name, shard.nodes[0].at.database
        if location.dbname and database and location.dbname != database:
            self._second_databases[group] = location.dbname
        if name not in self._servers:
            self._servers[name] = _foreign_server(name, group, options, server)
        schema = location.schema_name or "".join(identifiers(text(row, "schema")))
        return group, table_name(schema, location.table_name or text(row, "partition"))

    def _root(self, label: str) -> str:
        seen = set()
        while label in self._parents and label not in seen:
            seen.add(label)
            label = self._parents[label]
        return label

    def result(self) -> PartitionMap:
        covered: dict[str, Fraction] = {}
        for row in self._catalog.partitions:
            if (modulus := integer(row, "modulus")) and self._root(_label(row)) in self._sharded:
                parent = self._parents[_label(row)]
                covered[parent] = covered.get(parent, Fraction()) + Fraction(1, modulus)
        return PartitionMap(
            shards=tuple(self._shards.values()),
            partitions=tuple(each for each in self._partitions if each.table in self._sharded),
            servers=tuple(self._servers.values()),
            second_databases=self._second_databases,
            unlocated=tuple(sorted(self._unlocated)),
            uncovered=tuple(
                f"a partition for {1 - part} of the hash range of {parent}"
                for parent, part in covered.items()
                if part < 1
            ),
        )


def _foreign_server(name: str, group: str, options: _Location, row: Row) -> ForeignServer:
    given = {"host": options.host, "port": options.port, "hostaddr": row.get("hostaddr")}
    roles = msgspec.json.decode(row.get("mapped_roles") or "null", type=tuple[str, ...] | None)
    return ForeignServer(name, group, frozenset(option for option, value in given.items() if value), roles)


def _shard(server: str, nodes: tuple[Node, ...]) -> Group:
    # libpq tries a list of hosts in turn, so none of them is the one that is routed to.
    return Group(f'"{server}"' if server == COORDINATOR else server, nodes, nodes[0] if len(nodes) == 1 else None)


def _label(row: Row) -> str:
    return table_name(*identifiers(text(row, "schema")), text(row, "partition"))


def _nodes(location: _Location, coordinator: Endpoint, settings: ClusterSettings) -> tuple[Node, ...]:
    hosts, ports = location.host.split(","), location.port.split(",")
    nodes = []
    for given, port in zip(hosts, ports * len(hosts) if len(ports) == 1 else ports, strict=False):
        # No host, or a directory, means a Unix socket on the coordinator's own machine.
        host = "localhost" if given.strip()[:1] in ("", "/", "@") else given.strip()
        if advertised := endpoint(host, port.strip() or "5432"):
            at = replace(dial(advertised, coordinator.host, settings.address_map), database=location.dbname)
            nodes.append(Node(str(advertised), at, host))
    return tuple(dict.fromkeys(nodes))
