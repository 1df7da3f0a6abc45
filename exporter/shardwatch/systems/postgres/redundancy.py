"""How each replicaset would get over the loss of its primary."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from shardwatch.addresses import Endpoint
from shardwatch.model import Purpose
from shardwatch.model.recovery import Manager, Redundancy, Standby
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import integer
from shardwatch.systems.postgres.grouping import Member
from shardwatch.systems.postgres.layout import COORDINATOR, Group, Node, Probes
from shardwatch.systems.postgres.patroni import Report
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.standby_memory import Past
from shardwatch.systems.postgres.standbys import Link
from shardwatch.systems.postgres.wal import sync_wanted

_TIME_TO_CONNECT = 15.0  # Patroni connects to a server within one loop of starting it


def patroni_scope(group: Group, known: Mapping[Endpoint, Member]) -> str:
    members = (known[node.at] for node in group.nodes if node.at in known)
    return next((member.cluster_name for member in members if member.patroni), "")


def standbys_by_config(group: Group, settings: ClusterSettings) -> int | None:
    """One number is for every shard, and not for a coordinator."""
    if isinstance(settings.standbys, int):
        return settings.standbys if group.purpose is Purpose.STORAGE else None
    return (settings.standbys or {}).get(group.name)


class Redundancies:
    """Of all the groups at one poll."""

    def __init__(
        self,
        settings: ClusterSettings,
        groups: Sequence[Group],
        probes: Probes,
        known: Mapping[Endpoint, Member],
        reports: Mapping[str, Report],
    ) -> None:
        self._settings = settings
        self._probes = probes
        self._known = known
        self._reports = reports
        self._scopes = {group.name: scope for group in groups if (scope := patroni_scope(group, known))}
        self._groups_in_scope = Counter(self._scopes.values())
        managed = (group for group in groups if group.name in self._scopes)
        self._patroni_has_a_leader = any(group.primary(probes) for group in managed)
        self._primaries: dict[str, list[tuple[Group, Probe]]] = {}  # by system id
        for group in groups:
            if (primary := group.primary(probes)) and probes[primary.at].system_id:
                self._primaries.setdefault(probes[primary.at].system_id, []).append((group, probes[primary.at]))

    def of(self, group: Group, links: Mapping[Node, Link], unaddressed: Mapping[str, Link], past: Past) -> Redundancy:
        primary = group.primary(self._probes)
        server = self._probes[primary.at] if primary else None
        by_config = standbys_by_config(group, self._settings)
        holds_data = server and server.version and (group.purpose is Purpose.STORAGE or server.citus)
        manager = self._manager(group, has_leader=primary is not None) if group.name in self._scopes else None
        standbys = tuple(self._standbys(group, primary, links, unaddressed))
        if primary and manager and manager.fails_over:
            standbys = _with_stand_ins(standbys, primary, self._reports[group.name])
        return Redundancy(
            standbys=standbys,
            standbys_wanted=past.members - 1 if by_config is None else by_config,
            wanted_by_config=by_config is not None,
            sync_wanted=sync_wanted(server) if server and server.version else None,
            was_synchronous=past.synchronous,
            archiving=server.archiving if server and holds_data else None,
            manager=manager,
            promoted=self._promoted(group),
            clones=tuple(self._clones(group, server)) if server else (),
        )

    def _standbys(
        self, group: Group, primary: Node | None, links: Mapping[Node, Link], unaddressed: Mapping[str, Link]
    ) -> Iterator[Standby]:
        names = {node.at: node.name for node in group.nodes}
        listed = self._reports[group.name].members if group.name in self._reports else {}
        for node in group.nodes:
            if node != primary:
                member = self._known.get(node.at)
                delayed = member is not None and member.apply_delay > 0
                may_lead = node.at not in listed or listed[node.at].may_lead
                yield _standby(node.name, links.get(node), names, can_take_over=may_lead and not delayed)
        for name, link in unaddressed.items():
            may_lead = all(member.may_lead for member in listed.values() if member.name == link.name)
            yield _standby(name, link, names, can_take_over=may_lead)

    def _manager(self, group: Group, *, has_leader: bool) -> Manager:
        report = self._reports.get(group.name)
        store_lost = report.store_lost if report else None
        demoted = not has_leader and any(self._probes[node.at].standby for node in group.nodes)
        return Manager(
            self._scopes[group.name],
            group=self._citus_group(group),
            paused=report.status.pause if report else None,
            store_lost=store_lost,
            failsafe=report is not None and report.status.failsafe_mode_is_active,
            leaderless=demoted and (bool(store_lost) or not self._patroni_has_a_leader),
            stopped_on=tuple(node.name for node in group.nodes if _lacks_its_patroni(self._probes[node.at])),
        )

    def _citus_group(self, group: Group) -> int | None:
        if group.routed_to is None or self._groups_in_scope[self._scopes[group.name]] < 2:
            return None
        number = "0" if group.name == COORDINATOR else group.name.removeprefix("group-")
        return int(number) if number.isdecimal() else None

    def _promoted(self, group: Group) -> str:
        if group.routed_to is None:
            return ""
        # A promotion starts a new timeline, and a server that is no primary shows none.
        routed = self._probes[group.routed_to.at]
        others = (node for node in group.nodes if node != group.routed_to and self._probes[node.at].writable)
        return next((node.name for node in others if self._probes[node.at].timeline > routed.timeline), "")

    def _clones(self, group: Group, primary: Probe) -> Iterator[str]:
        """Two copies on one timeline were never primary and promoted standby, and nor were two Patroni clusters."""
        if self._known[primary.at].stated:
            return
        for other, its_primary in self._primaries.get(primary.system_id, ()):
            older = its_primary.timeline < primary.timeline
            newer_and_named = its_primary.timeline > primary.timeline and self._known[its_primary.at].stated
            scopes = {self._scopes.get(group.name), self._scopes.get(other.name)} - {None}
            if (older or newer_and_named) and len(scopes) < 2:
                yield other.name


def _standby(name: str, link: Link | None, names: Mapping[Endpoint, str], *, can_take_over: bool) -> Standby:
    if link is None or link.lag is None:
        return Standby(name, False, False, link.unflushed if link else None, can_take_over)
    unflushed = None if link.unflushed is None else max(link.unflushed, 0)
    return Standby(name, True, link.synchronous, unflushed, can_take_over, names[link.upstream], link.name)


def _with_stand_ins(standbys: Sequence[Standby], primary: Node, report: Report) -> tuple[Standby, ...]:
    """Patroni chooses its synchronous standbys among those that stream from the primary itself."""
    candidates = report.synchronous_candidates
    return tuple(
        each._replace(synchronous=True) if each.upstream == primary.name and each.member_name in candidates else each
        for each in standbys
    )


def _lacks_its_patroni(server: Probe) -> bool:
    has_had_time = (server.uptime or 0) > _TIME_TO_CONNECT
    return server.facts.patroni and has_had_time and integer(server.row(queries.LOAD), "patroni_sessions") == 0
