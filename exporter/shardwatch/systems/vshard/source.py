"""One poll of a vshard cluster: whom to ask, and when the heavy reads are due."""

import asyncio
import math
from collections.abc import Hashable
from dataclasses import replace

from shardwatch.addresses import Endpoint
from shardwatch.model import Cluster, Feature, Part
from shardwatch.settings import ClusterSettings
from shardwatch.systems.vshard.gaps import blind_spots, failure, gaps
from shardwatch.systems.vshard.inventory import Inventory
from shardwatch.systems.vshard.picture import Picture
from shardwatch.systems.vshard.reading import Reader, Reading, without_sizes
from shardwatch.systems.vshard.remedies import REMEDIES
from shardwatch.systems.vshard.replies import BoxInfo
from shardwatch.systems.vshard.roster import Roster, take_roll
from shardwatch.systems.vshard.topology import Topology, home, survey
from shardwatch.transports import Network

_FEATURES = frozenset(
    {
        Feature.REPLICATION,
        Feature.BUCKET_STORAGE,
        Feature.ROUTERS,
        Feature.ROUTER_LINKS,
        Feature.SHARD_INDEX,
        Feature.MEMORY_QUOTA,
    }
)
_MOST_HOPS = 5  # a router names the masters, and they their replicas: three, unless configs differ
# vshard.storage.info and our function list every replicaset, so asking each storage for them costs the square of the
# cluster's size. Beyond this many replicasets only a few are asked, and the short `_bucket`s are read in every poll.
WIDE = 16


class Vshard:
    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._reader = Reader(network)
        self._inventory = Inventory(self._reader, settings.tables)
        self._topology: Topology = {}
        self._roster = Roster({}, ())
        self._readings: dict[Endpoint, Reading] = {}
        self._last_seen: dict[Endpoint, BoxInfo] = {}  # by seed
        self._parts: dict[str, Part] = {}
        self._due_at = -math.inf
        self._state: Hashable = None

    async def poll(self, *, everything: bool) -> Cluster:
        started, inventory = self._network.now(), self._inventory
        due = everything or started >= self._due_at
        await self._discover(due)
        roster, readings = self._roster, list(self._readings.values())
        await self._network.retain(self._addresses() | {*self._settings.seeds})
        described = bool(self._topology) and any(r.router or r.storage or home(r, self._topology) for r in readings)
        self._note("state", started, ok=described)
        cluster = Cluster(started, "vshard", _FEATURES, remedies=REMEDIES)
        if not described:
            self._due_at = -math.inf
            memory = self._picture(Inventory(self._reader, self._settings.tables))
            tiers = (memory.tier,) if self._topology else ()
            return replace(cluster, failure=failure(readings), tiers=tiers, parts=tuple(self._parts.values()))

        before, placed = self._network.now(), inventory.replicasets
        await inventory.read_schemas(roster, due=due, everything=everything)
        if await inventory.read_buckets(roster, due=due):
            self._note("buckets", before, ok=None not in inventory.replicasets.values())
        if due:
            before, self._due_at = self._network.now(), started + self._settings.sizes_interval
            await inventory.read_sizes(roster, before)
            self._note("sizes", before, ok=inventory.sizes is not None or inventory.tables == ())
        for reading in readings:
            without_sizes(reading)
        self._hasten_after_a_change(moved=bool(placed) and placed != inventory.replicasets)

        picture = self._picture(inventory)
        return replace(
            cluster,
            tiers=(picture.tier,),
            raft_groups=picture.raft_groups,
            gaps=tuple(gaps(roster, inventory, self._settings.weights)),
            parts=tuple(self._parts.values()),
            blind=blind_spots(inventory),
        )

    async def _discover(self, due: bool) -> None:
        """Asks every known instance at once, then those that their replies reveal."""
        seeds, last, readings = self._settings.seeds, self._readings, dict[Endpoint, Reading]()
        pending = [*seeds, *sorted(self._addresses().difference(seeds), key=str)]
        for _ in range(_MOST_HOPS):
            asked_briefly = self._asked_briefly()
            reads = (self._reader.read(at, last.get(at), due=due, brief=at in asked_briefly) for at in pending)
            readings.update(zip(pending, await asyncio.gather(*reads), strict=True))
            self._last_seen |= {at: info for at in seeds if (info := readings[at].info)}
            self._topology = survey(self._topology, readings.values(), self._settings.address_map)
            self._roster = take_roll(self._topology, readings, seeds, self._last_seen)
            if not (pending := sorted(self._addresses() - readings.keys(), key=str)):
                break
        self._readings = readings

    def _addresses(self) -> set[Endpoint]:
        return {seat.at for seat in self._roster.seats if seat.at}

    def _asked_briefly(self) -> set[Endpoint]:
        storages = list(self._roster.storages.values())
        if len(storages) <= WIDE:
            return set()
        return {seat.at for seats in storages[1:-1] for seat in seats if seat.at}.difference(self._settings.seeds)

    def _hasten_after_a_change(self, *, moved: bool) -> None:
        """A failover, a restart, or the start or end of a move makes everything due in the next poll."""
        moving = moved or any(held.in_transit or held.garbage for held in self._inventory.replicasets.values() if held)
        state = (moving, frozenset((r.at, r.process, r.writable) for r in self._readings.values()))
        if self._state not in (None, state):
            self._due_at = -math.inf
        self._state = state

    def _picture(self, inventory: Inventory) -> Picture:
        return Picture(self._topology, self._roster, inventory, self._settings.weights, self._network.recorded)

    def _note(self, part: str, started: float, *, ok: bool) -> None:
        self._parts[part] = Part(part, ok, started, self._network.now() - started)
