"""The heavy reads: each replicaset's schema, `_bucket` and sizes. Their results are kept between polls."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Census, Sizes, Table
from shardwatch.settings import TableFilter
from shardwatch.systems.vshard.census import Holding, census, holding, suspects
from shardwatch.systems.vshard.reading import Reader, Reading
from shardwatch.systems.vshard.replies import BucketRow, IndexRow, ShardingKeyRow, SpaceRow, SpaceSize
from shardwatch.systems.vshard.roster import Roster, by_authority
from shardwatch.systems.vshard.schema import BUCKET_ID, Schema, schema, sizes_of, space_id, tables_of
from shardwatch.transports import Select

_FIRST_USER_SPACE = 512
_SPACES, _INDEXES = Select("_vspace", 281, _FIRST_USER_SPACE), Select("_vindex", 289, _FIRST_USER_SPACE)
_SHARDING_KEYS = "_ddl_sharding_key"


class Inventory:
    def __init__(self, reader: Reader, admitted: TableFilter) -> None:
        self._reader = reader
        self._admitted = admitted
        self._schema_versions: dict[str, Hashable] = {}
        self._counted: Hashable = None  # what the storages said of their buckets at the last census
        self.schemas: dict[str, Schema] = {}  # by replicaset
        self.members: dict[Endpoint, Buckets] = {}
        self.replicasets: dict[str, Buckets | None] = {}
        self.census = Census(None, None)
        self.unconfirmed = False  # some ids are suspect, and a master could not be asked
        self.highest_bucket = 0
        self.bucket_count: int | None = None
        self.tables: tuple[Table, ...] | None = None
        self.sizes: Sizes | None = None
        self.spaces_hidden = False  # the user may not see their definitions

    async def read_schemas(self, roster: Roster, *, due: bool, everything: bool) -> None:
        distinct = {one: one for one in self.schemas.values()}  # replicasets mostly have the same, so keep it once
        self.schemas = {key: one for key, one in self.schemas.items() if key in roster.storages}
        self._schema_versions = {key: self._schema_versions[key] for key in self.schemas}

        async def read(key: str, reading: Reading) -> None:
            shard_index = reading.facts.shard_index if reading.facts else None
            number = reading.info.schema_version if reading.info else None
            version, known = (reading.process, number, shard_index), self.schemas.get(key)
            unchanged = self._schema_versions.get(key) == version and not (due and number is None)
            if known and known.bucket_space is not None and unchanged and not everything:
                return
            if found := await self._schema(reading, BUCKET_ID if shard_index is None else shard_index):
                self.schemas[key], self._schema_versions[key] = distinct.setdefault(found, found), version

        await asyncio.gather(*(read(key, first) for key, first in _speakers(roster).items()))

    async def read_buckets(self, roster: Roster, *, due: bool) -> bool:
        """Reads the ids unless every storage gives the same counts as the last time. True if it did."""
        askable = {key: by_authority(seats) for key, seats in roster.storages.items()}
        everyone = [reading for readings in askable.values() for reading in readings]
        counted = (tuple(askable), frozenset((r.at, r.writable, r.storage and r.storage.bucket) for r in everyone))
        at_rest = all(r.storage and (last := self.members.get(r.at)) and not last.in_transit for r in everyone)
        if not due and at_rest and counted == self._counted:
            return False
        # Masters go first, to be read as nearly at one instant as can be.
        order = [(key, reading) for key, readings in askable.items() for reading in readings]
        held = await self._holdings(sorted(order, key=lambda pair: not pair[1].writable))
        speakers = {key: next((r for r in readings if r.at in held), None) for key, readings in askable.items()}
        first = {key: held[reading.at] if reading else None for key, reading in speakers.items()}
        self.highest_bucket = max((one.highest for one in first.values() if one), default=0)
        self.bucket_count = _bucket_count(roster, everyone, self.highest_bucket) or self.bucket_count
        found, all_read = suspects(first.values(), self.bucket_count), None not in first.values()
        if any(found):
            # Only masters confirm: a replica that has fallen behind lacks the buckets that arrived since.
            again = await self._holdings([(key, r) for key, r in speakers.items() if r and r.writable])
            second = [again.get(reading.at) if reading else None for reading in speakers.values()]
            found, all_read = found.confirmed_by(suspects(second, self.bucket_count)), None not in second
        self.census = census(found, all_read=all_read, count_known=self.bucket_count is not None)
        self.unconfirmed = not all_read and None not in first.values()
        self.members = {at: one.counts for at, one in held.items()}
        self.replicasets = {key: one.counts if one else None for key, one in first.items()}
        self._counted = counted
        return True

    async def read_sizes(self, roster: Roster, now: float) -> None:
        speakers = {key: reading for key, reading in _speakers(roster).items() if key in self.schemas}
        tables = tables_of(self.schemas.values(), self._admitted)
        found = await asyncio.gather(*(self._space_sizes(r, self.schemas[key]) for key, r in speakers.items()))
        spaces = {key: sizes for key, sizes in zip(speakers, found, strict=True) if sizes}
        self.spaces_hidden = not any(one.tables for one in self.schemas.values()) and any(
            name not in self.schemas[key].others and not name.startswith("_") for key in spaces for name in spaces[key]
        )
        self.tables = tables if self.schemas and not self.spaces_hidden else None
        self.sizes = sizes_of(now, tables, spaces, self.replicasets) if spaces and self.tables else None

    async def _schema(self, reading: Reading, shard_index: str | int) -> Schema | None:
        spaces = await self._reader.rows(reading, _SPACES, list[SpaceRow])
        indexes = await self._reader.rows(reading, _INDEXES, list[IndexRow])
        if spaces is None or indexes is None:
            return None
        keys = None
        if (number := space_id(spaces, _SHARDING_KEYS)) is not None:
            keys = await self._reader.rows(reading, Select(_SHARDING_KEYS, number), list[ShardingKeyRow])
        return schema(spaces, indexes, {key.space for key in keys or ()}, shard_index)

    async def _holdings(self, readings: list[tuple[str, Reading]]) -> dict[Endpoint, Holding]:
        async def read(key: str, reading: Reading) -> Holding | None:
            if key not in self.schemas or (number := self.schemas[key].bucket_space) is None:
                return None
            rows = await self._reader.rows(reading, Select("_bucket", number), list[BucketRow])
            return None if rows is None else holding(rows)

        found = await asyncio.gather(*(read(key, reading) for key, reading in readings))
        return {reading.at: one for (_, reading), one in zip(readings, found, strict=True) if one}

    async def _space_sizes(self, reading: Reading, one: Schema) -> Mapping[str, SpaceSize]:
        if reading.facts:
            return dict(reading.facts.spaces)
        named = ((table.name, names) for table, names in zip(one.tables, one.indexes, strict=True))
        return await self._reader.stock_sizes(reading, (pair for pair in named if self._admitted.admits(pair[0])))


def _speakers(roster: Roster) -> dict[str, Reading]:
    return {key: readings[0] for key, seats in roster.storages.items() if (readings := by_authority(seats))}


def _bucket_count(roster: Roster, storages: Iterable[Reading], highest: int) -> int | None:
    """The count that the cluster was bootstrapped with, however its instances disagree today."""
    stored = [reading.facts.bucket_count for reading in storages if reading.facts]
    routed = [seat.reading.router_bucket_count for seat in roster.seats if seat.reading]
    if highest in (*stored, *routed):
        return highest
    votes = Counter(filter(None, stored)) or Counter(filter(None, routed))
    return max(votes.most_common(1)[0][0], highest) if votes else None
