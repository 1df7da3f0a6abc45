"""Citus. All its nodes form one tier, and a bucket is a shard together with those colocated with it."""

import asyncio
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Census, Feature, Gap, Purpose, Tier
from shardwatch.model.recovery import StaleMetadata
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import citus_balance, citus_map, queries, remedies
from shardwatch.systems.postgres.cells import flag, text
from shardwatch.systems.postgres.citus_commits import verdicts
from shardwatch.systems.postgres.citus_map import Activity, Nodes, ShardMap
from shardwatch.systems.postgres.inventory import Inventory, buckets_owned, primaries
from shardwatch.systems.postgres.layout import COORDINATOR, TIER, TOLERANCE, Group, Node, Probes, Survey
from shardwatch.text.wording import listing
from shardwatch.transports import Network, Row

_UNCOUNTED = Census(None, (), None)


class Citus:
    system = "citus"
    features = frozenset({Feature.REPLICATION, Feature.RECOVERY, Feature.METADATA})
    unlisted = Purpose.ROUTER

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._nodes = Nodes()
        self._reached_at = ""  # the host that the loopback addresses in pg_dist_node are relative to
        self._unlisted_coordinator: Endpoint | None = None
        self._local: dict[Endpoint, Row] = {}  # what each node says of its own metadata
        self._authority: Endpoint | None = None  # whose copy of the map we go by
        self._activity = Activity()
        self._inventory = Inventory(network, queries.CITUS_SHARDS, citus_map.relation_key)
        self._read_for: Hashable = None  # the state of the cluster at the last slow read, if that read can stand
        self._census = _UNCOUNTED
        self._copied: dict[tuple[str, str], float] = {}  # the most bytes seen of each shard that is being copied
        self._growth = 0
        self._rested_with: object = None  # the counts and weights at which a rebalance would have moved nothing
        self._survey = Survey({TIER: Tier(TIER, (), census=_UNCOUNTED)})

    async def discover(self, probes: Probes, *, due: bool) -> Sequence[Group]:
        servers = [at for at, server in probes.items() if server.instance]
        replies = await asyncio.gather(*(self._rows(at, queries.CITUS_LOCAL) for at in servers))
        self._local = {at: rows[0] for at, rows in zip(servers, replies, strict=True) if rows}
        self._authority = None
        for at in sorted(self._local, key=lambda at: (not self._coordinates(at), -probes[at].timeline)):
            leads = self._coordinates(at) and probes[at].writable
            reached_at = at.host if leads or not self._reached_at else self._reached_at
            rows = await self._rows(at, queries.CITUS_NODES)
            if (nodes := citus_map.nodes(rows or [], reached_at, self._settings.address_map)).groups:
                self._authority, self._nodes, self._reached_at = at, nodes, reached_at
                if self._coordinates(at):
                    self._unlisted_coordinator = self._unlisted_coordinator or at
                break
        groups = self._nodes.groups
        if self._unlisted_coordinator and all(group.name != COORDINATOR for group in groups):
            node = Node.given(self._unlisted_coordinator)
            return (Group(COORDINATOR, (node,), purpose=Purpose.COORDINATOR, weight=0), *groups)
        return groups

    def _coordinates(self, at: Endpoint) -> bool:
        # A worker without metadata says group 0 too, but it lists no nodes, and so never becomes the authority.
        return citus_map.group_name(self._local[at]) == COORDINATOR

    async def survey(self, groups: Sequence[Group], probes: Probes, *, due: bool) -> Survey:
        if authority := self._authority:
            self._activity = await self._read_activity(authority) or self._activity
            state = (self._local[authority].get("digest"), self._activity, self._nodes)
            if due or self._inventory.again or state != self._read_for:
                self._read_for = state
                await self._read_placement(authority, groups, probes)
        now = self._activity
        tier = replace(self._survey.tiers[TIER], progress=(now.jobs, self._growth))
        database = self._settings.database or ("" if self._network.recorded else "postgres")
        return replace(
            self._survey,
            tiers={TIER: tier},
            stale=self._stale(groups),
            prepared=await verdicts(self._network, groups, probes, database),
            gaps=(*self._survey.gaps, *self._gaps(groups, probes)),
            remedies=remedies.citus(job_open=bool(now.jobs), job_failing=now.failing, at_rest=tier.at_rest),
        )

    async def _read_activity(self, at: Endpoint) -> Activity | None:
        """Workers have these tables too, but empty."""
        if not self._coordinates(at):
            return None
        jobs, cleanup = await self._rows(at, queries.CITUS_JOBS), await self._rows(at, queries.CITUS_CLEANUP)
        return None if jobs is None or cleanup is None else citus_map.activity(jobs, cleanup)

    async def _read_placement(self, authority: Endpoint, groups: Sequence[Group], probes: Probes) -> None:
        rows = await self._rows(authority, queries.CITUS_PLACEMENTS, slow=True)
        if rows is None or (shards := citus_map.shard_map(rows)) is None:
            gap = Gap("placement", "The shard map could not be read.", "Look for the error in the coordinator's log.")
            self._survey = Survey({TIER: Tier(TIER, (), census=_UNCOUNTED)}, gaps=(gap,))
            return
        inventory, leftovers = self._inventory, self._activity.leftovers
        servers = primaries((group for group in groups if group.purpose is not Purpose.ROUTER), probes)
        visible = {g: at for g, at in servers.items() if flag(self._local.get(at, {}), "shards_hidden") is False}
        await inventory.read(visible)
        self._follow_copies()
        counts, incoming = buckets_owned(shards.pieces), citus_map.incoming_buckets(shards, leftovers)
        owned = {g.name: counts[g.name] for g in groups if g.purpose is Purpose.STORAGE or _stores(g, counts[g.name])}
        tables, sizes = inventory.sizes(shards.pieces, owned, self._settings.tables, settled=not incoming)
        census = await self._take_census(authority, shards)
        at_rest = self._at_rest(shards, groups, owned)
        tier = Tier(
            TIER, (), counts.total(), tolerance=TOLERANCE, at_rest=at_rest, census=census, tables=tables, sizes=sizes
        )
        buckets = {group: Buckets(count, receiving=len(incoming.get(group, ()))) for group, count in owned.items()}
        self._survey = Survey({TIER: tier}, buckets, gaps=inventory.gaps, parts=inventory.parts)

    def _at_rest(self, shards: ShardMap, groups: Sequence[Group], owned: Mapping[str, int]) -> bool:
        """While a size cannot be read, the last verdict stands. Weights in our config ask for counts instead."""
        if self._settings.weights or self._activity.busy:
            return False
        takers = {group.name for group in groups if group.name in owned and group.weight}
        verdict = citus_balance.at_rest(shards.pieces, self._inventory.relations, takers)
        if verdict is not None:
            self._rested_with = (owned, takers) if verdict else None
        return self._rested_with == (owned, takers)

    async def _take_census(self, authority: Endpoint, shards: ShardMap) -> Census:
        """The map and the tables are not read at one instant, so a fault counts only if the map has stood still."""
        if not self._coordinates(authority):
            return _UNCOUNTED
        census = citus_map.census(shards, self._inventory.relations, self._activity.leftovers)
        before, self._census = self._census, census
        if not census.lost and not census.stray:
            return census
        if census != before:
            self._read_for = None  # a new table is committed on the workers a moment after the map shows it
        local = await self._rows(authority, queries.CITUS_LOCAL)
        same_map = bool(local) and local == [self._local[authority]]
        return census if same_map and await self._read_activity(authority) == self._activity else _UNCOUNTED

    def _follow_copies(self) -> None:
        """A copy that passes its own record is progress. One that starts again after a failure is not."""
        copied = dict(self._copied) if self._activity.busy else {}
        for group, relation, incoming in self._activity.leftovers:
            found = self._inventory.relations.get(group, {}).get(relation)
            if incoming and found and found.bytes is not None:
                record = copied.get((group, relation), found.bytes)
                self._growth += found.bytes > record
                copied[group, relation] = max(record, found.bytes)
        self._copied = copied

    def _stale(self, groups: Sequence[Group]) -> dict[Endpoint, StaleMetadata | None]:
        authority = self._authority
        digest = text(self._local[authority], "digest") if authority and self._coordinates(authority) else None
        stale: dict[Endpoint, StaleMetadata | None] = {}
        for group in groups:
            if (node := group.routed_to) is None or node.disabled or group.name == COORDINATOR:
                continue
            if node.at in self._nodes.unsynced:
                stale[node.at] = StaleMetadata.UNSYNCED
            elif digest is None or node.at not in self._local:
                stale[node.at] = None
            elif text(self._local[node.at], "digest") != digest and not self._activity.busy:
                stale[node.at] = StaleMetadata.MAP
        return stale

    def _gaps(self, groups: Sequence[Group], probes: Probes) -> list[Gap]:
        gaps = []
        if hiding := [str(at) for at, row in self._local.items() if flag(row, "shards_hidden") and probes[at].writable]:
            fix = "Run ALTER ROLE ... SET citus.override_table_visibility = off for the monitoring role."
            gaps.append(Gap("shards_hidden", f"Citus hides the shards of {listing(hiding)}.", fix))
        if all(group.name != COORDINATOR for group in groups):
            what = "The workers do not list the coordinator, and no configured address leads to it."
            gaps.append(Gap("coordinator", what, "Add the coordinator's address."))
        return gaps

    async def _rows(self, at: Endpoint, query: str, *, slow: bool = False) -> list[Row] | None:
        rows = await attempt(self._network.sql(at, query, slow=slow))
        return rows if isinstance(rows, list) else None


def _stores(group: Group, buckets: int) -> bool:
    return group.purpose is Purpose.COORDINATOR and bool(group.weight or buckets)
