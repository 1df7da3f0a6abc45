"""What we tell the operator of a PostgreSQL server to run. tests/postgres/test_live_*.py run each as it is printed."""

from shardwatch.advice import Command

# Primaries and standbys

IS_STANDBY = Command("is_standby", "sql", "SELECT pg_is_in_recovery()")
SHOW_TIMELINE = Command("show_timeline", "sql", "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8) AS timeline")
SHOW_RECEIVED = Command(
    "show_received", "sql", "SELECT greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) AS received"
)
SHOW_STANDBYS = Command(
    "show_standbys",
    "sql",
    "SELECT application_name, client_addr, state, sync_state, flush_lsn FROM pg_stat_replication",
)
SHOW_UPSTREAM = Command("show_upstream", "sql", "SELECT status, sender_host, sender_port FROM pg_stat_wal_receiver")
IS_REPLAY_PAUSED = Command("is_replay_paused", "sql", "SELECT pg_is_wal_replay_paused()")
# Replay may have been paused to keep a copy of rows that were deleted by mistake.
RESUME_REPLAY = Command("resume_replay", "sql", "SELECT pg_wal_replay_resume()", destroys_data=True)
PROMOTE = Command("promote", "sql", "SELECT pg_promote()", destroys_data=True)
# It refuses a folder that is not empty, so the old copy is still there afterwards.
CLONE = Command(
    "clone",
    "shell",
    "pg_basebackup --dbname {primary_conninfo:shell} --pgdata {new_folder:shell} --write-recovery-conf "
    "--create-slot --slot {new_slot:shell} --checkpoint fast",
)
RELOAD = Command("reload", "sql", "SELECT pg_reload_conf()")
STOP_WAITING_FOR_STANDBYS = Command(
    "stop_waiting_for_standbys", "sql", "ALTER SYSTEM SET synchronous_standby_names = ''", destroys_data=True
)
WAIT_FOR_STANDBYS = Command("wait_for_standbys", "sql", "ALTER SYSTEM SET synchronous_standby_names = {names:sql}")
ACCEPT = Command("accept", "shell", "shardwatch accept -- {cluster:shell} {replicaset:shell}")

# Slots, the archive and prepared transactions

SHOW_SLOTS = Command(
    "show_slots", "sql", "SELECT slot_name, slot_type, database, active, wal_status FROM pg_replication_slots"
)
DROP_SLOT = Command("drop_slot", "sql", "SELECT pg_drop_replication_slot({slot:sql})", destroys_data=True)
DROP_LOST_SLOT = Command(
    "drop_lost_slot",
    "sql",
    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
    "WHERE slot_name = {slot:sql} AND wal_status = 'lost'",
)
SHOW_ARCHIVER = Command(
    "show_archiver",
    "sql",
    "SELECT current_setting('archive_mode') AS mode, current_setting('archive_command') AS command, "
    "last_archived_time, last_failed_time FROM pg_stat_archiver",
)
SHOW_PREPARED = Command(
    "show_prepared", "sql", "SELECT gid, database, owner, prepared FROM pg_prepared_xacts ORDER BY prepared"
)
COMMIT_PREPARED = Command("commit_prepared", "sql", "COMMIT PREPARED {gid:sql}", destroys_data=True)
ROLLBACK_PREPARED = Command("rollback_prepared", "sql", "ROLLBACK PREPARED {gid:sql}", destroys_data=True)

# A primary that refuses writes

SHOW_READ_ONLY = Command(
    "show_read_only",
    "sql",
    "SELECT setting, source, sourcefile, sourceline FROM pg_settings WHERE name = 'default_transaction_read_only'",
)
ALLOW_WRITES = Command("allow_writes", "sql", "ALTER SYSTEM RESET default_transaction_read_only")
ALLOW_WRITES_IN_DATABASE = Command(
    "allow_writes_in_database",
    "sql",
    "BEGIN READ WRITE; ALTER DATABASE {database:name} RESET default_transaction_read_only; COMMIT",
)

# Connections and locks

