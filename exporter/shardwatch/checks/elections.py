"""Who leads each Raft group, how often that changes, and who keeps up with the log."""

from typing import NamedTuple

from shardwatch.checks.failures import failures
from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster, Instance, Raft, RaftGroup, RaftRole, Subject


def leader_of(members: tuple[Instance, ...]) -> Instance | None:
    """The member that says it leads. A deposed leader may say so too, with an older term."""
    claims = [(m.raft.term or 0, index) for index, m in enumerate(members) if m.raft and m.raft.role is RaftRole.LEADER]
    return members[max(claims)[1]] if claims else None


class Leadership(NamedTuple):
    leader: str
    seen_at: float
    failures: int  # of the leader, until then
    changes: int  # of leader, not counting clean shutdowns
    just_changed: bool = False


class Progress(NamedTuple):
    raft: Raft
    leader_applied: int
    stalled: bool | None  # it applied nothing although it was behind; None until there are two readings


def _resigned(old: Leadership, group: RaftGroup, cluster: Cluster, history: History) -> bool:
    """Whether a leader left by a clean shutdown, be it one that fitted between two polls."""
    member = next((member for member in group.members if member.name == old.leader), None)
    if member is None or member.clean_stop:
        return True
    restarted = member.uptime is not None and member.uptime <= cluster.at - old.seen_at
    return restarted and _failures_of(member.name, history) == old.failures


def _failures_of(name: str, history: History) -> int:
    own = history[failures].get(name)
    return own.times if own else 0


@tracker(dict[Subject, Leadership]())
def leaderships(last: dict[Subject, Leadership], cluster: Cluster, history: History) -> dict[Subject, Leadership]:
    now = {}
    for group in cluster.raft_groups:
        old, leader = last.get(group.subject), leader_of(group.members)
        if leader:
            changed = old is not None and old.leader != leader.name and not _resigned(old, group, cluster, history)
            changes = (old.changes if old else 0) + changed
            now[group.subject] = Leadership(
                leader.name, cluster.at, _failures_of(leader.name, history), changes, changed
            )
        elif old:
            now[group.subject] = old._replace(just_changed=False)
    return now


@tracker(dict[str, Progress]())
def applying(last: dict[str, Progress], cluster: Cluster, _: History) -> dict[str, Progress]:
    """By instance."""
    now = {}
    for group in cluster.raft_groups:
        leader = leader_of(group.members)
        if leader is None or leader.raft is None or (head := leader.raft.applied) is None:
            continue
        for member in group.members:
            if (raft := member.raft) is None or raft.applied is None:
                continue
            before = last.get(member.name)
            if before is None:
                now[member.name] = Progress(raft, head, None if raft.applied < head else False)
            elif before.raft.at == raft.at:
                now[member.name] = before
            else:
                stalled = raft.applied == before.raft.applied and raft.applied < before.leader_applied
                now[member.name] = Progress(raft, head, stalled)
    return now
