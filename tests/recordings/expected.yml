# The findings that each frame must give, model-labelled from the `truth` that was measured beside it.
# A finding is Check[:severity or label value...]. Any warning or critical one under neither `found` nor `may` is false.
citus/archive-failing:
  - frames: [0, 3, 5]
    ready: true
  - frames: [1]
    may: ArchiveFailing
  - frames: [2, 4]
    found: ArchiveFailing
citus/draining:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight
  - frames: [1]
    ready: false
    found: ReplicasetZeroWeight:info BucketsUnbalanced
    may: DataSkew:buckets RebalanceStuck OperationStuck LoadSkew
  - frames: [2, 3, 4, 5]
    ready: false
    found: ReplicasetZeroWeight:info BucketsUnbalanced
    may: DataSkew:buckets LoadSkew
  - frames: [6]
    found: ReplicasetZeroWeight:info
    may: LoadSkew
    never: BucketsUnbalanced TableSkew
citus/healthy:
  - frames: [0, 1, 2]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew MixedVersions ReplicasShareHost
citus/in-doubt-transaction:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: ReplicasetReadOnly:critical InstanceOffline
    may: InDoubtTransactions
  - frames: [2]
    may: InDoubtTransactions
  - frames: [3, 4]
    found: InDoubtTransactions
  - frames: [5]
citus/metadata-out-of-sync:
  - frames: [0]
    found: MetadataOutOfSync
    may: RouterStale
  - frames: [1, 3]
    may: LoadSkew
    never: TableSkew
  - frames: [2]
    ready: false
    found: MetadataOutOfSync
    may: RouterStale LoadSkew
citus/rebalance-stuck:
  - frames: [0]
    ready: false
    found: ReplicasetZeroWeight:info BucketsUnbalanced
    may: RebalanceStuck InDoubtTransactions OperationStuck DataSkew:buckets
  - frames: [1]
    ready: false
    found: ReplicasetZeroWeight:info BucketsUnbalanced RebalanceStuck InDoubtTransactions
    may: OperationStuck DataSkew:buckets LoadSkew
  - frames: [2]
    ready: false
    found: ReplicasetZeroWeight:info RebalanceStuck ReplicasetReadOnly:critical InstanceOffline
    may: OperationStuck DataSkew:buckets LoadSkew
  - frames: [3]
    ready: false
    found: ReplicasetZeroWeight:info BucketsUnbalanced
    may: RebalanceStuck OperationStuck DataSkew:buckets LoadSkew
citus/rebalancing:
  - frames: [0]
    ready: false
    found: BucketsUnbalanced DataSkew:buckets
    may: RebalanceStuck
  - frames: [1, 2]
    ready: false
    found: BucketsUnbalanced
    may: DataSkew:buckets RebalanceStuck LoadSkew
  - frames: [3, 4, 5, 6]
    ready: false
    found: BucketsUnbalanced
    may: DataSkew:buckets LoadSkew
  - frames: [7]
    ready: false
    may: DataSkew:buckets LoadSkew
  - frames: [8, 9]
    may: LoadSkew
    never: BucketsUnbalanced TableSkew
citus/shard-missing:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: BucketsMissing:critical
    may: LoadSkew
  - frames: [2]
    ready: false
    found: BucketsMissing:critical
    may: BucketsDuplicated:warning LoadSkew
  - frames: [3]
    may: LoadSkew
citus/standby-down:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: SyncReplicaMissing:critical InstanceOffline
    may: SlotRetainsWal
  - frames: [2]
    ready: false
    found: SyncReplicaMissing:critical InstanceOffline
    may: SlotRetainsWal InDoubtTransactions
  - frames: [3]
    ready: false
    found: InstanceOffline SlotRetainsWal SynchronousReplicationOff
  - frames: [4]
citus/tenant-skew:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced TableSkew
  - frames: [1, 2]
    ready: true
    found: DataSkew:key TableSkew
    may: LoadSkew
    never: BucketsUnbalanced
  - frames: [3]
    found: DataSkew:key TableSkew
    may: LoadSkew
