apiVersion: 1
providers:
  - name: shardwatch
    type: file
    folder: shardwatch
    options:
      path: /dashboards
