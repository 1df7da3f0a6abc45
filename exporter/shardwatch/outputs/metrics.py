"""A snapshot as exposition text. Families are built afresh, and written out again only when their samples change."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from prometheus_client import Metric, generate_latest
from prometheus_client.samples import Sample as Line

from shardwatch.checks import CATALOGUE
from shardwatch.model import Sizes, Subject
from shardwatch.outputs import cluster_gauges, recovery_gauges  # noqa: F401  (they fill GAUGES)
from shardwatch.outputs.gauges import GAUGES, PREFIX, Sample
from shardwatch.outputs.size_series import TABLES, TOTALS, Selection, select, size_samples
from shardwatch.snapshot import Snapshot

MOST_FINDINGS_DESCRIBED = 200  # of one check; the rest alert with their labels alone
_SAMPLES_AT_A_TIME = 256


class Family(NamedTuple):
    help: str
    labels: tuple[str, ...] = ()


FAMILIES: Mapping[str, Family] = {
    **{gauge.name: Family(gauge.help, gauge.labels) for gauge in GAUGES},
    **{check.metric: Family(" ".join((check.measure.__doc__ or "").split())) for check in CATALOGUE if check.measure},
    "check_unknown": Family("1 for a subject, a tier or a cluster that a check cannot judge.", ("check",)),
    "finding_info": Family(
        "1 for each finding, with its next step and the words of its message.", ("check", "severity")
    ),
    "finding_figure": Family("The numbers in a finding's message.", ("check", "severity", "figure")),
    "dropped_series": Family("Series of tables that are left out to stay under max_series."),
    **{name: Family(help) for name, help in (TOTALS | TABLES).items()},
}
OWN_FAMILIES: Mapping[str, Family] = {
    "build_info": Family("Always 1, with the exporter's version.", ("version", "python_version")),
    "config_last_reload_successful": Family("0 if the last reload was refused, and an older config runs."),
    "config_last_reload_success_timestamp_seconds": Family("When the running config was loaded."),
    "poller_restarts_total": Family("Times that a cluster's poller crashed.", ("cluster_name",)),
}


class Section(NamedTuple):
    """One family of one cluster."""

    header: bytes
    body: bytes


class _Families(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def section(name: str, help: str, series: Iterable[tuple[dict[str, str], float]]) -> Section:
    is_counter = name.endswith("_total")
    family = Metric(PREFIX + name.removesuffix("_total"), help, "counter" if is_counter else "gauge")
    header, lines = generate_latest(_Families([family])), (Line(PREFIX + name, *each) for each in series)
    chunks = []
    # A few at a time: as objects, samples take five times the room of their text, and Python would keep that room.
    while samples := list(islice(lines, _SAMPLES_AT_A_TIME)):
        family.samples = samples
        chunks.append(generate_latest(_Families([family]))[len(header) :])
    return Section(header, b"".join(chunks))


class ClusterMetrics:
    """Keeps one cluster's sections from poll to poll."""

    def __init__(self) -> None:
        self._written: dict[str, tuple[object, Section]] = {}
        self._selected: tuple[object, Selection] = (None, Selection(frozenset(), 0))
        self._sizes: tuple[object, dict[str, Section]] = (None, {})

    def render(self, snapshot: Snapshot) -> dict[str, Section]:
        cluster, diagnosis = snapshot.cluster, snapshot.diagnosis
        samples: dict[str, list[Sample]] = {
            gauge.name: list(gauge.sample(snapshot)) for gauge in GAUGES if gauge.always or not cluster.failure
        }
        tiers = () if cluster.failure else cluster.tiers
        sizes: list[Sizes | None] = [tier.sizes for tier in tiers]
        found = {finding.subject for finding in diagnosis.exceeded if finding.subject.table}
        blamed = {Subject(f.subject.tier, table=f.labels["table"]) for f in diagnosis.exceeded if "table" in f.labels}
        if (basis := (sizes, [tier.tables for tier in tiers], blamed)) != self._selected[0]:
            self._selected = basis, select(tiers, blamed, _room(snapshot, samples))
        kept, dropped = self._selected[1]

        shown = kept | found
        for metric, values in diagnosis.values.items():
            samples[metric] = [value for value in values if not value[0].table or value[0] in shown]
        unknown = (
            (u.subject, 1, check.name) for check, u in diagnosis.unknown if not u.subject.table or u.subject in shown
        )
        samples["check_unknown"] = list(dict.fromkeys(unknown))
        samples["dropped_series"] = [(Subject(), dropped)]
        series = dict(zip(("finding_info", "finding_figure"), _finding_series(snapshot), strict=True))

        written = {}
        for name, current in (samples | series).items():
            old = self._written.get(name)
            if old and old[0] == current:
                written[name] = old
            else:
                lines = series[name] if name in series else _labelled(snapshot.name, name, samples[name])
                written[name] = current, section(name, FAMILIES[name].help, lines)
        self._written = written
        if (sizes, kept) != self._sizes[0]:
            sections = {
                name: section(name, FAMILIES[name].help, _labelled(snapshot.name, name, values))
                for name, values in size_samples(tiers, kept)
            }
            self._sizes = (sizes, kept), sections
        everything = {name: section for name, (_, section) in written.items()} | self._sizes[1]
        return {name: section for name, section in everything.items() if section.body}


def _room(snapshot: Snapshot, samples: Mapping[str, list[Sample]]) -> int:
    """What the cap leaves for tables. Instances and replicasets are never left out: alerts depend on them."""
    checks = sum(not subject.table for values in snapshot.diagnosis.values.values() for subject, _ in values)
    unknown = sum(not result.subject.table for _, result in snapshot.diagnosis.unknown)
    totals = len(TOTALS) * len(snapshot.cluster.replicasets)
    cap = snapshot.settings.max_series
    # A margin for findings, and for gauges that become known before the next choice.
    return cap - cap // 20 - sum(map(len, samples.values())) - checks - unknown - totals


def _labelled(cluster: str, name: str, samples: Iterable[Sample]) -> Iterator[tuple[dict[str, str], float]]:
    extra = FAMILIES[name].labels
    for subject, value, *more in samples:
        if value is not None and math.isfinite(value):
            labels = subject.labels
            labels["cluster_name"] = cluster
            if more:
                labels.update(zip(extra, more, strict=True))
            yield labels, value


def _finding_series(snapshot: Snapshot) -> tuple[list[tuple[dict[str, str], float]], ...]:
    """Words and numbers go in separate series, so that a number that changes makes no new one."""
    infos: list[tuple[dict[str, str], float]] = []
    figures: list[tuple[dict[str, str], float]] = []
    described: dict[str, int] = {}
    for finding in snapshot.diagnosis.exceeded:
        check = finding.check
        described[check.key] = described.get(check.key, 0) + 1
        if described[check.key] > MOST_FINDINGS_DESCRIBED:
            continue
        key = {"cluster_name": snapshot.name, "check": check.name, "severity": check.severity, **finding.subject.labels}
        facts = {name: value for name, value in finding.facts.items() if name in check.fields and value is not None}
        words = {name: value for name, value in facts.items() if isinstance(value, str) and value}
        infos.append(({**words, **finding.labels, **key, "fix": finding.fix}, 1))
        figures += [({**key, "figure": name}, value) for name, value in facts.items() if not isinstance(value, str)]
    return infos, figures
