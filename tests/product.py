"""The ways in which tests run shardwatch: as a command, as a server, or poll by poll."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import urllib.request
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from programs import eventually, running
from shardwatch.addresses import parse_address
from shardwatch.outputs.exposition import Exposition
from shardwatch.outputs.metrics import ClusterMetrics
from shardwatch.polling.observer import Observer, play
from shardwatch.settings import ClusterSettings, Password
from shardwatch.transports import format_1
from shardwatch.transports.recording import Recording
from shardwatch.transports.sockets import Sockets

ROOT = Path(__file__).parents[1]
RECORDINGS = ROOT / "tests/recordings"
COMMAND = [sys.executable, "-m", "shardwatch"]


def environment(password=None, **more):
    return os.environ | ({} if password is None else {"SHARDWATCH_PASSWORD": password}) | more


def shardwatch(*arguments, password=None, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, env=environment(password, **variables))


@dataclass
class Exporter:
    process: subprocess.Popen
    log: Path
    url: str

    def get(self, path, **request):
        with urllib.request.urlopen(urllib.request.Request(self.url + path, **request), timeout=30) as reply:
            return reply.read()

    def values(self, name, by="cluster_name", **labels):
        return values(self.get("/metrics"), name, by, **labels)


@contextlib.contextmanager
def serving(directory, *arguments, password=None, command="serve"):
    log = directory / "shardwatch.log"
    log.write_text("")
    words = [*COMMAND, command, *arguments, "--web.listen-address", "127.0.0.1:0"]
    with running(words, log, env=environment(password)) as process:
        eventually(lambda: "started" in log.read_text())
        yield Exporter(process, log, re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text())[0])


def samples(page):
    return [sample for family in text_string_to_metric_families(page.decode()) for sample in family.samples]


def values(page, name, by="cluster_name", **labels):
    """One metric's values by one of its labels, among the series that have these labels."""
    lines = b"".join(line for line in page.splitlines(True) if line.startswith(f"shardwatch_{name}".encode()))
    chosen = (s for s in samples(lines) if s.name == f"shardwatch_{name}" and labels.items() <= s.labels.items())
    return {sample.labels.get(by): sample.value for sample in chosen}


def page_of(snapshot):
    return Exposition([ClusterMetrics().render(snapshot)]).plain


def settings_for(standin, **changes):
    address = parse_address(standin.address)
    settings = ClusterSettings(
        "test", "postgres", address.endpoints, address.user, Password(standin.password), timeout=10
    )
    return replace(settings, **changes)


class Clock(Sockets):
    """Real sockets, on a clock that a test moves: each poll is five seconds after the last."""

    time = 0.0

    def now(self):
        return self.time


@contextlib.contextmanager
def watching(standin, **changes):
    """Yields a function that polls once, as `serve` does."""
    settings = settings_for(standin, **changes)
    network = Clock(settings)
    observer = Observer(settings, network)
    with asyncio.Runner() as runner:

        def poll(after=5, everything=False):
            network.time += after
            if standin.cluster:
                standin.cluster.advance(after)
            return runner.run(observer.look(everything=everything))

        poll.network = network
        try:
            yield poll
        finally:
            runner.run(network.close())


def as_recording(made):
    """Made-up clusters write format 1."""
    if isinstance(made, Recording):
        return made
    made = made.recording() if hasattr(made, "recording") else made
    return format_1.migrate(msgspec.convert(made, format_1.Recording) if isinstance(made, dict) else made)


def replayed(recording, frame=-1, **changes):
    """The snapshot at a frame of a recording, or of the frames that a made-up cluster has taken."""
    recording = as_recording(recording)
    settings = replace(recording.viewpoint.settings(), **changes)
    return asyncio.run(play(recording, settings, frame % len(recording.frames)))


def found(snapshot):
    return {finding.check.name for finding in snapshot.findings}


def finding(snapshot, name):
    [only] = [each for each in snapshot.findings if each.check.name == name]
    return only


def unknown(snapshot):
    return {check.name for check, _ in snapshot.diagnosis.unknown}
