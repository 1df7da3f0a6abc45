"""Tarantool's binary protocol.

The `tarantool` package writes the requests and reads the responses. Its own connection is not used: that blocks a
thread, and times each read apart, so a dripping server would hold it for good.
"""

import asyncio
import base64
import itertools
import re
import ssl
import struct
from collections.abc import Callable, Sequence, Sized
from functools import cached_property
from typing import Any

import msgpack
import msgspec
from tarantool import const
from tarantool.request import RequestAuthenticate, RequestCall, RequestPing, RequestProtocolVersion, RequestSelect

from shardwatch.transports.connections import KeptConnections
from shardwatch.transports.deadline import Deadline, Timer
from shardwatch.transports.errors import BadReply, LoginRefused, NotServing, ServerError, Unsafe, server_error
from shardwatch.transports.logins import Login
from shardwatch.transports.reply_size import MAX_REPLY_BYTES, ReplySize, check_length
from shardwatch.transports.requests import Call
from shardwatch.transports.tls import client_context

# An empty array is one byte on the wire and 56 in memory, so the size of a reply does not bound what it becomes.
MAX_DECODED_BYTES = 96 * 2**20
_CONTAINER_BYTES, _ITEM_BYTES = 64, 32

# The package's own parser prints to stdout when it fails.
_GREETING = re.compile(rb"Tarantool (\d+)\.(\d+)\.\S+ \(Binary\) [^\n]*\n([A-Za-z0-9+/]{28})")
_SALT_BYTES = 20
_LENGTH = struct.Struct("!BI")
_UINT32 = 0xCE
_NO_LIMIT = 2**32 - 1
_PIECE_BYTES = 2**18
_LOADING = "116"
_NOT_IPROTO = "it does not speak Tarantool's binary protocol: check the port"


class _Reader(asyncio.StreamReader):
    """Tells of the end of the stream when it comes, and not at the next read."""

    on_end: Callable[[], None] | None = None

    def feed_eof(self) -> None:
        super().feed_eof()
        if self.on_end:
            self.on_end()

    def set_exception(self, exc: Any) -> None:
        super().set_exception(exc)
        if self.on_end:
            self.on_end()


class IprotoConnection:
    """It also has the attributes that the package's requests and responses ask of their connection."""

    schema = None
    error = False

    def __init__(self, reader: _Reader, transport: asyncio.Transport) -> None:
        self._reader, self._transport = reader, transport
        self._idle = True
        self.is_open = True
        self.generate_sync = itertools.count(1).__next__

    def close(self) -> None:
        self.is_open = False
        self._reader.on_end = None
        if not self._transport.is_closing():
            self._transport.abort()

    def watch(self, on_lost: Callable[[], None]) -> None:
        def on_end() -> None:
            self.close()
            if self._idle:
                on_lost()

        self._reader.on_end = on_end

    async def greet(self, login: Login) -> tuple[bytes, str]:
        """The salt, and the kind of login that the server wants."""
        greeting = _GREETING.match(await self._reader.readexactly(const.IPROTO_GREETING_SIZE))
        if not greeting:
            raise BadReply(_NOT_IPROTO)
        login.steps += 1
        identifies = (int(greeting[1]), int(greeting[2])) >= (2, 10)
        [hello] = await self.exchange([RequestProtocolVersion(self, 1, []) if identifies else RequestPing(self)])
        login.steps += 1
        wants_pap = hello.body.get(const.IPROTO_AUTH_TYPE) == const.AUTH_TYPE_PAP_SHA256
        salt = base64.b64decode(greeting[3])[:_SALT_BYTES]
        return salt, const.AUTH_TYPE_PAP_SHA256 if wants_pap else const.AUTH_TYPE_CHAP_SHA1

    async def exchange(self, requests: Sequence[Any], timer: Timer | None = None) -> list[Any]:
        """Sends them all at once. Their responses can come in any order, and are returned in that of the requests."""
        self._idle = False
        self._transport.write(b"".join(map(bytes, requests)))
        responses = dict.fromkeys(request.sync for request in requests)
        with ReplySize() as size:
            for _ in requests:
                response = self._parse(requests[0].response_class, await self._read_packet(size, timer))
                if responses.get(response.sync, "unasked") is not None:
                    raise BadReply("the reply does not answer the request")
                responses[response.sync] = response
        self._idle = True
        return list(responses.values())

    async def _read_packet(self, size: ReplySize, timer: Timer | None) -> bytes:
        marker, length = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
        if timer:
            timer.answered = True
        if marker != _UINT32:
            raise BadReply(_NOT_IPROTO)
        check_length(length)
        pieces = []
        for start in range(0, length, _PIECE_BYTES):
            pieces.append(await self._reader.readexactly(min(_PIECE_BYTES, length - start)))
            size.add(len(pieces[-1]))
        return b"".join(pieces)

    def _parse(self, response_class: Any, packet: bytes) -> Any:
        try:
            response = response_class(self, packet)
        except BadReply:
            raise
        except Exception:  # the package trusts the shape, so any error can come of a bad one
            raise BadReply("the reply is malformed") from None
        if not isinstance(response.sync, int) or not isinstance(response.body, dict):
            raise BadReply("the reply is malformed")
        if response.code == const.IPROTO_CHUNK:
            raise BadReply("the reply does not answer the request")
        return response

    def _packer_factory(self) -> Any:
        return msgpack.Packer()

    def _unpacker_factory(self) -> Any:
        decoded = 0

        def counted(container: Sized) -> Sized:
            nonlocal decoded
            decoded += _CONTAINER_BYTES + _ITEM_BYTES * len(container)
            if decoded > MAX_DECODED_BYTES:
                raise BadReply(f"the reply's arrays and maps are over the limit of {MAX_DECODED_BYTES >> 20} MiB")
            return container

        return msgpack.Unpacker(
            strict_map_key=False,
            unicode_errors="backslashreplace",
            ext_hook=lambda code, data: None,  # dates and the like, which nothing reads
            list_hook=counted,
            object_hook=counted,
            max_buffer_size=MAX_REPLY_BYTES,
            max_array_len=MAX_DECODED_BYTES // _ITEM_BYTES,
            max_map_len=MAX_DECODED_BYTES // _ITEM_BYTES,
        )


