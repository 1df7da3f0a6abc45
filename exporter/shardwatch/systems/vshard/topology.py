"""Who the storages are, pieced together from what each instance says of the others, and remembered."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from shardwatch.addresses import Endpoint, dial, parse_endpoint
from shardwatch.systems.vshard.reading import Reading
from shardwatch.systems.vshard.replies import ConfiguredMember, Contact, Peer


@dataclass(frozen=True, slots=True)
class Member:
    key: str  # vshard's name or UUID for it; its address until that is known
    name: str = ""  # from a classic config, or the server's own
    advertised: Endpoint | None = None
    at: Endpoint | None = None

    @property
    def label(self) -> str:
        return self.name or str(self.advertised or self.key)


@dataclass
class Shard:
    """A storage replicaset."""

    members: dict[str, Member] = field(default_factory=dict)
    weight: float | None = None
    locked: bool = False


Topology = Mapping[str, Shard]


def home(reading: Reading, topology: Topology) -> str | None:
    """The storage replicaset that an instance says it belongs to."""
    return next((key for key in reading.info.replicaset_ids if key in topology), None) if reading.info else None


def survey(old: Topology, readings: Iterable[Reading], address_map: Mapping[str, str]) -> Topology:
    """The topology after these readings. What they leave unsaid stays as it was."""
    # The storages' configs come first, as the rebalancer goes by one of those.
    ordered = sorted(readings, key=lambda reading: (reading.storage is None, not reading.writable))
    new = {key: Shard() for key in sorted(_replicasets(old, ordered))}
    listed = _Listing(new, old, address_map)
    for reading in ordered:
        listed.from_config(reading)
    for reading in ordered:
        listed.from_router(reading)
    for reading in ordered:
        listed.from_replication(reading)
    for reading in ordered:
        listed.from_storage(reading)
    listed.from_memory()
    return new


def _replicasets(old: Topology, readings: list[Reading]) -> set[str]:
    """Those that anyone names: while a new config is rolled out, a replicaset can hold buckets before all know it."""
    named: set[str] = set()
    tellers: set[tuple[str, ...]] = set()
    for reading in readings:
        # The function's reply may be a minute old, so it counts only where there is no other.
        source = reading.router or reading.storage or reading.facts
        if source and source.replicasets:
            own = reading.info.replicaset_ids if reading.info and not reading.router else ()
            tellers.add(own)
            named.update(key for key in dict(source.replicasets) if key not in own)
    # One that was taken out of the config goes on naming itself, so its word counts only if nobody else speaks.
    if len(tellers) == 1:
        own = tellers.pop()
        views = (view for reading in readings for view in (reading.storage, reading.facts) if view)
        named.update(key for view in views for key in own if key in view.replicasets)
    return named or set(old)


class _Listing:
    """Fills in the members, from the best source to the worst: the first to give a name or an address decides."""

    def __init__(self, new: Topology, old: Topology, address_map: Mapping[str, str]) -> None:
        self._new, self._old, self._address_map = new, old, address_map
        self._complete: set[str] = set()  # replicasets for which somebody listed every member
        self._registered: dict[str, set[str]] = {}  # by replicaset: the instances that its live members know of

    def from_config(self, reading: Reading) -> None:
        for key, configured in dict(reading.facts.replicasets if reading.facts else ()).items():
            if shard := self._new.get(key):
                if shard.weight is None:
                    shard.weight, shard.locked = configured.weight, configured.lock
                self._complete.add(key)
                for member_key, member in dict(configured.members).items():
                    if member_key not in shard.members:
                        self._add(key, member_key, reading, _configured_address(member), member.name)

    def from_router(self, reading: Reading) -> None:
        for key, routed in (reading.router.replicasets if reading.router else {}).items():
            for contact in routed.contacts:
                if contact.key:
                    self._add(key, contact.key, reading, parse_uri(contact.uri))
            for member_key in routed.pings:
                self._complete.add(key)
                self._add(key, member_key, reading, None)

    def from_replication(self, reading: Reading) -> None:
        if reading.info is None or (key := home(reading, self._new)) is None:
            return
        info, members = reading.info, self._new[key].members
        by_name = key != info.replicaset_ids[-1]
        me = Peer(info.uuid, info.name)
        own_address = parse_uri(reading.storage.uri) if reading.storage else None
        others = [(peer, parse_uri(peer.upstream.peer) if peer.upstream else None) for peer in info.peers]
        for who, address in ((me, own_address), *others):
            member_key = who.name if by_name and who.name else who.uuid
            self._registered.setdefault(key, set()).add(member_key)
            # A replica that was removed long ago is still registered, but nobody replicates from it.
            if member_key in members or (key not in self._complete and (address or who is me)):
                self._add(key, member_key, reading, address, who.name)

    def from_storage(self, reading: Reading) -> None:
        for key, master in masters(reading):
            if key in self._new and (address := parse_uri(master.uri)) and not self._knows(key, address):
                self._add(key, master.key or str(address), reading, address)

    def from_memory(self) -> None:
        for key, shard in self._new.items():
            old = self._old.get(key, Shard())
            if shard.weight is None:
                shard.weight, shard.locked = old.weight, old.locked
            for before in old.members.values():
                if now := shard.members.get(before.key):
                    placed = now if now.advertised else before
                    shard.members[now.key] = replace(placed, name=now.name or before.name)
                elif key not in self._complete and before.key in self._registered.get(key, (before.key,)):
                    shard.members[before.key] = before
            shard.members = dict(sorted(shard.members.items(), key=lambda item: item[1].label))

    def _knows(self, key: str, address: Endpoint) -> bool:
        shards = (self._new[key], self._old.get(key, Shard()))
        return key in self._complete or any(m.advertised == address for s in shards for m in s.members.values())

    def _add(self, key: str, member_key: str, teller: Reading, address: Endpoint | None, name: str | None = "") -> None:
        if (shard := self._new.get(key)) is None:
            return
        member = shard.members.get(member_key) or Member(member_key, "" if _is_uuid(member_key) else member_key)
        if address and not member.advertised:
            member = replace(member, advertised=address, at=dial(address, teller.at.host, self._address_map))
        shard.members[member_key] = replace(member, name=name) if name and not member.name else member


def masters(reading: Reading) -> Iterator[tuple[str, Contact]]:
    """Each replicaset's master in a storage's config, where that names one."""
    for key, neighbour in (reading.storage.replicasets if reading.storage else {}).items():
        if isinstance(neighbour.master, Contact):
            yield key, neighbour.master


def parse_uri(uri: str) -> Endpoint | None:
    """None for a Unix socket, which cannot be called from elsewhere."""
    location = uri.rpartition("@")[2].partition("?")[0]
    return parse_endpoint(f"localhost:{location}" if location.isdigit() else location)


def _configured_address(member: ConfiguredMember) -> Endpoint | None:
    host = member.host or "localhost"
    return parse_endpoint(f"[{host.strip('[]')}]:{member.port}" if ":" in host else f"{host}:{member.port}")


def _is_uuid(key: str) -> bool:
    return len(key) == 36 and key.count("-") == 4 and not key.strip("0123456789abcdef-")
