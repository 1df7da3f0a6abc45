"""A time limit that tells a silent server from a slow one, and both from our own lateness."""

import asyncio
from collections.abc import Callable
from types import TracebackType

from shardwatch.transports.errors import OwnTrouble, RequestError, Silence, TooSlow

_LATE = 0.1  # seconds: a timer that fires later than this shows that replies may be waiting unread
_MOST_EXTENSIONS = 3


class Timer:
    """Calls `on_expiry` with the error that fits, unless it is stopped first."""

    def __init__(self, seconds: float, on_expiry: Callable[[RequestError], None]) -> None:
        self.answered = False  # set it when the server has sent anything
        self._seconds = seconds
        self._on_expiry = on_expiry
        self._extensions = 0
        self._loop = asyncio.get_running_loop()
        self._handle = self._loop.call_later(seconds, self._fire)

    def stop(self) -> None:
        self._handle.cancel()

    def _fire(self) -> None:
        lateness = self._loop.time() - self._handle.when()
        if lateness > _LATE and self._extensions < _MOST_EXTENSIONS:
            self._extensions += 1
            self._handle = self._loop.call_later(min(lateness, self._seconds), self._fire)
        elif lateness > _LATE:
            self._on_expiry(OwnTrouble("shardwatch was too busy to read the reply in time"))
        elif self.answered:
            self._on_expiry(TooSlow(f"it answers, but did not finish in {self._seconds:g} s"))
        else:
            self._on_expiry(Silence(f"no answer in {self._seconds:g} s"))


class Deadline:
    """Ends its `async with` block with the timer's error."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> Timer:
        await self._timeout.__aenter__()
        self._timer = Timer(self._seconds, self._expire)
        return self._timer

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.stop()
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise self._error from None

    def _expire(self, error: RequestError) -> None:
        self._error = error
        self._timeout.reschedule(asyncio.get_running_loop().time())
