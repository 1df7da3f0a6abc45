"""The next step on Picodata, where it differs from a check's own. Lua runs in `picodata admin`, after \\lua."""

_JOIN = "with the same cluster name and tier, an empty instance_dir and a live peer"

REMEDIES = {
    "ReplicasetOffline": "Start {members} on its own instance_dir; one member is enough.",
    "InstanceOffline": "Start {instance_name} on its own instance_dir, or `picodata expel` it if it is gone for good.",
    "ReplicasetReadOnly": "Start the master of {replicaset} if it is down: with a Raft leader, failover takes 30 s. "
    "Otherwise, as admin: UPDATE _pico_replicaset SET target_master_name = '<live member>' "
    "WHERE name = {replicaset:sql};",
    "MultipleMasters": "As admin: UPDATE _pico_replicaset SET target_config_version = target_config_version + 1 "
    "WHERE name = {replicaset:sql};",
    "ReplicationBroken": "Restart the replica, and do not stop its master first. If it has diverged, stop it, expel "
    "it, and start a new instance in its place.",
    "OperationStuck:ddl": "Bring back the master that is down, and it completes.",
    "OperationStuck:weight": "As admin: UPDATE _pico_tier SET target_vshard_config_version = "
    "target_vshard_config_version + 1;",
    "InstanceCountNotMultiple": f"Start {{missing:count}} more in tier {{tier}}, {_JOIN}.",
    "TierNotBootstrapped": f"Complete one replicaset of tier {{tier}}: start more instances {_JOIN}.",
    "BucketsMissing": "In Lua on the master that has their rows: require('vshard').storage.bucket_force_create(<id>); "
    "the runbook shows how to find the ids.",
    "BucketsDuplicated": "Drop the empty copy with bucket_force_drop, as the runbook shows.",
    "RebalanceStuck": "In Lua on every instance of tier {tier}: "
    "local s = require('vshard').storage s.rebalancer_enable() s.rebalancer_wakeup();",
    "RouterStale": "Send no writes through {instance_name} until it has caught up, or in Lua on it: "
    "pico.router[{tier:lua}]:_route_map_clear();",
    "MemoryHigh": "Raise instance.memtx.memory on each member of {replicaset} and restart them one at a time; "
    "or at once, in Lua: box.cfg{{memtx_memory = <bytes>}};",
}
