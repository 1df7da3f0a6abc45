# The alerts that are written in PromQL. In each case, the series that is not expected must stay quiet.
rule_files: [../shardwatch.rules.yml]
evaluation_interval: 1m
tests:
  - name: three crashes in half an hour are flapping, and two are not, even across a restart of the exporter
    interval: 1m
    input_series:
      - series: shardwatch_instance_failures_total{cluster_name="a", instance_name="i1"}
        values: 0 0 1 1 2 2 3+0x30
      - series: shardwatch_instance_failures_total{cluster_name="a", instance_name="i2"}
        values: 7 7 8 8 0 0 1+0x30
      - series: shardwatch_instance_failures_total{cluster_name="a", instance_name="expelled"}
        values: 0 1 2 3 stale
      - series: shardwatch_up{cluster_name="a"}
        values: 1+0x36
    alert_rule_test:
      - {eval_time: 5m, alertname: ShardwatchInstanceFlapping, exp_alerts: []}
      - eval_time: 10m
        alertname: ShardwatchInstanceFlapping
        exp_alerts:
          - exp_labels: {cluster_name: a, instance_name: i1, severity: warning}
            exp_annotations:
              summary: An instance keeps going down
              description: |-
                i1 has gone down 3 times in 30 minutes, not counting clean shutdowns. Each time, queries that need it can hang until a failover.
                Fix: Read the log of i1, and look for the OOM killer, a full disk or a failing network.
              runbook_url: docs/runbooks/availability.md#shardwatchinstanceflapping
      - {eval_time: 35m, alertname: ShardwatchInstanceFlapping, exp_alerts: []}

  - name: four elections in a quarter of an hour are flapping, and three are not
    interval: 1m
    input_series:
      - series: shardwatch_raft_leader_changes_total{cluster_name="a"}
        values: 0 0 1 1 2 2 3 3 3 4 4
    alert_rule_test:
      - {eval_time: 8m, alertname: ShardwatchRaftLeaderFlapping, exp_alerts: []}
      - eval_time: 10m
        alertname: ShardwatchRaftLeaderFlapping
        exp_alerts:
          - exp_labels: {cluster_name: a, severity: warning}
            exp_annotations:
              summary: The Raft leader keeps changing
              description: |-
                The Raft leader has changed 4 times in 15 minutes, not counting clean shutdowns. Nothing fails over during an election.
                Fix: Look for a voter that is short of CPU or has a slow disk, and for packet loss between the voters.
              runbook_url: docs/runbooks/control-plane.md#shardwatchraftleaderflapping

  - name: steady growth is forecast, but not slow growth, a bulk load, a restart or a new exporter
    interval: 5m
    input_series:
      - series: shardwatch_instance_memory_used_bytes{cluster_name="a", replicaset="r1", instance_name="growing"}
        values: 1000+50x20
      - series: shardwatch_instance_memory_used_bytes{cluster_name="a", replicaset="r1", instance_name="slow"}
        values: 1000+10x20
      - series: shardwatch_instance_memory_used_bytes{cluster_name="a", replicaset="r1", instance_name="loaded"}
        values: 1000+0x11 3000 6000+0x7
      - series: shardwatch_instance_memory_used_bytes{cluster_name="a", replicaset="r1", instance_name="restarted"}
        values: 6000+0x5 stale 100 3000 6000+0x11
      - series: shardwatch_instance_memory_used_bytes{cluster_name="a", replicaset="r1", instance_name="flat", pod="old"}
        values: 6000+0x9 stale
      - series: shardwatch_instance_memory_used_bytes{cluster_name="a", replicaset="r1", instance_name="flat", pod="new"}
        values: _x10 6000+0x10
      - {series: 'shardwatch_instance_memory_quota_bytes{cluster_name="a", replicaset="r1", instance_name="growing"}', values: 10000+0x20}
      - {series: 'shardwatch_instance_memory_quota_bytes{cluster_name="a", replicaset="r1", instance_name="slow"}', values: 10000+0x20}
      - {series: 'shardwatch_instance_memory_quota_bytes{cluster_name="a", replicaset="r1", instance_name="loaded"}', values: 10000+0x20}
      - {series: 'shardwatch_instance_memory_quota_bytes{cluster_name="a", replicaset="r1", instance_name="restarted"}', values: 10000+0x20}
      - {series: 'shardwatch_instance_memory_quota_bytes{cluster_name="a", replicaset="r1", instance_name="flat"}', values: 10000+0x20}
    alert_rule_test:
      - {eval_time: 85m, alertname: ShardwatchMemoryFullSoon, exp_alerts: []}
      - eval_time: 100m
        alertname: ShardwatchMemoryFullSoon
        exp_alerts:
          - exp_labels: {cluster_name: a, replicaset: r1, instance_name: growing, severity: warning}
            exp_annotations:
              summary: An instance will run out of memory within a day
              description: |-
                At the last hour's rate, growing will need 164% of its memory quota in a day. Inserts fail once it is full.
                Fix: Raise the memory quota of every member of r1, add a replicaset, or delete data.
              runbook_url: docs/runbooks/data.md#shardwatchmemoryfullsoon
    promql_expr_test:
      - expr: count by (instance_name) (count_over_time(ALERTS{alertname="ShardwatchMemoryFullSoon", alertstate="firing"}[2h]))
        eval_time: 100m
        exp_samples: [{labels: '{instance_name="growing"}', value: 1}]

  - name: a cluster is missed when its last exporter goes or has only old data, but not when one of two goes
    interval: 1m
    input_series:
      - {series: 'shardwatch_up{cluster_name="gone", job="any", instance="x"}', values: 1 1 stale}
      - {series: 'shardwatch_poll_timestamp_seconds{cluster_name="gone", job="any", instance="x"}', values: 0 60 stale}
      - {series: 'shardwatch_up{cluster_name="old", job="any", instance="x"}', values: 1 1 0 0 0}
      - {series: 'shardwatch_poll_timestamp_seconds{cluster_name="old", job="any", instance="x"}', values: 0 60 stale}
      - {series: 'shardwatch_up{cluster_name="pair", job="any", instance="x"}', values: 1 1 stale}
      - {series: 'shardwatch_poll_timestamp_seconds{cluster_name="pair", job="any", instance="x"}', values: 0 60 stale}
      - {series: 'shardwatch_up{cluster_name="pair", job="any", instance="y"}', values: 1+0x4}
      - {series: 'shardwatch_poll_timestamp_seconds{cluster_name="pair", job="any", instance="y"}', values: 0+60x4}
    alert_rule_test:
      - {eval_time: 3m, alertname: ShardwatchExporterDown, exp_alerts: []}
      - eval_time: 4m
        alertname: ShardwatchExporterDown
        exp_alerts:
          - exp_labels: {cluster_name: gone, job: any, severity: critical}
            exp_annotations:
              summary: No exporter reports the cluster
              description: |-
                Prometheus has no fresh data on gone from any exporter. No new alert can fire for it.
                Fix: Start shardwatch and see that Prometheus scrapes it. If the cluster was retired, see the runbook.
              runbook_url: docs/runbooks/monitor.md#shardwatchexporterdown
          - exp_labels: {cluster_name: old, job: any, severity: critical}
            exp_annotations:
              summary: No exporter reports the cluster
              description: |-
                Prometheus has no fresh data on old from any exporter. No new alert can fire for it.
                Fix: Start shardwatch and see that Prometheus scrapes it. If the cluster was retired, see the runbook.
              runbook_url: docs/runbooks/monitor.md#shardwatchexporterdown

  - name: a config that two exporters refuse is one alert, until a reload succeeds
    interval: 1m
    input_series:
      - {series: 'shardwatch_config_last_reload_successful{instance="x"}', values: 1 0+0x5 1}
      - {series: 'shardwatch_config_last_reload_successful{instance="y"}', values: 1 0+0x5 1}
    alert_rule_test:
      - eval_time: 6m
        alertname: ShardwatchConfigReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: shardwatch refused its new config
              description: |-
                An exporter refused a reload, and still runs its old config. It will not start with the new.
                Fix: Run `shardwatch serve --config.check` on the file, correct what it lists, and reload.
              runbook_url: docs/runbooks/monitor.md#shardwatchconfigreloadfailed
      - {eval_time: 7m, alertname: ShardwatchConfigReloadFailed, exp_alerts: []}

  - name: the watchdog fires with no data at all
    interval: 1m
    alert_rule_test:
      - eval_time: 1m
        alertname: ShardwatchWatchdog
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: Alerting works
              description: |-
                This alert always fires, to show that Prometheus and Alertmanager deliver shardwatch's alerts.
                Fix: Nothing. Send it to a service that pages when it stops arriving.
              runbook_url: docs/runbooks/monitor.md#shardwatchwatchdog
