"""All the SQL. It reads only catalogues and statistics. Recordings are keyed by these exact texts."""

# Any server. `senders`, `receiver`, `slots` and `archiver` need PostgreSQL 13.
INSTANCE = (
    "/* instance */ SELECT current_setting('server_version_num')::int AS version, (SELECT extversion FROM "
    "pg_extension WHERE extname = 'citus') AS citus, current_setting('cluster_name') AS name, "
    "(pg_control_system()).system_identifier AS system_id, pg_is_in_recovery() AS standby, CASE WHEN NOT "
    "pg_is_in_recovery() THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END AS timeline, "
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0' AS lsn, "
    "extract(epoch FROM now() - pg_postmaster_start_time()) AS uptime, current_setting('synchronous_standby_names') "
    "AS sync_names, current_setting('synchronous_commit') AS sync_commit, current_setting('archive_mode') AS "
    "archive_mode, current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int "
    "AS max_clients, current_setting('max_prepared_transactions')::int AS max_prepared, pg_has_role('pg_monitor', "
    "'usage') AS is_monitor"
)
SENDERS = (
    "/* senders */ SELECT r.application_name, r.client_addr, r.state, r.sync_state, s.slot_name, s.slot_type, w.lsn - "
    "r.flush_lsn AS flush_bytes, w.lsn - r.replay_lsn AS replay_bytes, extract(epoch FROM r.replay_lag) AS "
    "replay_lag, extract(epoch FROM now() - r.reply_time) AS silent "
    "FROM pg_stat_replication r "
    "LEFT JOIN pg_replication_slots s ON s.active_pid = r.pid, (SELECT CASE WHEN pg_is_in_recovery() THEN "
    "pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END AS lsn) w"
)
RECEIVER = (
    "/* receiver */ SELECT status, sender_host, sender_port, slot_name, received_tli, extract(epoch FROM now() - "
    "last_msg_receipt_time) AS silent "
    "FROM pg_stat_wal_receiver"
)
# primary_conninfo can hold a password, so it is only compared.
STANDBY_SETTINGS = (
    "/* standby_settings */ SELECT current_setting('primary_conninfo') = '' AND current_setting('restore_command') <> "
    "'' AS from_archive, extract(epoch FROM current_setting('recovery_min_apply_delay')::interval) AS apply_delay"
)
SLOTS = (
    "/* slots */ SELECT slot_name, slot_type, active, wal_status, CASE WHEN pg_is_in_recovery() THEN "
    "pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn AS retained_bytes "
    "FROM pg_replication_slots"
)
ARCHIVER = (
    "/* archiver */ SELECT archived_count, failed_count, extract(epoch FROM now() - last_archived_time) AS "
    "since_success, extract(epoch FROM now() - last_failed_time) AS since_failure, ready, oldest_ready "
    "FROM pg_stat_archiver, (SELECT count(*) AS ready, extract(epoch FROM now() - min(modification)) AS oldest_ready "
    "FROM pg_ls_archive_statusdir() WHERE name ~ '[.]ready$') d"
)
PREPARED = "/* prepared */ SELECT gid, database, extract(epoch FROM now() - prepared) AS age FROM pg_prepared_xacts"
LOAD = (
    "/* load */ SELECT xact_commit, xact_rollback, tup_fetched, tup_inserted, tup_updated, tup_deleted, deadlocks, "
    "a.* "
    "FROM pg_stat_database, (SELECT count(*) AS clients, count(*) FILTER (WHERE wait_event = 'SyncRep') AS "
    "waiting_for_standby, count(*) FILTER (WHERE wait_event_type = 'Lock') AS waiting_for_lock FROM pg_stat_activity "
    "WHERE backend_type = 'client backend') a "
    "WHERE datname = current_database()"
)

