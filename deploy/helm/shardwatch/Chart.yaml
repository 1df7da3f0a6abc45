apiVersion: v2
name: shardwatch
description: A Prometheus exporter for sharded databases, with its alert rules and dashboards
type: application
version: 0.2.0
appVersion: "0.2.0"
