"""OpenTenBase: coordinators, data nodes in node groups, and a global transaction manager. A node group is a tier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shardwatch.addresses import Endpoint, dial
from shardwatch.model import Buckets, Feature, Purpose, Tier
from shardwatch.model.drift import Aspect, Drift
from shardwatch.model.recovery import Prepared, Verdict
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres.cells import endpoint, identifiers, integer, table_name, text
from shardwatch.systems.postgres.layout import TIER, TOLERANCE, Client, Group, Node, Probes, Survey, primaries
from shardwatch.systems.postgres.plain import peer_drift
from shardwatch.systems.postgres.tables.definitions import Definitions
from shardwatch.systems.postgres.tables.drift_reader import DriftReader
from shardwatch.systems.postgres.tables.inventory import Inventory, InventoryReader
from shardwatch.systems.postgres.tables.peers import compare_peers
from shardwatch.systems.postgres.tables.sizes import UNKNOWN_SIZE, Piece, add_up, tables_of
from shardwatch.systems.scheduler import EVERY_POLL, Read
from shardwatch.transports import BadReply, Row, Sql
from shardwatch.transports.allow_list import only

NODES = Sql(
    "xc_nodes",
    "SELECT node_name, node_type, node_host, node_port FROM pgxc_node ORDER BY 1",
    keep=only("node_name node_type node_host node_port"),
    slow=True,
)
BUCKETS = Sql(
    "xc_buckets",
    """SELECT g.group_name, n.node_name, m.primarystatus, count(*) AS buckets
    FROM pgxc_shard_map m JOIN pgxc_node n ON n.oid = m.primarycopy JOIN pgxc_group g ON g.oid = m.disgroup
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
    keep=only("group_name node_name primarystatus buckets"),
    slow=True,
)
TABLES = Sql(
    "xc_tables",
    """SELECT pcrelid::regclass::text AS name, pclocatortype, group_name
    FROM pgxc_class LEFT JOIN pgxc_group g ON g.oid = pgroup ORDER BY 1""",
    keep=only("name pclocatortype group_name"),
    slow=True,
)

_PURPOSES = {"C": Purpose.COORDINATOR, "D": Purpose.STORAGE}  # the transaction manager speaks no SQL
_REPLICATED, _MIGRATING = "R", "M"
_INTERNAL_GID = "_$XC$"
_REMEDIES = {
    "InDoubtTransactions:unknown": "OpenTenBase began it, and its other parts may have committed. Look for the same "
    "gid on every node before you decide, and do not guess.",
    "TransactionManagerDown": "Find out whether the GTM runs, and whether the nodes can reach it. Start it if it has "
    "stopped and no standby has taken over.",
}


class _Catalog(NamedTuple):
    groups: tuple[Group, ...] = ()
    buckets: Mapping[str, Buckets] = {}  # by data node
    tables: tuple[tuple[str, str], ...] = ()  # the sharded ones, each with its tier


