image:
  # No image is published: build deploy/Dockerfile and push it to a registry of yours.
  repository: ""
  tag: "" # the chart's appVersion by default
  pullSecrets: []

# As `clusters` in docs/configuration.md. A relative path, such as password_file, names a key of the Secret.
# One more key, `group`, spreads a large fleet: each group gets its own pods. It is "main" by default.
clusters: []
# As `checks` in docs/configuration.md.
checks: {}

# Passwords and certificates: either the name of your own Secret, or files for one that the chart makes.
secret:
  existing: ""
  files: {} # --set-file secret.files.shop=./shop.password

# By group, the address at which people reach its Service, for the links in notifications. By default they have the
# Service's name, which opens only inside the cluster.
externalUrls: {}

# Each pod's state folder: its history, open findings, members and refused logins. Without a volume, a new pod starts
# with none, and so tries a wrong password once more.
state:
  persistent: true
  size: 1Gi
  storageClass: "" # the cluster's default

replicas: 2 # of each group; every replica polls all of the group's clusters
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []

# These three need the Prometheus Operator. `labels` are for its selectors, such as {release: kube-prometheus-stack}.
serviceMonitor:
  enabled: true
  interval: 3s
  labels: {}
prometheusRule:
  enabled: true
  labels: {}
  rules: "" # in place of the shipped ones: --set-file prometheusRule.rules=FILE, from `shardwatch rules`
alertmanagerConfig: # the routes and inhibitions
  enabled: true
  labels: {}
  # Each as a receiver of an AlertmanagerConfig, without its name. Its texts can use the shardwatch.* templates:
  #   page:
  #     slackConfigs:
  #       - apiURL: {name: slack, key: url}
  #         title: '{{ template "shardwatch.slack_title" . }}'
  #         text: '{{ template "shardwatch.slack_text" . }}'
  receivers: {page: {}, ticket: {}, heartbeat: {}}

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: true
  labels: {grafana_dashboard: "1"}
