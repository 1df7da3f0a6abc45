"""Listening."""

import asyncio
import contextlib
import logging
import os
import re
import socket
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.web.connections import Connections
from shardwatch.web.fleet import Fleet
from shardwatch.web.routes import Reload, Routes

_LISTEN = re.compile(r"(?:\[([0-9A-Fa-f:.]+(?:%[\w.-]+)?)\]|([\w.-]*)):([0-9]{1,5})", re.ASCII)
_URL_CHARACTERS = re.compile(r"[\w.~:/%\[\]-]+", re.ASCII)
_EVERY_INTERFACE = ("0.0.0.0", "::")
_BACKLOG = 1024
_SHUTDOWN_SECONDS = 1.0

log = structlog.get_logger()


@dataclass(frozen=True)
class Listening:
    addresses: Sequence[Endpoint]
    scheme: str

    @property
    def default_url(self) -> str:
        """The address that is most likely to open on another machine."""
        for address in self.addresses:
            if address.host in _EVERY_INTERFACE:
                return f"{self.scheme}://{Endpoint(socket.gethostname(), address.port)}"
        remote = [address for address in self.addresses if not address.host.startswith(("127.", "::1"))]
        return f"{self.scheme}://{(remote or self.addresses)[0]}"


@contextlib.asynccontextmanager
async def serving(
    fleet: Fleet, *, listen: Sequence[str], telemetry_path: str, web_config: Path | None, reload: Reload | None
) -> AsyncIterator[Listening]:
    connections = Connections()
    app, tls = web.Application(middlewares=[connections.note_request]), None
    Routes(fleet, telemetry_path, reload).add_to(app)
    if web_config is not None:
        from shardwatch.web.guard import Guard

        guard = Guard(web_config)
        guard.add_to(app)
        tls = guard.tls_context()

    runner = web.AppRunner(app, access_log=None, logger=_ServerLog("web"), shutdown_timeout=_SHUTDOWN_SECONDS)
    async with contextlib.AsyncExitStack() as stack:
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server is not None
        listeners = [stack.enter_context(listener) for address in listen for listener in await _listen(address)]
        for listener in listeners:
            stack.push_async_callback(_stop, asyncio.create_task(connections.accept(listener, runner.server, tls)))
        listening = Listening([Endpoint(*each.getsockname()[:2]) for each in listeners], "https" if tls else "http")
        for bound in listening.addresses:
            log.info("listening", address=str(bound), url=f"{listening.scheme}://{bound}/")
        yield listening


def check_web_config(path: Path) -> None:
    """Raises one UsageError that lists every mistake."""
    from shardwatch.web.web_config import read_web_config

    read_web_config(path)


def parse_listen_address(address: str) -> tuple[str | None, int]:
    """The host, or None for every interface, and the port, where 0 means any free one."""
    match = _LISTEN.fullmatch(address)
    if not match or int(match[3]) > 65535:
        raise UsageError("--web.listen-address must be host:port, :port or [::1]:port, with a port up to 65535")
    return match[1] or match[2] or None, int(match[3])


def parse_external_url(url: str) -> str:
    """Without its final slash. It is put into metrics and notifications, so it may hold no password or markup."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if _URL_CHARACTERS.fullmatch(url) and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    raise UsageError("--web.external-url must be like https://example.org/shardwatch, with no user, query or space")


async def _listen(address: str) -> list[socket.socket]:
    host, port = parse_listen_address(address)
    try:
        # asyncio binds every address of the host. Accepting is left to `Connections`, as asyncio knows no limit.
        bound = await asyncio.get_running_loop().create_server(asyncio.Protocol, host, port, start_serving=False)
        async with bound:
            listeners = [each.dup() for each in bound.sockets]
        for listener in listeners:
            listener.listen(_BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise UsageError(f"cannot listen on {address}: the host is not known") from None
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else "this machine has no such address"
        raise UsageError(f"cannot listen on {address}: {reason}; choose another with --web.listen-address") from None
    return listeners


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


class _ServerLog(logging.Logger):
    """aiohttp's error for a malformed request quotes it, with any Authorization header."""

    def handle(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, HttpProcessingError):
            log.debug("refused a malformed request", error=type(error).__name__)
        elif record.levelno >= logging.ERROR:
            log.error("a page failed", exc_info=error)
