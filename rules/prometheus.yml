# A Prometheus that pages about 10 s after the loss of a replicaset. docs/alerting.md has the budget.
global:
  scrape_interval: 1m

rule_files:
  - shardwatch.rules.yml # its groups set their own intervals

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: shardwatch
    scrape_interval: 3s # served from memory: a scrape never reaches the database
    static_configs:
      - targets: ["127.0.0.1:10301"] # list both exporters of a pair

  # Each instance's own metrics, following joins and expulsions. No rule needs them.
  - job_name: shardwatch-instances
    http_sd_configs:
      - url: http://127.0.0.1:10301/sd
        refresh_interval: 15s
    metric_relabel_configs:
      - action: labeldrop # these only repeat the labels from discovery
        regex: exported_(instance_name|replicaset)
