"""A plain list of servers, sharded by the application. There is no map, so nothing can be called missing."""

from collections.abc import Sequence

from shardwatch.model import Feature, Purpose, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries, remedies
from shardwatch.systems.postgres.inventory import Inventory, Piece, by_table_name, primaries
from shardwatch.systems.postgres.layout import TIER, Group, Probes, Survey
from shardwatch.transports import Network


class PlainList:
    system = "postgres"
    features = frozenset({Feature.REPLICATION, Feature.RECOVERY})
    unlisted = Purpose.STORAGE

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._inventory = Inventory(network, queries.TABLES, by_table_name)
        self._survey = Survey()

    async def discover(self, probes: Probes, *, due: bool) -> Sequence[Group]:
        return ()

    async def survey(self, groups: Sequence[Group], probes: Probes, *, due: bool) -> Survey:
        inventory = self._inventory
        if due or inventory.again:
            await inventory.read(primaries(groups, probes))
            # A table that some server lacks gets no figure there, and so is not judged for skew.
            names = dict.fromkeys(name for relations in inventory.relations.values() for name in relations)
            pieces = (Piece(name, None, group, name) for name in names for group in inventory.relations)
            tables, sizes = inventory.sizes(pieces, dict.fromkeys(g.name for g in groups), self._settings.tables)
            tier = Tier(TIER, (), bucket_count=0, tables=tables if inventory.relations else None, sizes=sizes)
            self._survey = Survey({TIER: tier}, gaps=inventory.gaps, parts=inventory.parts, remedies=remedies.PLAIN)
        return self._survey
