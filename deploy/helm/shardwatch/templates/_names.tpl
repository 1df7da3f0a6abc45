{{/* Short enough to leave a group 20 of the 52 characters that a StatefulSet's name can have. */}}
{{- define "shardwatch.name" -}}
{{ ternary .Release.Name (print .Release.Name "-shardwatch") (contains "shardwatch" .Release.Name) | trunc 31 | trimSuffix "-" }}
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
