"""What a system gives the audit: a plan of its tables, and a way to count one page of them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, NamedTuple, Protocol

import msgspec

from shardwatch.errors import UsageError
from shardwatch.model import Cluster
from shardwatch.transports import Network

Range = tuple[int, int]  # the first position and the last

_READS_THAT_PROVE = 3
_SECONDS_BETWEEN_READS = 0.05


class CannotJudge(UsageError):
    """The state of the cluster would make any result untrue."""


class Uncountable(Exception):
    """No page of this table will ever be counted. The text says why, and what to do."""


class Aspect(StrEnum):
    """What an audit looks for beside misplaced rows. Each value is a key of its JSON."""

    BUCKET_ID = "wrong_bucket_rows"
    TWINS = "twins"
    COPIES = "differing_copies"


class TableState(msgspec.Struct, frozen=True):
    """What the servers tell without a count. Two states that differ prove a write."""

    rows: dict[str, int] | None = None  # by replicaset, where the servers know it exactly
    mark: str = ""


@dataclass(frozen=True)
class AuditedTable:
    name: str
    tier: str
    engine: str
    version: str  # tells it from a namesake that was made, altered or emptied later
    extents: Sequence[Range]  # its positions: buckets, or the disk blocks of each shard
    buckets: Mapping[str, int]  # that each replicaset owns
    page_rows: int  # that one query should count, unless the user says otherwise
    state: TableState = field(default_factory=TableState)
    expected_rows: float = 0  # for the time to go
    problem: str = ""  # why it cannot be counted
    is_reference: bool = False  # every node has a full copy, so there is nothing to place


class Page(NamedTuple):
    table: str
    first: int
    last: int
    rows: int  # that it is meant to hold

    @property
    def width(self) -> int:
        return self.last - self.first + 1


class PageCount(msgspec.Struct, array_like=True):
    """Checkpoints store it, so a new field goes last and has a default."""

    table: str
    first: int
    last: int
    rows: dict[str, int] = {}  # by the replicaset that stores them
    misplaced: dict[str, int] = {}
    heaviest: list[tuple[int, int]] = []  # bucket, rows
    faulty_shards: list[int] = []  # on PostgreSQL, by their place in the table
    wrong_bucket_rows: int = 0
    twins: int = 0
    differing_copies: list[str] = []  # the instances whose copy differs
    unchecked: dict[Aspect, str] = {}  # why


class Step(NamedTuple):
    """Advice: what to do, and its commands."""

    text: str
    commands: Sequence[str] = ()


class PageReader(Protocol):
    async def count(self, network: Network, page: Page, turn: int) -> PageCount:
        """Where several servers can answer, `turn` picks one. Raises `Uncountable` or a `RequestError`."""

    def owner(self, table: AuditedTable, bucket: int) -> str:
        """The replicaset that owns one of a page's heaviest buckets."""

    def repair_sql(self, table: str, faulty_shards: Collection[int]) -> list[Step]:
        """Nothing where `shardwatch repair` does the work."""


@dataclass(frozen=True)
class Plan:
    """One moment of a cluster. An audit takes one before it counts and one after, and compares them."""

    tables: Sequence[AuditedTable]
    reader: PageReader
    aspects: Collection[Aspect]  # those that can go wrong on this system
    instances: Sequence[str]  # by their own ids
    placement: object  # anything that JSON can hold, and that changes when a bucket moves
    log_position: str = ""  # changes with every write to the cluster; empty if it is not known
    # Where a count skips an offline replicaset: its online members, each as "uuid/incarnation".
    incarnations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    why_no_lua: str = ""  # where Lua would have seen more


class Auditor(Protocol):
    """Made with `(settings, network)`."""

    needs_router: ClassVar[bool]  # it learns the owners from a router, so one must have a current map

    async def plan(self, cluster: Cluster, wanted: Callable[[str], bool]) -> Plan:
        """`cluster` lists only the routers whose map is current. Raises `CannotJudge` or a `RequestError`."""


async def differing_copies(
    digests: Mapping[str, Hashable], read_again: Callable[[], Awaitable[Mapping[str, Hashable]]]
) -> list[str] | None:
    """The copies that differ from the first one. None if writes keep that from being proved.

    Copies are not read at one instant, so a difference counts only if every copy reads the same again and again.
    """
    latest = digests
    for _ in range(_READS_THAT_PROVE - 1):
        if len(set(latest.values())) == 1 or latest != digests:
            break
        await asyncio.sleep(_SECONDS_BETWEEN_READS)
        latest = await read_again()
    reference = next(iter(latest.values()))
    differing = [name for name, digest in latest.items() if digest != reference]
    return None if differing and latest != digests else differing
