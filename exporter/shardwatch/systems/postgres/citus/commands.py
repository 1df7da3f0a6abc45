"""What we tell a Citus operator to run. Each runs on the coordinator, unless its comment says where."""

from shardwatch.advice import Command

RECOVER_TRANSACTIONS = Command("recover_transactions", "sql", "SELECT recover_prepared_transactions()")
SHOW_RECOVERY_INTERVAL = Command("show_recovery_interval", "sql", "SHOW citus.recover_2pc_interval")

LIST_NODES = Command(
    "list_nodes",
    "sql",
    "SELECT groupid, nodename, nodeport, noderole, isactive, metadatasynced FROM pg_dist_node ORDER BY groupid",
)
ACTIVATE_NODE = Command("activate_node", "sql", "SELECT citus_activate_node({host:sql}, {port:integer})")
SYNC_METADATA = Command("sync_metadata", "sql", "SELECT start_metadata_sync_to_node({host:sql}, {port:integer})")

_MOVE_ROW = "SELECT citus_update_node(nodeid, {}) FROM pg_dist_node WHERE (nodename, nodeport) = ({})"
_OLD, _NEW = "{old_host:sql}, {old_port:integer}", "{host:sql}, {port:integer}"
_ASIDE = "'aside.invalid', {port:integer}"
# Citus refuses an address that another row holds, so a secondary's row is put aside, and then given the old address.
SWAP_PRIMARY = Command(
    "swap_primary",
    "sql",
    f"BEGIN; {_MOVE_ROW.format(_ASIDE, _NEW)} AND noderole <> 'primary'; "
    f"{_MOVE_ROW.format(_NEW, _OLD)} AND noderole = 'primary'; {_MOVE_ROW.format(_OLD, _ASIDE)}; COMMIT",
)
UPDATE_PRIMARY = Command("update_primary", "sql", f"{_MOVE_ROW.format(_NEW, _OLD)} AND noderole = 'primary'")

STOP_PLACING = Command(
    "stop_placing", "sql", "SELECT citus_set_node_property({host:sql}, {port:integer}, 'shouldhaveshards', false)"
)
SHOW_PLAN = Command("show_plan", "sql", "SELECT * FROM get_rebalance_table_shards_plan()")
START_REBALANCE = Command(
    "start_rebalance",
    "sql",
    "SELECT citus_rebalance_start(drain_only => {drain_only}, shard_transfer_mode => {mode:sql})",
)
STOP_REBALANCE = Command("stop_rebalance", "sql", "SELECT citus_rebalance_stop()")
SHOW_TASK_ERRORS = Command(
    "show_task_errors",
    "sql",
    "SELECT job_id, task_id, retry_count, message FROM pg_dist_background_task WHERE retry_count > 0 "
    "AND status <> 'done' ORDER BY job_id DESC LIMIT 10",
)
# On the source of a move.
SHOW_OLD_TRANSACTIONS = Command(
    "show_old_transactions",
    "sql",
    "SELECT pid::text AS who, xact_start AS since FROM pg_stat_activity WHERE backend_xid IS NOT NULL "
    "UNION ALL SELECT gid, prepared FROM pg_prepared_xacts ORDER BY since",
)

# On the worker that has the shard. It reads the whole shard.
FIND_TENANT = Command(
    "find_tenant",
    "sql",
    "SELECT {key:name}, count(*) FROM {schema:name}.{shard:name} GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
)
# The other modes need Citus as an output plugin, which a server with output_plugin_libraries refuses by default.
ISOLATE_TENANT = Command(
    "isolate_tenant",
    "sql",
    "SELECT isolate_tenant_to_new_shard({table:sql}, {tenant}, 'CASCADE', shard_transfer_mode => 'block_writes')",
)
LIST_SHARDS = Command(
    "list_shards", "sql", "SELECT shardid, shard_name, nodename, nodeport, shard_size FROM citus_shards ORDER BY 5 DESC"
)
MOVE_SHARD = Command(
    "move_shard",
    "sql",
    "SELECT citus_move_shard_placement({shard_id:integer}, {old_host:sql}, {old_port:integer}, {host:sql}, "
    "{port:integer}, {mode:sql})",
)

FIND_SHARD = Command(
    "find_shard", "sql", "SELECT nodename, nodeport FROM pg_dist_shard_placement WHERE shardid = {shard_id:integer}"
)
# On a worker, for that session.
ALLOW_CHANGES_TO_SHARDS = Command("allow_changes_to_shards", "sql", "SET citus.enable_manual_changes_to_shards = on")
# On the worker that has the stray copy. It keeps the rows, so the choice to drop them can wait.
PUT_STRAY_ASIDE = Command(
    "put_stray_aside",
    "sql",
    f"{ALLOW_CHANGES_TO_SHARDS.template}; ALTER TABLE {{schema:name}}.{{shard:name}} RENAME TO {{new_name:name}}",
)

LIST_INVALID_INDEXES = Command(
    "list_invalid_indexes", "sql", "SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid"
)
# Some shards never got the index, so without IF EXISTS this fails.
DROP_INVALID_INDEX = Command(
    "drop_invalid_index", "sql", "DROP INDEX CONCURRENTLY IF EXISTS {schema:name}.{index:name}"
)

# On the node at fault.
UPDATE_EXTENSION = Command("update_extension", "sql", "ALTER EXTENSION citus UPDATE")
