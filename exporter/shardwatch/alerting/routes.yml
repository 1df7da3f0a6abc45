# One fault, one page. Put your own pager and chat under `receivers`: receivers.yml has examples.
templates:
  - shardwatch.tmpl

route:
  receiver: ticket
  # `job` and `namespace` keep apart two clusters of one name. Add any other label that does, here and under `equal`.
  group_by: [cluster_name, job, namespace, alertname, severity]
  group_wait: 90s # long enough for a warning's cause to arrive and hide it
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [alertname = "ShardwatchWatchdog"]
      receiver: heartbeat
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    - matchers: [severity = "critical"]
      receiver: page
      group_by: [cluster_name, job, namespace, alertname, severity, tier, replicaset]
      group_wait: 5s
      # Prometheus repeats a resolved alert every minute. With a shorter interval, a group of several alerts would
      # take each repeat for news, and page again.
      group_interval: 90s
      repeat_interval: 4h
      routes:
        - matchers: [alertname = "ShardwatchReplicasetOffline"]
          group_wait: 0s
          group_interval: 5s
        # Each of these is alone in its group.
        - matchers: [instance_name = "", table = ""]
          group_interval: 30s # long enough for most effects to end with their cause
    - matchers: [severity = "info"]
      receiver: nobody

receivers:
  - name: page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket
  - name: heartbeat # add a service that pages when this stops arriving
  - name: nobody
