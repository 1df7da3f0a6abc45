"""What is remembered of a cluster, between polls and between runs: its members, their names and their addresses."""

from msgspec import Struct

from shardwatch.addresses import Endpoint

NOTE = "vshard.members.1"


class KnownMember(Struct, frozen=True, omit_defaults=True):
    key: str  # vshard's name or UUID for it; its address until that is known
    name: str = ""  # from a config, or the server's own
    advertised: Endpoint | None = None
    told_by: str = ""  # the host that gave that address, which stands in for "localhost" in it
    replicaset: str = ""  # only of a Cartridge router

    @property
    def label(self) -> str:
        return self.name or str(self.advertised or self.key)


class KnownReplicaset(Struct, frozen=True, omit_defaults=True):
    key: str  # vshard's name or UUID for it
    members: tuple[KnownMember, ...] = ()
    name: str = ""  # Cartridge's alias
    uuid: str = ""  # known once one of its members has answered
    weight: float | None = None
    locked: bool = False
    all_writable: bool = False


class KnownGroup(Struct, frozen=True, omit_defaults=True):
    id: str  # never changes
    name: str
    name_is_settled: bool = False  # it came from a router or from Cartridge
    replicasets: tuple[KnownReplicaset, ...] = ()
    routers: tuple[KnownMember, ...] = ()  # those that Cartridge lists


class KnownInstance(Struct, frozen=True, omit_defaults=True):
    """Who last answered at an address, so that it keeps its name and its roles while it is down."""

    ids: tuple[str, ...]  # its name if it has one, and its UUID
    replicaset: str = ""
    groups: tuple[str, ...] = ()  # the ids of those that it has a config of
    routes: tuple[str, ...] = ()  # the ids of those that it is a router of


class Known(Struct, frozen=True, omit_defaults=True):
    groups: tuple[KnownGroup, ...] = ()
    instances: dict[str, KnownInstance] = {}  # by address, for the configured addresses and for routers

    @property
    def identity(self) -> frozenset[str]:
        return frozenset(each.uuid for group in self.groups for each in group.replicasets if each.uuid)
