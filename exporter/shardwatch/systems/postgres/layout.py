"""What differs between ways of sharding PostgreSQL: how the servers and the placement of the data are learnt."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from shardwatch.addresses import Endpoint
from shardwatch.advice import Command, literal
from shardwatch.model import Buckets, Feature, Gap, Part, Purpose, Subject, Tier
from shardwatch.model.recovery import Prepared, StaleMetadata
from shardwatch.model.tier import Holdings
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.scheduler import Scheduler
from shardwatch.transports import Network, RequestError, Row, Sql

TIER = "default"
COORDINATOR = "coordinator"
TOLERANCE = 0.1  # the default threshold of the Citus rebalancer

Probes = Mapping[Endpoint, Probe]
Primaries = Mapping[str, Endpoint | None]  # by group; None if the group has no primary that we can read
Replies = Mapping[str, list[Row] | RequestError]  # by group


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
        writable = [node for node in self.nodes if node.at in probes and probes[node.at].writable]
        return max(writable, key=lambda node: (node == self.routed_to, probes[node.at].timeline), default=None)


def primaries(groups: Iterable[Group], probes: Probes) -> dict[str, Endpoint | None]:
    return {group.name: primary.at if (primary := group.primary(probes)) else None for group in groups}


@dataclass(frozen=True)
class Survey:
    """What a layout adds to the servers' own state."""

    tiers: Mapping[str, Tier] = field(default_factory=dict)  # without their replicasets
    buckets: Mapping[str, Buckets] = field(default_factory=dict)  # by group; whichever is here stores data
    holdings: Mapping[str, Holdings] = field(default_factory=dict)  # by group
    stale: Mapping[Endpoint, StaleMetadata | None] = field(default_factory=dict)  # None: it could not be compared
    prepared: Mapping[Endpoint, tuple[Prepared, ...]] = field(default_factory=dict)  # with their verdicts
    gaps: tuple[Gap, ...] = ()
    parts: tuple[Part, ...] = ()
    remedies: Mapping[str, str] = field(default_factory=dict)
    remedies_by_subject: Mapping[Subject, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Client:
    """How a layout reaches its servers, in one of their databases."""

    settings: ClusterSettings
    network: Network
    scheduler: Scheduler
    database: str = ""  # if it is not the usual one

    def in_database(self, database: str) -> "Client":
        return replace(self, database=database)

    async def ask(self, at: Endpoint, request: Sql) -> list[Row] | RequestError:
        return await attempt(self.network.ask(at, replace(request, database=self.database)))

    async def rows(self, at: Endpoint, request: Sql) -> list[Row] | None:
        reply = await self.ask(at, request)
        return reply if isinstance(reply, list) else None

    async def ask_each(self, servers: Primaries, request: Sql) -> Replies:
        asked = {group: self.ask(at, request) for group, at in servers.items() if at}
        return dict(zip(asked, await asyncio.gather(*asked.values()), strict=True))


def answered(replies: Replies) -> dict[str, list[Row]]:
    return {group: reply for group, reply in replies.items() if isinstance(reply, list)}


def failed(replies: Replies) -> dict[str, RequestError]:
    return {group: reply for group, reply in replies.items() if isinstance(reply, RequestError)}


def filled(command: Command, **facts: str | float) -> str:
    """A whole command, for the template of a next step. A backtick in a name would end it early."""
    text = command.text(**facts)
    return "the runbook's command" if "`" in text else f"`{literal(text)}`"


def prose(name: str) -> str:
    """A name, for the template of a next step."""
    return literal(name.replace("`", "'"))


class Layout(Protocol):
    client: Client  # with a scheduler of its own
    system: str
    features: frozenset[Feature]
    unlisted: Purpose  # of a configured server that belongs to none of its groups

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        """Requests to send in the server's one round trip. Their replies come back in its `Probe`."""

    async def discover(self, probes: Probes) -> Sequence[Group]:
        """The groups that the cluster declares, or last declared."""

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        """The same object as before, if nothing was read or has changed."""
