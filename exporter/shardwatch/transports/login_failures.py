"""Why a SQL login failed. A server that turns us away runs, and must not be taken for one that is down."""

import contextlib
import os
import re

from shardwatch.settings import ClusterSettings
from shardwatch.transports import errors
from shardwatch.transports.deadline import Deadline
from shardwatch.transports.errors import RequestError, scrub
from shardwatch.transports.logins import Login
from shardwatch.transports.pg_startup import error_field, wire_to
from shardwatch.transports.socket_errors import OWN_ERRNOS, SERVER_ERRNOS, from_errno

_BAD_PASSWORD = re.compile(r"(?:\w+ )?authentication failed for user .*|no password supplied")
_FROM_THE_SERVER = re.compile(r"[^:]+:  (.+)")  # libpq puts two spaces after a severity, and never in its own errors
# PgBouncer has one error code for everything, and one language.
_SERVER_WORDS: dict[str, type[RequestError]] = {
    r"too many (clients|connections)|connection slots are reserved|max_client_conn": errors.TooManyConnections,
    r'database ".*" does not exist|no such database': errors.WrongDatabase,
    r"the database system is ": errors.NotServing,
    r"server login has been failing|cannot connect to server|_timeout": errors.NoAnswer,
    r"requires the client to use ssl|requires a valid client certificate|SSL required": errors.TlsFailed,
    r"pg_hba\.conf|authentication failed|no such user": errors.LoginRefused,
}
_SERVER_CODES: dict[str, type[RequestError]] = {"57P03": errors.NotServing, "53300": errors.TooManyConnections}
_LIBPQ_WORDS: dict[str, type[RequestError]] = {
    r"certificate file|private key file|could not create SSL context": errors.OwnTrouble,
    r"SSL SYSCALL|closed the connection|unexpected eof": errors.NoAnswer,
    r"invalid response to|expected authentication request|received invalid": errors.BadReply,
    r"SSL|certificate|channel binding": errors.TlsFailed,
    r"authentication method requirement": errors.Unsafe,
}
_OUR_WORDS = {
    "server requested a cleartext": "it asks for the password in clear, which is not sent there without verified TLS",
    "server does not support SSL": "the server does not offer TLS, which is required",
    "certificate verify failed": "its certificate is not trusted: see tls in the config, or sslrootcert",
    "does not match host name": "its certificate is not trusted for this host name",
    "invalid response to": "it does not speak the PostgreSQL protocol: check the port",
}


async def login_failure(message: str, login: Login, settings: ClusterSettings) -> RequestError:
    """`message` is libpq's, which has no error code, and quotes the server in the server's own language."""
    if refused := _BAD_PASSWORD.search(message):
        return errors.LoginRefused(scrub(refused[0]))
    first_line = message.partition("\n")[0]
    if not first_line.startswith("connection to server"):
        return errors.OwnTrouble(f"libpq refuses its settings or its PG variables: {scrub(first_line)}")
    cause = first_line.partition(" failed: ")[2]
    if said := _FROM_THE_SERVER.fullmatch(cause):
        kind = _kind_of(said[1], _SERVER_WORDS) or await _kind_in_another_language(said[1], login, settings)
        return kind(scrub(said[1]))
    for number in (*OWN_ERRNOS, *SERVER_ERRNOS):
        if cause.endswith(os.strerror(number)) and "file" not in cause.removesuffix(os.strerror(number)):
            return from_errno(number)
    words = next((ours for theirs, ours in _OUR_WORDS.items() if theirs in cause), scrub(cause))
    return (_kind_of(cause, _LIBPQ_WORDS) or errors.NoAnswer)(words)


def _kind_of(message: str, kinds: dict[str, type[RequestError]]) -> type[RequestError] | None:
    return next((kind for words, kind in kinds.items() if re.search(words, message)), None)


async def _kind_in_another_language(message: str, login: Login, settings: ClusterSettings) -> type[RequestError]:
    """A second connection, which goes no further than giving our name, shows the code of an early refusal."""
    with contextlib.suppress(OSError, EOFError, RequestError):
        async with Deadline(settings.timeout), wire_to(login, settings) as wire:
            kind, body = await wire.introduce(settings.user, login.database)
        if kind == b"E":
            return _SERVER_CODES.get(error_field(body, b"C"), errors.LoginRefused)
    quoted = re.findall(r'["«»„“]\s?([^"«»„“]+?)\s?["«»„“]', message)
    if quoted == [login.database] != [settings.user]:
        return errors.WrongDatabase
    # A refusal that names nobody, such as that the last connections are reserved, is not about the password.
    return errors.LoginRefused if settings.user in message else errors.Refused
