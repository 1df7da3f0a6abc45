"""A recording played as if it were a live cluster."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from shardwatch.memory import Notes
from shardwatch.polling.observer import ReplayObserver
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.transports.recording import Recording


class Playback(NamedTuple):
    recording: Recording
    pace: float | None = None  # seconds a frame, in a loop; None plays it once, in its own time
    opening_frame: int = 0  # the first time round, the frames before it take no time

    async def snapshots(self, settings: ClusterSettings, notes: Notes) -> AsyncIterator[Snapshot]:
        for opening_frame in itertools.chain([self.opening_frame], itertools.repeat(0)):
            notes.forget()
            observer = ReplayObserver(settings, self.recording, notes)
            observer.timeline.start_watching(time.time())
            await observer.look()
            for index, length in enumerate(self._lengths()):
                observer.replay.show(index)
                end = time.monotonic() + length
                snapshot = await observer.look()
                if index < opening_frame:
                    continue
                yield snapshot
                while (left := end - time.monotonic()) > settings.interval:
                    await asyncio.sleep(settings.interval)
                    yield await observer.look()
                await asyncio.sleep(left)

    def _lengths(self) -> list[float]:
        frames = self.recording.frames
        if self.pace and len(frames) > 1:
            return [self.pace] * len(frames)
        return [later.at - frame.at for frame, later in itertools.pairwise(frames)] + [math.inf]
