"""Which servers to call, and what each said of itself when it last answered. This outlives the process."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from shardwatch.addresses import Endpoint, dial
from shardwatch.memory.notes import Notes
from shardwatch.model import Purpose
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import endpoint, number, text
from shardwatch.systems.postgres.grouping import Grouping, Member, find_aliases
from shardwatch.systems.postgres.layout import Group, Node, Probes
from shardwatch.systems.postgres.probe import Probe

_NOTE = "postgres.members.1"


@dataclass(frozen=True)
class _Note:
    members: list[tuple[Endpoint, Member]]
    discovered: list[tuple[Endpoint, Endpoint]]
    declared: list[Group]


class Members:
    def __init__(self, settings: ClusterSettings, notes: Notes) -> None:
        self._settings = settings
        self._notes = notes
        note = notes.read(_NOTE, _Note) or _Note([], [], [])
        self.known: Mapping[Endpoint, Member] = dict(note.members)
        self.declared: Sequence[Group] = note.declared
        self._discovered = dict(note.discovered)  # servers that nobody lists, each with the member that told us of it
        self._aliases: set[Endpoint] = set()  # second addresses of servers that we already call
        self._out_of_reach: set[Endpoint] = set()  # discovered, and given up without ever an answer
        self._groups: list[Group] = []
        self._grouped_for: Hashable = None

    def identity(self, probes: Probes) -> frozenset[str]:
        """With the servers that are only remembered, unless every address that we were given leads to a stranger."""
        answering = frozenset(server.system_id for server in probes.values() if server.system_id)
        remembered = frozenset(member.system_id for member in self.known.values() if member.system_id)
        seeds = [probes[at] for at in self._settings.seeds if at in self.known and at in probes]
        if seeds and all(server.system_id for server in seeds) and not answering & remembered:
            return answering
        return answering | remembered

    def endpoints(self, *, aliases: bool = False) -> list[Endpoint]:
        """An alias is worth calling now and then, as it may have come to lead elsewhere."""
        listed = [node.at for group in self.declared for node in group.nodes]
        return list(dict.fromkeys([*listed, *(at for at in self._given() if aliases or at not in self._aliases)]))

    def declare(self, groups: Sequence[Group], probes: Probes) -> None:
        """Takes the cluster's own list. Without one, the last stands for as long as its coordinator cannot be read."""
        coordinators = (n for group in self.declared if group.purpose is Purpose.COORDINATOR for n in group.nodes)
        if groups or any(node.at in probes and probes[node.at].readable for node in coordinators):
            self.declared = groups

    def discover(self, at: Endpoint, told_by: Endpoint) -> None:
        if at not in self._settings.seeds and at not in self._out_of_reach:
            self._discovered.setdefault(at, told_by)

    def is_discovered(self, node: Node) -> bool:
        return node.at in self._discovered

    def follow_standbys(self, probes: Probes) -> None:
        """Adds the upstream of each standby whose primary we have no address for."""
        led = {server.system_id for server in probes.values() if server.writable}
        for at in self._given():
            server = probes.get(at)
            if server and server.streaming and server.system_id not in led:
                upstream = self._upstream(server)
                if upstream and upstream not in probes:
                    self._out_of_reach.discard(upstream)
                    self.discover(upstream, at)

    def let_go(self, node: Node) -> None:
        """Stops calling it, if we found it by ourselves."""
        if self._discovered.pop(node.at, None) and node.at not in self.known:
            self._out_of_reach.add(node.at)

    def groups(self, probes: Probes, unlisted: Purpose) -> list[Group]:
        """The declared groups, with each other server in the one that it belongs to."""
        states = [(at, self._state(server)) for at, server in probes.items()]
        grouped_for = (tuple(self.declared), unlisted, tuple(states), tuple(self._discovered))
        if grouped_for != self._grouped_for:
            self._grouped_for = grouped_for
            self._regroup(probes, unlisted)
        return self._groups

    @staticmethod
    def _state(server: Probe) -> Hashable:
        """All that a server's place depends on."""
        receiver = server.row(queries.RECEIVER)
        source = tuple(receiver.get(column) for column in ("status", "sender_host", "sender_port", "slot_name"))
        started = server.row(queries.INSTANCE).get("started")
        return server.standby, server.facts, started, source, tuple(server.row(queries.STANDBY_SETTINGS).values())

    def _regroup(self, probes: Probes, unlisted: Purpose) -> None:
        settings = self._settings
        known = {**self.known, **{at: self._describe(server) for at, server in probes.items() if server.readable}}
        listed = {node.at for group in self.declared for node in group.nodes}
        self._discovered = {at: peer for at, peer in self._discovered.items() if self._belongs(at, listed, known)}
        found = find_aliases(probes, known, listed | settings.replicasets.keys(), settings.timeout)
        self._aliases = {at for at in self._aliases if at not in probes or not probes[at].readable} | found
        others = [at for at in self._given() if at in probes and at not in listed and at not in self._aliases]
        groups = Grouping(probes, known, settings.replicasets, self._discovered).groups(self.declared, others, unlisted)
        self._groups = [_weighted(group, settings.weights) for group in groups]
        self.known = dict(_placed(self._groups, known, listed | settings.replicasets.keys()))
        self._notes.write(_NOTE, _Note(list(self.known.items()), list(self._discovered.items()), list(self.declared)))

    def _belongs(self, at: Endpoint, listed: set[Endpoint], known: Mapping[Endpoint, Member]) -> bool:
        """Whether a discovered server is still a copy of one that somebody lists."""
        stated = listed.union(self._settings.seeds)
        if at not in known:
            return self._discovered[at] in stated or self._discovered[at] in self._discovered
        return any(known[other].system_id == known[at].system_id for other in stated if other in known)

    def _describe(self, server: Probe) -> Member:
        before = self.known.get(server.at)
        if before is None or (server.system_id and before.system_id != server.system_id):
            before = Member(server.system_id)
        member = replace(before, cluster_name=server.facts.cluster_name, patroni=server.facts.patroni)
        if not server.standby:
            return replace(member, standby=False, apply_delay=0.0, upstream=None)
        configured = server.row(queries.STANDBY_SETTINGS)
        source = server.row(queries.RECEIVER) or configured
        return replace(
            member,
            standby=True,
            slot=text(source, "slot_name") if "slot_name" in source else before.slot,
            upstream=self._upstream(server) or before.upstream,
            apply_delay=number(configured, "apply_delay") or 0.0,
        )

    def _upstream(self, standby: Probe) -> Endpoint | None:
        """The server that it streams from, or else is set to."""
        receiver, configured = standby.row(queries.RECEIVER), standby.row(queries.STANDBY_SETTINGS)
        sender = endpoint(text(receiver, "sender_host"), text(receiver, "sender_port")) or endpoint(
            text(configured, "upstream_host"), text(configured, "upstream_port") or "5432"
        )
        return dial(sender, standby.at.host, self._settings.address_map) if sender else None

    def _given(self) -> Iterable[Endpoint]:
        return dict.fromkeys([*self._settings.seeds, *self._discovered])


def _weighted(group: Group, weights: Mapping[str, float]) -> Group:
    return replace(group, weight=weights[group.name]) if group.name in weights else group


def _placed(
    groups: Iterable[Group], known: Mapping[Endpoint, Member], stated: set[Endpoint]
) -> Iterable[tuple[Endpoint, Member]]:
    """Only a server that has answered is remembered: of any other we could only remember a guess."""
    for group in groups:
        for node in group.nodes:
            if member := known.get(node.at):
                yield node.at, replace(member, replicaset=group.name, stated=node.at in stated)
