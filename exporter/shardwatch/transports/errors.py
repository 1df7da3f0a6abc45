"""How a request can fail. Each class says what the failure proves about the server."""

import re
from typing import ClassVar

MAX_MESSAGE_CHARACTERS = 300

# Rows appear in messages as tuples, maps, "(key)=(value)" pairs, double-quoted values and DETAIL lines.
_ROW_DATA = re.compile(r"""(?s)(?:[\[{\n]|\([^()]*\)=|(?:contains|tuple|value|key)\W{0,3}["'(]|: ").*""")
# Picodata wraps the error of another storage in JSON.
_RELAYED = re.compile(r'^[^{]*ProcLua: \{[^{]*?"message":"|","trace":.*')
# No such function or space in Tarantool; no such page; no such function, table, column or feature in PostgreSQL.
_UNSUPPORTED = frozenset({"33", "36", "404", "42883", "42P01", "42703", "0A000"})


def scrub(message: str) -> str:
    """A server's message up to the first thing that could be a quoted row."""
    kept = _ROW_DATA.sub("...", _RELAYED.sub("", message.strip()[:10_000])[:MAX_MESSAGE_CHARACTERS])
    return "".join(filter(str.isprintable, kept))


class RequestError(Exception):
    """Its text is safe to show: no secret, no rows."""

    server_is_up: ClassVar[bool | None] = None  # None if the failure proves nothing either way


class NoAnswer(RequestError):
    """The server did not serve us. If no subclass fits, the connection was cut or the host has no route."""

    server_is_up: ClassVar[bool | None] = False


class PortClosed(NoAnswer):
    """The host refused the connection, so nothing listens there."""


class Silence(NoAnswer):
    """Not a byte came before the deadline, on a new connection either."""


class NotServing(NoAnswer):
    """The process says that it is starting, recovering from a crash or shutting down."""


class TooSlow(RequestError):
    """The server answered some step, and did not finish before the deadline."""

    server_is_up = True


class Refused(RequestError):
    """The server runs, and does not let us in."""

    server_is_up = True


class LoginRefused(Refused):
    def __init__(self, message: str, *, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix  # what the operator has to do, where this password will not be tried again

    @property
    def counted(self) -> bool:
        """Whether the server counts it towards locking the user."""
        return bool(self.fix)


class TooManyConnections(Refused):
    """The server has no connection to spare."""


class WrongDatabase(Refused):
    """The server has no database of that name."""


class TlsFailed(Refused):
    """The server lacks the TLS that we require, or one side does not trust the other's certificate."""


class BadReply(RequestError):
    """The server is there, but what it sent is malformed or past a limit."""

    server_is_up = True


class ServerError(RequestError):
    """The server understood and said no. `code` is the SQLSTATE, the HTTP status or Tarantool's error number."""

    server_is_up = True

    def __init__(self, code: str, message: str) -> None:
        super().__init__(scrub(message))
        self.code = code


class Unsupported(ServerError):
    """There is no such function, table, column or page. What it would tell is unknown, and that is no fault."""


class OwnTrouble(RequestError):
    """Something on our side failed, such as a name lookup or a descriptor. It says nothing of the server."""


class Unsafe(RequestError):
    """We chose not to ask, as it would expose the credentials."""


class PlainHttp(Unsafe):
    """The port has no TLS, and the user has not allowed that with `allow_plain_http`."""


def server_error(code: str, message: str) -> ServerError:
    return (Unsupported if code in _UNSUPPORTED else ServerError)(code, message)
