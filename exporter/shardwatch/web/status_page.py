"""The status page: one cluster in full, or a line for each of many."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from shardwatch import __version__
from shardwatch.checks.diagnosis import Finding
from shardwatch.outputs.report import Json, cluster_report, verdict
from shardwatch.snapshot import Snapshot
from shardwatch.text.wording import UNITS
from shardwatch.web.shares import COLUMNS, TierView, tier_view

_WORST_FIRST = ("critical", "unreachable", "no-data", "warning", "ok")
_LEAST_PATIENCE = 30.0  # seconds after which the page calls its data old


class ClusterView:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.name = snapshot.name
        self.verdict = verdict(snapshot)
        self.findings = snapshot.diagnosis.findings

    @cached_property
    def report(self) -> Json:
        return cluster_report(self.snapshot)

    @cached_property
    def groups(self) -> list[list[Finding]]:
        """The findings of each rule together, so that a thousand of one kind do not bury the rest."""
        groups: dict[str, list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault(finding.check.key, []).append(finding)
        return list(groups.values())

    @property
    def gist(self) -> str:
        """The first few kinds of fault at the worst severity."""
        checks = [group[0].check for group in self.groups]
        return " ".join(f"{check.summary}." for check in checks[:3] if check.severity is checks[0].severity)

    @property
    def severities(self) -> Counter[str]:
        return Counter(str(finding.check.severity) for finding in self.findings)

    @property
    def instances_up(self) -> int:
        cluster = self.snapshot.cluster
        return sum(cluster.observed(instance) == "up" for instance in cluster.instances)

    @property
    def replicasets_online(self) -> int:
        return sum(not replicaset.offline for replicaset in self.snapshot.cluster.replicasets)

    @cached_property
    def unjudged(self) -> int:
        return len({check.name for check, _ in self.snapshot.diagnosis.unknown})

    @property
    def unknown(self) -> list[str]:
        """The checks that could not be made, by cause."""
        causes: dict[str, list[str]] = {}
        for entry in self.report["unknown"]:
            causes.setdefault(entry["why"], []).append(entry["check"])
        return [f"{', '.join(checks)}: {why}" for why, checks in causes.items()]

    @property
    def tiers(self) -> list[TierView]:
        busy_rate = self.snapshot.cluster.busy_rate
        return [tier_view(number, tier, self.findings, busy_rate) for number, tier in enumerate(self.report["tiers"])]


@dataclass(frozen=True)
class Absent:
    """A configured cluster without a fresh poll."""

    name: str
    verdict: str = "no-data"


class Age(NamedTuple):
    taken: float  # Unix time
    patience: float  # 0 for a recording, which cannot go out of date

    @property
    def clock(self) -> str:
        return time.strftime("%H:%M:%S UTC", time.gmtime(self.taken))


def render(snapshots: Sequence[Snapshot], missing: Sequence[str], *, among_many: bool, metrics_path: str) -> str:
    clusters: list[ClusterView | Absent] = [*map(ClusterView, snapshots), *map(Absent, missing)]
    clusters.sort(key=lambda cluster: _WORST_FIRST.index(cluster.verdict))
    return _TEMPLATES.get_template("cluster.html" if len(clusters) == 1 else "fleet.html").render(
        clusters=clusters,
        verdict=clusters[0].verdict if clusters else "no-data",
        verdicts=Counter(cluster.verdict for cluster in clusters),
        recordings=[snapshot.recorded for snapshot in snapshots if snapshot.recorded],
        age=_age(snapshots),
        among_many=among_many,
        metrics_path=metrics_path,
    )


def _age(snapshots: Sequence[Snapshot]) -> Age | None:
    if not snapshots:
        return None
    patience = (max(_LEAST_PATIENCE, 3 * each.settings.interval) for each in snapshots if not each.recorded)
    return Age(min(snapshot.taken for snapshot in snapshots), max(patience, default=0))


def _visible(value: object) -> object:
    """Spells out characters that would hide or reorder text, so that no name can pass for another."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in value)


def _deviation(ratio: float) -> str:
    return f"{ratio:+,.0%}".replace("-", "−") if abs(ratio) > 0.005 else "fair"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("shardwatch.web"),
    autoescape=True,
    auto_reload=False,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(version=__version__, columns=COLUMNS, units=UNITS)
_TEMPLATES.filters.update(digits=UNITS["count"], deviation=_deviation)
