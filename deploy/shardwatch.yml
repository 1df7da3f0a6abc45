# An example for `shardwatch serve --config.file`. Only `addresses` is required; docs/configuration.md has every key.
# Check your copy with `shardwatch serve --config.file FILE --config.check`.

clusters:
  - name: shop # the cluster_name label
    # One address is enough to find the rest. Three let shardwatch restart while an instance is down.
    addresses:
      - postgres://db-1.example.org:4327
      - postgres://db-2.example.org:4327
      - postgres://db-3.example.org:4327
    user: monitor
    # Read again before each login. A relative path starts at this file's folder.
    password_file: shop.password

    # Require TLS and verify the servers. `tls: true` trusts the system's authorities.
    # tls:
    #   ca_file: ca.pem
    #   cert_file: client.pem
    #   key_file: client.key
    #   server_name: db.example.org

    # Where the instances advertise addresses that do not work from here.
    # address_map:
    #   db-0.db.svc.cluster.local: 192.0.2.10
    #   db-1.db.svc.cluster.local:4327: 192.0.2.11:30432

    # One HTTP address, where SQL reveals none (Picodata 25.5).
    # http_address: db-1.example.org:8081

    # These are the defaults.
    interval: 5s # between polls of the state
    sizes_interval: 1m # between reads of table sizes and router maps
    timeout: 2s
    sizes_timeout: 10s
    max_series: 25000

    # Shell patterns. A table that is left out is neither exported nor judged.
    tables:
      exclude: ["tmp_*", "*_backup"]

  - name: sessions
    addresses: tarantool://monitor@router-1.example.org:3301,router-2.example.org:3301
    password_env: SESSIONS_PASSWORD
    # For this cluster alone, on top of the section below.
    checks:
      DataSkew:
        threshold: 0.5

# Thresholds and holds for all clusters. Ratios are fractions: 0.3 is 30%.
checks:
  DataSkew:
    threshold: 0.3
    # hold: 1h # a hold needs new rules: see `shardwatch rules`
  MemoryHigh.critical: # the second rule of a check with two severities
    threshold: 0.97
  LoadSkew:
    enabled: false

# For `shardwatch rules`.
rules:
  # selector: 'job="shardwatch"'
  replica_labels: [instance, pod] # what tells two exporters of one cluster apart
