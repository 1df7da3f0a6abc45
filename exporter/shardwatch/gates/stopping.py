"""Can these instances be stopped together, with every bucket still readable and writable and every quorum whole?

Only their own replicasets, Raft groups and tiers are looked at, so a fault elsewhere does not block.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from shardwatch.checks.elections import leader_of
from shardwatch.errors import UsageError
from shardwatch.gates.answers import Answer, Obstacle, unreadable
from shardwatch.model import Cluster, Feature, Instance, Purpose, RaftGroup, Replicaset, State, Subject, Tier
from shardwatch.text.wording import UNITS, fill, listing

CAUGHT_UP_SECONDS = 1.0  # under a stream of writes a replica is always a little behind
SWITCHOVER = "Switchover"  # the name of a system's remedy that moves the master's role to {candidate}
_ANY_SWITCHOVER = "Make {candidate} the master of {replicaset} first."


def named(cluster: Cluster, names: Iterable[str]) -> list[Instance]:
    """Each name is that of an instance, or its address, or a host, which stands for all of its instances."""
    chosen: dict[str, Instance] = {}
    for name in names:
        found = [each for each in cluster.instances if name in (each.name, each.address)]
        found = found or [each for each in cluster.instances if name in (each.host, host_of(each))]
        if not found:
            known = listing(each.name for each in cluster.instances)
            raise UsageError(f"the cluster has no instance or host {name}; its instances are {known}")
        chosen |= {each.name: each for each in found}
    return list(chosen.values())


def host_of(instance: Instance) -> str:
    return instance.address.rpartition(":")[0].strip("[]") or instance.host


def can_stop(cluster: Cluster, instances: Sequence[Instance], *, after_switchover: bool = False) -> Answer:
    """With `after_switchover`, each master among them is taken to hand over its role first."""
    if why := cluster.blind.get("members"):
        return Answer((unreadable(f"Not every member of the cluster is known: {why}."),))
    stopping = {each.name for each in instances if not _has_stopped(cluster, each)}
    affected = dict.fromkeys(Subject(*each.subject[:2]) for each in instances if each.name in stopping)
    obstacles: list[Obstacle] = []
    for replicaset in map(cluster.replicaset_of, affected):
        if replicaset.purpose in (Purpose.STORAGE, Purpose.COORDINATOR):
            obstacles += _of_replicaset(cluster, replicaset, stopping, after_switchover)
    for group in cluster.raft_groups:
        if group.subject in affected:
            obstacles += _of_raft_group(cluster, group, stopping)
    obstacles += of_the_whole_cluster(cluster, stopping)
    remarks = [f"{each.name} is down already." for each in instances if each.name not in stopping]
    return Answer.of(obstacles, remarks)


def of_the_whole_cluster(cluster: Cluster, stopping: Collection[str]) -> Iterator[Obstacle]:
    """What the rest would lose without these instances: a quorum, or its last router."""
    for group in cluster.raft_groups:
        if not group.subject.replicaset:
            yield from _of_raft_group(cluster, group, stopping)
    for tier in cluster.tiers:
        yield from _of_routers(cluster, tier, stopping)


def _has_stopped(cluster: Cluster, instance: Instance) -> bool:
    """One that is only frozen or cut off may come back by itself, and is judged like any other."""
    return instance.name in cluster.down and (instance.port_closed or instance.clean_stop)


def _of_replicaset(
    cluster: Cluster, replicaset: Replicaset, stopping: Collection[str], after_switchover: bool
) -> Iterator[Obstacle]:
    staying = [each for each in replicaset.members if each.name not in stopping and each.name not in cluster.down]
    if not staying:
        yield _nobody_left(cluster, replicaset, stopping)
        return
    writable = [each for each in replicaset.members if each.read_only is False]
    master = replicaset.routed_to or (writable[0] if writable else None)
    if len(writable) > 1:
        names = listing(each.name for each in writable)
        yield Obstacle(f"{names} both take writes.", "Settle which is the master first; the check command says how.")
    elif master is None or master.name in cluster.down or master.read_only:
        why = f"{replicaset.name} has no master that takes writes."
        yield Obstacle(why, "Restore its master first; the check command says how.")
    elif master.read_only is None:
        yield unreadable(f"It is not known whether {master.name}, the master of {replicaset.name}, takes writes.")
    else:
        if master.name in stopping:
            yield from _of_takeover(cluster, replicaset, master, staying, after_switchover)
        yield from _of_synchronous_writes(cluster, replicaset, master, staying, stopping)


def _nobody_left(cluster: Cluster, replicaset: Replicaset, stopping: Collection[str]) -> Obstacle:
    cost = "its data would be unavailable"
    if replicaset.purpose is Purpose.COORDINATOR:
        cost = "every query through it would fail"
    elif replicaset.buckets and replicaset.buckets.owned:
        cost = f"its {replicaset.buckets.owned:,} buckets would be unavailable"
    elif replicaset.buckets and cluster.tier_of(replicaset.subject).bucket_count:
        cost = "queries that go to every replicaset would fail or hang"
    if down := [each.name for each in replicaset.members if each.name not in stopping]:
        step = f"Start {listing(down, 'or')} first."
    elif len(replicaset.members) > 1:
        step = f"Stop the members of {replicaset.name} one at a time."
    else:
        step = f"Give {replicaset.name} a second member first, or plan for an outage."
    return Obstacle(f"No member of {replicaset.name} would be left running, so {cost}.", step)


def _of_takeover(
    cluster: Cluster, replicaset: Replicaset, master: Instance, staying: Sequence[Instance], after_switchover: bool
) -> Iterator[Obstacle]:
    if replicaset.buckets and replicaset.buckets.in_transit:
        yield Obstacle(f"Buckets are moving to or from {replicaset.name}.", "Let the rebalance finish.")
    behind = {each.name: obstacle for each in staying if (obstacle := _not_caught_up(cluster, replicaset, each))}
    if Feature.HANDOVER in cluster.features:
        # The cluster picks the successor, so any of them may be the one.
        yield from behind.values()
        for each in replicaset.members:
            if each is not master and each.name in cluster.down and each.declared is State.ONLINE:
                why = f"{each.name} is down but still counts as Online, so it could be chosen to take over."
                yield Obstacle(why, f"Start {each.name}, or wait until it is declared Offline.")
        return
    if len(behind) == len(staying):
        yield from behind.values()
    if not after_switchover:
        step = switchover_step(cluster, replicaset, master, staying)
        yield Obstacle(f"{master.name} is the master of {replicaset.name}, whose writes would fail.", step)


def switchover_step(cluster: Cluster, replicaset: Replicaset, master: Instance, others: Sequence[Instance]) -> str:
    """It names one of the others that could take over now, if there is one."""
    ready = (each for each in others if each.name not in cluster.down and not _not_caught_up(cluster, replicaset, each))
    if (candidate := next((each.name for each in ready), None)) is None:
        return f"Once another member of {replicaset.name} can take over, make that the master."
    facts = {**master.subject.labels, "candidate": candidate}
    if replicaset.redundancy and replicaset.redundancy.manager:
        members = {standby.name: standby.member_name for standby in replicaset.redundancy.standbys}
        facts |= {"scope": replicaset.redundancy.manager.scope, "member": members.get(candidate, "")}
    own = cluster.remedies_by_subject.get(replicaset.subject, {})
    templates = (own.get(SWITCHOVER, ""), cluster.remedies.get(SWITCHOVER, ""), _ANY_SWITCHOVER)
    return next(step for template in templates if (step := fill(template, facts)))


def _not_caught_up(cluster: Cluster, replicaset: Replicaset, replica: Instance) -> Obstacle | None:
    successor = f"{replica.name}, which would take over in {replicaset.name},"
    standbys = replicaset.redundancy.standbys if replicaset.redundancy else ()
    standby = next((each for each in standbys if each.name == replica.name), None)
    if replica.reachable is False:
        return unreadable(f"{successor} does not answer.")
    if standby and not standby.can_take_over:
        return Obstacle(
            f"{replica.name} is delayed or may not be promoted.", f"Give {replicaset.name} another standby."
        )
    if (standby and not standby.streaming) or _has_broken_link(cluster, replicaset, replica):
        return Obstacle(f"{successor} does not follow its master.", "Mend replication; the check command says how.")
    if replica.lag is None:
        return unreadable(f"It is not known whether {successor} has caught up.")
    if replica.lag.backlog > 0 and replica.lag.seconds > CAUGHT_UP_SECONDS:
        return Obstacle(f"{successor} is {UNITS['duration'](replica.lag.seconds)} behind.", "Let it catch up.")
    return None


def _has_broken_link(cluster: Cluster, replicaset: Replicaset, replica: Instance) -> bool:
    """To a member that runs. Each that is down accounts for at most the two streams of its own link."""
    down = {each.name for each in replicaset.members} & cluster.down
    to_the_living = (replica.broken_peers or frozenset()) - down
    return bool(to_the_living) or (replica.broken_links or 0) > 2 * len(down)


def _of_synchronous_writes(
    cluster: Cluster, replicaset: Replicaset, master: Instance, staying: Sequence[Instance], stopping: Collection[str]
) -> Iterator[Obstacle]:
    if quorum := master.write_quorum:
        leaving = sum(each.name in stopping and each.name not in cluster.down for each in replicaset.members)
        needed, left = quorum.needed, min(quorum.connected - leaving, len(staying))
    elif replicaset.redundancy is None or master.name in stopping:
        return
    elif replicaset.redundancy.sync_wanted is None:
        yield unreadable(f"It is not known whether commits on {master.name} wait for a standby.")
        return
    else:
        confirming = [each for each in replicaset.redundancy.standbys if each.streaming and each.synchronous]
        needed = 1 + replicaset.redundancy.sync_wanted
        left = 1 + sum(each.name not in stopping and each.upstream not in stopping for each in confirming)
    if left < needed:
        yield Obstacle(
            f"Synchronous writes to {replicaset.name} need {needed} members, and {max(left, 0)} would be left.",
            f"Give {replicaset.name} another synchronous member first, or stop fewer at once.",
        )


def spare_voters(cluster: Cluster, group: RaftGroup) -> int:
    """How many more voters the group can lose."""
    live = sum(_may_vote(each) and each.name not in cluster.down for each in group.members)
    return min(live, group.voters) - group.quorum


def _may_vote(instance: Instance) -> bool:
    """Picodata 26.1 does not say which instances vote, so each that could is taken to."""
    return instance.can_vote if instance.voter is None else instance.voter


def _of_raft_group(cluster: Cluster, group: RaftGroup, stopping: Collection[str]) -> Iterator[Obstacle]:
    whose = f"of {group.subject.replicaset}" if group.subject.replicaset else "of the cluster"
    leaving = [each for each in group.members if each.name in stopping]
    voters = [each.name for each in leaving if _may_vote(each) and each.name not in cluster.down]
    hands_over = any(cluster.replicaset_of(each.subject).master == each.name for each in leaving)
    if not voters and not hands_over:
        return
    spare = spare_voters(cluster, group)
    silent = [
        each.name
        for each in group.members
        if _may_vote(each) and each.reachable is False and each.name not in cluster.down and each.name not in stopping
    ]
    if len(voters) > spare:
        down = [each.name for each in group.members if _may_vote(each) and each.name in cluster.down]
        step = "Add an instance that can vote first, or plan for a time without failover."
        if down or spare > 0:
            step = f"Start {listing(down)} first." if down else f"Stop at most {spare} of them at once."
        left = max(group.quorum + spare - len(voters), 0)
        why = f"The Raft quorum {whose} needs {group.quorum} voters, and without {listing(voters)} it may have {left}."
        yield Obstacle(why, step)
    elif len(voters) + len(silent) > spare:
        yield unreadable(f"The Raft quorum {whose} would rest on {listing(silent)}, from which there is no answer.")
    elif leader_of(group.members) is None:
        yield unreadable(f"No instance says that it is the Raft leader {whose}.", "Let the election finish.")


def _of_routers(cluster: Cluster, tier: Tier, stopping: Collection[str]) -> Iterator[Obstacle]:
    if Feature.ROUTER_LINKS not in cluster.features or not any(each.router in stopping for each in tier.routes):
        return
    staying = [each for each in tier.routes if each.router not in stopping and not each.failing and not each.down]
    if not staying:
        step = "Start another router first, and list it among the addresses."
        yield Obstacle(f"No working router of tier {tier.name} would be left, of those that shardwatch knows.", step)
    elif all(each.down is None for each in staying):
        yield unreadable(f"The routers that would be left do not answer: {listing(each.router for each in staying)}.")
