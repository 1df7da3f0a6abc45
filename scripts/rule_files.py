"""The shipped alert rules and Alertmanager configs."""

from shardwatch.alerting.alertmanager import alertmanager_config, operator_config
from shardwatch.alerting.exported import rule_file
from shardwatch.alerting.yaml_text import to_yaml
from shardwatch.settings import Settings


def rules() -> str:
    return rule_file(Settings())


def alertmanager() -> str:
    return alertmanager_config()


def alertmanager_for_the_chart() -> str:
    return "# Written by scripts/generate.\n" + to_yaml(operator_config())
