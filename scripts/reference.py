"""The pages of the manual that list the checks and the metrics."""

from shardwatch.alerting.promql import duration
from shardwatch.alerting.rules import alert_name
from shardwatch.alerting.runbooks import SOURCES
from shardwatch.checks import CATALOGUE
from shardwatch.outputs import event_series, finding_series
from shardwatch.outputs.gauges import GAUGES, PREFIX
from shardwatch.outputs.metrics import FAMILIES
from shardwatch.outputs.size_series import TABLES, TOTALS
from shardwatch.polling.own_metrics import OWN_FAMILIES

NOTICE = "<!-- Written by scripts/generate. -->"


def _table(heading, rows):
    return "\n".join(f"|{'|'.join(row)}|" for row in [heading, ["---"] * len(heading), *rows])


def _general_first(page):
    return page.parent.name not in ("picodata", "vshard", "postgres"), page


def _runbook(check):
    """The first file with a section for it, looking at those for all systems first."""
    alert = alert_name(check)
    for page in [*sorted(SOURCES.glob("*.md")), *sorted(SOURCES.glob("*/*.md"), key=_general_first)]:
        if f"\n## {alert}\n" in page.read_text("utf-8"):
            return f"[{check.key}](runbooks/{page.relative_to(SOURCES)}#{alert.lower()})"
    return check.key


def _check_row(check):
    gauge = f"`{check.metric}`" + (f" > {check.above:,.10g}" if check.above else "") if check.judge else ""
    return _runbook(check), check.severity, duration(check.hold) if check.hold else "", check.summary, gauge


def checks():
    scopes = {}
    for check in CATALOGUE:
        scopes.setdefault(check.scope.name if check.judge else "exporter", []).append(_check_row(check))
    heading = ["Check", "Severity", "Hold", "Fault", "Gauge"]
    tables = "\n\n".join(f"## For each {scope}\n\n{_table(heading, rows)}" for scope, rows in sorted(scopes.items()))
    return f"""\
# Checks

{NOTICE}

A check has a [finding](history.md) while its gauge is over the threshold, which is 0 unless one is given. The alert
`Shardwatch<Check>` fires once the finding has lasted for the hold. [The config](configuration.md#checks) changes both.
Each gauge's name starts with `{PREFIX}`, and its help text on `/metrics` says what it measures.

`critical` wakes someone, `warning` is for working hours, and `info` is for dashboards. What cannot be read is unknown:
it has no gauge, and never counts as healthy.

{tables}
"""


def metrics():
    subjects = {gauge.name: gauge.subject for gauge in GAUGES}
    subjects |= dict.fromkeys(TOTALS, "replicaset") | dict.fromkeys(TABLES, "table on a replicaset")
    subjects |= dict.fromkeys(finding_series.FAMILIES, "check")
    subjects |= dict.fromkeys(OWN_FAMILIES, "exporter") | dict.fromkeys(
        ["dropped_series", *event_series.FAMILIES], "cluster"
    )
    rows = {}
    for name, family in {**FAMILIES, **OWN_FAMILIES}.items():
        if name in subjects:
            labels = f"{{{','.join(family.labels)}}}" if family.labels else ""
            rows.setdefault(subjects[name], []).append((f"`{name}{labels}`", family.help))
    tables = "\n\n".join(
        f"## For each {subject}\n\n{_table(['Metric', 'Meaning'], each)}" for subject, each in sorted(rows.items())
    )
    return f"""\
# Metrics

{NOTICE}

Every name starts with `{PREFIX}`. A series has `cluster_name`, and whichever of `tier`, `replicaset`, `instance_name`
and `table` name its subject. What is not known has no series. The [checks](checks.md) add a gauge each.

- While a cluster cannot be read, its open findings and the state of the poll remain. If its poller hangs, only `up`
  does.
- `max_series` caps a cluster's series by leaving out tables. Those with a finding are kept first, then the largest.
  Every table is still judged, and counted in the `replicaset_` totals.
- If the instances alone would pass the cap, their least useful gauges go too, and so do most of the checks' zeros.
  Findings are never left out.

{tables}
"""
