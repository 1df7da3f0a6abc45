"""A snapshot as exposition text. Families are built afresh, and written out again only when their samples change."""

import importlib
import math
import pkgutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeGuard

from prometheus_client import Metric, generate_latest
from prometheus_client.samples import Sample as Line
from prometheus_client.utils import floatToGoString

from shardwatch import outputs
from shardwatch.checks import CATALOGUE
from shardwatch.model import Subject, Tier
from shardwatch.outputs import event_series, finding_series
from shardwatch.outputs.gauges import GAUGES, PREFIX, Family, Sample, Series
from shardwatch.outputs.series_cap import Selection, drop_tables, room_for_tables, select, thin_out
from shardwatch.outputs.size_series import TABLES, TOTALS, size_samples
from shardwatch.snapshot import Snapshot

__all__ = ["FAMILIES", "ClusterMetrics", "Family", "Section", "Series", "section"]

for _module in pkgutil.iter_modules(outputs.__path__):
    if _module.name.endswith("_gauges"):
        importlib.import_module(f"{outputs.__name__}.{_module.name}")
GAUGES.sort(key=lambda gauge: gauge.name)  # whichever module was imported first

_SAMPLES_AT_A_TIME = 256
_OF_EVERY_POLL = [gauge for gauge in GAUGES if gauge.name in ("poll_timestamp_seconds", "poll_duration_seconds")]

FAMILIES: Mapping[str, Family] = {
    **{gauge.name: Family(gauge.help, gauge.labels) for gauge in GAUGES},
    **{check.metric: Family(" ".join((check.judge.__doc__ or "").split())) for check in CATALOGUE if check.judge},
    **finding_series.FAMILIES,
    **event_series.FAMILIES,
    "dropped_series": Family("Series that are left out to stay under max_series."),
    **{name: Family(help) for name, help in (TOTALS | TABLES).items()},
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

    def __init__(self, external_url: str = "") -> None:
        self._findings = finding_series.FindingSeries(external_url)
        self._events = event_series.EventSeries()
        self._last: tuple[Snapshot, dict[str, Section]] | None = None
        self._finding_sections: tuple[object, dict[str, Section]] = (None, {})
        self._written: dict[str, tuple[list[Sample], Section]] = {}
        self._selected: tuple[object, Selection] = (None, Selection(frozenset()))
        self._sizes: tuple[object, dict[str, Section]] = (None, {})

    def render(self, snapshot: Snapshot) -> dict[str, Section]:
        if self._last and _brought_no_news(snapshot, self._last[0]) and not self._events.any_expired(snapshot.taken):
            sections = self._last[1].copy()
            for gauge in _OF_EVERY_POLL:
                sections[gauge.name] = _with_values(sections[gauge.name], gauge.sample(snapshot))
        else:
            sections = self._render_all(snapshot)
        self._last = snapshot, sections
        return sections

    def _render_all(self, snapshot: Snapshot) -> dict[str, Section]:
        cluster, diagnosis = snapshot.cluster, snapshot.diagnosis
        samples: dict[str, list[Sample]] = {
            **{gauge.name: list(gauge.sample(snapshot)) for gauge in GAUGES if gauge.always or not cluster.failure},
            **{metric: [*values] for metric, values in diagnosis.values.items()},
            "check_unknown": finding_series.unknown_samples(snapshot),
            "check_passed": list(finding_series.passed_samples(snapshot)),
            "event_timestamp_seconds": self._events.samples(snapshot),
        }
        dropped = thin_out(snapshot, samples)
        tiers = () if cluster.failure else cluster.tiers
        kept, complete, dropped_size_series = self._choose_tables(snapshot, tiers, samples)
        if not complete:
            dropped += dropped_size_series + drop_tables(snapshot, samples, kept)
        samples["dropped_series"] = [(Subject(), dropped)]
        sections = self._write(snapshot, samples) | self._write_findings(snapshot)
        sections |= self._write_sizes(snapshot.name, tiers, kept)
        return {name: section for name, section in sections.items() if section.body}

    def _choose_tables(
        self, snapshot: Snapshot, tiers: Sequence[Tier], samples: Mapping[str, list[Sample]]
    ) -> Selection:
        findings = snapshot.open_findings
        blamed = {Subject(each.subject.tier, table=each.labels["table"]) for each in findings if "table" in each.labels}
        if (basis := ([(tier.sizes, tier.tables) for tier in tiers], blamed)) != self._selected[0]:
            self._selected = basis, select(tiers, blamed, room_for_tables(snapshot, samples))
        return self._selected[1]

    def _write(self, snapshot: Snapshot, samples: Mapping[str, list[Sample]]) -> dict[str, Section]:
        written = {}
        for name, current in samples.items():
            old = self._written.get(name)
            if old and old[0] == current:
                written[name] = old
            elif old and _series_of(old[0]) == _series_of(current):
                written[name] = current, _with_values(old[1], current)
            else:
                written[name] = current, _section_of(snapshot.name, name, current)
        self._written = written
        return {name: section for name, (_, section) in written.items()}

    def _write_findings(self, snapshot: Snapshot) -> dict[str, Section]:
        if (series := self._findings.render(snapshot)) != self._finding_sections[0]:
            sections = {name: section(name, FAMILIES[name].help, each) for name, each in series.items() if each}
            self._finding_sections = series, sections
        return self._finding_sections[1]

    def _write_sizes(self, cluster: str, tiers: Sequence[Tier], kept: frozenset[Subject]) -> dict[str, Section]:
        """These are most of the page, so their samples are neither built nor kept to see whether they changed."""
        if (basis := ([tier.sizes for tier in tiers], kept)) != self._sizes[0]:
            self._sizes = basis, {name: _section_of(cluster, name, each) for name, each in size_samples(tiers, kept)}
        return self._sizes[1]


def _brought_no_news(snapshot: Snapshot, last: Snapshot) -> bool:
    """Such a poll hands on the last snapshot's own parts, with new times."""
    same_findings = snapshot.open_findings is last.open_findings
    return snapshot.diagnosis is last.diagnosis and same_findings and not snapshot.events


def _section_of(cluster: str, name: str, samples: Iterable[Sample]) -> Section:
    return section(name, FAMILIES[name].help, _labelled(cluster, name, samples))


def _series_of(samples: Iterable[Sample]) -> list[tuple[object, ...]]:
    return [(sample[0], sample[2:]) for sample in samples if _is_known(sample[1])]


def _with_values(written: Section, samples: Iterable[Sample]) -> Section:
    """The same series with new values. Writing out their labels again would take most of a poll's time."""
    values = (floatToGoString(sample[1]).encode() for sample in samples if _is_known(sample[1]))  # type: ignore[no-untyped-call]
    series = (line.rpartition(b" ")[0] for line in written.body.split(b"\n")[:-1])
    return Section(written.header, b"".join(b"%s %s\n" % pair for pair in zip(series, values, strict=True)))


def _is_known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _labelled(cluster: str, name: str, samples: Iterable[Sample]) -> Iterator[Series]:
    extra = FAMILIES[name].labels
    for subject, value, *more in samples:
        if _is_known(value):
            labels = subject.labels
            labels["cluster_name"] = cluster
            if more:
                labels.update(zip(extra, more, strict=True))
            yield labels, value
