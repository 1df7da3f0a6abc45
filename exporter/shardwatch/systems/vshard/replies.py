"""The shapes of Tarantool's and vshard's replies, as far as they are read. Only these fields are ever recorded."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_BUCKETS = 1_000_000

# Lua has one kind of table, so an empty map can arrive as an empty array. `dict()` takes either.
Empty = tuple[()]
Name = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Amount = Annotated[float, Meta(ge=0, le=1e30)]
BucketId = Annotated[int, Meta(ge=1, le=MAX_BUCKETS)]


class Link(Struct, frozen=True):
    status: str = ""
    peer: str = ""
    lag: float | None = None
    idle: float | None = None

    @property
    def works(self) -> bool:
        return self.status in ("follow", "sync")


class Peer(Struct, frozen=True):
    uuid: Name
    name: Name | None = None
    upstream: Link | None = None
    downstream: Link | None = None

    @property
    def links(self) -> list[Link]:
        return [link for link in (self.upstream, self.downstream) if link]


class Election(Struct, frozen=True):
    state: str = "follower"
    term: Count = 0
    leader: Count = 0


class SynchroQueue(Struct, frozen=True):
    owner: Count | None = None  # from 2.10; 0 if nobody has claimed it


class Synchro(Struct, frozen=True):
    quorum: Count | None = None
    queue: SynchroQueue | Empty = ()


class Identity(Struct, frozen=True):
    uuid: Name | None = None
    name: Name | None = None


class ConfigAlert(Struct, frozen=True):
    type: str = "warn"


class ConfigStatus(Struct, frozen=True):
    status: str = ""
    alerts: list[ConfigAlert] = []


class BoxInfo(Struct, frozen=True):
    uuid: Name
    ro: bool
    version: str = ""
    name: Name | None = None
    pid: int = 0
    lsn: float | None = None
    uptime: Amount | None = None
    schema_version: int | None = None  # from 2.11
    replicaset: Identity | Empty = ()  # from 3.0
    cluster: Identity | Empty = ()  # before 3.0, this is the replicaset
    replication: dict[str, Peer] | Empty = ()
    vclock: dict[str, Count] | Empty = ()
    election: Election | Empty = ()
    synchro: Synchro | Empty = ()
    config: ConfigStatus | Empty = ()  # from 3.2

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


class SlabInfo(Struct, frozen=True):
    quota_size: Amount
    quota_used: Amount
    arena_used: Amount
    items_used: Amount | None = None
    items_size: Amount | None = None


class Counter(Struct, frozen=True):
    total: Amount


class BoxStat(Struct, frozen=True, rename="upper"):
    select: Counter
    insert: Counter
    replace: Counter
    update: Counter
    upsert: Counter
    delete: Counter
    error: Counter | None = None

    @property
    def writes(self) -> float:
        return self.insert.total + self.replace.total + self.update.total + self.upsert.total + self.delete.total


class Connection(Struct, frozen=True):
    """A member as a router or another storage sees it."""

    uri: str = ""
    uuid: Name | None = None
    name: Name | None = None
    status: str = ""  # a router's word
    state: str = ""  # a storage's, if it has connected

    @property
    def key(self) -> str | None:
        return self.name or self.uuid


class Service(Struct, frozen=True):
    """One of vshard's background fibers. They show themselves from vshard 0.1.22."""

    error: str = ""
    activity: str = ""


class Failover(Struct, frozen=True):
    replicas: dict[Name, Service | Empty] | Empty = ()  # from vshard 0.1.34


class RoutingServices(Struct, frozen=True):
    failover: Failover | Empty = ()
    master_search: Service | Empty = ()  # only with master = 'auto'


class RoutedBuckets(Struct, frozen=True):
    available_rw: Count = 0
    available_ro: Count = 0
    unreachable: Count = 0


class RoutedReplicaset(Struct, frozen=True):
    master: Connection | Empty = ()
    replica: Connection | Empty = ()
    bucket: RoutedBuckets | Empty = ()
    services: RoutingServices | Empty = ()

    @property
    def connections(self) -> list[Connection]:
        return [connection for connection in (self.master, self.replica) if connection]

    @property
    def ping_errors(self) -> dict[str, str]:
        """For every member, with no text if it answers."""
        pings = self.services.failover.replicas if self.services and self.services.failover else ()
        return {member: ping.error if ping else "" for member, ping in dict(pings).items()}

    @property
    def buckets(self) -> int:
        counts = self.bucket or RoutedBuckets()
        return counts.available_rw + counts.available_ro + counts.unreachable


