"""SQL over the PostgreSQL protocol."""

from collections.abc import Sequence
from typing import Any

from psycopg import sql

from shardwatch.addresses import Endpoint
from shardwatch.transports import libpq
from shardwatch.transports.connections import KeptConnections
from shardwatch.transports.errors import BadReply, RequestError, ServerError, Unsafe
from shardwatch.transports.login_failures import login_failure
from shardwatch.transports.logins import Login
from shardwatch.transports.pg_connection import LibpqFailed, PgConnection, Table
from shardwatch.transports.postgres_session import VERSION_11, limits_for_one_message, limits_for_the_session
from shardwatch.transports.requests import Row, Sql
from shardwatch.transports.sockets import Sockets

# A router's map is one row that grows with the cluster, and libpq keeps a buffer of that size. Past this total, a
# connection is closed after such a reply, or memory would grow with the square of the instances.
KEPT_BUFFER_BYTES = 48 * 2**20


class Pgproto(KeptConnections[PgConnection]):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        self.encrypted = False  # whether any session has used TLS
        self._options = libpq.tls_options(self.settings)
        # Whatever listens at an advertised address is not yet known to be ours, unless its certificate shows it.
        self._any_server_may_have_the_password = self._options.get("sslmode", "").startswith("verify-")

    def database(self, at: Endpoint, request: Sql | None = None) -> str:
        return (request and request.database) or at.database or self.settings.database or "postgres"

    async def open(self, login: Login) -> PgConnection:
        connection = await self.sockets.logins.attempt(login, lambda password: self._log_in(login, password))
        self.encrypted |= connection.encrypted
        try:
            if connection.is_postgresql and connection.server_version < VERSION_11:
                await connection.run(limits_for_the_session(self.settings.sizes_timeout), self.settings.timeout)
        except BaseException:
            connection.close()
            raise
        return connection

    async def exchange(self, connection: PgConnection, requests: Sequence[Sql], timeout: float) -> list[Any]:
        together = connection.is_postgresql and connection.server_version >= VERSION_11
        limits = limits_for_one_message(timeout) if together else ""
        longest_before = connection.longest_row
        results: list[list[Row] | RequestError] = []
        while left := requests[len(results) :]:
            try:
                answered = await _run(connection, limits, left if together else left[:1], timeout)
            except RequestError as error:
                if not results:
                    raise
                connection.close()
                return results + [error.with_traceback(None)] * len(left)
            results += answered
            together = together and bool(answered)
        if connection.longest_row > longest_before:
            self._limit_kept_buffers(connection)
        return results

    def _limit_kept_buffers(self, grown: PgConnection) -> None:
        if sum(connection.longest_row for connection in self.connections()) > KEPT_BUFFER_BYTES:
            grown.close()

    async def _log_in(self, login: Login, password: str) -> PgConnection:
        """An advertised address gets the password in clear only if a seed has asked for that, as with LDAP."""
        options = libpq.connection_options(self.settings, login.at, login.address, login.database)
        options["password"] = password
        if self._any_server_may_have_the_password or "require_auth" in self._options:
            return await self._open_with(login, options)
        try:
            return await self._open_with(login, options | {"require_auth": "!password"})
        except Unsafe:
            if login.at not in self.settings.seeds:
                raise
        self._any_server_may_have_the_password = True
        return await self._open_with(login, options)

    async def _open_with(self, login: Login, options: libpq.Options) -> PgConnection:
        try:
            return await PgConnection.open(libpq.conninfo(options), login, self.sockets.connection_lost.set)
        except LibpqFailed as error:
            raise await login_failure(str(error), login, self.settings) from None


async def _run(
    connection: PgConnection, limits: str, requests: Sequence[Sql], timeout: float
) -> list[list[Row] | ServerError]:
    """Results for the requests up to the first that fails. None at all if they have to be sent one at a time."""
    answer = await connection.run(limits + "\n;".join(map(_statement, requests)), timeout)
    if len(requests) == 1:
        return [answer.error or _rows(answer.tables[-1] if answer.tables else Table(), requests[0])]
    if answer.error and not answer.commands:
        return []  # the server parses the whole message first, and does not say which statement it cannot read
    if len(answer.tables) >= len(requests) if answer.error else len(answer.tables) != len(requests):
        raise BadReply("the reply does not answer the request")
    results: list[list[Row] | ServerError] = list(map(_rows, answer.tables, requests))
    return [*results, answer.error] if answer.error else results


def _statement(request: Sql) -> str:
    """A server binds parameters only in a lone statement, so they are quoted here."""
    return request.text % tuple(map(sql.quote, request.params)) if request.params else request.text


def _rows(table: Table, request: Sql) -> list[Row]:
    if not request.notices:
        return table.rows
    notices = "\n".join(table.notices)
    return [row | {"notices": notices} for row in table.rows]
