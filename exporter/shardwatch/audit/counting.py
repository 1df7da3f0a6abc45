"""Pages in flight: a few workers, each on its own instance, take them from one queue."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any

from shardwatch.addresses import Endpoint
from shardwatch.audit.ownership import CannotJudge, Ownership
from shardwatch.audit.pages import Page, Pager
from shardwatch.audit.tally import PageCount, Tally, count_page
from shardwatch.systems.picodata.catalog import is_denial
from shardwatch.text.quoting import sql_name
from shardwatch.transports import Network, RequestError, ServerError

MOST_FAILURES = 7  # of one page
FIRST_DELAY = 0.1


def delay(failures: int) -> float:
    return FIRST_DELAY * 2.0 ** (min(failures, MOST_FAILURES) - 1)


async def race(*jobs: Coroutine[Any, Any, None]) -> None:
    """Until the first of them ends or fails."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


class Counting:
    """One tier's tables. A page is in the queue or with one worker, so it cannot be counted twice."""

    def __init__(
        self,
        network: Network,
        ownership: Ownership,
        pagers: Iterable[Pager],
        tallies: Mapping[str, Tally],
        counted: Callable[[PageCount], None],
        user: str,
    ) -> None:
        self._network = network
        self._ownership = ownership
        self._pagers = deque(pagers)
        self._tallies = tallies
        self._counted = counted
        self._user = user
        self._spare = deque(ownership.routers)
        self._returned: list[Page] = []  # a stack, so that cutting a failed page again and again keeps it short
        self._in_flight = 0
        self._landed = asyncio.Event()

    async def run(self, in_flight: int) -> None:
        workers = min(in_flight, len(self._spare))
        await race(*(self._work(self._spare.popleft()) for _ in range(workers)))

    async def _work(self, at: Endpoint) -> None:
        """Returns only when every page is counted."""
        streak = 0
        while (page := self._take()) or self._in_flight:
            if page is None:
                self._landed.clear()
                await self._landed.wait()
                continue
            self._in_flight += 1
            streak = 0 if await self._count(at, page) else streak + 1
            self._in_flight -= 1
            self._landed.set()
            if streak:
                # The fault may be this instance's, so the page is left for another worker.
                self._spare.append(at)
                at = self._spare.popleft()
                await asyncio.sleep(delay(streak))

    def _take(self) -> Page | None:
        while self._returned:
            if not self._tallies[(returned := self._returned.pop()).table.name].problem:
                return returned
        while self._pagers:
            if not self._tallies[self._pagers[0].name].problem and (page := self._pagers[0].take()):
                return page
            self._pagers.popleft()
        return None

    async def _count(self, at: Endpoint, page: Page) -> bool:
        """False if the page failed for no reason that is known."""
        name = page.table.name
        if page.failures:
            await asyncio.sleep(delay(page.failures))
        try:
            reply = await self._network.sql(at, page.query, slow=True)
            count = count_page(name, page.first, page.last, reply, self._ownership)
        except RequestError as error:
            return self._failed(page, at, error)
        self._tallies[name].add(count)
        self._counted(count)
        page.table.learn(page, sum(count.rows.values()))
        return True

    def _failed(self, page: Page, at: Endpoint, error: RequestError) -> bool:
        name = page.table.name
        if isinstance(error, ServerError):
            if problem := _problem(name, self._user, error):
                self._tallies[name].problem = problem
                return True
            # Most likely the fuse. When it blows on another instance, 26.1 buries the cause in a Lua error.
            if page.width > 1:
                self._returned += reversed(page.parts())
                return True
        if page.failures + 1 >= MOST_FAILURES:
            raise CannotJudge(
                f"counting buckets {page.first} to {page.last} of {name} failed {MOST_FAILURES} times ({at}: {error}). "
                "`shardwatch check` may say why."
            )
        self._returned.append(page._replace(failures=page.failures + 1))
        return False


def _problem(table: str, user: str, error: ServerError) -> str:
    """Why no page of the table will ever be counted, if that is so."""
    if '"' in table and (is_denial(error) or "table with name" in str(error)):
        return "Picodata's SQL cannot read a table with a double quote in its name."
    if is_denial(error):
        return f"The user may not read it. As admin: GRANT READ ON TABLE {sql_name(table)} TO {sql_name(user)};"
    return ""
