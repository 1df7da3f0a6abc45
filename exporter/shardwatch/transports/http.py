"""Picodata's HTTP pages, and the session that most of them need."""

import asyncio
import ssl
from functools import cached_property

import aiohttp
import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.settings import Tls
from shardwatch.transports import (
    MAX_REPLY_BYTES,
    BadReply,
    Get,
    HttpReply,
    LoginRefused,
    NoAnswer,
    ServerError,
    Sql,
    Unsafe,
)
from shardwatch.transports.errors import server_error
from shardwatch.transports.pgproto import Pgproto
from shardwatch.transports.silence import silence
from shardwatch.transports.sockets import Sockets, Transport
from shardwatch.transports.tls import client_context

_SESSION = "/api/v1/session"


class _Tokens(msgspec.Struct, frozen=True):
    auth: str
    refresh: str


class _OtherScheme(NoAnswer):
    """The port is open, but hung up or spoke nonsense: it may want TLS, or want none."""


class Http(Transport):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        self._settings = settings = sockets.settings
        self._logins = sockets.logins
        sql = sockets.transport(Sql.transport)
        assert isinstance(sql, Pgproto)
        self._sql = sql
        self._schemes: dict[Endpoint, str] = {}
        self._tokens: _Tokens | None = None
        self._renewal = asyncio.Lock()
        # No pool limit, so that hung instances cannot keep healthy ones waiting.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2 * settings.interval + settings.sizes_timeout)
        self._client = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding"],
        )

    def url(self, at: Endpoint) -> str:
        return f"{self._schemes.get(at, 'https' if self._sql.encrypted else 'http')}://{at}"

    async def send(self, at: Endpoint, request: Get, timeout: float) -> HttpReply:
        path, statuses = request.path, request.statuses
        if getattr(request, "login", False):
            return await self._get_in_session(at, path, timeout)
        try:
            return await self._send(at, path, timeout, statuses=statuses)
        except _OtherScheme as first:
            # Nothing that Picodata advertises says which scheme a port speaks.
            tried = self.url(at).partition(":")[0]
            self._schemes[at] = "http" if tried == "https" else "https"
            try:
                return await self._send(at, path, timeout, statuses=statuses)
            except _OtherScheme:
                self._schemes[at] = tried
                raise first from None

    async def retain(self, endpoints: set[Endpoint]) -> None:
        self._schemes = {at: scheme for at, scheme in self._schemes.items() if at in endpoints}

    async def close(self) -> None:
        await self._client.close()

    async def _get_in_session(self, at: Endpoint, path: str, timeout: float) -> HttpReply:
        plain = self.url(at).startswith("http:")
        if plain and self._sql.encrypted is not False and not self._settings.allow_plain_http:
            raise Unsafe("SQL uses TLS and this port does not, so no credentials are sent to it")
        tokens = self._tokens or await self._renew(at, None)
        try:
            return await self._send(at, path, timeout, token=tokens.auth)
        except ServerError as error:
            if error.code != "401":
                raise
        return await self._send(at, path, timeout, token=(await self._renew(at, tokens)).auth)

    async def _renew(self, at: Endpoint, rejected: _Tokens | None) -> _Tokens:
        """One token serves every instance, so the first caller renews it for all."""
        async with self._renewal:
            if self._tokens is None or self._tokens is rejected:
                refreshed = await self._session(at, token=rejected.refresh) if rejected else None
                if not refreshed and not self._sql.logged_in:
                    # Only SQL can tell a wrong password from a user who is yet to be created.
                    raise Unsafe("the password is not posted until SQL has accepted it")
                self._tokens = refreshed or await self._logins.attempt(at, lambda secret: self._log_in(at, secret))
            return self._tokens

    async def _log_in(self, at: Endpoint, password: str) -> _Tokens:
        body = msgspec.json.encode({"username": self._settings.user, "password": password})
        if tokens := await self._session(at, body=body):
            return tokens
        raise LoginRefused(f"authentication failed for user '{self._settings.user}'", counted=True)

    async def _session(self, at: Endpoint, token: str = "", body: bytes | None = None) -> _Tokens | None:
        try:
            tokens = msgspec.json.decode(
                (await self._send(at, _SESSION, self._settings.timeout, token, body)).body, type=_Tokens
            )
        except ServerError as error:
            if error.code in ("401", "403"):
                return None
            raise
        except (ValueError, RecursionError):
            raise BadReply("the reply to a login is not a session") from None
        if not (tokens.auth + tokens.refresh).isprintable():
            raise BadReply("the reply to a login is not a session")
        return tokens

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return client_context(self._settings.tls or Tls())

    async def _send(
        self,
        at: Endpoint,
        path: str,
        timeout: float,
        token: str = "",
        body: bytes | None = None,
        statuses: tuple[int, ...] = (200,),
    ) -> HttpReply:
        url, tls = self.url(at) + path, self._settings.tls
        secure = url.startswith("https:")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            async with (
                asyncio.timeout(timeout),
                self._client.request(
                    "POST" if body else "GET",
                    url,
                    data=body,
                    headers={"Content-Type": "application/json"} if body else headers,
                    allow_redirects=False,
                    ssl=self._context if secure else True,
                    server_hostname=tls.server_name if tls and secure else None,
                ) as response,
            ):
                content = await _read(response)
        except aiohttp.ClientConnectorCertificateError as error:
            raise silence(error.certificate_error, timeout) from None
        except aiohttp.ClientConnectorError as error:
            failure = silence(error.os_error, timeout)
            in_handshake = isinstance(error.os_error, ssl.SSLError | ConnectionResetError)
            raise (_OtherScheme(str(failure)) if in_handshake else failure) from None
        except aiohttp.ClientError as error:
            raise _OtherScheme(str(silence(error, timeout))) from None
        except (OSError, UnicodeError) as error:
            raise silence(error, timeout) from None
        if response.status not in statuses:
            raise server_error(str(response.status), f"HTTP status {response.status} for {path}")
        return HttpReply(content, response.status, "https" if secure else "http")


async def _read(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        if max(size, response.content_length or 0) > MAX_REPLY_BYTES:
            raise BadReply(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        chunks.append(chunk)
    return b"".join(chunks)
