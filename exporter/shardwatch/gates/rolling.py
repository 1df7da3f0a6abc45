"""A rolling restart: every instance once, in few batches that can each be stopped together."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from shardwatch.checks.elections import leader_of
from shardwatch.gates.answers import Answer
from shardwatch.gates.stopping import can_stop, host_of, spare_voters, switchover_step
from shardwatch.model import Cluster, Feature, Instance, Purpose, Subject

_REPLICAS, _MASTERS, _LEADER = range(3)


class Batch(NamedTuple):
    instances: tuple[str, ...]
    first: tuple[str, ...]  # the switchovers that must come before it
    answer: Answer  # as things stand now, once those are done


@dataclass
class _Draft:
    instances: list[Instance] = field(default_factory=list)
    taken: Counter[Hashable] = field(default_factory=Counter)


def plan(cluster: Cluster) -> list[Batch]:
    """Replicas come before masters, and the cluster's Raft leader is last. A batch stays in one failure domain."""
    leaders = [leader_of(group.members) for group in cluster.raft_groups if not group.subject.replicaset]
    last = {leader.name for leader in leaders if leader}
    rounds: dict[tuple[int, str], list[Instance]] = {}
    for instance in cluster.instances:
        turn = _LEADER if instance.name in last else _MASTERS if _is_master(cluster, instance) else _REPLICAS
        rounds.setdefault((turn, instance.failure_domain), []).append(instance)
    limits = _limits(cluster)
    return [_batch(cluster, batch) for _, members in sorted(rounds.items()) for batch in _pack(members, limits)]


def _is_master(cluster: Cluster, instance: Instance) -> bool:
    replicaset = cluster.replicaset_of(instance.subject)
    return replicaset.master == instance.name and replicaset.purpose in (Purpose.STORAGE, Purpose.COORDINATOR)


def _limits(cluster: Cluster) -> dict[str, dict[Hashable, int]]:
    """For each instance, the groups that it counts towards, and how many of each a batch may take."""
    limits: dict[str, dict[Hashable, int]] = {instance.name: {} for instance in cluster.instances}
    routers = [instance for each in cluster.replicasets if each.purpose is Purpose.ROUTER for instance in each.members]
    for replicaset in cluster.replicasets:
        if replicaset.purpose is not Purpose.ROUTER:
            for member in replicaset.members:
                limits[member.name][replicaset.subject] = 1
    for router in routers:
        limits[router.name]["routers"] = max(len(routers) // 2, 1)
    if Feature.ROUTER_LINKS in cluster.features:
        for tier in cluster.tiers:
            for name in {routes.router for routes in tier.routes} & limits.keys():
                limits[name]["routers", tier.name] = max(len(tier.routes) // 2, 1)
    for group in cluster.raft_groups:
        spare = max(spare_voters(cluster, group), 1)
        # Votes move to other instances as a restart goes on, so each that can vote counts.
        for member in group.members:
            if member.can_vote or member.voter:
                limits[member.name]["voters", group.subject] = spare
    return limits


def _pack(instances: Iterable[Instance], limits: Mapping[str, Mapping[Hashable, int]]) -> list[list[Instance]]:
    """Host by host, each goes in the first batch that has room for it."""
    drafts: list[_Draft] = []
    first_with_room: Counter[Hashable] = Counter()
    for instance in sorted(instances, key=host_of):
        own = limits[instance.name]
        place = max((first_with_room[group] for group in own), default=0)
        while place < len(drafts) and any(drafts[place].taken[group] >= most for group, most in own.items()):
            place += 1
        if place == len(drafts):
            drafts.append(_Draft())
        drafts[place].instances.append(instance)
        drafts[place].taken.update(own.keys())
        for group, most in own.items():
            if place == first_with_room[group] and drafts[place].taken[group] >= most:
                first_with_room[group] += 1
    return [draft.instances for draft in drafts]


def _batch(cluster: Cluster, instances: list[Instance]) -> Batch:
    switchovers = []
    if Feature.HANDOVER not in cluster.features:
        for master in (each for each in instances if _is_master(cluster, each)):
            replicaset = cluster.replicaset_of(Subject(*master.subject[:2]))
            if others := [member for member in replicaset.members if member is not master]:
                switchovers.append(switchover_step(cluster, replicaset, master, others))
    names = tuple(instance.name for instance in instances)
    return Batch(names, tuple(switchovers), can_stop(cluster, instances, after_switchover=True))
