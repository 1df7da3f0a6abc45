"""One server process: what the cluster declares about it, and what we observe."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from shardwatch.model.data import Buckets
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


class Load(NamedTuple):
    """Counters of work done as a storage, since the instance started."""

    at: float
    requests: float
    writes: float | None = None  # among the requests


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
    silence: str = ""  # why it is not reachable
    confirmed_down: bool = False  # another instance cannot reach it either
    declared: State | None = None
    target: State | None = None
    clean_stop: bool = False  # it is down because it was asked to stop
    version: str = ""
    uptime: float | None = None
    read_only: bool | None = None
    raft: Raft | None = None
    can_vote: bool = False
    voter: bool | None = None
    buckets: Buckets | None = None
    bucket_count: int | None = None  # as configured on this instance
    broken_links: int | None = None  # replication links to its peers, in either direction
    lag: Lag | None = None  # None on a master
    memory: Memory | None = None
    load: Load | None = None
    recovery: Recovery | None = None
    metrics_url: str = ""

    @property
    def name(self) -> str:
        return self.subject.instance_name

    @property
    def down(self) -> bool:
        return self.declared is State.OFFLINE or (not self.reachable and self.confirmed_down)
