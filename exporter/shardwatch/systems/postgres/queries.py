"""What any PostgreSQL server is asked. It all comes from catalogues and statistics: no rows, and no query texts.

A function that some hosts refuse, as Aurora does pg_current_wal_lsn(), stands in a query of its own.
"""

from shardwatch.transports import Sql
from shardwatch.transports.allow_list import only

_WAL_POSITION = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END"


def _query(name: str, columns: str, text: str, *, slow: bool = False) -> Sql:
    """`columns` are those that may be recorded."""
    return Sql(name, f"/* {name} */ {' '.join(text.split())}", keep=only(columns), slow=slow)


# At every poll. A server with no standby, slot or archive is asked nothing else.

INSTANCE = _query(
    "instance",
    "standby started uptime configured is_monitor",
    """SELECT pg_is_in_recovery() AS standby, extract(epoch FROM pg_postmaster_start_time()) AS started,
    extract(epoch FROM now() - pg_postmaster_start_time()) AS uptime, pg_conf_load_time() AS configured,
    pg_has_role('pg_monitor', 'usage') AS is_monitor""",
)
# The postmaster outlives the crash of a backend, and the checkpointer does not. A setting of the database reaches only
# new sessions, so ours would not show it. `outcomes` has a letter for each of the latest transactions that wrote:
# committed, aborted or in progress.
LOAD = _query(
    "load",
    "xact_commit xact_rollback active_ms database_limit database_read_only catalog_changes slots prepared "
    "clients database_clients senders patroni_sessions waiting_for_standby waiting_for_lock since_recovery "
    "first_waiting_commit checksum_failures statistics_reset next_xid outcomes recovered own_sessions",
    """SELECT s.xact_commit, s.xact_rollback, to_jsonb(s) ->> 'active_time' AS active_ms,
    to_jsonb(s) ->> 'checksum_failures' AS checksum_failures,
    extract(epoch FROM s.stats_reset) AS statistics_reset, x.next_xid,
    (SELECT string_agg(left(txid_status(x.next_xid - n), 1), '' ORDER BY n) FROM generate_series(1, 32) n
        WHERE x.next_xid > n + 2) AS outcomes,
    (SELECT CASE WHEN datallowconn THEN datconnlimit ELSE 0 END FROM pg_database WHERE oid = s.datid) AS database_limit,
    (SELECT split_part(c, '=', 2)::bool FROM pg_db_role_setting, unnest(setconfig) c
        WHERE setrole = 0 AND setdatabase = s.datid AND c ~ '^default_transaction_read_only=') AS database_read_only,
    pg_stat_get_tuples_inserted(1249) + pg_stat_get_tuples_updated(1249) + pg_stat_get_tuples_deleted(1249)
        + pg_stat_get_tuples_updated(1259) + pg_stat_get_tuples_updated(2610) AS catalog_changes,
    (SELECT count(*) FROM pg_replication_slots) AS slots, (SELECT count(*) FROM pg_prepared_xacts) AS prepared, a.*
    FROM pg_stat_database s, (SELECT CASE WHEN current_setting('server_version_num')::int >= 130000
        THEN txid_snapshot_xmax(txid_current_snapshot()) END AS next_xid) x, (SELECT
        count(*) FILTER (WHERE backend_type = 'client backend') AS clients,
        count(*) FILTER (WHERE backend_type = 'client backend' AND datname = current_database()) AS database_clients,
        count(*) FILTER (WHERE backend_type = 'walsender') AS senders,
        count(*) FILTER (WHERE application_name ~ '^Patroni') AS patroni_sessions,
        count(*) FILTER (WHERE usename = current_user) AS own_sessions,
        max(backend_start) FILTER (WHERE backend_type = 'checkpointer') AS recovered,
        count(*) FILTER (WHERE wait_event = 'SyncRep') AS waiting_for_standby,
        min(query_start) FILTER (WHERE wait_event = 'SyncRep') AS first_waiting_commit,
        count(*) FILTER (WHERE wait_event_type = 'Lock') AS waiting_for_lock,
        extract(epoch FROM now() - max(backend_start) FILTER (WHERE backend_type = 'checkpointer')) AS since_recovery
        FROM pg_stat_activity) a
    WHERE s.datname = current_database()""",
)

# In the place of a poll, while all is well. `state` joins the columns above that stay the same on a healthy server.

