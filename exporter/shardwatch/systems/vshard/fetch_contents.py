"""The heavy reads of one group: every storage's `_bucket`, and the sizes of its spaces."""

import asyncio
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Census, Sizes, Table
from shardwatch.model.drift import Drift
from shardwatch.model.tier import Holdings
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.scheduler import EVERY_POLL, Read, Scheduler
from shardwatch.systems.vshard import census, requests
from shardwatch.systems.vshard.answers import Answer, Function
from shardwatch.systems.vshard.census import Holding
from shardwatch.systems.vshard.drift import compare_schemas
from shardwatch.systems.vshard.fetch_schemas import SchemaReading
from shardwatch.systems.vshard.members import Group
from shardwatch.systems.vshard.requests import ask
from shardwatch.systems.vshard.schema import Schema, tables_of
from shardwatch.systems.vshard.sizes import Measured, SpaceSize, SpaceSizes, holders_of_rows, own_spaces, sizes_of
from shardwatch.transports import Network, RequestError

_CALLABLE_NAME = re.compile(r"[^.:\[\]]+")


class SizesReading(NamedTuple):
    sizes: Sizes | None
    lost_rows_on: tuple[str, ...]
    holdings: Mapping[str, Holdings]
    spaces_hidden: bool  # the user may not see their definitions


@dataclass(frozen=True)
class Contents:
    """What one group holds. Replicasets go by name."""

    schemas: Mapping[str, SchemaReading] = field(default_factory=dict)
    schema_drift: Drift | None = None
    members: Mapping[Endpoint, Buckets] = field(default_factory=dict)
    replicasets: Mapping[str, Buckets | None] = field(default_factory=dict)
    bucket_errors: Mapping[Endpoint, RequestError] = field(default_factory=dict)
    census: Census = field(default_factory=lambda: Census(None, None))
    highest_bucket: int = 0
    bucket_count: int | None = None
    tables: tuple[Table, ...] | None = None
    sizes: Sizes | None = None
    holdings: Mapping[str, Holdings] = field(default_factory=dict)
    spaces_hidden: bool = False


