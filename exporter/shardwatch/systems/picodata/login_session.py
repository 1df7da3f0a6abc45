"""Picodata's HTTP session, which most of its pages need. Its login sends the password itself."""

import asyncio
import math
import time

import msgspec

from shardwatch.addresses import Endpoint, is_local
from shardwatch.systems.picodata.login_guard import LoginGuard, how_to_recover
from shardwatch.transports import BadReply, Get, HttpReply, LoginRefused, PlainHttp, ServerError, Sql, Unsafe
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.http import Http
from shardwatch.transports.pgproto import Pgproto
from shardwatch.transports.sockets import Sockets, Transport

_PAUSE_AFTER_A_REFUSAL = 60.0  # of a password that SQL had just accepted, so the user is locked there already
_REFUSED = (401, 403)
_SESSION = Get("session", "/api/v1/session", statuses=(200, *_REFUSED), keep=nothing)


class _Tokens(msgspec.Struct, frozen=True):
    auth: str
    refresh: str


class Session(Transport):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        http, sql, guard = sockets.transport(Get.transport), sockets.transport(Sql.transport), sockets.logins
        assert isinstance(http, Http)
        assert isinstance(sql, Pgproto)
        assert isinstance(guard, LoginGuard)
        self._http, self._sql, self._guard = http, sql, guard
        self._tokens: _Tokens | None = None
        self._renewal = asyncio.Lock()
        self._refused_at: dict[Endpoint, float] = {}

    async def send(self, at: Endpoint, request: Get, timeout: float) -> HttpReply:
        scheme = self._http.scheme(at)
        if scheme == "http" and not self.settings.allow_plain_http:
            if self._sql.encrypted:
                raise PlainHttp("SQL uses TLS and this port speaks plain HTTP, so no credentials are sent to it")
            if not is_local(at.host):
                raise PlainHttp("the password is not sent over plain HTTP to another host")
        tokens = self._tokens or await self._renew(scheme, at, None)
        try:
            return await self._http.get(scheme, at, request, timeout, tokens.auth)
        except ServerError as error:
            if error.code != "401":
                raise
        tokens = await self._renew(scheme, at, tokens)
        return await self._http.get(scheme, at, request, timeout, tokens.auth)

    async def _renew(self, scheme: str, at: Endpoint, rejected: _Tokens | None) -> _Tokens:
        """One token serves every instance, so the first caller renews it for all."""
        async with self._renewal:
            if self._tokens is None or self._tokens is rejected:
                refreshed = await self._refresh(scheme, at, rejected) if rejected and self._tokens else None
                self._tokens = refreshed or await self._log_in(scheme, at)
            return self._tokens

    async def _refresh(self, scheme: str, at: Endpoint, old: _Tokens) -> _Tokens | None:
        self._tokens = _tokens(await self._http.get(scheme, at, _SESSION, self.settings.timeout, old.refresh))
        if self._tokens is None:
            self._guard.require_new_login()
        return self._tokens

    async def _log_in(self, scheme: str, at: Endpoint) -> _Tokens:
        user = self.settings.user
        if time.monotonic() > self._refused_at.get(at, -math.inf) + _PAUSE_AFTER_A_REFUSAL:
            body = msgspec.json.encode({"username": user, "password": await self._accepted_password()})
            if tokens := _tokens(await self._http.post_json(scheme, at, _SESSION.path, body, self.settings.timeout)):
                return tokens
            self._refused_at[at] = time.monotonic()
            self._guard.require_new_login()
        raise LoginRefused(f"authentication failed for user '{user}'", fix=how_to_recover(self.settings, at))

    async def _accepted_password(self) -> str:
        """A refusal here counts towards the same lock, and only SQL can tell a wrong password from a missing user."""
        if refusal := self._guard.last_refusal:
            raise LoginRefused(str(refusal), fix=refusal.fix)
        if self._guard.just_accepted() is None:
            await self._sql.log_in_again()
        if (password := self._guard.just_accepted()) is None:
            raise Unsafe("the password is not posted until SQL has accepted it")
        return password


def _tokens(reply: HttpReply) -> _Tokens | None:
    if reply.status in _REFUSED:
        return None
    if reply.status != 200:
        raise ServerError(str(reply.status), f"HTTP status {reply.status} for {_SESSION.path}")
    try:
        tokens = msgspec.json.decode(reply.body, type=_Tokens)
    except (ValueError, RecursionError):
        raise BadReply("the reply to a login is not a session") from None
    if not (tokens.auth + tokens.refresh).isprintable():
        raise BadReply("the reply to a login is not a session")
    return tokens
