"""A plain list of servers, sharded by the application. There is no map, so nothing can be called missing."""

from collections.abc import Mapping, Sequence
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Feature, Purpose, Tier
from shardwatch.model.drift import Aspect, Drift
from shardwatch.model.tier import Holdings
from shardwatch.systems.postgres.layout import TIER, Client, Group, Primaries, Probes, Survey, primaries
from shardwatch.systems.postgres.tables.definitions import Definitions
from shardwatch.systems.postgres.tables.drift_reader import DriftReader
from shardwatch.systems.postgres.tables.holdings import UNREAD, HoldingsReader, tables_phrase
from shardwatch.systems.postgres.tables.inventory import Inventory, InventoryReader
from shardwatch.systems.postgres.tables.peers import SharedTables, compare_peers
from shardwatch.systems.postgres.tables.setup import QUERY_SETTINGS, Setups, extension_drift, settings_drift
from shardwatch.systems.postgres.tables.sizes import UNKNOWN_SIZE, Piece, add_up, tables_of
from shardwatch.transports import Sql


class PlainList:
    system = "postgres"
    features = frozenset({Feature.REPLICATION, Feature.RECOVERY})
    unlisted = Purpose.STORAGE

    def __init__(self, client: Client, notes: Notes) -> None:
        self.client = client
        self._inventory = InventoryReader(client)
        self._drift = DriftReader(client)
        self._definitions = Definitions()
        self._shared = SharedTables(notes)
        self._holdings = HoldingsReader(client)
        self._made_from: object = None
        self._survey = Survey()

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        return ()

    async def discover(self, probes: Probes) -> Sequence[Group]:
        return ()

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        servers = primaries(groups, probes)
        inventory = await self._inventory.refresh(servers)
        setups, schema = None, None
        if len(servers) > 1:
            setups = await self._drift.setups(servers)
            compare = partial(compare_peers, self.client, self._definitions, servers, self._shared)
            schema = await self._drift.schema(compare, servers, probes)
        if (inventory, setups, schema) != self._made_from:
            self._made_from = inventory, setups, schema
            holdings = await self._read_holdings(inventory, servers, probes)
            tier = _tier(self.client, inventory, peer_drift(setups, schema))
            self._survey = Survey({TIER: tier}, holdings=holdings, gaps=inventory.gaps)
        return self._survey

    async def _read_holdings(self, inventory: Inventory, servers: Primaries, probes: Probes) -> dict[str, Holdings]:
        holdings = {group: Holdings((tables_phrase(tables),)) for group, tables in inventory.sizes.items() if tables}
        empty = {group: at for group, at in servers.items() if group not in holdings}
        if len(servers) == 1:  # it is nobody's shard, and its other databases are not ours to look into
            return dict.fromkeys(empty, UNREAD) | holdings
        return await self._holdings.refresh(empty, probes) | holdings


def peer_drift(setups: Setups | None, schema: Drift | None) -> Mapping[Aspect, Drift]:
    if setups is None or schema is None:
        return {}
    settings = settings_drift(setups, QUERY_SETTINGS)
    return {Aspect.SCHEMA: schema, Aspect.SETTINGS: settings, Aspect.VERSIONS: extension_drift(setups)}


def _tier(client: Client, inventory: Inventory, drift: Mapping[Aspect, Drift]) -> Tier:
    # A table that some server lacks gets no figure there, and so is not judged for skew.
    names = dict.fromkeys(name for tables in inventory.sizes.values() for name in tables)
    pieces = (
        Piece(name, group, tables.get(name, UNKNOWN_SIZE))
        for name in names
        for group, tables in inventory.sizes.items()
    )
    sizes = add_up(pieces, dict.fromkeys(inventory.sizes), client.settings.tables, inventory.at)
    return Tier(TIER, (), 0, tables=tables_of(sizes) if inventory.sizes else None, sizes=sizes, drift=drift)
