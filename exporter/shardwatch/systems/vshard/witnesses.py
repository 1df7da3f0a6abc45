"""What routers and other replicasets say of a member: whether it is down, and whether it is the master."""

import re
from collections import Counter, defaultdict

from shardwatch.systems.vshard.members import Group, Member, Shard
from shardwatch.systems.vshard.replication import missed_by_peers
from shardwatch.systems.vshard.replies import RouterInfo, StorageInfo
from shardwatch.systems.vshard.topology import parse_uri
from shardwatch.transports import PortClosed

# A ping also fails when the replica answers that it is out of date, which is no sign of death.
_NO_PING = re.compile(r"Connection is down|Timeout exceeded|timed out")


def takes_routers_writes(member: Member) -> bool:
    return member.answer is not None and member.answer.writable and member.answer.is_vshard_master is not False


class Witnesses:
    def __init__(self, group: Group) -> None:
        # Routers name a member by its key, and storages by its address.
        self._missed: set[object] = set()
        self._reached: set[object] = set()
        self._routed_to: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._seen_by_routers: set[str] = set()
        for router in group.routers:
            if router.info:
                self._hear_router(router.info)
        for member in group.members:
            if member.answer and member.answer.storage and member.answer.storage.replicasets:
                self._hear_storage(member.answer.storage)
        self._missed.discard(None)
        self._reached.discard(None)
        self.none_watch = any(shard.key not in self._seen_by_routers for shard in group.shards)

    def is_down(self, member: Member, shard: Shard) -> bool:
        """For a member that does not answer us."""
        if member.key in self._missed or member.advertised in self._missed or missed_by_peers(member, shard.members):
            return True
        # Storages connect to other replicasets only to move buckets, so without a router our own word has to do.
        return shard.key not in self._seen_by_routers and all(self._looks_down(each, shard) for each in shard.members)

    def master(self, shard: Shard) -> Member | None:
        """The one member that takes routers' writes. Of none or several, the one that most routers send them to."""
        able = [member for member in shard.members if takes_routers_writes(member)]
        if len(able) == 1:
            return able[0]
        votes = self._routed_to[shard.key]

        def claim(member: Member) -> tuple[int, bool]:
            return votes[member.key], member.answer is not None and member.answer.writable

        return max((member for member in shard.members if any(claim(member))), key=claim, default=None)

    def _looks_down(self, member: Member, shard: Shard) -> bool:
        """Silence at an address that has never answered is as likely to be a firewall."""
        error = member.answer.unreachable if member.answer else None
        if error is None or error.server_is_up is not False or member.advertised in self._reached:
            return False
        return isinstance(error, PortClosed) or bool(shard.known.uuid)

    def _hear_router(self, router: RouterInfo) -> None:
        for key, routed in dict(router.replicasets).items():
            self._seen_by_routers.add(key)
            self._missed.update(each.key for each in routed.connections if each.status == "unreachable")
            self._missed.update(name for name, error in routed.ping_errors.items() if error and _NO_PING.search(error))
            if routed.master and routed.master.key:
                self._routed_to[key][routed.master.key] += 1

    def _hear_storage(self, storage: StorageInfo) -> None:
        for master in storage.masters.values():
            if "error" in master.state:
                self._missed.add(parse_uri(master.uri))
            elif master.state == "active":
                self._reached.add(parse_uri(master.uri))
