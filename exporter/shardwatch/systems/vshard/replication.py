"""What the members of a replicaset say of each other: who is missed, which links are down, and who leads."""

from collections.abc import Sequence

from shardwatch.model import Instance, Lag, Raft, RaftGroup, RaftRole, Subject
from shardwatch.model.instance import WriteQuorum
from shardwatch.systems.tarantool.vclocks import backlog
from shardwatch.systems.vshard.answers import Answer
from shardwatch.systems.vshard.members import Member
from shardwatch.systems.vshard.replies import BoxInfo, Election, Peer

_RAFT_ROLES = {"leader": RaftRole.LEADER, "candidate": RaftRole.CANDIDATE}


def _peer(info: BoxInfo, member: Member) -> Peer | None:
    return next((peer for peer in info.peers if member.key in (peer.uuid, peer.name)), None)


def missed_by_peers(member: Member, members: Sequence[Member]) -> bool:
    """Whether all of its links to some other member are down."""
    entries = [peer for other in members if other.info and other is not member and (peer := _peer(other.info, member))]
    # Replicas that follow only the master have no links to each other, which says nothing.
    linked = [peer for peer in entries if peer.links]
    if linked:
        return any(not any(link.works for link in peer.links) for peer in linked)
    # After a restart, a member shows no link at all to a peer that is down.
    return bool(entries)


def broken_links(info: BoxInfo, members: Sequence[Member], master: Member | None) -> list[str]:
    """The member that each broken link leads to. A replica that was removed leaves a stopped link behind for good."""
    peers = {member.name: peer for member in members if (peer := _peer(info, member))}
    broken = [name for name, peer in peers.items() for link in peer.links if not link.works]
    follows_nobody = not any(peer.upstream for peer in peers.values())
    if follows_nobody and master and master.info and master.info.uuid != info.uuid:
        broken.append(master.name)
    return broken


def lag(info: BoxInfo, master: Member | None) -> Lag | None:
    if master is None or master.info is None or master.info.uuid == info.uuid:
        return None
    peer = _peer(info, master)
    # The lag of a link that is down stays at its last value.
    if peer is None or peer.upstream is None or not peer.upstream.works:
        return None
    seconds = max(peer.upstream.lag or 0, peer.upstream.idle or 0, 0)
    return Lag(seconds, backlog(dict(master.info.vclock), dict(info.vclock)))


def write_quorum(master: Answer) -> WriteQuorum | None:
    """Every registered replica that follows the master confirms its writes, whether vshard knows of it or not."""
    if (info := master.info) is None:
        return None
    needed = (info.synchro.quorum if info.synchro else None) or master.state.synchro_quorum
    following = sum(peer.downstream is not None and peer.downstream.works for peer in info.peers)
    return WriteQuorum(needed, following + 1) if needed else None


def holds_elections(members: Sequence[Member]) -> bool:
    """The mode is not shown. A term outlives elections that were switched off, but then a follower takes writes."""
    states = [(member.info.election or Election(), member.info.ro) for member in members if member.info]
    if any(election.state == "leader" for election, _ in states):
        return True
    return any(election.term > 1 for election, _ in states) and all(read_only for _, read_only in states)


def raft(info: BoxInfo, members: Sequence[Member], at: float) -> Raft:
    election = info.election or Election()
    entry = dict(info.replication).get(str(election.leader))
    leader = next((member.name for member in members if entry and member.key in (entry.uuid, entry.name)), None)
    return Raft(_RAFT_ROLES.get(election.state, RaftRole.FOLLOWER), leader, election.term, at=at)


def raft_group(subject: Subject, members: Sequence[Member], instances: tuple[Instance, ...]) -> RaftGroup:
    quorums = [member.info.synchro.quorum or 0 for member in members if member.info and member.info.synchro]
    return RaftGroup(subject, instances, len(instances), max(quorums, default=0) or len(instances) // 2 + 1)
