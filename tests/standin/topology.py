"""What a made-up cluster consists of. Tests write `Tier` and `Table`; the cluster makes the rest."""

from dataclasses import dataclass, field

VERSION = "26.1.3-0-g83c615e3e"
EPOCH = 1_798_910_000  # the wall clock when a cluster's own clock reads 0


@dataclass(eq=False)
class Tier:
    name: str = "default"
    instances: int = 4
    factor: int = 2
    bucket_count: int = 3000  # 0 makes an arbiter tier
    weights: tuple = ()  # of the first replicasets; the others have 1
    can_vote: bool = True
    scattered: bool = False  # buckets are dealt at random, as after many rebalances
    replicasets: list = field(default_factory=list, repr=False)
    homes: dict = field(default_factory=dict, repr=False)  # bucket id -> where a fresh router sends it
    config_version: int = 1

    @property
    def bootstrapped(self):
        return bool(self.homes)

    def buckets_by_home(self):
        buckets = {replicaset: [] for replicaset in self.replicasets}
        for bucket, replicaset in self.homes.items():
            buckets[replicaset].append(bucket)
        return buckets


@dataclass(eq=False)
class Table:
    name: str = "products"
    rows: int = 200_000
    engine: str = "memtx"
    is_global: bool = False
    tier: str | None = None  # by default the first that has buckets
    sharded_by: str = "id"  # "category" is not unique, so it may be skewed honestly
    row_bytes: int = 28
    id: int = 0
    schema_version: int = 0
    operable: bool = True
    placement: object = field(default=None, repr=False)


@dataclass(eq=False)
class Replicaset:
    name: str
    uuid: str
    tier: Tier = field(repr=False)
    members: list = field(default_factory=list, repr=False)
    master: object = field(default=None, repr=False)
    target_master: object = field(default=None, repr=False)  # set only during a switchover
    weight: float = 0
    weight_origin: str = "auto"
    state: str = "not-ready"
    buckets: set = field(default_factory=set, repr=False)
    in_transit: dict = field(default_factory=dict)  # "sending", "receiving", "garbage" or "pinned" -> count
    row_width: float = 1
    reads: float = 0
    writes: float = 0
    reads_per_second: float = 0
    writes_per_second: float = 0
    failed_writes: float = 0  # beside `writes`, which succeeded
    blocks: float = 0  # DO blocks sent by other routers

    @property
    def present(self):
        return [member for member in self.members if member.state != "Expelled"]

    @property
    def offline(self):
        return all(member.target_state == "Offline" or member.state == "Expelled" for member in self.members)


@dataclass(eq=False)
class Instance:
    name: str
    uuid: str
    raft_id: int
    replica_id: int
    replicaset: Replicaset = field(repr=False)
    started: float
    failure_domain: dict = field(default_factory=dict)
    version: str = VERSION
    state: str = "Online"
    target_state: str = "Online"
    incarnation: int = 1
    reason: str = "join"
    changed: float = 0
    process: str = "running"  # or "stopped", "killed", "frozen"
    writable: bool = False  # although it is not the master
    link_broken: bool = False
    lag: float = 0
    raft_lag: int = 0
    memory: int = 256 << 20
    quota_percent: float = 12.5
    arena_percent: float = 26.9
    free_in_slabs: int = 0  # bytes
    system_memory_percent: float | None = None  # in use; None if the page does not show it
    requests_in_progress: int = 0
    queries: int = 0  # answered as a router
    failed_queries: int = 0
    query_seconds: float = 0
    routes: dict = field(default_factory=dict, repr=False)  # tier -> a stale copy of its homes
    scrapes: int = 0

    @property
    def running(self):
        return self.process == "running"

    @property
    def is_master(self):
        return self.replicaset.master is self

    @property
    def addresses(self):
        """As in frames. The server rewrites them to the ports that it really holds."""
        bases = {"iproto": 10_000, "pgproto": 20_000, "http": 30_000}
        return {protocol: f"127.0.0.1:{base + self.raft_id}" for protocol, base in bases.items()}
