"""The pages of the manual that list the checks and the metrics."""

from shardwatch.alerting import alert_name, runbook_page
from shardwatch.checks import CATALOGUE
from shardwatch.outputs.gauges import GAUGES, PREFIX
from shardwatch.outputs.metrics import FAMILIES, OWN_FAMILIES
from shardwatch.outputs.series_cap import DISPENSABLE, SERIES_AN_INSTANCE, SPARSE
from shardwatch.outputs.size_series import TABLES, TOTALS
from shardwatch.text.wording import UNITS

NOTICE = "<!-- Written by scripts/generate. -->"


def _table(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _names(metrics):
    return ", ".join(f"`{name}`" for name in metrics)


def _row(check):
    link = f"[{check.key}](runbooks/{runbook_page(check)}#{alert_name(check).lower()})"
    hold = UNITS["duration"](check.hold) if check.hold else "none"
    if check.measure is None:
        return link, check.severity, hold, f"{check.summary}. Only Prometheus can tell."
    return link, check.severity, hold, f"`{check.metric}` > {check.above:g}. {FAMILIES[check.metric].help}"


def checks():
    families = {}
    for check in CATALOGUE:
        module = check.measure.__module__ if check.measure else "long_range"
        families.setdefault(module.rpartition(".")[2].replace("_", " ").capitalize(), []).append(_row(check))
    heading = ["Check", "Severity", "Hold", "Found when"]
    tables = "\n\n".join(f"## {family}\n\n{_table(heading, rows)}" for family, rows in families.items())
    return f"""\
# Checks

{NOTICE}

Each check exports a gauge, `{PREFIX}` and the name below. `check`, the status page and the alert `Shardwatch<Check>`
all compare that gauge with the same threshold. The alert also waits for the hold; `check` reports the present, so it
shows a failover that is under way. [The config](configuration.md#checks) can change thresholds and holds.

`critical` wakes someone, `warning` is for working hours, and `info` is for dashboards. What could not be read is
**unknown**: it has no gauge, is listed with its cause, and never counts as healthy. A check that does not apply to a
system is neither found nor unknown. Expelled members are never counted. Buckets are "moving" while one is in transit or
a count has changed since the last poll.

Skew is judged from 10,000 rows, on replicasets whose fair share is 2,000 rows or more. The fair share is the share of
the buckets in a balanced tier, and the share by weight in any other. Load is judged from 50 requests a second, or 200
transactions on PostgreSQL. A rebalance that has paused before is stuck only after three times its longest pause, or
five minutes.

{tables}
"""


def metrics():
    subjects = {gauge.name: gauge.subject for gauge in GAUGES}
    subjects |= dict.fromkeys(TOTALS, "replicaset") | dict.fromkeys(TABLES, "table on a replicaset")
    subjects |= dict.fromkeys(["check_unknown", "finding_info", "finding_figure"], "the check's")
    subjects |= dict.fromkeys(OWN_FAMILIES, "exporter") | {"dropped_series": "cluster"}
    rows = [
        (f"`{name}`", subjects[name], ", ".join(f"`{label}`" for label in family.labels), family.help)
        for name, family in {**FAMILIES, **OWN_FAMILIES}.items()
        if name in subjects
    ]
    return f"""\
# Metrics

{NOTICE}

Every name starts with `{PREFIX}`. A series has `cluster_name`, and whichever of `tier`, `replicaset`, `instance_name`
and `table` name its subject. What is not known has no series. The [checks](checks.md) add a gauge each.

- While a cluster cannot be read, only `up`, `ready`, `cluster_info`, `cluster_unreachable`, `instance_reachable`,
  `check_unknown`, the poll's times and the finding remain. If no poll has ended for three intervals and two
  `sizes_timeout`s, only `up` does.
- `max_series` caps a cluster's series by leaving out tables: those with a finding are kept first, then the largest.
  Every table is still judged, and counted in the `replicaset_` totals.
- An instance has up to {SERIES_AN_INSTANCE} series. Where those alone could pass the cap, these go too:
  {_names(DISPENSABLE)}.
  Zeros are then left out of the bucket states other than `active`, and of
  {_names(SPARSE)}.
  What alerts need is never left out, so past about 1,100 instances the default cap is exceeded.

{_table(["Metric", "Subject", "More labels", "Meaning"], rows)}
"""
