"""The real network. Each protocol's library is loaded when a source first needs it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.transports import Row, Select
from shardwatch.transports.logins import Logins

if TYPE_CHECKING:
    from shardwatch.transports.http import Http
    from shardwatch.transports.iproto import Iproto
    from shardwatch.transports.pgproto import Pgproto

SLOW_CALLS_IN_FLIGHT = 32


class Sockets:
    recorded = False

    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        self.logins = Logins(settings.password)
        self._slow_calls = asyncio.Semaphore(SLOW_CALLS_IN_FLIGHT)

    def now(self) -> float:
        return time.monotonic()

    async def sql(self, at: Endpoint, query: str, params: Sequence[Any] = (), *, slow: bool = False) -> list[Row]:
        async with self._deadline(slow) as timeout:
            return await self._pgproto.query(at, query, params, timeout)

    async def get(self, at: Endpoint, path: str, *, login: bool = False, slow: bool = False) -> bytes:
        async with self._deadline(slow) as timeout:
            return await self._http.get(at, path, login, timeout)

    async def call(self, at: Endpoint, function: str, args: Sequence[Any] = (), *, slow: bool = False) -> list[Any]:
        async with self._deadline(slow) as timeout:
            return await self._iproto.call(at, function, args, timeout)

    async def select(self, at: Endpoint, select: Select, *, slow: bool = False) -> list[Any]:
        async with self._deadline(slow) as timeout:
            return await self._iproto.select(at, select, timeout)

    def url(self, at: Endpoint) -> str:
        return self._http.url(at)

    async def retain(self, endpoints: set[Endpoint]) -> None:
        for name in ("_pgproto", "_http", "_iproto"):
            if transport := vars(self).get(name):
                await transport.retain(endpoints)

    async def close(self) -> None:
        await self.retain(set())
        if "_http" in vars(self):
            await self._http.close()

    @contextlib.asynccontextmanager
    async def _deadline(self, slow: bool) -> AsyncIterator[float]:
        if slow:
            async with self._slow_calls:
                yield self._settings.sizes_timeout
        else:
            yield self._settings.timeout

    @cached_property
    def _pgproto(self) -> "Pgproto":
        from shardwatch.transports.pgproto import Pgproto

        return Pgproto(self._settings, self.logins)

    @cached_property
    def _http(self) -> "Http":
        from shardwatch.transports.http import Http

        return Http(self._settings, self.logins, self._pgproto)

    @cached_property
    def _iproto(self) -> "Iproto":
        from shardwatch.transports.iproto import Iproto

        return Iproto(self._settings, self.logins)
