"""Accepting web connections, within limits: idle clients must not take the descriptors that the pollers need."""

import asyncio
import contextlib
import resource
import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

MOST_CONNECTIONS = 256
FIRST_REQUEST_SECONDS = 10.0
NEXT_REQUEST_SECONDS = 150.0  # for the answer and the wait after it; longer than any useful scrape interval
# For this long a connection is not closed to make room, so that a burst of real clients is served in turn.
_SPARED_WHILE_IDLE = 0.25
_SPARED_WHILE_ANSWERED = 5.0
_RETRY_SECONDS = 0.5

log = structlog.get_logger()


@dataclass
class _Connection:
    client: socket.socket
    spared_until: float
    timeout: asyncio.TimerHandle


class Connections:
    """When they are all taken, the longest idle makes room, so a scrape or a health probe always gets in."""

    def __init__(self) -> None:
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._limit = min(MOST_CONNECTIONS, descriptors // 4) if descriptors > 0 else MOST_CONNECTIONS
        self._open: dict[int, _Connection] = {}  # by descriptor
        self._handshakes: set[asyncio.Task[None]] = set()

    async def accept(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        """Runs until it is cancelled."""
        loop = asyncio.get_running_loop()
        while True:
            try:
                client, _ = await loop.sock_accept(listener)
            except ConnectionError:
                continue  # the client left while it waited
            except OSError as error:
                log.error("cannot accept web connections", exc_info=error)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            self._track(client)
            handshake = asyncio.create_task(_hand_over(client, protocol, tls))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)
            await self._make_room()

    @web.middleware
    async def note_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        client = request.get_extra_info("socket")
        connection = self._open.get(client.fileno()) if client else None
        if connection is None:  # it is being closed
            return await handler(request)
        connection.timeout.cancel()
        connection.timeout = asyncio.get_running_loop().call_later(NEXT_REQUEST_SECONDS, _end, connection.client)
        connection.spared_until = time.monotonic() + _SPARED_WHILE_ANSWERED
        try:
            return await handler(request)
        finally:
            connection.spared_until = time.monotonic() + _SPARED_WHILE_IDLE

    def _track(self, client: socket.socket) -> None:
        if closed := self._open.get(client.fileno()):
            closed.timeout.cancel()
        timeout = asyncio.get_running_loop().call_later(FIRST_REQUEST_SECONDS, _end, client)
        self._open[client.fileno()] = _Connection(client, time.monotonic() + _SPARED_WHILE_IDLE, timeout)

    async def _make_room(self) -> None:
        while len(self._open) > self._limit:
            descriptor, connection = min(self._open.items(), key=lambda item: _closable_at(item[1]))
            if _closable_at(connection) > time.monotonic():
                await asyncio.sleep(_SPARED_WHILE_IDLE / 5)
                continue
            del self._open[descriptor]
            connection.timeout.cancel()
            _end(connection.client)
        await asyncio.sleep(0)  # for what was ended to be closed, before more is accepted


def _closable_at(connection: _Connection) -> float:
    already_closed = connection.client.fileno() < 0
    return 0.0 if already_closed else connection.spared_until


async def _hand_over(
    client: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
) -> None:
    with contextlib.suppress(OSError):  # a failed TLS handshake, after which asyncio closes the socket
        await asyncio.get_running_loop().connect_accepted_socket(protocol, client, ssl=tls)


def _end(client: socket.socket) -> None:
    """asyncio sees the end and closes the socket, whether it is shaking hands, reading or writing."""
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
