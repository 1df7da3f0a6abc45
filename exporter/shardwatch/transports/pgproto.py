"""SQL over the PostgreSQL protocol: one kept connection a server, and deadlines that hold against a frozen one."""

import asyncio
import contextlib
import ipaddress
import os
import socket
import ssl
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import psycopg
from psycopg import pq

from shardwatch.addresses import Endpoint
from shardwatch.transports import MAX_REPLY_BYTES, BadReply, LoginRefused, NoAnswer, Row, Sql
from shardwatch.transports.errors import server_error
from shardwatch.transports.first_login import LONGEST_SCRAM_LOGIN, try_login
from shardwatch.transports.login_failures import connection_failure
from shardwatch.transports.postgres_session import limits
from shardwatch.transports.silence import silence
from shardwatch.transports.sockets import Sockets, Transport

Connection = psycopg.AsyncConnection[Any]

# libpq's buffer grows to the longest row and never shrinks, and a router's map is one row that grows with the cluster.
# Past this total, a connection is closed after such a reply, or memory would grow with the square of the instances.
KEPT_BUFFER_BYTES = 48 * 2**20
_FIRST_BUFFER = 16 * 2**10


class Pgproto(Transport):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        self._settings = settings = sockets.settings
        self._logins = sockets.logins
        self._connections: dict[Endpoint, Connection] = {}
        self._buffers: dict[Endpoint, int] = {}  # the longest row that each has received
        self._turns: defaultdict[Endpoint, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._cleartext = False  # an address that the user gave asks for the password itself, as LDAP does
        self._scram = False  # so Picodata would count a login that we leave unfinished as refused
        self._opening: dict[tuple[Endpoint, str], asyncio.Task[Connection]] = {}  # by address and password
        self.encrypted: bool | None = True if settings.tls else None  # whether any session has used TLS

    @property
    def logged_in(self) -> bool:
        return bool(self._connections)

    async def send(self, at: Endpoint, request: Sql, timeout: float) -> list[Row]:
        query, params = request.text, request.params
        at = replace(at, database=request.database or at.database)
        async with self._turns[at]:
            connection = self._connections.get(at)
            if connection is None or connection.pgconn.db != self._database(at).encode() or not _is_idle(connection):
                await self._drop(at)
                connection = await self._logins.attempt(at, lambda password: self._connect(at, password))
                await self._prepare(connection)
                self._connections[at] = connection
            try:
                limited = limits(connection.pgconn, self._settings.sizes_timeout).before_each + query
                rows, size = await _run(connection, limited, params, timeout)
            finally:
                if connection.pgconn.transaction_status != pq.TransactionStatus.IDLE:
                    await self._drop(at)
            if size > self._buffers.get(at, _FIRST_BUFFER):
                self._buffers[at] = size
                if sum(self._buffers.values()) > KEPT_BUFFER_BYTES:
                    await self._drop(at)
            return rows

    async def retain(self, endpoints: set[Endpoint]) -> None:
        for login in [self._opening.pop(key) for key in list(self._opening) if key[0] not in endpoints]:
            login.cancel()
            [outcome] = await asyncio.gather(login, return_exceptions=True)
            if not isinstance(outcome, BaseException):
                await outcome.close()
        for at in self._turns.keys() - endpoints:
            await self._drop(at)
            del self._turns[at]

    def _database(self, at: Endpoint) -> str:
        return at.database or self._settings.database or "postgres"

    async def _prepare(self, connection: Connection) -> None:
        wanted = limits(connection.pgconn, self._settings.sizes_timeout)
        if any(wanted):
            self._scram = False  # PostgreSQL locks nobody
        try:
            if wanted.once:
                await _run(connection, wanted.once, (), self._settings.timeout)
        except BaseException:
            await connection.close()
            raise

    async def _drop(self, at: Endpoint) -> None:
        self._buffers.pop(at, None)
        if connection := self._connections.pop(at, None):
            await connection.close()

    async def _connect(self, at: Endpoint, password: str) -> Connection:
        """A login that outlasts our wait goes on, and the next caller gets its outcome.

        Giving up on four in a row would lock a SCRAM user out of an instance that is merely slow.
        """
        key, timeout = (at, password), self._settings.timeout
        login = self._opening.get(key)
        if login is None or (login.done() and not isinstance(login.exception(), LoginRefused | None)):
            login = self._opening[key] = asyncio.create_task(self._log_in(at, password))
        await asyncio.wait([login], timeout=timeout if self._logins.proven else 2 * timeout)
        if not login.done():
            raise silence(TimeoutError(), timeout)
        return self._opening.pop(key).result()

    async def _log_in(self, at: Endpoint, password: str) -> Connection:
        settings = self._settings
        database = self._database(at)
        try:
            # With no connection left, the cluster may have been built anew, and be without our user as yet.
            if not (self._logins.proven and self.logged_in):
                offer = await try_login(at, settings, database, password)
                self._scram = offer == "scram"
                self._cleartext |= offer == "cleartext" and at in settings.seeds
            async with asyncio.timeout(LONGEST_SCRAM_LOGIN if self._scram else settings.timeout):
                connection = await Connection.connect(
                    dbname=database,
                    user=settings.user,
                    password=password,
                    passfile=os.devnull + "/none",  # an empty password must not make libpq try another
                    application_name="shardwatch",
                    client_encoding="UTF8",
                    gssencmode="disable",
                    tcp_user_timeout=int(settings.sizes_timeout * 1000),  # a host that is gone is not worth the wait
                    autocommit=True,
                    prepare_threshold=None,
                    cursor_factory=psycopg.AsyncClientCursor,  # a server binds parameters only in a lone statement
                    **await self._route(at),
                )
        except (OSError, EOFError, UnicodeError) as error:
            raise silence(error, settings.timeout) from None
        except psycopg.Error as error:
            raise await connection_failure(str(error), at, settings, database) from None
        self.encrypted = self.encrypted or connection.pgconn.ssl_in_use
        return connection

    async def _route(self, at: Endpoint) -> dict[str, Any]:
        # Asking for TLS first also keeps a frozen Picodata from queueing our logins and counting each as refused.
        route: dict[str, Any] = {"host": at.host, "port": at.port, "sslmode": "prefer"}
        if tls := self._settings.tls:
            authorities = tls.ca_file or ssl.get_default_verify_paths().cafile or "system"
            route |= {"sslmode": "verify-full", "sslrootcert": authorities}
            route |= {"sslcert": tls.cert_file, "sslkey": tls.key_file or tls.cert_file}
        elif not self._cleartext and at not in self._settings.seeds:
            route["require_auth"] = "!password"  # whatever listens at an advertised address is not yet known to be ours
        # Resolved here to one address: libpq would repeat a refused login on every address of a name.
        route["hostaddr"] = await _resolve(at)
        if tls and tls.server_name:
            route["host"] = tls.server_name
        return route


async def _resolve(at: Endpoint) -> str:
    """The host's address; of several, the first that takes a connection."""
    with contextlib.suppress(ValueError):
        return str(ipaddress.ip_address(at.host))
    found = await asyncio.get_running_loop().getaddrinfo(at.host, at.port, type=socket.SOCK_STREAM)
    if len(found) == 1:
        return str(found[0][4][0])
    _, writer = await asyncio.open_connection(at.host, at.port)
    address: str = writer.get_extra_info("peername")[0]
    writer.transport.abort()
    return address


def _is_idle(connection: Connection) -> bool:
    """False if the server has closed it since the last query, as it does in a restart."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()  # PostgreSQL says goodbye first, and the end of the stream follows
    except psycopg.Error:
        return False
    return True


async def _run(connection: Connection, query: str, params: Sequence[Any], timeout: float) -> tuple[list[Row], int]:
    """The rows, and the size of the longest."""
    # Cancelling makes psycopg ask the server to cancel, which a frozen one never answers. So the query is never
    # cancelled: its socket is shut down under it, and it fails at once.
    with socket.socket(fileno=os.dup(connection.fileno())) as twin:
        running = asyncio.ensure_future(connection.execute(query.encode(), params or None))
        running.add_done_callback(lambda task: task.cancelled() or task.exception())  # or asyncio would print it
        try:
            await asyncio.wait([running], timeout=timeout)
        finally:
            if late := not running.done():
                with contextlib.suppress(OSError):
                    twin.shutdown(socket.SHUT_RDWR)
                await asyncio.gather(running, return_exceptions=True)
                await connection.close()
    if late:
        raise silence(TimeoutError(), timeout)
    try:
        cursor = running.result()
        while cursor.nextset():
            pass
        return _rows(cursor.pgresult)
    except psycopg.Error as error:
        if error.sqlstate and not connection.closed:
            raise server_error(error.sqlstate, error.diag.message_primary or "") from None
        await connection.close()
        raise NoAnswer("the connection was lost") from None


def _rows(result: pq.abc.PGresult | None) -> tuple[list[Row], int]:
    if result is None:
        return [], 0
    names = [(result.fname(column) or b"").decode(errors="replace") for column in range(result.nfields)]
    rows, size, longest = [], 0, 0
    for row in range(result.ntuples):
        cells = [result.get_value(row, column) for column in range(len(names))]
        length = sum(map(len, filter(None, cells))) + 4 * len(cells)
        size, longest = size + length, max(longest, length)
        if size > MAX_REPLY_BYTES:
            raise BadReply(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        texts = [None if cell is None else cell.decode(errors="backslashreplace") for cell in cells]
        rows.append(dict(zip(names, texts, strict=True)))
    return rows, longest
