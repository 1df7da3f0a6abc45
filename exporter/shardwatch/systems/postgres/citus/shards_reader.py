"""Reads one Citus database's map and its primaries' shards, and compares their definitions."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shardwatch.model import Census, Gap
from shardwatch.model.drift import Drift
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.citus import requests
from shardwatch.systems.postgres.citus.activity import Activity
from shardwatch.systems.postgres.citus.balance import Balance, judge_balance
from shardwatch.systems.postgres.citus.contents import (
    UNCOUNTED,
    Bucket,
    Held,
    buckets_of,
    count_incoming,
    pieces_of,
    take_census,
)
from shardwatch.systems.postgres.citus.metadata_reader import MetadataReader
from shardwatch.systems.postgres.citus.nodes import group_name
from shardwatch.systems.postgres.citus.schema import find_mismatches, schema_drift
from shardwatch.systems.postgres.citus.shard_map import ShardMap, parse_map, shard_sizes
from shardwatch.systems.postgres.citus.state import Metadata, Shards, table_prefix
from shardwatch.systems.postgres.layout import COORDINATOR, Client, Primaries, Replies, answered, failed
from shardwatch.systems.postgres.tables.definitions import Definitions
from shardwatch.systems.postgres.tables.sizes import Size, met_a_lock, size_gaps
from shardwatch.systems.scheduler import Read
from shardwatch.transports import LoginRefused, Unsupported, WrongDatabase

_MAP_UNREAD = Gap("placement", "The shard map could not be read.", "Look for the error in the coordinator's log.")


class Circumstances(NamedTuple):
    """All that a reading of the shards depends on. They are read again when it changes."""

    metadata: Metadata
    activity: Activity  # the last that is known
    servers: Primaries
    names: Mapping[int, str]  # of groups that have another id in the usual database
    takers: frozenset[str]  # the groups that should have shards
    lists_its_copies: bool

    def name_of(self, group_id: int) -> str:
        return self.names.get(group_id) or group_name(group_id)


class ShardsReader:
    def __init__(self, client: Client, metadata: MetadataReader) -> None:
        self._client = client
        self._metadata = metadata
        self._prefix = table_prefix(client.database)
        period = client.settings.sizes_interval
        self._read: Read[Shards] = client.scheduler.declare(
            "sizes", period=period, retry=period, succeeded=lambda shards: shards.ok
        )
        self._again = False  # the reading that has just been made cannot stand until the next is due
        self._last_sizes: dict[str, Mapping[int, Size]] = {}
        self._last_census = UNCOUNTED
        self._last_balance: tuple[Hashable, Balance] = (None, Balance())  # with the counts that it was for
        self._copied: dict[tuple[str, int], float] = {}  # the most bytes seen of each shard that is being copied
        self._growth = 0
        self._definitions = Definitions(grants=True)
        self._shard_lists: dict[str, int] = {}  # a hash of the shards that each group had at the last comparison
        self.turned_away = False  # a node does not let us into this database

    @property
    def latest(self) -> Shards:
        return self._read.value() or Shards(0.0)

    async def refresh(self, now: Circumstances) -> Shards:
        await self._read.refresh(partial(self._fetch, now), version=now)
        if self._again:
            self._again = False
            self._read.invalidate()
        return self.latest

    async def _fetch(self, now: Circumstances) -> Shards:
        rows = await self._client.ask(now.metadata.at, requests.PLACEMENTS)
        if not isinstance(rows, list) or (shard_map := parse_map(rows, now.name_of)) is None:
            return Shards(self._client.network.now(), gaps=() if isinstance(rows, Unsupported) else (_MAP_UNREAD,))
        replies = _without_database_as_empty(await self._client.ask_each(now.servers, requests.SHARDS))
        errors = failed(replies)
        self._again = any(map(met_a_lock, errors.values()))
        self.turned_away = any(isinstance(error, LoginRefused) for error in errors.values())
        before = {group: self._last_sizes.get(group, {}) for group in now.servers}
        held = {group: shard_sizes(rows, shard_map, before[group]) for group, rows in answered(replies).items()}
        self._last_sizes = before | held
        incoming = [(now.name_of(each.group_id), each.shard) for each in now.activity.leftovers if each.incoming]
        self._follow_copies(incoming, held, busy=now.activity.busy)
        buckets = buckets_of(shard_map, held)
        return Shards(
            at=self._client.network.now(),
            shard_map=shard_map,
            read=frozenset(held),
            pieces=tuple(pieces_of(shard_map, held, self._prefix)),
            buckets=tuple(buckets),
            incoming=count_incoming(shard_map, incoming),
            census=await self._census(now, shard_map, held),
            balance=self._balance(buckets, now.takers),
            growth=self._growth,
            gaps=size_gaps(errors),
            ok=not errors,
        )

    async def _census(self, now: Circumstances, shard_map: ShardMap, held: Held) -> Census:
        """The map and the tables are not read at one instant, so a fault counts only if the map has stood still."""
        if not now.metadata.is_the_coordinator_s:
            return UNCOUNTED
        leftovers = [(now.name_of(each.group_id), each.shard) for each in now.activity.leftovers]
        census = take_census(shard_map, held, leftovers if now.lists_its_copies else None, self._prefix)
        before, self._last_census = self._last_census, census
        if not census.lost and not census.stray:
            return census
        self._again |= census != before  # a new table is committed on the workers a moment after the map shows it
        afterwards = await self._metadata.read(now.metadata.at, writable=False)
        return census if afterwards == now.metadata else UNCOUNTED

    def _balance(self, buckets: list[Bucket], takers: frozenset[str]) -> Balance:
        """While a size cannot be read, the last verdict stands."""
        counts = (frozenset(Counter(bucket.group for bucket in buckets).items()), takers)
        if (balance := judge_balance(buckets, takers)) is not None:
            self._last_balance = counts, balance
        judged_counts, balance = self._last_balance
        return balance if judged_counts == counts else balance._replace(at_rest=False)

    def _follow_copies(self, incoming: Collection[tuple[str, int]], held: Held, *, busy: bool) -> None:
        """A copy that passes its own record is progress. One that starts again after a failure is not."""
        if not busy:
            self._copied = {}
        for group, shard in incoming:
            if (found := held.get(group, {}).get(shard)) and found.bytes is not None:
                record = self._copied.get((group, shard), found.bytes)
                self._growth += found.bytes > record
                self._copied[group, shard] = max(record, found.bytes)

    async def compare(self, servers: Primaries) -> Drift:
        """Each shard's definition against its table's. A shard that has come or gone also prompts a new census."""
        shard_map, coordinator = self.latest.shard_map, servers.get(COORDINATOR)
        tables = await self._client.rows(coordinator, requests.TABLE_DIGESTS) if coordinator and shard_map else None
        if coordinator is None or shard_map is None or tables is None:
            return Drift(unread=(COORDINATOR,))
        shards = answered(await self._client.ask_each(servers, requests.SHARD_DIGESTS))
        lists = {group: hash(frozenset(text(row, "shardid") for row in rows)) for group, rows in shards.items()}
        if any(self._shard_lists.get(group, each) != each for group, each in lists.items()):
            self._read.invalidate()
        self._shard_lists = lists
        mismatches = find_mismatches(shard_map, coordinator, tables, servers, shards)
        if mismatches.tables and await self._client.rows(coordinator, requests.TABLE_DIGESTS) != tables:
            return Drift(unread=(COORDINATOR,))  # DDL came between the two reads
        admits = self._client.settings.tables.admits
        watched = {table: each for table, each in mismatches.tables.items() if admits(self._prefix + table.root)}
        drift = schema_drift(watched, await self._definitions.read(self._client, mismatches.wanted), self._prefix)
        return replace(drift, unread=(*(group for group in servers if group not in shards), *drift.unread))


def _without_database_as_empty(replies: Replies) -> Replies:
    """A node that has lost the database has lost its shards."""
    return {group: [] if isinstance(reply, WrongDatabase) else reply for group, reply in replies.items()}
