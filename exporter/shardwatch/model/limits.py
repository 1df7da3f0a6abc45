"""What makes a running SQL server turn requests away: connections, locks, and numbers that run out."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Connections(NamedTuple):
    """The fullest of the limits on connections."""

    used: int
    limit: int
    kind: Literal["server", "database", "role"] = "server"
    name: str = ""  # of that database or role

    @property
    def ratio(self) -> float:
        return self.used / self.limit if self.limit else 1.0


class LockHolder(NamedTuple):
    """The session at the head of a queue: it holds a lock, and waits for none."""

    pid: int  # 0 for a prepared transaction
    state: str  # such as "idle in transaction"
    application: str
    started: str  # when its transaction began, which tells it from a later one with the same pid


class LockQueue(NamedTuple):
    holder: LockHolder
    waiting: int  # sessions behind it, directly or not
    seconds: float  # for which it has kept sessions waiting
    table: str = ""  # empty if the locks are on rows
    stops_table: bool = False  # plain reads or writes of the table wait


class Sessions(NamedTuple):
    connections: Connections | None = None
    refuses_connections: bool = False  # it has told us that it has none to spare
    lock_queues: tuple[LockQueue, ...] | None = None
    failure: str = ""  # the error, if it fails even our simplest queries through a fault of its own


class IdSpace(NamedTuple):
    """Transaction or multixact ids, in the database that was frozen longest ago."""

    kind: Literal["transaction", "multixact"]
    database: str
    used: float
    left: float  # until the server refuses to assign another
    held_by: str = ""  # a phrase for what keeps vacuum from freeing them, if anything does


class Sequence(NamedTuple):
    name: str
    used_ratio: float
    left: float  # values


class LastPartition(NamedTuple):
    """Where the partitions of a table that is partitioned by time end."""

    table: str
    seconds_left: float  # 0 if none holds the present
    width: float  # seconds that its latest partition spans
    lapsed_seconds: float = 0.0  # since that one ended; 0 if it has not, even if the present falls into a gap


@dataclass(frozen=True, slots=True)
class Limits:
    """Of a primary. Each is None if it could not be read."""

    ids: tuple[IdSpace, ...] | None = None
    sequences: tuple[Sequence, ...] | None = None  # the fullest first
    unreadable_sequences: int = 0
    partitions: tuple[LastPartition, ...] | None = None
