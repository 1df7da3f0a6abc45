"""The ordinary tables that each primary has, and their sizes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial

from shardwatch.model import Gap
from shardwatch.systems.postgres.layout import Client, Primaries, answered, failed
from shardwatch.systems.postgres.tables import requests
from shardwatch.systems.postgres.tables.sizes import Size, met_a_lock, size_gaps, sizes_by_table
from shardwatch.systems.scheduler import Read
from shardwatch.transports import RequestError


@dataclass(frozen=True, eq=False)
class Inventory:
    at: float
    sizes: Mapping[str, Mapping[str, Size]] = field(default_factory=dict)  # by group that was read, then by table
    errors: Mapping[str, RequestError] = field(default_factory=dict)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return size_gaps(self.errors)


class InventoryReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        period = client.settings.sizes_interval
        self._read: Read[Inventory] = client.scheduler.declare(
            "sizes", period=period, retry=period, succeeded=lambda inventory: not inventory.errors
        )
        self._last_known: dict[str, Mapping[str, Size]] = {}

    async def refresh(self, servers: Primaries, version: Hashable = None) -> Inventory:
        outcome = await self._read.refresh(partial(self._fetch, servers), version=(servers, version))
        inventory = outcome.value or Inventory(outcome.started)
        if any(map(met_a_lock, inventory.errors.values())):
            self._read.invalidate()
        return inventory

    def invalidate(self) -> None:
        self._read.invalidate()

    async def _fetch(self, servers: Primaries) -> Inventory:
        replies = await self._client.ask_each(servers, requests.TABLES)
        before = {group: self._last_known.get(group, {}) for group in servers}
        sizes = {group: sizes_by_table(rows, before[group]) for group, rows in answered(replies).items()}
        self._last_known = before | sizes
        return Inventory(self._client.network.now(), sizes, failed(replies))
