"""One kept connection to each server, for the protocols that log in. It decides what a failure proves."""

import asyncio
import contextlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.transports.deadline import Deadline
from shardwatch.transports.errors import NoAnswer, OwnTrouble, RequestError, Silence, TooSlow
from shardwatch.transports.logins import Login
from shardwatch.transports.network import reply_or_raise
from shardwatch.transports.resolver import lookup_too_slow
from shardwatch.transports.socket_errors import from_exception
from shardwatch.transports.sockets import Sockets, Transport

# How long a login may go on after its caller has stopped waiting. Picodata counts one that is given up as refused.
LONGEST_LOGIN = 60.0
_MOST_WAITS = 3  # timeouts that a caller waits for a login that is getting on


class Connection(Protocol):
    @property
    def is_open(self) -> bool: ...

    def close(self) -> None:
        """Safe at any moment, and more than once."""


C = TypeVar("C", bound=Connection)


@dataclass
class _Slot(Generic[C]):
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    connection: C | None = None
    opening: tuple[Login, asyncio.Task[C]] | None = None
    for_one_poll: bool = True  # a connection to a second database would stand in the way of DROP DATABASE

    @property
    def busy(self) -> bool:
        return self.turn.locked() or (self.opening is not None and not self.opening[1].done())


class KeptConnections(Transport, Generic[C]):
    def __init__(self, sockets: Sockets) -> None:
        super().__init__(sockets)
        self._slots: dict[tuple[Endpoint, str], _Slot[C]] = {}  # by address and database
        self._closed = False

    @abstractmethod
    async def open(self, login: Login) -> C:
        """Connect and log in, and count in `login.steps` each answer of the server."""

    @abstractmethod
    async def exchange(self, connection: C, requests: Sequence[Any], timeout: float) -> list[Any]:
        """A reply or a `ServerError` for each request. After any exception the connection is closed."""

    def database(self, at: Endpoint, request: Any | None = None) -> str:
        """That of the request, or else the usual one at this address."""
        return ""

    def connections(self) -> list[C]:
        return [slot.connection for slot in self._slots.values() if slot.connection and slot.connection.is_open]

    async def send(self, at: Endpoint, request: Any, timeout: float) -> Any:
        [result] = await self.send_all(at, [request], timeout)
        return reply_or_raise(result)

    async def send_all(self, at: Endpoint, requests: Sequence[Any], timeout: float) -> list[Any]:
        database = self.database(at, requests[0])
        slot = self._slots.get((at, database))
        if slot is None:
            slot = self._slots[at, database] = _Slot(for_one_poll=database != self.database(at))
        try:
            async with slot.turn:
                return await self._send_in_turn(slot, at, database, requests, timeout)
        except RequestError as error:
            return [error.with_traceback(None)] * len(requests)

    async def log_in_again(self) -> None:
        """On any one server that is connected, to learn whether the password is still right."""
        for (at, database), slot in self._slots.items():
            if slot.connection and slot.connection.is_open:
                async with slot.turn:
                    slot.connection.close()
                    slot.connection = await self._connect(slot, at, database)
                return

    async def retain(self, endpoints: set[Endpoint]) -> None:
        for key, slot in list(self._slots.items()):
            if (key[0] not in endpoints or slot.for_one_poll) and not slot.busy:
                _empty(self._slots.pop(key))

    async def close(self) -> None:
        self._closed = True
        slots, self._slots = list(self._slots.values()), {}
        logins = [slot.opening for slot in slots if slot.opening]
        begun = [task for login, task in logins if login.steps]
        try:
            if begun and self.sockets.logins.may_lock_out:
                await asyncio.wait(begun, timeout=self.settings.sizes_timeout)
        finally:
            for slot in slots:
                _empty(slot)
        await asyncio.gather(*(task for _, task in logins), asyncio.sleep(0), return_exceptions=True)

    async def _send_in_turn(
        self, slot: _Slot[C], at: Endpoint, database: str, requests: Sequence[Any], timeout: float
    ) -> list[Any]:
        went_silent = False
        if slot.connection and slot.connection.is_open:
            try:
                return await self._exchange(slot.connection, requests, timeout)
            except NoAnswer as error:
                if not all(request.repeatable for request in requests):
                    raise
                # A firewall may have forgotten this connection, so only a new one can tell how the server is.
                went_silent = isinstance(error, Silence)
        if slot.connection:
            slot.connection.close()
        slot.connection = connection = await self._connect(slot, at, database)
        too_slow = TooSlow(f"it lets us in, but gave no answer in {timeout:g} s")
        if went_silent and any(request.slow for request in requests):
            raise too_slow  # the first may still be running, and is too heavy to start twice
        try:
            return await self._exchange(connection, requests, timeout)
        except Silence:
            raise too_slow from None

    async def _exchange(self, connection: C, requests: Sequence[Any], timeout: float) -> list[Any]:
        try:
            return await self.exchange(connection, requests, timeout)
        except BaseException as error:
            connection.close()  # or a late reply would answer the next request
            if self._closed and isinstance(error, RequestError | OSError | EOFError):
                raise _closing() from None
            if isinstance(error, OSError | EOFError):
                raise from_exception(error) from None
            raise

    async def _connect(self, slot: _Slot[C], at: Endpoint, database: str) -> C:
        """A login that outlasts our wait goes on, and the next caller gets its connection."""
        if self._closed:
            raise _closing()
        if slot.opening is None or _is_stale(slot.opening[1]):
            login = Login(at, database)
            slot.opening = login, asyncio.create_task(self._open(login))
            slot.opening[1].add_done_callback(_failed)  # or asyncio would print an error that nobody took
        login, task = slot.opening
        await self._wait_for(login, task)
        if self._closed:
            raise _closing()
        slot.opening = None
        return task.result()

    async def _wait_for(self, login: Login, task: asyncio.Task[C]) -> None:
        """Each step has a deadline of its own, so that a distant server is not taken for a silent one."""
        timeout, steps_at_first = self.settings.timeout, login.steps
        for _ in range(_MOST_WAITS):
            steps, resolved = login.steps, bool(login.address)
            with contextlib.suppress(Silence):
                async with Deadline(timeout):
                    await asyncio.wait([task])
            if task.done():
                return
            # If the lookup of a name took part of this wait, the server has not had all of its time.
            lookup_took_part = not resolved and login.address not in ("", login.at.host)
            if login.steps == steps and not lookup_took_part and not login.held_up_by:
                break
        if login.held_up_by:
            raise OwnTrouble(login.held_up_by)
        if login.steps > steps_at_first:
            raise TooSlow("it answers, but too slowly for a login so far")
        if not login.steps or not self.sockets.logins.may_lock_out:
            task.cancel()
            await asyncio.wait([task])
        if self.sockets.resolver.is_looking_up(login.at.host):
            raise lookup_too_slow()
        raise Silence(f"no answer in {timeout:g} s")

    async def _open(self, login: Login) -> C:
        try:
            async with Deadline(LONGEST_LOGIN):
                login.address = await self.sockets.resolver.address(login.at)
                return await self.open(login)
        except (OSError, EOFError) as error:
            raise from_exception(error) from None


def _failed(task: asyncio.Task[C]) -> bool:
    return task.cancelled() or task.exception() is not None


def _is_stale(task: asyncio.Task[C]) -> bool:
    return task.done() and (_failed(task) or not task.result().is_open)


def _empty(slot: _Slot[C]) -> None:
    if slot.connection:
        slot.connection.close()
    if slot.opening:
        _, task = slot.opening
        task.cancel()
        task.add_done_callback(_close_result)  # a login can end well although it was cancelled


def _close_result(task: asyncio.Task[C]) -> None:
    if not _failed(task):
        task.result().close()


def _closing() -> OwnTrouble:
    return OwnTrouble("shardwatch is closing its connections")
