"""When the primaries of one database are compared: their set-up on a slow period, and their tables after DDL."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from functools import partial

from shardwatch.model.drift import Drift
from shardwatch.systems.postgres.cells import integer
from shardwatch.systems.postgres.layout import Client, Primaries, Probes, answered
from shardwatch.systems.postgres.tables import requests
from shardwatch.systems.postgres.tables.setup import Setups, parse_setup
from shardwatch.systems.scheduler import Read

_QUIET_PERIODS = 10  # of sizes_interval, between comparisons that nothing has prompted
# Temporary tables count as DDL too, and an application may make them all day. So a comparison is followed by a rest.
_SHORTEST_REST = 10.0
_REST_PER_SECOND_OF_WORK = 30


class DriftReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._interval = client.settings.sizes_interval
        self._setups: Read[Setups] = client.scheduler.declare("setup", period=self._interval)
        self._schema: Read[Drift] = client.scheduler.declare("schema")
        self._changes: Hashable = None  # the catalogues' counters at the last comparison

    async def setups(self, servers: Primaries) -> Setups:
        outcome = await self._setups.refresh(partial(self._read_setups, servers), version=servers)
        return outcome.value or {}

    async def _read_setups(self, servers: Primaries) -> Setups:
        replies = answered(await self._client.ask_each(servers, requests.SETUP))
        return {group: parse_setup(replies[group]) if group in replies else None for group in servers}

    async def schema(
        self, compare: Callable[[], Awaitable[Drift]], servers: Primaries, probes: Probes, version: Hashable = None
    ) -> Drift:
        """What `compare` gives, or last gave. A new `version` prompts it as DDL does."""
        before = self._schema.outcome()
        last = before.value if before and before.value else Drift()
        rest = _REST_PER_SECOND_OF_WORK * (before.finished - before.started) if before else 0.0
        changes = (self._catalog_changes(servers, probes), version)
        if changes != self._changes and self._schema.age() >= max(rest, min(_SHORTEST_REST, self._interval)):
            self._schema.invalidate()
        periods = 1 if last.differences or last.unread else _QUIET_PERIODS
        if not self._schema.due(version=servers, period=max(rest, periods * self._interval)):
            return last
        self._changes = changes
        drift = (await self._schema.run(partial(self._compare, compare, servers), version=servers)).value or Drift()
        if {each.item for each in drift.differences} - {each.item for each in last.differences}:
            self._schema.invalidate()  # the servers are not read at one instant, so DDL may have come in between
        return last if drift == last else drift

    def _catalog_changes(self, servers: Primaries, probes: Probes) -> Hashable:
        if self._client.database:  # a probe sees only the usual database
            return tuple(setup and setup.catalog_changes for setup in (self._setups.value() or {}).values())
        return tuple(probes[at].catalog_changes for at in servers.values() if at and at in probes)

    async def _compare(self, compare: Callable[[], Awaitable[Drift]], servers: Primaries) -> Drift:
        drift = await compare()
        if not any(each.item.kind.endswith("index") for each in drift.differences):
            return drift
        replies = answered(await self._client.ask_each(servers, requests.INDEX_BUILDS))
        return replace(drift, changing=any(integer(row, "builds") for rows in replies.values() for row in rows))
