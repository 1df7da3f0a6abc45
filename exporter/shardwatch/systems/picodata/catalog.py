"""Reads the system tables from one instance, and keeps track of those that the user may not read."""

from typing import TypeVar

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.systems.picodata import replies, requests
from shardwatch.systems.picodata.topology import Schema, Topology, members_of, schema_of
from shardwatch.transports import Network, ServerError

R = TypeVar("R", bound=msgspec.Struct)

GRANTED_TABLES = (
    "_pico_replicaset",
    "_pico_tier",
    "_pico_table",
    "_pico_index",
    "_pico_property",
    "_pico_governor_queue",
    "_pico_service_route",
)


def is_denial(error: ServerError) -> bool:
    return "AccessDenied" in str(error)


class Catalog:
    def __init__(self, network: Network) -> None:
        self._network = network
        # Each denial goes to the cluster's audit log, so a denied table is not asked for again at every change.
        self._denied_at: dict[str, float] = {}

    @property
    def denied(self) -> list[str]:
        return [table for table in GRANTED_TABLES if table in self._denied_at]

    def forget_denials(self, older_than: float) -> bool:
        """Returns whether there were any, and so whether the tables are worth reading again."""
        if not self._denied_at or self._network.now() - min(self._denied_at.values()) < older_than:
            return False
        self._denied_at = {}
        return True

    async def topology(self, at: Endpoint) -> Topology:
        instances = await self._read(at, "_pico_instance", replies.InstanceRow)
        members = members_of(instances, await self._read(at, "_pico_peer_address", replies.AddressRow))
        replicasets = await self._read_if_granted(at, "_pico_replicaset", replies.ReplicasetRow)
        tiers = await self._read_if_granted(at, "_pico_tier", replies.TierRow)
        properties = await self._read_if_granted(at, "_pico_property", replies.PropertyRow)
        return Topology(
            members,
            None if replicasets is None else {row.name: row for row in replicasets},
            None if tiers is None else {row.name: row for row in tiers},
            None if properties is None else {row.key: row.value for row in properties},
            await self._read_if_granted(at, "_pico_governor_queue", replies.QueueRow),
            await self._read_if_granted(at, "_pico_service_route", replies.RouteRow),
        )

    async def schema(self, at: Endpoint) -> Schema | None:
        tables = await self._read_if_granted(at, "_pico_table", replies.TableRow)
        indexes = await self._read_if_granted(at, "_pico_index", replies.IndexRow)
        return None if tables is None else schema_of(tables, indexes or ())

    async def _read_if_granted(self, at: Endpoint, table: str, shape: type[R]) -> list[R] | None:
        if table in self._denied_at:
            return None
        try:
            return await self._read(at, table, shape)
        except ServerError as error:
            if is_denial(error):
                self._denied_at[table] = self._network.now()
                return None
            if "table with name" in str(error):
                return []  # this version has no such table
            raise

    async def _read(self, at: Endpoint, table: str, shape: type[R]) -> list[R]:
        try:
            rows = await self._network.ask(at, requests.system_table(table, shape))
        except ServerError as error:
            if "column with name" not in str(error):
                raise
            rows = await self._network.ask(at, requests.older_system_table(table, shape))
        return replies.from_rows(rows, shape)
