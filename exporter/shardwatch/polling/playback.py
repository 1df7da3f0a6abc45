"""A recording played as if it were a live cluster."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from shardwatch.polling.observer import Observer
from shardwatch.recording import Recording
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.transports.replay import Replay


class Playback(NamedTuple):
    recording: Recording
    pace: float | None = None  # seconds a frame, in a loop; None plays it once, in its own time
    opening_frame: int = 0  # the frames before it are played at once

    async def snapshots(self, settings: ClusterSettings) -> AsyncIterator[Snapshot]:
        frames = self.recording.frames
        lengths = [later.at - frame.at for frame, later in itertools.pairwise(frames)] + [math.inf]
        for opening_frame in itertools.chain([self.opening_frame], itertools.repeat(0)):
            replay = Replay(self.recording)
            observer = Observer(settings, replay)
            await observer.look()
            for index, length in enumerate(lengths):
                replay.show(index)
                end = time.monotonic() + (self.pace or length)
                snapshot = await observer.look()
                if index < opening_frame:
                    continue
                yield snapshot
                while (left := end - time.monotonic()) > settings.interval:
                    await asyncio.sleep(settings.interval)
                    yield await observer.look()
                await asyncio.sleep(left)
