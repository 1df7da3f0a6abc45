# Written by `shardwatch rules`. Thresholds are the exporter's; holds and the selector are here.
groups:
- name: shardwatch-outages
  interval: 1s
  rules:
  - record: shardwatch:finding:found
    expr: |-
      label_replace(
        max without (instance, pod) (shardwatch_finding{evidence!="none"}),
        "alertname", "Shardwatch$1", "check", "(.*)"
      )
  - record: shardwatch:finding:known
    expr: 0 * max without (evidence) (shardwatch:finding:found or shardwatch:finding:age_seconds)
  - record: shardwatch:finding:votes
    expr: |-
      shardwatch:finding:known
      + ignoring (alertname, check, severity, tier, replicaset, instance_name, table) group_left ()
        count without (instance, pod) (
          shardwatch_poll_timestamp_seconds
        )
    labels:
      vote: reports
  - record: shardwatch:finding:votes
    expr: |-
      shardwatch:finding:known
      - ignoring (alertname) group_left ()
        count without (instance, pod, evidence) (
          shardwatch_finding{evidence!="none"}
          unless ignoring (severity, evidence, tier, replicaset, instance_name, table)
          shardwatch_check_unknown{tier="", replicaset="", instance_name="", table=""}
        )
    labels:
      vote: finds_it
  - record: shardwatch:finding:votes
    expr: |-
      shardwatch:finding:known
      - ignoring (alertname, severity) group_left ()
        count without (instance, pod) (
          shardwatch_check_unknown
          unless shardwatch_check_unknown{replicaset="", instance_name="", table=""}
          unless ignoring (severity, evidence, tier, replicaset, instance_name, table)
          shardwatch_check_unknown{tier="", replicaset="", instance_name="", table=""}
        )
    labels:
      vote: subject_unknown
  - record: shardwatch:finding:votes
    expr: |-
      shardwatch:finding:known
      - ignoring (alertname, severity, replicaset, instance_name, table) group_left ()
        count without (instance, pod) (
          shardwatch_check_unknown{tier!="", replicaset="", instance_name="", table=""}
          unless ignoring (severity, evidence, tier, replicaset, instance_name, table)
          shardwatch_check_unknown{tier="", replicaset="", instance_name="", table=""}
        )
    labels:
      vote: tier_unknown
  - record: shardwatch:finding:votes
    expr: |-
      shardwatch:finding:known
      - ignoring (alertname, severity, tier, replicaset, instance_name, table) group_left ()
        count without (instance, pod) (
          shardwatch_check_unknown{tier="", replicaset="", instance_name="", table=""}
        )
    labels:
      vote: cluster_unknown
  - record: shardwatch:finding:votes
    expr: |-
      shardwatch:finding:known
      + ignoring (alertname) group_left ()
        count without (instance, pod) (
          shardwatch_check_passed
        )
    labels:
      vote: passed_all_the_same
  - record: shardwatch:finding:over
    expr: sum without (vote) (shardwatch:finding:votes)
  - record: shardwatch:finding:age_seconds
    expr: |-
      0 * max without (evidence) (
        shardwatch:finding:found{evidence="cluster"}
        or shardwatch:finding:found and ignoring (evidence) shardwatch:finding:over <= 0
      )
      or 0 * shardwatch:finding:age_seconds and ignoring (check, alertstate, alertgroup) ALERTS{alertstate="firing"}
        unless (shardwatch:finding:over > 0 and shardwatch:finding:over offset 1s > 0)
        unless shardwatch:finding:retired
      or shardwatch:finding:age_seconds + time() - timestamp(shardwatch:finding:age_seconds) <= 150
        unless shardwatch:finding:over > 0
  - record: shardwatch:finding:text
    expr: |-
      label_replace(
        max without (instance, pod) (shardwatch_finding_text),
        "alertname", "Shardwatch$1", "check", "(.*)"
      )
      or ignoring (message, fix, runbook_url, status_url)
        (shardwatch:finding:text and ignoring (message, fix, runbook_url, status_url) shardwatch:finding:age_seconds)
  - alert: ShardwatchAllRoutersDown
    expr: min without (check) (shardwatch:finding:age_seconds{check="AllRoutersDown", severity="critical"}) <= 7
    for: 15s
    labels:
      severity: critical
    annotations:
      summary: Every router is down
      description: &description |-
        {{ $key := "" }}{{ range $k, $v := $labels }}{{ if ne $k "alertgroup" -}}
        {{ $key = printf "%s%s=%q," $key $k $v }}{{ end }}{{ end -}}
        {{ with printf "shardwatch:finding:text{%s}" $key | query }}{{ with (first .).Labels -}}
        {{ .message }}
        Fix: {{ .fix }}
        {{- end }}{{ end }}
      runbook_url: &runbook_url |-
        {{ $key := "" }}{{ range $k, $v := $labels }}{{ if ne $k "alertgroup" -}}
        {{ $key = printf "%s%s=%q," $key $k $v }}{{ end }}{{ end -}}
        {{ with printf "shardwatch:finding:text{%s}" $key | query }}{{ with (first .).Labels -}}
        {{ .runbook_url }}
        {{- end }}{{ end }}
      status_url: &status_url |-
        {{ $key := "" }}{{ range $k, $v := $labels }}{{ if ne $k "alertgroup" -}}
        {{ $key = printf "%s%s=%q," $key $k $v }}{{ end }}{{ end -}}
        {{ with printf "shardwatch:finding:text{%s}" $key | query }}{{ with (first .).Labels -}}
        {{ .status_url }}
        {{- end }}{{ end }}
  - alert: ShardwatchBucketCountMismatch
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketCountMismatch", severity="critical"}) <= 60
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Instances are configured with different bucket counts
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchBucketsDuplicated
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketsDuplicated", severity="critical"}) <= 60
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Buckets have two owners
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchBucketsMissing
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketsMissing", severity="critical"}) <= 60
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Buckets have no owner
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchBucketsUnwritable
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketsUnwritable", severity="critical"}) <= 30
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: A bucket is stuck in transit, and takes no writes
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchClusterUnreachable
    expr: min without (check) (shardwatch:finding:age_seconds{check="ClusterUnreachable", severity="critical"}) <= 30
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: shardwatch cannot read the cluster
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchConfigDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="ConfigDrift", severity="critical"}) <= 30
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: Requests fail because a node has another config
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchConnectionsExhausted
    expr: min without (check) (shardwatch:finding:age_seconds{check="ConnectionsExhausted", severity="critical"}) <= 12
    for: 25s
    labels:
      severity: critical
    annotations:
      summary: A server has no connection to spare
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceFlapping
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceFlapping", severity="critical"}) <= 0
    labels:
      severity: critical
    annotations:
      summary: A master is in a crash loop
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceStalling
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceStalling", severity="critical"}) <= 5
    for: 10s
    labels:
      severity: critical
    annotations:
      summary: A master stalls for seconds at a time
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchLockQueue
    expr: min without (check) (shardwatch:finding:age_seconds{check="LockQueue", severity="critical"}) <= 12
    for: 25s
    labels:
      severity: critical
    annotations:
      summary: Queries hang behind a lock
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMemoryHigh
    expr: min without (check) (shardwatch:finding:age_seconds{check="MemoryHigh", severity="critical"}) <= 150
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: An instance is out of memory
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMultipleMasters
    expr: min without (check) (shardwatch:finding:age_seconds{check="MultipleMasters", severity="critical"}) <= 15
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: Two members of a replicaset take writes
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchNodeLinkFailing
    expr: min without (check) (shardwatch:finding:age_seconds{check="NodeLinkFailing", severity="critical"}) <= 15
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: The coordinator cannot connect to a worker
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPartialResults
    expr: min without (check) (shardwatch:finding:age_seconds{check="PartialResults", severity="critical"}) <= 7
    for: 15s
    labels:
      severity: critical
    annotations:
      summary: Queries succeed with rows missing
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPatroniNoLeader
    expr: min without (check) (shardwatch:finding:age_seconds{check="PatroniNoLeader", severity="critical"}) <= 20
    for: 40s
    labels:
      severity: critical
    annotations:
      summary: Patroni has no leader, so writes fail
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPreparedTransactionsExhausted
    expr: min without (check) (shardwatch:finding:age_seconds{check="PreparedTransactionsExhausted", severity="critical"}) <= 12
    for: 25s
    labels:
      severity: critical
    annotations:
      summary: A server can prepare no more transactions
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchQueriesFailing
    expr: min without (check) (shardwatch:finding:age_seconds{check="QueriesFailing", severity="critical"}) <= 12
    for: 25s
    labels:
      severity: critical
    annotations:
      summary: A server fails even a query of its own catalogue
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRaftNoLeader
    expr: min without (check) (shardwatch:finding:age_seconds{check="RaftNoLeader", severity="critical"}) <= 22
    for: 45s
    labels:
      severity: critical
    annotations:
      summary: There is no Raft leader
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasetOffline
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasetOffline", severity="critical"}) <= 2
    for: 5s
    labels:
      severity: critical
    annotations:
      summary: A replicaset is offline, and its data is unavailable
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasetReadOnly
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasetReadOnly", severity="critical"}) <= 30
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: A replicaset takes no writes
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRouterFailing
    expr: min without (check) (shardwatch:finding:age_seconds{check="RouterFailing", severity="critical"}) <= 15
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: A router fails requests although the storages are well
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRowsInconsistent
    expr: min without (check) (shardwatch:finding:age_seconds{check="RowsInconsistent", severity="critical"}) <= 60
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: An audit found inconsistent rows
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRowsMisplaced
    expr: min without (check) (shardwatch:finding:age_seconds{check="RowsMisplaced", severity="critical"}) <= 60
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Rows are stored on the wrong replicaset
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSchemaDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="SchemaDrift", severity="critical"}) <= 30
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: A shard lacks part of the schema that requests need
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSequenceRunningOut
    expr: min without (check) (shardwatch:finding:age_seconds{check="SequenceRunningOut", severity="critical"}) <= 0
    labels:
      severity: critical
    annotations:
      summary: A sequence has run out
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSyncQuorumLost
    expr: min without (check) (shardwatch:finding:age_seconds{check="SyncQuorumLost", severity="critical"}) <= 7
    for: 15s
    labels:
      severity: critical
    annotations:
      summary: Too few members are connected to confirm synchronous writes
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSyncReplicaMissing
    expr: min without (check) (shardwatch:finding:age_seconds{check="SyncReplicaMissing", severity="critical"}) <= 15
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: A primary has too few synchronous standbys, so commits hang
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSyncReplicaStalled
    expr: min without (check) (shardwatch:finding:age_seconds{check="SyncReplicaStalled", severity="critical"}) <= 12
    for: 25s
    labels:
      severity: critical
    annotations:
      summary: A synchronous standby is connected but confirms nothing, so commits hang
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchTransactionManagerDown
    expr: min without (check) (shardwatch:finding:age_seconds{check="TransactionManagerDown", severity="critical"}) <= 15
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: The global transaction manager does not answer
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchVersionDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="VersionDrift", severity="critical"}) <= 30
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: Requests fail because an upgrade is half done
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchWritesRefused
    expr: min without (check) (shardwatch:finding:age_seconds{check="WritesRefused", severity="critical"}) <= 5
    for: 10s
    labels:
      severity: critical
    annotations:
      summary: A master runs, but refuses writes
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
- name: shardwatch-faults
  interval: 15s
  rules:
  - alert: ShardwatchArchiveFailing
    expr: min without (check) (shardwatch:finding:age_seconds{check="ArchiveFailing", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: WAL is not being archived
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchArchivingOff
    expr: min without (check) (shardwatch:finding:age_seconds{check="ArchivingOff", severity="warning"}) <= 150
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: Some shards archive their WAL, and others do not
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchBucketReplicasDisagree
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketReplicasDisagree", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Members of a replicaset hold different buckets
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchBucketsDuplicated
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketsDuplicated", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A stray copy of a shard takes up space
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchBucketsUnbalanced
    expr: min without (check) (shardwatch:finding:age_seconds{check="BucketsUnbalanced", severity="info"}) <= 0
    labels:
      severity: info
    annotations:
      summary: Buckets are not spread by weight
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchConfigDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="ConfigDrift", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Nodes disagree about the cluster's members
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchConfigNotApplied
    expr: min without (check) (shardwatch:finding:age_seconds{check="ConfigNotApplied", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: An instance has not applied all of its config
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchConnectionsExhausted
    expr: min without (check) (shardwatch:finding:age_seconds{check="ConnectionsExhausted", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A server is running out of connections
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchDataSkew
    expr: min without (check) (shardwatch:finding:age_seconds{check="DataSkew", severity="warning"}) <= 150
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: Data is spread unevenly
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchDrainBlocked
    expr: min without (check) (shardwatch:finding:age_seconds{check="DrainBlocked", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A replicaset with weight 0 cannot be emptied
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchFailoverWouldLoseData
    expr: min without (check) (shardwatch:finding:age_seconds{check="FailoverWouldLoseData", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A failover would lose recent commits
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInDoubtTransactions
    expr: min without (check) (shardwatch:finding:age_seconds{check="InDoubtTransactions", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A prepared transaction has been left open
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceCountNotMultiple
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceCountNotMultiple", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Instance count is not a multiple of the replication factor
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceFlapping
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceFlapping", severity="warning"}) <= 0
    labels:
      severity: warning
    annotations:
      summary: An instance keeps going down
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceOffline
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceOffline", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance is down
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceStalling
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceStalling", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: An instance is slow to answer anything
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchInstanceUnreachable
    expr: min without (check) (shardwatch:finding:age_seconds{check="InstanceUnreachable", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Only shardwatch cannot reach an instance
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchLoadSkew
    expr: min without (check) (shardwatch:finding:age_seconds{check="LoadSkew", severity="warning"}) <= 150
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: One replicaset serves far more than its share of requests
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchLockQueue
    expr: min without (check) (shardwatch:finding:age_seconds{check="LockQueue", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A transaction keeps others waiting for a lock
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMemoryFullSoon
    expr: min without (check) (shardwatch:finding:age_seconds{check="MemoryFullSoon", severity="warning"}) <= 150
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: An instance will run out of memory within a day
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMemoryHigh
    expr: min without (check) (shardwatch:finding:age_seconds{check="MemoryHigh", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance is running out of memory
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMetadataOutOfSync
    expr: min without (check) (shardwatch:finding:age_seconds{check="MetadataOutOfSync", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A node and the coordinator disagree about the cluster
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMixedVersions
    expr: min without (check) (shardwatch:finding:age_seconds{check="MixedVersions", severity="info"}) <= 150
    for: 1h
    labels:
      severity: info
    annotations:
      summary: Instances run different versions
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchMonitoringIncomplete
    expr: min without (check) (shardwatch:finding:age_seconds{check="MonitoringIncomplete", severity="warning"}) <= 150
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: shardwatch cannot see all of the cluster
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchNodeLinkFailing
    expr: min without (check) (shardwatch:finding:age_seconds{check="NodeLinkFailing", severity="warning"}) <= 60
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: One node seems unable to connect to another
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchOperationStuck
    expr: min without (check) (shardwatch:finding:age_seconds{check="OperationStuck", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A cluster-wide change has not completed
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPagesCorrupted
    expr: min without (check) (shardwatch:finding:age_seconds{check="PagesCorrupted", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A server has read pages that are damaged
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPartitionMissing
    expr: min without (check) (shardwatch:finding:age_seconds{check="PartitionMissing", severity="warning"}) <= 0
    labels:
      severity: warning
    annotations:
      summary: No partition of a table holds the present
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPartitionsRunningOut
    expr: min without (check) (shardwatch:finding:age_seconds{check="PartitionsRunningOut", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A table is about to pass the end of its last partition
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPatroniNotRunning
    expr: min without (check) (shardwatch:finding:age_seconds{check="PatroniNotRunning", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: PostgreSQL runs without its Patroni
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPatroniPaused
    expr: min without (check) (shardwatch:finding:age_seconds{check="PatroniPaused", severity="warning"}) <= 150
    for: 1h
    labels:
      severity: warning
    annotations:
      summary: Patroni is paused, and will not fail over
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPatroniStoreLost
    expr: min without (check) (shardwatch:finding:age_seconds{check="PatroniStoreLost", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Patroni cannot reach its store
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchPrimariesShareOrigin
    expr: min without (check) (shardwatch:finding:age_seconds{check="PrimariesShareOrigin", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Two primaries are copies of one server
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRaftApplyLag
    expr: min without (check) (shardwatch:finding:age_seconds{check="RaftApplyLag", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance has stopped applying the Raft log
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRaftLeaderFlapping
    expr: min without (check) (shardwatch:finding:age_seconds{check="RaftLeaderFlapping", severity="warning"}) <= 0
    labels:
      severity: warning
    annotations:
      summary: The Raft leader keeps changing
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRaftQuorumAtRisk
    expr: min without (check) (shardwatch:finding:age_seconds{check="RaftQuorumAtRisk", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: One more failure ends the Raft quorum
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRebalanceStuck
    expr: min without (check) (shardwatch:finding:age_seconds{check="RebalanceStuck", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Buckets should be moving, and are not
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasShareHost
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasShareHost", severity="info"}) <= 150
    for: 1h
    labels:
      severity: info
    annotations:
      summary: All members of a replicaset are on one host
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasetIncomplete
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasetIncomplete", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A replicaset has fewer members than the replication factor
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasetOffline
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasetOffline", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A replicaset that holds no data is offline
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasetZeroWeight
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasetZeroWeight", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A replicaset gets no data because it is incomplete
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicasetZeroWeight
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicasetZeroWeight", severity="info"}) <= 150
    for: 10m
    labels:
      severity: info
    annotations:
      summary: A replicaset is meant to hold no data
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicationBroken
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicationBroken", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Replication has stopped between live members
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchReplicationLag
    expr: min without (check) (shardwatch:finding:age_seconds{check="ReplicationLag", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A replica is falling behind
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRequestsFailing
    expr: min without (check) (shardwatch:finding:age_seconds{check="RequestsFailing", severity="warning"}) <= 60
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: More requests fail than usual
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRequestsHanging
    expr: min without (check) (shardwatch:finding:age_seconds{check="RequestsHanging", severity="warning"}) <= 15
    for: 30s
    labels:
      severity: warning
    annotations:
      summary: Requests wait on a master, and no write ends there
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRequestsSlow
    expr: min without (check) (shardwatch:finding:age_seconds{check="RequestsSlow", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Requests take far longer than usual
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRouterStale
    expr: min without (check) (shardwatch:finding:age_seconds{check="RouterStale", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A router's bucket map is out of date
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchRowsMisplaced
    expr: min without (check) (shardwatch:finding:age_seconds{check="RowsMisplaced", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Rows may be stored on the wrong replicaset
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSchemaDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="SchemaDrift", severity="warning"}) <= 150
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: Shards have different tables, columns or indexes
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSequenceRunningOut
    expr: min without (check) (shardwatch:finding:age_seconds{check="SequenceRunningOut", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A sequence is near its end
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSettingsDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="SettingsDrift", severity="warning"}) <= 150
    for: 1h
    labels:
      severity: warning
    annotations:
      summary: A setting that must agree differs between shards
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchShardIndexMissing
    expr: min without (check) (shardwatch:finding:age_seconds{check="ShardIndexMissing", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A table looks sharded but has no shard index
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSlotLost
    expr: min without (check) (shardwatch:finding:age_seconds{check="SlotLost", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A replication slot has lost WAL that its reader needs
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSlotRetainsWal
    expr: min without (check) (shardwatch:finding:age_seconds{check="SlotRetainsWal", severity="warning"}) <= 150
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: A replication slot that does not advance is piling up WAL
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchStandbysMissing
    expr: min without (check) (shardwatch:finding:age_seconds{check="StandbysMissing", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A replicaset has fewer standbys than it should
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSynchronousReplicationOff
    expr: min without (check) (shardwatch:finding:age_seconds{check="SynchronousReplicationOff", severity="warning"}) <= 150
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Commits no longer wait for a standby
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchSystemMemoryHigh
    expr: min without (check) (shardwatch:finding:age_seconds{check="SystemMemoryHigh", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance is running out of memory for its system tables
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchTableSkew
    expr: min without (check) (shardwatch:finding:age_seconds{check="TableSkew", severity="info"}) <= 150
    for: 30m
    labels:
      severity: info
    annotations:
      summary: A table is spread unevenly
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchTierNotBootstrapped
    expr: min without (check) (shardwatch:finding:age_seconds{check="TierNotBootstrapped", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A tier holds no buckets
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchTransactionIdsRunningOut
    expr: min without (check) (shardwatch:finding:age_seconds{check="TransactionIdsRunningOut", severity="warning"}) <= 150
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Vacuum is not freeing transaction ids
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchVersionDrift
    expr: min without (check) (shardwatch:finding:age_seconds{check="VersionDrift", severity="warning"}) <= 150
    for: 2h
    labels:
      severity: warning
    annotations:
      summary: Shards have different versions of an extension or a module
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchWritesDuringStaleRouting
    expr: min without (check) (shardwatch:finding:age_seconds{check="WritesDuringStaleRouting", severity="warning"}) <= 0
    labels:
      severity: warning
    annotations:
      summary: Writes were served while routing was out of date
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
  - alert: ShardwatchWritesRefused
    expr: min without (check) (shardwatch:finding:age_seconds{check="WritesRefused", severity="warning"}) <= 30
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Writes fail on a master, and the cause may be the master
      description: *description
      runbook_url: *runbook_url
      status_url: *status_url
- name: shardwatch-trends
  interval: 1m
  rules:
  - record: shardwatch:finding:retired
    expr: |-
      shardwatch:finding:age_seconds
      unless ignoring (alertname, check, severity, tier, replicaset, instance_name, table)
        max without (instance, pod) (present_over_time(shardwatch_up[1d]))
  - alert: ShardwatchConfigReloadFailed
    expr: min without (instance, pod) (last_over_time(shardwatch_config_last_reload_successful[2m])) == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: shardwatch refused its new config
      description: |-
        An exporter refused a reload, and still runs its old config. It will not start with the new.
        Fix: Run `shardwatch serve --config.check` on the file, correct what it lists, and reload.
      runbook_url: '{{ with query "shardwatch_web_info or last_over_time(shardwatch_web_info[1d])" }}{{ (first .).Labels.url }}/runbooks/ShardwatchConfigReloadFailed{{ end }}'
  - alert: ShardwatchExporterDown
    expr: |-
      max without (instance, pod) (present_over_time(shardwatch_up[1d]))
      unless max without (instance, pod) (shardwatch_poll_timestamp_seconds)
      or on (cluster_name) (shardwatch:cluster:configured unless on (cluster_name) shardwatch_poll_timestamp_seconds)
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: No exporter reports the cluster
      description: |-
        Prometheus has no fresh data on {{ $labels.cluster_name }} from any exporter. No new alert can fire for it.
        Fix: Find shardwatch on Prometheus's Targets page. If it is down, start it. If it is up, read its log. If the cluster was renamed or retired, silence its old name for 25 hours.
      runbook_url: '{{ with query "shardwatch_web_info or last_over_time(shardwatch_web_info[1d])" }}{{ (first .).Labels.url }}/runbooks/ShardwatchExporterDown{{ end }}'
  - alert: ShardwatchOverloaded
    expr: max without (instance, pod) (last_over_time(shardwatch_overloaded[2m])) == 1
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: shardwatch is short of CPU
      description: |-
        An exporter polls less often than it should, so alerts can be late. No cluster is at fault.
        Fix: Give it more CPU, raise `interval` in its config, or split its clusters between two processes.
      runbook_url: '{{ with query "shardwatch_web_info or last_over_time(shardwatch_web_info[1d])" }}{{ (first .).Labels.url }}/runbooks/ShardwatchOverloaded{{ end }}'
  - alert: ShardwatchStateUnusable
    expr: min without (instance, pod) (last_over_time(shardwatch_state_usable[2m])) == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: shardwatch cannot use its state folder
      description: |-
        Monitoring goes on, but a restart will lose the history, the members and the open findings.
        Fix: The exporter's log and status page give the cause. Repair the folder, or set `--state.dir`.
      runbook_url: '{{ with query "shardwatch_web_info or last_over_time(shardwatch_web_info[1d])" }}{{ (first .).Labels.url }}/runbooks/ShardwatchStateUnusable{{ end }}'
  - alert: ShardwatchWatchdog
    expr: vector(1)
    labels:
      severity: none
    annotations:
      summary: Alerting works
      description: |-
        This alert always fires, to show that Prometheus and Alertmanager deliver shardwatch's alerts.
        Fix: Nothing. Send it to a service that pages when it stops arriving.
      runbook_url: '{{ with query "shardwatch_web_info or last_over_time(shardwatch_web_info[1d])" }}{{ (first .).Labels.url }}/runbooks/ShardwatchWatchdog{{ end }}'
