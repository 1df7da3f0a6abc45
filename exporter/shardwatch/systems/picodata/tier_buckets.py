"""One tier's bucket counts and routers, and whether buckets have been moving, which decides how often to look."""

import math
from collections.abc import Mapping

from shardwatch.model import Buckets
from shardwatch.settings import ClusterSettings
from shardwatch.systems.picodata.instance_client import InstanceClient
from shardwatch.systems.picodata.readings import own_buckets
from shardwatch.systems.picodata.routers import Routers
from shardwatch.systems.picodata.topology import Topology
from shardwatch.systems.scheduler import EVERY_POLL, Scheduler
from shardwatch.systems.tarantool.discovery import discovery_seconds
from shardwatch.transports import Network

WHILE_IN_TROUBLE = 15.0  # seconds between reads of what looks wrong


class TierBuckets:
    def __init__(self, tier: str, settings: ClusterSettings, network: Network, scheduler: Scheduler) -> None:
        self.tier = tier
        self._settings = settings
        self._network = network
        self.routers = Routers(tier, settings, network, scheduler)
        self.counts: Mapping[str, Buckets | None] = {}  # by replicaset
        self.last_owned: Mapping[str, int] = {}  # also of those that cannot tell now
        self.counted_by_routers = False
        self.moving = False
        self._last_move = -math.inf

    @property
    def discovery_seconds(self) -> float:
        return discovery_seconds(self.last_owned.values())

    @property
    def just_moved(self) -> bool:
        return self._network.now() - self._last_move < 2 * self.discovery_seconds

    @property
    def writes_may_go_astray(self) -> bool:
        unread = any(routes.counts is None for routes in self.routers.routes)
        return self.just_moved and (self.moving or unread or self._any_router_is_stale())

    async def refresh(self, topology: Topology, clients: Mapping[str, InstanceClient]) -> None:
        """Count each replicaset's buckets, and read the routers if they are due."""
        total, bootstrapped = topology.bucket_count(self.tier), topology.is_bootstrapped(self.tier)
        if total == 0:
            self.counts = {}
            return
        masters = {name: clients.get(topology.master(name) or "") for name in topology.layout[self.tier]}
        self.counted_by_routers = any(master and master.hides_buckets for master in masters.values())
        if self.counted_by_routers:
            await self._count_by_routers(topology, clients)
            return
        healths = {name: master.health if master else None for name, master in masters.items()}
        self._note({name: own_buckets(health, bootstrapped=bootstrapped) for name, health in healths.items()})
        if self.moving:
            self.routers.forget()
        counted = [buckets for buckets in self.counts.values() if buckets is not None]
        owned = sum(buckets.owned for buckets in counted)
        # Counts that have changed and add up exactly mean that the last move is over.
        at_rest = not any(buckets.in_transit for buckets in counted) and (owned == total or not self.moving)
        if owned and at_rest:
            await self.routers.refresh(topology, clients, self._router_period())

    async def _count_by_routers(self, topology: Topology, clients: Mapping[str, InstanceClient]) -> None:
        agreed: Mapping[str, int] | None = {}
        if topology.is_bootstrapped(self.tier):
            await self.routers.refresh(topology, clients, self._router_period())
            agreed = self.routers.agreed()
        replicasets = topology.layout[self.tier]
        self._note({name: None if agreed is None else Buckets(agreed.get(name, 0)) for name in replicasets})

    def _note(self, counts: Mapping[str, Buckets | None]) -> None:
        owned = {name: each.owned for name, each in counts.items() if each is not None}
        changed = any(self.last_owned.get(name, count) != count for name, count in owned.items())
        in_transit = any(each.in_transit for each in counts.values() if each is not None)
        if changed or (in_transit and not self.moving):
            self._last_move = self._network.now()
        self.counts, self.moving = counts, changed or in_transit
        self.last_owned = {name: count for name, count in self.last_owned.items() if name in counts} | owned

    def _router_period(self) -> float:
        stale, usual = self._any_router_is_stale(), self._settings.sizes_interval
        if self.just_moved and (stale or self.counted_by_routers):
            return EVERY_POLL
        return min(WHILE_IN_TROUBLE, usual) if stale else usual

    def _any_router_is_stale(self) -> bool:
        right = {name: count for name, count in self.last_owned.items() if count}
        maps = {routes.digest: routes.counts for routes in self.routers.routes if routes.counts is not None}
        return len(maps) > 1 or any(dict(counts) != right for counts in maps.values())
