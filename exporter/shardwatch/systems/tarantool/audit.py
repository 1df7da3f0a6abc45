"""An audit by Lua on each storage. It sees more than SQL can, and takes an administrator's rights."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from shardwatch.model import Table
from shardwatch.systems import attempt
from shardwatch.systems.audits import (
    Aspect,
    AuditedTable,
    Page,
    PageCount,
    Step,
    TableState,
    Uncountable,
    differing_copies,
)
from shardwatch.systems.tarantool.ownership import Ownership
from shardwatch.systems.tarantool.storages import Member, Storage, Storages, lua_steps, pack, unpack
from shardwatch.transports import Network, RequestError, ServerError
from shardwatch.transports.lua import ACCESS_DENIED

_STEPS = lua_steps("counting_rows.lua")
_PAGE_ROWS = 25_000  # the steps yield as they go, so a page keeps nobody waiting
_SECONDS_FOR_A_REPLICA = 5

Vclock = list[tuple[int, int]]


class Space(msgspec.Struct):
    name: str
    id: int
    truncations: int
    layout: list[str]  # the names of its fields, then the numbers and types of those in its primary key
    has_shard_index: bool
    rows: int | None = None  # on memtx
    bytes: int | None = None


class Description(msgspec.Struct):
    """What a master says of itself."""

    uuid: str
    replicaset_uuid: str
    vclock: Vclock
    owned: list[tuple[int, int]]  # runs of buckets
    spaces: list[Space]


class _Counted(msgspec.Struct):
    buckets: list[tuple[int, int]]  # bucket, rows
    unbucketed: int  # rows whose bucket id is NULL, which vshard leaves where they are
    wrong_bucket: int
    checksum: int
    suspect_buckets: list[int]  # for each row that is not where a lookup goes, the bucket to which it goes
    suspect_keys: str = pack([])
    too_many_suspects: bool = False
    why_no_sharding_key: str = ""


class _Checksum(msgspec.Struct):
    vclock: Vclock
    checksum: int | None = None


@dataclass(frozen=True)
class DescribedTier:
    name: str
    storages: Storages
    masters: Mapping[str, Description]  # by replicaset
    ownership: Ownership

    def spaces(self, table: str) -> dict[str, Space]:
        """By the replicasets that have the table."""
        return {name: space for name, master in self.masters.items() for space in master.spaces if space.name == table}

    def audited(self, table: Table, version: str = "") -> AuditedTable:
        spaces = self.spaces(table.name)
        rows = {name: space.rows for name, space in spaces.items() if space.rows is not None}
        indexed = all(space.has_shard_index for space in spaces.values())
        return AuditedTable(
            table.name,
            self.name,
            table.engine,
            version or str([(name, space.id, space.truncations, space.layout) for name, space in spaces.items()]),
            [(1, self.ownership.bucket_count)],
            self.ownership.buckets,
            _PAGE_ROWS,
            TableState(rows or None, str([(space.truncations, space.bytes) for space in spaces.values()])),
            expected_rows=sum(rows.values()),
            problem="" if indexed else "It has no shard index. `shardwatch check` says what to do.",
        )


async def describe(
    network: Network, tier: str, bucket_count: int | None, storages: Storages, tables: Sequence[str]
) -> DescribedTier:
    asked = (storage.master.run(network, _STEPS, "describe", Description, tables) for storage in storages.values())
    masters = dict(zip(storages, await asyncio.gather(*asked), strict=True))
    spans = [(first, last, name) for name, master in masters.items() for first, last in master.owned]
    return DescribedTier(tier, storages, masters, Ownership(tier, bucket_count, storages, spans))


def log_position(tiers: Collection[DescribedTier]) -> str:
    return str([sorted(master.vclock) for tier in tiers for master in tier.masters.values()])


class LuaReader:
    def __init__(self, tier_of: Mapping[str, DescribedTier]) -> None:
        self.tier_of = tier_of  # by table

    def owner(self, table: AuditedTable, bucket: int) -> str:
        return self.tier_of[table.name].ownership.owner(bucket)

    def repair_sql(self, table: str, faulty_shards: Collection[int]) -> list[Step]:
        return []

    async def count(self, network: Network, page: Page, turn: int) -> PageCount:
        tier = self.tier_of[page.table]
        reading = _PageReading(network, page, tier)
        try:
            counts = await asyncio.gather(*map(reading.count_on, tier.storages.values()))
        except ServerError as error:
            if error.code == ACCESS_DENIED:
                raise Uncountable("The user may not read it. Run it with --user admin.") from None
            raise
        by_storage = dict(zip(tier.storages, counts, strict=True))
        stored = ((name, bucket, rows) for name, counted in by_storage.items() for bucket, rows in counted.buckets)
        result = tier.ownership.judge(page, stored)
        for name, counted in by_storage.items():
            result.rows[name] = result.rows.get(name, 0) + counted.unbucketed
            result.wrong_bucket_rows += counted.wrong_bucket
            result.twins += await reading.count_twins(name, counted)
        result.differing_copies, result.unchecked = reading.differing, reading.unchecked
        return result


class _PageReading:
    def __init__(self, network: Network, page: Page, tier: DescribedTier) -> None:
        self._network = network
        self._table = page.table
        self._tier = tier
        self._bounds = {"first": page.first, "last": page.last, "bucket_count": tier.ownership.bucket_count}
        self.differing: list[str] = []
        self.unchecked: dict[Aspect, str] = {}

    async def count_on(self, storage: Storage) -> _Counted:
        arguments = (self._table, self._bounds, bool(storage.replicas))
        counted, checksums = await asyncio.gather(
            storage.master.run(self._network, _STEPS, "count", _Counted, *arguments),
            self._checksums(storage.replicas, position=[]),
        )
        if counted.why_no_sharding_key:
            self.unchecked[Aspect.BUCKET_ID] = counted.why_no_sharding_key
        if counted.too_many_suspects:
            self.unchecked[Aspect.TWINS] = "a page held too many misplaced rows to look them all up"
        if any(checksum != counted.checksum for checksum in checksums.values()):
            await self._compare_at_one_position(storage)
        return counted

    async def count_twins(self, holder: str, counted: _Counted) -> int:
        keys: defaultdict[str, list[bytes]] = defaultdict(list)
        for bucket, key in zip(counted.suspect_buckets, unpack(counted.suspect_keys), strict=True):
            keys[self._tier.ownership.owner(bucket)].append(key)
        twins = 0
        for owner in keys.keys() - {holder, ""}:
            master = self._tier.storages[owner].master
            twins += await master.run(self._network, _STEPS, "count_present", int, self._table, pack(keys[owner]))
        return twins

    async def _compare_at_one_position(self, storage: Storage) -> None:
        read = partial(self._master_then_replicas, storage)
        differing = await differing_copies(await read(), read)
        if differing is None:
            self.unchecked[Aspect.COPIES] = "rows were being written while they were compared"
        self.differing += differing or ()

    async def _master_then_replicas(self, storage: Storage) -> dict[str, Any]:
        master = await self._checksum(storage.master, position=[])
        return {storage.master.name: master.checksum, **await self._checksums(storage.replicas, master.vclock)}

    async def _checksums(self, replicas: Sequence[Member], position: Vclock) -> dict[str, int]:
        """Of those that answer and reach the position."""
        replies = await asyncio.gather(*(attempt(self._checksum(replica, position)) for replica in replicas))
        checksums = {}
        for replica, reply in zip(replicas, replies, strict=True):
            if isinstance(reply, RequestError):
                self.unchecked[Aspect.COPIES] = f"{replica.name} could not be read ({reply})"
            elif reply.checksum is None:
                self.unchecked[Aspect.COPIES] = f"{replica.name} is behind its master"
            else:
                checksums[replica.name] = reply.checksum
        return checksums

    async def _checksum(self, member: Member, position: Vclock) -> _Checksum:
        arguments = (self._table, self._bounds, position, _SECONDS_FOR_A_REPLICA)
        return await member.run(self._network, _STEPS, "checksum", _Checksum, *arguments)
