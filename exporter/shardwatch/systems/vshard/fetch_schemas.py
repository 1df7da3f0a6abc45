"""Reads the definitions of each replicaset's spaces: once for all that have the same, where our function can tell."""

import asyncio
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from shardwatch.systems import attempt
from shardwatch.systems.scheduler import ON_CHANGE, Read, Scheduler
from shardwatch.systems.vshard import requests
from shardwatch.systems.vshard.answers import STORAGE, Answer, Function
from shardwatch.systems.vshard.members import Shard
from shardwatch.systems.vshard.requests import ask
from shardwatch.systems.vshard.schema import BUCKET_ID, Definitions, Schema, SchemaDigest, schema_of, space_id
from shardwatch.transports import Network, RequestError


class SchemaReading(NamedTuple):
    schema: Schema | None  # the last one known
    is_current: bool
    error: RequestError | None = None


class SchemaFetcher:
    def __init__(self, network: Network, scheduler: Scheduler, slow_period: float) -> None:
        self._network = network
        self._slow_period = slow_period
        # A new sharding key is a row, which changes no schema version. Hence the period.
        self._digests: Read[SchemaDigest] = scheduler.declare("schema", period=slow_period)
        self._schemas: Read[Schema] = scheduler.declare(
            "schema", period=ON_CHANGE, succeeded=lambda schema: schema.bucket_space is not None
        )
        self._latest: dict[str, Schema] = {}

    async def fetch(self, shards: Iterable[Shard]) -> Mapping[str, SchemaReading]:
        """By the key of the replicaset."""
        shards = list(shards)
        asked = {shard.key: shard.answers[0] for shard in shards if shard.answers}
        sources = dict(zip(asked, await asyncio.gather(*map(self._source, asked, asked.values())), strict=True))
        first = {source: asked[key] for key, source in reversed(sources.items()) if source is not None}
        await asyncio.gather(*map(self._refresh, first, first.values()))
        self._digests.retain(asked)
        self._schemas.retain(first)

        readings = {}
        for shard in shards:
            outcome = self._schemas.outcome(sources.get(shard.key)) or self._digests.outcome(shard.key)
            if outcome and isinstance(outcome.value, Schema):
                readings[shard.key] = SchemaReading(outcome.value, is_current=True)
            else:
                error = outcome.error if outcome else None
                readings[shard.key] = SchemaReading(self._latest.get(shard.key), is_current=False, error=error)
        self._latest = {key: reading.schema for key, reading in readings.items() if reading.schema}
        return readings

    async def _source(self, key: str, answer: Answer) -> Hashable:
        """What its schema is kept under: the digest if there is one, else the replicaset. None if it cannot be read."""
        if answer.function is not Function.CURRENT:
            return key
        fetch = partial(ask, self._network, answer.at, requests.SCHEMA_DIGEST)
        outcome = await self._digests.refresh(fetch, key, version=(answer.process, answer.state.schema_version))
        return (outcome.value.digest, _shard_index(answer)) if outcome.value else None

    async def _refresh(self, source: Hashable, answer: Answer) -> None:
        if isinstance(source, tuple):
            await self._schemas.refresh(partial(self._through_function, answer, source[0]), source)
            return
        number = answer.info.schema_version if answer.info else None
        await self._schemas.refresh(
            partial(self._through_selects, answer),
            source,
            version=(answer.process, number, _shard_index(answer)),
            period=self._slow_period if number is None else None,
        )

    async def _through_function(self, answer: Answer, digest: str) -> Schema:
        definitions = await ask(self._network, answer.at, requests.DEFINITIONS)
        if definitions.digest != digest:
            self._digests.invalidate_all()
            raise RequestError("the schema changed while it was read")
        return schema_of(definitions, _shard_index(answer))

    async def _through_selects(self, answer: Answer) -> Schema:
        spaces = await ask(self._network, answer.at, requests.SPACES)
        indexes = await ask(self._network, answer.at, requests.INDEXES)
        number = space_id(spaces, "_ddl_sharding_key")
        keys = [] if number is None else await attempt(ask(self._network, answer.at, requests.sharding_keys(number)))
        new = schema_of(Definitions(spaces, indexes, keys if isinstance(keys, list) else None), _shard_index(answer))
        # Replicasets mostly have the same, which is then kept once.
        others = dict.fromkeys(run.outcome.value for run in self._schemas.runs())
        return next((other for other in others if other and _content(other) == _content(new)), new)


def _content(schema: Schema) -> tuple[object, ...]:
    return schema.bucket_space, schema.keys_known, schema.functions_known, schema.names, schema.spaces


def _shard_index(answer: Answer) -> str | int:
    config = answer.configs.get(STORAGE)
    name = config.shard_index if config else answer.state.shard_index
    return BUCKET_ID if name is None else name
