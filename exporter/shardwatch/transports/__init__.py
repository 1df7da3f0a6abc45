"""What a source may ask of the outside world, and how asking can fail. Only this package touches a socket."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from shardwatch.addresses import Endpoint

MAX_REPLY_BYTES = 64 * 2**20
MAX_MESSAGE_CHARACTERS = 300

Row = dict[str, str | None]  # cells in PostgreSQL's text format

# Rows appear in messages as tuples, maps, "(key)=(value)" pairs, double-quoted values and DETAIL lines.
_ROW_DATA = re.compile(r"""(?s)(?:[\[{\n]|\([^()]*\)=|(?:contains|tuple|value|key)\W{0,3}["'(]|: ").*""")
# Picodata wraps the error of another storage in JSON.
_RELAYED = re.compile(r'^[^{]*ProcLua: \{[^{]*?"message":"|","trace":.*')


def scrub(message: str) -> str:
    """A server's message up to the first thing that could be a quoted row."""
    kept = _ROW_DATA.sub("...", _RELAYED.sub("", message.strip()[:10_000])[:MAX_MESSAGE_CHARACTERS])
    return "".join(filter(str.isprintable, kept))


class RequestError(Exception):
    """Its text is safe to show: no secret, no rows."""


class NoAnswer(RequestError):
    """Refused, silent past the deadline, or cut off."""


class LoginRefused(RequestError):
    def __init__(self, message: str, *, counted: bool = False) -> None:
        super().__init__(message)
        self.counted = counted  # the server counts it towards locking the user


class BadReply(RequestError):
    """The server is there, but what it sent is malformed or past a limit."""


class Unsafe(RequestError):
    """We chose not to ask, as it would expose the credentials."""


class ServerError(RequestError):
    """The server understood and said no. `code` is the SQLSTATE, the HTTP status or Tarantool's error number."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(scrub(message))
        self.code = code


class Select(NamedTuple):
    """All rows of a Tarantool space, or those from `start` on."""

    space: str
    space_id: int
    start: int | None = None


class Network(Protocol):
    """One cluster's servers. Every call ends by its deadline, with a value or a `RequestError`.

    `slow` asks for the longer deadline. Slow calls also queue, so that few large replies are in flight at once.
    """

    recorded: bool  # everything was asked, however cold the routers, and is safe to ask again

    def now(self) -> float: ...

    async def sql(self, at: Endpoint, query: str, params: Sequence[Any] = (), *, slow: bool = False) -> list[Row]: ...

    async def get(self, at: Endpoint, path: str, *, login: bool = False, slow: bool = False) -> bytes: ...

    async def call(self, at: Endpoint, function: str, args: Sequence[Any] = (), *, slow: bool = False) -> list[Any]:
        """The values that a Tarantool function returns, as JSON would give them: map keys are strings."""

    async def select(self, at: Endpoint, select: Select, *, slow: bool = False) -> list[Any]: ...

    def url(self, at: Endpoint) -> str:
        """The scheme, host and port at which an HTTP server last answered."""

    async def retain(self, endpoints: set[Endpoint]) -> None:
        """Close the connections to every other address."""

    async def close(self) -> None: ...