class Iproto(KeptConnections[IprotoConnection]):
    async def open(self, login: Login) -> IprotoConnection:
        tls, reader = self.settings.tls, _Reader(limit=_PIECE_BYTES)
        transport, _ = await asyncio.get_running_loop().create_connection(
            lambda: asyncio.StreamReaderProtocol(reader),
            login.address,
            login.at.port,
            ssl=self._context,
            server_hostname=(tls.server_name or login.at.host) if tls else None,
        )
        connection = IprotoConnection(reader, transport)
        try:
            salt, method = await connection.greet(login)
            if self.settings.user:
                logins = self.sockets.logins
                await logins.attempt(login, lambda password: self._log_in(connection, salt, method, password))
        except BaseException:
            connection.close()
            raise
        connection.watch(self.sockets.connection_lost.set)
        return connection

    async def exchange(self, connection: IprotoConnection, requests: Sequence[Any], timeout: float) -> list[Any]:
        async with Deadline(timeout) as timer:
            responses = await connection.exchange([self.packet(connection, each) for each in requests], timer)
        return [_error(response) or _as_json(response.data) for response in responses]

    def packet(self, connection: IprotoConnection, request: Any) -> Any:
        if isinstance(request, Call):
            return RequestCall(connection, request.function, list(request.args), False)
        key = [] if request.start is None else [request.start]
        return RequestSelect(connection, request.space_id, 0, key, 0, _NO_LIMIT, const.ITERATOR_GE)

    def login_packet(self, connection: IprotoConnection, salt: bytes, method: str, password: str) -> Any:
        return RequestAuthenticate(connection, salt, self.settings.user, password, method)

    @cached_property
    def _context(self) -> ssl.SSLContext | None:
        return client_context(self.settings.tls) if self.settings.tls else None

    async def _log_in(self, connection: IprotoConnection, salt: bytes, method: str, password: str) -> None:
        user = self.settings.user
        if method == const.AUTH_TYPE_PAP_SHA256 and not self.settings.tls:
            raise Unsafe("the server wants the password itself (pap-sha256), which is sent only over TLS")
        [response] = await connection.exchange([self.login_packet(connection, salt, method, password)])
        if error := _error(response):
            if error.code == _LOADING:
                raise NotServing("it is still starting")
            # The server's own words are left out, as it may have been given the password.
            raise LoginRefused(f"the login of user '{user}' was refused (error {error.code})")


def _error(response: Any) -> ServerError | None:
    if response.code < const.REQUEST_TYPE_ERROR:
        return None
    return server_error(str(response.return_code), str(response.return_message))


def _as_json(values: object) -> list[Any]:
    try:
        return msgspec.json.decode(msgspec.json.encode(values), type=list)
    except (TypeError, ValueError, RecursionError):
        raise BadReply("the reply is malformed") from None
