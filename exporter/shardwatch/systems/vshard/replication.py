"""What members and routers say of each other: who is missed, which links are down, who leads."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from shardwatch.model import Instance, Lag, Raft, RaftGroup, RaftRole, Subject
from shardwatch.systems.vshard.reading import Reading
from shardwatch.systems.vshard.replies import BoxInfo, Election, Peer
from shardwatch.systems.vshard.roster import Seat
from shardwatch.systems.vshard.topology import masters, parse_uri

# A ping also fails when the replica answers that it is out of date, which is no sign of death.
_NO_PING = re.compile(r"Connection is down|Timeout exceeded|timed out")


class Hearsay:
    """What instances say of those in other replicasets. Members are named by key or by address."""

    def __init__(self, readings: Iterable[Reading]) -> None:
        self._missed: set[object] = set()
        self._masters: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for reading in readings:
            for key, routed in (reading.router.replicasets if reading.router else {}).items():
                self._missed.update(contact.key for contact in routed.contacts if contact.status == "unreachable")
                self._missed.update(name for name, ping in routed.pings.items() if ping and _NO_PING.search(ping.error))
                if routed.master and routed.master.key:
                    self._masters[key][routed.master.key] += 1
            self._missed.update(parse_uri(master.uri) for _, master in masters(reading) if "error" in master.state)
        self._missed.discard(None)

    def misses(self, seat: Seat) -> bool:
        return seat.member.key in self._missed or seat.member.advertised in self._missed

    def master(self, replicaset: str, seats: Sequence[Seat]) -> Seat | None:
        """The member that most routers write to, else the one that takes writes."""
        votes = self._masters[replicaset]
        able = [seat for seat in seats if votes[seat.member.key] or (seat.info and not seat.info.ro)]
        return max(able, key=lambda seat: (votes[seat.member.key], bool(seat.info and not seat.info.ro)), default=None)


def _peer(info: BoxInfo, seat: Seat) -> Peer | None:
    return next((peer for peer in info.peers if seat.member.key in (peer.uuid, peer.name)), None)


def missed_by_peers(seat: Seat, seats: Sequence[Seat]) -> bool:
    """Whether its links to some member are all dead. After a restart, a member shows no link to a dead peer at all."""
    entries = filter(None, (_peer(other.info, seat) for other in seats if other.info and other is not seat))
    links = [[link.alive for link in (peer.upstream, peer.downstream) if link] for peer in entries]
    # Replicas that follow only the master have no links to each other, and that says nothing.
    return any(not any(alive) for alive in list(filter(None, links)) or links)


def broken_links(info: BoxInfo, keys: Collection[str], master: Seat | None) -> int:
    """Links to other members only: a replica that was removed leaves a stopped one behind for good."""
    peers = [peer for peer in info.peers if peer.uuid in keys or peer.name in keys]
    broken = sum(not link.alive for peer in peers for link in (peer.upstream, peer.downstream) if link)
    if master and master.info and master.info.uuid != info.uuid and not any(peer.upstream for peer in peers):
        return broken + 1
    return broken


def lag(info: BoxInfo, master: Seat | None) -> Lag | None:
    if master is None or master.info is None or not info.ro:
        return None
    peer = _peer(info, master)
    # The lag of a dead link stays at its last value.
    if peer is None or peer.upstream is None or not peer.upstream.alive:
        return None
    applied = info.changes
    backlog = sum(max(lsn - applied.get(origin, 0), 0) for origin, lsn in master.info.changes.items())
    return Lag(max(peer.upstream.lag or 0, peer.upstream.idle or 0, 0), backlog)


def holds_elections(seats: Sequence[Seat]) -> bool:
    """The mode is not shown. A term outlives elections that were switched off, but then a follower takes writes."""
    states = [(seat.info.election or Election(), seat.info.ro) for seat in seats if seat.info]
    if any(election.state == "leader" for election, _ in states):
        return True
    return any(election.term > 1 for election, _ in states) and all(read_only for _, read_only in states)


def raft(info: BoxInfo, seats: Sequence[Seat], at: float) -> Raft:
    election = info.election or Election()
    role = {"leader": RaftRole.LEADER, "candidate": RaftRole.CANDIDATE}.get(election.state, RaftRole.FOLLOWER)
    entry = dict(info.replication).get(str(election.leader))
    leader = next((seat.name for seat in seats if entry and seat.member.key in (entry.uuid, entry.name)), None)
    return Raft(role, leader, election.term, at=at)


def raft_group(subject: Subject, seats: Sequence[Seat], members: tuple[Instance, ...]) -> RaftGroup:
    quorums = [seat.info.synchro.quorum or 0 for seat in seats if seat.info and seat.info.synchro]
    return RaftGroup(subject, members, len(members), max(quorums, default=0) or len(members) // 2 + 1)
