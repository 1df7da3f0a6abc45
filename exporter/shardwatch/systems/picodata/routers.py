"""Each instance's cached map of a tier, read without doing harm.

`_pico_bucket` on a cold router resolves every bucket one by one. That takes seconds, and during a rebalance it keeps
the router stale for minutes longer, because a full map is refreshed ten times more slowly.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from functools import partial

from shardwatch.model import Routes, State
from shardwatch.model.instance import is_dropped_by_routers
from shardwatch.settings import ClusterSettings
from shardwatch.systems.picodata import requests
from shardwatch.systems.picodata.instance_client import InstanceClient
from shardwatch.systems.picodata.replies import BucketRange, from_json, only_cell
from shardwatch.systems.picodata.topology import Topology
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.transports import Network, ServerError

Map = tuple[Mapping[str, int], int]  # buckets by replicaset, and a digest

# After many rebalances a map has nearly a range for each bucket: 6 MB for 30,000.
_BYTES_A_RANGE = 220
_BYTES_IN_FLIGHT = 8 * 2**20
_DEFAULT_BUCKET_COUNT = 3000


class Routers:
    def __init__(self, tier: str, settings: ClusterSettings, network: Network, scheduler: Scheduler) -> None:
        self._tier = tier
        self._settings = settings
        self._network = network
        period = settings.sizes_interval
        # None comes from an instance of another tier that does not route to this one.
        self._maps: Read[Routes | None] = scheduler.declare("routers", period=period, retry=period)
        self._map_bytes = 0
        self.routes: tuple[Routes, ...] = ()

    def forget(self) -> None:
        """Maps read before a move say nothing of the routers after it."""
        self._maps.retain(())
        self.routes = ()

    async def refresh(self, topology: Topology, clients: Mapping[str, InstanceClient], period: float) -> None:
        bucket_count = topology.bucket_count(self._tier) or _DEFAULT_BUCKET_COUNT
        warm_up = 30 + bucket_count / 1000
        why_nobody = self._why_all_are_cold(topology, clients, warm_up)
        live = [each for each in clients.values() if each.answered and each.member.declared is State.ONLINE]
        why_not = {client.name: why_nobody or self._why_cold(client, warm_up) for client in live}
        warm = {client.name: client for client in live if not why_not[client.name]}
        self._maps.retain(warm)
        for client in live:
            # Without HTTP its age is unknown. Applications seldom connect to an arbiter, so nothing waits for it.
            if client.uptime is None and topology.bucket_count(client.member.row.tier) == 0:
                why_not[client.name] = ""

        parsed: dict[int, Map] = {}  # by the hash of their text, as nearly all routers send the same
        room = asyncio.Semaphore(max(_BYTES_IN_FLIGHT // (self._map_bytes or _BYTES_A_RANGE * bucket_count), 2))
        due = [client for name, client in warm.items() if self._maps.due(name, period=period)]
        await asyncio.gather(*(self._maps.run(partial(self._read, c, topology, parsed, room), c.name) for c in due))

        read = filter(None, map(self._routes_of, warm))
        self.routes = (*read, *(Routes(name, None, why=why) for name, why in why_not.items() if why))

    def agreed(self) -> Mapping[str, int] | None:
        """Buckets by replicaset, if every map that was read is the same."""
        read = [routes for routes in self.routes if routes.counts is not None]
        return read[0].counts if len({routes.digest for routes in read}) == 1 else None

    def _routes_of(self, name: str) -> Routes | None:
        outcome = self._maps.outcome(name)
        if outcome and outcome.error:
            return Routes(name, None, why=str(outcome.error))
        return outcome.value if outcome else None

    def _why_all_are_cold(self, topology: Topology, clients: Mapping[str, InstanceClient], warm_up: float) -> str:
        """Every router drops its routes to a replicaset that goes offline, and is cold again for a while after."""
        for replicaset, names in topology.layout[self._tier].items():
            members = [clients[name] for name in names if _is_routed_to(clients[name])]
            if not members:
                return f"{replicaset} is offline"
            # Routers keep their maps when a replicaset joins, and one that has never been away is new.
            if topology.weight(replicaset) == 0 or any(each.member.incarnation == 1 for each in members):
                continue
            if all(each.answered and self._is_young(each, warm_up) for each in members):
                return f"{replicaset} has been up for under {warm_up:.0f} s, and asking now could keep routers stale"
        return ""

    def _why_cold(self, client: InstanceClient, warm_up: float) -> str:
        if client.sql is None:
            return "it has no SQL address"
        if self._is_young(client, warm_up):
            return f"up for under {warm_up:.0f} s, and asking now could keep it stale"
        return ""

    def _is_young(self, client: InstanceClient, warm_up: float) -> bool:
        return not self._settings.routers_are_warm and client.online_for() < warm_up

    async def _read(
        self, client: InstanceClient, topology: Topology, parsed: dict[int, Map], room: asyncio.Semaphore
    ) -> Routes | None:
        ask = partial(self._network.ask, request=requests.bucket_map(self._tier))
        try:
            async with room:
                text = only_cell(await client.over_sql(ask, optional=True))
        except ServerError as error:
            # 26.1 says this of a tier that an arbiter has not been told of since its restart.
            if "doesn't exist" in str(error) and client.member.row.tier != self._tier:
                return None
            raise
        self._map_bytes = len(text)
        if hash(text) not in parsed:
            parsed[hash(text)] = _summary(text, topology)
        return Routes(client.name, *parsed[hash(text)])


def _is_routed_to(client: InstanceClient) -> bool:
    return not is_dropped_by_routers(client.member.declared, client.member.target)


def _summary(text: str, topology: Topology) -> Map:
    names = topology.replicaset_names
    ranges = sorted(
        (each.bucket_id_start, each.bucket_id_end, each.current_replicaset_uuid)
        for each in from_json(text, list[BucketRange])
    )
    counts: Counter[str] = Counter()
    for first, last, uuid in ranges:
        counts[names.get(uuid, uuid)] += last - first + 1
    return counts, hash(tuple(ranges))
