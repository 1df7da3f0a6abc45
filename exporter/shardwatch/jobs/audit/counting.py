"""Pages in flight: a few workers, each with its own connections, take them from one queue."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from shardwatch.jobs.audit.pages import Pager, parts
from shardwatch.jobs.audit.tally import Tally
from shardwatch.jobs.racing import race
from shardwatch.systems.audits import CannotJudge, Page, PageCount, PageReader, Uncountable
from shardwatch.transports import Network, RequestError, ServerError

_MOST_FAILURES = 7  # of one page
_FIRST_DELAY = 0.1


class _Queued(NamedTuple):
    page: Page
    pager: Pager
    failures: int = 0


def _delay(failures: int) -> float:
    return _FIRST_DELAY * 2.0 ** (min(failures, _MOST_FAILURES) - 1)


class Counting:
    """A page is in the queue or with one worker, so it cannot be counted twice."""

    def __init__(
        self,
        reader: PageReader,
        pagers: Iterable[Pager],
        tallies: Mapping[str, Tally],
        counted: Callable[[PageCount], None],
    ) -> None:
        self._reader = reader
        self._pagers = deque(pagers)
        self._tallies = tallies
        self._counted = counted
        self._turns = itertools.count()
        self._returned: list[_Queued] = []  # a stack, so that cutting a failed page again and again keeps it short
        self._in_flight = 0
        self._page_ended = asyncio.Event()

    async def run(self, networks: Sequence[Network]) -> None:
        await race(*map(self._work, networks))

    async def _work(self, network: Network) -> None:
        """Returns only when every page is counted."""
        turn, failures_in_a_row = next(self._turns), 0
        while (queued := self._take()) or self._in_flight:
            if queued is None:
                self._page_ended.clear()
                await self._page_ended.wait()
                continue
            self._in_flight += 1
            failures_in_a_row = 0 if await self._count(network, turn, queued) else failures_in_a_row + 1
            self._in_flight -= 1
            self._page_ended.set()
            if failures_in_a_row:
                # The fault may be this router's, so the page is left for another worker, and we take the next router.
                turn += 1
                await asyncio.sleep(_delay(failures_in_a_row))

    def _take(self) -> _Queued | None:
        while self._returned:
            queued = self._returned.pop()
            if not self._tallies[queued.page.table].problem:
                return queued
        while self._pagers:
            pager = self._pagers[0]
            if not self._tallies[pager.name].problem and (page := pager.take()):
                return _Queued(page, pager)
            self._pagers.popleft()
        return None

    async def _count(self, network: Network, turn: int, queued: _Queued) -> bool:
        """False if the page failed for no reason that is known."""
        page, tally = queued.page, self._tallies[queued.page.table]
        if queued.failures:
            await asyncio.sleep(_delay(queued.failures))
        try:
            count = await self._reader.count(network, page, turn)
        except Uncountable as problem:
            tally.problem = str(problem)
        except RequestError as error:
            return self._put_back(queued, error)
        else:
            tally.add(count)
            self._counted(count)
            queued.pager.learn(page, sum(count.rows.values()))
        return True

    def _put_back(self, queued: _Queued, error: RequestError) -> bool:
        # Most likely the page was too heavy. When that happens on another instance, Picodata 26.1 hides the cause.
        if isinstance(error, ServerError) and queued.page.width > 1:
            self._returned += (queued._replace(page=part) for part in reversed(parts(queued.page)))
            return True
        if queued.failures + 1 >= _MOST_FAILURES:
            raise CannotJudge(
                f"Counting a page of {queued.page.table} failed {_MOST_FAILURES} times ({error}). "
                "`shardwatch check` may say why."
            )
        self._returned.append(queued._replace(failures=queued.failures + 1))
        return False
