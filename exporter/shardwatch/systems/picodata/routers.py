"""Each instance's cached map of a tier, read without doing harm.

`_pico_bucket` on a cold router resolves every bucket one by one. That takes seconds, and during a rebalance it keeps
the router stale for minutes longer, because a full map is refreshed ten times more slowly.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shardwatch.model import Routes, State
from shardwatch.systems.picodata.catalog import NO_LIMITS, Topology
from shardwatch.systems.picodata.node import Node
from shardwatch.systems.picodata.replies import BucketRange, from_json, only_cell
from shardwatch.text.quoting import sql_text
from shardwatch.transports import Network, RequestError, ServerError

Map = tuple[Mapping[str, int], int]  # buckets by replicaset, and a digest

# After many rebalances a map has nearly a range for each bucket: 6 MB for 30,000.
BYTES_A_RANGE = 220
BYTES_IN_FLIGHT = 8 * 2**20


class _Read(NamedTuple):
    at: float
    routes: Routes | None  # None from an instance of another tier that does not route to this one
    error: RequestError | None = None


def warm_up_seconds(bucket_count: int) -> float:
    return 30 + bucket_count / 1000


def discovery_seconds(counts: Iterable[int]) -> float:
    """A full map is refreshed 1,000 buckets of each replicaset at a time, every 10 s."""
    return 10.0 * (max(counts, default=0) // 1000 + 1)


async def read_ranges(network: Network, node: Node, tier: str) -> str:
    assert node.sql is not None
    return only_cell(await network.sql(node.sql, f"SELECT _pico_bucket({sql_text(tier)}){NO_LIMITS}", slow=True))


def owners(text: str, topology: Topology) -> list[tuple[int, int, str]]:
    """(first bucket, last bucket, replicaset), in order."""
    names = topology.replicaset_names
    return sorted(
        (
            each.bucket_id_start,
            each.bucket_id_end,
            names.get(each.current_replicaset_uuid, each.current_replicaset_uuid),
        )
        for each in from_json(text, list[BucketRange])
    )


class Routers:
    def __init__(self, tier: str, network: Network) -> None:
        self._tier = tier
        self._network = network
        self._reads: dict[str, _Read] = {}
        self._map_bytes = 0
        self.routes: tuple[Routes, ...] = ()

    def forget(self) -> None:
        """Maps read before a move say nothing of the routers after it."""
        self._reads, self.routes = {}, ()

    async def refresh(self, topology: Topology, nodes: Mapping[str, Node], max_age: float, rest: float) -> bool | None:
        """Read the maps older than `max_age`, or than `rest` after a failure. Returns whether all came."""
        now, warm_up = self._network.now(), warm_up_seconds(topology.bucket_count(self._tier) or 3000)
        hold = self._hold(topology, nodes, warm_up)
        skipped, due = [], []
        for node in nodes.values():
            if not node.reachable or node.member.declared is not State.ONLINE:
                self._reads.pop(node.name, None)
            elif why := hold or self._cold(node, warm_up):
                self._reads.pop(node.name, None)
                skipped.append(Routes(node.name, None, why=why))
            elif (read := self._reads.get(node.name)) is None or now - read.at >= (rest if read.error else max_age):
                due.append(node)
        maps: dict[int, Map] = {}  # by the hash of their text
        size = self._map_bytes or BYTES_A_RANGE * (topology.bucket_count(self._tier) or 3000)
        room = asyncio.Semaphore(max(BYTES_IN_FLIGHT // size, 2))
        fresh = await asyncio.gather(*(self._read(node, topology, maps, room, now) for node in due))
        self._reads = {name: read for name, read in self._reads.items() if name in nodes}
        self._reads.update(zip((node.name for node in due), fresh, strict=True))
        self.routes = (*(read.routes for read in self._reads.values() if read.routes), *skipped)
        for name, read in self._reads.items():
            if read.error and not isinstance(read.error, ServerError):
                nodes[name].sql_error = nodes[name].sql_error or read.error
        return not any(read.error for read in fresh) if due else None

    def agreed(self) -> Mapping[str, int] | None:
        """Buckets by replicaset, if every map that was read is the same."""
        read = [routes for routes in self.routes if routes.counts is not None]
        return read[0].counts if len({routes.digest for routes in read}) == 1 else None

    def _hold(self, topology: Topology, nodes: Mapping[str, Node], warm_up: float) -> str:
        """Every router drops its routes to a replicaset that goes offline, and is cold again for a while after."""
        for replicaset, names in topology.layout[self._tier].items():
            members = [nodes[name] for name in names if nodes[name].member.target is not State.OFFLINE]
            if topology.weight(replicaset) == 0 and members:
                continue
            if not members:
                return f"{replicaset} is offline"
            if any(node.member.incarnation == 1 for node in members):
                continue  # it has never been away: it is new, and routers keep their maps when one joins
            if all(node.reachable and self._is_young(node, warm_up) for node in members):
                return f"{replicaset} has been up for under {warm_up:.0f} s, and asking now could keep routers stale"
        return ""

    def _cold(self, node: Node, warm_up: float) -> str:
        if node.sql is None:
            return "it has no SQL address"
        return (
            f"up for under {warm_up:.0f} s, and asking now could keep it stale" if self._is_young(node, warm_up) else ""
        )

    def _is_young(self, node: Node, warm_up: float) -> bool:
        return not self._network.recorded and node.online_for() < warm_up

    async def _read(
        self, node: Node, topology: Topology, maps: dict[int, Map], room: asyncio.Semaphore, now: float
    ) -> _Read:
        try:
            async with room:
                text = await read_ranges(self._network, node, self._tier)
            self._map_bytes = len(text)
            if hash(text) not in maps:
                maps[hash(text)] = _summary(owners(text, topology))
        except RequestError as error:
            # 26.1 says this of a tier that an arbiter has not been told of since its restart.
            if "doesn't exist" in str(error) and node.member.row.tier != self._tier:
                return _Read(now, None)
            return _Read(now, Routes(node.name, None, why=str(error)), error.with_traceback(None))
        return _Read(now, Routes(node.name, *maps[hash(text)]))


def _summary(ranges: Sequence[tuple[int, int, str]]) -> Map:
    counts: Counter[str] = Counter()
    for first, last, replicaset in ranges:
        counts[replicaset] += last - first + 1
    return counts, hash(tuple(ranges))
