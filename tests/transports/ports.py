"""Loopback ports that behave as a test tells them to, and the network that calls them."""

import asyncio
import contextlib
import struct
from dataclasses import replace

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.settings import ClusterSettings, Password
from shardwatch.systems import registry
from shardwatch.transports import Sql
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.sockets import Sockets


def sql(text, *params, **more):
    return Sql("test", text, params, keep=nothing, **more)


ONE = sql("SELECT 1 AS one")


@contextlib.asynccontextmanager
async def network(*seeds, notes=None, **changes):
    settings = ClusterSettings("test", "postgres", seeds, "monitor", Password("secret"), timeout=20, sizes_timeout=30)
    sockets = Sockets(replace(settings, **changes))
    registry.guard_logins(sockets.settings, sockets, notes or Notes())
    try:
        yield sockets
    finally:
        await sockets.close()


@contextlib.asynccontextmanager
async def listening(handle):
    tasks = set()

    async def serve(reader, writer):
        tasks.add(asyncio.current_task())
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            await handle(reader, writer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
        try:
            yield Endpoint(*listener.sockets[0].getsockname())
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks)


def pg_message(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


async def pg_start(reader, writer):
    """Declines TLS, and reads the client's introduction."""
    await reader.readexactly(8)
    writer.write(b"N")
    [length] = struct.unpack("!i", await reader.readexactly(4))
    await reader.readexactly(length - 4)


class Relay:
    """Stands between us and a server. It can delay the replies, or forget the connections that are open now."""

    def __init__(self, target):
        self.target, self.delay, self.connections, self._forgotten = target, 0.0, 0, 0

    def forget_connections(self):
        self._forgotten = self.connections

    async def __call__(self, reader, writer):
        self.connections += 1
        number = self.connections

        async def pipe(source, sink, delayed):
            with contextlib.closing(sink):
                while data := await source.read(65536):
                    await asyncio.sleep(self.delay * delayed)
                    if number > self._forgotten:
                        sink.write(data)

        far_reader, far_writer = await asyncio.open_connection(self.target.host, self.target.port)
        await asyncio.gather(pipe(reader, far_writer, False), pipe(far_reader, writer, True))
