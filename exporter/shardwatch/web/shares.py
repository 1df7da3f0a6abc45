"""A tier as rows of bars: what each replicaset has, against its fair share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from shardwatch.checks import Check, Severity
from shardwatch.checks.finding import Finding
from shardwatch.model import Cluster, Replicaset, Subject, Tier
from shardwatch.outputs.report import Json

State = Literal["critical", "warning", "info", "ok"]

FEW = 12  # replicasets that fit on a screen; a larger tier gets a map, and shows this many rows first
MOST_FAULTY_SHOWN = 50


class Column(NamedTuple):
    key: str  # in the report of a replicaset
    title: str
    unit: str


_LOAD = "requests_per_second"
COLUMNS = (
    Column("buckets", "Buckets", "count"),
    Column("rows", "Rows", "count"),
    Column("data_bytes", "Data", "bytes"),  # without indexes, as in the findings on skew
    Column(_LOAD, "Requests/s", "number"),
)


class Bar(NamedTuple):
    value: float
    fair: float | None
    scale: float  # the value of a full bar in its column

    @property
    def deviation(self) -> float | None:
        return self.value / self.fair - 1 if self.fair else None

    def width(self, value: float) -> float:
        return round(100 * value / self.scale, 1) if self.scale else 0


@dataclass(frozen=True)
class Row:
    model: Replicaset
    replicaset: Json
    bars: tuple[Bar | None, ...]  # by column
    findings: Sequence[Finding]  # that name it, the most urgent first

    @cached_property
    def state(self) -> State:
        severities = {finding.check.severity for finding in self.findings}
        if self.model.offline or Severity.CRITICAL in severities:
            return "critical"
        if Severity.WARNING in severities or any(each["state"] != "up" for each in self.replicaset["instances"]):
            return "warning"
        return "info" if severities else "ok"

    @property
    def faulty(self) -> bool:
        return self.state in ("critical", "warning")

    @property
    def checks(self) -> list[Check]:
        return list({finding.check.key: finding.check for finding in self.findings}.values())

    @property
    def urgency(self) -> tuple[bool, bool, bool, float]:
        """Load is left out: it is noisy, and would shuffle the rows at every refresh."""
        held = (bar for column, bar in zip(COLUMNS, self.bars, strict=True) if bar and column.key != _LOAD)
        furthest = max((float(bar.value > 0) if bar.fair == 0 else abs(bar.deviation or 0) for bar in held), default=0)
        if self.model.weight == 0:
            furthest = max(furthest, 1)
        return self.state == "critical", self.state == "warning", self.state == "info", furthest


class Split(NamedTuple):
    first: list[Row]
    more_faulty: list[Row]
    others: list[Row]  # none of them has a fault


@dataclass(frozen=True)
class TierView:
    model: Tier
    rows: list[Row]
    shown: tuple[bool, ...]  # by column: whether anything is known in it
    sizes_age: float | None

    @property
    def large(self) -> bool:
        return len(self.rows) > FEW

    def split(self) -> Split:
        if not self.large:
            return Split(self.rows, [], [])
        ranked = sorted(self.rows, key=lambda row: row.urgency, reverse=True)
        faulty = sum(row.faulty for row in ranked)
        first = min(max(FEW, faulty), MOST_FAULTY_SHOWN)
        others = {row.model.name for row in ranked[max(first, faulty) :]}
        return Split(ranked[:first], ranked[first:faulty], [row for row in self.rows if row.model.name in others])


def tier_view(cluster: Cluster, tier: Tier, report: Json, named: Mapping[Subject, Sequence[Finding]]) -> TierView:
    columns = [_bars(report, column.key, cluster.busy_rate) for column in COLUMNS]
    rows = [
        Row(replicaset, its_report, tuple(bars), named.get(replicaset.subject, ()))
        for replicaset, its_report, *bars in zip(tier.replicasets, report["replicasets"], *columns, strict=True)
    ]
    sizes_age = max(cluster.at - tier.sizes.at, 0) if tier.sizes else None
    return TierView(tier, rows, tuple(any(column) for column in columns), sizes_age)


def bars_among_known(values: Sequence[float | None], shares: Sequence[float | None]) -> list[Bar | None]:
    return _scaled(values, _fair_among_known(values, shares))


def _bars(tier: Json, key: str, busy_rate: float) -> list[Bar | None]:
    replicasets = tier["replicasets"]
    stores = not (key == "buckets" and tier["bucket_count"] == 0)
    values = [each[key] if stores and each["purpose"] == "storage" else None for each in replicasets]
    shares = [each["fair_share"] for each in replicasets]
    fair: list[float | None]
    if key == _LOAD and sum(filter(None, values)) < busy_rate:
        fair = [None] * len(values)  # a few requests more on an idle tier are no skew
    elif key != "buckets":
        fair = _fair_among_known(values, shares)
    elif any(each["target_buckets"] is not None for each in replicasets):
        fair = [each["target_buckets"] for each in replicasets]
    else:
        fair = [
            share * tier["bucket_count"] if share is not None and tier["bucket_count"] else None for share in shares
        ]
    return _scaled(values, fair)


def _scaled(values: Sequence[float | None], fair: Sequence[float | None]) -> list[Bar | None]:
    scale = max(filter(None, (*values, *fair)), default=0)
    return [None if value is None else Bar(value, due, scale) for value, due in zip(values, fair, strict=True)]


def _fair_among_known(values: Sequence[float | None], shares: Sequence[float | None]) -> list[float | None]:
    """What could not be read is left out of the total, so that it makes no other replicaset look too full."""
    known = [
        (value, share) for value, share in zip(values, shares, strict=True) if value is not None and share is not None
    ]
    total, whole = sum(value for value, _ in known), sum(share for _, share in known)
    if len(known) < 2 or not whole or not total:
        return [None] * len(values)
    return [None if share is None else total * share / whole for share in shares]
