"""The audit of postgres_fdw. Nothing keeps a shard from storing a row that is outside its partition's bounds.

Rows are counted through the coordinator, as only it can apply the bounds. The shards are asked for their sizes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import msgspec

from shardwatch.model import Cluster, Purpose, Replicaset, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems.audits import Aspect, AuditedTable, Page, PageCount, Plan, Step
from shardwatch.systems.postgres import audit, audit_repair
from shardwatch.systems.postgres.audit import Location, Server, Shard
from shardwatch.systems.postgres.cells import identifiers, table_name
from shardwatch.transports import Network

_PARTITIONS = f"""
SELECT pg_partition_root(c.oid)::regclass::text AS root, n.nspname AS schema, c.relname AS name, s.srvname AS server,
    (SELECT json_object_agg(option_name, option_value) FROM pg_options_to_table(s.srvoptions || f.ftoptions)
        WHERE option_name IN ('host', 'port', 'dbname', 'schema_name', 'table_name')) AS options,
    pg_get_partition_constraintdef(c.oid) AS bounds, {audit.COLUMNS} AS columns,
    ARRAY(SELECT quote_ident(attname) FROM pg_partition_ancestors(c.oid) a
        JOIN pg_partitioned_table ON partrelid = a.relid
        JOIN pg_attribute ON attrelid = partrelid AND attnum = ANY(partattrs)) AS partitioned_by
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_foreign_table f ON f.ftrelid = c.oid
LEFT JOIN pg_foreign_server s ON s.oid = f.ftserver WHERE c.relispartition AND c.relkind IN ('r', 'f') ORDER BY c.oid"""


class _Partition(msgspec.Struct):
    root: str
    schema: str
    name: str
    server: str | None  # None if the coordinator stores it
    options: dict[str, str] | None
    bounds: str | None  # None for a default partition that is the only one
    columns: list[tuple[str, str]]
    partitioned_by: list[str]


class FdwAuditor:
    needs_router = False

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._network = network

    async def plan(self, cluster: Cluster, wanted: Callable[[str], bool]) -> Plan:
        tier = cluster.tiers[0]
        coordinator = audit.coordinator_of(tier)
        names = {table.name for table in tier.tables or () if wanted(table.name)}
        bare: defaultdict[str, list[Shard]] = defaultdict(list)
        for partition in await coordinator.rows(self._network, _PARTITIONS, _Partition):
            if (name := table_name(*identifiers(partition.root))) in names:
                bare[name].append(_shard(partition, coordinator, tier))
        shards, position = await audit.inspected(self._network, bare)
        return Plan(
            [audit.audited(name, tier.name, shards[name]) for name in shards],
            _Reader(shards),
            aspects=(Aspect.TWINS,),
            instances=sorted(cluster.identity),
            placement=[(s.read_from.relation, s.replicaset, s.is_misplaced) for each in shards.values() for s in each],
            log_position=position,
        )


def _shard(partition: _Partition, coordinator: Server, tier: Tier) -> Shard:
    here, options = Location(coordinator, partition.schema, partition.name), partition.options or {}
    home = _home(partition, tier)
    stored_at = None if partition.server else here
    if partition.server and home and (at := audit.primary_of(home)):
        remote = options.get("schema_name", partition.schema), options.get("table_name", partition.name)
        stored_at = Location(Server(at, options.get("dbname", "")), *remote)
    # postgres_fdw does not send coalesce() to a shard, where the OID in the bounds of a hash partition means nothing.
    is_misplaced = f"NOT coalesce({partition.bounds or 'true'}, true)"
    replicaset = home.name if home else partition.server or ""
    columns = dict(partition.columns)
    return Shard(partition.root, replicaset, here, stored_at, partition.partitioned_by, is_misplaced, columns)


def _home(partition: _Partition, tier: Tier) -> Replicaset | None:
    if not partition.server:
        return next(each for each in tier.replicasets if each.purpose is Purpose.COORDINATOR)
    # A replicaset is named after one of the foreign servers that lead to it.
    options = partition.options or {}
    address = f"{options.get('host', 'localhost')}:{options.get('port', '5432')}"
    named = (each for each in tier.storages if each.name == partition.server)
    reached = (each for each in tier.replicasets if any(member.name == address for member in each.members))
    return next(named, None) or next(reached, None)


class _Reader:
    def __init__(self, shards: Mapping[str, Sequence[Shard]]) -> None:
        self._shards = shards

    def owner(self, table: AuditedTable, bucket: int) -> str:
        return self._shards[table.name][bucket].replicaset

    def repair_sql(self, table: str, faulty_shards: Collection[int]) -> list[Step]:
        return audit_repair.for_fdw(table, [self._shards[table][number] for number in sorted(faulty_shards)])

    async def count(self, network: Network, page: Page, turn: int) -> PageCount:
        shard = self._shards[page.table][audit.shard_number(page)]
        return await audit.count_page(network, shard, page, partial(_count_twins, network, shard, page))


async def _count_twins(network: Network, shard: Shard, page: Page) -> int:
    keys = [row.key for row in await audit.misplaced_keys(network, shard, page)]
    schema, name = identifiers(shard.table)
    elsewhere = f"t.tableoid <> {audit.literal(shard.read_from.relation)}::regclass"
    return await audit.count_present(
        network, Location(shard.read_from.server, schema, name), shard.key, keys, elsewhere
    )
