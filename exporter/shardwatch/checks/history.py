"""The little that checks need to know of earlier polls."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from shardwatch.checks.movement import Movement, follow, misrouted
from shardwatch.model import Cluster, Instance, Load, Operation, Raft, RaftRole, Replicaset, Sizes, Subject, Tier

LOOK_BACK = 6 * 3600.0  # for how long unsafe writes stay a finding, and an alert


class Traffic(NamedTuple):
    """What an instance served between its last two readings."""

    requests: float
    seconds: float


class Trends(NamedTuple):
    """What history knows that outputs show."""

    movement: Mapping[str, Movement]  # by tier
    routers_settling: Mapping[str, bool]  # by tier: routers may still be learning of the last move
    request_rates: Mapping[str, float]  # by instance
    failures: Mapping[str, int]  # by instance
    leader_changes: Mapping[Subject, int]  # by Raft group


class _Reading(NamedTuple):
    load: Load
    unsafe: bool  # routing could not be trusted when it was read
    traffic: Traffic | None


class _Progress(NamedTuple):
    raft: Raft
    leader_applied: int
    stalled: bool | None  # None until there are two readings


class _Reign(NamedTuple):
    leader: str
    at: float
    failures: int


class History:
    def __init__(self) -> None:
        self.previous: Cluster | None = None  # the poll before the latest
        self.movement: dict[str, Movement] = {}  # by tier
        self.misrouted: dict[str, dict[str, int | None]] = {}  # by tier and router
        self.earlier_sizes: dict[str, Sizes] = {}  # by tier: the read before the current one
        self.failures: Counter[str] = Counter()  # by instance
        self.leader_changes: Counter[Subject] = Counter()  # by Raft group
        self.unsafe_writes: Counter[str] = Counter()  # by tier
        self._latest: Cluster | None = None
        self._last_unsafe_write: dict[str, float] = {}
        self._sizes: dict[str, Sizes] = {}
        self._loads: dict[str, _Reading] = {}
        self._applying: dict[str, _Progress] = {}
        self._reigns: dict[Subject, _Reign] = {}
        self._was_down: dict[str, bool] = {}

    def advance(self, cluster: Cluster) -> None:
        self.previous, self._latest = self._latest, cluster
        if cluster.failure:
            return
        self.movement = {tier.name: follow(self.movement.get(tier.name), tier, cluster.at) for tier in cluster.tiers}
        self.misrouted = {tier.name: misrouted(tier) for tier in cluster.tiers}
        self._follow_sizes(cluster)
        self._follow_loads(cluster)
        self._count_failures(cluster)
        self._follow_raft(cluster)

    def held(self, tier: Tier, replicaset: Replicaset) -> int | None:
        """The buckets that a replicaset holds, even if it cannot tell us now."""
        held = self.movement[tier.name].held
        if replicaset.name in held:
            return held[replicaset.name]
        if replicaset.weight == 0 and replicaset.zero_weight == "incomplete":
            return 0  # it never had any, and during a move the others' counts do not add up
        if tier.bucket_count and len(held) == len(tier.storages) - 1:
            return max(tier.bucket_count - sum(held.values()), 0)
        return None

    def traffic(self, instance: Instance) -> Traffic | None:
        reading = self._loads.get(instance.name)
        return reading.traffic if reading else None

    def apply_stalled(self, instance: Instance) -> bool | None:
        """Whether it has applied nothing since its last reading, when it was already behind."""
        progress = self._applying.get(instance.name)
        return progress.stalled if progress else None

    def lasting(self, operation: Operation) -> bool:
        return operation.failed or (self.previous is not None and operation in (self.previous.operations or ()))

    def trends(self, cluster: Cluster) -> Trends:
        if cluster.failure:
            return Trends({}, {}, {}, {}, {})
        settling = {
            tier.name: self.movement[tier.name].moved_within(2 * tier.discovery_seconds) for tier in cluster.tiers
        }
        rates = {name: r.traffic.requests / r.traffic.seconds for name, r in self._loads.items() if r.traffic}
        changes = {group.subject: self.leader_changes[group.subject] for group in cluster.raft_groups}
        return Trends(self.movement, settling, rates, self.failures, changes)

    def _follow_sizes(self, cluster: Cluster) -> None:
        sizes = {tier.name: tier.sizes for tier in cluster.tiers if tier.sizes}
        kept = {name: old for name, old in self.earlier_sizes.items() if name in sizes}
        self.earlier_sizes = kept | {name: old for name, old in self._sizes.items() if sizes.get(name, old) is not old}
        self._sizes = sizes

    def _follow_loads(self, cluster: Cluster) -> None:
        loads = {}
        for tier in cluster.tiers:
            movement, wrong = self.movement[tier.name], self.misrouted[tier.name].values()
            # A router that could not be asked is taken to trail a move by one pass, as those that are asked do.
            unsafe = movement.moving or any(wrong) or (None in wrong and movement.moved_within(tier.discovery_seconds))
            writes = 0
            for member in tier.members:
                old, load = self._loads.get(member.name), member.load
                if load is None:
                    continue
                if old and old.load.at == load.at:
                    loads[member.name] = old
                elif old is None or load.requests < old.load.requests:
                    loads[member.name] = _Reading(load, unsafe, None)
                else:
                    traffic = Traffic(load.requests - old.load.requests, load.at - old.load.at)
                    loads[member.name] = _Reading(load, unsafe, traffic)
                    # Both ends must be unsafe, or a load that starts the moment `wait` returns would be blamed.
                    if unsafe and old.unsafe and load.writes is not None and old.load.writes is not None:
                        writes += max(int(load.writes - old.load.writes), 0)
            if writes:
                self.unsafe_writes[tier.name] += writes
                self._last_unsafe_write[tier.name] = cluster.at
            elif cluster.at - self._last_unsafe_write.get(tier.name, cluster.at) > LOOK_BACK:
                del self.unsafe_writes[tier.name]
        self._loads = loads

    def _count_failures(self, cluster: Cluster) -> None:
        was_down, failures = {}, Counter[str]()
        for instance in cluster.instances:
            name, down = instance.name, instance.name in cluster.down
            fell = down and self._was_down.get(name) is False and not instance.clean_stop
            failures[name] = self.failures[name] + fell
            # Silence alone is neither a failure nor a recovery.
            was_down[name] = down or (not instance.reachable and self._was_down.get(name, False))
        self._was_down, self.failures = was_down, failures

    def _follow_raft(self, cluster: Cluster) -> None:
        applying = {}
        for group in cluster.raft_groups:
            leader = leader_of(group.members)
            if leader is None:
                continue
            old = self._reigns.get(group.subject)
            if old and old.leader != leader.name and not self._resigned(old, group.members, cluster.at):
                self.leader_changes[group.subject] += 1
            self._reigns[group.subject] = _Reign(leader.name, cluster.at, self.failures[leader.name])
            if leader.raft is None or (head := leader.raft.applied) is None:
                continue
            for member in group.members:
                if (raft := member.raft) is None or raft.applied is None:
                    continue
                before = self._applying.get(member.name)
                if before is None:
                    applying[member.name] = _Progress(raft, head, None if raft.applied < head else False)
                elif before.raft.at == raft.at:
                    applying[member.name] = before
                else:
                    stalled = raft.applied == before.raft.applied and raft.applied < before.leader_applied
                    applying[member.name] = _Progress(raft, head, stalled)
        self._applying = applying

    def _resigned(self, reign: _Reign, members: tuple[Instance, ...], now: float) -> bool:
        """Whether a leader left by a clean shutdown, be it one that fitted between two polls."""
        old = next((member for member in members if member.name == reign.leader), None)
        if old is None or old.clean_stop:
            return True
        restarted = old.uptime is not None and old.uptime <= now - reign.at
        return restarted and self.failures[old.name] == reign.failures


def leader_of(members: tuple[Instance, ...]) -> Instance | None:
    """The member that says it leads. A deposed leader may say so too, with an older term."""
    claims = [(m.raft.term or 0, index) for index, m in enumerate(members) if m.raft and m.raft.role is RaftRole.LEADER]
    return members[max(claims)[1]] if claims else None
