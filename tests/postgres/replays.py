"""Recordings of real PostgreSQL clusters, to be played as they are or with some replies changed."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.checks import Severity
from shardwatch.polling.observer import ReplayObserver
from shardwatch.transports.recording import Error, Recording
from shardwatch.transports.recording_file import load
from shardwatch.transports.replay import Replay

RECORDINGS = Path(__file__).parents[1] / "recordings"


def recorded(name, *frames):
    """The recording, or copies of the given frames, 5 seconds apart."""
    recording = load(RECORDINGS / f"{name}.json.gz")
    if frames:
        recording.frames = [msgspec.structs.replace(recording.frames[f], at=5.0 * i) for i, f in enumerate(frames)]
    return msgspec.json.decode(msgspec.json.encode(recording), type=Recording)


def server(recording, frame, name):
    return next(each for each in recording.frames[frame].servers if each.name == name)


def change(instance, request, where=None, **cells):
    """Sets cells in the rows of a reply that have the values in `where`."""
    rows = [row for row in instance.replies[request.key] if all(row[c] == v for c, v in (where or {}).items())]
    assert rows
    for row in rows:
        row.update(cells)


def reply(instance, request, *rows):
    """Replaces a reply with rows of Python values."""

    def cell(value):
        return None if value is None else "ft"[value] if isinstance(value, bool) else str(value)

    instance.errors.pop(request.key, None)
    instance.replies[request.key] = [{name: cell(value) for name, value in row.items()} for row in rows]


def silence(recording, frame, *names, kind="port_closed", message="connection refused"):
    for name in names:
        server(recording, frame, name).error = Error(kind, message)


async def last_look(recording, *ports, notes=None, **settings):
    """What is known after the final frame, starting from these ports if any are given. One frame is polled twice."""
    settings |= {"seeds": tuple(Endpoint("127.0.0.1", port) for port in ports)} if ports else {}
    observer = ReplayObserver(replace(recording.viewpoint.settings(), **settings), recording, notes)
    for frame in range(len(recording.frames)) if len(recording.frames) > 1 else (0, 0):
        observer.replay.show(frame)
        snapshot = await observer.look()
    return snapshot


def found(snapshot):
    """The open findings above info, each with the narrowest name in its subject."""
    return {
        (f.check.name, f.subject.instance_name or f.subject.replicaset or f.subject.tier)
        for f in snapshot.findings
        if f.check.severity is not Severity.INFO
    }


def finding(snapshot, name):
    (only,) = (each for each in snapshot.findings if each.check.name == name)
    return only


class Counting(Replay):
    """Counts requests by name, and remembers which connections are to be kept."""

    def __init__(self, recording):
        super().__init__(recording)
        self.asked = Counter()
        self.retained = set()

    async def ask(self, at, request):
        self.asked[request.name] += 1
        return await super().ask(at, request)

    async def retain(self, endpoints):
        self.retained = {at.port for at in endpoints}
