"""One cluster's loop: wait, poll, publish."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from shardwatch.memory import Memory, Notes
from shardwatch.outputs.metrics import ClusterMetrics, Section
from shardwatch.polling.changes import log_poll
from shardwatch.polling.logs import log
from shardwatch.polling.observer import Observer
from shardwatch.polling.playback import Playback
from shardwatch.polling.timetable import Timetable
from shardwatch.polling.turns import Load, Turns
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.transports.sockets import Sockets

LONGEST_POLL = 600.0  # every request has a deadline, so only a bug reaches this
_LONGEST_PAUSE_AFTER_A_CRASH = 30.0
_AFTER_A_LOST_CONNECTION = 0.2  # for the other servers of a failed host to go too, so that one poll sees it all
_BUSY = 0.9  # of a core


@dataclass(frozen=True, eq=False)
class Published:
    snapshot: Snapshot
    sections: Mapping[str, Section]


@dataclass
class Shared:
    """What all the pollers of a process have in common."""

    turns: Turns
    load: Load
    memory: Memory
    playback: Playback | None = None
    external_url: str = ""


class Poller:
    """Runs on the pollers' thread. Other threads only read its attributes."""

    def __init__(self, settings: ClusterSettings, shared: Shared, phase: float = 0.0) -> None:
        self.settings = settings
        self.latest: Published | None = None
        self.expires = 0.0  # on the monotonic clock; after that, `latest` is too old to serve
        self.waits_for_turn = False
        self.delay = 0.0  # seconds by which the last poll started late
        self.restarts = 0
        self._network = Sockets(settings)
        self._shared = shared
        self._timetable = Timetable(settings.interval, phase, time.monotonic())
        self._crashes_in_a_row = 0
        self._observer: Observer | None = None
        self._watch_has_started = False
        self.has_successor = False  # so the watch does not end with this poller

    def take_over(self, earlier: "Poller") -> None:
        """Until its own first poll, it serves what the poller that it replaces last saw."""
        self.latest, self.expires, self.restarts = earlier.latest, earlier.expires, earlier.restarts
        self._watch_has_started = earlier._watch_has_started

    async def run(self) -> None:
        """Ends only when its own task is cancelled."""
        task = asyncio.current_task()
        assert task is not None
        notes = await self._shared.memory.notes(self.settings)
        try:
            while True:
                try:
                    await self._publish_all(notes)
                except (Exception, asyncio.CancelledError) as error:
                    if task.cancelling():
                        raise
                    await self._rest_after_crash(error)
        finally:
            if self._observer and not self.has_successor:
                self._observer.timeline.stop_watching(time.time())
            notes.close()
            await self._network.close()

    async def _rest_after_crash(self, error: BaseException) -> None:
        self.restarts += 1
        self.latest = None
        log.error("the poller crashed, and starts again", cluster=self.settings.name, exc_info=error)
        pause = self.settings.interval * 2 ** min(self._crashes_in_a_row, 3)
        self._crashes_in_a_row += 1
        await asyncio.sleep(min(pause, _LONGEST_PAUSE_AFTER_A_CRASH))

    async def _publish_all(self, notes: Notes) -> None:
        metrics, playback = ClusterMetrics(self._shared.external_url), self._shared.playback
        async for snapshot in playback.snapshots(self.settings, notes) if playback else self._polls(notes):
            log_poll(snapshot)
            published = Published(snapshot, metrics.render(snapshot))
            self._renew()
            self.latest = published
            self._crashes_in_a_row = 0

    def _renew(self) -> None:
        self.expires = time.monotonic() + 3 * self.settings.interval + 2 * self.settings.sizes_timeout

    async def _polls(self, notes: Notes) -> AsyncIterator[Snapshot]:
        observer = self._observer = Observer(self.settings, self._network, notes)
        if not self._watch_has_started:
            observer.timeline.start_watching(time.time())
        self.waits_for_turn = True
        async with self._shared.turns.first_poll():
            began = await self._wait_for_turn(time.monotonic(), urgent=False)
            snapshot = await self._look(observer)
        self._watch_has_started = True
        while True:
            yield snapshot
            due, faults = self._timetable.next_poll(began, time.monotonic()), _faults(snapshot)
            early = await self._sleep_until(due)
            began = await self._wait_for_turn(min(due, time.monotonic()), urgent=early or faults > 0)
            snapshot = await self._look(observer)
            if early and _faults(snapshot) == faults:
                self._timetable.note_needless_early_poll(began)

    async def _wait_for_turn(self, due: float, *, urgent: bool) -> float:
        """When it came."""
        self.waits_for_turn = True
        await self._shared.turns.wait(urgent=urgent)
        self._renew()
        self.waits_for_turn = False
        now = time.monotonic()
        self.delay = now - due
        if self._timetable.is_late(self.delay):
            self._shared.load.note_late_poll()
        return now

    async def _look(self, observer: Observer) -> Snapshot:
        began, cpu_before = time.monotonic(), time.thread_time()
        async with asyncio.timeout(LONGEST_POLL):
            snapshot = await observer.look()
        seconds = time.monotonic() - began
        # One large cluster can be too much by itself. A poll that is long because it waits is not.
        if (
            self._timetable.is_late(seconds - self.settings.interval)
            and time.thread_time() - cpu_before > _BUSY * seconds
        ):
            self._shared.load.note_late_poll()
        return snapshot

    async def _sleep_until(self, due: float) -> bool:
        """Whether a server cut the sleep short by closing its connection."""
        lost = self._network.connection_lost
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(due - time.monotonic()):
                while await lost.wait():
                    await asyncio.sleep(_AFTER_A_LOST_CONNECTION)
                    lost.clear()
                    if self._timetable.allows_early_poll(time.monotonic()):
                        return True
        lost.clear()
        return False


def _faults(snapshot: Snapshot) -> int:
    return sum(finding.check.severity != "info" for finding in snapshot.open_findings)
