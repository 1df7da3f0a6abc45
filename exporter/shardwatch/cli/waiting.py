"""Polling until a gate says yes, with progress on standard error."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from shardwatch.gates.answers import Answer, unreadable
from shardwatch.memory import Memory
from shardwatch.outputs.terminal import printable
from shardwatch.polling.observer import watching
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot

SHORTEST_PAUSE = 1.0
_MOST_LINES = 10

Gate = Callable[[Snapshot], Answer]
Show = Callable[[Sequence[str]], None]


def ask(settings: ClusterSettings, state_dir: Path, gate: Gate, timeout: float, *, keep: bool) -> Answer:
    """The gate's yes, or its last answer at the timeout. With no timeout, its answer after two polls."""
    progress = _silent if not timeout else _live if sys.stderr.isatty() else _plain
    with Memory(state_dir) as memory, progress(timeout) as show:
        return asyncio.run(_poll(settings, memory, gate, timeout, show, keep))


async def _poll(
    settings: ClusterSettings, memory: Memory, gate: Gate, timeout: float, show: Show, keep: bool
) -> Answer:
    answer = Answer((unreadable("No poll ended in that time."),))
    async with watching(settings, memory, keep=keep) as observer:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout or None):
                while True:
                    snapshot = await observer.look(everything=True)
                    failure, compared = snapshot.cluster.failure, snapshot.history.previous is not None
                    answer = _unreadable(snapshot) if failure else gate(snapshot)
                    hopeless = failure and (not timeout or (failure.final and not settings.password.file))
                    if hopeless or (compared and (not timeout or answer.verdict == "yes")):
                        break
                    if answer.verdict == "yes":
                        answer = Answer((unreadable("All is well, and a second poll has yet to confirm it."),))
                    show(lines(answer))
                    # Every poll reads everything, so a large cluster gets a longer rest.
                    await asyncio.sleep(min(max(SHORTEST_PAUSE, 4 * snapshot.seconds), settings.interval))
    return answer


def _unreadable(snapshot: Snapshot) -> Answer:
    return Answer.of(unreadable(finding.headline, finding.fix) for finding in snapshot.diagnosis.blocking)


def lines(answer: Answer) -> list[str]:
    shown = [printable(obstacle.why) for obstacle in answer.obstacles[:_MOST_LINES]]
    more = len(answer.obstacles) - len(shown)
    return [*shown, f"And {more} more."] if more else shown


@contextlib.contextmanager
def _silent(_: float) -> Iterator[Show]:
    yield lambda obstacles: None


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
