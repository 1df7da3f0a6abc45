"""OpenTenBase: coordinators, data nodes in node groups, and a global transaction manager. A node group is a tier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from shardwatch.addresses import Endpoint, dial
from shardwatch.model import Buckets, Feature, Purpose, Tier
from shardwatch.model.recovery import Prepared, Verdict
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import queries, remedies, wal
from shardwatch.systems.postgres.cells import endpoint, identifiers, integer, table_name, text
from shardwatch.systems.postgres.inventory import Inventory, Piece, by_table_name, primaries
from shardwatch.systems.postgres.layout import TIER, TOLERANCE, Group, Node, Probes, Survey
from shardwatch.transports import Network, Row

_PURPOSES = {"C": Purpose.COORDINATOR, "D": Purpose.STORAGE}  # the transaction manager speaks no SQL
_REPLICATED, _MIGRATING = "R", "M"
_INTERNAL_GID = "_$XC$"


class OpenTenBase:
    system = "opentenbase"
    features = frozenset({Feature.RECOVERY, Feature.TRANSACTION_MANAGER})
    unlisted = Purpose.ROUTER

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._groups: list[Group] = []
        self._buckets: list[Row] = []
        self._tables: list[Row] = []
        self._changed = False
        self._inventory = Inventory(network, queries.TABLES, by_table_name)
        self._survey = Survey(remedies=remedies.OPENTENBASE)

    async def discover(self, probes: Probes, *, due: bool) -> Sequence[Group]:
        # Any node has the whole catalogue, and coordinators are called first.
        at = next((at for at, server in probes.items() if server.instance), None)
        moving = any(row.get("primarystatus") == _MIGRATING for row in self._buckets)
        if at and (due or moving or not self._groups):
            asked = (queries.XC_NODES, queries.XC_BUCKETS, queries.XC_TABLES)
            nodes, buckets, tables = [await attempt(self._network.sql(at, query, slow=True)) for query in asked]
            whole = isinstance(buckets, list) and all(integer(row, "buckets") is not None for row in buckets)
            if whole and isinstance(nodes, list) and isinstance(buckets, list) and isinstance(tables, list):
                self._changed |= buckets != self._buckets
                self._buckets, self._tables = buckets, tables
                self._groups = self._declared(nodes, at) or self._groups
        return self._groups

    def _declared(self, rows: list[Row], reached: Endpoint) -> list[Group]:
        tiers = {text(row, "node_name"): text(row, "group_name") or TIER for row in self._buckets}
        planes = Counter(text(row, "node_name") for row in rows)  # a standby has its primary's name, in another plane
        groups: dict[str, Group] = {}
        for row in sorted(rows, key=lambda row: text(row, "node_type")):
            name, purpose = text(row, "node_name"), _PURPOSES.get(text(row, "node_type"))
            if name and purpose and (advertised := endpoint(text(row, "node_host"), text(row, "node_port"))):
                at = dial(advertised, reached.host, self._settings.address_map)
                node = Node(name if planes[name] == 1 else str(advertised), at, advertised.host)
                tier = "coordinators" if purpose is Purpose.COORDINATOR else tiers.get(name, "ungrouped")
                group = groups.get(name) or Group(name, (), node if planes[name] == 1 else None, purpose, tier=tier)
                groups[name] = replace(group, nodes=(*group.nodes, node))
        return list(groups.values())

    async def survey(self, groups: Sequence[Group], probes: Probes, *, due: bool) -> Survey:
        if due or self._changed or self._inventory.again:
            self._changed = False
            await self._read(groups, probes)
        prepared = {at: tuple(map(_judged, parts)) for at, server in probes.items() if (parts := wal.prepared(server))}
        return replace(self._survey, prepared=prepared)

    async def _read(self, groups: Sequence[Group], probes: Probes) -> None:
        buckets: dict[str, Buckets] = {}
        for row in self._buckets:
            name, count = text(row, "node_name"), integer(row, "buckets") or 0
            held, moving = buckets.get(name, Buckets()), row.get("primarystatus") == _MIGRATING
            buckets[name] = Buckets(held.active + count * (not moving), sending=held.sending + count * moving)
        # A coordinator would ask every data node for the sizes, and fail if one is down.
        storages = [group for group in groups if group.name in buckets and group.purpose is Purpose.STORAGE]
        await self._inventory.read(primaries(storages, probes))
        tiers = {}
        for tier in dict.fromkeys(group.tier for group in storages):
            held_by = {group.name: buckets[group.name] for group in storages if group.tier == tier}
            rows = (r for r in self._tables if r.get("group_name") == tier and r.get("pclocatortype") != _REPLICATED)
            names = (table_name(*identifiers(text(row, "name"))) for row in rows)
            pieces = (Piece(name, None, group, name) for name in names for group in held_by)
            owned = {group: held.owned for group, held in held_by.items()}
            settled = not any(held.in_transit for held in held_by.values())
            tables, sizes = self._inventory.sizes(pieces, owned, self._settings.tables, settled=settled)
            total = sum(held.owned + held.in_transit for held in held_by.values())
            tiers[tier] = Tier(tier, (), total, tolerance=TOLERANCE, tables=tables, sizes=sizes)
        stored = {group.name: buckets[group.name] for group in storages}
        inventory = self._inventory
        self._survey = replace(self._survey, tiers=tiers, buckets=stored, gaps=inventory.gaps, parts=inventory.parts)


def _judged(part: Prepared) -> Prepared:
    return part._replace(verdict=Verdict.UNKNOWN) if part.gid.startswith(_INTERNAL_GID) else part
