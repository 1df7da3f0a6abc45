"""One package for each system: what to ask, and how the replies become the model."""

from collections.abc import Awaitable, Mapping
from typing import Protocol, TypeVar, runtime_checkable

from shardwatch.addresses import Endpoint
from shardwatch.model import Cluster, Failure
from shardwatch.transports import (
    BadReply,
    LoginRefused,
    NoAnswer,
    OwnTrouble,
    Refused,
    RequestError,
    ServerError,
    TlsFailed,
    TooManyConnections,
    TooSlow,
    Unsafe,
    WrongDatabase,
)

T = TypeVar("T")


class Source(Protocol):
    """Made with `(settings, network, notes)`. It remembers the topology, and keeps slow readings between polls."""

    async def poll(self, *, everything: bool) -> Cluster:
        """Read the state, and whichever slow parts are due: with `everything`, all of them. Failures are data."""


@runtime_checkable
class QuickSource(Source, Protocol):
    """One that can tell cheaply that nothing has changed."""

    async def has_news(self) -> bool:
        """False if the last poll's model still holds. After True comes a `poll`, which may use the same replies."""


async def attempt(request: Awaitable[T]) -> T | RequestError:
    """A request's result or its failure, so that one server's trouble costs only its own data."""
    try:
        return await request
    except RequestError as error:
        return error.with_traceback(None)


# From the error that explains the most to the one that explains the least.
_REASONS: dict[type[RequestError], str] = {
    LoginRefused: "login_refused",
    WrongDatabase: "wrong_database",
    TlsFailed: "tls_failed",
    TooManyConnections: "too_many_connections",
    Refused: "refused",
    BadReply: "bad_reply",
    ServerError: "bad_reply",
    Unsafe: "unsafe",
    TooSlow: "too_slow",
    NoAnswer: "no_answer",
    OwnTrouble: "own_trouble",
    RequestError: "bad_reply",
}


def failure_of(errors: Mapping[Endpoint, RequestError]) -> Failure:
    """One line on why no server could be read."""
    kind = next(kind for kind in _REASONS if any(isinstance(error, kind) for error in errors.values()))
    at, error = next((at, error) for at, error in errors.items() if isinstance(error, kind))
    detail = f"{at}: {error}" + (f" ({len(errors)} addresses tried)" if len(errors) > 1 else "")
    fixes = [each.fix if isinstance(each, LoginRefused) else "" for each in errors.values()]
    return Failure(_REASONS[kind], detail, final=all(fixes), fix=next(filter(None, fixes), ""))
