"""Can the cluster still make decisions, and does it carry them out?"""

from collections import Counter

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.elections import applying, leader_of
from shardwatch.checks.results import WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, INSTANCE, RAFT_GROUP
from shardwatch.model import Cluster, Feature, Instance, RaftGroup, Subject, Tier
from shardwatch.text.wording import listing


def _scope(group: RaftGroup) -> str:
    return group.subject.replicaset or "The cluster"


def _missing_voters(cluster: Cluster, group: RaftGroup) -> list[str]:
    return [m.name for m in group.members if m.name in cluster.down and (m.can_vote if m.voter is None else m.voter)]


@check(
    "RaftNoLeader",
    scope=RAFT_GROUP,
    severity=Severity.CRITICAL,
    hold=45,
    unit=Unit.FLAG,
    metric="raft_leaderless",
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("ReplicasetOffline"), Cause("SyncQuorumLost")),
    summary="There is no Raft leader",
    says=(
        "{scope} has no Raft leader.",
        "Down: {down}.",
        "Nothing fails over and no change to the schema or the topology can be made.",
    ),
    fix="Start the voters that are down, on their own data. An election follows once most of them run.",
)
def no_leader(group: RaftGroup, view: View) -> Result:
    """1 if no instance says that it is the leader itself. Followers go on naming a dead one."""
    if leader_of(group.members):
        return WELL
    named = {member.raft.leader for member in group.members if member.raft}
    unheard = {member.name for member in group.members if member.raft is None} - view.cluster.down
    if not named or (None not in named and named & unheard):
        return Unknown("we cannot ask the instance that the others name as leader")
    return Measure(1, {"scope": _scope(group), "down": listing(_missing_voters(view.cluster, group))})


@check(
    "RaftQuorumAtRisk",
    scope=RAFT_GROUP,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.FLAG,
    metric="raft_quorum_at_risk",
    caused_by=(
        Cause("ReplicasetOffline", severity=Severity.CRITICAL),
        Cause("RaftNoLeader"),
        Cause("ReplicasetReadOnly"),
        Cause("MultipleMasters"),
        Cause("SyncReplicaMissing"),
        Cause("SyncQuorumLost"),
    ),
    summary="One more failure ends the Raft quorum",
    says=(
        "{scope} has {live:count} of {voters:count} voters up, and needs {quorum:count}.",
        "Of the instances that can vote, these are down: {down}.",
        "Without a quorum, nothing fails over.",
    ),
    fix="Start {down}, and stop nothing else until then.",
)
def quorum_at_risk(group: RaftGroup, view: View) -> Result:
    """1 if a voter is down and the quorum has no voter to spare."""
    down = _missing_voters(view.cluster, group)
    # 26.1 does not say which instances vote. If a voter is down and another can vote, we assume that it took over.
    able = sum(member.can_vote if member.voter is None else member.voter for member in group.members)
    live = min(group.voters, able - len(down))
    if not down or live >= group.voters or live > group.quorum:
        silent = [m.name for m in group.members if m.reachable is False and m.name not in view.cluster.down]
        return Unknown(f"there is no answer from {listing(silent)}") if silent and group.subject in view.open else WELL
    counts = {"live": live, "voters": group.voters, "quorum": group.quorum}
    return Measure(1, {**counts, "scope": _scope(group), "down": listing(down)})


def _log_is_shown(_: Tier, view: View) -> Unknown | None:
    return None if view.history[applying] else Unknown("there is no leader's index to compare with")


@check(
    "RaftApplyLag",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.COUNT,
    metric="instance_raft_stalled_entries",
    needs=Feature.RAFT_LOG,
    tier_condition=_log_is_shown,
    caused_by=(Cause("RaftNoLeader"),),
    summary="An instance has stopped applying the Raft log",
    says=(
        "{instance_name} is {value:count} Raft entries behind the leader, and is not catching up.",
        "It works from an old schema and topology, and holds up schema changes.",
    ),
    fix="Read the log of {instance_name} for the entry that fails, then restart it.",
)
def apply_lag(instance: Instance, view: View) -> Result:
    """Entries by which a live instance trails the leader, while it applies none."""
    if instance.name in view.cluster.down:
        return GaveWay("InstanceOffline")
    progress = view.history[applying].get(instance.name)
    if progress is None or progress.stalled is None or progress.raft.applied is None:
        return Unknown("its Raft index has not been read twice")
    return Measure(progress.leader_applied - progress.raft.applied) if progress.stalled else WELL


@check(
    "OperationStuck",
    scope=CLUSTER,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.COUNT,
    metric="stuck_operations",
    needs=Feature.OPERATIONS,
    caused_by=(
        Cause("ReplicasetOffline", severity=Severity.CRITICAL),
        Cause("RaftNoLeader"),
        Cause("ReplicasetReadOnly"),
    ),
    summary="A cluster-wide change has not completed",
    says=("Not completed: {what}.", "Later changes may queue behind it."),
    fix="Bring back any instance that is down, and read the leader's log for what it waits on.",
)
def stuck_operations(cluster: Cluster, view: View) -> Result:
    """Changes that have failed, or were pending on two polls in a row."""
    if cluster.operations is None:
        return Unknown(cluster.why_unknown("operations"))
    earlier = view.history.previous.operations if view.history.previous else None
    stuck = [operation for operation in cluster.operations if operation.failed or operation in (earlier or ())]
    if not stuck:
        return Unknown("this needs two polls") if cluster.operations and earlier is None else WELL
    kind = stuck[0].kind
    return Measure(len(stuck), {"operation": kind, "variant": kind, "what": listing(each.what for each in stuck)})


@check(
    "MixedVersions",
    scope=CLUSTER,
    severity=Severity.INFO,
    hold=minutes(60),
    unit=Unit.COUNT,
    metric="extra_versions",
    summary="Instances run different versions",
    says=(
        "Instances run {versions}.",
        "Most run {usual}, unlike {others}.",
        "That is meant to last only for an upgrade.",
    ),
    fix="Finish the upgrade.",
)
def mixed_versions(cluster: Cluster, view: View) -> Result:
    """Server versions beyond the first."""
    versions = sorted({instance.version for instance in cluster.instances} - {""})
    unread = [instance.name for instance in cluster.instances if instance.reachable is False and not instance.version]
    if len(versions) < 2 and unread and Subject() in view.open:
        return Unknown(f"there is no answer from {listing(unread)}")
    if len(versions) < 2:
        return WELL
    [(usual, _)] = Counter(instance.version for instance in cluster.instances if instance.version).most_common(1)
    others = listing(instance.name for instance in cluster.instances if instance.version not in ("", usual))
    return Measure(len(versions) - 1, {"versions": listing(versions), "usual": usual, "others": others})