citus/two-primaries:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: MultipleMasters:critical SyncReplicaMissing:critical
    may: ReplicationBroken SlotRetainsWal MetadataOutOfSync
  - frames: [2]
    ready: false
    found: MetadataOutOfSync SynchronousReplicationOff
    may: ReplicasetReadOnly ReplicasetOffline InstanceOffline InstanceUnreachable
  - frames: [3]
    never: TableSkew
citus/worker-added-empty:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced
  - frames: [1]
    ready: false
    found: BucketsUnbalanced DataSkew:buckets
    may: RebalanceStuck LoadSkew
    never: ReplicasetZeroWeight
citus/worker-down:
  - frames: [0, 4]
    ready: true
    never: BucketsUnbalanced TableSkew
  - frames: [1]
    ready: false
    found: ReplicasetReadOnly:critical InstanceOffline
    never: BucketsUnbalanced TableSkew
  - frames: [2]
    ready: false
    found: ReplicasetOffline:critical
    may: InstanceOffline InstanceUnreachable
    never: BucketsUnbalanced TableSkew
  - frames: [3]
    never: BucketsUnbalanced TableSkew
picodata/all-down:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: ClusterUnreachable
    may: InstanceUnreachable
  - frames: [2]
    ready: false
    found: RaftNoLeader ReplicasetOffline:default_2:critical
    may: ClusterUnreachable ReplicasetReadOnly:default_1 ReplicasetOffline:default_1 RaftQuorumAtRisk InstanceOffline InstanceUnreachable MonitoringIncomplete
  - frames: [3]
picodata/bucket-doubled:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    may: BucketsDuplicated RouterStale WritesDuringStaleRouting
  - frames: [2]
    ready: false
    found: BucketsDuplicated:default
    may: RouterStale WritesDuringStaleRouting
  - frames: [3]
    may: WritesDuringStaleRouting
picodata/bucket-lost:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    may: BucketsMissing RouterStale WritesDuringStaleRouting
  - frames: [2]
    ready: false
    found: BucketsMissing:default
    may: RouterStale WritesDuringStaleRouting
  - frames: [3]
    may: WritesDuringStaleRouting
picodata/ddl-stuck:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceOffline:default_2_1 ReplicasetReadOnly:default_2
    may: OperationStuck RaftQuorumAtRisk
  - frames: [2]
    ready: false
    found: OperationStuck InstanceOffline:default_2_1 ReplicasetReadOnly:default_2
    may: RaftQuorumAtRisk
  - frames: [3]
picodata/expel-replicaset:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceCountNotMultiple:default ReplicasetIncomplete:default_3
  - frames: [2]
    ready: false
    found: ReplicasetZeroWeight:default_3:draining:info BucketsUnbalanced
    may: InstanceCountNotMultiple ReplicasetIncomplete:default_3 RebalanceStuck OperationStuck DataSkew:products:buckets
  - frames: [3]
    ready: false
    found: ReplicasetZeroWeight:default_3:draining:info BucketsUnbalanced
    may: InstanceCountNotMultiple ReplicasetIncomplete:default_3 WritesDuringStaleRouting
  - frames: [4]
    may: WritesDuringStaleRouting
    never: ReplicasetZeroWeight BucketsUnbalanced
  - frames: [5]
    ready: true
    may: WritesDuringStaleRouting
    never: ReplicasetZeroWeight BucketsUnbalanced TableSkew
picodata/healthy:
  - frames: [0, 1, 2]
    ready: true
    never: BucketsUnbalanced TableSkew MixedVersions ReplicasShareHost ReplicasetZeroWeight
picodata/hot-replicaset:
  - frames: [0, 3]
    ready: true
  - frames: [1, 2]
    ready: true
    found: LoadSkew:default_2
picodata/http-wildcard:
  - frames: [0]
    ready: false
    found: MonitoringIncomplete
    may: InstanceUnreachable:default_1_2 InstanceUnreachable:default_2_2
picodata/instance-frozen:
  - frames: [0]
    ready: true
  - frames: [1, 2]
    ready: false
    found: InstanceOffline:default_2_1 ReplicasetReadOnly:default_2
    may: RaftQuorumAtRisk
  - frames: [3]
    ready: false
    found: InstanceOffline:default_2_1
  - frames: [4]
    ready: false
    found: InstanceOffline:default_2_1
    may: MultipleMasters:default_2 ReplicationBroken:default_2 ReplicationLag:default_2
  - frames: [5]
