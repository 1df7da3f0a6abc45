"""Which layout the configured servers have."""

import asyncio

from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.citus import Citus
from shardwatch.systems.postgres.fdw import ForeignPartitions
from shardwatch.systems.postgres.fdw_map import read_map
from shardwatch.systems.postgres.layout import Layout, Probes
from shardwatch.systems.postgres.opentenbase import OpenTenBase
from shardwatch.systems.postgres.probe import Probe
from shardwatch.transports import Network, Row

_OPENTENBASE = range(100000, 110000)  # the versions of PostgreSQL that it gives as its own


async def recognise(settings: ClusterSettings, network: Network, probes: Probes) -> Layout | None:
    """None if no server has a map of others."""

    async def rows(server: Probe, query: str) -> list[Row]:
        reply = await attempt(network.sql(server.at, query, slow=True))
        return reply if isinstance(reply, list) else []

    async def layout_of(server: Probe) -> Layout | None:
        if server.lacks_transaction_manager:
            return OpenTenBase(settings, network)
        if not server.instance:
            return None
        if server.instance.get("citus") and await rows(server, queries.CITUS_NODES):
            return Citus(settings, network)
        if server.version in _OPENTENBASE and await rows(server, queries.XC_NODES):
            return OpenTenBase(settings, network)
        if (found := await read_map(network, server.at, server.at, settings)) and (found.shards or found.unlocated):
            return ForeignPartitions(settings, network, server.at, found)
        return None

    return next(filter(None, await asyncio.gather(*map(layout_of, probes.values()))), None)
