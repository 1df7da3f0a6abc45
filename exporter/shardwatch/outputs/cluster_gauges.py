"""Instances, replicasets and tiers as metrics."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from shardwatch.model import Instance, RaftRole, Replicaset, State, Subject, Tier
from shardwatch.outputs.gauges import Sample, gauge
from shardwatch.snapshot import Snapshot

Each = TypeVar("Each", Instance, Replicaset, Tier)
Value = float | None

_CLUSTER = Subject()
_LEVELS = {"info": 0, "warning": 2, "critical": 3}
_BUCKET_STATES = ("active", "pinned", "sending", "receiving", "garbage")


def _each(
    subject: str, of: Callable[[Snapshot], tuple[Each, ...]]
) -> Callable[[str, str, Callable[[Each, Snapshot], Value]], None]:
    def declare(name: str, help: str, value: Callable[[Each, Snapshot], Value]) -> None:
        def sample(snapshot: Snapshot) -> list[Sample]:
            return [(each.subject, value(each, snapshot)) for each in of(snapshot)]

        sample.__doc__ = help
        gauge(name, subject)(sample)

    return declare


instance = _each("instance", lambda snapshot: snapshot.cluster.instances)
replicaset = _each("replicaset", lambda snapshot: snapshot.cluster.replicasets)
tier = _each("tier", lambda snapshot: snapshot.cluster.tiers)


@gauge("up", "cluster", always=True)
def up(snapshot: Snapshot) -> Iterator[Sample]:
    """1 if the last poll could read the cluster."""
    yield _CLUSTER, snapshot.cluster.failure is None


@gauge("cluster_info", "cluster", "system", always=True)
def cluster_info(snapshot: Snapshot) -> Iterator[Sample]:
    """Always 1, with the kind of database."""
    yield _CLUSTER, 1, snapshot.cluster.system


@gauge("health_level", "cluster")
def health_level(snapshot: Snapshot) -> Iterator[Sample]:
    """0 if all is well, 1 if some checks cannot be made, 2 with a warning and 3 with a critical finding."""
    levels = [_LEVELS[finding.check.severity] for finding in snapshot.open_findings]
    yield _CLUSTER, max([*levels, int(bool(snapshot.diagnosis.unknown))])


@gauge("sole_witness", "cluster")
def sole_witness(snapshot: Snapshot) -> Iterator[Sample]:
    """1 if no instance can confirm that a replicaset is down."""
    yield _CLUSTER, snapshot.cluster.sole_witness


@gauge("ready", "cluster", always=True)
def ready(snapshot: Snapshot) -> Iterator[Sample]:
    """1 if it is safe to load data, as `shardwatch wait` judges it."""
    yield _CLUSTER, snapshot.ready


@gauge("poll_timestamp_seconds", "cluster", always=True)
def poll_timestamp(snapshot: Snapshot) -> Iterator[Sample]:
    """When the last poll ended."""
    yield _CLUSTER, round(snapshot.taken, 3)


@gauge("poll_duration_seconds", "cluster", always=True)
def poll_duration(snapshot: Snapshot) -> Iterator[Sample]:
    """How long the last poll took."""
    yield _CLUSTER, round(snapshot.seconds, 4)


@gauge("poll_part_success", "cluster", "part")
def part_success(snapshot: Snapshot) -> Iterator[Sample]:
    """1 if this part of the poll read all that it tried to, when it last ran."""
    return ((_CLUSTER, part.ok, part.name) for part in snapshot.cluster.parts)


@gauge("poll_part_duration_seconds", "cluster", "part")
def part_duration(snapshot: Snapshot) -> Iterator[Sample]:
    """How long this part of the poll took when it last ran."""
    return ((_CLUSTER, round(part.seconds, 4), part.name) for part in snapshot.cluster.parts)


@gauge("poll_part_age_seconds", "cluster", "part")
def part_age(snapshot: Snapshot) -> Iterator[Sample]:
    """How long before the last poll this part ran. Some run only when something has changed."""
    return ((_CLUSTER, round(max(snapshot.cluster.at - part.at, 0)), part.name) for part in snapshot.cluster.parts)


@gauge("page_parse_errors_total", "cluster")
def parse_errors(snapshot: Snapshot) -> Iterator[Sample]:
    """Unreadable lines on the instances' own metrics pages."""
    yield _CLUSTER, snapshot.cluster.bad_lines


@gauge("raft_leader_changes_total", "Raft group")
def leader_changes(snapshot: Snapshot) -> Iterator[Sample]:
    """Changes of Raft leader, other than by a clean shutdown."""
    yield from snapshot.trends.leader_changes.items()


