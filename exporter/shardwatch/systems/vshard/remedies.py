"""vshard's own next steps. docs/vshard.md has them at length."""

REMEDIES = {
    "ReplicasetReadOnly": "Start its master. If that is gone and there are no elections, make {members} the master in "
    "the config of every storage and router. If box.info.ro_reason is 'orphan', repair replication first. If "
    "box.info.ro is false, vshard is switched off there: call vshard.storage.enable().",
    "MultipleMasters": "Leave one master of {replicaset} in the config, and apply that config on all of its members "
    "and on every router. Then check box.info.replication for a conflict.",
    "InstanceOffline": "Start {instance_name}, or take it out of the sharding config if it is gone for good.",
    "InstanceUnreachable": "If it is a router, see that it runs: no other instance would miss it. Else open the way "
    "to that address, or give the one that works under address_map in the config.",
    "ReplicationBroken": "Read the upstream's message in box.info.replication on {members}. Remove the cause and "
    "restart the replica, or rebuild it if it has diverged. Do not stop the master first.",
    "RaftNoLeader": "Start the members of {replicaset} that are down, on their own data. If most of them run, see "
    "that one has election_mode 'candidate', or call box.ctl.promote() on the one with the highest vclock.",
    "TierNotBootstrapped": "Call vshard.router.bootstrap() on one router, once every replicaset has a master.",
    "BucketsMissing": "See that no replicaset was dropped from the config and that bucket_count was not raised. Then "
    "find the master that has each bucket's rows, and call vshard.storage.bucket_force_create(id) there.",
    "BucketsDuplicated": "Find both owners with box.space._bucket:get(id) on each master, and copy any rows to the "
    "one that stays. On the other, retire the bucket as docs/vshard.md shows; bucket_force_drop is refused.",
    "BucketCountMismatch": "Stop writes, set bucket_count to the highest id in _bucket in the config of every "
    "instance, and restart those that differed. Rows written through such a router are in the wrong buckets.",
    "RebalanceStuck": "See that every storage runs and that no bucket is lost or doubled, and read the log of the "
    "master of {replicaset}. Then call vshard.storage.rebalancer_enable() and rebalancer_wakeup() on every master.",
    "RouterStale": "Call vshard.router.discovery_set('on') and vshard.router.discovery_wakeup() on {instance_name}, "
    "and see that its config lists every replicaset.",
    "ShardIndexMissing": "On every master, give {table} a non-unique index on its bucket id, named as shard_index "
    "('bucket_id' by default), before the next rebalance.",
    "MemoryHigh": "Raise memtx_memory on every member of {replicaset}, replicas first: box.cfg takes a larger value "
    "without a restart. Or add a replicaset.",
}
