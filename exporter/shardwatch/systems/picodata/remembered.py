"""The members that are kept over a restart, so that a cluster is found while its seeds are down."""

from collections.abc import Iterable

import msgspec

from shardwatch.memory import Notes
from shardwatch.systems.picodata.instance_client import InstanceClient
from shardwatch.systems.picodata.replies import InstanceRow
from shardwatch.systems.picodata.topology import Member, Topology

_KEY = "picodata.members.1"


class _Member(msgspec.Struct, frozen=True):
    name: str
    uuid: str
    raft_id: int
    tier: str
    replicaset_name: str
    replicaset_uuid: str
    addresses: dict[str, str]  # as advertised, by connection type


class _Members(msgspec.Struct, frozen=True):
    seed_host: str  # stands in for an advertised host such as 0.0.0.0
    members: list[_Member]


def remember(notes: Notes, clients: Iterable[InstanceClient], seed_host: str) -> None:
    members = []
    for client in clients:
        if client.member.incarnation == 0:
            continue  # it is still joining, and would refuse our login
        row, addresses = client.member.row, {**client.member.addresses, "http": client.advertised_http}
        members.append(
            _Member(row.name, row.uuid, row.raft_id, row.tier, row.replicaset_name, row.replicaset_uuid, addresses)
        )
    notes.write(_KEY, _Members(seed_host, members))


def recall(notes: Notes) -> tuple[Topology, str] | None:
    """Who and where the members were, and the seed's host. Their states may be long out of date, so none is kept."""
    kept = notes.read(_KEY, _Members)
    if kept is None or not kept.members:
        return None
    members = {}
    for each in kept.members:
        row = InstanceRow(
            each.name, each.uuid, each.raft_id, each.replicaset_name, each.replicaset_uuid, "", "", each.tier
        )
        members[each.name] = Member(row, None, None, None, each.addresses)
    return Topology(members), kept.seed_host
