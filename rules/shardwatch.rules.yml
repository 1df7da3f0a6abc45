# Written by scripts/generate. For other thresholds, holds or a selector, use `shardwatch rules`.
groups:
- name: shardwatch-outages
  interval: 5s
  rules:
  - alert: ShardwatchClusterUnreachable
    expr: |-
      (
        min without (instance, pod) (shardwatch_cluster_unreachable)
        or (
          min without (instance, pod) (last_over_time(shardwatch_cluster_unreachable[30s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchClusterUnreachable", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchClusterUnreachable", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ClusterUnreachable"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchClusterUnreachable", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ClusterUnreachable", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchClusterUnreachable", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ClusterUnreachable", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: shardwatch cannot read the cluster
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ClusterUnreachable\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.detail }}{{ $gap }}The cluster cannot be read: {{ $words.detail }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}It may be down, and no other alert can fire for it.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchclusterunreachable
  - alert: ShardwatchReplicasetOffline
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_offline)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_offline[2s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetOffline"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetOffline", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasetOffline", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
      unless (
        min without (instance, pod) (shardwatch_replicaset_offline) == 0
        and ignoring (tier, replicaset, instance_name, table) max without (instance, pod) (shardwatch_sole_witness) == 1
      )
    for: 5s
    labels:
      severity: critical
    annotations:
      summary: A replicaset is offline, and its data is unavailable
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasetOffline\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_buckets := "" }}{{ $n_total := "" }}{{ $n_share := "" }}{{ $n_weighted := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "buckets" }}{{ $n_buckets = . }}{{ end -}}
        {{ if eq .Labels.figure "total" }}{{ $n_total = . }}{{ end -}}
        {{ if eq .Labels.figure "share" }}{{ $n_share = . }}{{ end -}}
        {{ if eq .Labels.figure "weighted" }}{{ $n_weighted = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.replicaset }}{{ $gap }}{{ $words.replicaset }} is offline.{{ $gap = " " }}{{ end -}}
        {{ if and $n_buckets $n_total $n_share $words.tier }}{{ $gap }}{{ template "count" (value $n_buckets) }} of {{ template "count" (value $n_total) }} buckets ({{ template "percent" (value $n_share) }}) in tier {{ $words.tier }} are unavailable.{{ $gap = " " }}{{ end -}}
        {{ if and $n_weighted $words.tier }}{{ $gap }}By its weight, {{ template "percent" (value $n_weighted) }} of the data in tier {{ $words.tier }} is unavailable.{{ $gap = " " }}{{ end -}}
        {{ if and $words.cost }}{{ $gap }}{{ $words.cost }}{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchreplicasetoffline
  - alert: ShardwatchPartialResults
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_partial_results_ratio)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_partial_results_ratio[7s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchPartialResults", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchPartialResults", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="PartialResults"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchPartialResults", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="PartialResults", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchPartialResults", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="PartialResults", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 15s
    labels:
      severity: critical
    annotations:
      summary: Queries succeed with rows missing
      description: |-
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"PartialResults\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_value $words.replicasets }}{{ $gap }}Full scans of tier {{ $words.tier }} leave out {{ template "percent" (value $n_value) }} of its buckets, those on {{ $words.replicasets }}, with no error.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Counts and reports are wrong, and an unfiltered UPDATE or DELETE changes only part of the rows.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchpartialresults
  - alert: ShardwatchReplicasetReadOnly
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_read_only)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_read_only[30s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetReadOnly", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetReadOnly", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetReadOnly"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetReadOnly", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetReadOnly", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetReadOnly", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasetReadOnly", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: A replicaset takes no writes
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasetReadOnly\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset $words.why }}{{ $gap }}{{ $words.replicaset }} takes no writes: {{ $words.why }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Writes to its data fail or hang, and so may reads.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchreplicasetreadonly
  - alert: ShardwatchMultipleMasters
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_extra_masters)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_extra_masters[30s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMultipleMasters", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMultipleMasters", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="MultipleMasters"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMultipleMasters", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="MultipleMasters", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMultipleMasters", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="MultipleMasters", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: Two members of a replicaset take writes
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"MultipleMasters\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.members $words.replicaset }}{{ $gap }}{{ $words.members }} in {{ $words.replicaset }} are writable at once.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Their data can diverge, and one side's writes be lost.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchmultiplemasters
  - alert: ShardwatchRaftNoLeader
    expr: |-
      (
        max without (instance, pod) (shardwatch_raft_leaderless)
        or (
          max without (instance, pod) (last_over_time(shardwatch_raft_leaderless[22s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftNoLeader", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftNoLeader", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RaftNoLeader"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftNoLeader", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RaftNoLeader", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftNoLeader", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RaftNoLeader", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 45s
    labels:
      severity: critical
    annotations:
      summary: There is no Raft leader
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RaftNoLeader\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.scope }}{{ $gap }}{{ $words.scope }} has no Raft leader.{{ $gap = " " }}{{ end -}}
        {{ if and $words.down }}{{ $gap }}Down: {{ $words.down }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Nothing fails over and no change to the schema or the topology can be made.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/control-plane.md#shardwatchraftnoleader
  - alert: ShardwatchSyncReplicaMissing
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_missing_sync_standbys)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_missing_sync_standbys[30s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSyncReplicaMissing", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSyncReplicaMissing", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="SyncReplicaMissing"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSyncReplicaMissing", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="SyncReplicaMissing", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSyncReplicaMissing", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="SyncReplicaMissing", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: A primary has too few synchronous standbys, so commits hang
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"SyncReplicaMissing\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_present := "" }}{{ $n_wanted := "" }}{{ $n_waiting := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "present" }}{{ $n_present = . }}{{ end -}}
        {{ if eq .Labels.figure "wanted" }}{{ $n_wanted = . }}{{ end -}}
        {{ if eq .Labels.figure "waiting" }}{{ $n_waiting = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_present $n_wanted }}{{ $gap }}{{ $words.instance_name }} has {{ template "count" (value $n_present) }} of the {{ template "count" (value $n_wanted) }} synchronous standbys that it needs.{{ $gap = " " }}{{ end -}}
        {{ if and $words.replicaset }}{{ $gap }}Every commit that writes to {{ $words.replicaset }} hangs.{{ $gap = " " }}{{ end -}}
        {{ if and $n_waiting }}{{ $gap }}Commits waiting now: {{ template "count" (value $n_waiting) }}.{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/recovery.md#shardwatchsyncreplicamissing
  - alert: ShardwatchTransactionManagerDown
    expr: |-
      (
        max without (instance, pod) (shardwatch_transaction_manager_down)
        or (
          max without (instance, pod) (last_over_time(shardwatch_transaction_manager_down[15s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTransactionManagerDown", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTransactionManagerDown", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="TransactionManagerDown"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTransactionManagerDown", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="TransactionManagerDown", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTransactionManagerDown", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="TransactionManagerDown", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: The global transaction manager does not answer
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"TransactionManagerDown\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $gap }}The global transaction manager does not answer.{{ $gap = " " -}}
        {{ $gap }}Logins work, but every query on every node fails.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/recovery.md#shardwatchtransactionmanagerdown
- name: shardwatch-faults
  interval: 15s
  rules:
  - alert: ShardwatchReplicasetOffline
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_offline_without_data)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_offline_without_data[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetOffline"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetOffline", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetOffline", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasetOffline", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
      unless (
        min without (instance, pod) (shardwatch_replicaset_offline_without_data) == 0
        and ignoring (tier, replicaset, instance_name, table) max without (instance, pod) (shardwatch_sole_witness) == 1
      )
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A replicaset that holds no data is offline
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasetOffline\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset }}{{ $gap }}{{ $words.replicaset }} is offline.{{ $gap = " " }}{{ end -}}
        {{ $gap }}It holds no buckets, so no data is unavailable.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchreplicasetoffline
  - alert: ShardwatchInstanceOffline
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_offline)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_offline[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceOffline", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceOffline", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="InstanceOffline"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceOffline", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="InstanceOffline", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceOffline", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="InstanceOffline", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
      unless (
        min without (instance, pod) (shardwatch_instance_offline) == 0
        and ignoring (tier, replicaset, instance_name, table) max without (instance, pod) (shardwatch_sole_witness) == 1
      )
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance is down
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"InstanceOffline\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_left := "" }}{{ $n_size := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "left" }}{{ $n_left = . }}{{ end -}}
        {{ if eq .Labels.figure "size" }}{{ $n_size = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $words.why }}{{ $gap }}{{ $words.instance_name }} is down: {{ $words.why }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.replicaset $n_left $n_size }}{{ $gap }}{{ $words.replicaset }} has {{ template "count" (value $n_left) }} of {{ template "count" (value $n_size) }} members left.{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchinstanceoffline
  - alert: ShardwatchInstanceUnreachable
    expr: |-
      (
        min without (instance, pod) (shardwatch_instance_unreachable)
        or (
          min without (instance, pod) (last_over_time(shardwatch_instance_unreachable[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceUnreachable", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceUnreachable", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="InstanceUnreachable"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceUnreachable", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="InstanceUnreachable", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceUnreachable", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="InstanceUnreachable", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Only shardwatch cannot reach an instance
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"InstanceUnreachable\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.instance_name $words.address $words.why }}{{ $gap }}shardwatch cannot reach {{ $words.instance_name }} at {{ $words.address }}: {{ $words.why }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}No other instance says that it is down, but its faults would go unseen.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchinstanceunreachable
  - alert: ShardwatchRouterFailing
    expr: |-
      (
        max without (instance, pod) (shardwatch_router_failing)
        or (
          max without (instance, pod) (last_over_time(shardwatch_router_failing[1m]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterFailing", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterFailing", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RouterFailing"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterFailing", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RouterFailing", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterFailing", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RouterFailing", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: A router fails requests although the storages are well
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RouterFailing\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.instance_name $words.why }}{{ $gap }}{{ $words.instance_name }} fails requests: {{ $words.why }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Its clients get errors, while those of other routers may not.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchrouterfailing
  - alert: ShardwatchReplicationBroken
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_broken_links)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_broken_links[30s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationBroken", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationBroken", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicationBroken"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationBroken", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicationBroken", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationBroken", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicationBroken", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Replication has stopped between live members
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicationBroken\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset $words.members }}{{ $gap }}Replication in {{ $words.replicaset }} is broken, as reported by {{ $words.members }}, although every member runs.{{ $gap = " " }}{{ end -}}
        {{ $gap }}A replica is going stale, and a failover to it would lose writes.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchreplicationbroken
  - alert: ShardwatchReplicationLag
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_replication_lag_seconds)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_replication_lag_seconds[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationLag", severity="warning", alertstate="firing"}) + 5
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationLag", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicationLag"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationLag", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicationLag", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicationLag", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicationLag", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 5
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A replica is falling behind
      description: |-
        {{ define "duration" }}{{ if ge . 172800.0 }}{{ printf "vector(%f / 86400)" . | query | first | value | printf "%.0f d" }}{{ else if ge . 7200.0 }}{{ printf "vector(%f / 3600)" . | query | first | value | printf "%.0f h" }}{{ else if ge . 120.0 }}{{ printf "vector(%f / 60)" . | query | first | value | printf "%.0f min" }}{{ else }}{{ printf "%.0f s" . }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicationLag\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_value }}{{ $gap }}{{ $words.instance_name }} is {{ template "duration" (value $n_value) }} behind its master.{{ $gap = " " }}{{ end -}}
        {{ $gap }}A failover to it now would wait or lose writes.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/availability.md#shardwatchreplicationlag
  - alert: ShardwatchRaftQuorumAtRisk
    expr: |-
      (
        max without (instance, pod) (shardwatch_raft_quorum_at_risk)
        or (
          max without (instance, pod) (last_over_time(shardwatch_raft_quorum_at_risk[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftQuorumAtRisk", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftQuorumAtRisk", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RaftQuorumAtRisk"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftQuorumAtRisk", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RaftQuorumAtRisk", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftQuorumAtRisk", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RaftQuorumAtRisk", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: One more failure ends the Raft quorum
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RaftQuorumAtRisk\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_live := "" }}{{ $n_voters := "" }}{{ $n_quorum := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "live" }}{{ $n_live = . }}{{ end -}}
        {{ if eq .Labels.figure "voters" }}{{ $n_voters = . }}{{ end -}}
        {{ if eq .Labels.figure "quorum" }}{{ $n_quorum = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.scope $n_live $n_voters $n_quorum }}{{ $gap }}{{ $words.scope }} has {{ template "count" (value $n_live) }} of {{ template "count" (value $n_voters) }} voters up, and needs {{ template "count" (value $n_quorum) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.down }}{{ $gap }}Of the instances that can vote, these are down: {{ $words.down }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Without a quorum, nothing fails over.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/control-plane.md#shardwatchraftquorumatrisk
  - alert: ShardwatchRaftApplyLag
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_raft_stalled_entries)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_raft_stalled_entries[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftApplyLag", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftApplyLag", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RaftApplyLag"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftApplyLag", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RaftApplyLag", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftApplyLag", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RaftApplyLag", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance has stopped applying the Raft log
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RaftApplyLag\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_value }}{{ $gap }}{{ $words.instance_name }} is {{ template "count" (value $n_value) }} Raft entries behind the leader, and is not catching up.{{ $gap = " " }}{{ end -}}
        {{ $gap }}It works from an old schema and topology, and holds up schema changes.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/control-plane.md#shardwatchraftapplylag
  - alert: ShardwatchOperationStuck
    expr: |-
      (
        max without (instance, pod) (shardwatch_stuck_operations)
        or (
          max without (instance, pod) (last_over_time(shardwatch_stuck_operations[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchOperationStuck", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchOperationStuck", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="OperationStuck"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchOperationStuck", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="OperationStuck", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchOperationStuck", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="OperationStuck", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A cluster-wide change has not completed
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"OperationStuck\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.what }}{{ $gap }}Not completed: {{ $words.what }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Later changes may queue behind it.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/control-plane.md#shardwatchoperationstuck
  - alert: ShardwatchMixedVersions
    expr: |-
      (
        max without (instance, pod) (shardwatch_extra_versions)
        or (
          max without (instance, pod) (last_over_time(shardwatch_extra_versions[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMixedVersions", severity="info", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMixedVersions", severity="info"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="MixedVersions"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMixedVersions", severity="info"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="MixedVersions", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMixedVersions", severity="info"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="MixedVersions", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1h
    labels:
      severity: info
    annotations:
      summary: Instances run different versions
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"MixedVersions\", severity=\"info\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.versions }}{{ $gap }}Instances run {{ $words.versions }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}That is meant to last only for an upgrade.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/control-plane.md#shardwatchmixedversions
  - alert: ShardwatchInstanceCountNotMultiple
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_surplus_instances)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_surplus_instances[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceCountNotMultiple", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceCountNotMultiple", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="InstanceCountNotMultiple"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceCountNotMultiple", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="InstanceCountNotMultiple", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceCountNotMultiple", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="InstanceCountNotMultiple", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Instance count is not a multiple of the replication factor
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"InstanceCountNotMultiple\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_instances := "" }}{{ $n_factor := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "instances" }}{{ $n_instances = . }}{{ end -}}
        {{ if eq .Labels.figure "factor" }}{{ $n_factor = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_instances $n_factor }}{{ $gap }}Tier {{ $words.tier }} has an instance count of {{ template "count" (value $n_instances) }} at replication factor {{ template "count" (value $n_factor) }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}A replicaset is left short: a new one gets no data, and an old one has fewer copies of it.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/topology.md#shardwatchinstancecountnotmultiple
  - alert: ShardwatchReplicasetIncomplete
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_missing_members)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_missing_members[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetIncomplete", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetIncomplete", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetIncomplete"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetIncomplete", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetIncomplete", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetIncomplete", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasetIncomplete", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A replicaset has fewer members than the replication factor
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasetIncomplete\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_size := "" }}{{ $n_factor := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "size" }}{{ $n_size = . }}{{ end -}}
        {{ if eq .Labels.figure "factor" }}{{ $n_factor = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.replicaset $n_size $n_factor }}{{ $gap }}{{ $words.replicaset }} has {{ template "count" (value $n_size) }} of {{ template "count" (value $n_factor) }} members.{{ $gap = " " }}{{ end -}}
        {{ if and $words.cost }}{{ $gap }}{{ $words.cost }}{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/topology.md#shardwatchreplicasetincomplete
  - alert: ShardwatchReplicasetZeroWeight
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_zero_weight)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_zero_weight[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetZeroWeight"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetZeroWeight", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasetZeroWeight", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A replicaset gets no data because it is incomplete
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasetZeroWeight\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset }}{{ $gap }}{{ $words.replicaset }} has weight 0 because it is incomplete.{{ $gap = " " }}{{ end -}}
        {{ $gap }}It runs and looks healthy, but holds no data.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/topology.md#shardwatchreplicasetzeroweight
  - alert: ShardwatchReplicasetZeroWeight
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_intended_zero_weight)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_intended_zero_weight[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="info", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="info"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetZeroWeight"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="info"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasetZeroWeight", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasetZeroWeight", severity="info"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasetZeroWeight", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: info
    annotations:
      summary: A replicaset is meant to hold no data
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasetZeroWeight\", severity=\"info\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset $words.why }}{{ $gap }}{{ $words.replicaset }} has weight 0: {{ $words.why }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}The other replicasets carry its share.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/topology.md#shardwatchreplicasetzeroweight
  - alert: ShardwatchReplicasShareHost
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_on_one_host)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_on_one_host[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasShareHost", severity="info", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasShareHost", severity="info"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasShareHost"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasShareHost", severity="info"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ReplicasShareHost", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchReplicasShareHost", severity="info"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ReplicasShareHost", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 1h
    labels:
      severity: info
    annotations:
      summary: All members of a replicaset are on one host
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ReplicasShareHost\", severity=\"info\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset $words.host }}{{ $gap }}Every member of {{ $words.replicaset }} is on {{ $words.host }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Losing that host loses the replicaset.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/topology.md#shardwatchreplicassharehost
  - alert: ShardwatchTierNotBootstrapped
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_not_bootstrapped)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_not_bootstrapped[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTierNotBootstrapped", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTierNotBootstrapped", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="TierNotBootstrapped"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTierNotBootstrapped", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="TierNotBootstrapped", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTierNotBootstrapped", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="TierNotBootstrapped", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A tier holds no buckets
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"TierNotBootstrapped\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.tier }}{{ $gap }}Tier {{ $words.tier }} holds no buckets.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Tables can be created in it, but every read and write of them fails.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchtiernotbootstrapped
  - alert: ShardwatchBucketsMissing
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_missing_buckets)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_missing_buckets[1m]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsMissing", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsMissing", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="BucketsMissing"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsMissing", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="BucketsMissing", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsMissing", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="BucketsMissing", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Buckets have no owner
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"BucketsMissing\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_total := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "total" }}{{ $n_total = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_value $n_total }}{{ $gap }}Tier {{ $words.tier }} has buckets with no owner: {{ template "count" (value $n_value) }} of {{ template "count" (value $n_total) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.ids }}{{ $gap }}Missing: {{ $words.ids }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Their rows cannot be found or written reliably, and no rebalance can run.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchbucketsmissing
  - alert: ShardwatchBucketsDuplicated
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_duplicated_buckets)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_duplicated_buckets[1m]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="BucketsDuplicated"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="BucketsDuplicated", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="BucketsDuplicated", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Buckets have two owners
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"BucketsDuplicated\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_total := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "total" }}{{ $n_total = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_value $n_total }}{{ $gap }}Tier {{ $words.tier }} has buckets with two owners: {{ template "count" (value $n_value) }} of {{ template "count" (value $n_total) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.ids }}{{ $gap }}Doubled: {{ $words.ids }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Reads by key may go to the empty copy and find nothing, and writes may be split between the two.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchbucketsduplicated
  - alert: ShardwatchBucketsDuplicated
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_stray_buckets)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_stray_buckets[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="BucketsDuplicated"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="BucketsDuplicated", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsDuplicated", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="BucketsDuplicated", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A stray copy of a shard takes up space
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"BucketsDuplicated\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.tier $words.ids }}{{ $gap }}Tier {{ $words.tier }} has stray copies: {{ $words.ids }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Nothing reads them, but they take space and can block a move.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchbucketsduplicated
  - alert: ShardwatchBucketReplicasDisagree
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_buckets_disagree)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_buckets_disagree[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketReplicasDisagree", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketReplicasDisagree", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="BucketReplicasDisagree"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketReplicasDisagree", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="BucketReplicasDisagree", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketReplicasDisagree", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="BucketReplicasDisagree", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Members of a replicaset hold different buckets
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"BucketReplicasDisagree\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.replicaset $words.counts }}{{ $gap }}Members of {{ $words.replicaset }} hold different buckets: {{ $words.counts }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}A failover would lose or double some.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchbucketreplicasdisagree
  - alert: ShardwatchBucketCountMismatch
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_bucket_count_mismatch)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_bucket_count_mismatch[1m]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketCountMismatch", severity="critical", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketCountMismatch", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="BucketCountMismatch"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketCountMismatch", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="BucketCountMismatch", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketCountMismatch", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="BucketCountMismatch", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Instances are configured with different bucket counts
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"BucketCountMismatch\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.tier $words.counts }}{{ $gap }}Bucket counts differ in tier {{ $words.tier }}: {{ $words.counts }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}One key maps to different buckets, so rows go astray.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchbucketcountmismatch
  - alert: ShardwatchBucketsUnbalanced
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_unbalanced_buckets)
        or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsUnbalanced", severity="info", alertstate="firing"}) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsUnbalanced", severity="info"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="BucketsUnbalanced"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsUnbalanced", severity="info"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="BucketsUnbalanced", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchBucketsUnbalanced", severity="info"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="BucketsUnbalanced", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    labels:
      severity: info
    annotations:
      summary: Buckets are not spread by weight
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ define "number" }}{{ printf "%.1f" . | reReplaceAll `(\d)(\d{3}\.)` "$1,$2" }}{{ end -}}
        {{ define "duration" }}{{ if ge . 172800.0 }}{{ printf "vector(%f / 86400)" . | query | first | value | printf "%.0f d" }}{{ else if ge . 7200.0 }}{{ printf "vector(%f / 3600)" . | query | first | value | printf "%.0f h" }}{{ else if ge . 120.0 }}{{ printf "vector(%f / 60)" . | query | first | value | printf "%.0f min" }}{{ else }}{{ printf "%.0f s" . }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"BucketsUnbalanced\", severity=\"info\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_owned := "" }}{{ $n_target := "" }}{{ $n_rate := "" }}{{ $n_remaining := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "owned" }}{{ $n_owned = . }}{{ end -}}
        {{ if eq .Labels.figure "target" }}{{ $n_target = . }}{{ end -}}
        {{ if eq .Labels.figure "rate" }}{{ $n_rate = . }}{{ end -}}
        {{ if eq .Labels.figure "remaining" }}{{ $n_remaining = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_value }}{{ $gap }}Tier {{ $words.tier }} has {{ template "count" (value $n_value) }} buckets left to move.{{ $gap = " " }}{{ end -}}
        {{ if and $words.replicaset $n_owned $n_target }}{{ $gap }}{{ $words.replicaset }} holds {{ template "count" (value $n_owned) }} and should hold {{ template "count" (value $n_target) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $n_rate $n_remaining }}{{ $gap }}At {{ template "number" (value $n_rate) }} a second, that takes about {{ template "duration" (value $n_remaining) }}.{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchbucketsunbalanced
  - alert: ShardwatchRebalanceStuck
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_rebalance_stalled_seconds)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_rebalance_stalled_seconds[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRebalanceStuck", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRebalanceStuck", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RebalanceStuck"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRebalanceStuck", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RebalanceStuck", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRebalanceStuck", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RebalanceStuck", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Buckets should be moving, and are not
      description: |-
        {{ define "duration" }}{{ if ge . 172800.0 }}{{ printf "vector(%f / 86400)" . | query | first | value | printf "%.0f d" }}{{ else if ge . 7200.0 }}{{ printf "vector(%f / 3600)" . | query | first | value | printf "%.0f h" }}{{ else if ge . 120.0 }}{{ printf "vector(%f / 60)" . | query | first | value | printf "%.0f min" }}{{ else }}{{ printf "%.0f s" . }}{{ end }}{{ end -}}
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RebalanceStuck\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_owned := "" }}{{ $n_target := "" }}{{ $n_transit := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "owned" }}{{ $n_owned = . }}{{ end -}}
        {{ if eq .Labels.figure "target" }}{{ $n_target = . }}{{ end -}}
        {{ if eq .Labels.figure "transit" }}{{ $n_transit = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_value }}{{ $gap }}No bucket in tier {{ $words.tier }} has moved for {{ template "duration" (value $n_value) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.replicaset $n_owned $n_target }}{{ $gap }}{{ $words.replicaset }} holds {{ template "count" (value $n_owned) }} and should hold {{ template "count" (value $n_target) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.replicaset $n_transit }}{{ $gap }}{{ $words.replicaset }} has {{ template "count" (value $n_transit) }} in transit.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Data and load stay uneven, and a bucket in transit takes no writes.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchrebalancestuck
  - alert: ShardwatchRouterStale
    expr: |-
      (
        max without (instance, pod) (shardwatch_router_misrouted_buckets)
        or (
          max without (instance, pod) (last_over_time(shardwatch_router_misrouted_buckets[30s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterStale", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterStale", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RouterStale"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterStale", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RouterStale", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterStale", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RouterStale", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
      unless (
        max without (instance, pod) (shardwatch_router_misrouted_buckets)
        and ignoring (replicaset, instance_name, table) max without (instance, pod) (shardwatch_tier_routers_settling) == 1
        unless max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRouterStale", severity="warning", alertstate="firing"})
      )
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A router's bucket map is out of date
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RouterStale\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_value $words.tier }}{{ $gap }}{{ $words.instance_name }} routes {{ template "count" (value $n_value) }} or more of the buckets in tier {{ $words.tier }} to the wrong replicaset.{{ $gap = " " }}{{ end -}}
        {{ if and $words.cost }}{{ $gap }}{{ $words.cost }}{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchrouterstale
  - alert: ShardwatchDataSkew
    expr: |-
      (
        max without (instance, pod) (shardwatch_tier_data_skew_ratio)
        or (
          max without (instance, pod) (last_over_time(shardwatch_tier_data_skew_ratio[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchDataSkew", severity="warning", alertstate="firing"}) + 0.2
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchDataSkew", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="DataSkew"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchDataSkew", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="DataSkew", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchDataSkew", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="DataSkew", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0.2
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: Data is spread unevenly
      description: |-
        {{ define "bytes" }}{{ if ge . 1099511627776.0 }}{{ printf "vector(%f / 1024^4)" . | query | first | value | printf "%.1f TiB" }}{{ else if ge . 1073741824.0 }}{{ printf "vector(%f / 1024^3)" . | query | first | value | printf "%.1f GiB" }}{{ else if ge . 1048576.0 }}{{ printf "vector(%f / 1024^2)" . | query | first | value | printf "%.1f MiB" }}{{ else if ge . 1024.0 }}{{ printf "vector(%f / 1024^1)" . | query | first | value | printf "%.1f KiB" }}{{ else }}{{ printf "%.0f B" . }}{{ end }}{{ end -}}
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"DataSkew\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_held := "" }}{{ $n_fair := "" }}{{ $n_value := "" }}{{ $n_rows := "" }}{{ $n_all_rows := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "held" }}{{ $n_held = . }}{{ end -}}
        {{ if eq .Labels.figure "fair" }}{{ $n_fair = . }}{{ end -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "rows" }}{{ $n_rows = . }}{{ end -}}
        {{ if eq .Labels.figure "all_rows" }}{{ $n_all_rows = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.replicaset $n_held $n_fair $n_value $n_rows $n_all_rows $words.tier }}{{ $gap }}{{ $words.replicaset }} holds {{ template "bytes" (value $n_held) }} where its share is {{ template "bytes" (value $n_fair) }}, {{ template "percent" (value $n_value) }} off, with {{ template "count" (value $n_rows) }} of the {{ template "count" (value $n_all_rows) }} rows in tier {{ $words.tier }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.table $words.because }}{{ $gap }}The table most to blame is {{ $words.table }}. {{ $words.because }}{{ $gap = " " }}{{ end -}}
        {{ $gap }}The fullest replicaset will run out of room first, and sets the pace of every scan.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchdataskew
  - alert: ShardwatchTableSkew
    expr: |-
      (
        max without (instance, pod) (shardwatch_table_skew_ratio)
        or (
          max without (instance, pod) (last_over_time(shardwatch_table_skew_ratio[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTableSkew", severity="info", alertstate="firing"}) + 0.2
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTableSkew", severity="info"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="TableSkew"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTableSkew", severity="info"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="TableSkew", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchTableSkew", severity="info"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="TableSkew", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0.2
    for: 30m
    labels:
      severity: info
    annotations:
      summary: A table is spread unevenly
      description: |-
        {{ define "bytes" }}{{ if ge . 1099511627776.0 }}{{ printf "vector(%f / 1024^4)" . | query | first | value | printf "%.1f TiB" }}{{ else if ge . 1073741824.0 }}{{ printf "vector(%f / 1024^3)" . | query | first | value | printf "%.1f GiB" }}{{ else if ge . 1048576.0 }}{{ printf "vector(%f / 1024^2)" . | query | first | value | printf "%.1f MiB" }}{{ else if ge . 1024.0 }}{{ printf "vector(%f / 1024^1)" . | query | first | value | printf "%.1f KiB" }}{{ else }}{{ printf "%.0f B" . }}{{ end }}{{ end -}}
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"TableSkew\", severity=\"info\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_held := "" }}{{ $n_fair := "" }}{{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "held" }}{{ $n_held = . }}{{ end -}}
        {{ if eq .Labels.figure "fair" }}{{ $n_fair = . }}{{ end -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.replicaset $n_held $words.table $n_fair $n_value }}{{ $gap }}{{ $words.replicaset }} holds {{ template "bytes" (value $n_held) }} of {{ $words.table }} where its buckets suggest {{ template "bytes" (value $n_fair) }}, {{ template "percent" (value $n_value) }} off.{{ $gap = " " }}{{ end -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchtableskew
  - alert: ShardwatchRowsMisplaced
    expr: |-
      (
        max without (instance, pod) (shardwatch_table_misplacement_score)
        or (
          max without (instance, pod) (last_over_time(shardwatch_table_misplacement_score[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRowsMisplaced", severity="critical", alertstate="firing"}) + 20
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRowsMisplaced", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="RowsMisplaced"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRowsMisplaced", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="RowsMisplaced", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRowsMisplaced", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="RowsMisplaced", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 20
    for: 10m
    labels:
      severity: critical
    annotations:
      summary: Rows are stored on the wrong replicaset
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"RowsMisplaced\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_strays := "" }}{{ $n_rows := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "strays" }}{{ $n_strays = . }}{{ end -}}
        {{ if eq .Labels.figure "rows" }}{{ $n_rows = . }}{{ end -}}
        {{ end -}}
        {{ if and $n_strays $n_rows $words.table }}{{ $gap }}About {{ template "count" (value $n_strays) }} or more of the {{ template "count" (value $n_rows) }} rows of {{ $words.table }} are on a replicaset that does not own their bucket.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Scans see them, but lookups, updates and deletes by key do not, and their keys can be inserted twice.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchrowsmisplaced
  - alert: ShardwatchShardIndexMissing
    expr: |-
      (
        max without (instance, pod) (shardwatch_table_shard_index_missing)
        or (
          max without (instance, pod) (last_over_time(shardwatch_table_shard_index_missing[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchShardIndexMissing", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchShardIndexMissing", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ShardIndexMissing"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchShardIndexMissing", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ShardIndexMissing", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchShardIndexMissing", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ShardIndexMissing", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A table looks sharded but has no shard index
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ShardIndexMissing\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.table }}{{ $gap }}{{ $words.table }} looks sharded, but has no shard index.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Its rows stay behind when their buckets move.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchshardindexmissing
  - alert: ShardwatchLoadSkew
    expr: |-
      (
        max without (instance, pod) (shardwatch_replicaset_load_skew_ratio)
        or (
          max without (instance, pod) (last_over_time(shardwatch_replicaset_load_skew_ratio[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchLoadSkew", severity="warning", alertstate="firing"}) + 1.5
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchLoadSkew", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="LoadSkew"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchLoadSkew", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="LoadSkew", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchLoadSkew", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="LoadSkew", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 1.5
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: One replicaset serves far more than its share of requests
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ define "number" }}{{ printf "%.1f" . | reReplaceAll `(\d)(\d{3}\.)` "$1,$2" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"LoadSkew\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_rate := "" }}{{ $n_total := "" }}{{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "rate" }}{{ $n_rate = . }}{{ end -}}
        {{ if eq .Labels.figure "total" }}{{ $n_total = . }}{{ end -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.replicaset $n_rate $n_total $words.tier $n_value }}{{ $gap }}{{ $words.replicaset }} serves {{ template "count" (value $n_rate) }} of the {{ template "count" (value $n_total) }} requests a second in tier {{ $words.tier }}, {{ template "number" (value $n_value) }} times its share.{{ $gap = " " }}{{ end -}}
        {{ $gap }}It will saturate while the others idle, and adding replicasets will not help.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchloadskew
  - alert: ShardwatchMemoryHigh
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_memory_high_ratio)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_memory_high_ratio[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="warning", alertstate="firing"}) + 0.85
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="MemoryHigh"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="MemoryHigh", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="MemoryHigh", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0.85
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: An instance is running out of memory
      description: |-
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ define "bytes" }}{{ if ge . 1099511627776.0 }}{{ printf "vector(%f / 1024^4)" . | query | first | value | printf "%.1f TiB" }}{{ else if ge . 1073741824.0 }}{{ printf "vector(%f / 1024^3)" . | query | first | value | printf "%.1f GiB" }}{{ else if ge . 1048576.0 }}{{ printf "vector(%f / 1024^2)" . | query | first | value | printf "%.1f MiB" }}{{ else if ge . 1024.0 }}{{ printf "vector(%f / 1024^1)" . | query | first | value | printf "%.1f KiB" }}{{ else }}{{ printf "%.0f B" . }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"MemoryHigh\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_quota := "" }}{{ $n_used := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "quota" }}{{ $n_quota = . }}{{ end -}}
        {{ if eq .Labels.figure "used" }}{{ $n_used = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_value $n_quota $n_used }}{{ $gap }}{{ $words.instance_name }} has claimed {{ template "percent" (value $n_value) }} of its {{ template "bytes" (value $n_quota) }} memory quota, and uses {{ template "bytes" (value $n_used) }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Inserts can start to fail well before all of it is used.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchmemoryhigh
  - alert: ShardwatchMemoryHigh
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_memory_full_ratio)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_memory_full_ratio[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="critical", alertstate="firing"}) + 0.985
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="critical"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="MemoryHigh"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="critical"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="MemoryHigh", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryHigh", severity="critical"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="MemoryHigh", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0.985
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: An instance is out of memory
      description: |-
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ define "bytes" }}{{ if ge . 1099511627776.0 }}{{ printf "vector(%f / 1024^4)" . | query | first | value | printf "%.1f TiB" }}{{ else if ge . 1073741824.0 }}{{ printf "vector(%f / 1024^3)" . | query | first | value | printf "%.1f GiB" }}{{ else if ge . 1048576.0 }}{{ printf "vector(%f / 1024^2)" . | query | first | value | printf "%.1f MiB" }}{{ else if ge . 1024.0 }}{{ printf "vector(%f / 1024^1)" . | query | first | value | printf "%.1f KiB" }}{{ else }}{{ printf "%.0f B" . }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"MemoryHigh\", severity=\"critical\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_quota := "" }}{{ $n_used := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "quota" }}{{ $n_quota = . }}{{ end -}}
        {{ if eq .Labels.figure "used" }}{{ $n_used = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_value $n_quota $n_used }}{{ $gap }}{{ $words.instance_name }} has claimed {{ template "percent" (value $n_value) }} of its {{ template "bytes" (value $n_quota) }} memory quota, and uses {{ template "bytes" (value $n_used) }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Inserts are failing or about to, and one that spans replicasets can be applied in part.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/data.md#shardwatchmemoryhigh
  - alert: ShardwatchInDoubtTransactions
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_oldest_prepared_transaction_seconds)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_oldest_prepared_transaction_seconds[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInDoubtTransactions", severity="warning", alertstate="firing"}) + 10
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInDoubtTransactions", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="InDoubtTransactions"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInDoubtTransactions", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="InDoubtTransactions", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInDoubtTransactions", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="InDoubtTransactions", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 10
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A prepared transaction has been left open
      description: |-
        {{ define "duration" }}{{ if ge . 172800.0 }}{{ printf "vector(%f / 86400)" . | query | first | value | printf "%.0f d" }}{{ else if ge . 7200.0 }}{{ printf "vector(%f / 3600)" . | query | first | value | printf "%.0f h" }}{{ else if ge . 120.0 }}{{ printf "vector(%f / 60)" . | query | first | value | printf "%.0f min" }}{{ else }}{{ printf "%.0f s" . }}{{ end }}{{ end -}}
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"InDoubtTransactions\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_transactions := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "transactions" }}{{ $n_transactions = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $words.gid $words.database $n_value }}{{ $gap }}{{ $words.instance_name }} has held the prepared transaction {{ $words.gid | reReplaceAll "'" "''" | printf "'%s'" }} in database {{ $words.database }} for {{ template "duration" (value $n_value) }}.{{ $gap = " " }}{{ end -}}
        {{ if and $words.verdict }}{{ $gap }}{{ $words.verdict }}{{ $gap = " " }}{{ end -}}
        {{ if and $n_transactions }}{{ $gap }}It is the oldest of {{ template "count" (value $n_transactions) }} there.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Until it ends, writes to its rows wait, vacuum is held back and shard moves hang.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/recovery.md#shardwatchindoubttransactions
  - alert: ShardwatchArchiveFailing
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_archive_stalled_seconds)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_archive_stalled_seconds[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchArchiveFailing", severity="warning", alertstate="firing"}) + 10
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchArchiveFailing", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="ArchiveFailing"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchArchiveFailing", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="ArchiveFailing", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchArchiveFailing", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="ArchiveFailing", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 10
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: WAL is not being archived
      description: |-
        {{ define "duration" }}{{ if ge . 172800.0 }}{{ printf "vector(%f / 86400)" . | query | first | value | printf "%.0f d" }}{{ else if ge . 7200.0 }}{{ printf "vector(%f / 3600)" . | query | first | value | printf "%.0f h" }}{{ else if ge . 120.0 }}{{ printf "vector(%f / 60)" . | query | first | value | printf "%.0f min" }}{{ else }}{{ printf "%.0f s" . }}{{ end }}{{ end -}}
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"ArchiveFailing\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ $n_files := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ if eq .Labels.figure "files" }}{{ $n_files = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.instance_name $n_value $n_files }}{{ $gap }}{{ $words.instance_name }} has archived no WAL for {{ template "duration" (value $n_value) }}, with a backlog of {{ template "count" (value $n_files) }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}A restore from backup would lose everything since, and the WAL will fill its disk.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/recovery.md#shardwatcharchivefailing
  - alert: ShardwatchSlotRetainsWal
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_abandoned_slot_bytes)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_abandoned_slot_bytes[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSlotRetainsWal", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSlotRetainsWal", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="SlotRetainsWal"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSlotRetainsWal", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="SlotRetainsWal", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchSlotRetainsWal", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="SlotRetainsWal", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: An unused replication slot is piling up WAL
      description: |-
        {{ define "bytes" }}{{ if ge . 1099511627776.0 }}{{ printf "vector(%f / 1024^4)" . | query | first | value | printf "%.1f TiB" }}{{ else if ge . 1073741824.0 }}{{ printf "vector(%f / 1024^3)" . | query | first | value | printf "%.1f GiB" }}{{ else if ge . 1048576.0 }}{{ printf "vector(%f / 1024^2)" . | query | first | value | printf "%.1f MiB" }}{{ else if ge . 1024.0 }}{{ printf "vector(%f / 1024^1)" . | query | first | value | printf "%.1f KiB" }}{{ else }}{{ printf "%.0f B" . }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"SlotRetainsWal\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.slot $words.instance_name $n_value }}{{ $gap }}Nothing reads the slot {{ $words.slot }} on {{ $words.instance_name }}, and it holds {{ template "bytes" (value $n_value) }} of WAL.{{ $gap = " " }}{{ end -}}
        {{ $gap }}That grows with every write, and the server stops when its disk is full.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/recovery.md#shardwatchslotretainswal
  - alert: ShardwatchMetadataOutOfSync
    expr: |-
      (
        max without (instance, pod) (shardwatch_instance_metadata_out_of_sync)
        or (
          max without (instance, pod) (last_over_time(shardwatch_instance_metadata_out_of_sync[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMetadataOutOfSync", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMetadataOutOfSync", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="MetadataOutOfSync"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMetadataOutOfSync", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="MetadataOutOfSync", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMetadataOutOfSync", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="MetadataOutOfSync", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A node and the coordinator disagree about the cluster
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"MetadataOutOfSync\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.instance_name $words.why }}{{ $gap }}The metadata of {{ $words.instance_name }} is out of sync: {{ $words.why }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Queries can go to the wrong server or fail, and so can changes to the schema or the topology.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/recovery.md#shardwatchmetadataoutofsync
  - alert: ShardwatchMonitoringIncomplete
    expr: |-
      (
        min without (instance, pod) (shardwatch_monitoring_gaps)
        or (
          min without (instance, pod) (last_over_time(shardwatch_monitoring_gaps[150s]))
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMonitoringIncomplete", severity="warning", alertstate="firing"})
        ) and (
          max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMonitoringIncomplete", severity="warning"})
            and ignoring (check) max without (instance, pod) (shardwatch_check_unknown{check="MonitoringIncomplete"})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMonitoringIncomplete", severity="warning"})
            and ignoring (check, replicaset, instance_name, table) max without (instance, pod) (shardwatch_check_unknown{check="MonitoringIncomplete", replicaset="", instance_name="", table=""})
          or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMonitoringIncomplete", severity="warning"})
            and ignoring (tier, replicaset, instance_name, table) (
              (
                max without (instance, pod) (present_over_time(shardwatch_up[5m]))
                or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
              )
              unless max without (instance, pod) (shardwatch_up == 1 unless ignoring (check) shardwatch_check_unknown{check="MonitoringIncomplete", tier="", replicaset="", instance_name="", table=""})
            )
        )
      ) > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: shardwatch cannot see all of the cluster
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"MonitoringIncomplete\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ if and $words.what }}{{ $gap }}{{ $words.what }}{{ $gap = " " }}{{ end -}}
        {{ $gap }}The checks that need this are unknown, so their faults would go unseen.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/monitor.md#shardwatchmonitoringincomplete
- name: shardwatch-trends
  interval: 1m
  rules:
  - alert: ShardwatchWritesDuringStaleRouting
    expr: max without (instance, pod) (increase(shardwatch_tier_unsafe_writes_total[6h])) > 0
    labels:
      severity: warning
    annotations:
      summary: Writes were served while routing was out of date
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $key := "check=\"WritesDuringStaleRouting\", severity=\"warning\"" -}}
        {{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}
        {{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[10m])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ if not $found }}{{ $form = "last_over_time(shardwatch_finding_%s{%s}[1d])" }}{{ $found = printf $form "info" $key | query }}{{ end -}}
        {{ with $found }}{{ $words = (first .).Labels }}{{ end -}}
        {{ $n_value := "" }}{{ range printf $form "figure" $key | query -}}
        {{ if eq .Labels.figure "value" }}{{ $n_value = . }}{{ end -}}
        {{ end -}}
        {{ if and $words.tier $n_value }}{{ $gap }}Tier {{ $words.tier }} served {{ template "count" (value $n_value) }} writes while buckets moved or a router was stale.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Some rows may be on the wrong replicaset, where scans see them and lookups do not.{{ $gap = " " -}}
        {{ "\n" }}Fix: {{ or $words.fix "Run `shardwatch check`, or open the status page, for the details." }}
      runbook_url: docs/runbooks/buckets.md#shardwatchwritesduringstalerouting
  - alert: ShardwatchInstanceFlapping
    expr: |-
      (
        floor(max without (instance, pod) (increase(shardwatch_instance_failures_total[30m])) + 0.01)
        and max without (instance, pod) (shardwatch_instance_failures_total)
        or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchInstanceFlapping", severity="warning", alertstate="firing"}) + 2
        and ignoring (tier, replicaset, instance_name, table) (
          (
            max without (instance, pod) (present_over_time(shardwatch_up[5m]))
            or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
          )
          unless max without (instance, pod) (shardwatch_up == 1)
        )
      ) > 2
    labels:
      severity: warning
    annotations:
      summary: An instance keeps going down
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ if and $words.instance_name }}{{ $gap }}{{ $words.instance_name }} has gone down {{ template "count" $value }} times in 30 minutes, not counting clean shutdowns.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Each time, queries that need it can hang until a failover.{{ $gap = " " -}}
        {{ "\n" }}Fix: Read the log of {{ $words.instance_name }}, and look for the OOM killer, a full disk or a failing network.
      runbook_url: docs/runbooks/availability.md#shardwatchinstanceflapping
  - alert: ShardwatchRaftLeaderFlapping
    expr: |-
      (
        floor(max without (instance, pod) (increase(shardwatch_raft_leader_changes_total[15m])) + 0.01)
        and max without (instance, pod) (shardwatch_raft_leader_changes_total)
        or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchRaftLeaderFlapping", severity="warning", alertstate="firing"}) + 3
        and ignoring (tier, replicaset, instance_name, table) (
          (
            max without (instance, pod) (present_over_time(shardwatch_up[5m]))
            or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
          )
          unless max without (instance, pod) (shardwatch_up == 1)
        )
      ) > 3
    labels:
      severity: warning
    annotations:
      summary: The Raft leader keeps changing
      description: |-
        {{ define "count" }}{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0," | reReplaceAll "^,|,$" "" }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $gap }}The Raft leader has changed {{ template "count" $value }} times in 15 minutes, not counting clean shutdowns.{{ $gap = " " -}}
        {{ if and $words.replicaset }}{{ $gap }}The elections are those of {{ $words.replicaset }}.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Nothing fails over during an election.{{ $gap = " " -}}
        {{ "\n" }}Fix: Look for a voter that is short of CPU or has a slow disk, and for packet loss between the voters.
      runbook_url: docs/runbooks/control-plane.md#shardwatchraftleaderflapping
  - alert: ShardwatchMemoryFullSoon
    expr: |-
      (
        (
          max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m]))
          + 48 * (
            max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m]))
            - max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m] offset 30m))
            <
            max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m] offset 30m))
            - max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m] offset 1h))
            or
            max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m] offset 30m))
            - max without (instance, pod) (max_over_time(shardwatch_instance_memory_used_bytes[5m] offset 1h))
          )
        ) / max without (instance, pod) (last_over_time(shardwatch_instance_memory_quota_bytes[5m]))
        or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchMemoryFullSoon", severity="warning", alertstate="firing"}) + 1
        and ignoring (tier, replicaset, instance_name, table) (
          (
            max without (instance, pod) (present_over_time(shardwatch_up[5m]))
            or max without (alertname, alertstate, alertgroup, severity) (ALERTS{alertname="ShardwatchExporterDown", severity="critical"})
          )
          unless max without (instance, pod) (shardwatch_up == 1)
        )
      ) > 1
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: An instance will run out of memory within a day
      description: |-
        {{ define "percent" }}{{ if ge . 0.095 }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.0f%%" }}{{ else }}{{ printf "vector(%f * 100)" . | query | first | value | printf "%.2g%%" }}{{ end }}{{ end -}}
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ if and $words.instance_name }}{{ $gap }}At the last hour's rate, {{ $words.instance_name }} will need {{ template "percent" $value }} of its memory quota in a day.{{ $gap = " " }}{{ end -}}
        {{ $gap }}Inserts fail once it is full.{{ $gap = " " -}}
        {{ "\n" }}Fix: Raise the memory quota of every member of {{ $words.replicaset }}, add a replicaset, or delete data.
      runbook_url: docs/runbooks/data.md#shardwatchmemoryfullsoon
  - alert: ShardwatchExporterDown
    expr: |-
      (
        max without (instance, pod) (present_over_time(shardwatch_up[1d]))
        unless max without (instance, pod) (shardwatch_poll_timestamp_seconds)
      ) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: No exporter reports the cluster
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ if and $words.cluster_name }}{{ $gap }}Prometheus has no fresh data on {{ $words.cluster_name }} from any exporter.{{ $gap = " " }}{{ end -}}
        {{ $gap }}No new alert can fire for it.{{ $gap = " " -}}
        {{ "\n" }}Fix: Start shardwatch and see that Prometheus scrapes it. If the cluster was retired, see the runbook.
      runbook_url: docs/runbooks/monitor.md#shardwatchexporterdown
  - alert: ShardwatchConfigReloadFailed
    expr: |-
      (
        max without (instance, pod) (1 - last_over_time(shardwatch_config_last_reload_successful[2m]))
      ) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: shardwatch refused its new config
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $gap }}An exporter refused a reload, and still runs its old config.{{ $gap = " " -}}
        {{ $gap }}It will not start with the new.{{ $gap = " " -}}
        {{ "\n" }}Fix: Run `shardwatch serve --config.check` on the file, correct what it lists, and reload.
      runbook_url: docs/runbooks/monitor.md#shardwatchconfigreloadfailed
  - alert: ShardwatchWatchdog
    expr: |-
      (
        vector(1)
      ) > 0
    labels:
      severity: info
    annotations:
      summary: Alerting works
      description: |-
        {{ $words := $labels }}{{ $gap := "" -}}
        {{ $gap }}This alert always fires, to show that Prometheus and Alertmanager deliver shardwatch's alerts.{{ $gap = " " -}}
        {{ "\n" }}Fix: Nothing. Send it to a service that pages when it stops arriving.
      runbook_url: docs/runbooks/monitor.md#shardwatchwatchdog
