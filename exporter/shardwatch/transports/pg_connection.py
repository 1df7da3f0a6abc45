"""One libpq connection, driven from the event loop.

psycopg's own connection is not used. It cannot stop a reply that is too large, it asks a frozen server to cancel a
query, and closing it under a query frees memory that the query still uses. Here no call into libpq ever waits.
"""

import asyncio
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg
from psycopg import pq

from shardwatch.transports.deadline import Timer
from shardwatch.transports.errors import BadReply, NoAnswer, RequestError, ServerError, server_error
from shardwatch.transports.logins import Login
from shardwatch.transports.reply_size import ReplySize
from shardwatch.transports.requests import Row

_ROWS_A_CHUNK = 500
_CELL_OVERHEAD, _ROW_OVERHEAD = 60, 200  # bytes of Python objects
_MOST_NOTICES = 1000
_BYTES_RECEIVED = struct.Struct("128xQ")  # in Linux's tcp_info
_COMMAND_OK, _TUPLES_OK, _TUPLES_CHUNK, _FATAL_ERROR = (
    int(pq.ExecStatus[name]) for name in ("COMMAND_OK", "TUPLES_OK", "TUPLES_CHUNK", "FATAL_ERROR")
)


class LibpqFailed(Exception):
    """A login failed, in libpq's own words."""


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass
class Answer:
    """To one message, which may hold several statements. The first that fails is the last that runs."""

    tables: list[Table] = field(default_factory=list)  # of the statements that return rows
    commands: int = 0  # the other statements that ran
    error: ServerError | None = None


@dataclass
class _Query:
    done: asyncio.Future[None]
    timer: Timer
    size: ReplySize
    answer: Answer = field(default_factory=Answer)
    table: Table = field(default_factory=Table)  # that is being read
    received: int | None = None  # by the socket, when it was last asked


