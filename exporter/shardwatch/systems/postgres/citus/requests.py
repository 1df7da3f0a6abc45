"""Citus's catalogues. Its own size views log in to the workers, and hang with them, so each node is asked directly.

Shards come as comma-separated lists, one row for each table on each node.
"""

from shardwatch.systems.postgres.tables.requests import SIZE_COLUMNS, digest, with_sizes
from shardwatch.transports import Sql
from shardwatch.transports.allow_list import only

# Citus 13.2 added the column for clones.
NODES = Sql(
    "citus_nodes",
    """SELECT nodeid, groupid, nodename, nodeport, noderole, isactive, shouldhaveshards, metadatasynced,
        to_jsonb(n) ->> 'nodeprimarynodeid' AS clone_of
    FROM pg_dist_node n ORDER BY nodeid""",
    keep=only("nodeid groupid nodename nodeport noderole isactive shouldhaveshards metadatasynced clone_of"),
)
LOCAL = Sql(
    "citus_local",
    """SELECT (SELECT groupid FROM pg_dist_local_group) AS groupid,
        current_setting('citus.override_table_visibility')::bool AS shards_hidden,
        extract(epoch FROM pg_postmaster_start_time()) AS started,
        (SELECT sum(hashint8extended(shardid, groupid)) FROM pg_dist_placement WHERE shardstate = 1) AS digest,
        (SELECT sum(hashtextextended(nodename || ':' || nodeport, groupid))
         FROM pg_dist_node WHERE noderole = 'primary') AS nodes_digest""",
    keep=only("groupid shards_hidden started digest nodes_digest"),
)

# These two are in Citus from 11.1.
JOBS = Sql(
    "citus_jobs",
    """SELECT j.job_id, j.state, t.status, count(t.task_id) AS tasks, max(t.retry_count) AS retries
    FROM pg_dist_background_job j LEFT JOIN pg_dist_background_task t USING (job_id)
    WHERE j.finished_at IS NULL GROUP BY j.job_id, t.status ORDER BY 1, 3""",
    keep=only("job_id state status tasks retries"),
)
CLEANUP = Sql(
    "citus_cleanup",
    "SELECT object_type, object_name, node_group_id, policy_type FROM pg_dist_cleanup WHERE object_type = 1",
    keep=only("object_type object_name node_group_id policy_type"),
)

_DISTRIBUTED_TABLES = """pg_dist_partition t
    JOIN pg_class c ON c.oid = t.logicalrelid JOIN pg_namespace n ON n.oid = c.relnamespace"""
# The bounds of a hash shard are hashes. Those of a range shard are values, so they are not read.
# Before 11.2, a copy that awaits clean-up stays in the map, in state 4.
PLACEMENTS = Sql(
    "citus_placements",
    f"""SELECT n.nspname AS schema, c.relname AS name, t.colocationid, t.partmethod, t.repmodel,
        (SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent,
        (SELECT attname FROM pg_attribute
         WHERE attrelid = c.oid AND attnum = substring(t.partkey FROM ':varattno ([0-9]+)')::smallint) AS key,
        c.relkind = 'p' OR c.relreplident = 'f' OR EXISTS (
            SELECT FROM pg_index i WHERE i.indrelid = c.oid
            AND CASE c.relreplident WHEN 'd' THEN i.indisprimary ELSE i.indisreplident END) AS has_identity,
        placed.groupid, placed.orphaned, placed.shardid, placed.isolated,
        CASE t.partmethod WHEN 'h' THEN placed.shardminvalue END AS shardminvalue
    FROM {_DISTRIBUTED_TABLES} JOIN (
        SELECT s.logicalrelid, p.groupid, p.shardstate = 4 AS orphaned,
            string_agg(s.shardid::text, ',') AS shardid,
            string_agg(coalesce(s.shardminvalue, ''), ',') AS shardminvalue,
            string_agg(s.shardid::text, ',') FILTER (WHERE s.shardminvalue = s.shardmaxvalue) AS isolated
        FROM pg_dist_shard s LEFT JOIN pg_dist_placement p USING (shardid) GROUP BY 1, 2, 3
    ) placed USING (logicalrelid) ORDER BY c.oid, placed.groupid""",
    keep=only(
        "schema name colocationid partmethod repmodel parent key has_identity "
        "groupid orphaned shardid isolated shardminvalue"
    ),
    slow=True,
)

# These need nothing of Citus, so a worker that has lost the extension shows that it has no shards.
_LOOKS_LIKE_A_SHARD = "c.relkind IN ('r', 'p', 'f') AND c.relname ~ '_[0-9]{6,18}$' AND n.nspname !~ '^pg_'"
_TABLE_OF_SHARD = "rtrim(name, '0123456789') COLLATE \"C\""
_SHARD_IDS = f"string_agg(substr(name, length({_TABLE_OF_SHARD}) + 1), ',') AS shardid"
SHARDS = Sql(
    "citus_shards",
    f"""SELECT schema, min(name) AS name, relkind, {_SHARD_IDS},
        string_agg(analyzed_rows::text, ',') AS analyzed_rows, string_agg(live_rows::text, ',') AS live_rows,
        string_agg(coalesce(bytes::text, ''), ',') AS bytes
    FROM ({with_sizes(_LOOKS_LIKE_A_SHARD)}) shard GROUP BY schema, {_TABLE_OF_SHARD}, relkind""",
    keep=only(f"{SIZE_COLUMNS} relkind shardid"),
    slow=True,
)
SHARD_DIGESTS = Sql(
    "citus_shard_digests",
    f"""SELECT schema, min(name) AS name, digest, {_SHARD_IDS} FROM (
        SELECT n.nspname::text AS schema, c.relname::text AS name, {digest(grants=True)} AS digest
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {_LOOKS_LIKE_A_SHARD}
    ) shard GROUP BY schema, {_TABLE_OF_SHARD}, digest""",
    keep=only("schema name digest shardid"),
    slow=True,
)
TABLE_DIGESTS = Sql(
    "citus_table_digests",
    f"SELECT n.nspname AS schema, c.relname AS name, {digest(grants=True)} AS digest FROM {_DISTRIBUTED_TABLES} "
    "ORDER BY c.oid",
    keep=only("schema name digest"),
    slow=True,
)

RUNNING = Sql(
    "citus_running",
    """SELECT process_id, transaction_number FROM get_all_active_transactions()
    WHERE transaction_number <> 0 AND NOT worker_query""",
    keep=only("process_id transaction_number"),
)
COMMITS = Sql("citus_commits", "SELECT gid FROM pg_dist_transaction WHERE gid = ANY(%s)", keep=only("gid"))
