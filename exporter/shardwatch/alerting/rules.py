"""The catalogue as groups of alert rules."""

import re
from collections.abc import Iterator
from typing import Any

from shardwatch.alerting.promql import duration, literal, quoted, series
from shardwatch.alerting.recording_rules import LONGEST_GAP, Recorded, Rule
from shardwatch.alerting.yaml_text import shared
from shardwatch.checks import CATALOGUE, Check, Severity
from shardwatch.checks.long_range import EXPORTER_DOWN, WATCHDOG, LongRangeCheck
from shardwatch.settings import Settings

# Groups set their own pace, so that Prometheus's stock minute does not delay a page.
_OUTAGES, _FAULTS, _TRENDS = "shardwatch-outages", "shardwatch-faults", "shardwatch-trends"
_INTERVALS = {_OUTAGES: "1s", _FAULTS: "15s", _TRENDS: "1m"}

_EXPORTED = re.compile(r"\bshardwatch_(\w+)")


def alert_name(check: Check) -> str:
    return f"Shardwatch{check.name}"


def rule_groups(settings: Settings) -> dict[str, Any]:
    """The content of a Prometheus rule file."""
    writer = _Writer(settings)
    rules = {_OUTAGES: writer.recorded.fast_rules(), _FAULTS: [], _TRENDS: writer.recorded.slow_rules()}
    rules[_TRENDS] += writer.configured_clusters()
    for check in CATALOGUE:
        rules[_group(check)] += writer.alerts(check)
    return {"groups": [{"name": name, "interval": _INTERVALS[name], "rules": each} for name, each in rules.items()]}


def prometheus_rule(settings: Settings) -> dict[str, Any]:
    """The same, as a resource of the Prometheus Operator."""
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "shardwatch", "labels": {"app.kubernetes.io/name": "shardwatch"}},
        "spec": rule_groups(settings),
    }


def _group(check: Check) -> str:
    if isinstance(check, LongRangeCheck):
        return _TRENDS
    return _OUTAGES if check.severity is Severity.CRITICAL else _FAULTS


class _Writer:
    def __init__(self, settings: Settings) -> None:
        self.recorded = Recorded(settings.rules)
        self._settings = settings
        self._own_runbooks = literal(settings.rules.runbook_url.rstrip("/"))
        runbook_url = "{{ .runbook_url }}"
        if self._own_runbooks:
            runbook_url = self._own_runbooks + '/{{ .runbook_url | reReplaceAll "^.*/runbooks/" "" }}.md'
        self._words = {
            "description": shared("description", self._from_text("{{ .message }}\nFix: {{ .fix }}")),
            "runbook_url": shared("runbook_url", self._from_text(runbook_url)),
            "status_url": shared("status_url", self._from_text("{{ .status_url }}")),
        }

    def configured_clusters(self) -> list[Rule]:
        """So that a cluster is missed even if it was never scraped."""
        return [
            {"record": self.recorded.configured, "expr": "vector(1)", "labels": {"cluster_name": cluster.name}}
            for cluster in self._settings.clusters
        ]

    def alerts(self, check: Check) -> Iterator[Rule]:
        """One rule for all clusters, and one more for each cluster that has a hold of its own."""
        general = check.tuned(self._settings.checks)
        of_cluster = not isinstance(check, LongRangeCheck) or check.of_cluster
        tuned = {each.name: general.tuned(each.checks) for each in self._settings.clusters if of_cluster}
        apart = {name: own for name, own in tuned.items() if _timing(own) != _timing(general)}
        if _timing(general) is not None:
            yield self._alert(general, [f"cluster_name!={quoted(name)}" for name in apart], {})
        for name, own in apart.items():
            if _timing(own) is not None:
                # The label changes no alert, but promtool takes rules with the same name and labels for duplicates.
                yield self._alert(own, [f"cluster_name={quoted(name)}"], {"cluster_name": literal(name)})

    def _alert(self, check: Check, matchers: list[str], labels: dict[str, str]) -> Rule:
        if isinstance(check, LongRangeCheck):
            expression, words = self._own_expression(check, matchers), self._own_words(check)
        else:
            expression, words = self._finding_expression(check, matchers), dict(self._words)
        # kube-prometheus hides every alert of severity info, and gives its own watchdog none.
        severity = "none" if check.name == WATCHDOG.name else check.severity.value
        return {
            "alert": alert_name(check),
            "expr": expression,
            **({"for": duration(check.hold)} if check.hold else {}),
            "labels": {"severity": severity, **labels},
            "annotations": {"summary": check.summary, **words},
        }

    def _finding_expression(self, check: Check, matchers: list[str]) -> str:
        age = series(self.recorded.age, f'check="{check.name}"', f'severity="{check.severity}"', *matchers)
        # Less than the hold, or one stray sample would fire it.
        longest_gap = min(check.hold // 2, LONGEST_GAP)
        return f"min without (check) ({age}) <= {longest_gap:g}"

    def _from_text(self, body: str) -> str:
        """A template in which the labels of the alert's own text series are at hand."""
        return (
            '{{ $key := "" }}{{ range $k, $v := $labels }}{{ if ne $k "alertgroup" -}}\n'  # which vmalert adds
            '{{ $key = printf "%s%s=%q," $key $k $v }}{{ end }}{{ end -}}\n'
            f'{{{{ with printf "{self.recorded.text}{{%s}}" $key | query }}}}{{{{ with (first .).Labels -}}}}\n'
            f"{body}\n"
            "{{- end }}{{ end }}"
        )

    def _own_expression(self, check: LongRangeCheck, matchers: list[str]) -> str:
        recorded = self.recorded
        expression = _EXPORTED.sub(
            lambda found: recorded.exported(found[1], *matchers),
            check.expression.replace("$replicas", ", ".join(self._settings.rules.replica_labels)),
        )
        if check.name != EXPORTER_DOWN.name:
            return expression
        never_reported = (
            f"{series(recorded.configured, *matchers)} "
            f"unless on (cluster_name) {recorded.exported('poll_timestamp_seconds')}"
        )
        return f"{expression}\nor on (cluster_name) ({never_reported})"

    def _own_words(self, check: LongRangeCheck) -> dict[str, str]:
        """No finding stands behind these, so any exporter that runs, or ran, gives the link."""
        message = " ".join(check.says).format(cluster_name="{{ $labels.cluster_name }}")
        if self._own_runbooks:
            runbook_url = f"{self._own_runbooks}/{alert_name(check)}.md"
        else:
            exporters = self.recorded.exported("web_info")
            runbook_url = (
                f"{{{{ with query {quoted(f'{exporters} or last_over_time({exporters}[1d])')} }}}}"
                f"{{{{ (first .).Labels.url }}}}/runbooks/{alert_name(check)}{{{{ end }}}}"
            )
        return {"description": f"{message}\nFix: {check.fix}", "runbook_url": runbook_url}


def _timing(check: Check) -> float | None:
    """Its hold, or None if it needs no rule. The exporter turns off its own checks, so their rules can stay."""
    return None if isinstance(check, LongRangeCheck) and not check.enabled else check.hold
