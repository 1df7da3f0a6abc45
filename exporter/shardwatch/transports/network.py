"""A request, and the network that answers it: sockets, a recorder around them, or a replay."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.transports.errors import RequestError, ServerError
from shardwatch.transports.logins import Logins

Reply = TypeVar("Reply")
Keep = Callable[[Any], Any]


@dataclass(frozen=True)
class Request(Generic[Reply]):
    """One question to one server. A protocol is a subclass, and the `Transport` that it names."""

    name: str  # recordings are keyed by it, so it stays when the text of the request changes
    _: KW_ONLY
    keep: Keep  # picks what of the reply may be recorded: see allow_list.py
    slow: bool = False  # it gets the longer deadline, and queues so that few large replies are in flight
    repeatable: bool = True  # it changes nothing, so it may be sent again if a kept connection turns out to be dead
    formerly: tuple[str, ...] = ()  # keys under which older recordings hold a reply that will do

    protocol: ClassVar[str]  # its name in recordings
    transport: ClassVar[str]  # "module:Class", imported on first use
    unsupported_code: ClassVar[str] = ""  # the error code of a server that does not know the request

    @property
    def key(self) -> str:
        return self.name

    def to_record(self, reply: Reply) -> Any:
        """As much of the reply as may be recorded, as a JSON value."""
        return self.keep(reply)

    def from_record(self, recorded: Any) -> Reply:
        reply: Reply = recorded
        return reply


class Network(ABC):
    """One cluster's servers. Every request ends by its deadline, with a reply or a `RequestError`."""

    @abstractmethod
    def now(self) -> float:
        """Unix time that never steps back."""

    @abstractmethod
    async def ask(self, at: Endpoint, request: Request[Reply]) -> Reply: ...

    async def ask_all(self, at: Endpoint, requests: Sequence[Request[Reply]]) -> list[Reply | RequestError]:
        """Of one protocol and database, in one round trip if it can be. A `ServerError` costs only its own request."""
        return await in_turn(requests, lambda request: self.ask(at, request))

    def guard_logins(self, make: Callable[[], Logins]) -> None:  # noqa: B027
        """Where there are logins, put them under this policy. The first that is given stays."""

    @abstractmethod
    async def retain(self, endpoints: set[Endpoint]) -> None:
        """Close the connections to every other address. Call it at the end of each poll."""

    @abstractmethod
    async def close(self) -> None: ...


async def in_turn(
    requests: Sequence[Request[Reply]], ask: Callable[[Any], Awaitable[Reply]]
) -> list[Reply | RequestError]:
    """One at a time. A failure of the connection stands for all that are left, or each would wait out a deadline."""
    results: list[Reply | RequestError] = []
    for request in requests:
        try:
            results.append(await ask(request))
        except ServerError as error:
            results.append(error.with_traceback(None))
        except RequestError as error:
            results += [error.with_traceback(None)] * (len(requests) - len(results))
            break
    return results


def reply_or_raise(result: Reply | RequestError) -> Reply:
    if isinstance(result, RequestError):
        raise result
    return result
