"""A tier as rows of bars: what each replicaset has, against its fair share."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shardwatch.checks import Severity
from shardwatch.checks.diagnosis import Finding
from shardwatch.outputs.report import Json

State = Literal["critical", "warning", "ok"]

FEW = 12  # replicasets that fit on a screen; a larger tier gets a map, and shows this many rows first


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
    anchor: str
    replicaset: Json
    bars: tuple[Bar | None, ...]  # by column
    state: State

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        """Load is left out: it is noisy, and would shuffle the rows at every refresh."""
        held = (bar for column, bar in zip(COLUMNS, self.bars, strict=True) if bar and column.key != _LOAD)
        furthest = max((float(bar.value > 0) if bar.fair == 0 else abs(bar.deviation or 0) for bar in held), default=0)
        if self.replicaset["weight"] == 0:
            furthest = max(furthest, 1)
        return self.state == "critical", self.state == "warning", furthest


@dataclass(frozen=True)
class TierView:
    tier: Json
    rows: list[Row]
    shown: tuple[bool, ...]  # by column: whether anything is known in it

    @property
    def large(self) -> bool:
        return len(self.rows) > FEW

    def split(self) -> tuple[list[Row], list[Row]]:
        """The rows to look at first, and the others in their own order."""
        if not self.large:
            return self.rows, []
        first = sorted(self.rows, key=lambda row: row.urgency, reverse=True)[:FEW]
        anchors = {row.anchor for row in first}
        return first, [row for row in self.rows if row.anchor not in anchors]


def tier_view(number: int, tier: Json, findings: Sequence[Finding], busy_rate: float) -> TierView:
    blamed = {(each.subject.replicaset, each.check.severity) for each in findings if each.subject.tier == tier["name"]}
    replicasets = tier["replicasets"]
    columns = [_bars(tier, column.key, busy_rate) for column in COLUMNS]
    rows = [
        Row(f"replicaset-{number}-{index}", replicaset, bars, _state(replicaset, blamed))
        for index, (replicaset, bars) in enumerate(zip(replicasets, zip(*columns, strict=True), strict=True))
    ]
    return TierView(tier, rows, tuple(any(column) for column in columns))


def _state(replicaset: Json, blamed: Container[tuple[str, Severity]]) -> State:
    if replicaset["offline"] or (replicaset["name"], Severity.CRITICAL) in blamed:
        return "critical"
    whole = all(member["state"] == "up" for member in replicaset["instances"])
    return "ok" if whole and (replicaset["name"], Severity.WARNING) not in blamed else "warning"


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