picodata/key-skew:
  - frames: [0, 1]
    ready: true
    found: DataSkew:products:key TableSkew:products
    never: TableSkew:customers BucketsUnbalanced
picodata/leader-killed:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: RaftNoLeader InstanceOffline:default_1_1 ReplicasetReadOnly:default_1
    may: RaftQuorumAtRisk
  - frames: [2]
    ready: false
    found: InstanceOffline:default_1_1 ReplicasetReadOnly:default_1
    may: RaftQuorumAtRisk
  - frames: [3]
    ready: false
    found: InstanceOffline:default_1_1
  - frames: [4]
picodata/master-killed:
  - frames: [0]
    ready: true
  - frames: [1, 2]
    ready: false
    found: InstanceOffline:default_2_1 ReplicasetReadOnly:default_2
    may: RaftQuorumAtRisk
  - frames: [3, 4]
    ready: false
    found: InstanceOffline:default_2_1
  - frames: [5]
picodata/memory-full:
  - frames: [0]
    ready: true
  - frames: [1]
    found: MemoryHigh
    may: MemoryFullSoon
  - frames: [2, 3]
    found: MemoryHigh:critical
    may: MemoryHigh MemoryFullSoon
  - frames: [4]
picodata/misplaced-rows:
  - frames: [0]
    found: RowsMisplaced:products DataSkew:products:misplaced
    never: BucketsUnbalanced
picodata/no-grants:
  - frames: [0]
    ready: false
    found: MonitoringIncomplete
  - frames: [1]
    may: MonitoringIncomplete
picodata/not-bootstrapped:
  - frames: [0]
    ready: false
    found: TierNotBootstrapped:default InstanceCountNotMultiple:default ReplicasetIncomplete:default_1
    may: ReplicasetZeroWeight:default_1:incomplete
  - frames: [1]
    never: BucketsUnbalanced ReplicasetZeroWeight
picodata/odd-names:
  - frames: [0]
    ready: true
    never: TableSkew
picodata/quorum-lost:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceOffline:default_1_2 InstanceOffline:default_2_1 ReplicasetReadOnly:default_2
    may: RaftNoLeader RaftQuorumAtRisk
  - frames: [2, 3]
    ready: false
    found: RaftNoLeader InstanceOffline:default_1_2 InstanceOffline:default_2_1 ReplicasetReadOnly:default_2
    may: RaftQuorumAtRisk
  - frames: [4]
picodata/rebalance-stuck:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: BucketsUnbalanced
    may: RebalanceStuck DataSkew:products:buckets
    never: TableSkew
  - frames: [2, 3]
    ready: false
    found: BucketsUnbalanced RebalanceStuck:default_3 DataSkew:products:buckets
    may: RebalanceStuck
    never: TableSkew
  - frames: [4]
    may: WritesDuringStaleRouting
    never: BucketsUnbalanced TableSkew
picodata/replica-lagging:
  - frames: [0]
    ready: true
  - frames: [1, 2, 3]
    found: ReplicationLag:default_2_2
  - frames: [4]
picodata/replica-stopped:
  - frames: [0]
    ready: true
  - frames: [1, 2]
    ready: false
    found: InstanceOffline:default_2_2
  - frames: [3]
picodata/replicaset-killed:
  - frames: [0]
    ready: true
  - frames: [1, 2, 3]
    ready: false
    found: ReplicasetOffline:default_2:critical
    may: RaftQuorumAtRisk InstanceOffline:default_2_1 InstanceOffline:default_2_2 InstanceUnreachable:default_2_2
    never: BucketsUnbalanced TableSkew
  - frames: [4]
    ready: false
    found: ReplicasetOffline:default_2:critical PartialResults:default RaftQuorumAtRisk
    may: InstanceOffline:default_2_1 InstanceOffline:default_2_2
    never: BucketsUnbalanced TableSkew
  - frames: [5]
picodata/replicaset-stopped:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceOffline:default_2_2
  - frames: [2, 3]
    ready: false
    found: ReplicasetOffline:default_2:critical PartialResults:default RaftQuorumAtRisk
    may: InstanceOffline:default_2_1 InstanceOffline:default_2_2
    never: BucketsUnbalanced TableSkew
  - frames: [4]
