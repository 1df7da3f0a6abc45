"""The slow readings of one tier, and when each is due.

A metrics page costs an instance 20 times what it costs us, so pages are read once in `sizes_interval`: and sooner only
where something has just changed or looks wrong, as the page alone shows who is writable and which links are up.
"""

import asyncio
import math
from collections.abc import Mapping, Sequence

from shardwatch.model import Buckets, Sizes, State, Table, TableSizes
from shardwatch.settings import ClusterSettings
from shardwatch.systems.picodata.catalog import Topology
from shardwatch.systems.picodata.node import BYTES_A_SECOND, Node
from shardwatch.systems.picodata.replication import links
from shardwatch.systems.picodata.routers import Routers, discovery_seconds
from shardwatch.transports import Network

AFTER_A_CHANGE = 15.0  # seconds for which a replicaset is read at every poll
WHILE_IN_TROUBLE = 15.0  # seconds between reads
NOTABLE_LAG = 1.0


def own_buckets(node: Node | None, bootstrapped: bool) -> Buckets | None:
    health = node.health if node else None
    if health is None or (status := health.buckets) is None or status.active is None:
        return None
    # Until its storage is set up an instance reports zeros, which are true only of a tier without buckets.
    if bootstrapped and any("bucket status" in issue for issue in (*health.issues, *health.reasons)):
        return None
    return Buckets(status.active, status.pinned, status.sending, status.receiving, status.garbage)


