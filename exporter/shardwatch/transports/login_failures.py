"""Why a SQL login failed. A server that turns us away runs, and must not be taken for one that is down."""

import asyncio
import contextlib
import re

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.transports import LoginRefused, NoAnswer, PortClosed, RequestError, scrub
from shardwatch.transports.pg_startup import error_field, wire_to

_REFUSED = re.compile(r"(?:\w+ )?authentication failed for user .*|no password supplied|server requested a cleartext.*")
_FROM_THE_SERVER = re.compile(r"[^:]+:  (.+)")  # libpq puts two spaces after a severity, and never in its own errors
# PgBouncer has one error code for everything, and one language.
_POOLER_CANNOT_SERVE = re.compile(r"server login has been failing|cannot connect to server|_timeout|max_client_conn")
_CANNOT_CONNECT_NOW, _TOO_MANY_CONNECTIONS = "57P03", "53300"


def refusal(message: str, *, user_exists: bool = True) -> LoginRefused:
    # PostgreSQL says 'password authentication failed for user "name"', and locks nobody.
    is_picodata = "authentication failed for user '" in message
    return LoginRefused(scrub(message) or "the login was refused", counted=is_picodata and user_exists)


async def connection_failure(message: str, at: Endpoint, settings: ClusterSettings, database: str) -> RequestError:
    """`message` is libpq's, which has no error code, and quotes the server in the server's own language."""
    if refused := _REFUSED.search(message):
        return refusal(refused[0])
    cause = message.partition("\n")[0].rpartition("failed: ")[2]
    if (said := _FROM_THE_SERVER.fullmatch(cause)) and not _POOLER_CANNOT_SERVE.search(cause):
        with contextlib.suppress(OSError, EOFError, RequestError):
            code = await _code_before_a_password(at, settings, database)
            if code == _TOO_MANY_CONNECTIONS:
                return NoAnswer("it has too many connections")
            if code != _CANNOT_CONNECT_NOW:
                return refusal(said[1])
    return PortClosed("connection refused") if cause == "Connection refused" else NoAnswer(scrub(cause))


async def _code_before_a_password(at: Endpoint, settings: ClusterSettings, database: str) -> str:
    async with asyncio.timeout(settings.timeout), wire_to(at, settings.tls) as wire:
        kind, body = await wire.introduce(settings.user, database)
    return error_field(body, b"C") if kind == b"E" else ""
