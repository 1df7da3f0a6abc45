"""Recordings of real PostgreSQL clusters, to be played as they are or with some replies changed."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.checks import Severity
from shardwatch.polling.observer import play
from shardwatch.recording import Recording, load
from shardwatch.transports.replay import Replay, replay_settings

RECORDINGS = Path(__file__).parents[1] / "recordings"


def recorded(name, *frames):
    """The recording, or copies of the given frames, 5 seconds apart."""
    recording = load(RECORDINGS / f"{name}.json.gz")
    if frames:
        recording.frames = [msgspec.structs.replace(recording.frames[f], at=5.0 * i) for i, f in enumerate(frames)]
    return msgspec.json.decode(msgspec.json.encode(recording), type=Recording)


def server(recording, frame, name):
    return next(instance for instance in recording.frames[frame].instances if instance.name == name)


def change(instance, query, where=None, **cells):
    """Sets cells in the rows of a reply that have the values in `where`."""
    answer = instance.sql[query]
    names = [name for name, _ in answer["columns"]]
    rows = [row for row in answer["rows"] if all(row[names.index(c)] == v for c, v in (where or {}).items())]
    assert rows
    for row in rows:
        for column, value in cells.items():
            row[names.index(column)] = value


def silence(recording, frame, *names, why="refused"):
    for name in names:
        server(recording, frame, name).sql = {"no_answer": why}


async def last_look(recording, *ports, **settings):
    """What is known after the final frame, starting from these ports if any are given."""
    settings |= {"seeds": tuple(Endpoint("127.0.0.1", port) for port in ports)} if ports else {}
    return await play(recording, replace(replay_settings(recording), **settings), len(recording.frames) - 1)


def found(snapshot):
    """The findings above info, each with the narrowest name in its subject."""
    return {
        (f.check.name, f.subject.instance_name or f.subject.replicaset or f.subject.tier)
        for f in snapshot.diagnosis.findings
        if f.check.severity is not Severity.INFO
    }


class Counting(Replay):
    """Counts queries, and remembers which connections are to be kept."""

    def __init__(self, recording):
        super().__init__(recording)
        self.asked = Counter()
        self.retained = set()

    async def sql(self, at, query, params=(), *, slow=False):
        self.asked[query] += 1
        return await super().sql(at, query, params, slow=slow)

    async def retain(self, endpoints):
        self.retained = {at.port for at in endpoints}
