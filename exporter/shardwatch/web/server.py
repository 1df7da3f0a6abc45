"""Listening."""

import logging
import os
import re
import socket
import ssl
from collections.abc import Sequence
from pathlib import Path

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.web.fleet import Fleet
from shardwatch.web.routes import Reload, Routes

_LISTEN = re.compile(r"(?:\[([0-9A-Fa-f:.]+(?:%[\w.-]+)?)\]|([\w.-]*)):([0-9]{1,5})", re.ASCII)
_SHUTDOWN_SECONDS = 1.0

log = structlog.get_logger()


async def start(
    fleet: Fleet, *, listen: Sequence[str], telemetry_path: str, web_config: Path | None, reload: Reload | None
) -> web.AppRunner:
    """Serves until the runner's `cleanup()`."""
    places = {address: parse_listen_address(address) for address in listen}
    app, tls = web.Application(), None
    Routes(fleet, telemetry_path, reload).add_to(app)
    if web_config is not None:
        from shardwatch.web.guard import Guard

        guard = Guard(web_config)
        guard.add_to(app)
        tls = guard.tls_context()

    runner = web.AppRunner(app, access_log=None, logger=_ServerLog("web"), shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        for address, (host, port) in places.items():
            await _listen(runner, address, host, port, tls)
    except BaseException:
        await runner.cleanup()
        raise
    for host, port, *_ in runner.addresses:
        bound = Endpoint(host, port)
        log.info("listening", address=str(bound), url=f"{'https' if tls else 'http'}://{bound}/")
    return runner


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


async def _listen(runner: web.AppRunner, address: str, host: str | None, port: int, tls: ssl.SSLContext | None) -> None:
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
    except (socket.gaierror, UnicodeError):
        raise UsageError(f"cannot listen on {address}: the host is not known") from None
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else "this machine has no such address"
        raise UsageError(f"cannot listen on {address}: {reason}; choose another with --web.listen-address") from None


class _ServerLog(logging.Logger):
    """aiohttp's error for a malformed request quotes it, with any Authorization header."""

    def handle(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, HttpProcessingError):
            log.debug("refused a malformed request", error=type(error).__name__)
        elif record.levelno >= logging.ERROR:
            log.error("a page failed", exc_info=error)
