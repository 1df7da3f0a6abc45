"""A time limit that tells a silent server from a slow one, and both from our own lateness."""

import asyncio
from types import TracebackType

from shardwatch.transports.errors import OwnTrouble, Silence, TooSlow

_LATE = 0.1  # seconds: a timer that fires later than this shows that replies may be waiting unread
_MOST_EXTENSIONS = 3


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.answered = False  # set it when the server has sent anything
        self._seconds = seconds
        self._extensions = 0
        self._fired_late = False

    async def __aenter__(self) -> "Deadline":
        self._loop = asyncio.get_running_loop()
        self._timeout = await asyncio.timeout(None).__aenter__()
        self._start_timer(self._seconds)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.cancel()
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            if self._fired_late:
                raise OwnTrouble("shardwatch was too busy to read the reply in time") from None
            if self.answered:
                raise TooSlow(f"it answers, but did not finish in {self._seconds:g} s") from None
            raise Silence(f"no answer in {self._seconds:g} s") from None

    def _start_timer(self, seconds: float) -> None:
        self._timer = self._loop.call_later(seconds, self._fire)

    def _fire(self) -> None:
        lateness = self._loop.time() - self._timer.when()
        self._fired_late = lateness > _LATE
        if self._fired_late and self._extensions < _MOST_EXTENSIONS:
            self._extensions += 1
            self._start_timer(min(lateness, self._seconds))
        else:
            self._timeout.reschedule(self._loop.time())
