"""The system tables, read from one instance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.model import State, Table
from shardwatch.systems.picodata import replies
from shardwatch.systems.picodata.replies import from_json, from_rows
from shardwatch.transports import BadReply, Network, ServerError

R = TypeVar("R", bound=msgspec.Struct)

NO_LIMITS = " OPTION (sql_vdbe_opcode_max = 0, sql_motion_row_max = 0)"
GRANTED_TABLES = (
    "_pico_replicaset",
    "_pico_tier",
    "_pico_table",
    "_pico_index",
    "_pico_property",
    "_pico_governor_queue",
    "_pico_service_route",
)
STATES = {"Online": State.ONLINE, "Offline": State.OFFLINE, "Expelled": State.EXPELLED}


@dataclass(frozen=True, slots=True)
class Member:
    row: replies.InstanceRow
    declared: State | None
    target: State | None
    incarnation: int
    addresses: Mapping[str, str]  # by connection type


@dataclass(frozen=True)
class Topology:
    """Tables that could not be read are None."""

    members: Mapping[str, Member]  # by name, without the expelled
    replicasets: Mapping[str, replies.ReplicasetRow] | None
    tiers: Mapping[str, replies.TierRow] | None
    properties: Mapping[str, str | None] | None
    queue: list[replies.QueueRow] | None
    routes: list[replies.RouteRow] | None

    @cached_property
    def layout(self) -> Mapping[str, Mapping[str, list[str]]]:
        """Members' names by tier and replicaset."""
        layout: dict[str, dict[str, list[str]]] = {}
        for name, member in self.members.items():
            layout.setdefault(member.row.tier, {}).setdefault(member.row.replicaset_name, []).append(name)
        return layout

    @cached_property
    def names(self) -> Mapping[int, str]:
        return {member.row.raft_id: name for name, member in self.members.items()}

    @cached_property
    def replicaset_names(self) -> Mapping[str, str]:
        """By uuid."""
        return {member.row.replicaset_uuid: member.row.replicaset_name for member in self.members.values()}

    def master(self, replicaset: str) -> str | None:
        row = (self.replicasets or {}).get(replicaset)
        return row.current_master_name if row else None

    def weight(self, replicaset: str) -> float | None:
        row = (self.replicasets or {}).get(replicaset)
        return row.weight if row and row.weight is not None and 0 <= row.weight < math.inf else None

    def bucket_count(self, tier: str) -> int | None:
        row = (self.tiers or {}).get(tier)
        return row.bucket_count if row else None


class Catalog:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.denied: set[str] = set()  # not asked for again until it is cleared: each denial goes to the audit log

    async def topology(self, at: Endpoint) -> Topology:
        instances = await self._read(at, "_pico_instance", replies.InstanceRow)
        addresses: dict[int, dict[str, str]] = {}
        for row in await self._read(at, "_pico_peer_address", replies.AddressRow):
            addresses.setdefault(row.raft_id, {})[row.connection_type or ""] = row.address or ""
        members = {}
        for instance in instances:
            (current, incarnation), (target, _) = map(_state, (instance.current_state, instance.target_state))
            if current is not State.EXPELLED:
                members[instance.name] = Member(
                    instance, current, target, incarnation, addresses.get(instance.raft_id, {})
                )
        if not members:
            raise BadReply("it lists no instances")
        replicasets = await self._granted(at, "_pico_replicaset", replies.ReplicasetRow)
        tiers = await self._granted(at, "_pico_tier", replies.TierRow)
        properties = await self._granted(at, "_pico_property", replies.PropertyRow)
        return Topology(
            members,
            None if replicasets is None else {row.name: row for row in replicasets},
            None if tiers is None else {row.name: row for row in tiers},
            None if properties is None else {row.key: row.value for row in properties},
            await self._granted(at, "_pico_governor_queue", replies.QueueRow),
            await self._granted(at, "_pico_service_route", replies.RouteRow),
        )

    async def tables(self, at: Endpoint) -> dict[str, tuple[Table, ...]] | None:
        """The sharded tables of each tier."""
        rows = await self._granted(at, "_pico_table", replies.TableRow)
        keys: dict[int, list[set[str]]] = {}
        for index in await self._granted(at, "_pico_index", replies.IndexRow) or ():
            parts = from_json(index.parts, list[tuple[Any, Any, Any, Any, Any]])
            unique = {"unique": True} in from_json(index.opts, list[Any])
            if unique and not any(nullable for _, _, _, nullable, _ in parts):
                keys.setdefault(index.table_id, []).append({str(part[0]) for part in parts} - {"bucket_id"})
        if rows is None:
            return None
        tables: dict[str, list[Table]] = {}
        for row in rows:
            if sharding := from_json(row.distribution, _Distribution).ShardedImplicitly:
                columns, _, tier = sharding
                unique = any(key <= set(columns) for key in keys.get(row.id, ()))
                tables.setdefault(tier, []).append(Table(row.name, row.engine, unique))
        return {tier: tuple(found) for tier, found in tables.items()}

    async def _granted(self, at: Endpoint, table: str, shape: type[R]) -> list[R] | None:
        if table in self.denied:
            return None
        try:
            return await self._read(at, table, shape)
        except ServerError as error:
            if is_denial(error):
                self.denied.add(table)
                return None
            if "table with name" in str(error):
                return []  # this version has no such table
            raise

    async def _read(self, at: Endpoint, table: str, shape: type[R]) -> list[R]:
        # Columns are named because `SELECT *` fails after an upgrade that adds one, until the instance restarts.
        query = f"SELECT {', '.join(shape.__struct_fields__)} FROM {table}{NO_LIMITS}"
        large = shape in (replies.TableRow, replies.IndexRow)
        try:
            rows = await self._network.sql(at, query, slow=large)
        except ServerError as error:
            if "column with name" not in str(error):
                raise
            rows = await self._network.sql(at, f"SELECT * FROM {table}{NO_LIMITS}", slow=large)  # an older catalog
        return from_rows(rows, shape)


class _Distribution(msgspec.Struct):
    ShardedImplicitly: tuple[list[str], str, str] | None = None  # columns, hash function, tier


def is_denial(error: ServerError) -> bool:
    return "AccessDenied" in str(error)


def _state(text: str) -> tuple[State | None, int]:
    name, incarnation = from_json(text, tuple[str, int])
    return STATES.get(name), incarnation
