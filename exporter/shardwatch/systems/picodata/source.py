"""One poll of a Picodata cluster: who answers, who leads, what the leader's tables say, and what else is due."""

import asyncio
import math
from collections.abc import Awaitable, Iterable
from dataclasses import replace

from shardwatch.addresses import Endpoint
from shardwatch.model import Cluster, Feature, Operation, Part, State, Table, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt, failure_of
from shardwatch.systems.picodata import listing, metrics_page, operations
from shardwatch.systems.picodata.catalog import Catalog, Topology
from shardwatch.systems.picodata.listing import Listing
from shardwatch.systems.picodata.node import Node
from shardwatch.systems.picodata.picture import Picture, gaps, raft_group
from shardwatch.systems.picodata.remedies import REMEDIES
from shardwatch.systems.picodata.replies import only_cell
from shardwatch.systems.picodata.tier_reader import TierReader
from shardwatch.transports import BadReply, LoginRefused, Network, NoAnswer, RequestError

FEATURES = frozenset(
    {
        Feature.RAFT_LOG,
        Feature.OPERATIONS,
        Feature.REPLICATION_FACTOR,
        Feature.REPLICATION,
        Feature.BUCKET_STORAGE,
        Feature.ROUTERS,
        Feature.TRUSTING_STORAGE,
        Feature.PARTIAL_SCANS,
        Feature.MEMORY_QUOTA,
    }
)
MOST_TRIES = 2  # instances to ask for a thing that any of them can tell


