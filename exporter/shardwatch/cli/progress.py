"""How far a long job has come: a bar on a terminal, and elsewhere a line now and then."""

import contextlib
import sys
import time
from collections.abc import Iterator

import click

from shardwatch.jobs.audit.job import Progress
from shardwatch.text.wording import UNITS

_SECONDS_A_LINE = 10.0


def shown_progress() -> contextlib.AbstractContextManager[Progress]:
    return _bar() if sys.stderr.isatty() else contextlib.nullcontext(_lines())


class _Pace:
    """The time to go, from this run's progress alone: what a checkpoint brought took no time."""

    def __init__(self) -> None:
        self._doing = ""
        self._began = self._done_at_first = self._done = 0.0

    def describe(self, doing: str, done: float, rows: int) -> str:
        if doing != self._doing or done < self._done:
            self._doing, self._began, self._done_at_first = doing, time.monotonic(), done
        self._done = done
        if done <= self._done_at_first:
            return f"{done:.0%}, {rows:,} rows"
        left = (time.monotonic() - self._began) * (1 - done) / (done - self._done_at_first)
        return f"{done:.0%}, {rows:,} rows, {UNITS['duration'](left)} to go"


def _lines() -> Progress:
    pace, due = _Pace(), time.monotonic() + _SECONDS_A_LINE

    def show(doing: str, done: float, rows: int) -> None:
        nonlocal due
        words = pace.describe(doing, done, rows)
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_A_LINE
            with contextlib.suppress(OSError):  # a closed log must not stop the job
                click.echo(f"{doing}: {words}", err=True)

    return show


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    pace, columns = _Pace(), ("{task.fields[doing]}", progress.BarColumn(), "{task.description}")
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1, doing="Connecting")

        def show(doing: str, done: float, rows: int) -> None:
            bar.update(task, completed=done, description=pace.describe(doing, done, rows), doing=doing.capitalize())

        yield show
