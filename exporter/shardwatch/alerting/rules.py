"""The catalogue as groups of alert rules."""

from collections.abc import Iterator
from typing import Any

import yaml

from shardwatch.alerting.descriptions import description
from shardwatch.alerting.expressions import Scope, alert_name, duration, expression, looks_back, quoted
from shardwatch.checks import CATALOGUE, Check, Severity
from shardwatch.checks.long_range import LongRangeCheck
from shardwatch.settings import RuleSettings, Settings

# Groups set their own pace, so that Prometheus's stock minute does not delay a page.
_INTERVALS = {"shardwatch-outages": "5s", "shardwatch-faults": "15s", "shardwatch-trends": "1m"}
_LONG_RANGE_PAGES = {
    "InstanceFlapping": "availability",
    "RaftLeaderFlapping": "control_plane",
    "MemoryFullSoon": "data",
}


def rule_groups(settings: Settings) -> dict[str, Any]:
    """The content of a Prometheus rule file."""
    rules: dict[str, list[dict[str, Any]]] = {name: [] for name in _INTERVALS}
    for check in CATALOGUE:
        rules[_group(check)] += _rules(check, settings)
    return {"groups": [{"name": name, "interval": _INTERVALS[name], "rules": each} for name, each in rules.items()]}


def prometheus_rule(settings: Settings) -> dict[str, Any]:
    """The same, as a resource of the Prometheus Operator."""
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "shardwatch", "labels": {"app.kubernetes.io/name": "shardwatch"}},
        "spec": rule_groups(settings),
    }


def runbook_page(check: Check) -> str:
    """A family of checks has one module and one page, of the same name."""
    family = check.measure.__module__.rpartition(".")[2] if check.measure else _LONG_RANGE_PAGES.get(check.name)
    return f"{(family or 'monitor').replace('_', '-')}.md"


def _group(check: Check) -> str:
    if looks_back(check):
        return "shardwatch-trends"
    return "shardwatch-outages" if check.severity is Severity.CRITICAL and check.hold <= 60 else "shardwatch-faults"


def _rules(check: Check, settings: Settings) -> Iterator[dict[str, Any]]:
    """One for all clusters, and one more for each cluster that has its own threshold or hold."""
    general = check.tuned(settings.checks)
    clusters = () if isinstance(check, LongRangeCheck) and not check.of_cluster else settings.clusters
    tuned = {cluster.name: general.tuned(cluster.checks) for cluster in clusters}
    apart = {name: own for name, own in tuned.items() if own != general}
    rest = Scope([f"cluster_name!={quoted(name)}" for name in apart], [name for name in tuned if name not in apart])
    yield _rule(general, rest, settings.rules, {})
    for name, own in apart.items():
        # The label changes no alert, but promtool takes rules with the same name and labels for duplicates.
        labels = {"cluster_name": _literal(name)}
        yield _rule(own, Scope([f"cluster_name={quoted(name)}"], [name]), settings.rules, labels)


def _rule(check: Check, scope: Scope, settings: RuleSettings, labels: dict[str, str]) -> dict[str, Any]:
    name = alert_name(check)
    return {
        "alert": name,
        "expr": expression(check, scope, settings),
        **({"for": duration(check.hold)} if check.hold else {}),
        "labels": {"severity": check.severity.value, **labels},
        "annotations": {
            "summary": check.summary,
            "description": description(check, settings),
            "runbook_url": _literal(f"{settings.runbook_url.rstrip('/')}/{runbook_page(check)}#{name.lower()}"),
        },
    }


def _literal(text: str) -> str:
    """Prometheus reads labels and annotations as templates."""
    return f"{{{{ {quoted(text)} }}}}" if "{{" in text else text


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=float("inf"))
