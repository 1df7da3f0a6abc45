"""shardwatch record"""

import asyncio
import contextlib
import gzip
import signal
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from shardwatch import __version__
from shardwatch.cli.options import FILE, Duration, Target, target_options
from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.memory import Memory
from shardwatch.outputs.terminal import printable
from shardwatch.polling.observer import PAUSE, Observer
from shardwatch.settings import ClusterSettings
from shardwatch.systems import registry
from shardwatch.text.wording import UNITS
from shardwatch.transports import recording
from shardwatch.transports.recorder import Recorder
from shardwatch.transports.recording_file import MAX_BYTES
from shardwatch.transports.sockets import Sockets
from shardwatch.whole_file import whole_file

_ROOM_FOR_THE_END = 1000  # bytes


@click.command("record", short_help="Save what the cluster answers, for a bug report or a replay.")
@target_options
@state_option
@click.option("-o", "--output", type=FILE, required=True, help="The file to write, such as bug.json.gz.")
@click.option("--duration", type=Duration(), help="Keep polling for this long.  [default: two polls]")
def command(target: Target, state_dir: Path, output: Path, duration: float | None) -> None:
    """Poll, and save every answer and failure. `check --recording` reads the file to the same findings.

    The file holds names, addresses and counts, and no password, token or row. Ctrl-C ends the recording early and
    keeps the polls made so far.

    \b
    Examples:
      shardwatch record postgres://monitor@db1:4327 -o bug.json.gz
      shardwatch record postgres://monitor@db1:4327 -o failover.json.gz --duration 2m
    """
    settings = target.only_cluster()
    with (
        Memory(state_dir) as memory,
        whole_file(output) as file,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed,
    ):
        summary = asyncio.run(_record(settings, memory, duration, packed))
    click.echo(printable(f"Wrote {output}: {summary}"))


def _pieces(frame: recording.Frame) -> Iterator[bytes]:
    """Its JSON, one server at a time: a large cluster's is hundreds of megabytes."""
    yield b'{"at":%s,"servers":[' % msgspec.json.encode(frame.at)
    for place, server in enumerate(frame.servers):
        yield (b"," if place else b"") + msgspec.json.encode(server)
    yield b"]}"


async def _record(settings: ClusterSettings, memory: Memory, duration: float | None, file: gzip.GzipFile) -> str:
    """Frames go to the file as they come, so that memory does not grow with the duration."""
    stop, recorder = asyncio.Event(), Recorder(Sockets(settings))
    # Refused logins are all that it takes from the memory, since a replay will have none.
    registry.guard_logins(settings, recorder, await memory.notes(settings, keep=False))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    observer, began, polls, system, note = Observer(settings, recorder), recorder.now(), 0, "", ""
    head = {"format": recording.FORMAT, "viewpoint": recording.Viewpoint.of(settings)}
    file.write(msgspec.json.encode(head)[:-1] + b',"frames":[')
    try:
        while not stop.is_set():
            cluster = (await observer.look(everything=True)).cluster
            frame = recorder.frame()
            if file.tell() + sum(map(len, _pieces(frame))) + _ROOM_FOR_THE_END > MAX_BYTES:
                limit = f"{MAX_BYTES >> 20} MiB, the limit for a recording"
                if not polls:
                    raise UsageError(f"one poll of this cluster is over {limit}")
                note = f" It ended early at {limit}."
                break
            file.write(b"," if polls else b"")
            file.writelines(_pieces(frame))
            del frame  # or it would be kept through the next poll
            polls, system = polls + 1, cluster.system or system
            note = f" The cluster could not be read ({cluster.failure.detail})." if cluster.failure else ""
            left = began + (duration or 0) - recorder.now()
            if left <= 0 and (polls > 1 or cluster.failure):
                break
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), max(min(settings.interval, left), min(settings.interval, PAUSE)))
    finally:
        await recorder.close()
    end = {"system": system, "began": recorder.began or began, "story": f"Recorded by shardwatch {__version__}."}
    file.write(b"]," + msgspec.json.encode(end)[1:])
    return f"{polls} poll{'s' * (polls != 1)} over {UNITS['duration'](recorder.now() - began)}.{note}"
