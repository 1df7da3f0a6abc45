{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shardwatch.name" $ }}.{{ base $path | trimPrefix "shardwatch-" }}
  labels: {{- merge (include "shardwatch.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
data:
  {{ base $path }}: | {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
