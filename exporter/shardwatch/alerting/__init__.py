"""Prometheus alert rules, generated from the catalogue of checks. docs/alerting.md describes how they behave."""

from shardwatch.alerting.expressions import alert_name
from shardwatch.alerting.rules import prometheus_rule, rule_groups, runbook_page, to_yaml

__all__ = ["alert_name", "prometheus_rule", "rule_groups", "runbook_page", "to_yaml"]
