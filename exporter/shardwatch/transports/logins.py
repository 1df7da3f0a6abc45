"""When a login may be tried, and with which password."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings
from shardwatch.transports.errors import LoginRefused, OwnTrouble

T = TypeVar("T")

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 15.0


@dataclass
class Login:
    """One login under way. Whoever waits for it can see how far it has come."""

    at: Endpoint
    database: str = ""
    address: str = ""  # what the host's name resolved to
    steps: int = 0  # that the server has answered
    held_up_by: str = ""  # something on our side that it waits for


@dataclass
class _Pause:
    password: str = field(repr=False)
    message: str
    seconds: float
    retry_at: float


class Logins:
    """The policy for servers that lock nobody out: a refused password is tried again after growing pauses."""

    may_lock_out = False  # so a login that has begun must be left to finish

    def __init__(self, settings: ClusterSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self.settings = settings
        self._clock = clock
        self._pauses: dict[tuple[Endpoint, str], _Pause] = {}  # by address and database

    def password(self, login: Login) -> str:
        """Read afresh each time, so that a new one needs no reload."""
        try:
            password = self.settings.password.read()
        except UsageError as error:
            raise OwnTrouble(str(error)) from None
        if password or self.settings.scheme != "postgres":
            return password
        from shardwatch.transports import libpq  # psycopg is slow to import, and Tarantool needs none of it

        return libpq.stored_password(self.settings, login.at, login.database)

    async def attempt(self, login: Login, log_in: Callable[[str], Awaitable[T]]) -> T:
        """Run `log_in` with the password, unless this server has just refused it."""
        key, password = (login.at, login.database), self.password(login)
        last = self._pauses.get(key)
        if last and last.password != password:
            last = None
        if last and self._clock() < last.retry_at:
            raise LoginRefused(last.message)
        try:
            session = await self.try_password(login, log_in, password)
        except LoginRefused as error:
            if not error.counted:
                pause = min(2 * last.seconds, LONGEST_PAUSE) if last else FIRST_PAUSE
                self._pauses[key] = _Pause(password, str(error), pause, self._clock() + pause)
            raise
        self._pauses.pop(key, None)
        return session

    async def try_password(self, login: Login, log_in: Callable[[str], Awaitable[T]], password: str) -> T:
        """A system that locks users out puts its own care around this."""
        return await log_in(password)
