"""The next step for a finding, in PostgreSQL's terms."""

from collections.abc import Mapping

ANY_LAYOUT: Mapping[str, str] = {
    "ReplicasetReadOnly": "Start the primary of {replicaset}. If it is lost, make sure that it stays down, run "
    "SELECT pg_promote() on a standby ({members}), and route writes to that.",
    "MultipleMasters": "Stop the former primary, which is the one on the lower timeline, and route writes to the "
    "other. Save any rows that only it has, then clone it again as a standby.",
    "InstanceOffline": "Start {instance_name}. If it is a standby and gone for good, drop its replication slot on the "
    "primary, and take it out of synchronous_standby_names.",
    "ReplicationBroken": "Read the log of {members}. Correct primary_conninfo there, or clone it again with "
    "pg_basebackup if the WAL that it needs is gone.",
    "ReplicationLag": "If its replay is paused, run SELECT pg_wal_replay_resume() on {instance_name}. Otherwise look "
    "at its disk, and for long queries that hold replay back. If it is delayed on purpose, add its address.",
    "SyncReplicaMissing": "Start the standby of {instance_name}. Or, accepting that a failover can lose commits, run "
    "ALTER SYSTEM SET synchronous_standby_names = '' and SELECT pg_reload_conf() there.",
    "ArchiveFailing": "Read the log of {instance_name} for the archiver's error; a command that hangs logs none. "
    "Repair the archive or archive_command, and reload: the backlog drains by itself.",
    "SlotRetainsWal": "Start whatever reads {slot}. If that is gone for good, run "
    "SELECT pg_drop_replication_slot({slot:sql}) on {instance_name}.",
    "InDoubtTransactions:foreign": "Ask the application for its decision. Then, in database {database} on "
    "{instance_name}, run COMMIT PREPARED {gid:sql} or ROLLBACK PREPARED {gid:sql}.",
}

PLAIN: Mapping[str, str] = {
    "MultipleMasters": f"{ANY_LAYOUT['MultipleMasters']} But if they are different shards that were cloned from one "
    "backup, name them under replicasets in the config.",
}

FDW: Mapping[str, str] = {
    "BucketsMissing": "Restore each missing table on its shard, or correct the foreign table's table_name option.",
    "RebalanceStuck": "Nothing moves partitions by itself. Move some by hand, or give the shares that you intend "
    "under weights in the config.",
    "BucketsUnbalanced": "Move partitions by hand, or give the shares that you intend under weights in the config.",
    "DataSkew:buckets": "Move partitions by hand, or give the shares that you intend under weights in the config.",
    "MetadataOutOfSync": "Make sure that the former primary stays down. Then, on the coordinator, point the foreign "
    "server {replicaset} at {instance_name} with ALTER SERVER ... OPTIONS (SET host ..., SET port ...).",
}

OPENTENBASE: Mapping[str, str] = {
    "InDoubtTransactions:unknown": "With the pg_clean extension on a coordinator, pg_clean_check_txn() gives the "
    "verdict and pg_clean_execute() applies it.",
    "TransactionManagerDown": "Start the GTM, or promote its standby.",
}

_RECOVER = "Run SELECT recover_prepared_transactions() on {origin}, and check citus.recover_2pc_interval there."
_RESYNC = "Run SELECT start_metadata_sync_to_node(host, port) on the coordinator, for {instance_name}."
_START = "No rebalance is running, and none starts by itself. Run SELECT citus_rebalance_start() on the coordinator."
_CITUS: Mapping[str, str] = {
    "InDoubtTransactions:commit": _RECOVER,
    "InDoubtTransactions:rollback": _RECOVER,
    "InDoubtTransactions:unknown": "Bring back the primary of the group that began it, whose id follows citus_ in the "
    "name, and run SELECT recover_prepared_transactions() there, in database {database}. Do not guess.",
    "MetadataOutOfSync": _RESYNC,
    "MetadataOutOfSync:primary": "Make sure that the former primary stays down. Then, on the coordinator, point the "
    "primary row of {replicaset} at {instance_name} with citus_update_node().",
    "BucketsMissing": "Restore each missing shard on its worker, with citus.enable_manual_changes_to_shards on.",
    "BucketsDuplicated:stray": "Check each against pg_dist_placement, then drop the stray copy on its worker, with "
    "citus.enable_manual_changes_to_shards on.",
    "DataSkew:key": "Find the largest shard of {table}, and the tenant that fills it. isolate_tenant_to_new_shard() "
    "gives that tenant a shard of its own, which citus_move_shard_placement() can then move.",
}


def citus(*, job_open: bool, job_failing: bool, at_rest: bool) -> Mapping[str, str]:
    if at_rest:
        by_hand = (
            "A rebalance would move nothing: the shards are too few or too unequal. Split the largest with "
            "citus_split_shard_by_split_points(), or move some with citus_move_shard_placement()."
        )
        return {**_CITUS, "DataSkew:buckets": by_hand}
    if not job_open:
        return {**_CITUS, "RebalanceStuck": _START, "BucketsUnbalanced": _START, "DataSkew:buckets": _START}
    if job_failing:
        stuck = (
            "Its tasks fail and are retried: pg_dist_background_task has the error. Run citus_rebalance_stop(), "
            "repair the cause, CALL citus_cleanup_orphaned_resources(), and start it again."
        )
    else:
        stuck = (
            "A move waits for every older transaction on its source. Look for one there, prepared or open, and end it."
        )
    return {**_CITUS, "RebalanceStuck": stuck}
