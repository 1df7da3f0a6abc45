"""One cluster's clock: poll, publish, sleep."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from shardwatch.outputs.metrics import ClusterMetrics, Section
from shardwatch.polling.logs import log, log_changes
from shardwatch.polling.observer import Observer
from shardwatch.recording import Recording
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.transports.replay import Replay
from shardwatch.transports.sockets import Sockets


@dataclass(frozen=True, eq=False)
class Published:
    snapshot: Snapshot
    sections: Mapping[str, Section]
    expires: float  # on the monotonic clock; after that it is too old to serve


class Playback(NamedTuple):
    recording: Recording
    pace: float | None = None  # seconds a frame, in a loop; None plays it once, in its own time


class Poller:
    def __init__(self, settings: ClusterSettings, playback: Playback | None = None) -> None:
        self.settings = settings
        self.latest: Published | None = None
        self.restarts = 0
        self._playback = playback
        # It outlives a crash, and so does its memory of refused logins.
        self.network = Sockets(settings)

    async def run(self) -> None:
        try:
            while True:
                try:
                    await self._publish(self._play(self._playback) if self._playback else self._watch())
                except Exception:
                    self.restarts += 1
                    self.latest = None
                    log.exception("the poller crashed, and starts again", cluster=self.settings.name)
                    await asyncio.sleep(self.settings.interval)
        finally:
            await self.network.close()

    async def _publish(self, snapshots: AsyncIterator[Snapshot]) -> None:
        metrics, settings = ClusterMetrics(), self.settings
        lifetime = 3 * settings.interval + 2 * settings.sizes_timeout
        async for snapshot in snapshots:
            log_changes(self.latest.snapshot if self.latest else None, snapshot)
            self.latest = Published(snapshot, metrics.render(snapshot), time.monotonic() + lifetime)

    async def _watch(self) -> AsyncIterator[Snapshot]:
        observer, interval = Observer(self.settings, self.network), self.settings.interval
        while True:
            began = time.monotonic()
            yield await observer.look()
            # A poll that overruns still leaves the database a pause.
            await asyncio.sleep(max(began + interval - time.monotonic(), interval / 10))

    async def _play(self, playback: Playback) -> AsyncIterator[Snapshot]:
        frames = playback.recording.frames
        lengths = [later.at - frame.at for frame, later in itertools.pairwise(frames)] + [float("inf")]
        while True:
            replay = Replay(playback.recording)
            observer = Observer(self.settings, replay)
            await observer.look()
            for index, length in enumerate(lengths):
                replay.show(index)
                end = time.monotonic() + (playback.pace or length)
                yield await observer.look()
                while (left := end - time.monotonic()) > self.settings.interval:
                    await asyncio.sleep(self.settings.interval)
                    yield await observer.look()
                await asyncio.sleep(left)
