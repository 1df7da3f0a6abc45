"""Tarantool's binary protocol: one kept connection a server, and one deadline for all that a request takes.

The `tarantool` package writes the requests and reads the responses. Its own connection is not used: that blocks a
thread, and times each read apart, so a dripping server would hold it for good.
"""

import asyncio
import base64
import itertools
import re
import ssl
import struct
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import msgpack
import msgspec
from tarantool import const
from tarantool.request import RequestAuthenticate, RequestCall, RequestPing, RequestProtocolVersion, RequestSelect

from shardwatch.addresses import Endpoint
from shardwatch.transports import (
    MAX_REPLY_BYTES,
    BadReply,
    Call,
    LoginRefused,
    NotServing,
    Scan,
    ServerError,
    Unsafe,
)
from shardwatch.transports.errors import server_error
from shardwatch.transports.silence import silence
from shardwatch.transports.sockets import Sockets, Transport
from shardwatch.transports.tls import client_context

MAX_DEPTH = 32
MAX_CONTAINERS = 2_000_000  # an empty array is one byte on the wire, and 56 in memory

# The package's own parser prints to stdout when it fails.
_GREETING = re.compile(rb"Tarantool (\d+)\.(\d+)\.\S+ \(Binary\) [^\n]*\n([A-Za-z0-9+/]{28})")
_LENGTH = struct.Struct("!BI")
_UINT32 = 0xCE
_NO_LIMIT = 2**32 - 1
_LOADING = "116"
_NOT_IPROTO = "it does not speak Tarantool's binary protocol: check the port"


