"""HTTP pages. Nothing that a cluster advertises says whether a port speaks TLS, so that is found out."""

import socket
import ssl
from collections.abc import Mapping
from functools import cached_property

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from shardwatch.addresses import Endpoint
from shardwatch.transports import libpq
from shardwatch.transports.deadline import Deadline
from shardwatch.transports.errors import NoAnswer, PlainHttp, RequestError, Silence, server_error
from shardwatch.transports.reply_size import ReplySize, check_length
from shardwatch.transports.requests import Get, HttpReply
from shardwatch.transports.resolver import Resolver, lookup_too_slow
from shardwatch.transports.socket_errors import from_exception
from shardwatch.transports.sockets import Sockets, Transport
from shardwatch.transports.tls import client_context, files_of, requires_tls


class _HungUp(NoAnswer):
    """The port is open, but hung up or spoke nonsense: it may want TLS, or want none."""


class _NoTls(_HungUp):
    """The port answered our offer of TLS with something else."""


class Http(Transport):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        options = libpq.tls_options(self.settings)
        self._tls = self.settings.tls or files_of(options)
        self._sql_requires_tls = requires_tls(options)
        self._usual_scheme = "https" if requires_tls(options) else "http"
        self._schemes: dict[Endpoint, str] = {}  # where it is not the usual one
        self._kept: set[Endpoint] = set()  # that have answered, and so may have a connection in the pool
        connector = aiohttp.TCPConnector(
            limit=0,  # so that hung instances cannot keep healthy ones waiting
            keepalive_timeout=2 * self.settings.interval + self.settings.sizes_timeout,
            resolver=_Resolver(sockets.resolver),
            use_dns_cache=False,
        )
        self._client = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding"],
        )

    def scheme(self, at: Endpoint) -> str:
        return self._schemes.get(at, self._usual_scheme)

    async def send(self, at: Endpoint, request: Get, timeout: float) -> HttpReply:
        scheme = self.scheme(at)
        try:
            return await self.get(scheme, at, request, timeout)
        except _HungUp as first:
            tls_is_wanted = self.settings.tls or (self._sql_requires_tls and request.follows_sslmode)
            if tls_is_wanted and not self.settings.allow_plain_http:
                if isinstance(first, _NoTls):
                    raise PlainHttp("TLS is required, and this port speaks plain HTTP") from None
                raise
            other = "http" if scheme == "https" else "https"
            try:
                reply = await self._fetch(other, at, request.path, timeout)
            except _HungUp:
                raise first from None
        self._schemes[at] = other
        return _accepted(reply, request)

    async def get(self, scheme: str, at: Endpoint, request: Get, timeout: float, token: str = "") -> HttpReply:
        """By this scheme and no other."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        if request.then_close:
            headers["Connection"] = "close"
        was_kept = at in self._kept
        try:
            reply = await self._fetch(scheme, at, request.path, timeout, headers)
        except Silence:
            if request.slow or not was_kept:
                raise
            # A firewall may have forgotten the connection, so only a new one can tell how the server is.
            reply = await self._fetch(scheme, at, request.path, timeout, headers)
        if request.then_close:
            self._kept.discard(at)
        return _accepted(reply, request)

    async def post_json(self, scheme: str, at: Endpoint, path: str, body: bytes, timeout: float) -> HttpReply:
        return await self._fetch(scheme, at, path, timeout, {"Content-Type": "application/json"}, body)

    async def retain(self, endpoints: set[Endpoint]) -> None:
        self._schemes = {at: scheme for at, scheme in self._schemes.items() if at in endpoints}
        self._kept &= endpoints

    async def close(self) -> None:
        await self._client.close()

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return client_context(self._tls)

    async def _fetch(
        self,
        scheme: str,
        at: Endpoint,
        path: str,
        timeout: float,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> HttpReply:
        self._kept.discard(at)
        try:
            async with (
                Deadline(timeout) as timer,
                self._client.request(
                    "POST" if body else "GET",
                    f"{scheme}://{at}{path}",
                    data=body,
                    headers=headers,
                    allow_redirects=False,
                    ssl=self._context if scheme == "https" else True,
                    server_hostname=self._tls.server_name if scheme == "https" else None,
                ) as response,
            ):
                timer.answered = True
                content = await _read(response)
        except Silence:
            if self.sockets.resolver.is_looking_up(at.host):
                raise lookup_too_slow() from None
            raise
        except (aiohttp.ClientError, OSError, UnicodeError) as error:
            raise _failure(error) from None
        self._kept.add(at)
        return HttpReply(content, response.status, scheme)


class _Resolver(AbstractResolver):
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_UNSPEC) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._resolver.addresses(host)
        ]

    async def close(self) -> None:
        """It holds nothing."""


def _accepted(reply: HttpReply, request: Get) -> HttpReply:
    if reply.status not in request.statuses:
        raise server_error(str(reply.status), f"HTTP status {reply.status} for {request.path}")
    return reply


def _failure(error: Exception) -> RequestError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return from_exception(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        failure = from_exception(error.os_error)
        in_handshake = isinstance(error.os_error, ssl.SSLError | ConnectionResetError)
        return _NoTls(str(failure)) if in_handshake else failure
    failure = from_exception(error)
    return _HungUp(str(failure)) if isinstance(error, aiohttp.ClientError) else failure


async def _read(response: aiohttp.ClientResponse) -> bytes:
    check_length(response.content_length or 0)
    with ReplySize() as size:
        chunks = []
        async for chunk in response.content.iter_any():
            size.add(len(chunk))
            chunks.append(chunk)
        return b"".join(chunks)