class OpenTenBase:
    system = "opentenbase"
    features = frozenset({Feature.RECOVERY, Feature.TRANSACTION_MANAGER})
    unlisted = Purpose.ROUTER

    def __init__(self, client: Client) -> None:
        self.client = client
        self._catalog_read: Read[_Catalog] = client.scheduler.declare("catalog", period=client.settings.sizes_interval)
        self._catalog = _Catalog()
        self._inventory = InventoryReader(client)
        self._comparers: dict[str, tuple[DriftReader, Definitions]] = {}  # by tier
        self._made_from: object = None
        self._survey = Survey()

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        return ()

    async def discover(self, probes: Probes) -> Sequence[Group]:
        # Any node has the whole catalogue, and coordinators are called first.
        if at := next((at for at, server in probes.items() if server.readable), None):
            moving = any(buckets.in_transit for buckets in self._catalog.buckets.values())
            outcome = await self._catalog_read.refresh(
                partial(self._read_catalog, at), period=EVERY_POLL if moving else None
            )
            self._catalog = outcome.last_value or self._catalog
        return self._catalog.groups

    async def _read_catalog(self, at: Endpoint) -> _Catalog:
        nodes, buckets, tables = [await self.client.network.ask(at, each) for each in (NODES, BUCKETS, TABLES)]
        groups = _groups(nodes, buckets, at, self.client.settings)
        if not groups or any(integer(row, "buckets") is None for row in buckets):
            raise BadReply("its list of nodes or buckets is malformed")
        sharded = tuple(
            (table_name(*identifiers(text(row, "name"))), text(row, "group_name"))
            for row in tables
            if row.get("pclocatortype") != _REPLICATED
        )
        return _Catalog(groups, _buckets(buckets), sharded)

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        catalog = self._catalog
        # A coordinator would ask every data node for the sizes, and fail if one is down.
        storages = [group for group in groups if group.name in catalog.buckets and group.purpose is Purpose.STORAGE]
        inventory = await self._inventory.refresh(primaries(storages, probes), tuple(catalog.buckets.items()))
        members = {group.tier: [each for each in storages if each.tier == group.tier] for group in storages}
        drifts = {tier: await self._compare(tier, members[tier], probes) for tier in members}
        prepared = {at: tuple(map(_judged, server.prepared)) for at, server in probes.items() if server.prepared}
        if (catalog, inventory, drifts) != self._made_from:
            self._made_from = catalog, inventory, drifts
            tiers = {tier: self._tier(tier, members[tier], inventory, drifts[tier]) for tier in members}
            stored = {group.name: catalog.buckets[group.name] for group in storages}
            self._survey = Survey(tiers, stored, gaps=inventory.gaps, remedies=_REMEDIES)
        return replace(self._survey, prepared=prepared) if prepared else self._survey

    async def _compare(self, tier: str, groups: Sequence[Group], probes: Probes) -> Mapping[Aspect, Drift]:
        if tier not in self._comparers:
            self._comparers[tier] = DriftReader(self.client), Definitions()
        (reader, definitions), servers = self._comparers[tier], primaries(groups, probes)
        schema = await reader.schema(partial(compare_peers, self.client, definitions, servers), servers, probes)
        return peer_drift(await reader.setups(servers), schema)

    def _tier(self, name: str, groups: Sequence[Group], inventory: Inventory, drift: Mapping[Aspect, Drift]) -> Tier:
        held = {group.name: self._catalog.buckets[group.name] for group in groups}
        owned = {group: buckets.owned for group, buckets in held.items() if group in inventory.sizes}
        pieces = (
            Piece(table, group, inventory.sizes[group].get(table, UNKNOWN_SIZE))
            for table, tier in self._catalog.tables
            if tier == name
            for group in owned
        )
        settled = not any(buckets.in_transit for buckets in held.values())
        sizes = add_up(pieces, owned, self.client.settings.tables, inventory.at, settled=settled)
        count = sum(buckets.owned + buckets.in_transit for buckets in held.values())
        return Tier(name, (), count, tolerance=TOLERANCE, tables=tables_of(sizes), sizes=sizes, drift=drift)


def _groups(nodes: list[Row], buckets: list[Row], reached: Endpoint, settings: ClusterSettings) -> tuple[Group, ...]:
    tiers = {text(row, "node_name"): text(row, "group_name") or TIER for row in buckets}
    planes = Counter(text(row, "node_name") for row in nodes)  # a standby has its primary's name, in another plane
    groups: dict[str, Group] = {}
    for row in sorted(nodes, key=lambda row: text(row, "node_type")):
        name, purpose = text(row, "node_name"), _PURPOSES.get(text(row, "node_type"))
        advertised = endpoint(text(row, "node_host"), text(row, "node_port"))
        if not (name and purpose and advertised):
            continue
        alone = planes[name] == 1
        at = dial(advertised, reached.host, settings.address_map)
        node = Node(name if alone else str(advertised), at, advertised.host)
        tier = "coordinators" if purpose is Purpose.COORDINATOR else tiers.get(name, "ungrouped")
        group = groups.get(name) or Group(name, (), node if alone else None, purpose, tier=tier)
        groups[name] = replace(group, nodes=(*group.nodes, node))
    return tuple(groups.values())


def _buckets(rows: list[Row]) -> dict[str, Buckets]:
    buckets: dict[str, Buckets] = {}
    for row in rows:
        name, count = text(row, "node_name"), integer(row, "buckets") or 0
        held = buckets.get(name, Buckets())
        if row.get("primarystatus") == _MIGRATING:
            buckets[name] = held._replace(sending=held.sending + count)
        else:
            buckets[name] = held._replace(active=held.active + count)
    return buckets


def _judged(part: Prepared) -> Prepared:
    return part._replace(verdict=Verdict.UNKNOWN) if part.gid.startswith(_INTERNAL_GID) else part
