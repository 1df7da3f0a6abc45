"""A group's servers as the model's replicaset. PostgreSQL declares no failures, so they are inferred here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Instance, Load, Purpose, Replicaset, State, Subject
from shardwatch.model.instance import Requests, Writes
from shardwatch.model.limits import Limits, Sessions
from shardwatch.model.recovery import Recovery, Redundancy, StaleMetadata
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import number
from shardwatch.systems.postgres.grouping import Member
from shardwatch.systems.postgres.layout import Group, Node, Probes, Survey
from shardwatch.systems.postgres.limits import write_refusal
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.standbys import Link
from shardwatch.transports import OwnTrouble, PortClosed, TooManyConnections

_NEVER_SEEN = "; it has never answered, so it may be a standby or a whole shard"


class Followed(NamedTuple):
    """What takes more than one poll to tell of a server."""

    recovery: Recovery
    sessions: Sessions
    limits: Limits | None
    writes: Writes | None
    upstream_is_silent: bool


@dataclass(frozen=True)
class Poll:
    """All that one poll saw, and what was known before it."""

    groups: Sequence[Group]
    probes: Probes
    known: Mapping[Endpoint, Member]
    stated: frozenset[str]  # the groups that the cluster or the config names
    followed: Mapping[Endpoint, Followed]
    survey: Survey

    def replicaset(
        self, group: Group, links: Mapping[Node, Link], unaddressed: Mapping[str, Link], redundancy: Redundancy
    ) -> Replicaset:
        members = [self._instance(group, node, links.get(node), redundancy) for node in group.nodes]
        master = group.routed_to or group.primary(self.probes)
        buckets, holdings = self.survey.buckets.get(group.name), self.survey.holdings.get(group.name)
        purpose = group.purpose if buckets is None else Purpose.STORAGE
        return Replicaset(
            Subject(group.tier, group.name),
            (*members, *(_unaddressed(group, name, link) for name, link in unaddressed.items())),
            master=master.name if master else None,
            purpose=purpose,
            weight=group.weight if purpose is Purpose.STORAGE else None,
            zero_weight=group.zero_weight if (buckets and buckets.owned) or (holdings and holdings.data) else "user",
            buckets=buckets,
            holdings=holdings,
            redundancy=redundancy,
        )

    def never_seen(self, group: Group) -> bool:
        """Whether nothing tells what its servers are for."""
        return group.name not in self.stated and not any(node.at in self.known for node in group.nodes)

    def _instance(self, group: Group, node: Node, link: Link | None, redundancy: Redundancy) -> Instance:
        server, subject = self.probes[node.at], Subject(group.tier, group.name, node.name)
        declared = State.OFFLINE if node.disabled else None
        lag = link.lag if link else None
        if lag and node.at in self.known:
            lag = lag._replace(seconds=max(lag.seconds - self.known[node.at].apply_delay, 0))
        if not server.readable:
            unexplained = _NEVER_SEEN if server.silent and self.never_seen(group) else ""
            return Instance(
                subject,
                reachable=server.answers,
                address=str(node.at),
                host=node.host,
                unreachable_reason="" if server.answers else f"{server.error}{unexplained}",
                port_closed=isinstance(server.error, PortClosed),
                own_trouble=isinstance(server.error, OwnTrouble),
                confirmed_down=server.silent and self._missed(group, link),
                declared=declared,
                lag=lag,
                sessions=_sessions_of_unread(server),
            )
        recovery, sessions, limits, writes, _ = self.followed[node.at]
        # Where every member is a standby, there is nothing to stream from.
        lost_stream = server.lost_stream and not all(self.probes[each.at].standby for each in group.nodes)
        return Instance(
            subject,
            reachable=True,
            address=str(node.at),
            host=node.host,
            probe_seconds=server.seconds,
            declared=declared,
            version=f"{server.version // 10000}.{server.version % 10000}" if server.version else "",
            uptime=server.uptime,
            read_only=server.standby,
            broken_links=None if lost_stream is None else int(lost_stream),
            lag=lag,
            load=_load(server),
            requests=_requests(server),
            writes=writes,
            write_refusal=write_refusal(server, limits) if limits else None,
            recovery=self._with_layout(recovery, node, promoted=redundancy.promoted == node.name),
            sessions=sessions,
            limits=limits,
        )

    def _missed(self, group: Group, link: Link | None) -> bool:
        """Whether a silent server is down, and not merely out of our reach."""
        servers = [self.probes[member.at] for member in group.nodes]
        if all(server.silent for server in servers):
            # There is no second opinion to be had. Our own addresses are the suspect only if none has ever worked.
            if any(server.at in self.known for server in servers):
                return True
            return group.name in self.stated and group.purpose is not Purpose.ROUTER and self._a_shard_answers()
        streams = link is not None and link.lag is not None
        if primary := group.primary(self.probes):
            return self.probes[primary.at].reply(queries.SENDERS) is not None and not streams
        # The primary is among the silent. It is down if a standby has lost it, and none has it under another address.
        standbys = [server for server in servers if server.standby]
        cascading = sum(len(server.reply(queries.SENDERS) or ()) for server in standbys)
        starved = [server for server in standbys if self.followed[server.at].upstream_is_silent]
        lost = bool(starved) or any(server.lost_stream for server in standbys)
        fed_from_outside = sum(bool(server.streaming) for server in standbys) - len(starved) > cascading
        return lost and not fed_from_outside and not streams

    def _a_shard_answers(self) -> bool:
        storages = (group for group in self.groups if group.purpose is Purpose.STORAGE)
        return any(self.probes[node.at].answers for group in storages for node in group.nodes)

    def _with_layout(self, recovery: Recovery, node: Node, *, promoted: bool) -> Recovery:
        survey = self.survey
        if not promoted and node.at not in survey.stale and node.at not in survey.prepared:
            return recovery
        stale = survey.stale.get(node.at)
        return replace(
            recovery,
            prepared=survey.prepared.get(node.at, recovery.prepared),
            stale_metadata=StaleMetadata.PRIMARY if promoted else stale,
            metadata_compared=stale is not None or node.at not in survey.stale,
        )


def named(group: Group, links: Sequence[Link]) -> Iterator[tuple[str, Link]]:
    """Standbys that have no address go by their slot, or else by how they introduce themselves."""
    seen: Counter[str] = Counter()
    for link in links:
        seen[link.label] += 1
        yield f"{group.name}/{link.label}" + (f"#{seen[link.label]}" if seen[link.label] > 1 else ""), link


def _unaddressed(group: Group, name: str, link: Link) -> Instance:
    subject = Subject(group.tier, group.name, name)
    return Instance(subject, None, host=link.host, confirmed_down=link.lag is None, read_only=True, lag=link.lag)


def _sessions_of_unread(server: Probe) -> Sessions | None:
    # A limit on our own role says nothing of the application's.
    if isinstance(server.error, TooManyConnections) and "for role" not in str(server.error):
        return Sessions(refuses_connections=True)
    return Sessions(failure=server.failure) if server.failure else None


def _load(server: Probe) -> Load | None:
    """Transactions, less those of vacuum. Standbys, and recordings of the first release, have only the total."""
    work = server.slow_row(queries.WORK)
    row, at = (work, server.slow_time) if work else (server.row(queries.LOAD), server.time)
    commits, rollbacks = number(row, "xact_commit"), number(row, "xact_rollback")
    if commits is None or rollbacks is None:
        return None
    return Load(at, commits + rollbacks - (number(row, "maintenance") or 0))


def _requests(server: Probe) -> Requests | None:
    row = server.row(queries.LOAD)
    commits, rollbacks = number(row, "xact_commit"), number(row, "xact_rollback")
    if commits is None or rollbacks is None:
        return None
    milliseconds = number(row, "active_ms")
    return Requests(server.time, commits + rollbacks, rollbacks, None if milliseconds is None else milliseconds / 1000)