SHOW_CLIENTS = Command(
    "show_clients",
    "sql",
    "SELECT usename, application_name, client_addr, state, count(*) FROM pg_stat_activity "
    "WHERE backend_type = 'client backend' GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC",
)
END_IDLE_SESSIONS = Command(
    "end_idle_sessions",
    "sql",
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = {role:sql} AND state = 'idle'",
)
SHOW_SESSION = Command(
    "show_session",
    "sql",
    "SELECT usename, client_addr, xact_start, state, wait_event, query FROM pg_stat_activity WHERE pid = {pid:integer}",
)
# The conditions keep a command that is run late from hitting a session that has moved on.
END_IDLE_TRANSACTION = Command(
    "end_idle_transaction",
    "sql",
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = {pid:integer} AND xact_start = {started:sql} "
    "AND state = 'idle in transaction'",
)
# Cancelling a wait for a synchronous standby would acknowledge a commit that no standby has.
CANCEL_QUERY = Command(
    "cancel_query",
    "sql",
    "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = {pid:integer} AND xact_start = {started:sql} "
    "AND wait_event IS DISTINCT FROM 'SyncRep'",
)

SHOW_LOCK_COUNTS = Command(
    "show_lock_counts", "sql", "SELECT pid, count(*) AS locks FROM pg_locks GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
)

# Damage

SHOW_CHECKSUM_FAILURES = Command(
    "show_checksum_failures", "sql", "SELECT datname, checksum_failures, checksum_last_failure FROM pg_stat_database"
)
RESET_STATISTICS = Command("reset_statistics", "sql", "SELECT pg_stat_reset()")

# Numbers that run out

SHOW_ID_HOLDERS = Command(
    "show_id_holders",
    "sql",
    "SELECT 'prepared' AS kind, gid AS name, age(transaction) FROM pg_prepared_xacts "
    "UNION ALL SELECT 'slot', slot_name::text, greatest(age(xmin), age(catalog_xmin)) FROM pg_replication_slots "
    "UNION ALL SELECT 'session', pid::text, greatest(age(backend_xmin), age(backend_xid)) FROM pg_stat_activity "
    "ORDER BY 3 DESC NULLS LAST LIMIT 5",
)
# Neither FULL nor ANALYZE, which need a transaction id of their own.
VACUUM = Command("vacuum", "shell", "vacuumdb --all")
WIDEN_COLUMN = Command("widen_column", "sql", "ALTER TABLE {table} ALTER COLUMN {column:name} TYPE bigint")
WIDEN_SEQUENCE = Command("widen_sequence", "sql", "ALTER SEQUENCE {sequence} AS bigint")
ADD_PARTITION = Command(
    "add_partition",
    "sql",
    "CREATE TABLE {new_partition} PARTITION OF {table} FOR VALUES FROM ({start:sql}) TO ({end:sql})",
)

# Patroni. patronictl reads the config file that PATRONICTL_CONFIG_FILE names.

PATRONI_LIST = Command("patroni_list", "shell", "patronictl list {scope:shell}")
PATRONI_RESUME = Command("patroni_resume", "shell", "patronictl resume {scope:shell}")
SWITCHOVER = Command("switchover", "shell", "patronictl switchover {scope:shell} --candidate {member:shell} --force")
SWITCHOVER_IN_GROUP = Command(
    "switchover_in_group",
    "shell",
    "patronictl switchover {scope:shell} --group {group:integer} --candidate {member:shell} --force",
)
PATRONI_REINIT = Command(
    "patroni_reinit", "shell", "patronictl reinit {scope:shell} {member:shell} --force", destroys_data=True
)
PATRONI_WAIT_FOR_STANDBYS = Command(
    "patroni_wait_for_standbys", "shell", "patronictl edit-config {scope:shell} --set synchronous_mode=true --force"
)
PATRONI_STOP_WAITING_FOR_STANDBYS = Command(
    "patroni_stop_waiting_for_standbys",
    "shell",
    "patronictl edit-config {scope:shell} --set synchronous_mode_strict=false --force",
    destroys_data=True,
)
