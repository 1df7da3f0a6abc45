"""The first messages of the PostgreSQL protocol, for what libpq does not tell of a login."""

import asyncio
import contextlib
import ssl
import struct
from collections.abc import AsyncIterator
from dataclasses import dataclass

from shardwatch.settings import ClusterSettings
from shardwatch.transports import libpq
from shardwatch.transports.errors import BadReply, OwnTrouble, TlsFailed
from shardwatch.transports.logins import Login
from shardwatch.transports.tls import context_like_libpq, requires_tls

_TLS_REQUEST = struct.pack("!ii", 8, 80877103)
_PROTOCOL_3 = struct.pack("!i", 196608)
_LONGEST_MESSAGE = 10_000


@dataclass(frozen=True)
class Wire:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    login: Login

    def close(self) -> None:
        if not self.writer.is_closing():
            self.writer.transport.abort()

    async def introduce(self, user: str, database: str) -> tuple[bytes, bytes]:
        return await self.exchange(b"", _PROTOCOL_3 + f"user\0{user}\0database\0{database}\0\0".encode())

    async def exchange(self, kind: bytes, body: bytes) -> tuple[bytes, bytes]:
        """Sends one message, and returns the kind and the body of the reply."""
        self.writer.write(kind + struct.pack("!i", len(body) + 4) + body)
        reply_kind, length = struct.unpack("!ci", await self.reader.readexactly(5))
        if not 4 <= length <= _LONGEST_MESSAGE:
            raise ValueError
        self.login.steps += 1
        return reply_kind, await self.reader.readexactly(length - 4)


@contextlib.asynccontextmanager
async def wire_to(login: Login, settings: ClusterSettings) -> AsyncIterator[Wire]:
    """With TLS as `sslmode` has it. A `ValueError` or a `KeyError` in the block means a malformed message."""
    options = libpq.tls_options(settings)
    reader, writer = await asyncio.open_connection(login.address, login.at.port)
    try:
        writer.write(_TLS_REQUEST)
        offer = await reader.readexactly(1)
        login.steps += 1
        if offer == b"S":
            name = settings.tls.server_name if settings.tls else None
            await writer.start_tls(context_like_libpq(options), server_hostname=name or login.at.host)
        elif offer == b"E":
            raise TlsFailed("the server turned the connection away before TLS")  # as one that cannot fork does
        elif offer != b"N":
            raise ValueError
        elif requires_tls(options):
            raise TlsFailed("the server does not offer TLS, which is required")
        yield Wire(reader, writer, login)
    except (ValueError, KeyError) as error:
        if isinstance(error, OSError):  # a certificate error is both
            raise
        raise BadReply("it does not speak the PostgreSQL protocol: check the port") from None
    finally:
        Wire(reader, writer, login).close()


@contextlib.asynccontextmanager
async def optional_wire(login: Login, settings: ClusterSettings) -> AsyncIterator[Wire | None]:
    """None if the server is there, but only libpq can log in to it as the user has asked."""
    options = libpq.tls_options(settings)
    async with contextlib.AsyncExitStack() as stack:
        wire = None
        # libpq has the last word on certificates, since it knows of more files and options than we do.
        with contextlib.suppress(ssl.SSLError, TlsFailed, OwnTrouble):
            wire = await stack.enter_async_context(wire_to(login, settings))
        is_particular = options.get("channel_binding") == "require" or options.get("require_auth")
        yield None if is_particular else wire


def error_field(body: bytes, name: bytes) -> str:
    """From the body of an error: C is its SQLSTATE, and M its message."""
    return next((part[1:] for part in body.split(b"\0") if part[:1] == name), b"").decode(errors="replace")
