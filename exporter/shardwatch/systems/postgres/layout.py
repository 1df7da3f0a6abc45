"""What differs between ways of sharding PostgreSQL: how the servers and the placement of the data are learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Feature, Gap, Part, Purpose, Tier
from shardwatch.model.recovery import Prepared, StaleMetadata
from shardwatch.systems.postgres.probe import Probe

TIER = "default"
COORDINATOR = "coordinator"
TOLERANCE = 0.1  # the default threshold of the Citus rebalancer

Probes = Mapping[Endpoint, Probe]


class Node(NamedTuple):
    name: str
    at: Endpoint  # as we call it
    host: str  # as the cluster advertises it
    disabled: bool = False

    @classmethod
    def given(cls, at: Endpoint) -> "Node":
        """A server that the cluster does not list."""
        return cls(str(at), at, at.host)


@dataclass(frozen=True)
class Group:
    """A primary and its standbys, as far as they have addresses."""

    name: str
    nodes: tuple[Node, ...]
    routed_to: Node | None = None  # None if clients find the primary themselves
    purpose: Purpose = Purpose.STORAGE
    weight: float = 1.0
    zero_weight: Literal["draining", "user"] = "user"
    tier: str = TIER

    def primary(self, probes: Probes) -> Node | None:
        """The member whose data counts: the one that is routed to, or else the last to be promoted."""
        writable = [node for node in self.nodes if probes[node.at].writable]
        return max(writable, key=lambda node: (node == self.routed_to, probes[node.at].timeline), default=None)


@dataclass(frozen=True)
class Survey:
    """What a layout adds to the servers' own state."""

    tiers: Mapping[str, Tier] = field(default_factory=dict)  # without their replicasets
    buckets: Mapping[str, Buckets] = field(default_factory=dict)  # by group; whichever is here stores data
    stale: Mapping[Endpoint, StaleMetadata | None] = field(default_factory=dict)  # None: it could not be compared
    prepared: Mapping[Endpoint, tuple[Prepared, ...]] = field(default_factory=dict)  # with their verdicts
    gaps: tuple[Gap, ...] = ()
    parts: tuple[Part, ...] = ()
    remedies: Mapping[str, str] = field(default_factory=dict)


class Layout(Protocol):
    """`due` asks for the slow reads. A layout also makes them when it sees a change."""

    system: str
    features: frozenset[Feature]
    unlisted: Purpose  # of a configured server that belongs to none of its groups

    async def discover(self, probes: Probes, *, due: bool) -> Sequence[Group]:
        """The groups that the cluster declares, or last declared."""

    async def survey(self, groups: Sequence[Group], probes: Probes, *, due: bool) -> Survey: ...