class PgConnection:
    def __init__(self, pgconn: pq.abc.PGconn, on_lost: Callable[[], None]) -> None:
        self.is_open = True
        self.encrypted = pgconn.ssl_in_use
        self.server_version = pgconn.server_version
        # Picodata, up to 26.2 at least, is alone in not reporting this.
        self.is_postgresql = pgconn.parameter_status(b"standard_conforming_strings") is not None
        self.longest_row = 0  # libpq's buffer grows to this, and never shrinks
        self._pgconn = pgconn
        self._on_lost = on_lost
        self._query: _Query | None = None
        self._loop = asyncio.get_running_loop()
        # libpq closes its descriptor when the server hangs up, which must not happen to one that the loop watches.
        self._socket = socket.fromfd(pgconn.socket, socket.AF_INET, socket.SOCK_STREAM)
        self._loop.add_reader(self._socket, self._on_readable)
        pgconn.nonblocking = 1
        pgconn.notice_handler = self._on_notice

    @classmethod
    async def open(cls, conninfo: bytes, login: Login, on_lost: Callable[[], None]) -> "PgConnection":
        pgconn = pq.PGconn.connect_start(conninfo)
        try:
            status = pq.PollingStatus.FAILED if pgconn.status == pq.ConnStatus.BAD else pq.PollingStatus.WRITING
            while status in (pq.PollingStatus.READING, pq.PollingStatus.WRITING):
                await _ready(pgconn.socket, to_read=status == pq.PollingStatus.READING)
                login.steps += status == pq.PollingStatus.READING
                status = pq.PollingStatus(pgconn.connect_poll())
            if status != pq.PollingStatus.OK:
                raise LibpqFailed(pgconn.error_message.decode(errors="replace"))
            return cls(pgconn, on_lost)
        except BaseException:
            pgconn.finish()
            raise

    async def run(self, text: str, timeout: float) -> Answer:
        """After an exception the connection is of no more use."""
        with ReplySize() as size:
            self._query = query = _Query(self._loop.create_future(), Timer(timeout, self._fail), size)
            try:
                self._pgconn.send_query(text.encode())
                self._pgconn.set_chunked_rows_mode(_ROWS_A_CHUNK)
                if self._pgconn.flush():
                    self._loop.add_writer(self._socket, self._on_writable)
                await query.done
            except psycopg.Error:
                raise _lost() from None
            finally:
                query.timer.stop()
                self._query = None
        return query.answer

    def close(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        self._loop.remove_reader(self._socket)
        self._loop.remove_writer(self._socket)
        self._socket.close()
        self._pgconn.notice_handler = None
        self._pgconn.finish()
        self._fail(_lost())

    def _fail(self, error: RequestError) -> None:
        if self._query and not self._query.done.done():
            self._query.done.set_exception(error)

    def _on_writable(self) -> None:
        try:
            if not self._pgconn.flush():
                self._loop.remove_writer(self._socket)
        except psycopg.Error:
            self.close()

    def _on_readable(self) -> None:
        query = self._query
        try:
            if query is None or query.done.done():
                self._on_readable_while_idle()
                return
            query.timer.answered = True
            if self._read(query):
                query.done.set_result(None)
            else:
                self._count_bytes(query)
        except psycopg.Error:
            self.close()
        except RequestError as error:
            self._fail(error)
            self.close()

    def _on_readable_while_idle(self) -> None:
        """A server speaks unasked to say goodbye. Whatever else it may be, a new connection is the safe answer."""
        if self._query is None:
            self._on_lost()
        self.close()

    def _read(self, query: _Query) -> bool:
        """Whether the answer is whole."""
        pgconn, answer = self._pgconn, query.answer
        pgconn.consume_input()
        while not pgconn.is_busy():
            if (result := pgconn.get_result()) is None:
                return True
            status = result.status
            if status == _COMMAND_OK:
                answer.commands += 1
            elif status in (_TUPLES_CHUNK, _TUPLES_OK):
                self._take_rows(result, query)
                if status == _TUPLES_OK:
                    answer.tables.append(query.table)
                    query.table = Table()
                    query.size.add(0, _ROW_OVERHEAD)
            elif status == _FATAL_ERROR:
                answer.error = _error(result)
            else:
                raise BadReply("the reply does not answer the request")
        return False

    def _take_rows(self, result: pq.abc.PGresult, query: _Query) -> None:
        if not (count := result.ntuples):
            return
        columns = [(place, (result.fname(place) or b"").decode(errors="replace")) for place in range(result.nfields)]
        value, rows = result.get_value, query.table.rows
        query.size.add(0, count * (_ROW_OVERHEAD + _CELL_OVERHEAD * len(columns)))
        for row in range(count):
            rows.append(
                {
                    name: None if (cell := value(row, place)) is None else cell.decode(errors="backslashreplace")
                    for place, name in columns
                }
            )
        if query.received is not None:  # it took more than one read, so its rows may be long
            lengths = (sum(len(cell) for cell in row.values() if cell) for row in rows[-count:])
            self.longest_row = max(self.longest_row, *lengths)

    def _count_bytes(self, query: _Query) -> None:
        """libpq shows nothing of a row until it is whole, so the kernel is asked how much has come."""
        if hasattr(socket, "TCP_INFO"):
            info = self._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_RECEIVED.size)
            [received] = _BYTES_RECEIVED.unpack(info.ljust(_BYTES_RECEIVED.size, b"\0"))
            query.size.add(0 if query.received is None else received - query.received)
            query.received = received

    def _on_notice(self, notice: pq.abc.PGresult) -> None:
        if self._query and len(notices := self._query.table.notices) < _MOST_NOTICES:
            notices.append(_field(notice, pq.DiagnosticField.MESSAGE_PRIMARY))


async def _ready(descriptor: int, *, to_read: bool) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    add, remove = (loop.add_reader, loop.remove_reader) if to_read else (loop.add_writer, loop.remove_writer)
    add(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        remove(descriptor)


def _error(result: pq.abc.PGresult) -> ServerError:
    code = _field(result, pq.DiagnosticField.SQLSTATE)
    if not code or _field(result, pq.DiagnosticField.SEVERITY_NONLOCALIZED) in ("FATAL", "PANIC"):
        raise _lost()
    return server_error(code, _field(result, pq.DiagnosticField.MESSAGE_PRIMARY))


def _field(result: pq.abc.PGresult, name: pq.DiagnosticField) -> str:
    return (result.error_field(name) or b"").decode(errors="replace")


def _lost() -> NoAnswer:
    return NoAnswer("the connection was lost")
