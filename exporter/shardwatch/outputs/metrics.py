"""A snapshot as exposition text. Families are built afresh, and written out again only when their samples change."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from prometheus_client import Metric, generate_latest
from prometheus_client.samples import Sample as Line

from shardwatch.checks import CATALOGUE
from shardwatch.model import Subject, Tier
from shardwatch.outputs import cluster_gauges, recovery_gauges  # noqa: F401  (they fill GAUGES)
from shardwatch.outputs.gauges import GAUGES, PREFIX, Sample
from shardwatch.outputs.series_cap import Selection, room_for_tables, select, thin_out
from shardwatch.outputs.size_series import TABLES, TOTALS, size_samples
from shardwatch.snapshot import Snapshot

MOST_FINDINGS_DESCRIBED = 200  # of one check; the rest alert with their labels alone
_SAMPLES_AT_A_TIME = 256

Series = tuple[dict[str, str], float]  # labels and value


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
    "dropped_series": Family("Series that are left out to stay under max_series."),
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


def section(name: str, help: str, series: Iterable[Series]) -> Section:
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
            **{gauge.name: list(gauge.sample(snapshot)) for gauge in GAUGES if gauge.always or not cluster.failure},
            **{metric: [*values] for metric, values in diagnosis.values.items()},
            "check_unknown": list(dict.fromkeys((each.subject, 1, check.name) for check, each in diagnosis.unknown)),
        }
        thinned = thin_out(snapshot, samples)
        tiers = () if cluster.failure else cluster.tiers
        kept, dropped = self._choose_tables(snapshot, tiers, samples)
        if dropped:
            shown = kept | {finding.subject for finding in diagnosis.exceeded}
            for name in (*diagnosis.values, "check_unknown"):
                samples[name] = [sample for sample in samples[name] if not sample[0].table or sample[0] in shown]
        samples["dropped_series"] = [(Subject(), thinned + dropped)]
        sections = self._write(snapshot, samples) | self._write_sizes(snapshot.name, tiers, kept)
        return {name: section for name, section in sections.items() if section.body}

    def _choose_tables(
        self, snapshot: Snapshot, tiers: Sequence[Tier], samples: Mapping[str, list[Sample]]
    ) -> Selection:
        findings = snapshot.diagnosis.exceeded
        blamed = {Subject(each.subject.tier, table=each.labels["table"]) for each in findings if "table" in each.labels}
        if (basis := ([(tier.sizes, tier.tables) for tier in tiers], blamed)) != self._selected[0]:
            self._selected = basis, select(tiers, blamed, room_for_tables(snapshot, samples))
        return self._selected[1]

    def _write(self, snapshot: Snapshot, samples: Mapping[str, list[Sample]]) -> dict[str, Section]:
        written = {}
        for name, current in samples.items():
            old = self._written.get(name)
            written[name] = old if old and old[0] == current else (current, _section_of(snapshot.name, name, current))
        self._written = written
        findings = {
            name: section(name, FAMILIES[name].help, lines) for name, lines in _finding_series(snapshot).items()
        }
        return {name: section for name, (_, section) in written.items()} | findings

    def _write_sizes(self, cluster: str, tiers: Sequence[Tier], kept: frozenset[Subject]) -> dict[str, Section]:
        """These are most of the page, so their samples are neither built nor kept to see whether they changed."""
        if (basis := ([tier.sizes for tier in tiers], kept)) != self._sizes[0]:
            self._sizes = basis, {name: _section_of(cluster, name, each) for name, each in size_samples(tiers, kept)}
        return self._sizes[1]


def _section_of(cluster: str, name: str, samples: Iterable[Sample]) -> Section:
    return section(name, FAMILIES[name].help, _labelled(cluster, name, samples))


def _labelled(cluster: str, name: str, samples: Iterable[Sample]) -> Iterator[Series]:
    extra = FAMILIES[name].labels
    for subject, value, *more in samples:
        if value is not None and math.isfinite(value):
            labels = subject.labels
            labels["cluster_name"] = cluster
            if more:
                labels.update(zip(extra, more, strict=True))
            yield labels, value


def _finding_series(snapshot: Snapshot) -> dict[str, list[Series]]:
    """Words and numbers go in separate series, so that a number that changes makes no new one."""
    infos: list[Series] = []
    figures: list[Series] = []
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
    return {"finding_info": infos, "finding_figure": figures}
