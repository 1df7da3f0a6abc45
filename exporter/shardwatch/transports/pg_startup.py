"""The first messages of the PostgreSQL protocol, for what libpq does not tell of a login."""

import asyncio
import contextlib
import struct
from collections.abc import AsyncIterator
from dataclasses import dataclass

from shardwatch.addresses import Endpoint
from shardwatch.settings import Tls
from shardwatch.transports import BadReply, NoAnswer
from shardwatch.transports.tls import client_context, unverified_context

_TLS_REQUEST = struct.pack("!ii", 8, 80877103)
_PROTOCOL_3 = struct.pack("!i", 196608)
_LONGEST_MESSAGE = 10_000


@dataclass(frozen=True)
class Wire:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def introduce(self, user: str, database: str) -> tuple[bytes, bytes]:
        return await self.exchange(b"", _PROTOCOL_3 + f"user\0{user}\0database\0{database}\0\0".encode())

    async def exchange(self, kind: bytes, body: bytes) -> tuple[bytes, bytes]:
        """Sends one message, and returns the kind and the body of the reply."""
        self.writer.write(kind + struct.pack("!i", len(body) + 4) + body)
        reply_kind, length = struct.unpack("!ci", await self.reader.readexactly(5))
        if not 4 <= length <= _LONGEST_MESSAGE:
            raise ValueError
        return reply_kind, await self.reader.readexactly(length - 4)


@contextlib.asynccontextmanager
async def wire_to(at: Endpoint, tls: Tls | None) -> AsyncIterator[Wire]:
    """With TLS if it is offered. A `ValueError` or a `KeyError` in the block means a malformed message."""
    reader, writer = await asyncio.open_connection(at.host, at.port)
    try:
        writer.write(_TLS_REQUEST)
        match await reader.readexactly(1):
            case b"S":
                context = client_context(tls) if tls else unverified_context()
                await writer.start_tls(context, server_hostname=(tls and tls.server_name) or at.host)
            case b"N" if tls:
                raise NoAnswer("the server does not offer TLS, which the config requires")
            case b"N":
                pass
            case _:
                raise ValueError
        yield Wire(reader, writer)
    except (ValueError, KeyError) as error:
        if isinstance(error, OSError):  # a certificate error is both
            raise
        raise BadReply("it does not speak the PostgreSQL protocol: check the port") from None
    finally:
        writer.transport.abort()


def error_field(body: bytes, name: bytes) -> str:
    """From the body of an error: C is its SQLSTATE, and M its message."""
    return next((part[1:] for part in body.split(b"\0") if part[:1] == name), b"").decode(errors="replace")
