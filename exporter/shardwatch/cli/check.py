"""shardwatch check"""

import asyncio
import contextlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from shardwatch.cli import COULD_NOT_TELL
from shardwatch.cli.options import Target, format_option, recording_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.memory import Memory
from shardwatch.outputs.report import report, verdict
from shardwatch.outputs.terminal import show
from shardwatch.polling.observer import look_twice, play
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.transports import recording_file
from shardwatch.transports.sockets import Sockets

_STATUS = {"ok": 0, "warning": 1, "critical": 2, "unreachable": COULD_NOT_TELL}
_MOST_CLUSTERS_AT_ONCE = 32


@click.command("check", short_help="Look once, and print the distribution and the findings.")
@target_options
@format_option
@state_option
@recording_option
@click.option("--frame", type=click.IntRange(0), help="The frame of the recording to report.  [default: the last]")
def command(target: Target, form: str, state_dir: Path, recording: Path | None, frame: int | None) -> int:
    """Poll twice, and print how the data is spread, what is wrong and what to do.

    Exits 0 if nothing is above info, 1 on a warning, 2 on a critical finding, and 3 if it could not tell.

    \b
    Examples:
      shardwatch check postgres://monitor@db1:4327
      shardwatch check --config.file shardwatch.yml --format json
      shardwatch check --recording bug.json.gz
    """
    if recording:
        loaded = recording_file.load(recording)
        last = len(loaded.frames) - 1
        if frame is not None and frame > last:
            raise UsageError(f"{recording} has frames 0 to {last}")
        snapshots = [asyncio.run(play(loaded, target.recorded_cluster(loaded), last if frame is None else frame))]
    elif frame is not None:
        raise UsageError("--frame needs --recording")
    else:
        clusters = target.clusters()
        with Memory(state_dir) as memory:
            snapshots = asyncio.run(_look_at_all(clusters, memory))
        if memory.problem:
            click.echo(f"shardwatch: {memory.problem}", err=True)
    if form == "json":
        click.echo(json.dumps(report(snapshots), indent=2))
    else:
        show(report(snapshots), shutil.get_terminal_size((100, 24)).columns)
    return max(_STATUS[verdict(snapshot)] for snapshot in snapshots)


async def _look_at_all(clusters: Sequence[ClusterSettings], memory: Memory) -> list[Snapshot]:
    # All at once, the logins of a large fleet would miss their deadlines for want of our own CPU.
    room = asyncio.Semaphore(_MOST_CLUSTERS_AT_ONCE)

    async def look(settings: ClusterSettings) -> Snapshot:
        async with room:
            with contextlib.closing(await memory.notes(settings)) as notes:
                return await look_twice(settings, Sockets(settings), notes)

    return await asyncio.gather(*map(look, clusters))
