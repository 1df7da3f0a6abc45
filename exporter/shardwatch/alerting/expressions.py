"""When a check's alert fires, in PromQL."""

import json
import re
from collections.abc import Sequence
from textwrap import indent
from typing import NamedTuple

from shardwatch.checks import Check
from shardwatch.checks.history import LOOK_BACK
from shardwatch.checks.long_range import EXPORTER_DOWN, LongRangeCheck, merged
from shardwatch.model import Subject
from shardwatch.settings import RuleSettings

_LONGEST_BRIDGE = 150.0  # seconds: one failed scrape at Prometheus's stock interval of a minute

_ALERT_LABELS = "alertname, alertstate, alertgroup, severity"  # vmalert adds alertgroup
_SERIES = re.compile(r"\$replicas|\b(shardwatch_\w+|ALERTS)(?:\{([^}]*)\})?")


class Scope(NamedTuple):
    """The clusters that one rule is for."""

    matchers: Sequence[str] = ()
    named: Sequence[str] = ()  # those among them that the config lists


def alert_name(check: Check) -> str:
    return f"Shardwatch{check.name}"


def quoted(text: str) -> str:
    """A string literal, for PromQL or a Go template."""
    return json.dumps(text, ensure_ascii=False)


def duration(seconds: float) -> str:
    milliseconds = round(seconds * 1000)
    units = (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1))
    return next(f"{milliseconds // size}{unit}" for unit, size in units if milliseconds % size == 0)


def looks_back(check: Check) -> bool:
    return isinstance(check, LongRangeCheck) or check.metric.endswith("_total")


def expression(check: Check, scope: Scope, settings: RuleSettings) -> str:
    def narrow(found: re.Match[str]) -> str:
        if not found[1]:
            return ", ".join(settings.replica_labels)
        # An alert has lost the replica labels, which the selector may name.
        selector = "" if found[1] == "ALERTS" else settings.selector
        return _series(found[1], found[2], selector, *scope.matchers)

    text = _SERIES.sub(narrow, _condition(check))
    if check.name == EXPORTER_DOWN.name:
        text += "".join(f"\nor on (cluster_name) {_never_reported(name, settings)}" for name in scope.named)
    return text


def _series(name: str, *matchers: str) -> str:
    inside = ", ".join(filter(None, matchers))
    return f"{name}{{{inside}}}" if inside else name


def _never_reported(cluster: str, settings: RuleSettings) -> str:
    series = _series("shardwatch_poll_timestamp_seconds", settings.selector, f"cluster_name={quoted(cluster)}")
    # absent() leaves out a label that the selector names as well.
    return f'label_replace(absent({series}), "cluster_name", {quoted(cluster.replace("$", "$$"))}, "", "")'


def _block(*lines: str) -> str:
    return "(\n" + indent("\n".join(lines), "  ") + "\n)"


def _alerts(check: Check, *matchers: str) -> str:
    series = _series("ALERTS", f'alertname="{alert_name(check)}"', f'severity="{check.severity}"', *matchers)
    return f"max without ({_ALERT_LABELS}) ({series})"


def _condition(check: Check) -> str:
    """The number now. Or, while it is unknown, the last one for a pending alert and any for a firing one."""
    over = f"> {check.above:.15g}"
    firing = _alerts(check, 'alertstate="firing"')
    kept = f"{firing} + {check.above:.15g}" if check.above else firing
    if isinstance(check, LongRangeCheck):
        if not check.of_cluster or check.name == EXPORTER_DOWN.name:
            return f"{_block(check.expression)} {over}"
        unseen = f"and ignoring ({', '.join(Subject._fields)}) {_unseen('shardwatch_up == 1')}"
        return f"{_block(check.expression, f'or {kept}', unseen)} {over}"

    gauge, how = f"shardwatch_{check.metric}", "min" if check.own_sight else "max"
    if looks_back(check):
        return f"{merged(f'increase({gauge}[{duration(LOOK_BACK)}])', how)} {over}"
    # Shorter than the hold, or one stray sample would fire it.
    if bridge := min(check.hold // 2, _LONGEST_BRIDGE):
        kept = _block(merged(f"last_over_time({gauge}[{duration(bridge)}])", how), f"or {kept}")
    condition = f"{_block(merged(gauge, how), f'or {kept} and {_unknown(check)}')} {over}"
    if check.witnessed:
        alone = f"and ignoring ({', '.join(Subject._fields)}) {merged('shardwatch_sole_witness')} == 1"
        condition += f"\nunless {_block(merged(gauge, 'min') + ' == 0', alone)}"
    if not check.unless:
        return condition
    held_back = f"ignoring ({', '.join(Subject._fields[1:])}) {merged(f'shardwatch_{check.unless}')} == 1"
    return f"{condition}\nunless {_block(merged(gauge), f'and {held_back}', f'unless {firing}')}"


def _unknown(check: Check) -> str:
    """Its alerts whose subject, tier or cluster cannot be judged. A subject that is gone is none of these."""

    def unknown(without: Sequence[str]) -> str:
        return _series("shardwatch_check_unknown", f'check="{check.name}"', *(f'{label}=""' for label in without))

    alerts, in_tier, in_cluster = _alerts(check), Subject._fields[1:], Subject._fields
    judging = f"shardwatch_up == 1 unless ignoring (check) {unknown(in_cluster)}"
    return _block(
        alerts,
        f"  and ignoring (check) {merged(unknown(()))}",
        f"or {alerts}",
        f"  and ignoring (check, {', '.join(in_tier)}) {merged(unknown(in_tier))}",
        f"or {alerts}",
        indent(f"and ignoring ({', '.join(in_cluster)}) {_unseen(judging)}", "  "),
    )


def _unseen(judging: str) -> str:
    """Clusters that no exporter is judging, until ExporterDown takes them for retired."""
    watched = f"{merged('present_over_time(shardwatch_up[5m])')}\nor {_alerts(EXPORTER_DOWN)}"
    return _block(_block(watched), f"unless {merged(judging)}")
