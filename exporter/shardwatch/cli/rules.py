"""shardwatch rules"""

from dataclasses import replace
from pathlib import Path

import click

from shardwatch.alerting.rules import prometheus_rule, rule_groups
from shardwatch.alerting.yaml_text import to_yaml
from shardwatch.cli.options import FILE
from shardwatch.config import load
from shardwatch.config.alerting import parse_selector
from shardwatch.errors import UsageError
from shardwatch.settings import Settings

_FORMATS = {"rules": rule_groups, "prometheusrule": prometheus_rule}


@click.command("rules", short_help="Print the Prometheus alert rules.")
@click.option("--config.file", "config_file", type=FILE, help="Gives the holds, the selector and the clusters.")
@click.option("--selector", metavar="MATCHERS", help="Label matchers for every query, in place of the config's.")
@click.option("--format", "form", type=click.Choice(list(_FORMATS)), default="rules", show_default=True)
def command(config_file: Path | None, selector: str | None, form: str) -> None:
    """Print a rule file for Prometheus or vmalert, or a PrometheusRule for the Prometheus Operator.

    \b
    Examples:
      shardwatch rules --config.file shardwatch.yml > shardwatch.rules.yml
      shardwatch rules --selector 'namespace="db"' --format prometheusrule | kubectl apply -f -
    """
    settings = load(config_file, secrets=False) if config_file else Settings()
    if selector is not None:
        try:
            settings = replace(settings, rules=replace(settings.rules, selector=parse_selector(selector)))
        except UsageError as error:
            raise UsageError(f"--selector: {error}") from None
    click.echo(to_yaml(_FORMATS[form](settings)), nl=False)
