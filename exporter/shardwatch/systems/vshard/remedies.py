"""vshard's own next steps, by check and variant. The runbooks have them at length.

We cannot tell whether Cartridge or a failover coordinator is about to act, so no step here makes a master by hand.
"""

from shardwatch.systems.vshard import commands

_FAILOVER = "Change a master only through what manages your cluster: Cartridge, a coordinator or the config."
_SAME_CONFIG = "Give it the same sharding config as the storages."
_HUNG = "One that runs and does not answer is busy in Lua, or has reached net_msg_max: read its log."

# No instance misses a router, so one that is down is only ever found unreachable.
ROUTER_IS_DOWN = {"InstanceUnreachable": "This router is down, and its clients fail. Start {instance_name}."}

REMEDIES = {
    "ReplicasetOffline": f"Start {{members}}, on the same data. {_HUNG}",
    "ReplicasetReadOnly": f"If its master is down, start it. If it runs, {commands.SHOW_ROLE} there says why it is "
    f"read-only. {_FAILOVER}",
    "MultipleMasters": "Find out which member Cartridge, your coordinator or the config means to be master of "
    "{replicaset}, and apply that on all of its members and on every router.",
    "InstanceOffline": f"Start {{instance_name}}, or take it out of the config if it is gone for good. {_HUNG}",
    "InstanceUnreachable": "If it is a router, see that it runs and is not hung: no other instance would miss it. "
    "Else open the way to that address, or give the one that works under address_map in the config.",
    "ReplicationBroken": f"Read the upstream's message in {commands.SHOW_LINKS} on {{members}}, and remove the cause. "
    "Keep the master running, and keep the replica's data until you have read the runbook.",
    "RaftNoLeader": "Start the members of {replicaset} that are down, on their own data. If most of them run, see "
    "that one has election_mode 'candidate'.",
    "WritesRefused:disabled": f"Find out who disabled it and why. If that is over, run {commands.ENABLE_STORAGE} on "
    "{instance_name}.",
    "WritesRefused:not_configured": "Read the log of {instance_name} for why its application did not start.",
    "WritesRefused:not_master": f"Apply the current sharding config on {{instance_name}}. {_FAILOVER}",
    "WritesRefused:queue_unclaimed": "Make sure that {instance_name} is meant to be the master of {replicaset}. "
    f"Then run {commands.CLAIM_QUEUE} there.",
    "WritesRefused:no_crud": "Give {replicaset} the crud-storage role, as the other replicasets have.",
    "WritesRefused:vinyl_full": "Read the log of {instance_name} for why its dumps fail, and look at the disk of its "
    "vinyl_dir. Writes go on by themselves once a dump succeeds.",
    "TierNotBootstrapped": "If tier {tier} is new, bootstrap it as the runbook shows. If it held data, its storages "
    "have started on empty folders: stop them, and find their data.",
    "BucketsMissing": "See that no replicaset was dropped from the config or started on an empty folder, and that "
    "bucket_count was not raised. Otherwise, the runbook shows how to restore a bucket where its rows are.",
    "BucketsDuplicated": "Stop writes to those buckets. Then compare the two copies as the runbook shows.",
    "BucketCountMismatch": "Stop writes through the instances that differ. Set bucket_count in their config to the "
    "count that the storages were bootstrapped with, and restart them.",
    "BucketsUnwritable": f"See that both masters run. {commands.SHOW_BUCKET_REFS} on the sender shows whether a "
    "request still holds the bucket. Do not edit _bucket.",
    "RebalanceStuck": "See that every storage runs, and has the same config and the same spaces. Then read the logs "
    "of the masters, which name each move that fails.",
    "RebalanceStuck:off": "Find out who switched it off and why, before you switch it on as the runbook shows.",
    "DrainBlocked:pinned": f"Find out why they were pinned. If they may move, run {commands.UNPIN_BUCKETS} on the "
    f"master of {{replicaset}}, and then {commands.WAKE_REBALANCER} on every master.",
    "DrainBlocked:locked": "If its buckets may move, remove lock from {replicaset} in the config of every storage.",
    "RouterFailing:disabled": f"Find out who disabled it and why. If that is over, run {commands.ENABLE_ROUTER} on "
    "{instance_name}.",
    "RouterFailing:not_configured": "Read the log of {instance_name} for why its application did not start.",
    "RouterFailing:lacks_replicaset": _SAME_CONFIG,
    "RouterFailing:old_master": _SAME_CONFIG,
    "RouterFailing:denied": "On those masters, give the user of the sharding config its right to call vshard again.",
    "RouterFailing:cut_off": "Take {instance_name} out of the load balancer. Then compare its network, and the "
    "addresses and password in its config, with a working router's.",
    "RouterFailing:no_owner": "See whether that replicaset was started on an empty folder. If so, stop it and find its "
    "data. Do not bootstrap it.",
    "RouterStale": f"Run {commands.WAKE_DISCOVERY} on {{instance_name}}. If it stays behind, read its log.",
    "ShardIndexMissing": "If {table} is meant to be sharded, give it the shard index on every master before the next "
    "rebalance, as the runbook shows. If not, leave it out under tables in the config.",
    "MemoryHigh": f"If their hosts have the room, run {commands.RAISE_MEMORY} on every member of {{replicaset}}, "
    "replicas first, and put the new value in the config. Or add a replicaset.",
    "SchemaDrift": "Run the migration on the master of each replicaset that missed it.",
    "ConfigDrift": "Apply one sharding config on every storage and router.",
    "Switchover": "Make {candidate} the master of {replicaset} through Cartridge, your coordinator or the config of "
    "every storage and router.",
    "Drain": "Set the weight of {replicaset} to 0 in the config of every storage.",
}
