"""What Picodata's system tables say of the cluster."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from shardwatch.model import State, Table
from shardwatch.systems.picodata import replies
from shardwatch.systems.picodata.replies import from_json
from shardwatch.transports import BadReply

STATES = {"Online": State.ONLINE, "Offline": State.OFFLINE, "Expelled": State.EXPELLED}


@dataclass(frozen=True, slots=True)
class Member:
    """The states and the incarnation are None for a member that is only remembered."""

    row: replies.InstanceRow
    declared: State | None
    target: State | None
    incarnation: int | None  # how often it has come Online
    addresses: Mapping[str, str]  # by connection type
    failure_domain: str = ""


@dataclass(frozen=True)
class Topology:
    """Tables that could not be read are None."""

    members: Mapping[str, Member]  # by name, without the expelled
    replicasets: Mapping[str, replies.ReplicasetRow] | None = None
    tiers: Mapping[str, replies.TierRow] | None = None
    properties: Mapping[str, str | None] | None = None
    queue: list[replies.QueueRow] | None = None
    routes: list[replies.RouteRow] | None = None

    @cached_property
    def layout(self) -> Mapping[str, Mapping[str, list[str]]]:
        """Members' names by tier and replicaset."""
        layout: dict[str, dict[str, list[str]]] = {}
        for name, member in self.members.items():
            layout.setdefault(member.row.tier, {}).setdefault(member.row.replicaset_name, []).append(name)
        return layout

    @cached_property
    def names(self) -> Mapping[int, str]:
        """By Raft id."""
        return {member.row.raft_id: name for name, member in self.members.items()}

    @cached_property
    def replicaset_names(self) -> Mapping[str, str]:
        """By uuid."""
        return {member.row.replicaset_uuid: member.row.replicaset_name for member in self.members.values()}

    @cached_property
    def identity(self) -> frozenset[str]:
        """SQL does not show the cluster's own uuid, so those of its replicasets stand for it."""
        return frozenset(self.replicaset_names)

    @property
    def schema_change(self) -> replies.SchemaChange | None:
        return replies.schema_change((self.properties or {}).get("pending_schema_change"))

    def master(self, replicaset: str) -> str | None:
        row = (self.replicasets or {}).get(replicaset)
        return row.current_master_name if row else None

    def weight(self, replicaset: str) -> float | None:
        row = (self.replicasets or {}).get(replicaset)
        return row.weight if row and row.weight is not None and 0 <= row.weight < math.inf else None

    def tier_row(self, tier: str) -> replies.TierRow | None:
        return (self.tiers or {}).get(tier)

    def bucket_count(self, tier: str) -> int | None:
        row = self.tier_row(tier)
        return row.bucket_count if row else None

    def is_bootstrapped(self, tier: str) -> bool:
        row = self.tier_row(tier)
        return row is None or row.vshard_bootstrapped != "f"


@dataclass(frozen=True)
class Schema:
    sharded: Mapping[str, tuple[Table, ...]] = field(default_factory=dict)  # by tier
    names: Mapping[int, str] = field(default_factory=dict)  # of every table, by id


class _Distribution(msgspec.Struct):
    ShardedImplicitly: tuple[list[str], str, str] | None = None  # columns, hash function, tier


class _IndexPart(NamedTuple):
    column: Any
    type: Any
    collation: Any
    is_nullable: Any
    path: Any


def members_of(instances: Iterable[replies.InstanceRow], addresses: Iterable[replies.AddressRow]) -> dict[str, Member]:
    by_raft_id: dict[int, dict[str, str]] = {}
    for address in addresses:
        by_raft_id.setdefault(address.raft_id, {})[address.connection_type or ""] = address.address or ""
    members = {}
    for row in instances:
        declared, incarnation = from_json(row.current_state, tuple[str, int])
        target, _ = from_json(row.target_state, tuple[str, int])
        if declared != "Expelled":
            known_at = by_raft_id.get(row.raft_id, {})
            levels = from_json(row.failure_domain or "{}", dict[str, str])
            domain = ",".join(f"{level}={name}" for level, name in sorted(levels.items()))
            members[row.name] = Member(row, STATES.get(declared), STATES.get(target), incarnation, known_at, domain)
    if not members:
        raise BadReply("it lists no instances")
    return members


def schema_of(tables: list[replies.TableRow], indexes: Iterable[replies.IndexRow]) -> Schema:
    unique_keys: dict[int, list[set[str]]] = {}
    for index in indexes:
        parts = from_json(index.parts, list[_IndexPart])
        is_unique = {"unique": True} in from_json(index.opts, list[Any])
        if is_unique and not any(part.is_nullable for part in parts):
            unique_keys.setdefault(index.table_id, []).append({str(part.column) for part in parts} - {"bucket_id"})
    sharded: dict[str, list[Table]] = {}
    for row in tables:
        if sharding := from_json(row.distribution, _Distribution).ShardedImplicitly:
            columns, _, tier = sharding
            has_unique_key = any(key <= set(columns) for key in unique_keys.get(row.id, ()))
            sharded.setdefault(tier, []).append(Table(row.name, row.engine, has_unique_key))
    return Schema({tier: tuple(found) for tier, found in sharded.items()}, {row.id: row.name for row in tables})
