"""The audit of Citus. Each shard is read on its own worker, and each row's key is hashed there."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from shardwatch.model import Cluster, Replicaset
from shardwatch.settings import ClusterSettings
from shardwatch.systems.audits import (
    Aspect,
    AuditedTable,
    CannotJudge,
    Page,
    PageCount,
    Plan,
    Step,
    differing_copies,
)
from shardwatch.systems.postgres import audit, audit_repair
from shardwatch.systems.postgres.audit import Location, Server, Shard
from shardwatch.systems.postgres.cells import identifiers, table_name
from shardwatch.transports import Network, ServerError

_TABLES = f"""
SELECT c.oid::bigint AS id, n.nspname AS schema,
    coalesce(pg_partition_root(c.oid), c.oid)::regclass::text AS root, {audit.COLUMNS} AS columns,
    quote_ident(column_to_column_name(c.oid, t.partkey)) AS distributed_by
FROM pg_dist_partition t JOIN pg_class c ON c.oid = t.logicalrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'r' AND (t.partmethod = 'h' OR t.repmodel = 't') ORDER BY c.oid"""
_PLACEMENTS = """
SELECT s.logicalrelid::oid::bigint AS table_id, shard_name(s.logicalrelid, s.shardid) AS name,
    s.shardminvalue::int AS least_hash, s.shardmaxvalue::int AS most_hash,
    format(CASE WHEN n.nodename ~ ':' THEN '[%s]:%s' ELSE '%s:%s' END, n.nodename, n.nodeport) AS node
FROM pg_dist_shard s JOIN pg_dist_placement p USING (shardid)
JOIN pg_dist_node n ON n.groupid = p.groupid AND n.noderole = 'primary'
WHERE s.logicalrelid = ANY(ARRAY{ids}::oid[]) ORDER BY 1, 3, p.groupid"""
# A row's text depends on these settings, in which nodes may differ.
_CONTENTS = """
SELECT (SELECT count(*) || ':' || coalesce(sum(hashtextextended(ROW(t.*)::text, 0)), 0) FROM {relation} t) AS digest
FROM (SELECT set_config(name, value, true) FROM (VALUES ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('lc_monetary', 'C'),
    ('IntervalStyle', 'postgres'), ('extra_float_digits', '1'), ('bytea_output', 'hex')) s(name, value)) settings
