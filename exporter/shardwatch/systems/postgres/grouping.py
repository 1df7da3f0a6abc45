"""Which replicaset a server belongs to, where the cluster does not say."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from shardwatch.addresses import Endpoint
from shardwatch.model import Purpose
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, number, text
from shardwatch.systems.postgres.layout import Group, Node, Probes
from shardwatch.systems.postgres.probe import Probe

_STANDBY_MARGIN = 0.02  # seconds: two standbys can be alike in all else, and be started together


@dataclass(frozen=True)
class Member:
    """What a server said of itself when it last answered, and where we put it."""

    system_id: str = ""
    cluster_name: str = ""
    patroni: bool = False
    standby: bool = False
    slot: str = ""  # that it last streamed from
    upstream: Endpoint | None = None
    apply_delay: float = 0.0  # by which it is meant to trail
    replicaset: str = ""
    stated: bool = False  # the cluster or the config put it there


class Grouping:
    """A system id is no proof of one replicaset, since shards may be clones of one backup."""

    def __init__(
        self,
        probes: Probes,
        known: Mapping[Endpoint, Member],
        named: Mapping[Endpoint, str],
        told_by: Mapping[Endpoint, Endpoint],
    ) -> None:
        self._probes = probes
        self._known = known
        self._told_by = told_by
        self._homes = dict(named)  # the name of each server's replicaset
        self._declared: set[str] = set()

    def groups(self, declared: Sequence[Group], others: Sequence[Endpoint], unlisted: Purpose) -> list[Group]:
        self._homes |= {node.at: group.name for group in declared for node in group.nodes}
        self._declared = {group.name for group in declared}
        self._place([at for at in others if at not in self._homes])
        groups = {group.name: group for group in declared}
        for at in others:
            name = self._homes[at]
            group = groups.get(name) or Group(name, (), purpose=unlisted)
            database = group.nodes[0].at.database if group.nodes else ""
            groups[name] = replace(group, nodes=(*group.nodes, Node.given(replace(at, database=database))))
        return list(groups.values())

    def _place(self, servers: Sequence[Endpoint]) -> None:
        self._homes |= {at: name for at in servers if (name := self._remembered_home(at))}
        new = [at for at in servers if at not in self._homes]
        founded = set()
        for at in sorted(new, key=lambda at: (not self._probes[at].writable, at not in self._known)):
            home = self._home_of_known(at) if at in self._known else self._home_of_unseen(at)
            if home is None:
                home = self._unused_name(at)
                founded.add(home)
            self._homes[at] = home
        # A standby that has been pointed at another shard is a copy of that one now.
        for at in servers:
            if self._probes[at].streaming and (home := self._home_of_upstream(at)):
                self._homes[at] = home
        for name in founded:
            members = [at for at in servers if self._homes[at] == name]
            if members and str(members[0]) not in self._homes.values():
                self._homes |= dict.fromkeys(members, str(members[0]))

    def _unused_name(self, at: Endpoint) -> str:
        """A replicaset keeps its name even when the server that it was named after has been rebuilt as another."""
        name = str(at)
        while name in self._homes.values():
            name += "+"
        return name

    def _remembered_home(self, at: Endpoint) -> str:
        """A name that the config has dropped is forgotten, and so is a lone server that a map has come to explain."""
        member = self._known.get(at)
        if member is None or member.stated:
            return ""
        if self._declared and member.replicaset not in self._declared:
            return ""
        return member.replicaset

    def _home_of_known(self, at: Endpoint) -> str | None:
        server, system_id = self._probes[at], self._known[at].system_id
        if not server.writable and (home := self._home_of_upstream(at)):
            return home
        if home := self._home_of_follower(at):
            return home
        kin = [other for other in self._homes if system_id and self._system_id(other) == system_id]
        homes = list(dict.fromkeys(self._homes[other] for other in kin))
        if not server.writable:
            return next(iter(homes), None)
        primaries = [other for other in kin if other in self._probes and self._probes[other].writable]
        for other in primaries:
            if _awaits(self._probes[other], server) or _awaits(server, self._probes[other]):
                return self._homes[other]
        # Where a map lists the shards, a server outside it is not one.
        led = {self._homes[other] for other in primaries} - self._declared
        open_homes = [home for home in homes if home not in led]
        return open_homes[0] if len(homes) == 1 and open_homes else None

    def _home_of_unseen(self, at: Endpoint) -> str | None:
        return self._home_of_follower(at) or (self._homes.get(self._told_by[at]) if at in self._told_by else None)

    def _home_of_upstream(self, at: Endpoint) -> str | None:
        upstream = self._known[at].upstream
        if upstream is None or self._system_id(upstream) not in ("", self._system_id(at)):
            return None
        return self._homes.get(upstream)

    def _home_of_follower(self, at: Endpoint) -> str | None:
        for other, home in self._homes.items():
            follows = other in self._known and self._known[other].upstream == at
            if follows and self._system_id(at) in ("", self._system_id(other)):
                return home
        return None

    def _system_id(self, at: Endpoint) -> str:
        return self._known[at].system_id if at in self._known else ""


def _awaits(primary: Probe, promoted: Probe) -> bool:
    """Whether one still keeps a slot for the other, which has since been promoted."""
    slot = text(promoted.row(queries.STANDBY_SETTINGS), "slot_name")
    idle = (row for row in primary.reply(queries.SLOTS) or () if flag(row, "active") is False)
    return promoted.timeline > primary.timeline and any(row.get("slot_name") == slot for row in idle)


def find_aliases(probes: Probes, known: Mapping[Endpoint, Member], stated: Set[Endpoint], lag: float) -> set[Endpoint]:
    """A server under two addresses must not count as two primaries. It has one role and one start time.

    A recording of the first release has only uptimes, which can be off by `lag`.
    """
    aliases = set()
    starts: dict[tuple[object, ...], list[float]] = {}
    for at in sorted(probes, key=lambda at: at not in stated):
        server = probes[at]
        instance = server.row(queries.INSTANCE)
        started, margin = number(instance, "started"), 0.0
        if started is None and (uptime := number(instance, "uptime")) is not None:
            started, margin = server.time - uptime, lag if server.writable else _STANDBY_MARGIN
        if started is None:
            continue
        alike = starts.setdefault((server.facts, server.standby, known[at].slot if server.standby else ""), [])
        if at not in stated and any(abs(started - other) <= margin for other in alike):
            aliases.add(at)
        else:
            alike.append(started)
    return aliases
