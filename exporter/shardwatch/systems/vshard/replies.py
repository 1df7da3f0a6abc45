"""The shapes of Tarantool's and vshard's replies, as far as they are read."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from shardwatch.transports import BadReply

T = TypeVar("T")

MAX_BUCKETS = 1_000_000

# Lua has one kind of table, so an empty map can arrive as an empty array. `dict()` takes either.
Empty = tuple[()]
Name = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Amount = Annotated[float, Meta(ge=0, le=1e30)]
BucketId = Annotated[int, Meta(ge=1, le=MAX_BUCKETS)]


def parse(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        # Its text names a type and a place, and never a value.
        raise BadReply(f"the reply to {what} is not as expected: {error}"[:200]) from None


class Link(Struct):
    status: str = ""
    peer: str = ""
    lag: float | None = None
    idle: float | None = None

    @property
    def alive(self) -> bool:
        return self.status in ("follow", "sync")


class Peer(Struct):
    uuid: Name
    name: Name | None = None
    upstream: Link | None = None
    downstream: Link | None = None


class Election(Struct):
    state: str = "follower"
    term: Count = 0
    leader: Count = 0


class Synchro(Struct):
    quorum: Count | None = None


class Identity(Struct):
    uuid: Name | None = None
    name: Name | None = None


class BoxInfo(Struct):
    uuid: Name
    ro: bool
    version: str = ""
    name: Name | None = None
    pid: int = 0
    uptime: Amount | None = None
    schema_version: int | None = None  # from 2.11
    replicaset: Identity | Empty = ()  # from 3.0
    cluster: Identity | Empty = ()  # before 3.0, this is the replicaset
    replication: dict[str, Peer] | Empty = ()
    vclock: dict[str, Count] | Empty = ()
    election: Election | Empty = ()
    synchro: Synchro | Empty = ()

    @property
    def ids(self) -> tuple[str, ...]:
        """vshard knows an instance by its name or by its UUID, as it was configured."""
        return (self.name, self.uuid) if self.name else (self.uuid,)

    @property
    def replicaset_ids(self) -> tuple[str, ...]:
        identity = self.replicaset or self.cluster or Identity()
        return tuple(filter(None, (identity.name, identity.uuid)))

    @property
    def peers(self) -> list[Peer]:
        return [peer for peer in dict(self.replication).values() if peer.uuid != self.uuid]

    @property
    def changes(self) -> dict[str, int]:
        """The vclock without component 0, which counts changes that are never replicated."""
        return {origin: lsn for origin, lsn in dict(self.vclock).items() if origin != "0"}


class SlabInfo(Struct):
    quota_size: Amount
    quota_used: Amount
    arena_used: Amount


class Counter(Struct):
    total: Amount


class BoxStat(Struct, rename="upper"):
    select: Counter
    insert: Counter
    replace: Counter
    update: Counter
    upsert: Counter
    delete: Counter

    @property
    def writes(self) -> float:
        return sum(counter.total for counter in (self.insert, self.replace, self.update, self.upsert, self.delete))


class Contact(Struct):
    """A member as a router or another storage sees it."""

    uri: str = ""
    uuid: Name | None = None
    name: Name | None = None
    status: str = ""  # a router's word
    state: str = ""  # a storage's, if it has a connection

    @property
    def key(self) -> str | None:
        return self.name or self.uuid


class Service(Struct):
    error: str = ""


class Failover(Struct):
    replicas: dict[Name, Service | Empty] | Empty = ()  # from vshard 0.1.34


class Services(Struct):
    failover: Failover | Empty = ()


class RoutedBuckets(Struct):
    available_rw: Count = 0
    available_ro: Count = 0
    unreachable: Count = 0


class RoutedReplicaset(Struct):
    master: Contact | Empty = ()
    replica: Contact | Empty = ()
    bucket: RoutedBuckets | Empty = ()
    services: Services | Empty = ()

    @property
    def contacts(self) -> list[Contact]:
        return [contact for contact in (self.master, self.replica) if contact]

    @property
    def has_master(self) -> bool:
        return not (self.master and self.master.status in ("unreachable", "missing"))

    @property
    def pings(self) -> dict[str, Service | Empty]:
        return dict(self.services.failover.replicas) if self.services and self.services.failover else {}

    @property
    def buckets(self) -> int:
        return sum(msgspec.structs.astuple(self.bucket)) if self.bucket else 0


class RouterInfo(Struct):
    replicasets: dict[Name, RoutedReplicaset]
    is_enabled: bool = True


class Neighbour(Struct):
    master: Contact | str | Empty = ()  # the text "auto" if it is not fixed by the config


class StoredBuckets(Struct, frozen=True):
    """Only to notice a change by: `active` includes pinned buckets, and `garbage` counts the sent ones."""

    total: int
    active: int = 0
    pinned: int = 0
    sending: int = 0
    receiving: int = 0
    garbage: int = 0
    lock: bool = False


class StorageInfo(Struct):
    replicasets: dict[Name, Neighbour]
    bucket: StoredBuckets
    uri: str = ""
    is_enabled: bool = True


class ConfiguredMember(Struct):
    host: str | None = None
    port: str | int | None = None
    name: str | None = None


class ConfiguredReplicaset(Struct):
    weight: Amount
    members: dict[Name, ConfiguredMember] | Empty
    lock: bool = False


class SpaceSize(Struct, gc=False):
    len: Amount
    bsize: Amount
    index_bsize: dict[str, Amount] | Empty | None = None


class Facts(Struct):
    """The reply of facts.lua."""

    replicasets: dict[Name, ConfiguredReplicaset] | Empty
    spaces: dict[str, SpaceSize] | Empty
    bucket_count: BucketId | None = None
    shard_index: str | int | None = None
    disbalance_threshold: Amount | None = None
    disabled: bool = False


class BucketRow(Struct, array_like=True, gc=False):
    id: BucketId
    status: str


class Field(Struct):
    name: str = ""


class SpaceOptions(Struct):
    temporary: bool = False
    type: str = "normal"
    view: bool = False
    group_id: int = 0  # 1 if it is not replicated


class SpaceRow(Struct, array_like=True):
    id: Count
    owner: int
    name: Name
    engine: str
    field_count: int
    options: SpaceOptions | Empty
    format: list[Field]


class IndexRow(Struct, array_like=True):
    space_id: int
    id: int
    name: str
    type: str
    options: Any
    parts: list[dict[str, Any] | tuple[int, str]]  # a map if the part has options


class ShardingKeyRow(Struct, array_like=True):
    space: str
