"""A request, and the network that answers it: sockets, a recorder around them, or a replay."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.transports.errors import RequestError, ServerError
from shardwatch.transports.logins import Logins

Reply = TypeVar("Reply")
Keep = Callable[[Any], Any]
SESSION = "shardwatch.systems.picodata.session:GetInSession"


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

    # The calls below are kept only until the systems have moved to `ask`.
    recorded = False

    async def sql(self, at: Endpoint, query: str, params: Sequence[Any] = (), *, slow: bool = False) -> list[Any]:
        from shardwatch.transports import format_1, redaction, requests

        def keep(row: Any) -> Any:
            return redaction.rows(query, [row])[0]

        return await self.ask(at, requests.Sql(format_1.query_name(query), query, params, keep=keep, slow=slow))

    async def get(self, at: Endpoint, path: str, *, login: bool = False, slow: bool = False) -> bytes:
        from shardwatch.transports import redaction, requests

        def keep(page: Any) -> Any:
            if path == "/metrics":
                return redaction.page(path, str(page).encode())
            return None if isinstance(page, str) else redaction.document(page)

        reply = await self.ask(
            at, (pkgutil.resolve_name(SESSION) if login else requests.Get)(path, path, keep=keep, slow=slow)
        )
        vars(self).setdefault("_origins", {})[at] = f"{reply.scheme}://{at}"
        return reply.body

    async def call(self, at: Endpoint, function: str, args: Sequence[Any] = (), *, slow: bool = False) -> list[Any]:
        from shardwatch.transports import format_1, redaction, requests

        name = format_1.call_name(function, list(args))
        return await self.ask(at, requests.Call(name, function, args, keep=redaction.document, slow=slow))

    async def select(self, at: Endpoint, select: Any, *, slow: bool = False) -> list[Any]:
        from shardwatch.transports import redaction, requests

        return await self.ask(at, requests.Scan(*select, keep=redaction.document, slow=slow))

    def url(self, at: Endpoint) -> str:
        return str(vars(self).get("_origins", {}).get(at, f"http://{at}"))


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
