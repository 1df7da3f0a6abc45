"""Every recording as the snapshots that the exporter would publish."""

import asyncio
from dataclasses import replace
from functools import cache

from yaml import safe_load

from product import RECORDINGS
from shardwatch.polling.observer import ReplayObserver
from shardwatch.transports.recording_file import load

NAMES = list(safe_load((RECORDINGS / "expected.yml").read_text()))


@cache
def loaded(name):
    return load(RECORDINGS / f"{name}.json.gz")


def polls(name, frames):
    """A new exporter's snapshots of these frames."""

    async def play():
        observer = ReplayObserver(replace(loaded(name).viewpoint.settings(), name=name), loaded(name))
        snapshots = []
        for frame in frames:
            observer.replay.show(frame)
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
