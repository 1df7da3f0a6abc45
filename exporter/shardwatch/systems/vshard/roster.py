"""Which reading belongs to which instance. One instance can answer at several addresses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from shardwatch.addresses import Endpoint
from shardwatch.systems.vshard.reading import Reading
from shardwatch.systems.vshard.replies import BoxInfo
from shardwatch.systems.vshard.topology import Member, Topology


@dataclass(frozen=True, slots=True)
class Seat:
    """An instance, and what it answered."""

    replicaset: str
    name: str
    member: Member
    reading: Reading | None  # None if it has no address, or another instance answers there

    @property
    def info(self) -> BoxInfo | None:
        return self.reading.info if self.reading else None

    @property
    def at(self) -> Endpoint | None:
        return self.reading.at if self.reading else self.member.at


@dataclass(frozen=True)
class Roster:
    storages: Mapping[str, Sequence[Seat]]  # by replicaset
    routers: Sequence[Seat]  # those that are not storages too

    @cached_property
    def seats(self) -> list[Seat]:
        return [*(seat for seats in self.storages.values() for seat in seats), *self.routers]


def take_roll(
    topology: Topology,
    readings: Mapping[Endpoint, Reading],
    seeds: Sequence[Endpoint],
    last_seen: Mapping[Endpoint, BoxInfo],
) -> Roster:
    """`last_seen` has who last answered at each seed, so that a dead router keeps its name."""
    by_id: dict[str, Reading] = {}
    for reading in readings.values():
        for key in reading.info.ids if reading.info else ():
            by_id.setdefault(key, reading)
    members = [member for shard in topology.values() for member in shard.members.values()]
    labels = Counter(member.label for member in members)

    def seat(replicaset: str, member: Member) -> Seat:
        reading = by_id.get(member.key)
        if reading is None and member.at and (there := readings.get(member.at)):
            reading = there if there.info is None or member.key == str(member.advertised) else None
        # A classic config may give two instances one name.
        return Seat(replicaset, member.label if labels[member.label] == 1 else member.key, member, reading)

    storages = {key: [seat(key, member) for member in shard.members.values()] for key, shard in topology.items()}
    taken = {member.key for member in members}
    addresses = {member.at for member in members}
    unidentified = {s.at.port for seats in storages.values() for s in seats if s.at and s.info is None}
    routers = []
    for at in seeds:
        info = last_seen.get(at)
        if info is None:
            # It has never said who it is, and may be a storage under another host name.
            if at not in addresses and at.port not in unidentified:
                routers.append(Seat(str(at), str(at), Member(str(at), at=at), readings.get(at)))
        elif taken.isdisjoint(info.ids):
            taken.update(info.ids)
            name = info.name if info.name and not labels[info.name] else str(at)
            labels[name] += 1
            group = info.replicaset.name if info.replicaset else None
            replicaset = group if group and group not in topology else name
            routers.append(Seat(replicaset, name, Member(info.uuid, at=at), by_id.get(info.uuid) or readings.get(at)))
    return Roster(storages, routers)


def by_authority(seats: Sequence[Seat]) -> list[Reading]:
    """The members that can be asked, the one that best speaks for the replicaset first."""
    readings = [seat.reading for seat in seats if seat.reading and not seat.reading.lost]
    return sorted(readings, key=lambda r: (not r.writable, -sum(r.info.changes.values()) if r.info else 0))
