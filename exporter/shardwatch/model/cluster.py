"""The whole cluster at one poll, with what we could not see of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from shardwatch.model.instance import Instance, Subject
from shardwatch.model.tier import Replicaset, Tier


class Feature(Enum):
    """What a system has. A check that needs a feature which is absent is neither found nor unknown."""

    RAFT_LOG = auto()  # instances show how much of a shared log they have applied
    OPERATIONS = auto()  # cluster-wide changes can be seen pending
    REPLICATION_FACTOR = auto()  # a replicaset needs a set number of members
    REPLICATION = auto()  # links and lag can be read
    BUCKET_STORAGE = auto()  # each member keeps its own list of buckets and its own bucket count
    ROUTERS = auto()  # routers cache the bucket map
    ROUTER_LINKS = auto()  # routers tell whether they can reach the masters
    TRUSTING_STORAGE = auto()  # a storage takes any row that a router sends, in a bucket of its own or not
    PARTIAL_SCANS = auto()  # a scan skips a replicaset that is declared offline
    SHARD_INDEX = auto()  # a table moves with its buckets only if it has the shard index
    MEMORY_QUOTA = auto()
    RECOVERY = auto()  # prepared transactions, synchronous standbys, slots and archives
    METADATA = auto()  # nodes keep copies of the coordinator's map
    TRANSACTION_MANAGER = auto()
    HANDOVER = auto()  # a master that is asked to stop first hands its role to a replica


class Failure(NamedTuple):
    """Why nothing at all is known of a cluster."""

    reason: str  # a word or two for a label, such as "no_answer", "login_refused" or "bad_reply"
    detail: str
    final: bool = False  # we will not try again with this password
    fix: str = ""  # the next step, where the reason alone does not give it


class Gap(NamedTuple):
    """Something that the operator can fix keeps us from seeing. Not a dead instance, nor what a version lacks."""

    reason: str  # a word or two for a label, such as "grant"
    what: str  # a sentence
    fix: str


class Operation(NamedTuple):
    """A cluster-wide change that has not completed."""

    kind: str  # a word or two for a label, such as "ddl"
    what: str  # a phrase that stays the same while this one change is pending
    failed: bool = False  # it will not complete by waiting


class Part(NamedTuple):
    """The last run of one part of the poll."""

    name: str
    ok: bool
    at: float
    seconds: float


@dataclass(frozen=True, slots=True)
class RaftGroup:
    subject: Subject  # empty if the group spans the cluster
    members: tuple[Instance, ...]
    voters: int  # how many there should be
    quorum: int


@dataclass(frozen=True)
class Cluster:
    at: float  # seconds, on a clock that never goes back
    system: str = "unknown"  # for people; checks never look at it
    features: frozenset[Feature] = frozenset()
    failure: Failure | None = None  # if set, `tiers` is only a memory of who the members were
    tiers: tuple[Tier, ...] = ()
    raft_groups: tuple[RaftGroup, ...] = ()
    operations: tuple[Operation, ...] | None = None
    gaps: tuple[Gap, ...] = ()
    parts: tuple[Part, ...] = ()
    busy_rate: float = 50.0  # the requests a second from which a tier's load is worth judging
    bad_lines: int = 0  # unreadable lines seen on the instances' own metrics pages since the start
    sole_witness: bool = False  # no instance can confirm that a whole replicaset is down, so our word has to do
    transaction_manager_down: bool | None = None
    # What the servers call themselves, such as a cluster's UUID or its shards' system identifiers, with those of
    # members that are only remembered. A cluster that shares none with the last one here is a new cluster.
    identity: frozenset[str] = frozenset()
    manager: str = ""  # what runs the servers, such as "patroni", where that changes the steps to take
    # Why a topic is unknown, where the source can say: "buckets", "weights", "tables", "operations" or "details".
    # With "members", some may be missing from `tiers`, so a subject that is absent has not left.
    blind: Mapping[str, str] = field(default_factory=dict)
    # This system's next steps, by check name or "Check:variant". They replace a check's own `fix`.
    remedies: Mapping[str, str] = field(default_factory=dict)
    # The same for one instance or replicaset, whose state calls for other steps. These come first.
    remedies_by_subject: Mapping[Subject, Mapping[str, str]] = field(default_factory=dict)

    @cached_property
    def replicasets(self) -> tuple[Replicaset, ...]:
        return tuple(replicaset for tier in self.tiers for replicaset in tier.replicasets)

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        return tuple(member for tier in self.tiers for member in tier.members)

    @cached_property
    def down(self) -> frozenset[str]:
        """The names of instances that are down for the cluster, not only for us."""
        return frozenset(
            member.name
            for replicaset in self.replicasets
            for member in replicaset.members
            if member.down or (replicaset.offline and member.reachable is False)
        )

    @cached_property
    def with_unlisted_standbys(self) -> frozenset[Subject]:
        """Replicasets whose primary, which alone can list all of their standbys, does not answer."""
        return frozenset(
            each.subject for each in self.replicasets if each.redundancy and each.redundancy.sync_wanted is None
        )

    def tier_of(self, subject: Subject) -> Tier:
        return self._tiers[subject.tier]

    def replicaset_of(self, subject: Subject) -> Replicaset:
        return self._replicasets[subject.tier, subject.replicaset]

    @cached_property
    def _tiers(self) -> Mapping[str, Tier]:
        return {tier.name: tier for tier in self.tiers}

    @cached_property
    def _replicasets(self) -> Mapping[tuple[str, str], Replicaset]:
        return {(replicaset.subject.tier, replicaset.name): replicaset for replicaset in self.replicasets}

    def why_unknown(self, topic: str) -> str:
        """Why a topic of `blind` is unknown."""
        return self.blind.get(topic) or f"the {topic} could not be read"

    def observed(self, instance: Instance) -> Literal["up", "down", "unreachable"]:
        """Unreachable means by us alone."""
        return "down" if instance.name in self.down else "unreachable" if instance.reachable is False else "up"