class RouterServices(Struct, frozen=True):
    discovery: Service | Empty = ()


class RouterInfo(Struct, frozen=True):
    replicasets: dict[Name, RoutedReplicaset] | Empty
    is_enabled: bool = True
    services: RouterServices | Empty | None = None
    # Our function adds these.
    bucket_count: BucketId | None = None
    discovery_mode: str | None = None
    config: str | None = None  # a digest


class Neighbour(Struct, frozen=True):
    master: Connection | str | Empty = ()  # the text "auto" if the config does not fix it


class StoredBuckets(Struct, frozen=True):
    """Only to notice a change by: `active` includes pinned buckets, and `garbage` counts the sent ones."""

    total: int
    active: int = 0
    pinned: int = 0
    sending: int = 0
    receiving: int = 0
    garbage: int = 0
    lock: bool = False


class StorageServices(Struct, frozen=True):
    rebalancer: Service | Empty = ()


class StorageRole(Struct, frozen=True):
    status: str = ""  # "master", or how it follows the master


class Vinyl(Struct, frozen=True):
    used: Amount  # of its memory
    quota: Amount
    failures: Amount  # of its background tasks, since the last dump that succeeded


class StorageInfo(Struct, frozen=True):
    replicasets: dict[Name, Neighbour] | Empty  # from our function, only those that it has connected to
    bucket: StoredBuckets | None = None
    uri: str = ""
    is_enabled: bool = True
    replication: StorageRole | Empty | None = None
    services: StorageServices | Empty | None = None
    # Our function adds these.
    config: str | None = None  # a digest
    rebalancer_enabled: bool | None = None
    bucket_generation: int | None = None
    bucket_space: Count | None = None
    vinyl: Vinyl | None = None
    serves_crud: bool | None = None

    @property
    def masters(self) -> dict[str, Connection]:
        """By replicaset, where the config fixes one."""
        neighbours = dict(self.replicasets).items()
        return {key: neighbour.master for key, neighbour in neighbours if isinstance(neighbour.master, Connection)}


class Calls(Struct, frozen=True):
    """Of functions other than ours."""

    total: Amount
    quiet_seconds: Amount  # for at least this long there has been none


class State(Struct, frozen=True):
    """What one instance says in every poll. Our function gives it whole, and stock calls give its first five fields."""

    info: BoxInfo | None = None
    slab: SlabInfo | None = None
    stat: BoxStat | None = None
    storage: StorageInfo | None = None
    routers: dict[Name, RouterInfo] | Empty = ()
    calls: Calls | None = None
    waiting: Amount | None = None  # requests that seem to wait for a write
    versions: dict[str, str] | Empty | None = None
    settings: dict[str, str] | Empty | None = None
    schema_version: int | None = None
    synchro_quorum: Count | None = None
    cartridge_state: str | None = None
    # The function of release 0.1 gives only these.
    bucket_count: BucketId | None = None
    shard_index: str | int | None = None
    disabled: bool = False


class ConfiguredMember(Struct, frozen=True):
    host: str | None = None
    port: str | int | None = None
    name: str | None = None
    master: bool = False
    replicaset: str | None = None  # only of a Cartridge router


class ConfiguredReplicaset(Struct, frozen=True):
    weight: Amount
    members: dict[Name, ConfiguredMember] | Empty
    lock: bool = False
    name: str | None = None  # Cartridge's alias
    all_writable: bool = False  # Cartridge's all_rw

    @property
    def master(self) -> str | None:
        """None if vshard is to find it."""
        return next((key for key, member in dict(self.members).items() if member.master), None)


class Config(Struct, frozen=True):
    """The sharding config of one storage or router."""

    replicasets: dict[Name, ConfiguredReplicaset]
    digest: str | None = None
    bucket_count: BucketId | None = None
    shard_index: str | int | None = None
    disbalance_threshold: Amount | None = None
    # Only Cartridge knows these.
    group: str | None = None
    routers: dict[Name, ConfiguredMember] | Empty | None = None


class BucketRow(Struct, frozen=True, array_like=True, gc=False):
    id: BucketId
    status: str
