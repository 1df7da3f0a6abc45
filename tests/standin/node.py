"""One instance's sockets, and what it remembers of logins."""

import asyncio
import socket
import time
from dataclasses import dataclass, field

LOGIN_ATTEMPTS = 4


@dataclass
class Request:
    instance: str
    protocol: str  # "pgproto" or "http"
    what: str  # a query, a path, or "login" on pgproto
    method: str | None = None  # "GET", "POST", "md5" or "scram"
    user: str | None = None
    password: str | None = None  # in clear over HTTP; on pgproto, the digest or proof if the client sent one
    token: str | None = None
    accepted: bool | None = None  # of a login
    at: float = field(default_factory=time.monotonic)


class Port:
    """A loopback port that stays ours while it refuses connections, so that nothing else can answer on it."""

    def __init__(self, host):
        self.host, self.number = host, 0
        self.server, self.connections = None, {}
        self.silence, self.changed = "refused", asyncio.Event()
        self._bind()

    def _bind(self):
        self.socket = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.bind((self.host, self.number))
        self.number = self.socket.getsockname()[1]

    @property
    def address(self):
        return f"[{self.host}]:{self.number}" if ":" in self.host else f"{self.host}:{self.number}"

    async def become(self, silence, converse=None, tls=None):
        """Answers if `silence` is None; else is "refused", accepts in silence ("timeout"), or accepts and hangs up."""
        if silence == self.silence:
            return
        self.silence = silence
        self.changed.set()
        self.changed = asyncio.Event()
        if silence not in (None, "timeout"):
            self.drop_connections()
        if silence == "refused":
            self.server.close()
            self.server = None
            self._bind()
        elif self.server is None:
            self.server = await asyncio.start_server(
                lambda *ends: self.serve(converse, *ends), sock=self.socket, ssl=tls
            )

    async def awake(self):
        while self.silence == "timeout":
            await self.changed.wait()
        if self.silence:
            raise ConnectionResetError

    async def serve(self, converse, reader, writer):
        self.connections[writer] = asyncio.current_task()
        try:
            await self.awake()
            await converse(reader, writer)
        except (OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
            pass  # the client left, or the instance died
        finally:
            del self.connections[writer]
            writer.close()

    def drop_connections(self):
        for writer, task in self.connections.items():
            writer.transport.abort()
            task.cancel()


class Node:
    def __init__(self, name, position, host):
        self.name, self.position = name, position
        self.ports = {protocol: Port(host) for protocol in ("iproto", "pgproto", "http")}
        self.imposed = {}  # protocol -> a silence that the test asked for
        self.advertised = {}  # protocol -> an address other than the true one
        self.refused_logins = self.refused_in_a_row = 0

    @property
    def locked(self):
        return self.refused_in_a_row >= LOGIN_ATTEMPTS

    def admit(self, password_is_right):
        """Counts a login by a user that exists, on either protocol."""
        if password_is_right and not self.locked:
            self.refused_in_a_row = 0
            return True
        self.refused_logins += 1
        self.refused_in_a_row += 1
        return False


async def stay_silent(reader, why):
    """Acts out a `no_answer` to one request."""
    while why == "timeout" and await reader.read(4096):
        pass
    raise ConnectionResetError
