"""A group's servers as the model's replicaset. PostgreSQL declares no failures, so they are inferred here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shardwatch.addresses import Endpoint
from shardwatch.model import Instance, Load, Purpose, Replicaset, State, Subject
from shardwatch.model.recovery import Recovery, StaleMetadata
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import number
from shardwatch.systems.postgres.layout import Group, Node, Probes, Survey
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.roster import Identity
from shardwatch.systems.postgres.standbys import Link, match


@dataclass(frozen=True)
class Sighting:
    """All that one poll saw."""

    groups: Sequence[Group]
    probes: Probes
    identities: Mapping[Endpoint, Identity]
    recoveries: Mapping[Endpoint, Recovery]
    survey: Survey

    def replicaset(self, group: Group) -> Replicaset:
        matched, unaddressed = match(group, self.probes, self.identities)
        members = [self._instance(group, node, matched.get(node)) for node in group.nodes]
        master = group.routed_to or group.primary(self.probes)
        buckets = self.survey.buckets.get(group.name)
        purpose = group.purpose if buckets is None else Purpose.STORAGE
        return Replicaset(
            Subject(group.tier, group.name),
            (*members, *_unaddressed(group, unaddressed)),
            master=master.name if master else None,
            purpose=purpose,
            weight=group.weight if purpose is Purpose.STORAGE else None,
            zero_weight=group.zero_weight if buckets and buckets.owned else "user",
            buckets=buckets,
        )

    def _instance(self, group: Group, node: Node, link: Link | None) -> Instance:
        server = self.probes[node.at]
        delay = self.identities.get(node.at, Identity()).delay
        return Instance(
            Subject(group.tier, group.name, node.name),
            reachable=server.answers,
            address=str(node.at),
            host=node.host,
            silence="" if server.answers else str(server.error),
            confirmed_down=server.silent and self._missed(group, node, link),
            declared=State.OFFLINE if node.disabled else None,
            version=f"{server.version // 10000}.{server.version % 10000}" if server.version else "",
            uptime=number(server.instance, "uptime"),
            read_only=server.standby,
            broken_links=None if server.lost_stream is None else int(server.lost_stream),
            lag=link.lag._replace(seconds=max(link.lag.seconds - delay, 0)) if link and link.lag else None,
            load=_load(server),
            recovery=self._recovery(group, node),
        )

    @cached_property
    def _a_shard_answers(self) -> bool:
        storages = (group for group in self.groups if group.purpose is Purpose.STORAGE)
        return any(self.probes[node.at].answers for group in storages for node in group.nodes)

    def _missed(self, group: Group, node: Node, link: Link | None) -> bool:
        """Whether a silent server is down, and not merely out of our reach."""
        servers = [self.probes[member.at] for member in group.nodes]
        if all(server.silent for server in servers):
            # There is no second opinion to be had. Our own addresses are the suspect only if none has ever worked.
            answered = any(server.at in self.identities for server in servers)
            return answered or (group.purpose is not Purpose.ROUTER and self._a_shard_answers)
        if primary := group.primary(self.probes):
            return queries.SENDERS in self.probes[primary.at].replies and (link is None or link.lag is None)
        # The primary is among the silent. It is down if a standby has lost it, and none has it under another address.
        standbys = [server for server in servers if server.standby]
        cascading = sum(len(server.replies.get(queries.SENDERS, ())) for server in standbys)
        lost = any(server.lost_stream for server in standbys)
        fed_from_outside = sum(bool(server.streaming) for server in standbys) > cascading
        return lost and not fed_from_outside and (link is None or link.lag is None)

    def _recovery(self, group: Group, node: Node) -> Recovery | None:
        if (recovery := self.recoveries.get(node.at)) is None:
            return None
        stale = self.survey.stale.get(node.at)
        compared = stale is not None or node.at not in self.survey.stale
        server = self.probes[node.at]
        if server.writable and group.routed_to not in (None, node) and self._supersedes(server, group):
            stale = StaleMetadata.PRIMARY
        prepared = self.survey.prepared.get(node.at, recovery.prepared)
        return replace(recovery, prepared=prepared, stale_metadata=stale, metadata_compared=compared)

    def _supersedes(self, server: Probe, group: Group) -> bool:
        # A promotion starts a new timeline, and a server that is no primary shows none.
        return group.routed_to is not None and server.timeline > self.probes[group.routed_to.at].timeline


def _unaddressed(group: Group, links: list[Link]) -> Iterator[Instance]:
    seen: dict[str, int] = {}
    for link in links:
        seen[link.label] = count = seen.get(link.label, 0) + 1
        name = f"{group.name}/{link.label}" + (f"#{count}" if count > 1 else "")
        yield Instance(
            Subject(group.tier, group.name, name),
            reachable=None,
            host=link.host,
            confirmed_down=link.lag is None,
            read_only=True,
            lag=link.lag,
        )


def _load(server: Probe) -> Load | None:
    row = server.row(queries.LOAD)
    commits, rollbacks = number(row, "xact_commit"), number(row, "xact_rollback")
    return None if commits is None or rollbacks is None else Load(server.time, commits + rollbacks)