HAVING count(set_config) > 0"""


class _Table(msgspec.Struct):
    """A distributed table, a partition of one, or a reference table."""

    id: int
    schema: str
    root: str
    columns: list[tuple[str, str]]
    distributed_by: str | None

    @property
    def label(self) -> str:
        return table_name(*identifiers(self.root))


class _Placement(msgspec.Struct):
    table_id: int
    name: str
    least_hash: int | None
    most_hash: int | None
    node: str


class _Contents(msgspec.Struct):
    digest: str


class CitusAuditor:
    needs_router = False

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._network = network

    async def plan(self, cluster: Cluster, wanted: Callable[[str], bool]) -> Plan:
        tier = cluster.tiers[0]
        coordinator = audit.coordinator_of(tier)
        tables = {t.id: t for t in await coordinator.rows(self._network, _TABLES, _Table) if wanted(t.label)}
        placements = await coordinator.rows(self._network, _PLACEMENTS.format(ids=list(tables)), _Placement)
        groups = {member.name: replicaset for replicaset in tier.replicasets for member in replicaset.members}
        located: defaultdict[str, list[tuple[_Placement, Shard]]] = defaultdict(list)
        for placement in _one_copy_of_each_hash_range(placements):
            table = tables[placement.table_id]
            located[table.label].append((placement, _shard(table, placement, groups)))
        bare = {name: [shard for _, shard in pairs] for name, pairs in sorted(located.items())}
        shards, position = await audit.inspected(self._network, bare)
        return Plan(
            [_audited(name, tier.name, shards[name]) for name in shards],
            _Reader(shards, {name: [placement for placement, _ in pairs] for name, pairs in located.items()}),
            aspects=(Aspect.TWINS, Aspect.COPIES),
            instances=sorted(cluster.identity),
            placement=[(shard.read_from.relation, shard.replicaset) for each in shards.values() for shard in each],
            log_position=position,
        )


def _one_copy_of_each_hash_range(placements: Sequence[_Placement]) -> Iterable[_Placement]:
    """Citus reads the first where a shard is replicated. Every copy of a reference table stays."""
    first_copies: dict[tuple[int, str, str], _Placement] = {}
    for each in placements:
        first_copies.setdefault((each.table_id, each.name, each.node if each.least_hash is None else ""), each)
    return first_copies.values()


def _shard(table: _Table, placement: _Placement, groups: Mapping[str, Replicaset]) -> Shard:
    if placement.node not in groups:
        raise CannotJudge(f"The node {placement.node} has just joined. Run it again.")
    group = groups[placement.node]
    location = Location(Server(audit.required_primary(group)), table.schema, identifiers(placement.name)[-1])
    key = [table.distributed_by] if table.distributed_by else []
    in_range = f"worker_hash({table.distributed_by}) BETWEEN {placement.least_hash} AND {placement.most_hash}"
    return Shard(table.root, group.name, location, location, key, f"({in_range}) IS NOT TRUE", dict(table.columns))


def _audited(name: str, tier: str, shards: Sequence[Shard]) -> AuditedTable:
    table = audit.audited(name, tier, shards)
    # The copies of a reference table lie in different blocks, so they can only be compared whole.
    return table if shards[0].sharding_key else replace(table, extents=[(0, 0)], is_reference=True)


class _Reader:
    def __init__(self, shards: Mapping[str, Sequence[Shard]], placements: Mapping[str, Sequence[_Placement]]) -> None:
        """Both are by table, and in the same order."""
        self._shards = shards
        self._placements = placements

    def owner(self, table: AuditedTable, bucket: int) -> str:
        return self._shards[table.name][bucket].replicaset

    def repair_sql(self, table: str, faulty_shards: Collection[int]) -> list[Step]:
        on_nodes = [(self._placements[table][number].node, self._shards[table][number]) for number in faulty_shards]
        return audit_repair.for_citus(table, on_nodes)

    async def count(self, network: Network, page: Page, turn: int) -> PageCount:
        shard = self._shards[page.table][audit.shard_number(page)]
        if not shard.sharding_key:
            return await self._compare_copies(network, page)
        return await audit.count_page(network, shard, page, partial(self._count_twins, network, shard, page))

    async def _count_twins(self, network: Network, shard: Shard, page: Page) -> int:
        placements = self._placements[page.table]
        table_id = placements[audit.shard_number(page)].table_id
        keys: defaultdict[int, list[msgspec.Raw]] = defaultdict(list)
        for row in await audit.misplaced_keys(network, shard, page, f"worker_hash({shard.sharding_key[0]})"):
            if row.hash is not None:
                after = bisect_right(placements, (table_id, row.hash), key=lambda p: (p.table_id, p.least_hash or 0))
                keys[after - 1].append(row.key)
        twins = 0
        for number, owned in keys.items():
            twins += await audit.count_present(network, self._shards[page.table][number].read_from, shard.key, owned)
        return twins

    async def _compare_copies(self, network: Network, page: Page) -> PageCount:
        read = partial(self._read_copies, network, page.table)
        differing = await differing_copies(await read(), read)
        result = PageCount(page.table, page.first, page.last, differing_copies=differing or [])
        if differing is None:
            result.unchecked[Aspect.COPIES] = "rows were being written while they were compared"
        return result

    async def _read_copies(self, network: Network, table: str) -> dict[str, str]:
        """By node. The commonest contents come first, as those that the others are measured against."""
        copies = [shard.read_from for shard in self._shards[table]]
        asked = (copy.server.row(network, _CONTENTS.format(relation=copy.relation), _Contents) for copy in copies)
        try:
            digests = [contents.digest for contents in await asyncio.gather(*asked)]
        except ServerError as error:
            audit.raise_if_denied(error)
            raise
        by_node = zip((placement.node for placement in self._placements[table]), digests, strict=True)
        return dict(sorted(by_node, key=lambda each: -digests.count(each[1])))
