"""A network that keeps what another one answered, as frames that `Replay` can answer from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.transports.errors import BadReply, RequestError, ServerError
from shardwatch.transports.logins import Logins
from shardwatch.transports.network import Network, Reply, Request, reply_or_raise
from shardwatch.transports.recording import Error, Frame, Server


@dataclass
class _Port:
    instance: str = ""
    replies: dict[str, Any] = field(default_factory=dict)  # of this poll; the last, if one was asked for twice
    # Until a reply replaces them: a poll rests from what has just failed, and a replay may ask for it sooner.
    errors: dict[str, Error] = field(default_factory=dict)
    latest_errors: list[RequestError] = field(default_factory=list)  # of the last poll that asked anything here
    asked: bool = False  # in this poll


class Recorder(Network):
    def __init__(self, network: Network) -> None:
        self._network = network
        self._ports: dict[tuple[str, str], _Port] = {}  # by protocol and address
        self._answered_at: list[float] = []
        self._encoded: dict[bytes, msgspec.Raw] = {}  # every router sends the same large map, which is kept once
        self.began: float | None = None  # the time of the first frame

    def frame(self) -> Frame:
        """All that was asked since the last frame. Its replies are already encoded as JSON."""
        # Rates are worked out from this one time, so it is when the answers came, however long the silences lasted.
        at = fmean(self._answered_at or [self.now()])
        if self.began is None:
            self.began = at
        servers = [_server(protocol, address, port) for (protocol, address), port in self._ports.items()]
        self._answered_at, self._encoded = [], {}
        self._ports = {
            key: _Port(port.instance, errors=port.errors, latest_errors=[] if port.replies else port.latest_errors)
            for key, port in self._ports.items()
            if port.errors
        }
        return Frame(round(at - self.began, 3), servers)

    def now(self) -> float:
        return self._network.now()

    async def ask(self, at: Endpoint, request: Request[Reply]) -> Reply:
        [result] = await self.ask_all(at, [request])
        return reply_or_raise(result)

    async def ask_all(self, at: Endpoint, requests: Sequence[Request[Reply]]) -> list[Reply | RequestError]:
        results = await self._network.ask_all(at, requests)
        for request, result in zip(requests, results, strict=True):
            self._note(at, request, result)
        return results

    def guard_logins(self, make: Callable[[], Logins]) -> None:
        self._network.guard_logins(make)

    async def retain(self, endpoints: set[Endpoint]) -> None:
        await self._network.retain(endpoints)

    async def close(self) -> None:
        await self._network.close()

    def _note(self, at: Endpoint, request: Request[Reply], result: Reply | RequestError) -> None:
        port = self._ports.setdefault((request.protocol, str(at)), _Port())
        port.instance = at.instance or port.instance
        if not port.asked:
            port.asked, port.latest_errors = True, []
        if isinstance(result, RequestError):
            port.errors[request.key] = Error.of(result)
            port.latest_errors.append(result)
            port.replies.pop(request.key, None)
        else:
            try:
                encoded = msgspec.json.encode(request.to_record(result))
            except RecursionError:
                self._note(at, request, BadReply("the reply is nested too deeply to be recorded"))
                return
            port.replies[request.key] = self._encoded.setdefault(encoded, msgspec.Raw(encoded))
            port.errors.pop(request.key, None)
            self._answered_at.append(self.now())


def _server(protocol: str, address: str, port: _Port) -> Server:
    distinct = {Error.of(error) for error in port.latest_errors}
    if not port.replies and len(distinct) == 1 and not isinstance(port.latest_errors[0], ServerError):
        return Server(protocol, address, port.instance, error=distinct.pop())  # whatever is asked of it would fail
    return Server(protocol, address, port.instance, port.replies, dict(port.errors))
