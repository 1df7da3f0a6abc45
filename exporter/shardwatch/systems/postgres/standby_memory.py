"""How many members each replicaset has had, and whether its commits waited for a standby."""

from collections.abc import Container
from dataclasses import dataclass, replace

from shardwatch.memory.notes import Notes
from shardwatch.systems.postgres.standbys import Link, Links

_NOTE = "postgres.standbys.1"
_ACCEPTED = "postgres.accepted.1"  # shared: by cluster and replicaset, how often `shardwatch accept` has been run
_Accepted = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Past:
    members: int = 1  # the most that have streamed at once, the primary too, less those removed on purpose
    synchronous: bool = False
    listed: int = 0  # members that a person has listed
    primary: str = ""
    slots: frozenset[str] = frozenset()  # of that primary, on which a standby has streamed
    accepted: int = 0


@dataclass(frozen=True)
class Present:
    """A replicaset whose primary could be read."""

    primary: str
    links: Links
    addressed: int
    listed: int
    slots: frozenset[str]  # all that the primary has
    synchronous: bool
    managed: bool  # Patroni drops a dead standby's slot by itself

    @property
    def live(self) -> int:
        return 1 + sum(link.lag is not None for link in self.links.all)


class StandbyMemory:
    def __init__(self, cluster: str, notes: Notes) -> None:
        self._cluster = cluster
        self._notes = notes
        self._past = dict(notes.read(_NOTE, dict[str, Past]) or {})
        self._live: dict[str, int] = {}  # at the last poll

    def of(self, replicaset: str) -> Past:
        return self._past.get(replicaset) or Past()

    def retain(self, replicasets: Container[str]) -> None:
        self._past = {name: past for name, past in self._past.items() if name in replicasets}
        self._live = {name: live for name, live in self._live.items() if name in replicasets}
        self._notes.write(_NOTE, dict(self._past))

    def follow(self, replicaset: str, now: Present) -> Past:
        past = self.of(replicaset)
        # A standby that reconnects can have two senders for a moment.
        lasting = min(now.live, self._live.get(replicaset, 1))
        self._live[replicaset] = now.live
        accepted = (self._notes.read_shared(_ACCEPTED, _Accepted) or {}).get(self._cluster, {}).get(replicaset, 0)
        if accepted > past.accepted:
            past = Past(accepted=accepted)
            lasting = now.live
        slots = (past.slots & now.slots if now.primary == past.primary else frozenset()) | _streaming_slots(now)
        members = max(past.members, lasting)
        slot_dropped = now.primary == past.primary and not now.managed and not past.slots <= now.slots
        if slot_dropped or now.listed < past.listed:
            members = min(members, now.addressed + len(standbys_among(now.links, slots)))
        synchronous = past.synchronous or now.synchronous
        self._past[replicaset] = past = replace(
            past, members=members, synchronous=synchronous, listed=now.listed, primary=now.primary, slots=slots
        )
        return past


async def accept(notes: Notes, cluster: str, replicaset: str) -> None:
    """Makes whichever process watches the cluster forget what that replicaset has had."""

    def once_more(before: _Accepted | None) -> _Accepted:
        counts = (before or {}).get(cluster, {})
        return {**(before or {}), cluster: {**counts, replicaset: counts.get(replicaset, 0) + 1}}

    await notes.update_shared(_ACCEPTED, _Accepted, once_more)


def _streaming_slots(now: Present) -> frozenset[str]:
    return frozenset(link.slot for link in now.links.all if link.lag is not None and link.slot in now.slots)


def standbys_among(links: Links, slots: Container[str]) -> list[Link]:
    """Of the links without an address. A slot on which we have never seen a standby is only a slot."""
    return [link for link in links.unaddressed if link.lag is not None or link.slot in slots]
