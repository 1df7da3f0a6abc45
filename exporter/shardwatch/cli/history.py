"""shardwatch history"""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from shardwatch.cli.options import Duration, Target, format_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.memory import Event, Memory
from shardwatch.memory.events import iso_time
from shardwatch.memory.folder import DATABASE_FILE
from shardwatch.memory.store import MOST_EVENTS_READ
from shardwatch.outputs.terminal import paint, printable


@click.command("history", short_help="Print what has happened: findings, restarts, failovers.")
@target_options
@click.option("--since", type=Duration(), help="How far back to go, such as 2h.  [default: all that is kept]")
@format_option
@state_option
def command(target: Target, since: float | None, form: str, state_dir: Path) -> None:
    """Print the remembered events of every cluster, or of one, oldest first. It touches no database.

    \b
    Examples:
      shardwatch history --since 2h
      shardwatch history --cluster.name orders --format json
    """
    events = []
    if _has_memory(state_dir):
        with Memory(state_dir) as memory:
            events = asyncio.run(_read(memory, target, 0.0 if since is None else time.time() - since))
            if memory.problem:
                raise UsageError(memory.problem)
    if form == "json":
        click.echo(json.dumps({"events": [event.as_json() for event in events]}, indent=2))
    else:
        click.echo("\n".join(_lines(events)) or f"{state_dir} holds no such events.")
    if len(events) == MOST_EVENTS_READ:
        click.echo(f"These are only the latest {MOST_EVENTS_READ:,} events. Choose one cluster to see more.", err=True)


def _has_memory(folder: Path) -> bool:
    """Reading must not create a folder, which would then belong to the wrong user."""
    try:
        return (folder / DATABASE_FILE).exists()
    except OSError as error:
        raise UsageError(f"cannot read the state folder {folder}: {error.strerror}") from None


async def _read(memory: Memory, target: Target, since: float) -> list[Event]:
    if not target.names_clusters:
        return await memory.events(target.cluster_name, since)
    events = [event for settings in target.clusters() for event in await memory.events(settings, since)]
    return sorted(events, key=lambda event: event.time)[-MOST_EVENTS_READ:]


def _lines(events: Sequence[Event]) -> Iterator[str]:
    width = max((len(printable(event.cluster)) for event in events), default=0)
    for event in events:
        what = f"{event.kind} {event.check} ({event.severity})" if event.check else event.kind
        if event.kind in ("opened", "resolved"):
            what = paint(what, event.severity if event.kind == "opened" else "ok")
        yield f"{iso_time(event.time)}  {printable(event.cluster):{width}}  {what}: {printable(event.message)}"
