{{- if .Values.secret.files }}
{{- if .Values.secret.existing }}{{ fail "set either secret.existing or secret.files" }}{{ end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "shardwatch.name" . }}
  labels: {{- include "shardwatch.labels" . | nindent 4 }}
data:
  {{- range $key, $content := .Values.secret.files }}
  {{ quote $key }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}
