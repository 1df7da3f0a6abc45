{{/* The clusters by group, as JSON. Refuses what would install and then not work, or would expose a password. */}}
{{- define "shardwatch.groups" -}}
{{- if not .Values.clusters }}{{ fail "clusters is empty: see deploy/helm/example-values.yaml" }}{{ end }}
{{- $groups := dict }}
{{- $names := dict }}
{{- range $index, $cluster := .Values.clusters }}
  {{- if hasKey $names $cluster.name }}{{ fail (printf "clusters[%d] repeats a name" $index) }}{{ end }}
  {{- $_ := set $names $cluster.name true }}
  {{- range kindIs "string" $cluster.addresses | ternary (list $cluster.addresses) $cluster.addresses }}
    {{- if regexMatch "(?s)://.*:.*@" . }}
      {{- fail (printf "clusters[%d] has a password in its address, which would go in a ConfigMap: use password_file" $index) }}
    {{- end }}
  {{- end }}
  {{- if and $cluster.password_file (not $.Values.secret.existing) (not (hasKey $.Values.secret.files $cluster.password_file)) }}
    {{- fail (printf "clusters[%d].password_file is not a key of secret.files, and secret.existing is not set" $index) }}
  {{- end }}
  {{- $group := $cluster.group | default "main" }}
  {{- $_ := set $groups $group (append (get $groups $group | default list) (omit $cluster "group")) }}
{{- end }}
{{- toJson $groups }}
{{- end }}