picodata/replication-broken:
  - frames: [0]
    ready: true
  - frames: [1]
    found: ReplicationBroken:default_2
  - frames: [2, 3]
    found: ReplicationBroken:default_2
    may: ReplicationLag:default_2
  - frames: [4]
picodata/replication-error:
  - frames: [0]
    ready: true
  - frames: [1, 2, 3]
    found: ReplicationBroken:default_2
    may: ReplicationLag:default_2
  - frames: [4]
picodata/rolling-restart:
  - frames: [0, 9]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceOffline:default_2_2
  - frames: [2, 4, 6, 8]
  - frames: [3]
    ready: false
    found: InstanceOffline:default_2_1
  - frames: [5]
    ready: false
    found: InstanceOffline:default_1_2
  - frames: [7]
    ready: false
    found: InstanceOffline:default_1_1
picodata/scale-out:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceCountNotMultiple:default ReplicasetIncomplete:default_3 ReplicasetZeroWeight:default_3:incomplete:warning
    never: BucketsUnbalanced
  - frames: [2]
    ready: false
    found: BucketsUnbalanced
    may: WritesDuringStaleRouting
  - frames: [3, 4, 5]
    ready: false
    found: BucketsUnbalanced WritesDuringStaleRouting
  - frames: [6]
    ready: false
    found: WritesDuringStaleRouting
    may: RouterStale
    never: BucketsUnbalanced
  - frames: [7]
    found: WritesDuringStaleRouting
    never: BucketsUnbalanced TableSkew
picodata/single:
  - frames: [0, 1]
    ready: true
    never: BucketsUnbalanced TableSkew ReplicasShareHost
picodata/stale-router:
  - frames: [0]
    ready: true
  - frames: [1, 2, 3, 4]
    ready: false
    found: BucketsUnbalanced
  - frames: [5]
    ready: false
    may: RouterStale
    never: BucketsUnbalanced
  - frames: [6]
    ready: false
    found: RouterStale
    never: BucketsUnbalanced
  - frames: [7, 8]
    ready: false
    found: RouterStale
    never: RouterStale:default_2_2 BucketsUnbalanced
  - frames: [9]
    never: BucketsUnbalanced
picodata/three-instances:
  - frames: [0, 1]
    ready: false
    found: InstanceCountNotMultiple:default ReplicasetIncomplete:default_2 ReplicasetZeroWeight:default_2:incomplete:warning
    never: BucketsUnbalanced TableSkew
  - frames: [2]
    may: WritesDuringStaleRouting
    never: BucketsUnbalanced TableSkew ReplicasetZeroWeight
picodata/tiers:
  - frames: [0, 1]
    ready: true
    never: BucketsUnbalanced TableSkew ReplicasetZeroWeight
picodata/two-writable:
  - frames: [0]
    ready: true
  - frames: [1, 2]
    ready: false
    found: MultipleMasters:default_2
  - frames: [3]
picodata/upgrade-25.5-to-26.1:
  - frames: [0, 2]
    never: MixedVersions
  - frames: [1]
    found: MixedVersions
  - frames: [3, 4, 5]
    found: MixedVersions
    may: MonitoringIncomplete
  - frames: [6, 7]
    may: MonitoringIncomplete
    never: MixedVersions
  - frames: [8]
    may: MonitoringIncomplete InstanceFlapping:default_2_2 RaftLeaderFlapping
    never: MixedVersions
picodata/user-weight-zero:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: OperationStuck ReplicasetZeroWeight:default_2:user:info
    may: RebalanceStuck DataSkew:products:buckets
  - frames: [2]
    ready: false
    found: ReplicasetZeroWeight:default_2:user:info BucketsUnbalanced
    may: WritesDuringStaleRouting
  - frames: [3]
    found: ReplicasetZeroWeight:default_2:user:info
    may: WritesDuringStaleRouting
    never: BucketsUnbalanced TableSkew
picodata/v25.5-healthy:
  - frames: [0, 1]
    never: BucketsUnbalanced TableSkew MixedVersions
