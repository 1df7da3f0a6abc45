image:
  # No image is published: build deploy/Dockerfile and push it to a registry of yours.
  repository: ""
  tag: "" # the chart's appVersion by default
  pullSecrets: []

# As `clusters` in docs/configuration.md. A relative path, such as password_file, names a key of the Secret.
# One more key, `group`, spreads a large fleet: each group gets its own Deployment. It is "main" by default.
clusters: []
# As `checks` in docs/configuration.md.
checks: {}

# Passwords and certificates: either the name of your own Secret, or files for one that the chart makes.
secret:
  existing: ""
  files: {} # --set-file secret.files.shop=./shop.password

replicas: 2 # of each group; every replica polls all of the group's clusters
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []

# These two need the Prometheus Operator. `labels` are for its selectors, such as {release: kube-prometheus-stack}.
serviceMonitor:
  enabled: true
  interval: 5s
  labels: {}
prometheusRule:
  enabled: true
  labels: {}
  rules: "" # in place of the shipped ones: --set-file prometheusRule.rules=FILE, from `shardwatch rules`

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: true
  labels: {grafana_dashboard: "1"}
