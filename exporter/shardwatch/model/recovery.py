"""What stands between a server and lost commits."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    """What should become of a prepared transaction."""

    COMMIT = "commit"
    ROLLBACK = "rollback"  # unless it is still running
    UNKNOWN = "unknown"  # the cluster began it, but its decision cannot be read
    FOREIGN = "foreign"  # an application began it, and the cluster will never end it


class StaleMetadata(StrEnum):
    """How a node and the coordinator's map disagree."""

    UNSYNCED = "unsynced"  # the coordinator marks it so
    MAP = "map"  # its copy of the shard map differs
    PRIMARY = "primary"  # it was promoted, and the map still names the former primary


class Prepared(NamedTuple):
    """A transaction between the two phases of its commit."""

    gid: str  # whatever text its author chose
    database: str
    age: float
    transaction: str  # the same for all the parts of one distributed transaction
    verdict: Verdict = Verdict.FOREIGN
    origin: str = ""  # the instance that holds the decision


class Slot(NamedTuple):
    name: str
    active: bool
    retained_bytes: float
    growing: bool | None = False  # it has gained WAL while inactive; None if it is too soon to tell


class Archive(NamedTuple):
    backlog: int  # WAL files that wait
    oldest: float  # seconds that the first of them has waited
    since_success: float | None  # None if nothing was ever archived


class Loss(NamedTuple):
    """The WAL that even the best standby lacks, and the age of its oldest part."""

    bytes: float
    seconds: float


@dataclass(frozen=True, slots=True)
class Recovery:
    """Prepared transactions, synchronous standbys, slots and the archive of one server."""

    prepared: tuple[Prepared, ...] | None = ()
    sync_wanted: int = 0  # standbys that must confirm each commit
    sync_present: int | None = 0
    waiting_commits: int | None = None
    slots: tuple[Slot, ...] | None = ()
    archiving: bool = False
    archive: Archive | None = None
    failover_loss: Loss | None = None  # None on a standby, and on a primary that has none
    stale_metadata: StaleMetadata | None = None
    metadata_compared: bool = True