STEADY_COLUMNS = (
    *("standby", "started", "recovered", "configured", "is_monitor", "database_limit", "database_read_only"),
    *("catalog_changes", "slots", "senders", "patroni_sessions", "prepared", "waiting_for_lock", "waiting_for_standby"),
    *("xact_rollback", "checksum_failures", "statistics_reset"),
)
PULSE = _query(
    "pulse",
    "state xact_commit next_xid clients own_sessions",
    f"""SELECT concat({", '|', ".join(STEADY_COLUMNS)}) AS state, xact_commit, next_xid, clients, own_sessions
    FROM ({INSTANCE.text}) i, ({LOAD.text}) l""",
)

# At every poll, where the server has something to list. Those on replication and the archive need PostgreSQL 13.

WAL = _query("wal", "lsn", f"SELECT {_WAL_POSITION} - '0/0' AS lsn")
SENDERS = _query(
    "senders",
    "application_name client_addr state sync_state slot_name slot_type flush_bytes replay_bytes replay_lag",
    f"""SELECT r.application_name, r.client_addr, r.state, r.sync_state, s.slot_name, s.slot_type,
    w.lsn - r.flush_lsn AS flush_bytes, w.lsn - r.replay_lsn AS replay_bytes,
    extract(epoch FROM r.replay_lag) AS replay_lag
    FROM pg_stat_replication r LEFT JOIN pg_replication_slots s ON s.active_pid = r.pid,
    (SELECT {_WAL_POSITION} AS lsn) w""",
)
RECEIVER = _query(
    "receiver",
    "status sender_host sender_port slot_name silent",
    """SELECT status, sender_host, sender_port, slot_name, extract(epoch FROM now() - last_msg_receipt_time) AS silent
    FROM pg_stat_wal_receiver""",
)
SLOTS = _query(
    "slots",
    "slot_name slot_type active wal_status retained_bytes confirmed",
    f"""SELECT slot_name, slot_type, active, wal_status, {_WAL_POSITION} - restart_lsn AS retained_bytes,
    coalesce(confirmed_flush_lsn, restart_lsn) - '0/0' AS confirmed FROM pg_replication_slots""",
)
ARCHIVER = _query(
    "archiver",
    "since_success ready oldest_ready",
    """SELECT extract(epoch FROM now() - last_archived_time) AS since_success, ready, oldest_ready
    FROM pg_stat_archiver, (SELECT count(*) AS ready, extract(epoch FROM now() - min(modification)) AS oldest_ready
        FROM pg_ls_archive_statusdir() WHERE name ~ '[.]ready$') d""",
)
PREPARED = _query(
    "prepared",
    "gid database age",
    "SELECT gid, database, extract(epoch FROM now() - prepared) AS age FROM pg_prepared_xacts",
)
ROLE_CONNECTIONS = _query(
    "role_connections",
    "name role_limit used",
    """SELECT r.rolname AS name, r.rolconnlimit AS role_limit, count(*) AS used
    FROM pg_roles r JOIN pg_stat_activity a ON a.usesysid = r.oid AND a.backend_type = 'client backend'
    WHERE r.rolconnlimit > 1 AND NOT r.rolsuper AND r.rolname <> current_user GROUP BY 1, 2""",
)
# The sessions that have waited longest, and those that block them. pg_blocking_pids() briefly stops the lock manager,
# hence the limit. Applications wait for their own advisory locks on purpose, and CREATE INDEX CONCURRENTLY for other
# transactions, so those waits are only links in a chain.
LOCK_WAITS = _query(
    "lock_waits",
    "pid state application_name started blockers waited intended plain relation",
    """WITH waiting AS (SELECT w.*, pg_blocking_pids(w.pid) AS blockers FROM (
        SELECT l.pid, extract(epoch FROM now() - coalesce((to_jsonb(l) ->> 'waitstart')::timestamptz, a.query_start))
        AS waited, l.locktype = 'virtualxid' OR (l.locktype = 'advisory' AND l.objsubid < 3) AS intended,
        l.locktype = 'relation' AND l.mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock') AS plain,
        CASE WHEN a.datname = current_database() THEN l.relation::regclass::text END AS relation
        FROM pg_locks l JOIN pg_stat_activity a USING (pid) WHERE NOT l.granted ORDER BY 3, 2 DESC LIMIT 100) w)
    SELECT pid, coalesce(a.state, a.backend_type) AS state, a.application_name, a.xact_start AS started,
    w.blockers, w.waited, w.intended, w.plain, w.relation
    FROM pg_stat_activity a LEFT JOIN waiting w USING (pid)
    WHERE w.blockers IS NOT NULL OR pid IN (SELECT unnest(blockers) FROM waiting)""",
)

# Every `sizes_interval`, and after a restart, a promotion or a reload.

