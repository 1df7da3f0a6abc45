"""Buckets, and the rows in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Buckets(NamedTuple):
    """What one storage holds, by state. A bucket is the unit of placement: a bucket, a shard or a partition."""

    active: int = 0
    pinned: int = 0
    sending: int = 0  # includes those sent but not yet confirmed
    receiving: int = 0
    garbage: int = 0
    digest: int | None = None  # of the owned ids, where they can be read

    @property
    def owned(self) -> int:
        return self.active + self.pinned

    @property
    def in_transit(self) -> int:
        return self.sending + self.receiving


@dataclass(frozen=True, slots=True)
class Census:
    """Faulty buckets by name, from a system that lists them. Buckets in transit are already ruled out."""

    lost: tuple[str, ...] | None = ()
    doubled: tuple[str, ...] | None = ()
    stray: tuple[str, ...] | None = ()  # a second copy that nothing is routed to
    unwritable: tuple[str, ...] | None = None  # those in transit, which take no writes until the move ends
    lost_rows_on: tuple[str, ...] = ()  # the replicasets that still have rows of the lost ones
    doubled_on: tuple[str, ...] = ()  # the replicasets that own the doubled ones
    can_find_strays: bool = True


class Rebalancer(NamedTuple):
    """What the cluster says of its rebalancer. Each text is a phrase, or empty if there is nothing to say."""

    off: str = ""  # why it is not meant to run, such as "it is paused for a DROP TABLE"
    obstacle: str = ""  # what holds it up, such as "the master of s1 is waiting for a replica"
    rest_seconds: float = 0.0  # that it may sleep before it notices new work


@dataclass(frozen=True, slots=True)
class Routes:
    """One router's map of one tier."""

    router: str
    counts: Mapping[str, int] | None  # buckets by replicaset
    digest: int | None = None  # of the whole map, where it can be read: equal counts can hide swapped buckets
    why: str = ""  # why counts is None
    failing: bool = False  # `why` also fails its clients' requests, through no fault of the storages
    cause: str = ""  # a word or two for why it is failing; the system's remedy is "RouterFailing:<cause>"
    down: bool | None = False  # it does not run; None if it does not answer us, and may be serving its clients
    on_demand: bool = False  # it corrects its map only when a request needs that, so an old map is no fault
    bucket_count: int | None = None  # as configured for this tier


@dataclass(frozen=True, slots=True)
class Table:
    """A sharded table. Global, reference and temporary ones are not in the model."""

    name: str
    engine: str = ""
    unique_key: bool = False  # no two rows share a sharding key, so rows fall into buckets like fair coins
    estimated: bool = False  # its sizes are too rough to judge skew by
    has_shard_index: bool = True

    @property
    def never_has_exact_sizes(self) -> bool:
        return self.estimated or self.engine == "vinyl"


class TableSizes(NamedTuple):
    """One table's figures, each in the order of `Sizes.replicasets`."""

    table: Table
    rows: tuple[float | None, ...]
    data_bytes: tuple[float | None, ...]  # what skew is judged on
    total_bytes: tuple[float | None, ...]  # with indexes
    buckets: tuple[int, ...] | None = None  # its own placement, if it does not follow the tier's
    misplaced: tuple[float | None, ...] | None = None  # rows found in buckets that are not there: exact, or at least

    @property
    def figures(self) -> tuple[tuple[float | None, ...], ...]:
        return self.rows, self.data_bytes, self.total_bytes


@dataclass(frozen=True, eq=False)
class Sizes:
    """A tier's masters, read together. Keep the same object until the next read: results are cached by identity."""

    at: float
    replicasets: tuple[str, ...]  # those that could be read
    buckets: tuple[int | None, ...]  # what each owned at the time
    tables: tuple[TableSizes, ...]
    settled: bool = True  # false if buckets were moving or awaited collection, when rows count twice
    read_within: float = 0.0  # seconds between the reads of the first master and the last

    @cached_property
    def totals(self) -> Mapping[str, tuple[float | None, ...]]:
        """`TableSizes.figures` of each replicaset, summed over the tables that are known there. None if none is."""
        if not self.tables:
            return dict.fromkeys(self.replicasets, (0, 0, 0))
        by_figure = zip(*(table.figures for table in self.tables), strict=True)
        sums = [list(map(_known_sum, zip(*tables, strict=True))) for tables in by_figure]
        return dict(zip(self.replicasets, zip(*sums, strict=True), strict=True))


def _known_sum(figures: tuple[float | None, ...]) -> float | None:
    total = sum(filter(None, figures))
    return total if total or figures.count(None) < len(figures) else None