class ContentsFetcher:
    def __init__(self, network: Network, scheduler: Scheduler, settings: ClusterSettings) -> None:
        self._network = network
        self._admitted = settings.tables
        period = settings.sizes_interval
        self._holdings: Read[Holding] = scheduler.declare("buckets", period=period)
        self._census: Read[Census] = scheduler.declare("buckets", period=period, succeeded=_is_settled)
        self._sizes: Read[SizesReading] = scheduler.declare("sizes", period=period, retry=period)
        self._last: dict[str, Contents] = {}
        # These are worked out again only when a schema changes.
        self._tables_of = lru_cache(maxsize=16)(partial(tables_of, admitted=settings.tables))
        self._compare_schemas = lru_cache(maxsize=16)(partial(compare_schemas, admitted=settings.tables))

    async def fetch(self, group: Group, by_key: Mapping[str, SchemaReading]) -> Contents:
        schemas = {shard.name: by_key[shard.key] for shard in group.shards}
        known = tuple(dict.fromkeys(reading.schema for reading in schemas.values() if reading.schema))
        current = tuple((name, reading.schema if reading.is_current else None) for name, reading in schemas.items())
        last = self._last.get(group.id, Contents())
        contents = Contents(schemas, self._compare_schemas(current), tables=self._tables_of(known) if known else None)
        contents = await self._with_buckets(group, contents, last)
        contents = self._last[group.id] = await self._with_sizes(group, contents, last)
        return contents

    def retain(self, groups: Mapping[str, Group]) -> None:
        self._holdings.retain({answer.at for group in groups.values() for s in group.shards for answer in s.answers})
        self._census.retain(groups)
        self._sizes.retain(groups)
        self._last = {key: contents for key, contents in self._last.items() if key in groups}

    async def _with_buckets(self, group: Group, contents: Contents, last: Contents) -> Contents:
        spaces = {
            answer.at: (answer, number)
            for shard in group.shards
            for answer in shard.answers
            if (number := _bucket_space(answer, contents.schemas[shard.name].schema)) is not None
        }
        # Masters go first, to be read as nearly at one instant as can be.
        in_order = sorted(spaces.values(), key=lambda pair: not pair[0].writable)
        await asyncio.gather(*(self._refresh_holding(*pair) for pair in in_order if self._holding_is_due(pair[0])))
        held = {at: holding for at in spaces if (holding := self._holdings.value(at))}
        speakers = {s.name: next((answer for answer in s.answers if answer.at in held), None) for s in group.shards}
        first = {name: held[answer.at] if answer else None for name, answer in speakers.items()}
        highest = census.highest_bucket(first.values())
        count = census.bootstrapped_count(group, highest) or last.bucket_count
        # Only masters confirm: a replica that has fallen behind lacks the buckets that arrived since.
        masters = [spaces[answer.at] if answer and answer.writable else None for answer in speakers.values()]

        async def take_census() -> Census:
            found = census.suspects(first.values(), count)
            if found.lost or found.doubled:
                again = await asyncio.gather(*map(self._read_again, masters))
                found = found.confirmed_by(census.suspects(again, count))
            return census.census(found, first, count_known=count is not None)

        version = (first, count, [master is None for master in masters])
        taken = await self._census.refresh(take_census, group.id, version=version)
        return replace(
            contents,
            members={at: holding.counts for at, holding in held.items()},
            replicasets={name: holding.counts if holding else None for name, holding in first.items()},
            bucket_errors={at: one.error for at in spaces if (one := self._holdings.outcome(at)) and one.error},
            census=taken.value or contents.census,
            highest_bucket=highest,
            bucket_count=count,
        )

    def _holding_is_due(self, answer: Answer) -> bool:
        # Without our function only counts can show a change, and they are not always asked for.
        last, storage = self._holdings.value(answer.at), answer.storage
        changes_show = storage and (storage.bucket_generation is not None or not (last and last.counts.in_transit))
        return self._holdings.due(
            answer.at, version=_bucket_version(answer), period=None if changes_show else EVERY_POLL
        )

    async def _refresh_holding(self, answer: Answer, space_id: int) -> None:
        await self._holdings.run(partial(self._holding, answer, space_id), answer.at, version=_bucket_version(answer))

    async def _holding(self, answer: Answer, space_id: int) -> Holding:
        return census.holding(await ask(self._network, answer.at, requests.buckets(space_id)))

    async def _read_again(self, master: tuple[Answer, int] | None) -> Holding | None:
        result = await attempt(self._holding(*master)) if master else None
        return result if isinstance(result, Holding) else None

    async def _with_sizes(self, group: Group, contents: Contents, last: Contents) -> Contents:
        speakers = {s.name: s.answers[0] for s in group.shards if s.answers and contents.schemas[s.name].schema}
        moved = bool(last.replicasets) and last.replicasets != contents.replicasets
        moving = moved or any(held.in_transit or held.garbage for held in contents.replicasets.values() if held)
        # A failover, a restart, a migration, and the start or the end of a move make them due at once.
        processes = [(name, answer.process, answer.writable, answer.function) for name, answer in speakers.items()]
        schemas = [reading.schema and reading.schema.names for reading in contents.schemas.values()]
        version = (processes, moving, schemas, contents.tables, contents.census.lost)
        read = await self._sizes.refresh(partial(self._read_sizes, speakers, contents), group.id, version=version)
        assert read.value is not None  # a replicaset that fails is left out
        return replace(
            contents,
            census=replace(contents.census, lost_rows_on=read.value.lost_rows_on),
            tables=None if read.value.spaces_hidden else contents.tables,
            sizes=read.value.sizes,
            holdings=read.value.holdings,
            spaces_hidden=read.value.spaces_hidden,
        )

    async def _read_sizes(self, speakers: Mapping[str, Answer], contents: Contents) -> SizesReading:
        started = self._network.now()
        schemas = {name: schema for name in speakers if (schema := contents.schemas[name].schema)}
        found = await asyncio.gather(*(attempt(self._space_sizes(speakers[name], schemas[name])) for name in schemas))
        replies = {
            name: one for name, one in zip(schemas, found, strict=True) if isinstance(one, SpaceSizes) and one.names
        }
        measured = Measured(started, self._network.now() - started, replies)
        lost = frozenset(map(int, contents.census.lost or ()))
        hidden = not any(schema.tables for schema in schemas.values()) and any(
            speakers[name].function is Function.OLD and _has_unseen_spaces(reply, schemas[name])
            for name, reply in replies.items()
        )
        sizes = sizes_of(measured, contents.tables, contents.replicasets, lost) if replies and contents.tables else None
        return SizesReading(sizes, holders_of_rows(measured, lost), own_spaces(measured, schemas), hidden)

    async def _space_sizes(self, answer: Answer, schema: Schema) -> SpaceSizes:
        if answer.function is not Function.MISSING:
            return (await ask(self._network, answer.at, requests.SIZES)).as_columns()
        # A user without our function may have been given the spaces' own methods. The first refusal ends it.
        spaces = {}
        for table in schema.tables:
            names = [table.name, *(index.name for index in schema.spaces[table.name].indexes)]
            if self._admitted.admits(table.name) and all(map(_CALLABLE_NAME.fullmatch, names)):
                size = await attempt(self._through_methods(answer.at, table.name, names[1:]))
                if isinstance(size, RequestError):
                    break
                spaces[table.name] = size
        return SpaceSizes(spaces=spaces).as_columns()

    async def _through_methods(self, at: Endpoint, space: str, indexes: list[str]) -> SpaceSize:
        rows = await ask(self._network, at, requests.space_method(f"{space}:len"))
        data_bytes = await ask(self._network, at, requests.space_method(f"{space}:bsize"))
        index_bytes = {}
        for index in indexes:
            size = await attempt(ask(self._network, at, requests.space_method(f"{space}.index.{index}:bsize")))
            if isinstance(size, RequestError):
                return SpaceSize(rows, data_bytes)
            index_bytes[index] = size
        return SpaceSize(rows, data_bytes, index_bytes)


def _is_settled(taken: Census) -> bool:
    return taken.doubled is not None


def _bucket_space(answer: Answer, schema: Schema | None) -> int | None:
    told = answer.storage.bucket_space if answer.storage else None
    return told or (schema.bucket_space if schema else None)


def _bucket_version(answer: Answer) -> Hashable:
    storage = answer.storage
    return answer.process, storage and (storage.bucket_generation, storage.bucket)


def _has_unseen_spaces(reply: SpaceSizes, schema: Schema) -> bool:
    return any(name not in schema.names and not name.startswith("_") for name in reply.names.split("\n"))