@gauge("instance_reachable", "instance", always=True)
def reachable(snapshot: Snapshot) -> Iterator[Sample]:
    """1 if it answers this exporter."""
    return ((each.subject, each.reachable) for each in snapshot.cluster.instances)


@gauge("instance_info", "instance", "address", "version")
def instance_info(snapshot: Snapshot) -> Iterator[Sample]:
    """Always 1, with its address and version."""
    return ((each.subject, 1, each.address, each.version) for each in snapshot.cluster.instances)


@gauge("instance_declared_state", "instance", "state")
def declared_state(snapshot: Snapshot) -> Iterator[Sample]:
    """1 for the state that the cluster declares, which can trail the truth by 30 s or for ever."""
    declared = (each for each in snapshot.cluster.instances if each.declared)
    return (
        (each.subject, each.declared is state, state) for each in declared for state in (State.ONLINE, State.OFFLINE)
    )


@gauge("instance_raft_role", "instance", "role")
def raft_role(snapshot: Snapshot) -> Iterator[Sample]:
    """1 for the Raft role that it claims for itself."""
    instances = snapshot.cluster.instances
    return ((each.subject, each.raft.role is role, role) for each in instances if each.raft for role in RaftRole)


@gauge("instance_master", "instance")
def master(snapshot: Snapshot) -> Iterator[Sample]:
    """1 if its replicaset's writes are sent to it."""
    return ((m.subject, m.name == rs.master) for rs in snapshot.cluster.replicasets if rs.master for m in rs.members)


instance("instance_read_only", "1 if it refuses writes.", lambda i, _: i.read_only)
instance("instance_raft_term", "Its Raft term.", lambda i, _: i.raft and i.raft.term)
instance(
    "instance_raft_applied_index",
    "Index of the last Raft entry that it applied.",
    lambda i, _: i.raft and i.raft.applied,
)
instance(
    "instance_raft_commit_index",
    "Index of the last Raft entry that it knows to be committed.",
    lambda i, _: i.raft and i.raft.committed,
)
instance("instance_broken_links", "Replication links that it reports down.", lambda i, _: i.broken_links)
instance("instance_memory_quota_bytes", "Its memory quota.", lambda i, _: i.memory and i.memory.quota)
instance("instance_memory_used_bytes", "Memory in use within the quota.", lambda i, _: i.memory and i.memory.arena_used)
instance("instance_requests_total", "Requests that it served as a storage.", lambda i, _: i.load and i.load.requests)
instance("instance_writes_total", "The writes among its requests.", lambda i, _: i.load and i.load.writes)
instance(
    "instance_failures_total",
    "Times that it went down, other than by a clean shutdown.",
    lambda i, snapshot: snapshot.trends.failures[i.name],
)


@gauge("replicaset_buckets", "replicaset", "state")
def buckets(snapshot: Snapshot) -> Iterator[Sample]:
    """Buckets by state. It owns the active and the pinned ones."""
    for each in snapshot.cluster.replicasets:
        if each.buckets is not None:
            yield from ((each.subject, getattr(each.buckets, state), state) for state in _BUCKET_STATES)


@gauge("replicaset_target_buckets", "replicaset")
def target_buckets(snapshot: Snapshot) -> Iterator[Sample]:
    """The buckets that it should own, by weight."""
    return ((s.subject, t.targets[s.name]) for t in snapshot.cluster.tiers if t.targets for s in t.storages)


@gauge("replicaset_fair_share_ratio", "replicaset")
def fair_share(snapshot: Snapshot) -> Iterator[Sample]:
    """The part of its tier's data and load that it should carry."""
    for each in snapshot.cluster.tiers:
        if shares := each.fair_shares or each.weight_shares:
            yield from ((storage.subject, shares[storage.name]) for storage in each.storages)


replicaset("replicaset_weight", "Its sharding weight.", lambda r, _: r.weight)
replicaset("replicaset_members", "Its members, up or down.", lambda r, _: len(r.members))
replicaset("replicaset_requests_per_second", "Its load between the last two reads.", lambda r, s: s.request_rate(r))

tier("tier_buckets", "The buckets that it is configured with.", lambda t, _: t.bucket_count)
tier("tier_replication_factor", "The members that each replicaset should have.", lambda t, _: t.replication_factor)
tier("tier_buckets_moving", "1 while buckets move.", lambda t, s: s.trends.movement[t.name].moving)
tier(
    "tier_rebalance_buckets_per_second",
    "How fast an unbalanced tier has been nearing its balance over the last two minutes.",
    lambda t, s: s.trends.movement[t.name].rate or 0,
)
tier(
    "tier_routers_settling",
    "1 for two discovery passes after buckets last moved, while a stale router is normal.",
    lambda t, s: s.trends.routers_settling[t.name],
)