picodata/v25.5-misplaced-rows:
  - frames: [0]
    found: RowsMisplaced:products DataSkew:products:misplaced
    never: BucketsUnbalanced
picodata/v25.5-quorum-lost:
  - frames: [0, 4]
  - frames: [1, 2, 3]
    ready: false
    found: RaftNoLeader ReplicasetOffline:default_1:critical
    may: RaftQuorumAtRisk InstanceOffline:default_1_1 InstanceOffline:default_1_2 InstanceUnreachable:default_1_2
picodata/v25.5-replicaset-stopped:
  - frames: [0, 4]
  - frames: [1]
    ready: false
    found: InstanceOffline:default_2_2
  - frames: [2, 3]
    ready: false
    found: ReplicasetOffline:default_2:critical PartialResults:default RaftQuorumAtRisk
    may: InstanceOffline:default_2_1 InstanceOffline:default_2_2
    never: BucketsUnbalanced TableSkew
picodata/v25.5-three-instances:
  - frames: [0, 1]
    ready: false
    found: InstanceCountNotMultiple:default ReplicasetIncomplete:default_2 ReplicasetZeroWeight:default_2:incomplete:warning
    never: BucketsUnbalanced TableSkew
picodata/v26.2-experimental-sharding:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: BucketsUnbalanced
    may: RebalanceStuck DataSkew:products:buckets
    never: TableSkew
  - frames: [2]
    ready: false
    found: BucketsUnbalanced RebalanceStuck:default_2 DataSkew:products:buckets
    may: RebalanceStuck
    never: TableSkew
picodata/v26.2-healthy:
  - frames: [0, 1]
    ready: true
    never: BucketsUnbalanced TableSkew MixedVersions
picodata/v26.2-misplaced-rows:
  - frames: [0]
    found: RowsMisplaced:products DataSkew:products:misplaced
    never: BucketsUnbalanced
picodata/v26.2-quorum-lost:
  - frames: [0]
    ready: true
  - frames: [1, 2, 3]
    ready: false
    found: RaftNoLeader ReplicasetOffline:default_1:critical
    may: RaftQuorumAtRisk InstanceOffline:default_1_1 InstanceOffline:default_1_2 InstanceUnreachable:default_1_2
  - frames: [4]
picodata/v26.2-replicaset-stopped:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceOffline:default_2_2
  - frames: [2, 3]
    ready: false
    found: ReplicasetOffline:default_2:critical PartialResults:default RaftQuorumAtRisk
    may: InstanceOffline:default_2_1 InstanceOffline:default_2_2
    never: BucketsUnbalanced TableSkew
  - frames: [4]
picodata/v26.2-sync-replication:
  - frames: [0]
    ready: true
  - frames: [1]
    ready: false
    found: InstanceOffline:default_1_1 RaftQuorumAtRisk
  - frames: [2, 4]
  - frames: [3]
    ready: false
    found: RaftNoLeader ReplicasetReadOnly:default_1 SyncQuorumLost:default_1 InstanceOffline:default_1_1 InstanceOffline:default_1_2
    may: RaftQuorumAtRisk
picodata/v26.2-three-instances:
  - frames: [0, 1]
    ready: false
    found: InstanceCountNotMultiple:default ReplicasetIncomplete:default_2 ReplicasetZeroWeight:default_2:incomplete:warning
    never: BucketsUnbalanced TableSkew
picodata/weights:
  - frames: [0, 1]
    ready: true
    never: BucketsUnbalanced TableSkew
picodata/wide-rows:
  - frames: [0]
    ready: true
    never: TableSkew
  - frames: [1]
    ready: true
    found: DataSkew:products:row_size TableSkew:products
postgres/fdw:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew
  - frames: [1]
    ready: false
    found: BucketsMissing:critical
  - frames: [2]
    ready: false
    found: ReplicasetOffline:critical
    may: BucketsMissing InstanceOffline InstanceUnreachable
postgres/opentenbase:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew
  - frames: [1]
    ready: false
    found: ReplicasetOffline:critical
    may: InstanceOffline InstanceUnreachable
    never: BucketsUnbalanced TableSkew
  - frames: [2]
    ready: false
    found: TransactionManagerDown:critical
    may: ReplicasetOffline InstanceOffline InstanceUnreachable