# Patroni keeps the former config as postgresql.base.conf unless it has `custom_conf`, and puts certain settings on the
# command line.
SETTINGS = _query(
    "settings",
    "version citus name sync_names sync_commit archive_mode discards_wal max_clients max_prepared "
    "limited_roles shared_storage read_only read_only_source patroni port database",
    """SELECT current_setting('server_version_num')::int AS version,
    (SELECT extversion FROM pg_extension WHERE extname = 'citus') AS citus, current_setting('cluster_name') AS name,
    current_setting('port') AS port, current_database() AS database,
    current_setting('synchronous_standby_names') AS sync_names, current_setting('synchronous_commit') AS sync_commit,
    current_setting('archive_mode') AS archive_mode,
    current_setting('archive_command') ~ '^ *((/usr)?/bin/true|true|:|exit 0|cd [.]) *$' AS discards_wal,
    current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
        - coalesce(current_setting('reserved_connections', true)::int, 0) AS max_clients,
    current_setting('max_prepared_transactions')::int AS max_prepared,
    (SELECT count(*) FROM pg_roles WHERE rolconnlimit > 1 AND rolname <> current_user) AS limited_roles,
    EXISTS (SELECT FROM pg_proc WHERE proname = 'aurora_version') AS shared_storage,
    current_setting('default_transaction_read_only')::bool AS read_only,
    max(CASE WHEN sourcefile ~ 'postgresql[.]auto[.]conf$' THEN 'ALTER SYSTEM' ELSE source END)
        FILTER (WHERE name = 'default_transaction_read_only') AS read_only_source,
    bool_or(sourcefile ~ '[.]base[.]conf$') OR 4 = count(*) FILTER (WHERE source = 'command line'
        AND name IN ('cluster_name', 'hot_standby', 'track_commit_timestamp', 'wal_log_hints')) AS patroni
    FROM pg_settings""",
)
IDENTITY = _query("identity", "system_id", "SELECT system_identifier AS system_id FROM pg_control_system()")
TIMELINE = _query(
    "timeline", "timeline", "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int AS timeline"
)
# primary_conninfo can hold a password, so only a host and a port leave the server. Quoted values that could hide a
# look-alike are removed first.
STANDBY_SETTINGS = _query(
    "standby_settings",
    "from_archive apply_delay receiver_timeout slot_name upstream_host upstream_port",
    r"""SELECT current_setting('primary_conninfo') = '' AND current_setting('restore_command') <> '' AS from_archive,
    extract(epoch FROM current_setting('recovery_min_apply_delay')::interval) AS apply_delay,
    extract(epoch FROM current_setting('wal_receiver_timeout')::interval) AS receiver_timeout,
    current_setting('primary_slot_name') AS slot_name,
    substring(c FROM '(?:^| )host=''?([[:alnum:]_.:-]+)''?(?: |$)') AS upstream_host,
    substring(c FROM '(?:^| )port=''?([0-9]+)''?(?: |$)') AS upstream_port
    FROM regexp_replace(current_setting('primary_conninfo'), 'password *= *(''([^''\\]|\\.)*''|([^ \\]|\\.)*)', '', 'g')
    c""",
)

# Every `sizes_interval`, on primaries.

