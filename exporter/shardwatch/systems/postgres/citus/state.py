"""What is known of one Citus database."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Census, Gap
from shardwatch.model.drift import Drift
from shardwatch.systems.postgres.citus.activity import Activity
from shardwatch.systems.postgres.citus.balance import Balance
from shardwatch.systems.postgres.citus.contents import UNCOUNTED, Bucket
from shardwatch.systems.postgres.citus.nodes import Local, Registration
from shardwatch.systems.postgres.citus.shard_map import ShardMap
from shardwatch.systems.postgres.tables.setup import Setups
from shardwatch.systems.postgres.tables.sizes import Piece


class Metadata(NamedTuple):
    """The small catalogues of the node whose map we go by: the coordinator, or a worker while that is down."""

    at: Endpoint
    local: Local
    nodes: tuple[Registration, ...]
    activity: Activity | None  # None on a worker, whose tables of jobs are empty

    @property
    def is_the_coordinator_s(self) -> bool:
        return self.local.group_id == 0


@dataclass(frozen=True, eq=False)
class Shards:
    """The map, and what the primaries held when it was read."""

    at: float
    shard_map: ShardMap | None = None  # None if it could not be read
    read: frozenset[str] = frozenset()  # the groups whose tables were
    pieces: tuple[Piece, ...] = ()
    buckets: tuple[Bucket, ...] = ()
    incoming: Mapping[str, int] = field(default_factory=dict)  # buckets, by group
    census: Census = UNCOUNTED
    balance: Balance = Balance()  # noqa: RUF009, a tuple never changes
    growth: int = 0  # counts the times that a copy in progress was seen to have grown
    gaps: tuple[Gap, ...] = ()
    ok: bool = False

    @cached_property
    def owned(self) -> Counter[str]:
        """Buckets, by group."""
        return Counter(bucket.group for bucket in self.buckets)


class DatabaseState(NamedTuple):
    name: str  # empty for the usual database
    primaries: Mapping[str, Registration]  # the rows that it routes by, by group
    activity: Activity
    shards: Shards
    stale_maps: Mapping[str, bool | None]  # by worker group: its map differs from the coordinator's; None if unknown
    schema: Drift
    config: Drift
    setups: Setups
    has_secondaries: bool

    @property
    def prefix(self) -> str:
        return table_prefix(self.name)


def table_prefix(database: str) -> str:
    """Of the labels of its tables."""
    return f"{database}/" if database else ""
