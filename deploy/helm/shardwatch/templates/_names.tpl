{{/* Short enough to leave a group 20 of a Service name's 63 characters. */}}
{{- define "shardwatch.name" -}}
{{ ternary .Release.Name (print .Release.Name "-shardwatch") (contains "shardwatch" .Release.Name) | trunc 42 | trimSuffix "-" }}
{{- end }}

{{- define "shardwatch.selector" -}}
app.kubernetes.io/name: shardwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "shardwatch.labels" -}}
{{ include "shardwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
