"""A recording in the place of the sockets and the clock."""

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.transports.errors import PortClosed, Unsupported
from shardwatch.transports.network import Network, Reply, Request
from shardwatch.transports.recording import Recording, Server


class Replay(Network):
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.show(0)

    def show(self, index: int) -> None:
        """Answer from this frame from now on."""
        self.frame = self.recording.frames[index]
        self._servers = {(server.protocol, server.address): server for server in self.frame.servers}
        self._protocols = {server.protocol for server in self.frame.servers}

    def now(self) -> float:
        return self.recording.began + self.frame.at

    async def ask(self, at: Endpoint, request: Request[Reply]) -> Reply:
        if request.protocol not in self._protocols:
            raise _not_recorded(request)
        if (server := self._servers.get((request.protocol, str(at)))) is None:
            raise PortClosed("connection refused")
        try:
            return _answer(server, request)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"the recording has a malformed answer of {at} to {request.name}: {error!r}") from None

    async def retain(self, endpoints: set[Endpoint]) -> None:
        """There are no connections."""

    async def close(self) -> None:
        """There are no connections."""


def _answer(server: Server, request: Request[Reply]) -> Reply:
    if server.error:
        raise server.error.exception()
    for key in (request.key, *request.formerly):
        if key in server.errors:
            raise server.errors[key].exception()
        if key in server.replies:
            return request.from_record(server.replies[key])
    raise _not_recorded(request)


def _not_recorded(request: Request[Reply]) -> Unsupported:
    return Unsupported(request.unsupported_code, f"{request.name} is not in the recording")
