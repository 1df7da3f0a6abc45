"""The shipped rules, a promtool test for each check that the exporter measures, and the index of the runbooks."""

from typing import Any

from shardwatch.alerting import alert_name, rule_groups, runbook_page, to_yaml
from shardwatch.alerting.descriptions import FIX
from shardwatch.alerting.expressions import duration, looks_back, quoted
from shardwatch.checks import CATALOGUE, Check
from shardwatch.checks.diagnosis import Finding
from shardwatch.model import Subject
from shardwatch.settings import RuleSettings, Settings
from shardwatch.text.wording import UNITS, pieces

_HEADER = "# Written by scripts/generate. {}\n"
_EXAMPLES = {"count": 133_249, "number": 1.5, "percent": 0.25, "bytes": 5_000_000, "duration": 600}


def rules() -> str:
    header = _HEADER.format("For other thresholds, holds or a selector, use `shardwatch rules`.")
    return header + to_yaml(rule_groups(Settings()))


def tests() -> str:
    cases = [_test(check) for check in CATALOGUE if check.measure]
    document = {"rule_files": ["../shardwatch.rules.yml"], "evaluation_interval": "1m", "tests": cases}
    return _HEADER.format("Run it with `promtool test rules`.") + to_yaml(document)


def series(name: str, labels: dict[str, str], values: str) -> dict[str, str]:
    matchers = ", ".join(f"{label}={quoted(text)}" for label, text in labels.items())
    return {"series": f"shardwatch_{name}{{{matchers}}}", "values": values}


def expected_alert(finding: Finding, labels: dict[str, str]) -> dict[str, Any]:
    """The alert that says what `shardwatch check` says."""
    check = finding.check
    return {
        "exp_labels": {**labels, **finding.subject.labels, "severity": check.severity.value},
        "exp_annotations": {
            "summary": check.summary,
            "description": f"{finding.message}\n{FIX}{finding.fix}",
            "runbook_url": f"{RuleSettings().runbook_url}/{_section(check)}",
        },
    }


def _section(check: Check) -> str:
    return f"{runbook_page(check)}#{alert_name(check).lower()}"


def _test(check: Check) -> dict[str, Any]:
    """One cluster sits at the threshold, and another crosses it in the second minute."""
    value = check.above + 1
    fields = {name: spec for sentence in check.says for _, name, spec in pieces(sentence) if name}
    words = {name: f"<{name}>" for name, spec in fields.items() if spec not in UNITS}
    figures = {name: value if name == "value" else _EXAMPLES[spec] for name, spec in fields.items() if spec in UNITS}
    finding = Finding(check, Subject(), value, {**words, **figures}, "<fix>")

    fires = 1 + -int(-check.hold // 60)
    faulty = {"cluster_name": "faulty"}
    key = {**faulty, "check": check.name, "severity": check.severity.value}
    inputs = [
        series(check.metric, {"cluster_name": "sound"}, f"{check.above:g}+0x{fires + 1}"),
        series(check.metric, faulty, f"0 {value:g}+0x{fires - 1} 0"),
        series("finding_info", {**key, **words, "fix": finding.fix}, f"_ 1+0x{fires - 1}"),
        *(series("finding_figure", {**key, "figure": n}, f"_ {v:g}+0x{fires - 1}") for n, v in figures.items()),
    ]
    expected = {fires - 1: [], fires: [expected_alert(finding, faulty)]}
    if not looks_back(check):
        expected[fires + 1] = []
    return {
        "name": check.key,
        "interval": "1m",
        "input_series": inputs,
        "alert_rule_test": [
            {"eval_time": f"{minute}m", "alertname": alert_name(check), "exp_alerts": alerts}
            for minute, alerts in expected.items()
        ],
    }


def runbook_index() -> str:
    lines = [
        "<!-- Written by scripts/generate. -->",
        "# Runbooks",
        "",
        "Each section says what an alert means, what it costs, how to confirm it and the fix. `critical` wakes",
        "someone, `warning` is for working hours and `info` is for dashboards. The hold is how long a fault must last.",
        "",
        "Start with `shardwatch check ADDRESS`, or the status page: both show the present, with no holds and nothing",
        "hidden. Commands are Picodata's unless a section says otherwise. SQL runs as `admin`. Lua runs in",
        "`picodata admin <instance_dir>/admin.sock`, after `\\lua`; the console runs nothing until it sees a `;`.",
        "Steps that differ are in",
        "[vshard](../vshard.md#runbook-steps) and [PostgreSQL](../postgres.md#runbook-steps).",
        "",
        "| Alert | Severity | Hold | Summary |",
        "|---|---|---|---|",
    ]
    for check in sorted(CATALOGUE, key=lambda check: (check.name, check.severity.rank)):
        hold = duration(check.hold) if check.hold else "none"
        lines.append(f"| [{alert_name(check)}]({_section(check)}) | {check.severity} | {hold} | {check.summary} |")
    return "\n".join([*lines, ""])
