"""Lua sent to Tarantool as code. It takes an administrator's rights, so only `audit` and `repair` load this module."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tarantool import const
from tarantool.request import Request as Packet
from tarantool.request import RequestEval

from shardwatch.transports import Request
from shardwatch.transports.iproto import Iproto, IprotoConnection
from shardwatch.transports.logins import Login, Logins
from shardwatch.transports.sockets import Sockets

ACCESS_DENIED = "42"


@dataclass(frozen=True)
class Eval(Request[list[Any]]):
    """The reply lists what the code returns."""

    code: str
    args: Sequence[Any] = ()

    protocol = "iproto"
    transport = "shardwatch.transports.lua:Lua"


@dataclass(frozen=True)
class EvalWithMd5(Eval):
    """For Picodata, whose users log in to Tarantool's port by PostgreSQL's md5 method."""

    transport = "shardwatch.transports.lua:LuaWithMd5"


class Lua(Iproto):
    def packet(self, connection: IprotoConnection, request: Any) -> Any:
        return RequestEval(connection, request.code, list(request.args))


class _AsOnTheSeed(Logins):
    def password(self, login: Login) -> str:
        """A password file lists the SQL port."""
        return super().password(Login(self.settings.seeds[0]))


class LuaWithMd5(Lua):
    def __init__(self, sockets: Sockets) -> None:
        # The care against locking a user out speaks PostgreSQL's protocol. Here SQL has just accepted the password.
        unguarded = copy.copy(sockets)
        unguarded.logins = _AsOnTheSeed(sockets.settings)
        super().__init__(unguarded)

    def login_packet(self, connection: IprotoConnection, salt: bytes, method: str, password: str) -> Any:
        return _Md5Login(connection, salt, self.settings.user, password)


class _Md5Login(Packet):  # type: ignore[misc]
    request_type = const.REQUEST_TYPE_AUTHENTICATE

    def __init__(self, connection: IprotoConnection, salt: bytes, user: str, password: str) -> None:
        super().__init__(connection)
        stored = hashlib.md5((password + user).encode()).hexdigest()
        scramble = "md5" + hashlib.md5(stored.encode() + salt[:4]).hexdigest()
        self._body = self._dumps({const.IPROTO_USER_NAME: user, const.IPROTO_TUPLE: ("md5", scramble)})