class TierReader:
    def __init__(self, name: str, settings: ClusterSettings, network: Network) -> None:
        self.name = name
        self._settings = settings
        self._network = network
        self.routers = Routers(name, network)
        self.buckets: dict[str, Buckets | None] = {}
        self.counted_by_routers = False
        self.bootstrapped = True
        self.sizes: Sizes | None = None
        self._owned: dict[str, int] = {}
        self._moving = False
        self._last_move = -math.inf
        self._sized: object = None  # what the tier looked like when its sizes were read
        self._states: dict[str, tuple[object, float]] = {}  # of each replicaset, and since when

    @property
    def discovery_seconds(self) -> float:
        return discovery_seconds(self._owned.values())

    async def read_buckets(self, topology: Topology, nodes: Mapping[str, Node], everything: bool) -> bool | None:
        """Count each replicaset's buckets, and read the routers if they are due. Returns whether that went well."""
        layout, total = topology.layout[self.name], topology.bucket_count(self.name)
        row = (topology.tiers or {}).get(self.name)
        self.bootstrapped = row is None or row.vshard_bootstrapped != "f"
        masters = {name: nodes.get(topology.master(name) or "") for name in layout}
        if total == 0:
            self.buckets = {}
            return None
        self.counted_by_routers = any(master and master.lacks_health for master in masters.values())
        if self.counted_by_routers:
            result = await self._read_routers(topology, nodes, everything) if self.bootstrapped else None
            counts = self.routers.agreed() if self.bootstrapped else {}
            self._note({name: None if counts is None else Buckets(counts.get(name, 0)) for name in layout})
            return result
        self._note({name: own_buckets(master, self.bootstrapped) for name, master in masters.items()})
        counted = [buckets for buckets in self.buckets.values() if buckets is not None]
        owned = sum(buckets.owned for buckets in counted)
        if self._moving:
            self.routers.forget()
        # Counts that have changed and add up exactly mean that the last move is over.
        if not owned or any(buckets.in_transit for buckets in counted) or (self._moving and owned != total):
            return None
        return await self._read_routers(topology, nodes, everything)

    async def read_details(
        self, topology: Topology, nodes: Mapping[str, Node], tables: Sequence[Table], everything: bool
    ) -> bool | None:
        """Read the pages that are due. Those just read to see an instance's name serve as they are."""
        now, interval = self._network.now(), self._settings.sizes_interval
        groups = {name: [nodes[member] for member in members] for name, members in topology.layout[self.name].items()}
        masters = {name: node for name, group in groups.items() for node in group if node.is_master and node.verified}
        shape = (tables, [*masters.items()], self._owned)
        age = now - self.sizes.at if self.sizes else math.inf
        outdated = not self._moving and (shape != self._sized or not (self.sizes and self.sizes.settled))
        floor = max((_floor(node) for node in masters.values()), default=0)
        if shape == self._sized and not self._just_moved():
            floor = max(floor, WHILE_IN_TROUBLE)  # garbage that is not being collected
        all_due = everything or self._elapsed(age, min(floor, interval) if outdated else interval)
        due = []
        for name, group in groups.items():
            period = self._period(name, group, now)
            if all_due or any(self._elapsed(now - node.details_asked, period) for node in group if node.verified):
                due += group
            elif self._unsafe() and (node := masters.get(name)) and node.details:
                due += [node] if self._elapsed(now - node.details.at, min(_floor(node), interval)) else []
        wanted = [node for node in due if node.verified and not _is_fresh(node)]
        results = await asyncio.gather(*(node.read_details() for node in sorted(wanted, key=lambda n: not n.is_master)))
        # Two pages from either side of a switchover both show a master. A second look cannot.
        await asyncio.gather(*(node.read_details() for group in groups.values() for node in _rival_masters(group)))
        if all_due:
            self._sized, self.sizes = shape, self._collect_sizes(masters, tables, now)
        for group in groups.values():
            for node in group:
                if node.details:
                    node.details.tables, node.details.fresh = None, False
        return all(results) if due else None

    def _elapsed(self, age: float, period: float) -> bool:
        return age >= period - self._settings.interval / 2

    def _note(self, buckets: dict[str, Buckets | None]) -> None:
        self.buckets = buckets
        owned = {name: each.owned for name, each in buckets.items() if each is not None}
        changed = any(self._owned.get(name, count) != count for name, count in owned.items())
        was_moving = self._moving
        self._moving = changed or any(each.in_transit for each in buckets.values() if each is not None)
        self._owned = {name: self._owned[name] for name in buckets if name in self._owned} | owned
        if changed or (self._moving and not was_moving):
            self._last_move = self._network.now()

    def _unsafe(self) -> bool:
        """Whether writes may be going astray just now, so that they are worth counting at every poll."""
        unread = any(routes.counts is None for routes in self.routers.routes)
        return self._just_moved() and (self._moving or unread or self._any_stale())

    def _just_moved(self) -> bool:
        return self._network.now() - self._last_move < 2 * self.discovery_seconds

    def _any_stale(self) -> bool:
        right = {name: count for name, count in self._owned.items() if count}
        maps = {routes.digest: routes.counts for routes in self.routers.routes if routes.counts is not None}
        return len(maps) > 1 or any(dict(counts) != right for counts in maps.values())

    async def _read_routers(self, topology: Topology, nodes: Mapping[str, Node], everything: bool) -> bool | None:
        rest = self._settings.sizes_interval - self._settings.interval / 2
        max_age = rest
        if self._any_stale() or (self.counted_by_routers and self._just_moved()):
            max_age = 0 if self._just_moved() else min(WHILE_IN_TROUBLE, rest)
        return await self.routers.refresh(topology, nodes, *((0, 0) if everything else (max_age, rest)))

    def _period(self, replicaset: str, group: Sequence[Node], now: float) -> float:
        state = [(n.name, n.reachable, n.is_master, n.member.declared, n.member.incarnation) for n in group]
        known, since = self._states.get(replicaset, (state, -math.inf))
        self._states[replicaset] = state, since if state == known else now
        if state != known:
            return 0
        interval, floor = self._settings.sizes_interval, max(map(_floor, group))
        if now - since < AFTER_A_CHANGE:
            return min(floor, interval)
        expected = [node for node in group if node.reachable or node.member.declared is not State.OFFLINE]
        troubled = any(_looks_wrong(node, len(expected)) for node in expected)
        return min(max(floor, WHILE_IN_TROUBLE), interval) if troubled else interval

    def _collect_sizes(self, masters: Mapping[str, Node], tables: Sequence[Table], now: float) -> Sizes:
        read = {name: n.details.tables for name, n in masters.items() if n.details and n.details.tables}
        names = [table.name for table in tables]
        # For each figure, one row for each table with one column for each replicaset.
        rows, data, total = (
            zip(*(map(page[figure].get, names) for page in read.values()), strict=True) for figure in range(3)
        )
        sized = map(TableSizes, tables, rows, data, total)
        buckets = [self.buckets.get(name) for name in read]
        return Sizes(
            now,
            tuple(read),
            tuple(each and each.owned for each in buckets),
            tuple(each for each in sized if each.rows.count(None) < len(read)),
            settled=not self._moving and not any(each and each.garbage for each in buckets),
        )


def _floor(node: Node) -> float:
    return node.details.size / BYTES_A_SECOND if node.details else 0.0


def _is_fresh(node: Node) -> bool:
    details = node.details
    return details is not None and details.fresh and (details.tables is not None or not node.is_master)


def _rival_masters(group: Sequence[Node]) -> list[Node]:
    """Its writable members, if there are several and this poll has brought news of one."""
    writable = [node for node in group if node.details and node.details.page.value("tnt_read_only") == 0]
    return writable if len(writable) > 1 and any(node.details and node.details.fresh for node in writable) else []


def _looks_wrong(node: Node, members: int) -> bool:
    if node.details is None:
        return True
    page = node.details.page
    working, lags = links(page).working, page.samples.get("tnt_replication_lag", ())
    lagging = any(seconds > NOTABLE_LAG and labels.get("id") in working for labels, seconds in lags)
    return lagging or page.value("tnt_read_only") == node.is_master or len(working) < members - 1
