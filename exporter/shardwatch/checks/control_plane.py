"""Can the cluster still make decisions, and does it carry them out?"""

from collections.abc import Iterator

from shardwatch.checks.catalogue import Measure, Result, Severity, Unknown, check, minutes, unseen
from shardwatch.checks.history import History, leader_of
from shardwatch.model import Cluster, Feature, RaftGroup, Subject
from shardwatch.text.wording import listing


def _scope(group: RaftGroup) -> str:
    return group.subject.replicaset or "The cluster"


def _missing_voters(cluster: Cluster, group: RaftGroup) -> list[str]:
    return [m.name for m in group.members if m.name in cluster.down and (m.can_vote if m.voter is None else m.voter)]


@check(
    "RaftNoLeader",
    severity=Severity.CRITICAL,
    hold=45,
    metric="raft_leaderless",
    summary="There is no Raft leader",
    says=(
        "{scope} has no Raft leader.",
        "Down: {down}.",
        "Nothing fails over and no change to the schema or the topology can be made.",
    ),
    fix="Start the voters that are down, on their own data. An election follows once most of them run.",
)
def no_leader(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if no instance says that it is the leader itself. Followers go on naming a dead one."""
    for group in cluster.raft_groups:
        if leader_of(group.members):
            yield Measure(group.subject, 0)
            continue
        named = {member.raft.leader for member in group.members if member.raft}
        unheard = {member.name for member in group.members if member.raft is None} - cluster.down
        if not named or (None not in named and named & unheard):
            yield Unknown(group.subject, "we cannot ask the instance that the others name as leader")
        else:
            yield Measure(group.subject, 1, {"scope": _scope(group), "down": listing(_missing_voters(cluster, group))})


@check(
    "RaftQuorumAtRisk",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="raft_quorum_at_risk",
    summary="One more failure ends the Raft quorum",
    says=(
        "{scope} has {live:count} of {voters:count} voters up, and needs {quorum:count}.",
        "Of the instances that can vote, these are down: {down}.",
        "Without a quorum, nothing fails over.",
    ),
    fix="Start {down}, and stop nothing else until then.",
)
def quorum_at_risk(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if a voter is down and the quorum has no voter to spare."""
    for group in cluster.raft_groups:
        down = _missing_voters(cluster, group)
        # Where voters are not shown, a spare is taken to have replaced each one that is down.
        able = sum(member.can_vote if member.voter is None else member.voter for member in group.members)
        live = min(group.voters, able - len(down))
        counts = {"live": live, "voters": group.voters, "quorum": group.quorum}
        at_risk = bool(down) and live < group.voters and live <= group.quorum
        yield Measure(group.subject, int(at_risk), {**counts, "scope": _scope(group), "down": listing(down)})


@check(
    "RaftApplyLag",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="instance_raft_stalled_entries",
    needs=Feature.RAFT_LOG,
    summary="An instance has stopped applying the Raft log",
    says=(
        "{instance_name} is {value:count} Raft entries behind the leader, and is not catching up.",
        "It works from an old schema and topology, and holds up schema changes.",
    ),
    fix="Read the log of {instance_name} for the entry that fails, then restart it.",
)
def apply_lag(cluster: Cluster, history: History) -> Iterator[Result]:
    """Entries by which a live instance trails the leader, while it applies none."""
    for group in cluster.raft_groups:
        leader = leader_of(group.members)
        if leader is None or leader.raft is None or leader.raft.applied is None:
            yield Unknown(group.subject, "there is no leader's index to compare with")
            continue
        for member in group.members:
            stalled = history.apply_stalled(member)
            if member.name in cluster.down or stalled is False:
                yield Measure(member.subject, 0)
            elif stalled and member.raft and member.raft.applied is not None:
                yield Measure(member.subject, leader.raft.applied - member.raft.applied)
            else:
                yield Unknown(member.subject, "its Raft index has not been read twice")


@check(
    "OperationStuck",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="stuck_operations",
    needs=Feature.OPERATIONS,
    summary="A cluster-wide change has not completed",
    says=("Not completed: {what}.", "Later changes may queue behind it."),
    fix="Bring back any instance that is down, and read the leader's log for what it waits on.",
)
def stuck_operations(cluster: Cluster, history: History) -> Iterator[Result]:
    """Changes that have failed, or were pending on two polls in a row."""
    if cluster.operations is None:
        yield Unknown(Subject(), unseen(cluster, "operations"))
        return
    stuck = list(filter(history.lasting, cluster.operations))
    if cluster.operations and not stuck and (history.previous is None or history.previous.operations is None):
        yield Unknown(Subject(), "this needs two polls")
        return
    kind = stuck[0].kind if stuck else None
    yield Measure(Subject(), len(stuck), {"operation": kind, "variant": kind, "what": listing(op.what for op in stuck)})


@check(
    "MixedVersions",
    severity=Severity.INFO,
    hold=minutes(60),
    metric="extra_versions",
    summary="Instances run different versions",
    says=("Instances run {versions}.", "That is meant to last only for an upgrade."),
    fix="Finish the upgrade.",
)
def mixed_versions(cluster: Cluster, _: History) -> Iterator[Result]:
    """Server versions beyond the first."""
    versions = sorted({instance.version for instance in cluster.instances} - {""})
    yield Measure(Subject(), max(len(versions) - 1, 0), {"versions": listing(versions)})
