"""When a login may be tried. Four refusals in a row lock a Picodata user on that instance for good."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.settings import Password
from shardwatch.transports import LoginRefused

T = TypeVar("T")

MOST_REFUSALS = 3  # of one password on one instance, however often we are reloaded
LONGEST_BACK_OFF = 15.0
LONGEST_LINE = 3.0


@dataclass
class _Refusals:
    message: str = ""
    counted: int = 0  # by the server, towards the lock
    pause: float = 0.5
    retry_at: float = 0.0


class Logins:
    def __init__(self, password: Password, clock: Callable[[], float] = time.monotonic) -> None:
        self._password = password
        self._clock = clock
        self._secret: str | None = None
        self._refusals: dict[str, _Refusals] = {}
        self._one_at_a_time = asyncio.Lock()
        self.proven = False  # some server has accepted the current password

    async def attempt(self, at: Endpoint, login: Callable[[str], Awaitable[T]]) -> T:
        """Run `login` with the password, unless this instance has refused that password too recently or for good."""
        secret = self._current_secret()
        if not self.proven and await self._wait_in_line():
            try:
                if not self.proven:
                    return await self._try(at, login, secret)
            finally:
                self._one_at_a_time.release()
        return await self._try(at, login, secret)

    def inherit(self, earlier: "Logins") -> None:
        """The servers' counts of refusals outlive a change of our settings."""
        self._secret, self._refusals = earlier._secret, earlier._refusals

    def forgive(self) -> None:
        for refusals in self._refusals.values():
            if refusals.counted < MOST_REFUSALS:
                refusals.retry_at = 0.0

    async def _wait_in_line(self) -> bool:
        """False if the line is too slow: silent servers must not add up their deadlines. One try each is safe."""
        try:
            async with asyncio.timeout(LONGEST_LINE):
                return await self._one_at_a_time.acquire()
        except TimeoutError:
            return False

    def _current_secret(self) -> str:
        try:
            secret = self._password.read()
        except UsageError as error:
            raise LoginRefused(str(error)) from None
        if secret != self._secret:
            self._secret, self.proven = secret, False
            self._refusals.clear()
        return secret

    async def _try(self, at: Endpoint, login: Callable[[str], Awaitable[T]], secret: str) -> T:
        keys = {str(at), at.instance} - {""}
        refusals = next((self._refusals[key] for key in keys if key in self._refusals), _Refusals())
        if self._clock() < refusals.retry_at:
            raise LoginRefused(refusals.message, counted=refusals.retry_at == math.inf)
        try:
            session = await login(secret)
        except LoginRefused as refusal:
            refusals.message = str(refusal)
            refusals.counted += refusal.counted
            refusals.pause = min(refusals.pause * 2, LONGEST_BACK_OFF)
            refusals.retry_at = math.inf if refusal.counted else self._clock() + refusals.pause
            self._refusals.update(dict.fromkeys(keys, refusals))
            raise
        self.proven = True
        for key in keys:
            self._refusals.pop(key, None)
        return session
