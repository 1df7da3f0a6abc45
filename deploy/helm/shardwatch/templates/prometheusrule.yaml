{{- if .Values.prometheusRule.enabled }}
{{- $tuned := .Values.checks }}
{{- range .Values.clusters }}{{ $tuned = or $tuned .checks }}{{ end }}
{{- if and $tuned (not .Values.prometheusRule.rules) }}
{{- fail "the shipped rules do not know your checks: pass the output of `shardwatch rules` as prometheusRule.rules" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "shardwatch.name" . }}
  labels: {{- merge (include "shardwatch.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Values.prometheusRule.rules | default (.Files.Get "files/shardwatch.rules.yml") | nindent 2 }}
{{- end }}
