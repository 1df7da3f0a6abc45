"""shardwatch wait"""

import asyncio
import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import click

from shardwatch.cli import COULD_NOT_TELL
from shardwatch.cli.options import Duration, Target, target_options
from shardwatch.outputs.terminal import printable
from shardwatch.polling.observer import Observer
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot
from shardwatch.text.wording import UNITS
from shardwatch.transports.sockets import Sockets

TIMED_OUT = 1
SHORTEST_PAUSE = 1.0
_MOST_LINES = 10

Show = Callable[[Sequence[str]], None]


@click.command("wait", short_help="Block until it is safe to load data.")
@target_options
@click.option("--timeout", type=Duration(), default="2m", show_default=True, help="When to give up.")
def command(target: Target, timeout: float) -> int:
    """Block until every instance is up, buckets are in place, and every router knows where they are.

    A load that starts sooner can put rows where no lookup finds them. It may be run before the cluster or its user
    exists. Exits 0 when ready, 1 at the timeout, and 3 if the cluster could not be read.

    \b
    Example:
      shardwatch wait postgres://monitor@db1:4327 --timeout 5m && ./load-data
    """
    settings, began = target.only_cluster(), time.monotonic()
    with (_live if sys.stderr.isatty() else _plain)(timeout) as show:
        last = asyncio.run(_wait(settings, timeout, show))
    name, waited = printable(settings.name), UNITS["duration"](time.monotonic() - began)
    if last and last.ready:
        click.echo(f"{name} is ready to load data, after {waited}.")
        return 0
    why = " ".join(_obstacles(last)) if last else "No poll ended in that time."
    fix = f" {last.diagnosis.findings[0].fix}" if last and last.cluster.failure else ""
    click.echo(f"{name} is not ready after {waited}. {why}{fix}", err=True)
    return TIMED_OUT if last and not last.cluster.failure else COULD_NOT_TELL


async def _wait(settings: ClusterSettings, timeout: float, show: Show) -> Snapshot | None:
    last = None
    network = Sockets(settings)
    observer = Observer(settings, network)
    try:
        async with asyncio.timeout(timeout):
            while not (last := await observer.look(everything=True)).ready:
                if last.cluster.failure and last.cluster.failure.final and not settings.password.file:
                    break
                show(_obstacles(last))
                # Every poll reads everything, so a large cluster gets a longer rest.
                await asyncio.sleep(min(max(SHORTEST_PAUSE, 4 * last.seconds), settings.interval))
    except TimeoutError:
        pass
    finally:
        await network.close()
    return last


def _obstacles(snapshot: Snapshot) -> list[str]:
    lines = [printable(line) for line in snapshot.waiting_for[:_MOST_LINES]]
    more = len(snapshot.waiting_for) - len(lines)
    return [*lines, f"And {more} more."] if more else lines


@contextlib.contextmanager
def _plain(timeout: float) -> Iterator[Show]:
    """A line for each obstacle when it first appears."""
    shown: Sequence[str] = ()

    def show(obstacles: Sequence[str]) -> None:
        nonlocal shown
        for line in obstacles:
            if line not in shown:
                click.echo(f"waiting: {line}", err=True)
        shown = obstacles

    yield show


@contextlib.contextmanager
def _live(timeout: float) -> Iterator[Show]:
    from rich.console import Console
    from rich.text import Text

    began = time.monotonic()
    with Console(stderr=True).status("Connecting") as status:

        def show(obstacles: Sequence[str]) -> None:
            heading = f"Waiting, {time.monotonic() - began:.0f} of {timeout:.0f} s"
            status.update(Text("\n".join([heading, *(f"- {line}" for line in obstacles)])))

        yield show