vshard/bucket-duplicated:
  - frames: [0]
    ready: false
    found: BucketsDuplicated:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/bucket-lost:
  - frames: [0]
    ready: false
    found: BucketsMissing:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/bucket-lost-and-duplicated:
  - frames: [0]
    ready: false
    found: BucketsMissing:critical BucketsDuplicated:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/bucket-lost-router-restarted:
  - frames: [0]
    ready: false
    found: BucketsMissing:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/classic-2.6-healthy:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew MixedVersions ReplicasShareHost
vshard/classic-bucket-duplicated:
  - frames: [0]
    ready: false
    found: BucketsDuplicated:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/classic-bucket-lost:
  - frames: [0]
    ready: false
    found: BucketsMissing:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/classic-bucket-lost-router-restarted:
  - frames: [0]
    ready: false
    found: BucketsMissing:critical
    may: RouterStale
    never: BucketsUnbalanced
vshard/classic-healthy:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew MixedVersions ReplicasShareHost
vshard/classic-rebalancing-stalled:
  - frames: [0]
    ready: false
    found: BucketsUnbalanced
    may: RebalanceStuck DataSkew:buckets
vshard/classic-replica-down:
  - frames: [0]
    ready: false
    found: InstanceOffline
    never: BucketsUnbalanced
vshard/classic-replication-stopped:
  - frames: [0]
    ready: false
    found: ReplicationBroken
    may: ReplicationLag
vshard/classic-weight-zero-draining:
  - frames: [0]
    ready: false
    found: ReplicasetZeroWeight:info BucketsUnbalanced
    may: RebalanceStuck DataSkew:buckets
vshard/election-healthy:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew
vshard/election-leader-changed:
  - frames: [0]
    ready: false
    found: InstanceOffline:storage-1-b RaftQuorumAtRisk
vshard/election-no-quorum:
  - frames: [0]
    ready: false
    found: RaftNoLeader:critical ReplicasetReadOnly:critical:storage-1 InstanceOffline:storage-1-b InstanceOffline:storage-1-c
    may: RaftQuorumAtRisk
vshard/healthy:
  - frames: [0]
    ready: true
    never: BucketsUnbalanced ReplicasetZeroWeight TableSkew MixedVersions ReplicasShareHost
vshard/master-down:
  - frames: [0]
    ready: false
    found: ReplicasetReadOnly:critical:storage-2 InstanceOffline:storage-2-a
    never: BucketsUnbalanced
vshard/not-bootstrapped:
  - frames: [0]
    ready: false
    found: TierNotBootstrapped
    never: BucketsUnbalanced
vshard/rebalanced:
  - frames: [0]
    ready: false
    found: RouterStale
    never: BucketsUnbalanced TableSkew
vshard/rebalancing:
  - frames: [0]
    ready: false
    found: BucketsUnbalanced
    may: RebalanceStuck DataSkew:buckets
vshard/rebalancing-stalled:
  - frames: [0]
    ready: false
    found: BucketsUnbalanced
    may: RebalanceStuck DataSkew:buckets
vshard/replica-down:
  - frames: [0]
    ready: false
    found: InstanceOffline:storage-1-b
    never: BucketsUnbalanced
vshard/replicaset-down:
  - frames: [0]
    ready: false
    found: ReplicasetOffline:critical:storage-2
    may: InstanceOffline:storage-2-a InstanceOffline:storage-2-b
    never: BucketsUnbalanced TableSkew
vshard/replication-stopped:
  - frames: [0]
    ready: false
    found: ReplicationBroken ReplicasetReadOnly:critical:storage-1
    may: ReplicationLag
vshard/two-masters:
  - frames: [0]
    ready: false
    found: MultipleMasters:critical:storage-1
    never: BucketsUnbalanced
vshard/weight-zero:
  - frames: [0]
    ready: true
    found: ReplicasetZeroWeight:info:storage-2
    never: BucketsUnbalanced TableSkew
vshard/weight-zero-draining:
  - frames: [0]
    ready: false
    found: ReplicasetZeroWeight:info:storage-2 BucketsUnbalanced
    may: RebalanceStuck DataSkew:buckets
