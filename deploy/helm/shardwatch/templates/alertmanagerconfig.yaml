{{- if .Values.alertmanagerConfig.enabled }}
{{- $receivers := list (dict "name" "nobody") }}
{{- range $name, $receiver := .Values.alertmanagerConfig.receivers }}
  {{- $receivers = append $receivers (merge (dict "name" $name) $receiver) }}
{{- end }}
{{- /* An AlertmanagerConfig can name no template file, so a text that calls a template gets its definitions too. */}}
{{- $definitions := .Files.Get "files/shardwatch.tmpl" | toJson | trimSuffix `"` | replace "$" "$$" }}
{{- $callsTemplate := `"((?:[^"\\]|\\.)*template \\"shardwatch\.)` }}
{{- $spec := .Files.Get "files/alertmanager-config.yml" | fromYaml }}
{{- $withDefinitions := regexReplaceAll $callsTemplate (toJson $receivers) (print $definitions "${1}") }}
{{- $_ := set $spec "receivers" (fromJsonArray $withDefinitions) }}
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata:
  name: {{ include "shardwatch.name" . }}
  labels: {{- merge (include "shardwatch.labels" . | fromYaml) .Values.alertmanagerConfig.labels | toYaml | nindent 4 }}
spec: {{- toPrettyJson $spec | nindent 2 }}
{{- end }}