# Citus. Its own size views log in to the workers, and hang with them, so each node is asked directly.
CITUS_NODES = (
    "/* citus_nodes */ SELECT nodeid, groupid, nodename, nodeport, noderole, nodecluster, isactive, shouldhaveshards, "
    "hasmetadata, metadatasynced "
    "FROM pg_dist_node ORDER BY nodeid"
)
CITUS_LOCAL = (
    "/* citus_local */ SELECT (SELECT groupid FROM pg_dist_local_group) AS groupid, "
    "current_setting('citus.override_table_visibility')::bool AS shards_hidden, "
    "current_setting('citus.recover_2pc_interval') AS recover_2pc, count(*) AS placements, md5(string_agg(shardid || "
    "':' || groupid, ',' ORDER BY shardid, groupid)) AS digest "
    "FROM pg_dist_placement"
)
CITUS_PLACEMENTS = (
    "/* citus_placements */ SELECT n.nspname AS schema, c.relname AS name, t.colocationid, t.partmethod, t.repmodel, "
    "(SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent, "
    "s.shardid, s.shardminvalue, p.groupid "
    "FROM pg_dist_partition t JOIN pg_class c ON c.oid = t.logicalrelid JOIN pg_namespace n ON n.oid = c.relnamespace "
    "JOIN pg_dist_shard s USING (logicalrelid) "
    "LEFT JOIN pg_dist_placement p USING (shardid) ORDER BY s.shardid, p.groupid"
)
# Measuring a locked table would wait for the lock, so its `bytes` is left NULL. The same goes for `tables`.
CITUS_SHARDS = (
    "/* citus_shards */ SELECT substring(c.relname FROM '_([0-9]{6,18})$')::bigint AS shardid, c.relname AS name, "
    "c.relkind, c.reltuples::bigint AS analyzed_rows, pg_stat_get_live_tuples(c.oid) AS live_rows, CASE WHEN c.oid "
    "NOT IN (SELECT coalesce(i.indrelid, l.relation) FROM pg_locks l LEFT JOIN pg_index i ON i.indexrelid = "
    "l.relation WHERE l.mode = 'AccessExclusiveLock' AND l.relation IS NOT NULL) THEN pg_total_relation_size(c.oid) "
    "END AS bytes "
    "FROM pg_class c "
    "WHERE c.relkind IN ('r', 'p', 'f') AND c.relname ~ '_[0-9]{6,18}$' AND c.oid NOT IN (SELECT logicalrelid FROM "
    "pg_dist_partition) ORDER BY 1"
)
CITUS_JOBS = (
    "/* citus_jobs */ SELECT j.job_id, j.job_type, j.state, extract(epoch FROM now() - j.started_at) AS since_start, "
    "extract(epoch FROM now() - j.finished_at) AS since_finish, t.status, count(t.task_id) AS tasks, "
    "max(t.retry_count) AS retries "
    "FROM pg_dist_background_job j "
    "LEFT JOIN pg_dist_background_task t USING (job_id) "
    "WHERE j.finished_at IS NULL OR j.job_id = (SELECT max(job_id) "
    "FROM pg_dist_background_job) "
    "GROUP BY j.job_id, t.status ORDER BY 1, 6"
)
CITUS_CLEANUP = "/* citus_cleanup */ SELECT object_type, object_name, node_group_id, policy_type FROM pg_dist_cleanup"
CITUS_COMMITS = "/* citus_commits */ SELECT groupid, gid FROM pg_dist_transaction WHERE gid = ANY(%s)"

# postgres_fdw and plain servers. Given the table's oid instead of 0, pg_get_expr would wait behind DDL.
FDW_PARTITIONS = (
    "/* fdw_partitions */ SELECT i.inhparent::regclass::text AS parent, c.relnamespace::regnamespace::text AS schema, "
    "c.relname AS partition, s.srvname AS server, (SELECT jsonb_object_agg(option_name, option_value) FROM "
    "pg_options_to_table(s.srvoptions || f.ftoptions) WHERE option_name IN ('host', 'port', 'dbname', 'schema_name', "
    "'table_name')) AS location, pg_get_expr(c.relpartbound, 0) AS bound "
    "FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid AND c.relkind IN ('r', 'p', 'f') AND c.relispartition "
    "LEFT JOIN pg_foreign_table f ON f.ftrelid = c.oid "
    "LEFT JOIN pg_foreign_server s ON s.oid = f.ftserver ORDER BY 1, 2"
)
FDW_SERVERS = (
    "/* fdw_servers */ SELECT s.srvname AS server, p.prosrc = 'postgres_fdw_handler' AS postgres, o.* "
    "FROM pg_foreign_server s JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw "
    "LEFT JOIN pg_proc p ON p.oid = w.fdwhandler, LATERAL (SELECT max(option_value) FILTER (WHERE option_name = "
    "'hostaddr') AS hostaddr, bool_or(option_name = 'service') AS by_service FROM pg_options_to_table(s.srvoptions)) o"
)
TABLES = (
    "/* tables */ SELECT n.nspname AS schema, c.relname AS name, c.reltuples::bigint AS analyzed_rows, "
    "pg_stat_get_live_tuples(c.oid) AS live_rows, CASE WHEN c.oid NOT IN (SELECT coalesce(i.indrelid, l.relation) "
    "FROM pg_locks l LEFT JOIN pg_index i ON i.indexrelid = l.relation WHERE l.mode = 'AccessExclusiveLock' AND "
    "l.relation IS NOT NULL) THEN pg_total_relation_size(c.oid) END AS bytes "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
    "WHERE c.relkind = 'r' AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2"
)
OTHER_RELATIONS = (
    "/* other_relations */ SELECT n.nspname AS schema, c.relname AS name "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
    "WHERE c.relkind IN ('p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'"
)

# OpenTenBase
XC_NODES = "/* xc_nodes */ SELECT node_name, node_type, node_host, node_port, node_plane_name FROM pgxc_node ORDER BY 1"
XC_BUCKETS = (
    "/* xc_buckets */ SELECT g.group_name, n.node_name, m.primarystatus, count(*) AS buckets FROM pgxc_shard_map m "
    "JOIN pgxc_node n ON n.oid = m.primarycopy JOIN pgxc_group g ON g.oid = m.disgroup "
    "GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
)
XC_TABLES = (
    "/* xc_tables */ SELECT pcrelid::regclass::text AS name, pclocatortype, group_name FROM pgxc_class LEFT JOIN "
    "pgxc_group g ON g.oid = pgroup ORDER BY 1"
)
