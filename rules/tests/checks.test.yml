# Written by scripts/generate. Run it with `promtool test rules`.
rule_files:
- ../shardwatch.rules.yml
evaluation_interval: 1m
tests:
- name: ClusterUnreachable
  interval: 1m
  input_series:
  - series: shardwatch_cluster_unreachable{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_cluster_unreachable{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ClusterUnreachable", severity="critical", detail="<detail>", fix="<fix>"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchClusterUnreachable
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchClusterUnreachable
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: shardwatch cannot read the cluster
        description: |-
          The cluster cannot be read: <detail>. It may be down, and no other alert can fire for it.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchclusterunreachable
  - eval_time: 3m
    alertname: ShardwatchClusterUnreachable
    exp_alerts: []
- name: ReplicasetOffline
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_offline{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_replicaset_offline{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasetOffline", severity="critical", replicaset="<replicaset>", tier="<tier>", cost="<cost>", fix="<fix>"}
    values: _ 1+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicasetOffline", severity="critical", figure="buckets"}
    values: _ 133249+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicasetOffline", severity="critical", figure="total"}
    values: _ 133249+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicasetOffline", severity="critical", figure="share"}
    values: _ 0.25+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicasetOffline", severity="critical", figure="weighted"}
    values: _ 0.25+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchReplicasetOffline
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchReplicasetOffline
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: A replicaset is offline, and its data is unavailable
        description: |-
          <replicaset> is offline. 133,249 of 133,249 buckets (25%) in tier <tier> are unavailable. By its weight, 25% of the data in tier <tier> is unavailable. <cost>
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchreplicasetoffline
  - eval_time: 3m
    alertname: ShardwatchReplicasetOffline
    exp_alerts: []
- name: ReplicasetOffline.warning
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_offline_without_data{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_replicaset_offline_without_data{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasetOffline", severity="warning", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchReplicasetOffline
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchReplicasetOffline
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A replicaset that holds no data is offline
        description: |-
          <replicaset> is offline. It holds no buckets, so no data is unavailable.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchreplicasetoffline
  - eval_time: 7m
    alertname: ShardwatchReplicasetOffline
    exp_alerts: []
- name: PartialResults
  interval: 1m
  input_series:
  - series: shardwatch_tier_partial_results_ratio{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_tier_partial_results_ratio{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="PartialResults", severity="critical", tier="<tier>", replicasets="<replicasets>", fix="<fix>"}
    values: _ 1+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="PartialResults", severity="critical", figure="value"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchPartialResults
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchPartialResults
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: Queries succeed with rows missing
        description: |-
          Full scans of tier <tier> leave out 100% of its buckets, those on <replicasets>, with no error. Counts and reports are wrong, and an unfiltered UPDATE or DELETE changes only part of the rows.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchpartialresults
  - eval_time: 3m
    alertname: ShardwatchPartialResults
    exp_alerts: []
- name: ReplicasetReadOnly
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_read_only{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_replicaset_read_only{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasetReadOnly", severity="critical", replicaset="<replicaset>", why="<why>", fix="<fix>"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchReplicasetReadOnly
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchReplicasetReadOnly
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: A replicaset takes no writes
        description: |-
          <replicaset> takes no writes: <why>. Writes to its data fail or hang, and so may reads.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchreplicasetreadonly
  - eval_time: 3m
    alertname: ShardwatchReplicasetReadOnly
    exp_alerts: []
- name: MultipleMasters
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_extra_masters{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_replicaset_extra_masters{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="MultipleMasters", severity="critical", members="<members>", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchMultipleMasters
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchMultipleMasters
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: Two members of a replicaset take writes
        description: |-
          <members> in <replicaset> are writable at once. Their data can diverge, and one side's writes be lost.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchmultiplemasters
  - eval_time: 3m
    alertname: ShardwatchMultipleMasters
    exp_alerts: []
- name: InstanceOffline
  interval: 1m
  input_series:
  - series: shardwatch_instance_offline{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_instance_offline{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="InstanceOffline", severity="warning", instance_name="<instance_name>", why="<why>", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="InstanceOffline", severity="warning", figure="left"}
    values: _ 133249+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="InstanceOffline", severity="warning", figure="size"}
    values: _ 133249+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchInstanceOffline
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchInstanceOffline
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: An instance is down
        description: |-
          <instance_name> is down: <why>. <replicaset> has 133,249 of 133,249 members left.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchinstanceoffline
  - eval_time: 7m
    alertname: ShardwatchInstanceOffline
    exp_alerts: []
- name: InstanceUnreachable
  interval: 1m
  input_series:
  - series: shardwatch_instance_unreachable{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_instance_unreachable{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="InstanceUnreachable", severity="warning", instance_name="<instance_name>", address="<address>", why="<why>", fix="<fix>"}
    values: _ 1+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchInstanceUnreachable
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchInstanceUnreachable
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Only shardwatch cannot reach an instance
        description: |-
          shardwatch cannot reach <instance_name> at <address>: <why>. No other instance says that it is down, but its faults would go unseen.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchinstanceunreachable
  - eval_time: 7m
    alertname: ShardwatchInstanceUnreachable
    exp_alerts: []
- name: RouterFailing
  interval: 1m
  input_series:
  - series: shardwatch_router_failing{cluster_name="sound"}
    values: 0+0x4
  - series: shardwatch_router_failing{cluster_name="faulty"}
    values: 0 1+0x2 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RouterFailing", severity="critical", instance_name="<instance_name>", why="<why>", fix="<fix>"}
    values: _ 1+0x2
  alert_rule_test:
  - eval_time: 2m
    alertname: ShardwatchRouterFailing
    exp_alerts: []
  - eval_time: 3m
    alertname: ShardwatchRouterFailing
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: A router fails requests although the storages are well
        description: |-
          <instance_name> fails requests: <why>. Its clients get errors, while those of other routers may not.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchrouterfailing
  - eval_time: 4m
    alertname: ShardwatchRouterFailing
    exp_alerts: []
- name: ReplicationBroken
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_broken_links{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_replicaset_broken_links{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicationBroken", severity="warning", replicaset="<replicaset>", members="<members>", fix="<fix>"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchReplicationBroken
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchReplicationBroken
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Replication has stopped between live members
        description: |-
          Replication in <replicaset> is broken, as reported by <members>, although every member runs. A replica is going stale, and a failover to it would lose writes.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchreplicationbroken
  - eval_time: 3m
    alertname: ShardwatchReplicationBroken
    exp_alerts: []
- name: ReplicationLag
  interval: 1m
  input_series:
  - series: shardwatch_instance_replication_lag_seconds{cluster_name="sound"}
    values: 5+0x7
  - series: shardwatch_instance_replication_lag_seconds{cluster_name="faulty"}
    values: 0 6+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicationLag", severity="warning", instance_name="<instance_name>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicationLag", severity="warning", figure="value"}
    values: _ 6+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchReplicationLag
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchReplicationLag
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A replica is falling behind
        description: |-
          <instance_name> is 6 s behind its master. A failover to it now would wait or lose writes.
          Fix: <fix>
        runbook_url: docs/runbooks/availability.md#shardwatchreplicationlag
  - eval_time: 7m
    alertname: ShardwatchReplicationLag
    exp_alerts: []
- name: RaftNoLeader
  interval: 1m
  input_series:
  - series: shardwatch_raft_leaderless{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_raft_leaderless{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RaftNoLeader", severity="critical", scope="<scope>", down="<down>", fix="<fix>"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchRaftNoLeader
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchRaftNoLeader
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: There is no Raft leader
        description: |-
          <scope> has no Raft leader. Down: <down>. Nothing fails over and no change to the schema or the topology can be made.
          Fix: <fix>
        runbook_url: docs/runbooks/control-plane.md#shardwatchraftnoleader
  - eval_time: 3m
    alertname: ShardwatchRaftNoLeader
    exp_alerts: []
- name: RaftQuorumAtRisk
  interval: 1m
  input_series:
  - series: shardwatch_raft_quorum_at_risk{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_raft_quorum_at_risk{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RaftQuorumAtRisk", severity="warning", scope="<scope>", down="<down>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RaftQuorumAtRisk", severity="warning", figure="live"}
    values: _ 133249+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RaftQuorumAtRisk", severity="warning", figure="voters"}
    values: _ 133249+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RaftQuorumAtRisk", severity="warning", figure="quorum"}
    values: _ 133249+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchRaftQuorumAtRisk
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchRaftQuorumAtRisk
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: One more failure ends the Raft quorum
        description: |-
          <scope> has 133,249 of 133,249 voters up, and needs 133,249. Of the instances that can vote, these are down: <down>. Without a quorum, nothing fails over.
          Fix: <fix>
        runbook_url: docs/runbooks/control-plane.md#shardwatchraftquorumatrisk
  - eval_time: 7m
    alertname: ShardwatchRaftQuorumAtRisk
    exp_alerts: []
- name: RaftApplyLag
  interval: 1m
  input_series:
  - series: shardwatch_instance_raft_stalled_entries{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_instance_raft_stalled_entries{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RaftApplyLag", severity="warning", instance_name="<instance_name>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RaftApplyLag", severity="warning", figure="value"}
    values: _ 1+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchRaftApplyLag
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchRaftApplyLag
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: An instance has stopped applying the Raft log
        description: |-
          <instance_name> is 1 Raft entries behind the leader, and is not catching up. It works from an old schema and topology, and holds up schema changes.
          Fix: <fix>
        runbook_url: docs/runbooks/control-plane.md#shardwatchraftapplylag
  - eval_time: 7m
    alertname: ShardwatchRaftApplyLag
    exp_alerts: []
- name: OperationStuck
  interval: 1m
  input_series:
  - series: shardwatch_stuck_operations{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_stuck_operations{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="OperationStuck", severity="warning", what="<what>", fix="<fix>"}
    values: _ 1+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchOperationStuck
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchOperationStuck
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A cluster-wide change has not completed
        description: |-
          Not completed: <what>. Later changes may queue behind it.
          Fix: <fix>
        runbook_url: docs/runbooks/control-plane.md#shardwatchoperationstuck
  - eval_time: 12m
    alertname: ShardwatchOperationStuck
    exp_alerts: []
- name: MixedVersions
  interval: 1m
  input_series:
  - series: shardwatch_extra_versions{cluster_name="sound"}
    values: 0+0x62
  - series: shardwatch_extra_versions{cluster_name="faulty"}
    values: 0 1+0x60 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="MixedVersions", severity="info", versions="<versions>", fix="<fix>"}
    values: _ 1+0x60
  alert_rule_test:
  - eval_time: 60m
    alertname: ShardwatchMixedVersions
    exp_alerts: []
  - eval_time: 61m
    alertname: ShardwatchMixedVersions
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: info
      exp_annotations:
        summary: Instances run different versions
        description: |-
          Instances run <versions>. That is meant to last only for an upgrade.
          Fix: <fix>
        runbook_url: docs/runbooks/control-plane.md#shardwatchmixedversions
  - eval_time: 62m
    alertname: ShardwatchMixedVersions
    exp_alerts: []
- name: InstanceCountNotMultiple
  interval: 1m
  input_series:
  - series: shardwatch_tier_surplus_instances{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_tier_surplus_instances{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="InstanceCountNotMultiple", severity="warning", tier="<tier>", fix="<fix>"}
    values: _ 1+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="InstanceCountNotMultiple", severity="warning", figure="instances"}
    values: _ 133249+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="InstanceCountNotMultiple", severity="warning", figure="factor"}
    values: _ 133249+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchInstanceCountNotMultiple
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchInstanceCountNotMultiple
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Instance count is not a multiple of the replication factor
        description: |-
          Tier <tier> has an instance count of 133,249 at replication factor 133,249. A replicaset is left short: a new one gets no data, and an old one has fewer copies of it.
          Fix: <fix>
        runbook_url: docs/runbooks/topology.md#shardwatchinstancecountnotmultiple
  - eval_time: 12m
    alertname: ShardwatchInstanceCountNotMultiple
    exp_alerts: []
- name: ReplicasetIncomplete
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_missing_members{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_replicaset_missing_members{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasetIncomplete", severity="warning", replicaset="<replicaset>", cost="<cost>", fix="<fix>"}
    values: _ 1+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicasetIncomplete", severity="warning", figure="size"}
    values: _ 133249+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ReplicasetIncomplete", severity="warning", figure="factor"}
    values: _ 133249+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchReplicasetIncomplete
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchReplicasetIncomplete
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A replicaset has fewer members than the replication factor
        description: |-
          <replicaset> has 133,249 of 133,249 members. <cost>
          Fix: <fix>
        runbook_url: docs/runbooks/topology.md#shardwatchreplicasetincomplete
  - eval_time: 12m
    alertname: ShardwatchReplicasetIncomplete
    exp_alerts: []
- name: ReplicasetZeroWeight
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_zero_weight{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_replicaset_zero_weight{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasetZeroWeight", severity="warning", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchReplicasetZeroWeight
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchReplicasetZeroWeight
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A replicaset gets no data because it is incomplete
        description: |-
          <replicaset> has weight 0 because it is incomplete. It runs and looks healthy, but holds no data.
          Fix: <fix>
        runbook_url: docs/runbooks/topology.md#shardwatchreplicasetzeroweight
  - eval_time: 12m
    alertname: ShardwatchReplicasetZeroWeight
    exp_alerts: []
- name: ReplicasetZeroWeight.info
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_intended_zero_weight{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_replicaset_intended_zero_weight{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasetZeroWeight", severity="info", replicaset="<replicaset>", why="<why>", fix="<fix>"}
    values: _ 1+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchReplicasetZeroWeight
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchReplicasetZeroWeight
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: info
      exp_annotations:
        summary: A replicaset is meant to hold no data
        description: |-
          <replicaset> has weight 0: <why>. The other replicasets carry its share.
          Fix: <fix>
        runbook_url: docs/runbooks/topology.md#shardwatchreplicasetzeroweight
  - eval_time: 12m
    alertname: ShardwatchReplicasetZeroWeight
    exp_alerts: []
- name: ReplicasShareHost
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_on_one_host{cluster_name="sound"}
    values: 0+0x62
  - series: shardwatch_replicaset_on_one_host{cluster_name="faulty"}
    values: 0 1+0x60 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ReplicasShareHost", severity="info", replicaset="<replicaset>", host="<host>", fix="<fix>"}
    values: _ 1+0x60
  alert_rule_test:
  - eval_time: 60m
    alertname: ShardwatchReplicasShareHost
    exp_alerts: []
  - eval_time: 61m
    alertname: ShardwatchReplicasShareHost
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: info
      exp_annotations:
        summary: All members of a replicaset are on one host
        description: |-
          Every member of <replicaset> is on <host>. Losing that host loses the replicaset.
          Fix: <fix>
        runbook_url: docs/runbooks/topology.md#shardwatchreplicassharehost
  - eval_time: 62m
    alertname: ShardwatchReplicasShareHost
    exp_alerts: []
- name: TierNotBootstrapped
  interval: 1m
  input_series:
  - series: shardwatch_tier_not_bootstrapped{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_tier_not_bootstrapped{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="TierNotBootstrapped", severity="warning", tier="<tier>", fix="<fix>"}
    values: _ 1+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchTierNotBootstrapped
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchTierNotBootstrapped
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A tier holds no buckets
        description: |-
          Tier <tier> holds no buckets. Tables can be created in it, but every read and write of them fails.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchtiernotbootstrapped
  - eval_time: 7m
    alertname: ShardwatchTierNotBootstrapped
    exp_alerts: []
- name: BucketsMissing
  interval: 1m
  input_series:
  - series: shardwatch_tier_missing_buckets{cluster_name="sound"}
    values: 0+0x4
  - series: shardwatch_tier_missing_buckets{cluster_name="faulty"}
    values: 0 1+0x2 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="BucketsMissing", severity="critical", tier="<tier>", ids="<ids>", fix="<fix>"}
    values: _ 1+0x2
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsMissing", severity="critical", figure="value"}
    values: _ 1+0x2
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsMissing", severity="critical", figure="total"}
    values: _ 133249+0x2
  alert_rule_test:
  - eval_time: 2m
    alertname: ShardwatchBucketsMissing
    exp_alerts: []
  - eval_time: 3m
    alertname: ShardwatchBucketsMissing
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: Buckets have no owner
        description: |-
          Tier <tier> has buckets with no owner: 1 of 133,249. Missing: <ids>. Their rows cannot be found or written reliably, and no rebalance can run.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchbucketsmissing
  - eval_time: 4m
    alertname: ShardwatchBucketsMissing
    exp_alerts: []
- name: BucketsDuplicated
  interval: 1m
  input_series:
  - series: shardwatch_tier_duplicated_buckets{cluster_name="sound"}
    values: 0+0x4
  - series: shardwatch_tier_duplicated_buckets{cluster_name="faulty"}
    values: 0 1+0x2 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="BucketsDuplicated", severity="critical", tier="<tier>", ids="<ids>", fix="<fix>"}
    values: _ 1+0x2
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsDuplicated", severity="critical", figure="value"}
    values: _ 1+0x2
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsDuplicated", severity="critical", figure="total"}
    values: _ 133249+0x2
  alert_rule_test:
  - eval_time: 2m
    alertname: ShardwatchBucketsDuplicated
    exp_alerts: []
  - eval_time: 3m
    alertname: ShardwatchBucketsDuplicated
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: Buckets have two owners
        description: |-
          Tier <tier> has buckets with two owners: 1 of 133,249. Doubled: <ids>. Reads by key may go to the empty copy and find nothing, and writes may be split between the two.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchbucketsduplicated
  - eval_time: 4m
    alertname: ShardwatchBucketsDuplicated
    exp_alerts: []
- name: BucketsDuplicated.warning
  interval: 1m
  input_series:
  - series: shardwatch_tier_stray_buckets{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_tier_stray_buckets{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="BucketsDuplicated", severity="warning", tier="<tier>", ids="<ids>", fix="<fix>"}
    values: _ 1+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchBucketsDuplicated
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchBucketsDuplicated
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A stray copy of a shard takes up space
        description: |-
          Tier <tier> has stray copies: <ids>. Nothing reads them, but they take space and can block a move.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchbucketsduplicated
  - eval_time: 12m
    alertname: ShardwatchBucketsDuplicated
    exp_alerts: []
- name: BucketReplicasDisagree
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_buckets_disagree{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_replicaset_buckets_disagree{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="BucketReplicasDisagree", severity="warning", replicaset="<replicaset>", counts="<counts>", fix="<fix>"}
    values: _ 1+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchBucketReplicasDisagree
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchBucketReplicasDisagree
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Members of a replicaset hold different buckets
        description: |-
          Members of <replicaset> hold different buckets: <counts>. A failover would lose or double some.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchbucketreplicasdisagree
  - eval_time: 7m
    alertname: ShardwatchBucketReplicasDisagree
    exp_alerts: []
- name: BucketCountMismatch
  interval: 1m
  input_series:
  - series: shardwatch_tier_bucket_count_mismatch{cluster_name="sound"}
    values: 0+0x4
  - series: shardwatch_tier_bucket_count_mismatch{cluster_name="faulty"}
    values: 0 1+0x2 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="BucketCountMismatch", severity="critical", tier="<tier>", counts="<counts>", fix="<fix>"}
    values: _ 1+0x2
  alert_rule_test:
  - eval_time: 2m
    alertname: ShardwatchBucketCountMismatch
    exp_alerts: []
  - eval_time: 3m
    alertname: ShardwatchBucketCountMismatch
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: Instances are configured with different bucket counts
        description: |-
          Bucket counts differ in tier <tier>: <counts>. One key maps to different buckets, so rows go astray.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchbucketcountmismatch
  - eval_time: 4m
    alertname: ShardwatchBucketCountMismatch
    exp_alerts: []
- name: BucketsUnbalanced
  interval: 1m
  input_series:
  - series: shardwatch_tier_unbalanced_buckets{cluster_name="sound"}
    values: 0+0x2
  - series: shardwatch_tier_unbalanced_buckets{cluster_name="faulty"}
    values: 0 1+0x0 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="BucketsUnbalanced", severity="info", tier="<tier>", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x0
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsUnbalanced", severity="info", figure="value"}
    values: _ 1+0x0
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsUnbalanced", severity="info", figure="owned"}
    values: _ 133249+0x0
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsUnbalanced", severity="info", figure="target"}
    values: _ 133249+0x0
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsUnbalanced", severity="info", figure="rate"}
    values: _ 1.5+0x0
  - series: shardwatch_finding_figure{cluster_name="faulty", check="BucketsUnbalanced", severity="info", figure="remaining"}
    values: _ 600+0x0
  alert_rule_test:
  - eval_time: 0m
    alertname: ShardwatchBucketsUnbalanced
    exp_alerts: []
  - eval_time: 1m
    alertname: ShardwatchBucketsUnbalanced
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: info
      exp_annotations:
        summary: Buckets are not spread by weight
        description: |-
          Tier <tier> has 1 buckets left to move. <replicaset> holds 133,249 and should hold 133,249. At 1.5 a second, that takes about 10 min.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchbucketsunbalanced
  - eval_time: 2m
    alertname: ShardwatchBucketsUnbalanced
    exp_alerts: []
- name: RebalanceStuck
  interval: 1m
  input_series:
  - series: shardwatch_tier_rebalance_stalled_seconds{cluster_name="sound"}
    values: 0+0x7
  - series: shardwatch_tier_rebalance_stalled_seconds{cluster_name="faulty"}
    values: 0 1+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RebalanceStuck", severity="warning", tier="<tier>", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RebalanceStuck", severity="warning", figure="value"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RebalanceStuck", severity="warning", figure="owned"}
    values: _ 133249+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RebalanceStuck", severity="warning", figure="target"}
    values: _ 133249+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RebalanceStuck", severity="warning", figure="transit"}
    values: _ 133249+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchRebalanceStuck
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchRebalanceStuck
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Buckets should be moving, and are not
        description: |-
          No bucket in tier <tier> has moved for 1 s. <replicaset> holds 133,249 and should hold 133,249. <replicaset> has 133,249 in transit. Data and load stay uneven, and a bucket in transit takes no writes.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchrebalancestuck
  - eval_time: 7m
    alertname: ShardwatchRebalanceStuck
    exp_alerts: []
- name: RouterStale
  interval: 1m
  input_series:
  - series: shardwatch_router_misrouted_buckets{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_router_misrouted_buckets{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RouterStale", severity="warning", instance_name="<instance_name>", tier="<tier>", cost="<cost>", fix="<fix>"}
    values: _ 1+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RouterStale", severity="warning", figure="value"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchRouterStale
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchRouterStale
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A router's bucket map is out of date
        description: |-
          <instance_name> routes 1 or more of the buckets in tier <tier> to the wrong replicaset. <cost>
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchrouterstale
  - eval_time: 3m
    alertname: ShardwatchRouterStale
    exp_alerts: []
- name: WritesDuringStaleRouting
  interval: 1m
  input_series:
  - series: shardwatch_tier_unsafe_writes_total{cluster_name="sound"}
    values: 0+0x2
  - series: shardwatch_tier_unsafe_writes_total{cluster_name="faulty"}
    values: 0 1+0x0 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="WritesDuringStaleRouting", severity="warning", tier="<tier>", fix="<fix>"}
    values: _ 1+0x0
  - series: shardwatch_finding_figure{cluster_name="faulty", check="WritesDuringStaleRouting", severity="warning", figure="value"}
    values: _ 1+0x0
  alert_rule_test:
  - eval_time: 0m
    alertname: ShardwatchWritesDuringStaleRouting
    exp_alerts: []
  - eval_time: 1m
    alertname: ShardwatchWritesDuringStaleRouting
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Writes were served while routing was out of date
        description: |-
          Tier <tier> served 1 writes while buckets moved or a router was stale. Some rows may be on the wrong replicaset, where scans see them and lookups do not.
          Fix: <fix>
        runbook_url: docs/runbooks/buckets.md#shardwatchwritesduringstalerouting
- name: DataSkew
  interval: 1m
  input_series:
  - series: shardwatch_tier_data_skew_ratio{cluster_name="sound"}
    values: 0.2+0x32
  - series: shardwatch_tier_data_skew_ratio{cluster_name="faulty"}
    values: 0 1.2+0x30 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="DataSkew", severity="warning", replicaset="<replicaset>", tier="<tier>", table="<table>", because="<because>", fix="<fix>"}
    values: _ 1+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="DataSkew", severity="warning", figure="held"}
    values: _ 5e+06+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="DataSkew", severity="warning", figure="fair"}
    values: _ 5e+06+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="DataSkew", severity="warning", figure="value"}
    values: _ 1.2+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="DataSkew", severity="warning", figure="rows"}
    values: _ 133249+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="DataSkew", severity="warning", figure="all_rows"}
    values: _ 133249+0x30
  alert_rule_test:
  - eval_time: 30m
    alertname: ShardwatchDataSkew
    exp_alerts: []
  - eval_time: 31m
    alertname: ShardwatchDataSkew
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: Data is spread unevenly
        description: |-
          <replicaset> holds 4.8 MiB where its share is 4.8 MiB, 120% off, with 133,249 of the 133,249 rows in tier <tier>. The table most to blame is <table>. <because> The fullest replicaset will run out of room first, and sets the pace of every scan.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchdataskew
  - eval_time: 32m
    alertname: ShardwatchDataSkew
    exp_alerts: []
- name: TableSkew
  interval: 1m
  input_series:
  - series: shardwatch_table_skew_ratio{cluster_name="sound"}
    values: 0.2+0x32
  - series: shardwatch_table_skew_ratio{cluster_name="faulty"}
    values: 0 1.2+0x30 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="TableSkew", severity="info", replicaset="<replicaset>", table="<table>", fix="<fix>"}
    values: _ 1+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="TableSkew", severity="info", figure="held"}
    values: _ 5e+06+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="TableSkew", severity="info", figure="fair"}
    values: _ 5e+06+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="TableSkew", severity="info", figure="value"}
    values: _ 1.2+0x30
  alert_rule_test:
  - eval_time: 30m
    alertname: ShardwatchTableSkew
    exp_alerts: []
  - eval_time: 31m
    alertname: ShardwatchTableSkew
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: info
      exp_annotations:
        summary: A table is spread unevenly
        description: |-
          <replicaset> holds 4.8 MiB of <table> where its buckets suggest 4.8 MiB, 120% off.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchtableskew
  - eval_time: 32m
    alertname: ShardwatchTableSkew
    exp_alerts: []
- name: RowsMisplaced
  interval: 1m
  input_series:
  - series: shardwatch_table_misplacement_score{cluster_name="sound"}
    values: 20+0x12
  - series: shardwatch_table_misplacement_score{cluster_name="faulty"}
    values: 0 21+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="RowsMisplaced", severity="critical", table="<table>", fix="<fix>"}
    values: _ 1+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RowsMisplaced", severity="critical", figure="strays"}
    values: _ 133249+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="RowsMisplaced", severity="critical", figure="rows"}
    values: _ 133249+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchRowsMisplaced
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchRowsMisplaced
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: Rows are stored on the wrong replicaset
        description: |-
          About 133,249 or more of the 133,249 rows of <table> are on a replicaset that does not own their bucket. Scans see them, but lookups, updates and deletes by key do not, and their keys can be inserted twice.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchrowsmisplaced
  - eval_time: 12m
    alertname: ShardwatchRowsMisplaced
    exp_alerts: []
- name: ShardIndexMissing
  interval: 1m
  input_series:
  - series: shardwatch_table_shard_index_missing{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_table_shard_index_missing{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ShardIndexMissing", severity="warning", table="<table>", fix="<fix>"}
    values: _ 1+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchShardIndexMissing
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchShardIndexMissing
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A table looks sharded but has no shard index
        description: |-
          <table> looks sharded, but has no shard index. Its rows stay behind when their buckets move.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchshardindexmissing
  - eval_time: 12m
    alertname: ShardwatchShardIndexMissing
    exp_alerts: []
- name: LoadSkew
  interval: 1m
  input_series:
  - series: shardwatch_replicaset_load_skew_ratio{cluster_name="sound"}
    values: 1.5+0x32
  - series: shardwatch_replicaset_load_skew_ratio{cluster_name="faulty"}
    values: 0 2.5+0x30 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="LoadSkew", severity="warning", replicaset="<replicaset>", tier="<tier>", fix="<fix>"}
    values: _ 1+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="LoadSkew", severity="warning", figure="rate"}
    values: _ 133249+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="LoadSkew", severity="warning", figure="total"}
    values: _ 133249+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="LoadSkew", severity="warning", figure="value"}
    values: _ 2.5+0x30
  alert_rule_test:
  - eval_time: 30m
    alertname: ShardwatchLoadSkew
    exp_alerts: []
  - eval_time: 31m
    alertname: ShardwatchLoadSkew
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: One replicaset serves far more than its share of requests
        description: |-
          <replicaset> serves 133,249 of the 133,249 requests a second in tier <tier>, 2.5 times its share. It will saturate while the others idle, and adding replicasets will not help.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchloadskew
  - eval_time: 32m
    alertname: ShardwatchLoadSkew
    exp_alerts: []
- name: MemoryHigh
  interval: 1m
  input_series:
  - series: shardwatch_instance_memory_high_ratio{cluster_name="sound"}
    values: 0.85+0x7
  - series: shardwatch_instance_memory_high_ratio{cluster_name="faulty"}
    values: 0 1.85+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="MemoryHigh", severity="warning", instance_name="<instance_name>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="MemoryHigh", severity="warning", figure="value"}
    values: _ 1.85+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="MemoryHigh", severity="warning", figure="quota"}
    values: _ 5e+06+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="MemoryHigh", severity="warning", figure="used"}
    values: _ 5e+06+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchMemoryHigh
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchMemoryHigh
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: An instance is running out of memory
        description: |-
          <instance_name> has claimed 185% of its 4.8 MiB memory quota, and uses 4.8 MiB. Inserts can start to fail well before all of it is used.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchmemoryhigh
  - eval_time: 7m
    alertname: ShardwatchMemoryHigh
    exp_alerts: []
- name: MemoryHigh.critical
  interval: 1m
  input_series:
  - series: shardwatch_instance_memory_full_ratio{cluster_name="sound"}
    values: 0.985+0x7
  - series: shardwatch_instance_memory_full_ratio{cluster_name="faulty"}
    values: 0 1.985+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="MemoryHigh", severity="critical", instance_name="<instance_name>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="MemoryHigh", severity="critical", figure="value"}
    values: _ 1.985+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="MemoryHigh", severity="critical", figure="quota"}
    values: _ 5e+06+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="MemoryHigh", severity="critical", figure="used"}
    values: _ 5e+06+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchMemoryHigh
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchMemoryHigh
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: An instance is out of memory
        description: |-
          <instance_name> has claimed 198% of its 4.8 MiB memory quota, and uses 4.8 MiB. Inserts are failing or about to, and one that spans replicasets can be applied in part.
          Fix: <fix>
        runbook_url: docs/runbooks/data.md#shardwatchmemoryhigh
  - eval_time: 7m
    alertname: ShardwatchMemoryHigh
    exp_alerts: []
- name: InDoubtTransactions
  interval: 1m
  input_series:
  - series: shardwatch_instance_oldest_prepared_transaction_seconds{cluster_name="sound"}
    values: 10+0x7
  - series: shardwatch_instance_oldest_prepared_transaction_seconds{cluster_name="faulty"}
    values: 0 11+0x5 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="InDoubtTransactions", severity="warning", instance_name="<instance_name>", gid="<gid>", database="<database>", verdict="<verdict>", fix="<fix>"}
    values: _ 1+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="InDoubtTransactions", severity="warning", figure="value"}
    values: _ 11+0x5
  - series: shardwatch_finding_figure{cluster_name="faulty", check="InDoubtTransactions", severity="warning", figure="transactions"}
    values: _ 133249+0x5
  alert_rule_test:
  - eval_time: 5m
    alertname: ShardwatchInDoubtTransactions
    exp_alerts: []
  - eval_time: 6m
    alertname: ShardwatchInDoubtTransactions
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A prepared transaction has been left open
        description: |-
          <instance_name> has held the prepared transaction '<gid>' in database <database> for 11 s. <verdict> It is the oldest of 133,249 there. Until it ends, writes to its rows wait, vacuum is held back and shard moves hang.
          Fix: <fix>
        runbook_url: docs/runbooks/recovery.md#shardwatchindoubttransactions
  - eval_time: 7m
    alertname: ShardwatchInDoubtTransactions
    exp_alerts: []
- name: SyncReplicaMissing
  interval: 1m
  input_series:
  - series: shardwatch_instance_missing_sync_standbys{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_instance_missing_sync_standbys{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="SyncReplicaMissing", severity="critical", instance_name="<instance_name>", replicaset="<replicaset>", fix="<fix>"}
    values: _ 1+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="SyncReplicaMissing", severity="critical", figure="present"}
    values: _ 133249+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="SyncReplicaMissing", severity="critical", figure="wanted"}
    values: _ 133249+0x1
  - series: shardwatch_finding_figure{cluster_name="faulty", check="SyncReplicaMissing", severity="critical", figure="waiting"}
    values: _ 133249+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchSyncReplicaMissing
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchSyncReplicaMissing
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: A primary has too few synchronous standbys, so commits hang
        description: |-
          <instance_name> has 133,249 of the 133,249 synchronous standbys that it needs. Every commit that writes to <replicaset> hangs. Commits waiting now: 133,249.
          Fix: <fix>
        runbook_url: docs/runbooks/recovery.md#shardwatchsyncreplicamissing
  - eval_time: 3m
    alertname: ShardwatchSyncReplicaMissing
    exp_alerts: []
- name: ArchiveFailing
  interval: 1m
  input_series:
  - series: shardwatch_instance_archive_stalled_seconds{cluster_name="sound"}
    values: 10+0x12
  - series: shardwatch_instance_archive_stalled_seconds{cluster_name="faulty"}
    values: 0 11+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="ArchiveFailing", severity="warning", instance_name="<instance_name>", fix="<fix>"}
    values: _ 1+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ArchiveFailing", severity="warning", figure="value"}
    values: _ 11+0x10
  - series: shardwatch_finding_figure{cluster_name="faulty", check="ArchiveFailing", severity="warning", figure="files"}
    values: _ 133249+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchArchiveFailing
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchArchiveFailing
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: WAL is not being archived
        description: |-
          <instance_name> has archived no WAL for 11 s, with a backlog of 133,249. A restore from backup would lose everything since, and the WAL will fill its disk.
          Fix: <fix>
        runbook_url: docs/runbooks/recovery.md#shardwatcharchivefailing
  - eval_time: 12m
    alertname: ShardwatchArchiveFailing
    exp_alerts: []
- name: SlotRetainsWal
  interval: 1m
  input_series:
  - series: shardwatch_instance_abandoned_slot_bytes{cluster_name="sound"}
    values: 0+0x32
  - series: shardwatch_instance_abandoned_slot_bytes{cluster_name="faulty"}
    values: 0 1+0x30 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="SlotRetainsWal", severity="warning", slot="<slot>", instance_name="<instance_name>", fix="<fix>"}
    values: _ 1+0x30
  - series: shardwatch_finding_figure{cluster_name="faulty", check="SlotRetainsWal", severity="warning", figure="value"}
    values: _ 1+0x30
  alert_rule_test:
  - eval_time: 30m
    alertname: ShardwatchSlotRetainsWal
    exp_alerts: []
  - eval_time: 31m
    alertname: ShardwatchSlotRetainsWal
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: An unused replication slot is piling up WAL
        description: |-
          Nothing reads the slot <slot> on <instance_name>, and it holds 1 B of WAL. That grows with every write, and the server stops when its disk is full.
          Fix: <fix>
        runbook_url: docs/runbooks/recovery.md#shardwatchslotretainswal
  - eval_time: 32m
    alertname: ShardwatchSlotRetainsWal
    exp_alerts: []
- name: MetadataOutOfSync
  interval: 1m
  input_series:
  - series: shardwatch_instance_metadata_out_of_sync{cluster_name="sound"}
    values: 0+0x12
  - series: shardwatch_instance_metadata_out_of_sync{cluster_name="faulty"}
    values: 0 1+0x10 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="MetadataOutOfSync", severity="warning", instance_name="<instance_name>", why="<why>", fix="<fix>"}
    values: _ 1+0x10
  alert_rule_test:
  - eval_time: 10m
    alertname: ShardwatchMetadataOutOfSync
    exp_alerts: []
  - eval_time: 11m
    alertname: ShardwatchMetadataOutOfSync
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: A node and the coordinator disagree about the cluster
        description: |-
          The metadata of <instance_name> is out of sync: <why>. Queries can go to the wrong server or fail, and so can changes to the schema or the topology.
          Fix: <fix>
        runbook_url: docs/runbooks/recovery.md#shardwatchmetadataoutofsync
  - eval_time: 12m
    alertname: ShardwatchMetadataOutOfSync
    exp_alerts: []
- name: TransactionManagerDown
  interval: 1m
  input_series:
  - series: shardwatch_transaction_manager_down{cluster_name="sound"}
    values: 0+0x3
  - series: shardwatch_transaction_manager_down{cluster_name="faulty"}
    values: 0 1+0x1 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="TransactionManagerDown", severity="critical", fix="<fix>"}
    values: _ 1+0x1
  alert_rule_test:
  - eval_time: 1m
    alertname: ShardwatchTransactionManagerDown
    exp_alerts: []
  - eval_time: 2m
    alertname: ShardwatchTransactionManagerDown
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: critical
      exp_annotations:
        summary: The global transaction manager does not answer
        description: |-
          The global transaction manager does not answer. Logins work, but every query on every node fails.
          Fix: <fix>
        runbook_url: docs/runbooks/recovery.md#shardwatchtransactionmanagerdown
  - eval_time: 3m
    alertname: ShardwatchTransactionManagerDown
    exp_alerts: []
- name: MonitoringIncomplete
  interval: 1m
  input_series:
  - series: shardwatch_monitoring_gaps{cluster_name="sound"}
    values: 0+0x17
  - series: shardwatch_monitoring_gaps{cluster_name="faulty"}
    values: 0 1+0x15 0
  - series: shardwatch_finding_info{cluster_name="faulty", check="MonitoringIncomplete", severity="warning", what="<what>", fix="<fix>"}
    values: _ 1+0x15
  alert_rule_test:
  - eval_time: 15m
    alertname: ShardwatchMonitoringIncomplete
    exp_alerts: []
  - eval_time: 16m
    alertname: ShardwatchMonitoringIncomplete
    exp_alerts:
    - exp_labels:
        cluster_name: faulty
        severity: warning
      exp_annotations:
        summary: shardwatch cannot see all of the cluster
        description: |-
          <what> The checks that need this are unknown, so their faults would go unseen.
          Fix: <fix>
        runbook_url: docs/runbooks/monitor.md#shardwatchmonitoringincomplete
  - eval_time: 17m
    alertname: ShardwatchMonitoringIncomplete
    exp_alerts: []