class _Session:
    """An open connection. It has the attributes that the package's requests and responses ask of theirs."""

    schema = None
    error = False

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.generate_sync = itertools.count(1).__next__

    @property
    def is_open(self) -> bool:
        return not self._reader.at_eof() and not self._writer.is_closing()

    def close(self) -> None:
        self._writer.transport.abort()

    async def greet(self) -> tuple[bytes, str]:
        """The salt, and the kind of login that the server wants."""
        greeting = _GREETING.match(await self._reader.readexactly(const.IPROTO_GREETING_SIZE))
        if not greeting:
            raise BadReply(_NOT_IPROTO)
        # Logins take turns until one succeeds, so a server must answer something before it may hold up the others.
        identifies = (int(greeting[1]), int(greeting[2])) >= (2, 10)
        hello = await self.exchange(RequestProtocolVersion(self, 1, []) if identifies else RequestPing(self))
        wants_pap = hello.body.get(const.IPROTO_AUTH_TYPE) == const.AUTH_TYPE_PAP_SHA256
        return base64.b64decode(greeting[3])[
            :20
        ], const.AUTH_TYPE_PAP_SHA256 if wants_pap else const.AUTH_TYPE_CHAP_SHA1

    async def exchange(self, request: Any) -> Any:
        self._writer.write(bytes(request))
        marker, length = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
        if marker != _UINT32:
            raise BadReply(_NOT_IPROTO)
        if length > MAX_REPLY_BYTES:
            raise BadReply(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        packet = await self._reader.readexactly(length)
        try:
            response = request.response_class(self, packet)
        except BadReply:
            raise
        except Exception:  # the package trusts the shape, so any error can come of a bad one
            raise BadReply("the reply is malformed") from None
        if response.sync != request.sync or response.code == const.IPROTO_CHUNK or not isinstance(response.body, dict):
            raise BadReply("the reply does not answer the request")
        if response.code >= const.REQUEST_TYPE_ERROR:
            raise server_error(str(response.return_code), str(response.return_message))
        return response

    def _packer_factory(self) -> Any:
        return msgpack.Packer()

    def _unpacker_factory(self) -> Any:
        seen = itertools.count()

        def counted(container: object) -> object:
            if next(seen) > MAX_CONTAINERS:
                raise BadReply(f"the reply is over the limit of {MAX_CONTAINERS:,} arrays and maps")
            return container

        return msgpack.Unpacker(
            strict_map_key=False,
            unicode_errors="backslashreplace",
            ext_hook=lambda code, data: None,  # dates and the like, which nothing reads
            list_hook=counted,
            object_hook=counted,
            max_buffer_size=MAX_REPLY_BYTES,
            max_array_len=MAX_CONTAINERS,
            max_map_len=MAX_CONTAINERS,
        )


class Iproto(Transport):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        self._settings = sockets.settings
        self._logins = sockets.logins
        self._sessions: dict[Endpoint, _Session] = {}
        self._turns: defaultdict[Endpoint, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, at: Endpoint, request: Call | Scan, timeout: float) -> list[Any]:
        def packet(session: _Session) -> Any:
            if isinstance(request, Call):
                return RequestCall(session, request.function, list(request.args), False)
            key = [] if request.start is None else [request.start]
            return RequestSelect(session, request.space_id, 0, key, 0, _NO_LIMIT, const.ITERATOR_GE)

        return await self._ask(at, packet, timeout)

    async def retain(self, endpoints: set[Endpoint]) -> None:
        for at in self._turns.keys() - endpoints:
            del self._turns[at]
            if session := self._sessions.pop(at, None):
                session.close()
        await asyncio.sleep(0)  # the loop closes the sockets on its next turn

    async def _ask(self, at: Endpoint, request: Callable[[_Session], Any], timeout: float) -> list[Any]:
        try:
            async with asyncio.timeout(timeout), self._turns[at]:
                # It is put back only after a whole reply, so a late one can never answer the next request.
                session = self._sessions.pop(at, None)
                if session is None or not session.is_open:
                    if session:
                        session.close()
                    session = await self._connect(at)
                try:
                    response = await session.exchange(request(session))
                except ServerError:
                    self._sessions[at] = session
                    raise
                except BaseException:
                    session.close()
                    raise
                self._sessions[at] = session
        except (OSError, EOFError, UnicodeError) as error:
            raise silence(error, timeout) from None
        if response.data is None:
            raise BadReply("the reply is malformed")
        return _as_json(response.data)

    @cached_property
    def _context(self) -> ssl.SSLContext | None:
        return client_context(self._settings.tls) if self._settings.tls else None

    async def _connect(self, at: Endpoint) -> _Session:
        tls = self._settings.tls
        name = (tls.server_name or at.host) if tls else None
        session = _Session(*await asyncio.open_connection(at.host, at.port, ssl=self._context, server_hostname=name))
        try:
            salt, method = await session.greet()
            if self._settings.user:
                await self._logins.attempt(at, lambda password: self._log_in(session, salt, method, password))
        except BaseException:
            session.close()
            raise
        return session

    async def _log_in(self, session: _Session, salt: bytes, method: str, password: str) -> None:
        user = self._settings.user
        if method == const.AUTH_TYPE_PAP_SHA256 and not self._settings.tls:
            raise Unsafe("the server wants the password itself (pap-sha256), which is sent only over TLS")
        try:
            await session.exchange(RequestAuthenticate(session, salt, user, password, method))
        except ServerError as error:
            if error.code == _LOADING:
                raise NotServing("it is still starting") from None
            # The server's own words are left out, as it may have been given the password.
            raise LoginRefused(f"the login of user '{user}' was refused (error {error.code})") from None


def _as_json(values: list[Any]) -> list[Any]:
    level = values
    for _ in range(MAX_DEPTH):
        level = [
            child
            for value in level
            if type(value) in (list, dict)
            for child in (value if type(value) is list else value.values())
        ]
    if level:
        raise BadReply(f"the reply is nested over the limit of {MAX_DEPTH} levels")
    try:
        return msgspec.json.decode(msgspec.json.encode(values), type=list)
    except (TypeError, ValueError):
        raise BadReply("the reply is malformed") from None
