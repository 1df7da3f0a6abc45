# One fault, one page. Put your own pager and chat under `receivers`; docs/alerting.md shows how.
templates:
  - shardwatch.tmpl

route:
  receiver: ticket
  # `job` and `namespace` keep apart two clusters of one name. Add any other label that does, here and under `equal`.
  group_by: [cluster_name, job, namespace, severity]
  group_wait: 90s # long enough for a warning's cause to arrive and hide it
  group_interval: 5m
  repeat_interval: 1d
  routes:
    - matchers: [alertname = "ShardwatchWatchdog"]
      receiver: heartbeat
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    - matchers: [severity = "critical"]
      receiver: page
      group_wait: 2s
      group_interval: 30s # long enough for most effects to end with their cause
      repeat_interval: 4h
      routes:
        # Partial results follow within 30 s, so this never waits for the turn of an earlier page.
        - matchers: [alertname = "ShardwatchReplicasetOffline"]
          group_interval: 5s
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

# A cause hides its effects, within its own cluster. An effect that outlasts its cause then notifies by itself.
inhibit_rules:
  # A cluster that cannot be read has no instance that can.
  - source_matchers:
      - alertname = "ShardwatchClusterUnreachable"
    target_matchers:
      - alertname =~ "Shardwatch(InstanceUnreachable|MonitoringIncomplete)"
    equal: &cluster [cluster_name, job, namespace]

  # A replicaset that is down explains its members, its tier's scans and rebalance, and a Raft group short of voters.
  - source_matchers:
      - alertname = "ShardwatchReplicasetOffline"
    target_matchers:
      - alertname =~ "Shardwatch(InstanceOffline|InstanceUnreachable|RaftNoLeader|RaftQuorumAtRisk)"
    equal: &replicaset [cluster_name, job, namespace, tier, replicaset]
  - source_matchers:
      - alertname = "ShardwatchReplicasetOffline"
      - severity = "critical"
    target_matchers:
      - alertname =~ "Shardwatch(PartialResults|RebalanceStuck)"
    equal: &tier [cluster_name, job, namespace, tier]
  - source_matchers:
      - alertname = "ShardwatchReplicasetOffline"
      - severity = "critical"
    target_matchers:
      - alertname =~ "Shardwatch(RaftNoLeader|RaftQuorumAtRisk|OperationStuck)"
      - replicaset = ""
    equal: *cluster

  # Without a leader nothing fails over, and a restarted instance serves no SQL.
  # Picodata has one Raft group, and vshard one for each replicaset.
  - source_matchers:
      - alertname = "ShardwatchRaftNoLeader"
      - replicaset = ""
    target_matchers:
      - alertname =~ "Shardwatch(ReplicasetReadOnly|InstanceOffline|InstanceUnreachable|MonitoringIncomplete|RaftQuorumAtRisk|RaftApplyLag|OperationStuck)"
    equal: *cluster
  - source_matchers:
      - alertname = "ShardwatchRaftNoLeader"
      - replicaset != ""
    target_matchers:
      - alertname =~ "Shardwatch(ReplicasetReadOnly|InstanceOffline|RaftQuorumAtRisk)"
    equal: *replicaset

  # A replicaset with no master, or two, or with commits that hang: the page names the member at fault.
  - source_matchers:
      - alertname =~ "Shardwatch(ReplicasetReadOnly|MultipleMasters|SyncReplicaMissing)"
    target_matchers:
      - alertname =~ "Shardwatch(InstanceOffline|RaftQuorumAtRisk|ReplicationBroken|ReplicationLag|MetadataOutOfSync|SlotRetainsWal)"
    equal: *replicaset
  - source_matchers:
      - alertname = "ShardwatchReplicasetReadOnly"
    target_matchers:
      - alertname = "ShardwatchRebalanceStuck"
    equal: *tier
  - source_matchers:
      - alertname = "ShardwatchReplicasetReadOnly"
    target_matchers:
      - alertname =~ "Shardwatch(RaftQuorumAtRisk|OperationStuck)"
      - replicaset = ""
    equal: *cluster

  # A promoted standby no longer confirms commits, and a commit that hangs stays prepared on other shards.
  - source_matchers:
      - alertname = "ShardwatchMultipleMasters"
    target_matchers:
      - alertname = "ShardwatchSyncReplicaMissing"
    equal: *replicaset
  - source_matchers:
      - alertname = "ShardwatchSyncReplicaMissing"
    target_matchers:
      - alertname = "ShardwatchInDoubtTransactions"
    equal: *cluster

  # A member that is down or cut off falls behind, and its slot fills.
  - source_matchers:
      - alertname = "ShardwatchReplicationBroken"
    target_matchers:
      - alertname =~ "Shardwatch(ReplicationLag|BucketReplicasDisagree|SlotRetainsWal)"
    equal: *replicaset
  - source_matchers:
      - alertname = "ShardwatchInstanceOffline"
    target_matchers:
      - alertname = "ShardwatchSlotRetainsWal"
    equal: *replicaset

  # A tier is bootstrapped once its first replicaset is complete.
  - source_matchers:
      - alertname = "ShardwatchTierNotBootstrapped"
    target_matchers:
      - alertname =~ "Shardwatch(InstanceCountNotMultiple|ReplicasetIncomplete|ReplicasetZeroWeight)"
    equal: *tier

  # Buckets that do not add up confuse the routers and stop the rebalancer.
  - source_matchers:
      - alertname = "ShardwatchBucketCountMismatch"
    target_matchers:
      - alertname =~ "Shardwatch(BucketsMissing|RouterStale|RebalanceStuck)"
    equal: *tier
  - source_matchers:
      - alertname =~ "Shardwatch(BucketsMissing|BucketsDuplicated)"
      - severity = "critical"
    target_matchers:
      - alertname =~ "Shardwatch(RouterStale|RebalanceStuck)"
    equal: *tier
  - source_matchers:
      - alertname = "ShardwatchBucketsMissing"
    target_matchers:
      - alertname = "ShardwatchBucketsDuplicated"
      - severity = "warning"
    equal: *tier

  # Data and load follow the buckets.
  - source_matchers:
      - alertname = "ShardwatchRebalanceStuck"
    target_matchers:
      - alertname =~ "Shardwatch(BucketsUnbalanced|DataSkew|LoadSkew)"
    equal: *tier

  # Misplaced rows are the skew, and the outcome of the unsafe writes.
  - source_matchers:
      - alertname = "ShardwatchRowsMisplaced"
    target_matchers:
      - alertname =~ "Shardwatch(DataSkew|WritesDuringStaleRouting)"
    equal: *tier
  - source_matchers:
      - alertname = "ShardwatchRowsMisplaced"
    target_matchers:
      - alertname = "ShardwatchTableSkew"
    equal: [cluster_name, job, namespace, tier, table]

  # Members of a replicaset hold the same data, so they fill together.
  - source_matchers:
      - alertname = "ShardwatchMemoryHigh"
      - severity = "critical"
    target_matchers:
      - alertname = "ShardwatchMemoryHigh"
      - severity = "warning"
    equal: *replicaset
  - source_matchers:
      - alertname = "ShardwatchMemoryHigh"
    target_matchers:
      - alertname = "ShardwatchMemoryFullSoon"
    equal: *replicaset
