"""One server process: what the cluster declares about it, and what we observe."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from shardwatch.model.data import Buckets
from shardwatch.model.limits import Limits, Sessions
from shardwatch.model.recovery import Recovery


class Subject(NamedTuple):
    """What a number is about. The fields are label names; empty ones are left out."""

    tier: str = ""
    replicaset: str = ""
    instance_name: str = ""
    table: str = ""

    @property
    def labels(self) -> dict[str, str]:
        return {name: value for name, value in zip(self._fields, self, strict=True) if value}


class State(StrEnum):
    ONLINE = "online"
    OFFLINE = "offline"
    EXPELLED = "expelled"  # only as a target: expelled instances are not in the model


def is_dropped_by_routers(declared: State | None, target: State | None) -> bool:
    """Picodata routes to a member unless it is meant to be offline, or is expelled while it is offline."""
    return target is State.OFFLINE or (declared is State.OFFLINE and target is State.EXPELLED)


class RaftRole(StrEnum):
    LEADER = "leader"
    FOLLOWER = "follower"
    CANDIDATE = "candidate"


class Raft(NamedTuple):
    """What an instance says of itself."""

    role: RaftRole
    leader: str | None  # the name of the leader that it knows
    term: int | None = None
    applied: int | None = None
    committed: int | None = None
    at: float = 0.0  # when the indexes were read


class Memory(NamedTuple):
    quota: float
    quota_used: float  # claimed by the arena, and never given back
    arena_used: float
    items_used: float | None = None  # by rows, of `items_size`
    items_size: float | None = None  # the slabs given to rows, each of which serves rows of one size only


class Load(NamedTuple):
    """Counters of work done as a storage, since the instance started."""

    at: float
    requests: float
    writes: float | None = None  # among the requests
    in_progress: float | None = None  # requests that it has been sent and has yet to answer


class Requests(NamedTuple):
    """Counters of the requests that an instance has answered since it started. None where it keeps no such counter."""

    at: float
    answered: float  # with a result or an error
    failed: float | None = None  # for any cause, the application's own mistakes too
    seconds: float | None = None  # spent on all of them


class Writes(NamedTuple):
    """Counters of a master's writes since it started. Errors without progress mean that it refuses them."""

    at: float
    attempted: float  # whether they succeeded or not
    errors: float  # raised by its storage, for any cause
    progress: float  # its own position in its log, which only a write that succeeds moves


class WriteRefusal(NamedTuple):
    """A master's own word that it takes no writes."""

    reason: str  # a word or two, such as "read_only_setting"; the system's remedy is "WritesRefused:<reason>"
    detail: str  # a phrase that follows "because", such as "default_transaction_read_only is on"


class WriteQuorum(NamedTuple):
    """A master's synchronous writes. Both counts include the master."""

    needed: int
    connected: int


class Lag(NamedTuple):
    """How far a replica is behind its master."""

    seconds: float
    backlog: float  # changes or bytes left to apply; with none, `seconds` is a leftover and means nothing


@dataclass(frozen=True, slots=True)
class Instance:
    subject: Subject
    reachable: bool | None  # None if it has no address to call, and is known only through its peers
    address: str = ""  # host:port, as we call it
    host: str = ""  # as the cluster advertises it
    unreachable_reason: str = ""
    port_closed: bool = False  # our connection was refused: unlike silence, evidence that it is not running
    own_trouble: bool = False  # we could not ask, through no fault of the server
    probe_seconds: float | None = None  # how long our cheapest request of this poll took, without the login
    confirmed_down: bool = False  # another instance cannot reach it either
    declared: State | None = None
    target: State | None = None
    clean_stop: bool = False  # it is down because it was asked to stop
    uuid: str = ""
    failure_domain: str = ""  # such as "DC=A,RACK=2"
    version: str = ""
    uptime: float | None = None  # at `Cluster.at`; a restart shows as a drop
    incarnation: int | None = None  # how often it has come online, where the cluster counts that
    read_only: bool | None = None
    raft: Raft | None = None
    can_vote: bool = False
    voter: bool | None = None
    buckets: Buckets | None = None
    bucket_count: int | None = None  # as configured on this instance
    broken_links: int | None = None  # replication links to its peers, in either direction
    broken_peers: frozenset[str] | None = None  # the members that those links lead to, where that shows
    lag: Lag | None = None  # None on a master
    memory: Memory | None = None
    system_memory: Memory | None = None  # a separate quota for the system's own tables
    load: Load | None = None
    requests: Requests | None = None
    writes: Writes | None = None  # None on a replica
    write_refusal: WriteRefusal | None = None
    write_quorum: WriteQuorum | None = None  # None unless it is a master with synchronous tables
    recovery: Recovery | None = None
    backup_age: float | None = None  # on a master, in a system that backs up the whole cluster at once
    sessions: Sessions | None = None
    limits: Limits | None = None  # None on a standby
    config_trouble: str | None = None  # a phrase if it could not apply its config; None if it does not tell
    metrics_url: str = ""

    @property
    def name(self) -> str:
        return self.subject.instance_name

    @property
    def dropped_by_routers(self) -> bool:
        return is_dropped_by_routers(self.declared, self.target)

    @property
    def down(self) -> bool:
        return self.declared is State.OFFLINE or (not self.reachable and self.confirmed_down)
