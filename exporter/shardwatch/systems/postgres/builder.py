"""Turns each poll's replies into tiers. It asks no server anything, and keeps what must be followed over time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.memory.notes import Notes
from shardwatch.model import Purpose, Replicaset, Subject, Tier
from shardwatch.model.limits import Limits
from shardwatch.settings import ClusterSettings, TableFilter
from shardwatch.systems.postgres import queries, remedies
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.layout import Group, Node, Probes, Survey
from shardwatch.systems.postgres.limits import read_limits
from shardwatch.systems.postgres.members import Members
from shardwatch.systems.postgres.patroni import Report
from shardwatch.systems.postgres.probe import Probe, Replies
from shardwatch.systems.postgres.redundancy import Redundancies, patroni_scope, standbys_by_config
from shardwatch.systems.postgres.sessions import SessionWatch
from shardwatch.systems.postgres.standby_memory import Past, Present, StandbyMemory, standbys_among
from shardwatch.systems.postgres.standbys import Link, Links, match
from shardwatch.systems.postgres.to_model import Followed, Poll, named
from shardwatch.systems.postgres.upstream import UpstreamWatch
from shardwatch.systems.postgres.wal import WalWatch, sync_wanted
from shardwatch.systems.postgres.writes import WriteWatch
from shardwatch.text.wording import listing
from shardwatch.transports import NotServing


class Built(NamedTuple):
    tiers: tuple[Tier, ...] = ()
    remedies: Mapping[Subject, Mapping[str, str]] = {}
    gone: Sequence[Node] = ()  # silent servers that others have replaced, or whose loss has been accepted


class _ServerWatch:
    def __init__(self, tables: TableFilter) -> None:
        self._tables = tables
        self._wal = WalWatch()
        self._sessions = SessionWatch()
        self._writes = WriteWatch()
        self._upstream = UpstreamWatch()
        self._limits: tuple[Replies, Limits] | None = None

    def follow(self, server: Probe, group: Group, probes: Probes, links: Sequence[Link]) -> Followed:
        limits = None
        if server.writable:
            if self._limits is None or self._limits[0] is not server.slow_replies:
                # Citus keeps an empty copy of each table on every worker.
                is_worker = bool(server.citus) and group.routed_to is not None and group.purpose is Purpose.STORAGE
                self._limits = server.slow_replies, read_limits(server, self._tables, with_partitions=not is_worker)
            limits = self._limits[1]
        starved = self._upstream.is_silent(server, primary_answers=server.writable or bool(group.primary(probes)))
        return Followed(
            self._wal.recovery(server, links), self._sessions.read(server), limits, self._writes.read(server), starved
        )


class Builder:
    def __init__(self, settings: ClusterSettings, notes: Notes) -> None:
        self._settings = settings
        self._memory = StandbyMemory(settings.name, notes)
        self._watches: dict[Endpoint, _ServerWatch] = {}

    def build(
        self, groups: Sequence[Group], probes: Probes, members: Members, survey: Survey, reports: Mapping[str, Report]
    ) -> Built:
        servers = (node.at for group in groups for node in group.nodes)
        self._watches = {at: self._watches.get(at) or _ServerWatch(self._settings.tables) for at in servers}
        links = {group.name: match(group, probes, members.known) for group in groups}
        followed = {
            node.at: self._watches[node.at].follow(probes[node.at], group, probes, links[group.name].all)
            for group in groups
            for node in group.nodes
            if probes[node.at].readable
        }
        stated = frozenset([*(group.name for group in members.declared), *self._settings.replicasets.values()])
        poll = Poll(groups, probes, members.known, stated, followed, survey)
        redundancies = Redundancies(self._settings, groups, probes, members.known, reports)
        by_tier: dict[str, list[Replicaset]] = {}
        steps: dict[Subject, Mapping[str, str]] = {}
        gone: list[Node] = []
        for group in groups:
            own_links = links[group.name]
            present = self._present(group, probes, members, own_links)
            past = self._memory.follow(group.name, present) if present else self._memory.of(group.name)
            unaddressed = dict(named(group, standbys_among(own_links, past.slots))) if own_links.unaddressed else {}
            redundancy = redundancies.of(group, own_links.of_nodes, unaddressed, past)
            replicaset = poll.replicaset(group, own_links.of_nodes, unaddressed, redundancy)
            by_tier.setdefault(group.tier, []).append(replicaset)
            steps |= _remedies(self._settings.name, poll, group, replicaset)
            gone += self._gone(group, poll, present, past) if present else ()
        self._memory.retain(links)
        tiers = tuple(
            replace(survey.tiers.get(name) or Tier(name, (), 0, tables=()), replicasets=tuple(replicasets))
            for name, replicasets in by_tier.items()
        )
        return Built(tiers, steps, gone)

    def _present(self, group: Group, probes: Probes, members: Members, links: Links) -> Present | None:
        primary = group.primary(probes)
        if primary is None:
            return None
        server = probes[primary.at]
        slots = server.reply(queries.SLOTS)
        if slots is None or server.reply(queries.SENDERS) is None:
            return None
        managed = bool(patroni_scope(group, members.known))
        # Patroni takes a dead standby out of Citus's list by itself.
        listed = (
            node.at in self._settings.seeds if managed else not members.is_discovered(node) for node in group.nodes
        )
        return Present(
            primary=primary.name,
            links=links,
            addressed=len(group.nodes),
            listed=sum(listed),
            slots=frozenset(text(row, "slot_name") for row in slots),
            synchronous=bool(server.facts.commits_wait and sync_wanted(server)),
            managed=managed,
        )

    def _gone(self, group: Group, poll: Poll, present: Present, past: Past) -> list[Node]:
        by_config = standbys_by_config(group, self._settings)
        if present.live < (past.members if by_config is None else by_config + 1):
            return []
        streaming = {node for node, link in present.links.of_nodes.items() if link.lag and node.at in poll.known}
        return [node for node in group.nodes if not poll.probes[node.at].answers and node not in streaming]


def _remedies(cluster: str, poll: Poll, group: Group, replicaset: Replicaset) -> dict[Subject, Mapping[str, str]]:
    """The steps that this replicaset's state calls for, where they differ from the usual ones."""
    redundancy = replicaset.redundancy
    assert redundancy is not None
    manager = redundancy.manager
    scope = manager.scope if manager else ""
    steps = dict(remedies.under_patroni(scope, manager.group)) if manager else {}
    is_short = len(redundancy.standbys) < redundancy.standbys_wanted
    if is_short or (redundancy.was_synchronous and not redundancy.sync_wanted):
        steps |= remedies.accepting(cluster, group.name, scope)
    if poll.never_seen(group):
        steps |= remedies.NEVER_SEEN
    if starting := [node.name for node in group.nodes if isinstance(poll.probes[node.at].error, NotServing)]:
        steps |= remedies.recovering(listing(starting))
    if redundancy.promoted and group.routed_to and not scope and not poll.probes[group.routed_to.at].readable:
        steps |= remedies.after_promotion(redundancy.promoted, group.routed_to.name)
    by_subject: dict[Subject, Mapping[str, str]] = {replicaset.subject: steps} if steps else {}
    primary = group.primary(poll.probes)
    for node, instance in zip(group.nodes, replicaset.members, strict=False):
        was_primary = node == group.routed_to or (node.at in poll.known and not poll.known[node.at].standby)
        if primary and was_primary and not instance.reachable and not scope:
            by_subject[instance.subject] = remedies.former_primary(primary.name)
        elif instance.write_refusal and (database := poll.probes[node.at].facts.database):
            by_subject[instance.subject] = remedies.read_only_database(database)
    return by_subject
