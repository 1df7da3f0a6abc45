"""Which servers to call, and which replicaset each belongs to. It remembers those that have fallen silent."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from shardwatch.addresses import Endpoint, dial
from shardwatch.model import Purpose
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import endpoint, flag, number, text
from shardwatch.systems.postgres.layout import Group, Node, Probes
from shardwatch.systems.postgres.probe import Probe

_STANDBY_MARGIN = 0.02  # seconds: two standbys can be alike in all else, and be started together


class Identity(NamedTuple):
    """What a server said of itself when it last answered."""

    system_id: str = ""  # shared by a primary and its standbys, also after a promotion
    name: str = ""  # its cluster_name, which is also how a standby introduces itself by default
    slot: str = ""  # that it streamed from
    upstream: Endpoint | None = None  # that it streamed from
    delay: float = 0.0  # by which it is meant to trail


class Roster:
    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        self._upstreams: dict[Endpoint, str] = {}  # primaries that only a standby told us of, with their system ids
        self._aliases: set[Endpoint] = set()  # second addresses of servers that we already call
        self.identities: dict[Endpoint, Identity] = {}

    @property
    def _given(self) -> dict[Endpoint, None]:
        return dict.fromkeys([*self._settings.seeds, *self._upstreams])

    def endpoints(self, declared: Iterable[Group], *, aliases: bool = False) -> list[Endpoint]:
        """An alias is worth calling now and then, as it may have come to lead elsewhere."""
        listed = [node.at for group in declared for node in group.nodes]
        return list(dict.fromkeys([*listed, *(at for at in self._given if aliases or at not in self._aliases)]))

    def learn(self, probes: Probes) -> None:
        for at, probe in probes.items():
            if probe.system_id:
                who = self.identities.get(at, Identity())
                if receiver := probe.row(queries.RECEIVER):
                    who = who._replace(slot=text(receiver, "slot_name"), upstream=_upstream(probe, self._settings))
                delay = number(probe.row(queries.STANDBY_SETTINGS), "apply_delay") or 0.0
                self.identities[at] = who._replace(
                    system_id=probe.system_id, name=text(probe.instance, "name"), delay=delay
                )

    def follow_standbys(self, probes: Probes) -> None:
        """Adds the upstream of each configured standby whose primary we have no address for."""
        led = {probe.system_id for probe in probes.values() if probe.writable}
        silent = {at for at, probe in probes.items() if not probe.answers}
        self._upstreams = {
            at: system for at, system in self._upstreams.items() if at not in silent or system not in led
        }
        accounted = led | {self.identities[at].system_id for at in silent if at in self.identities}
        for standby in (probes[at] for at in self._given if at in probes):
            if standby.system_id not in accounted and (at := _upstream(standby, self._settings)):
                self._upstreams[at] = standby.system_id

    def groups(self, declared: Sequence[Group], probes: Probes, unlisted: Purpose) -> list[Group]:
        """The declared groups, with each configured server added to the one that it belongs to."""
        listed = {node.at for group in declared for node in group.nodes}
        self._find_aliases(probes, listed | self._settings.replicasets.keys())
        given = self._given
        self.identities = {at: who for at, who in self.identities.items() if at in listed or at in given}
        groups = {group.name: group for group in declared}
        named = self._settings.replicasets
        stated = {**named, **{node.at: group.name for group in declared for node in group.nodes}}
        homes = {self.identities[at].system_id: name for at, name in stated.items() if at in self.identities}

        def place(at: Endpoint, home: str) -> None:
            group = groups.get(home) or Group(home, (), purpose=unlisted)
            database = group.nodes[0].at.database if group.nodes else ""
            groups[home] = replace(group, nodes=(*group.nodes, Node.given(replace(at, database=database))))

        others = [at for at in given if at not in listed and at not in self._aliases and at in probes]
        for at in others:
            if at in named:
                place(at, named[at])
            elif who := self.identities.get(at):
                # Shards that were cloned from one backup share a system id, so a standby's upstream tells more.
                fed_by = stated.get(who.upstream) if who.upstream else None
                place(at, fed_by or homes.setdefault(who.system_id, str(at)))
        # A server that has been down since we started cannot say where it belongs, but its replicaset misses it.
        vacancies = [group.name for group in groups.values() for _ in range(_vacancies(group, probes))]
        for at in others:
            if at not in self.identities and at not in named:
                place(at, vacancies.pop() if vacancies else str(at))
        return list(groups.values())

    def _find_aliases(self, probes: Probes, listed: set[Endpoint]) -> None:
        """A server under two addresses must not count as two primaries. It has one role and one start time."""
        starts: dict[tuple[Identity, int], list[float]] = {}
        for at in sorted(probes, key=lambda at: at not in listed):
            if at in self.identities and (started := probes[at].started) is not None:
                alike = starts.setdefault((self.identities[at]._replace(upstream=None), probes[at].timeline), [])
                margin = self._settings.timeout if probes[at].writable else _STANDBY_MARGIN
                if at not in listed and any(abs(started - other) < margin for other in alike):
                    self._aliases.add(at)
                else:
                    self._aliases.discard(at)
                    alike.append(started)


def _upstream(standby: Probe, settings: ClusterSettings) -> Endpoint | None:
    receiver = standby.row(queries.RECEIVER)
    sender = endpoint(text(receiver, "sender_host"), text(receiver, "sender_port"))
    return dial(sender, standby.at.host, settings.address_map) if sender else None


def _vacancies(group: Group, probes: Probes) -> int:
    """Members that the group shows signs of, beyond those that we know."""
    servers = [probes[node.at] for node in group.nodes]
    primary = group.primary(probes)
    if primary is None:
        return int(all(server.standby for server in servers))
    slots = probes[primary.at].replies.get(queries.SLOTS, ())
    idle = sum(slot.get("slot_type") == "physical" and flag(slot, "active") is False for slot in slots)
    return max(idle - sum(not server.answers for server in servers), 0)
