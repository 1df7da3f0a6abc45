"""One cluster, poll after poll: from its replies to a judged snapshot."""

import asyncio
import time

from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.checks.readiness import Barrier
from shardwatch.recording import Recording
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.systems.detection import AnySystem
from shardwatch.transports import Network
from shardwatch.transports.replay import Replay

PAUSE = 2.0  # between the two polls of a single look, for rates and progress to show


class Observer:
    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self.settings = settings
        self.network = network
        self._replay = network if isinstance(network, Replay) else None
        self._source = AnySystem(
            settings, network, self._replay.recording.system if self._replay and network.recorded else None
        )
        self._history = History()
        self._barrier = Barrier()

    async def look(self, *, everything: bool = False) -> Snapshot:
        started = time.monotonic()
        cluster = await self._source.poll(everything=everything or self._replay is not None)
        history = self._history
        history.advance(cluster)
        diagnosis = diagnose(cluster, history, self.settings.checks)
        return Snapshot(
            settings=self.settings,
            cluster=cluster,
            diagnosis=diagnosis,
            waiting_for=self._barrier.waiting_for(cluster, history, diagnosis),
            trends=history.trends(cluster),
            taken=time.time(),
            seconds=time.monotonic() - started,
            recorded=(self._replay.frame.event or "a recording") if self._replay else "",
        )


async def look_twice(settings: ClusterSettings, network: Network) -> Snapshot:
    try:
        observer = Observer(settings, network)
        first = await observer.look(everything=True)
        if first.cluster.failure:
            return first
        await asyncio.sleep(PAUSE)
        return await observer.look(everything=True)
    finally:
        await network.close()


async def play(recording: Recording, settings: ClusterSettings, last: int) -> Snapshot:
    """Frames 0 to `last`, one poll each. Frame 0 alone answers two polls, as a live check makes."""
    replay = Replay(recording)
    observer = Observer(settings, replay)
    snapshot = await observer.look()
    for index in range(min(last, 1), last + 1):
        replay.show(index)
        snapshot = await observer.look()
    return snapshot
