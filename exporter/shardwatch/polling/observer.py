"""One cluster, poll after poll: from its replies to a judged snapshot."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import quote

from shardwatch.checks import Severity
from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.gates.load import Barrier
from shardwatch.memory import Memory, Notes
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.systems.detection import AnySystem
from shardwatch.timeline.timeline import Timeline
from shardwatch.transports import Network
from shardwatch.transports.recording import Recording
from shardwatch.transports.replay import Replay
from shardwatch.transports.sockets import Sockets

PAUSE = 2.0  # between the two polls of a single look, for rates and progress to show
_SYSTEM = "system.1"


class Observer:
    """It goes on from what `notes` hold. Without them it starts with nothing, and stores nothing."""

    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes | None = None) -> None:
        self.settings = settings
        self.network = network
        self._notes = notes or Notes()
        self._address = _address(settings)
        self.timeline = Timeline(settings, self._notes)
        self._begin()

    def _begin(self) -> None:
        self._source = AnySystem(self.settings, self.network, self._notes)
        self._history = History(self._notes)
        self._barrier = Barrier()
        self._last: Snapshot | None = None

    async def look(self, *, everything: bool = False) -> Snapshot:
        started = time.monotonic()
        if not everything and (last := self._last) and _is_calm(last) and not await self._source.has_news():
            self._notes.save()  # which keeps up with what other processes share
            return replace(last, events=(), taken=time.time(), seconds=time.monotonic() - started)
        cluster = await self._source.poll(everything=everything)
        if self.timeline.is_another(cluster):
            self.timeline.start_clean(time.time())
            self._begin()
            cluster = await self._source.poll(everything=everything)
        if not cluster.failure:
            self._notes.write(_SYSTEM, (cluster.system, cluster.manager))
        elif known := self._notes.read(_SYSTEM, tuple[str, str]):
            cluster = replace(cluster, system=known[0], manager=known[1])
        history = self._history = self._history.after(cluster)
        diagnosis = diagnose(cluster, history, self.settings.checks, self.timeline.findings, self._address)
        now = time.time()
        events = self.timeline.record(cluster, history, diagnosis, now)
        self._last = Snapshot(
            settings=self.settings,
            cluster=cluster,
            history=history,
            diagnosis=diagnosis,
            open_findings=self.timeline.findings,
            events=events,
            waiting_for=self._barrier.waiting_for(cluster, history, diagnosis),
            taken=now,
            seconds=time.monotonic() - started,
        )
        return self._last


def _is_calm(snapshot: Snapshot) -> bool:
    """Whether its verdict would stand if nothing changed but the time."""
    has_fault = any(finding.check.severity is not Severity.INFO for finding in snapshot.open_findings)
    return snapshot.ready and not has_fault and not snapshot.events


def _address(settings: ClusterSettings) -> str:
    """As one would type it, without the password."""
    database = f"/{quote(settings.database, safe='')}" if settings.database else ""
    return f"{settings.scheme}://{quote(settings.user, safe='')}@{','.join(map(str, settings.seeds))}{database}"


class ReplayObserver(Observer):
    """A frame holds a poll with every part due, so each look reads everything."""

    def __init__(self, settings: ClusterSettings, recording: Recording, notes: Notes | None = None) -> None:
        self.replay = Replay(recording)
        super().__init__(settings, self.replay, notes)

    async def look(self, *, everything: bool = True) -> Snapshot:
        return replace(await super().look(everything=True), recorded=self.replay.frame.event or "a recording")


@asynccontextmanager
async def watching(settings: ClusterSettings, memory: Memory, *, keep: bool = True) -> AsyncIterator[Observer]:
    """A live cluster, for the length of one command. Without `keep`, what it finds is not remembered."""
    notes, network = await memory.notes(settings, keep=keep), Sockets(settings)
    try:
        yield Observer(settings, network, notes)
    finally:
        notes.close()
        await network.close()


async def look_twice(settings: ClusterSettings, network: Network, notes: Notes | None = None) -> Snapshot:
    try:
        observer = Observer(settings, network, notes)
        first = await observer.look(everything=True)
        if first.cluster.failure:
            return first
        await asyncio.sleep(PAUSE)
        return await observer.look(everything=True)
    finally:
        await network.close()


async def play(recording: Recording, settings: ClusterSettings, last: int) -> Snapshot:
    """Frames 0 to `last`, one poll each. Frame 0 alone answers two polls, as a live check makes."""
    observer = ReplayObserver(settings, recording)
    snapshot = await observer.look()
    for index in range(min(last, 1), last + 1):
        observer.replay.show(index)
        snapshot = await observer.look()
    return snapshot
