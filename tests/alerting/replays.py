"""Every recording as the snapshots that the exporter would publish."""

import asyncio
from dataclasses import replace
from functools import cache

from yaml import safe_load

from product import RECORDINGS
from shardwatch import recording
from shardwatch.polling.observer import Observer
from shardwatch.transports.replay import Replay, replay_settings

NAMES = list(safe_load((RECORDINGS / "expected.yml").read_text()))


@cache
def loaded(name):
    return recording.load(RECORDINGS / f"{name}.json.gz")


def polls(name, frames):
    """A new exporter's snapshots of these frames."""

    async def play():
        replay = Replay(loaded(name))
        observer = Observer(replace(replay_settings(loaded(name)), name=name), replay)
        snapshots = []
        for frame in frames:
            replay.show(frame)
            snapshots.append(await observer.look())
        return snapshots

    return asyncio.run(play())


@cache
def story(name):
    """A snapshot of each frame."""
    return polls(name, [0, *range(len(loaded(name).frames))])[1:]


def every_frame():
    """Each as a cluster of its own."""
    for name in NAMES:
        for index, snapshot in enumerate(story(name)):
            yield replace(snapshot, settings=replace(snapshot.settings, name=f"{name}/{index}"))
