{{- if .Values.prometheusRule.enabled }}
{{- $checks := list .Values.checks }}
{{- range .Values.clusters }}{{ $checks = append $checks .checks }}{{ end }}
{{- $inTheRules := `"(hold|ExporterDown|ConfigReloadFailed|Overloaded|StateUnusable|Watchdog)":` }}
{{- if and (regexMatch $inTheRules (toJson $checks)) (not .Values.prometheusRule.rules) }}
{{- fail "the shipped rules do not know your holds: pass the output of `shardwatch rules` as prometheusRule.rules" }}
{{- end }}
{{- $spec := .Values.prometheusRule.rules | default (.Files.Get "files/shardwatch.rules.yml") | fromYaml }}
{{- if not $spec.groups }}{{ fail "prometheusRule.rules is not a rule file" }}{{ end }}
{{- $trends := last $spec.groups }}
{{- if not .Values.prometheusRule.rules }}
  {{- /* So that a cluster is missed even if its pods never start. */}}
  {{- range .Values.clusters }}
    {{- $rule := dict "record" "shardwatch:cluster:configured" "expr" "vector(1)" "labels" (dict "cluster_name" .name) }}
    {{- $_ := set $trends "rules" (prepend $trends.rules $rule) }}
  {{- end }}
{{- end }}
{{- /* An AlertmanagerConfig gets only the alerts of its namespace, and these two can come from no series that has one. */}}
{{- range $trends.rules }}
  {{- if has .alert (list "ShardwatchExporterDown" "ShardwatchWatchdog") }}
    {{- $_ := set .labels "namespace" (printf "{{ or $labels.namespace %q }}" $.Release.Namespace) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "shardwatch.name" . }}
  labels: {{- merge (include "shardwatch.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
