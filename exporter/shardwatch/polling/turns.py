"""When polls may start. A process that cannot keep up polls less often, rather than missing deadlines."""

import asyncio
import collections
import contextlib
import time
from collections.abc import AsyncIterator, Callable

_SLOW_PASS = 0.05  # seconds for one pass of the event loop, from which no more work is added to it
_LONGEST_HOLD = 1.0  # so that one heavy cluster cannot keep all the others waiting
FIRST_POLLS_AT_ONCE = 8
_ALL_BEGIN_WITHIN = 60.0  # well inside the two minutes after which a cluster with no poll pages
_OVERLOADED_AFTER = 30.0
_CAUGHT_UP_AFTER = 20.0


class Turns:
    """Starts one poll in each pass of the event loop. Polls then wait here, where no deadline runs."""

    def __init__(self) -> None:
        self._urgent: collections.deque[asyncio.Future[None]] = collections.deque()
        self._routine: collections.deque[asyncio.Future[None]] = collections.deque()
        self._somebody_waits = asyncio.Event()
        self.clusters = 1
        self._first_polls = asyncio.Semaphore(FIRST_POLLS_AT_ONCE)

    @contextlib.asynccontextmanager
    async def first_poll(self) -> AsyncIterator[None]:
        """A first poll logs in everywhere, which is dear for the servers too. A slow one soon lets the next begin."""
        await self._first_polls.acquire()
        with contextlib.ExitStack() as place:
            place.callback(self._first_polls.release)
            hold = min(_LONGEST_HOLD, _ALL_BEGIN_WITHIN * FIRST_POLLS_AT_ONCE / self.clusters)
            timer = asyncio.get_running_loop().call_later(hold, place.close)
            place.callback(timer.cancel)
            yield

    async def wait(self, *, urgent: bool) -> None:
        turn = asyncio.get_running_loop().create_future()
        (self._urgent if urgent else self._routine).append(turn)
        self._somebody_waits.set()
        await turn

    async def run(self) -> None:
        while True:
            await self._somebody_waits.wait()
            # The two queues take turns: a few outages never wait, and many do not starve the healthy clusters.
            for queue in (self._urgent, self._routine):
                if queue and not (turn := queue.popleft()).cancelled():
                    turn.set_result(None)
                    await _loop_keeps_up()
            if not self._urgent and not self._routine:
                self._somebody_waits.clear()


async def _loop_keeps_up() -> None:
    give_up_at = time.monotonic() + _LONGEST_HOLD
    while (before := time.monotonic()) < give_up_at:
        await asyncio.sleep(0)
        if time.monotonic() - before < _SLOW_PASS:
            return


class Load:
    """Tells lasting overload from a burst, such as the logins after a start."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._first_late_at = self._last_late_at = -float("inf")

    def note_late_poll(self) -> None:
        now = self._clock()
        if now > self._last_late_at + _CAUGHT_UP_AFTER:
            self._first_late_at = now
        self._last_late_at = now

    @property
    def overloaded(self) -> bool:
        still_late = self._clock() <= self._last_late_at + _CAUGHT_UP_AFTER
        return still_late and self._last_late_at - self._first_late_at >= _OVERLOADED_AFTER