# Vacuum and ANALYZE commit once for each table. With very many tables, counting those would cost too much.
WORK = _query(
    "work",
    "xact_commit xact_rollback maintenance",
    """SELECT xact_commit, xact_rollback, CASE WHEN (SELECT reltuples FROM pg_class WHERE oid = 1259) < 100000 THEN
    (SELECT sum(pg_stat_get_vacuum_count(oid) + pg_stat_get_autovacuum_count(oid) + pg_stat_get_analyze_count(oid)
        + pg_stat_get_autoanalyze_count(oid)) FROM pg_class WHERE relkind IN ('r', 'm', 't')) END AS maintenance
    FROM pg_stat_database WHERE datname = current_database()""",
    slow=True,
)
IDS = _query(
    "ids",
    "xid_database xid_age multixact_database multixact_age holder_kind holder holder_age",
    """SELECT x.*, m.*, h.* FROM
    (SELECT datname AS xid_database, age(datfrozenxid) AS xid_age FROM pg_database WHERE datconnlimit <> -2
        ORDER BY 2 DESC, datistemplate LIMIT 1) x,
    (SELECT datname AS multixact_database, mxid_age(datminmxid) AS multixact_age FROM pg_database
        WHERE datconnlimit <> -2 ORDER BY 2 DESC, datistemplate LIMIT 1) m
    LEFT JOIN (SELECT 'prepared transaction' AS holder_kind, gid AS holder, age(transaction) AS holder_age
            FROM pg_prepared_xacts
        UNION ALL SELECT 'slot', slot_name::text, greatest(age(xmin), age(catalog_xmin)) FROM pg_replication_slots
        UNION ALL SELECT 'session', pid::text, greatest(age(backend_xmin), age(backend_xid)) FROM pg_stat_activity
        ORDER BY 3 DESC NULLS LAST LIMIT 1) h ON true""",
    slow=True,
)
# A sequence ends where it does, or where the column that owns it does. Reading one takes a place in the lock table,
# so only the 500 busiest are read, of those that are narrow enough to run out and belong to no extension.
SEQUENCES = _query(
    "sequences",
    "name used_ratio values_left unreadable",
    """WITH narrow AS (SELECT s.seqrelid, s.seqstart, s.seqincrement, e.last_allowed,
        has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') AS readable
        FROM pg_sequence s JOIN pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't' AND c.relnamespace <> 11
            AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 1259 AND deptype = 'e')
        LEFT JOIN pg_depend d ON d.classid = 1259 AND d.objid = s.seqrelid AND d.refclassid = 1259
            AND d.deptype IN ('a', 'i')
        LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid,
        LATERAL (SELECT CASE a.atttypid WHEN 21 THEN 32767 WHEN 23 THEN 2147483647 END AS widest) t,
        LATERAL (SELECT (CASE WHEN s.seqincrement > 0 THEN least(s.seqmax, t.widest)
            ELSE greatest(s.seqmin, -t.widest) END)::numeric AS last_allowed) e
        WHERE NOT s.seqcycle AND abs(e.last_allowed - s.seqstart) BETWEEN 1 AND 1e12),
    busiest AS (SELECT * FROM narrow WHERE readable ORDER BY pg_stat_get_blocks_fetched(seqrelid) DESC LIMIT 500),
    fullest AS (SELECT seqrelid::regclass::text AS name, (v - seqstart) / (last_allowed - seqstart) AS used_ratio,
        floor((last_allowed - v) / seqincrement) AS values_left
        FROM busiest, LATERAL (SELECT pg_sequence_last_value(seqrelid)::numeric AS v OFFSET 0) l WHERE v IS NOT NULL
        ORDER BY 2 DESC LIMIT 5)
    SELECT * FROM (SELECT count(*) AS unreadable FROM narrow WHERE NOT readable) u LEFT JOIN fullest ON true
    ORDER BY used_ratio DESC""",
    slow=True,
)
# Tables that are partitioned by one date or timestamp and have no default, less the shards of Citus. The bounds stay
# on the server. Given the table's oid instead of 0, pg_get_expr would wait behind DDL.
PARTITION_ENDS = _query(
    "partition_ends",
    "name seconds_left width lapsed_seconds",
    """WITH bounds AS (SELECT p.partrelid,
        coalesce(substring(b FROM 'FROM [(]''([^'']+)'''), '-infinity')::timestamptz AS low,
        coalesce(substring(b FROM 'TO [(]''([^'']+)'''), 'infinity')::timestamptz AS high
        FROM pg_partitioned_table p
        JOIN pg_class t ON t.oid = p.partrelid AND NOT t.relispartition AND t.relname !~ '_[0-9]{6,18}$'
        JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
        JOIN pg_inherits i ON i.inhparent = p.partrelid JOIN pg_class c ON c.oid = i.inhrelid,
        pg_get_expr(c.relpartbound, 0) b
        WHERE p.partstrat = 'r' AND p.partnatts = 1 AND p.partdefid = 0 AND a.atttypid IN (1082, 1114, 1184)),
    runs AS (SELECT *, high IS DISTINCT FROM lead(low) OVER (PARTITION BY partrelid ORDER BY low) AS before_gap
        FROM bounds)
    SELECT * FROM (SELECT partrelid::regclass::text AS name, CASE WHEN bool_or(low <= now() AND now() < high)
        THEN extract(epoch FROM min(high) FILTER (WHERE before_gap AND high > now())) - extract(epoch FROM now())
        ELSE 0 END AS seconds_left,
    (array_agg(extract(epoch FROM high) - extract(epoch FROM low) ORDER BY low DESC))[1] AS width,
    greatest(extract(epoch FROM now()) - extract(epoch FROM max(high)), 0) AS lapsed_seconds
    FROM runs GROUP BY partrelid HAVING min(low) <= now()) ends
    ORDER BY seconds_left + lapsed_seconds, name LIMIT 100""",
    slow=True,
)
# A server that archives keeps the history file of its latest base backup.
BACKUP = _query(
    "backup",
    "age",
    "SELECT extract(epoch FROM now() - max(modification)) AS age FROM pg_ls_waldir() WHERE name ~ '[.]backup$'",
    slow=True,
)
