"""A recording in the place of the sockets and the clock."""

from typing import Any

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings
from shardwatch.transports import format_1
from shardwatch.transports.errors import PortClosed, Unsupported
from shardwatch.transports.network import Network, Reply, Request


class Replay(Network):
    def __init__(self, recording: Any) -> None:
        self.recording = recording
        self._old = isinstance(recording, format_1.Recording)
        self.recorded = (format_1.viewpoint(recording) if self._old else recording.viewpoint).routers_are_warm
        self.show(0)

    def show(self, index: int) -> None:
        """Answer from this frame from now on."""
        self.frame = self.recording.frames[index]
        try:
            servers = (format_1.migrate_frame(self.frame, self.recording) if self._old else self.frame).servers
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"the recording has a malformed answer: {error!r}") from None
        self._servers = {(server.protocol, server.address): server for server in servers}
        self._protocols = {server.protocol for server in servers}

    def now(self) -> float:
        return float(getattr(self.recording, "began", 0.0) + self.frame.at)

    async def ask(self, at: Endpoint, request: Request[Reply]) -> Reply:
        server = self._servers.get((request.protocol, str(at)))
        if self._old and server:
            own = [each for each in self.frame.instances if each.addresses.get(request.protocol) == str(at)]
            fresh = format_1.migrate_frame(format_1.Frame(0, own[-1:]), self.recording).servers
            server = next((each for each in fresh if each.protocol == request.protocol), server)
        if server is None and request.protocol in self._protocols:
            raise PortClosed("connection refused")
        if server and server.error:
            raise server.error.exception()
        keys = (request.key, *request.formerly)
        key = next((key for key in keys if server and (key in server.replies or key in server.errors)), None)
        if server is None or key is None:
            raise Unsupported(request.unsupported_code, f"{request.name} is not in the recording")
        if key in server.errors:
            raise server.errors[key].exception()
        try:
            return request.from_record(server.replies[key])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"the recording has a malformed answer of {at} to {request.name}: {error!r}") from None

    async def retain(self, endpoints: set[Endpoint]) -> None:
        """There are no connections."""

    async def close(self) -> None:
        """There are no connections."""


def replay_settings(recording: Any) -> ClusterSettings:
    viewpoint = format_1.viewpoint(recording) if isinstance(recording, format_1.Recording) else recording.viewpoint
    return viewpoint.settings()
