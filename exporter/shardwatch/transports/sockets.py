"""The real network. Each protocol's library is loaded when a request first needs it."""

import asyncio
import pkgutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.transports.errors import RequestError
from shardwatch.transports.logins import Logins
from shardwatch.transports.network import Network, Reply, Request, in_turn, reply_or_raise
from shardwatch.transports.resolver import Resolver

SLOW_REQUESTS_IN_FLIGHT = 32

_UNIX_TIME_AT_ZERO = time.time() - time.monotonic()


class Transport(ABC):
    """One protocol's connections to one cluster."""

    def __init__(self, sockets: "Sockets") -> None:
        self.sockets = sockets
        self.settings = sockets.settings

    @abstractmethod
    async def send(self, at: Endpoint, request: Any, timeout: float) -> Any:
        """The reply, or a `RequestError`."""

    async def send_all(self, at: Endpoint, requests: Sequence[Any], timeout: float) -> list[Any]:
        """A reply or a `RequestError` for each."""
        return await in_turn(requests, lambda request: self.send(at, request, timeout))

    async def retain(self, endpoints: set[Endpoint]) -> None:  # noqa: B027
        """Close the connections to every other address, if any are kept."""

    async def close(self) -> None:
        await self.retain(set())


class Sockets(Network):
    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self.logins = Logins(settings)
        self.resolver = Resolver()
        self.connection_lost = asyncio.Event()  # a server has closed an idle connection: it may have died
        self._transports: dict[str, Transport] = {}
        self._slow_requests = asyncio.Semaphore(SLOW_REQUESTS_IN_FLIGHT)

    def now(self) -> float:
        return _UNIX_TIME_AT_ZERO + time.monotonic()

    async def ask(self, at: Endpoint, request: Request[Reply]) -> Reply:
        [result] = await self.ask_all(at, [request])
        return reply_or_raise(result)

    async def ask_all(self, at: Endpoint, requests: Sequence[Request[Reply]]) -> list[Reply | RequestError]:
        if not requests:
            return []
        transport = self.transport(requests[0].transport)
        if not any(request.slow for request in requests):
            return await transport.send_all(at, requests, self.settings.timeout)
        async with self._slow_requests:
            return await transport.send_all(at, requests, self.settings.sizes_timeout)

    def guard_logins(self, make: Callable[[], Logins]) -> None:
        if type(self.logins) is Logins:
            self.logins = make()

    def transport(self, name: str) -> Transport:
        if name not in self._transports:
            self._transports[name] = pkgutil.resolve_name(name)(self)
        return self._transports[name]

    async def retain(self, endpoints: set[Endpoint]) -> None:
        for transport in list(self._transports.values()):
            await transport.retain(endpoints)

    async def close(self) -> None:
        for transport in list(self._transports.values()):
            await transport.close()
