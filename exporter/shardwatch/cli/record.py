"""shardwatch record"""

import asyncio
import contextlib
import gzip
import signal
from pathlib import Path

import click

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
from shardwatch.transports.recorder import Recorder
from shardwatch.transports.recording import Viewpoint
from shardwatch.transports.recording_file import Writer, limit_in_words
from shardwatch.transports.sockets import Sockets
from shardwatch.whole_file import whole_file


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
        summary = asyncio.run(_record(settings, memory, duration, Writer(packed, Viewpoint.of(settings))))
    click.echo(printable(f"Wrote {output}: {summary}"))


async def _record(settings: ClusterSettings, memory: Memory, duration: float | None, writer: Writer) -> str:
    stop, recorder = asyncio.Event(), Recorder(Sockets(settings))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # Refused logins are all that it takes from the memory, since a replay will have none.
    registry.guard_logins(settings, recorder, await memory.notes(settings, keep=False))
    observer, began, system = Observer(settings, recorder), recorder.now(), ""
    try:
        while True:
            cluster = (await observer.look(everything=True)).cluster
            if not writer.add(recorder.frame()):
                if not writer.frames:
                    raise UsageError(f"one poll of this cluster would take over {limit_in_words()}")
                note = f" It ended early, or it would take over {limit_in_words()}."
                break
            system = cluster.system or system
            note = f" The cluster could not be read ({cluster.failure.detail})." if cluster.failure else ""
            left = began + (duration or 0) - recorder.now()
            if left <= 0 and (writer.frames > 1 or cluster.failure):
                break
            if await _is_set_within(stop, min(settings.interval, max(left, PAUSE))):
                break
    finally:
        await recorder.close()
    writer.finish(system, recorder.began or began, f"Recorded by shardwatch {__version__}.")
    polls = f"{writer.frames} poll{'s' * (writer.frames != 1)}"
    return f"{polls} over {UNITS['duration'](recorder.now() - began)}.{note}"


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
