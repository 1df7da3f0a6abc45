"""What stands between a server and lost commits."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    """What should become of a prepared transaction."""

    COMMIT = "commit"
    ROLLBACK = "rollback"
    IN_PROGRESS = "in_progress"  # the session that began it runs, and has not decided yet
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
    stalled: bool | None = False  # nothing moves it forward; None if it is too soon to tell
    lost: bool = False  # the WAL that its reader needs has been removed
    logical: bool = False


class Archive(NamedTuple):
    backlog: int  # WAL files that wait
    oldest: float  # seconds that the first of them has waited
    since_success: float | None  # None if nothing was ever archived
    restorable_age: float | None = None  # at most this many seconds of commits are missing from the archive
    backup_age: float | None = None  # of the last base backup that was taken from this server


class Loss(NamedTuple):
    """The WAL that even the best standby lacks, and the age of its oldest part."""

    bytes: float
    seconds: float
    may_be_older: bool = False  # some of it was there before we first looked


class StatisticsReset(NamedTuple):
    """What tells whether a database's counters were reset on purpose, or lost in a crash."""

    time: float | None = None  # of the last reset
    run: str = ""  # changes when the server starts or recovers from a crash
    crash_sets_time: bool = False  # as it does before PostgreSQL 15; since then, a crash clears it


@dataclass(frozen=True, slots=True)
class Recovery:
    """Prepared transactions, synchronous standbys, slots and the archive of one server."""

    prepared: tuple[Prepared, ...] | None = ()
    max_prepared: int | None = None
    sync_wanted: int = 0  # standbys that must confirm each commit
    sync_present: int | None = 0
    waiting_commits: int | None = None
    commit_wait: float = 0.0  # seconds for which we have seen the same commit wait for standbys
    checksum_failures: int | None = None  # None without checksums
    statistics_reset: StatisticsReset | None = None
    slots: tuple[Slot, ...] | None = ()
    archiving: bool = False
    archive: Archive | None = None
    failover_loss: Loss | None = None  # None on a standby, and on a primary that has none
    stale_metadata: StaleMetadata | None = None
    metadata_compared: bool = True


class Standby(NamedTuple):
    """A member that is not the primary, as one that could take over."""

    name: str  # of its instance
    streaming: bool
    synchronous: bool  # it confirms commits, or would as soon as another that does is gone
    unflushed_bytes: float | None  # the primary's WAL that it lacks; None if that cannot be told
    can_take_over: bool  # it is not delayed on purpose, and the cluster manager may promote it
    upstream: str = ""  # the instance that feeds it, if it streams
    member_name: str = ""  # as the cluster manager knows it


class Manager(NamedTuple):
    """Patroni, where it runs a replicaset. What only its API tells is None without that."""

    scope: str
    group: int | None = None  # where one scope runs all the groups of a Citus cluster
    paused: bool | None = None
    store_lost: bool | None = None  # it cannot reach etcd, or whichever store holds the leader's lock
    failsafe: bool = False  # so it keeps the leader only while every member answers
    leaderless: bool = False  # by a cause that is not this replicaset's alone
    stopped_on: tuple[str, ...] = ()  # instances that run while their Patroni does not

    @property
    def fails_over(self) -> bool | None:
        if self.paused or self.store_lost or self.stopped_on:
            return False
        return None if self.paused is None else True


@dataclass(frozen=True, slots=True)
class Redundancy:
    """How one replicaset would get over the loss of its primary."""

    standbys: tuple[Standby, ...] = ()
    standbys_wanted: int = 0  # as many as the config says, or else as it has had
    wanted_by_config: bool = False
    sync_wanted: int | None = None  # standbys that must confirm each commit; None without a primary to ask
    was_synchronous: bool = False
    archiving: bool | None = None  # whether its primary archives WAL
    manager: Manager | None = None  # without one, nothing that we know of fails over by itself
    promoted: str = ""  # an instance that takes writes, while they are still routed to another
    clones: tuple[str, ...] = ()  # other replicasets that may be a former primary of this one, or its promoted standby
