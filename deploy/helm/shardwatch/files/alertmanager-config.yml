# Written by scripts/generate.
route:
  receiver: ticket
  groupBy:
  - cluster_name
  - job
  - namespace
  - alertname
  - severity
  groupWait: 90s
  groupInterval: 5m
  repeatInterval: 24h
  routes:
  - matchers:
    - name: alertname
      matchType: '='
      value: ShardwatchWatchdog
    receiver: heartbeat
    groupWait: 0s
    groupInterval: 1m
    repeatInterval: 1m
  - matchers:
    - name: severity
      matchType: '='
      value: critical
    receiver: page
    groupBy:
    - cluster_name
    - job
    - namespace
    - alertname
    - severity
    - tier
    - replicaset
    groupWait: 5s
    groupInterval: 90s
    repeatInterval: 4h
    routes:
    - matchers:
      - name: alertname
        matchType: '='
        value: ShardwatchReplicasetOffline
      groupWait: 0s
      groupInterval: 5s
    - matchers:
      - name: instance_name
        matchType: '='
        value: ''
      - name: table
        matchType: '='
        value: ''
      groupInterval: 30s
  - matchers:
    - name: severity
      matchType: '='
      value: info
    receiver: nobody
  matchers:
  - name: alertname
    matchType: =~
    value: Shardwatch.+
inhibitRules:
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchAllRoutersDown
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceUnreachable
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketCountMismatch
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(BucketsMissing|RebalanceStuck|RouterStale)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsDuplicated
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsDuplicated
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsDuplicated
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RebalanceStuck|RouterStale)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsMissing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsDuplicated
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsMissing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSchemaDrift
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RebalanceStuck|RouterStale)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsUnwritable
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRebalanceStuck
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchClusterUnreachable
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceUnreachable|MonitoringIncomplete)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConfigDrift
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConfigDrift
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConnectionsExhausted
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConnectionsExhausted
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConnectionsExhausted
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchDrainBlocked
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: info
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInDoubtTransactions
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchLockQueue
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInDoubtTransactions
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRebalanceStuck
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceCountNotMultiple
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetIncomplete
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceCountNotMultiple
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceFlapping
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftLeaderFlapping
  - name: replicaset
    matchType: '!='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceFlapping
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftLeaderFlapping
  - name: replicaset
    matchType: '='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceFlapping
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceFlapping
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceFlapping
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceOffline
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceStalling
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceOffline
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(FailoverWouldLoseData|SlotRetainsWal|SynchronousReplicationOff)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceStalling
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceStalling
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceStalling
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchLockQueue
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConnectionsExhausted
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchLockQueue
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchLockQueue
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConnectionsExhausted
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchLockQueue
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchLockQueue
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryFullSoon
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMultipleMasters
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '!='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMultipleMasters
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMultipleMasters
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMultipleMasters
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMultipleMasters
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(FailoverWouldLoseData|InstanceOffline|MetadataOutOfSync|PatroniNotRunning|ReplicationBroken|ReplicationLag|SlotRetainsWal|StandbysMissing|SyncReplicaMissing|SynchronousReplicationOff)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchNodeLinkFailing
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchNodeLinkFailing
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchPartitionMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchPatroniNoLeader
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|PatroniNotRunning|PatroniStoreLost)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftNoLeader
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftNoLeader
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(MonitoringIncomplete|OperationStuck)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftNoLeader
  - name: replicaset
    matchType: '!='
    value: ''
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|InstanceUnreachable|RaftApplyLag|ReplicasetReadOnly)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftNoLeader
  - name: replicaset
    matchType: '='
    value: ''
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|InstanceUnreachable|RaftApplyLag|ReplicasetReadOnly)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '!='
    value: ''
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceOffline
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '='
    value: ''
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchInstanceOffline
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRebalanceStuck
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(BucketsUnbalanced|DataSkew|LoadSkew)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetIncomplete
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConfigDrift|NodeLinkFailing)
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|InstanceUnreachable|StandbysMissing|SynchronousReplicationOff)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceStalling|WritesRefused)
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsHanging|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchOperationStuck
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(BucketsUnwritable|PartialResults|RebalanceStuck)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConfigDrift|NodeLinkFailing)
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RaftNoLeader|RaftQuorumAtRisk)
  - name: replicaset
    matchType: '!='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetOffline
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RaftNoLeader|RaftQuorumAtRisk)
  - name: replicaset
    matchType: '='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '!='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(BucketsUnwritable|RebalanceStuck)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConfigDrift|NodeLinkFailing)
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConfigDrift|NodeLinkFailing)
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|MetadataOutOfSync|ReplicationBroken|ReplicationLag|RequestsHanging|SlotRetainsWal|StandbysMissing|SynchronousReplicationOff)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetReadOnly
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(OperationStuck|RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: warning
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: info
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicationBroken
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(BucketReplicasDisagree|FailoverWouldLoseData|ReplicationLag|SlotRetainsWal|SynchronousReplicationOff)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicationLag
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchFailoverWouldLoseData
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRequestsHanging
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRouterFailing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConfigDrift
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRouterFailing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchConfigDrift
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRouterFailing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRowsMisplaced
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchTableSkew
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - table
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRowsMisplaced
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(DataSkew|WritesDuringStaleRouting)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRowsMisplaced
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRowsMisplaced
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - table
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSchemaDrift
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSchemaDrift
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSequenceRunningOut
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSequenceRunningOut
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSequenceRunningOut
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchStandbysMissing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSynchronousReplicationOff
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsUnwritable
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|ReplicasetReadOnly|RequestsHanging)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RaftNoLeader|RaftQuorumAtRisk)
  - name: replicaset
    matchType: '!='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RaftNoLeader|RaftQuorumAtRisk)
  - name: replicaset
    matchType: '='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncQuorumLost
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchFailoverWouldLoseData
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '!='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchRaftQuorumAtRisk
  - name: replicaset
    matchType: '='
    value: ''
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConnectionsExhausted|LockQueue)
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConnectionsExhausted|LockQueue)
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InDoubtTransactions|PreparedTransactionsExhausted|RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaMissing
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceOffline|MetadataOutOfSync|ReplicationBroken|ReplicationLag|SlotRetainsWal|StandbysMissing)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaStalled
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchFailoverWouldLoseData
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaStalled
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchPreparedTransactionsExhausted
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaStalled
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConnectionsExhausted|LockQueue)
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchSyncReplicaStalled
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(ConnectionsExhausted|LockQueue)
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchTierNotBootstrapped
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: info
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchTierNotBootstrapped
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchReplicasetZeroWeight
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchTierNotBootstrapped
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(InstanceCountNotMultiple|ReplicasetIncomplete)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchTierNotBootstrapped
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchVersionDrift
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchVersionDrift
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsFailing|RequestsSlow)
  equal:
  - cluster_name
  - job
  - namespace
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  targetMatch:
  - name: alertname
    matchType: =~
    value: Shardwatch(RequestsHanging|TransactionIdsRunningOut)
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchBucketsUnwritable
  equal:
  - cluster_name
  - job
  - namespace
  - tier
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  - name: severity
    matchType: '='
    value: critical
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchMemoryHigh
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
- sourceMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: critical
  targetMatch:
  - name: alertname
    matchType: '='
    value: ShardwatchWritesRefused
  - name: severity
    matchType: '='
    value: warning
  equal:
  - cluster_name
  - job
  - namespace
  - tier
  - replicaset
  - instance_name
