"""One package for each system: what to ask, and how the replies become the model."""

from collections.abc import Awaitable, Mapping
from typing import Protocol, TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.model import Cluster, Failure
from shardwatch.transports import LoginRefused, NoAnswer, RequestError

T = TypeVar("T")


class Source(Protocol):
    """Made with `(settings, network, notes)`. It remembers the topology, and keeps slow readings between polls."""

    async def poll(self, *, everything: bool) -> Cluster:
        """Read the state, and whichever slow parts are due: with `everything`, all of them. Failures are data."""


async def attempt(request: Awaitable[T]) -> T | RequestError:
    """A request's result or its failure, so that one server's trouble costs only its own data."""
    try:
        return await request
    except RequestError as error:
        return error.with_traceback(None)


def failure_of(errors: Mapping[Endpoint, RequestError]) -> Failure:
    """One line on why no server could be read. A refused login explains the most, and silence the least."""
    at, error = max(errors.items(), key=lambda e: (isinstance(e[1], LoginRefused), not isinstance(e[1], NoAnswer)))
    detail = f"{at}: {error}" + (f" ({len(errors)} addresses tried)" if len(errors) > 1 else "")
    if isinstance(error, LoginRefused):
        return Failure("login_refused", detail, all(isinstance(e, LoginRefused) and e.counted for e in errors.values()))
    return Failure("no_answer" if isinstance(error, NoAnswer) else "bad_reply", detail)
