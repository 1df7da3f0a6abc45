"""All the pollers, on a thread of their own, so that a heavy poll never keeps a scrape waiting."""

import asyncio
import threading
import time
from collections.abc import Collection, Mapping, Sequence

from shardwatch.memory import Event, Memory
from shardwatch.outputs.exposition import Exposition
from shardwatch.outputs.metrics import FAMILIES, Section, section
from shardwatch.polling.logs import log
from shardwatch.polling.own_metrics import OwnMetrics, OwnState
from shardwatch.polling.playback import Playback
from shardwatch.polling.poller import LONGEST_POLL, Poller, Published, Shared
from shardwatch.polling.timetable import phase_of
from shardwatch.polling.turns import Load, Turns
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot

_HEARTBEAT_SECONDS = 1.0
_THREAD_IS_STUCK_AFTER = 60.0


class Fleet:
    """Its public methods are for the web server's thread."""

    def __init__(self, memory: Memory | None = None, playback: Playback | None = None) -> None:
        self._shared = Shared(Turns(), Load(), memory or Memory(), playback)
        self._tasks: dict[Poller, asyncio.Task[None]] = {}
        self._pollers: Mapping[str, Poller] = {}  # replaced whole, so the web server's thread needs no lock
        self._replacing = asyncio.Lock()
        self._pages: dict[str | None, tuple[object, Exposition]] = {}
        self._own_metrics = OwnMetrics()
        self.reload_succeeded = True
        self._configured_at = time.time()
        self._heartbeat = time.monotonic()
        self._logged_overload, self._logged_state_problem = False, ""
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        threading.Thread(target=self._loop.run_until_complete, args=[self._run()], name="pollers", daemon=True).start()

    def link_to(self, external_url: str) -> None:
        """Where notifications send their reader. Call it before `watch`."""
        self._shared.external_url = external_url

    async def watch(self, clusters: Sequence[ClusterSettings]) -> None:
        """Clusters whose settings are unchanged keep their connections."""
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._replace(clusters), self._loop))
        self._pages, self._configured_at = {}, time.time()

    async def stop(self) -> None:
        await self.watch(())
        self._loop.call_soon_threadsafe(self._stopping.set)

    def names(self) -> Collection[str]:
        return self._pollers.keys()

    def snapshots(self) -> Sequence[Snapshot]:
        return [published.snapshot for poller in self._pollers.values() if (published := self._fresh(poller))]

    def ready(self) -> bool:
        """Whether every cluster has been tried, with whatever result."""
        return bool(self._pollers) and all(poller.latest or poller.restarts for poller in self._pollers.values())

    def overloaded(self) -> bool:
        return self._shared.load.overloaded

    def state_problem(self) -> str:
        return self._shared.memory.problem

    async def events(self, name: str | None, since: float, limit: int) -> Sequence[Event]:
        poller = self._pollers.get(name or "")
        return await self._shared.memory.events(poller.settings if poller else name, since, limit)

    def dead_pollers(self) -> Sequence[str]:
        """The clusters that will not be polled again without a restart of the process."""
        return [name for name, poller in self._pollers.items() if self._is_dead(poller)]

    def metrics(self, name: str | None, gzip: bool) -> bytes:
        by_name = self._pollers
        pollers = list(by_name.values()) if name is None else [by_name[name]] if name in by_name else []
        fresh = [self._fresh(poller) for poller in pollers]
        own = self._own_metrics.render(self._own_state(pollers)) if name is None else {}
        basis, page = self._pages.get(name, (None, None))
        if page is None or basis != (fresh, own):
            clusters = (now.sections if now else _unknown(poller) for poller, now in zip(pollers, fresh, strict=True))
            page = Exposition([*clusters, own], page)
            self._pages[name] = (fresh, own), page
        return page.gzipped if gzip else page.plain

    def _own_state(self, pollers: Sequence[Poller]) -> OwnState:
        return OwnState(
            restarts={poller.settings.name: poller.restarts for poller in pollers},
            external_url=self._shared.external_url,
            reload_succeeded=self.reload_succeeded,
            configured_at=self._configured_at,
            overloaded=self.overloaded(),
            state_usable=not self.state_problem(),
            poll_delay=round(max((poller.delay for poller in pollers), default=0.0), 1),
        )

    def _fresh(self, poller: Poller) -> Published | None:
        # A poll that we have put off says nothing of its cluster. The last one stands, and shows its age.
        put_off = poller.waits_for_turn and not self._thread_is_stuck()
        return poller.latest if put_off or time.monotonic() < poller.expires else None

    def _thread_is_stuck(self) -> bool:
        return time.monotonic() > self._heartbeat + _THREAD_IS_STUCK_AFTER

    def _is_dead(self, poller: Poller) -> bool:
        task = self._tasks.get(poller)
        hangs = poller.latest and not poller.waits_for_turn and time.monotonic() > poller.expires + LONGEST_POLL
        return self._thread_is_stuck() or bool(hangs) or (task is not None and task.done())

    async def _run(self) -> None:
        turns = asyncio.create_task(self._shared.turns.run())
        stopping = asyncio.create_task(self._stopping.wait())
        while not turns.done() and not stopping.done():
            self._heartbeat = time.monotonic()
            self._log_own_trouble()
            await asyncio.wait([turns, stopping], timeout=_HEARTBEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        turns.cancel()
        await asyncio.wait([turns])

    def _log_own_trouble(self) -> None:
        overloaded, problem = self.overloaded(), self.state_problem()
        if overloaded and not self._logged_overload:
            advice = "Give it more CPU, raise `interval`, or split the clusters over several processes."
            log.warning("shardwatch cannot keep up, and polls less often", fix=advice)
        elif self._logged_overload and not overloaded:
            log.info("shardwatch keeps up again")
        if problem and problem != self._logged_state_problem:
            log.error("the state folder cannot be used", why=problem)
        elif self._logged_state_problem and not problem:
            log.info("the state folder can be used again")
        self._logged_overload, self._logged_state_problem = overloaded, problem

    async def _replace(self, clusters: Sequence[ClusterSettings]) -> None:
        async with self._replacing:
            wanted = {settings.name: settings for settings in clusters}
            retired = [poller for name, poller in self._pollers.items() if wanted.get(name) != poller.settings]
            # First, so that two pollers never log in to one cluster, or remember it, at the same time.
            for poller in retired:
                poller.has_successor = poller.settings.name in wanted
                self._tasks[poller].cancel()
            await asyncio.gather(*map(self._tasks.pop, retired), return_exceptions=True)
            self._shared.turns.clusters = max(len(clusters), 1)
            self._pollers = {each.name: self._poller_for(each, position) for position, each in enumerate(clusters)}

    def _poller_for(self, settings: ClusterSettings, position: int) -> Poller:
        poller = earlier = self._pollers.get(settings.name)
        if poller is None or poller.settings != settings:
            poller = Poller(settings, self._shared, phase_of(position))
            if earlier:
                poller.take_over(earlier)
            self._tasks[poller] = asyncio.create_task(poller.run())
        return poller


def _unknown(poller: Poller) -> dict[str, Section]:
    """All that is served of a cluster with no recent poll."""
    return {"up": section("up", FAMILIES["up"].help, [({"cluster_name": poller.settings.name}, 0)])}
