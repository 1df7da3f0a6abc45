# One fault, one page. Put your own pager and chat under `receivers`: receivers.yml has examples.
templates:
  - shardwatch.tmpl

route:
  receiver: ticket
  # `job` and `namespace` keep apart two clusters of one name. Add any other label that does, here and under `equal`.
  group_by: [cluster_name, job, namespace, alertname, severity]
  group_wait: 90s # long enough for a warning's cause to arrive and hide it
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [alertname = "ShardwatchWatchdog"]
      receiver: heartbeat
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    - matchers: [severity = "critical"]
      receiver: page
      group_by: [cluster_name, job, namespace, alertname, severity, tier, replicaset]
      group_wait: 5s
      # Prometheus repeats a resolved alert every minute. With a shorter interval, a group of several alerts would
      # take each repeat for news, and page again.
      group_interval: 90s
      repeat_interval: 4h
      routes:
        - matchers: [alertname = "ShardwatchReplicasetOffline"]
          group_wait: 1s
          group_interval: 5s
        # Each of these is alone in its group.
        - matchers: [instance_name = "", table = ""]
          group_interval: 30s # long enough for most effects to end with their cause
    - matchers: [severity = "info"]
      receiver: nobody

receivers:
  - name: page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket
  - name: heartbeat # add a service that pages when this stops arriving
  - name: nobody

# A cause hides its effects, within its own cluster.
inhibit_rules:
  - source_matchers: [alertname = "ShardwatchBucketCountMismatch"]
    target_matchers: [alertname =~ "Shardwatch(BucketsMissing|RebalanceStuck|RouterStale)"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchBucketsDuplicated", severity = "critical"]
    target_matchers: [alertname = "ShardwatchBucketsDuplicated", severity = "warning"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchBucketsDuplicated", severity = "critical"]
    target_matchers: [alertname =~ "Shardwatch(RebalanceStuck|RouterStale)"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchBucketsMissing"]
    target_matchers: [alertname = "ShardwatchBucketsDuplicated", severity = "warning"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchBucketsMissing"]
    target_matchers: [alertname =~ "Shardwatch(RebalanceStuck|RouterStale)"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchClusterUnreachable"]
    target_matchers: [alertname =~ "Shardwatch(InstanceUnreachable|MonitoringIncomplete)"]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchInstanceOffline"]
    target_matchers: [alertname = "ShardwatchSlotRetainsWal"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchMemoryHigh", severity = "critical"]
    target_matchers: [alertname = "ShardwatchMemoryHigh", severity = "warning"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchMemoryHigh", severity = "critical"]
    target_matchers: [alertname = "ShardwatchMemoryHigh", severity = "warning"]
    equal: [cluster_name, job, namespace, tier, replicaset, instance_name]
  - source_matchers: [alertname = "ShardwatchMultipleMasters"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk", replicaset != ""]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchMultipleMasters"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk", replicaset = ""]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchMultipleMasters"]
    target_matchers: [alertname =~ "Shardwatch(InstanceOffline|MetadataOutOfSync|ReplicationBroken|ReplicationLag|SlotRetainsWal|SyncReplicaMissing)"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchRaftNoLeader"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchRaftNoLeader"]
    target_matchers: [alertname =~ "Shardwatch(MonitoringIncomplete|OperationStuck)"]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchRaftNoLeader", replicaset != ""]
    target_matchers: [alertname =~ "Shardwatch(InstanceOffline|InstanceUnreachable|RaftApplyLag|ReplicasetReadOnly)"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchRaftNoLeader", replicaset = ""]
    target_matchers: [alertname =~ "Shardwatch(InstanceOffline|InstanceUnreachable|RaftApplyLag|ReplicasetReadOnly)"]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchRebalanceStuck"]
    target_matchers: [alertname =~ "Shardwatch(BucketsUnbalanced|DataSkew|LoadSkew)"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchReplicasetOffline"]
    target_matchers: [alertname =~ "Shardwatch(InstanceOffline|InstanceUnreachable)"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchReplicasetOffline", severity = "critical"]
    target_matchers: [alertname = "ShardwatchOperationStuck"]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchReplicasetOffline", severity = "critical"]
    target_matchers: [alertname = "ShardwatchReplicasetOffline", severity = "warning"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchReplicasetOffline", severity = "critical"]
    target_matchers: [alertname =~ "Shardwatch(PartialResults|RebalanceStuck)"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchReplicasetOffline", severity = "critical"]
    target_matchers: [alertname =~ "Shardwatch(RaftNoLeader|RaftQuorumAtRisk)", replicaset != ""]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchReplicasetOffline", severity = "critical"]
    target_matchers: [alertname =~ "Shardwatch(RaftNoLeader|RaftQuorumAtRisk)", replicaset = ""]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchReplicasetReadOnly"]
    target_matchers: [alertname = "ShardwatchOperationStuck"]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchReplicasetReadOnly"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk", replicaset != ""]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchReplicasetReadOnly"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk", replicaset = ""]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchReplicasetReadOnly"]
    target_matchers: [alertname = "ShardwatchRebalanceStuck"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchReplicasetReadOnly"]
    target_matchers: [alertname =~ "Shardwatch(InstanceOffline|MetadataOutOfSync|ReplicationBroken|ReplicationLag|SlotRetainsWal)"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchReplicasetZeroWeight", severity = "warning"]
    target_matchers: [alertname = "ShardwatchReplicasetZeroWeight", severity = "info"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchReplicationBroken"]
    target_matchers: [alertname =~ "Shardwatch(BucketReplicasDisagree|ReplicationLag|SlotRetainsWal)"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchRowsMisplaced"]
    target_matchers: [alertname = "ShardwatchTableSkew"]
    equal: [cluster_name, job, namespace, tier, table]
  - source_matchers: [alertname = "ShardwatchRowsMisplaced"]
    target_matchers: [alertname =~ "Shardwatch(DataSkew|WritesDuringStaleRouting)"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchSyncReplicaMissing"]
    target_matchers: [alertname = "ShardwatchInDoubtTransactions"]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchSyncReplicaMissing"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk", replicaset != ""]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchSyncReplicaMissing"]
    target_matchers: [alertname = "ShardwatchRaftQuorumAtRisk", replicaset = ""]
    equal: [cluster_name, job, namespace]
  - source_matchers: [alertname = "ShardwatchSyncReplicaMissing"]
    target_matchers: [alertname =~ "Shardwatch(InstanceOffline|MetadataOutOfSync|ReplicationBroken|ReplicationLag|SlotRetainsWal)"]
    equal: [cluster_name, job, namespace, tier, replicaset]
  - source_matchers: [alertname = "ShardwatchTierNotBootstrapped"]
    target_matchers: [alertname = "ShardwatchReplicasetZeroWeight", severity = "info"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchTierNotBootstrapped"]
    target_matchers: [alertname = "ShardwatchReplicasetZeroWeight", severity = "warning"]
    equal: [cluster_name, job, namespace, tier]
  - source_matchers: [alertname = "ShardwatchTierNotBootstrapped"]
    target_matchers: [alertname =~ "Shardwatch(InstanceCountNotMultiple|ReplicasetIncomplete)"]
    equal: [cluster_name, job, namespace, tier]