class Picodata:
    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._catalog = Catalog(network)
        self._weights = operations.Weights()
        self.topology: Topology | None = None
        self.nodes: dict[str, Node] = {}
        self._read_at_index: int | None = None  # the tables change only through the Raft log
        self._outdated = False
        self._listed: tuple[int | None, Listing] | None = None  # at that index
        self._grants_due = -math.inf
        self._seed_host = settings.seeds[0].host
        self._errors: dict[Endpoint, RequestError] = {}
        self._readers: dict[str, TierReader] = {}
        self._tables: dict[str, tuple[Table, ...]] | None = None
        self._schema_version: object = None
        self._parts: dict[str, Part] = {}
        self._bad_lines = 0

    async def poll(self, *, everything: bool) -> Cluster:
        self._errors = {}
        if self._catalog.denied and (everything or self._network.now() >= self._grants_due):
            self._catalog.denied.clear()
            self._read_at_index = self._schema_version = None
        if not self._catalog.denied:
            self._grants_due = self._network.now() + self._settings.sizes_interval
        await self._part("instances", self._probe(self.nodes.values()))
        if not any(node.reachable for node in self.nodes.values()):
            await self._part("topology", self._discover())
        if self.topology is None:
            return Cluster(self._network.now(), "picodata", FEATURES, failure_of(self._errors))
        await self._part("topology", self._follow_leader(everything))
        listed = await self._read_listing()
        topology = (
            listed.complete(self.topology, outdated=self._outdated) if self._needs_completing() else self.topology
        )
        await self._adopt(topology)

        self._readers = {
            name: self._readers.get(name) or TierReader(name, self._settings, self._network) for name in topology.layout
        }
        await self._part("schema", self._read_schema(topology))
        readers, nodes = self._readers.values(), self.nodes
        await self._part("routers", _all(reader.read_buckets(topology, nodes, everything) for reader in readers))
        details = (
            reader.read_details(topology, nodes, self._tables_of(reader) or (), everything) for reader in readers
        )
        await self._part("sizes", _all(details))
        in_use = {at for node in nodes.values() for at in (node.sql, node.http) if at}
        await self._network.retain(
            in_use if any(node.reachable for node in nodes.values()) else {*in_use, *self._settings.seeds}
        )
        return self._cluster(topology, listed)

    async def _part(self, name: str, work: Awaitable[bool | None]) -> None:
        """`work` says whether it went well, or None if nothing was due."""
        began = self._network.now()
        if (ok := await work) is not None:
            self._parts[name] = Part(name, ok, began, self._network.now() - began)

    async def _probe(self, nodes: Iterable[Node]) -> bool | None:
        probed = list(nodes)
        await asyncio.gather(*(node.probe() for node in probed))
        return all(node.reachable for node in self.nodes.values()) if probed else None

    async def _discover(self) -> bool:
        """Start again from the addresses that the user gave."""
        # A stranger at a known address may be the cluster built anew.
        failed = {n.sql for n in self.nodes.values() if n.sql_error and not isinstance(n.sql_error, BadReply)}
        seeds = [seed for seed in self._settings.seeds if seed not in failed]
        replies = await asyncio.gather(*(attempt(self._network.sql(at, "SELECT pico_instance_uuid()")) for at in seeds))
        for seed, reply in zip(seeds, replies, strict=True):
            try:
                if isinstance(reply, RequestError):
                    raise reply
                uuid, topology = only_cell(reply), await self._catalog.topology(seed)
            except RequestError as error:
                self._errors[seed] = error.with_traceback(None)
                continue
            self._seed_host, self.topology = seed.host, topology
            self._read_at_index = self._schema_version = None
            self._update_nodes(topology)
            for node in self.nodes.values():
                if node.member.row.uuid == uuid:
                    node.seed, node.reachable = replace(seed, instance=node.name), None
            await self._part("instances", self._probe(node for node in self.nodes.values() if node.reachable is None))
            return True
        return False

    def _update_nodes(self, topology: Topology) -> None:
        nodes = {}
        for name, member in topology.members.items():
            node = self.nodes.get(name)
            if node is None or node.member.row.uuid != member.row.uuid:  # a joiner may take an expelled one's name
                node = Node(member, self._settings, self._network)
            node.update(member, self._seed_host)
            node.is_master = topology.master(member.row.replicaset_name) == name
            nodes[name] = node
        self.nodes = nodes

    async def _adopt(self, topology: Topology) -> None:
        self._update_nodes(topology)
        await self._probe(node for node in self.nodes.values() if node.reachable is None)

    def _best_informed(self) -> list[Node]:
        """Those that answer: the one that says it leads, then those that have applied the most."""

        def standing(node: Node) -> tuple[bool, int, int]:
            if raft := node.health and node.health.raft:
                return raft.state == "Leader", raft.term or 0, raft.applied_index or 0
            return node.leader_id == node.member.row.raft_id, 0, 0

        return sorted((node for node in self.nodes.values() if node.reachable), key=standing, reverse=True)

    def _sql_sources(self) -> list[tuple[Node, Endpoint]]:
        # An instance that has already failed us in this poll would only cost another deadline.
        return [(node, node.sql) for node in self._best_informed() if node.sql and not node.sql_error][:MOST_TRIES]

    async def _follow_leader(self, everything: bool) -> bool | None:
        self._outdated = True
        for node, at in self._sql_sources():
            index = node.health.raft.applied_index if node.health else None
            if index is not None and index == self._read_at_index and not everything:
                self._outdated = False
                return None
            topology = await attempt(self._catalog.topology(at))
            if isinstance(topology, RequestError):
                node.sql_error = topology
                continue
            self.topology, self._read_at_index, self._outdated = topology, index, False
            await self._adopt(topology)
            return True
        return False

    def _needs_completing(self) -> bool:
        return (
            self._outdated or self.topology is None or self.topology.replicasets is None or self.topology.tiers is None
        )

    async def _read_listing(self) -> Listing:
        """Only when it is needed, as it sets off a call to every master."""
        nodes = self.nodes.values()
        unseen = [node for node in nodes if not (node.reachable and node.http)]
        if not self._needs_completing():
            if not unseen:
                return Listing()
            # Of those declared Offline it tells only whether they vote, and that changes through the Raft log.
            declared = all(not node.reachable and node.member.declared is State.OFFLINE for node in unseen)
            if declared and self._listed and self._listed[0] == self._read_at_index:
                return Listing(voters=self._listed[1].voters)
        if not any(node.verified for node in nodes):
            await self._try_given_http_address()
        for node in [node for node in self._best_informed() if node.verified and node.http][:MOST_TRIES]:
            assert node.http is not None
            try:
                listed = Listing.parse(await self._network.get(node.http, listing.PATH, login=True, slow=True))
            except RequestError:
                continue
            for name, address in listed.http_addresses.items():
                if name in self.nodes and self.nodes[name].http is None:
                    self.nodes[name].learn_http(address)
            self._listed = self._read_at_index, listed
            return listed
        return Listing()

    async def _try_given_http_address(self) -> None:
        """25.5 has no HTTP addresses in its tables, so the user gives one, and its page says whose it is."""
        if (at := self._settings.http_address) is None or any(node.http == at for node in self.nodes.values()):
            return
        page = await attempt(self._network.get(at, "/metrics"))
        if isinstance(page, bytes) and (node := self.nodes.get(metrics_page.parse(page).instance_name or "")):
            node.use_http(at)
            await node.probe()

    async def _read_schema(self, topology: Topology) -> bool | None:
        properties = topology.properties or {}
        # A table is listed while its creation is pending, and an abort leaves the global version as it was.
        pending = properties.get("pending_schema_version")
        version = properties.get("global_schema_version") or self._read_at_index or object(), pending
        if version == self._schema_version:
            return None
        for node, at in self._sql_sources():
            if isinstance(tables := await attempt(self._catalog.tables(at)), RequestError):
                node.sql_error = tables
                continue
            admits = self._settings.tables.admits
            self._tables = tables and {tier: tuple(t for t in each if admits(t.name)) for tier, each in tables.items()}
            self._schema_version = version
            return tables is not None
        return False

    def _tables_of(self, reader: TierReader) -> tuple[Table, ...] | None:
        return None if self._tables is None else self._tables.get(reader.name, ())

    def _cluster(self, topology: Topology, listed: Listing) -> Cluster:
        nodes, denied = self.nodes.values(), self._catalog.denied
        picture = Picture(topology, self.nodes, listed, self._network)
        tiers = tuple(picture.tier(reader, self._tables_of(reader)) for reader in self._readers.values())
        for node in nodes:
            self._bad_lines, node.bad_lines = self._bad_lines + node.bad_lines, 0
        errors = {
            at: e for n in nodes for at, e in ((n.sql, n.sql_error), (n.http, n.http_error)) if at and e
        } | self._errors
        refused = any(isinstance(error, LoginRefused) for error in errors.values())
        if not any(n.health or n.leader_id is not None or (n.reachable and not refused) for n in nodes):
            failure = failure_of(errors or {self._settings.seeds[0]: NoAnswer("no instance advertises an address")})
            return Cluster(self._network.now(), "picodata", FEATURES, failure, tiers)
        blind = {"details": "its metrics page could not be read"}
        for topic, table in (
            ("weights", "_pico_replicaset"),
            ("tables", "_pico_table"),
            ("operations", "_pico_property"),
        ):
            if table in denied:
                blind[topic] = f"the user may not read {table}"
        if any(tier.counted_by_routers for tier in tiers):
            blind["buckets"] = "this version shows buckets only through routers, which could not be asked or disagree"
        return Cluster(
            self._network.now(),
            "picodata",
            FEATURES,
            tiers=tiers,
            raft_groups=(raft_group(tiers),),
            operations=self._operations(topology, tiers),
            gaps=tuple(gaps(nodes, denied)),
            parts=tuple(self._parts.values()),
            bad_lines=self._bad_lines,
            blind=blind,
            remedies=REMEDIES,
        )

    def _operations(self, topology: Topology, tiers: Iterable[Tier]) -> tuple[Operation, ...] | None:
        if topology.properties is None or self._outdated:
            return None
        found = list(operations.pending(topology))
        for tier in tiers:
            found += self._weights.unapplied(topology, tier.name, followed=bool(tier.balanced or tier.in_transit))
        return tuple(found)


async def _all(parts: Iterable[Awaitable[bool | None]]) -> bool | None:
    results = [result for result in await asyncio.gather(*parts) if result is not None]
    return all(results) if results else None
