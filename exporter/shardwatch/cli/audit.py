"""shardwatch audit"""

import asyncio
import contextlib
import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from shardwatch.audit.checkpoint import checkpoint_at
from shardwatch.audit.job import Job, Progress
from shardwatch.audit.report import lines, report
from shardwatch.cli import COULD_NOT_TELL
from shardwatch.cli.options import FILE, Target, format_option, target_options
from shardwatch.errors import UsageError
from shardwatch.outputs.terminal import printable
from shardwatch.text.wording import UNITS

_STATUS = {"ok": 0, "misplaced": 2, "incomplete": COULD_NOT_TELL}
_SECONDS_A_LINE = 10.0


@click.command("audit", short_help="Count rows exactly, and find the misplaced ones.")
@target_options
@click.option("--table", "tables", metavar="NAME", multiple=True, help="May be repeated.  [default: every sharded one]")
@format_option
@click.option("--resume", type=FILE, help="Save progress in this file, and go on from it if it exists.")
@click.option(
    "--page-rows",
    type=click.IntRange(1, 1_000_000),
    default=5000,
    show_default=True,
    help="Rows to count in one query; a fifth of it on vinyl.",
)
@click.option("--in-flight", type=click.IntRange(1, 16), default=2, show_default=True, help="Queries at once.")
def command(
    target: Target, tables: Sequence[str], form: str, resume: Path | None, page_rows: int, in_flight: int
) -> int:
    """Count a Picodata cluster's rows by replicaset and bucket, and find those that no lookup by key can reach.

    It needs READ on each table, and changes nothing. Exits 0 if every row is in place, 2 if rows are misplaced, and 3
    if it could not judge.

    \b
    Examples:
      shardwatch audit postgres://monitor@db1:4327
      shardwatch audit postgres://monitor@db1:4327 --table orders --resume orders.audit
    """
    settings = target.only_cluster()
    with checkpoint_at(resume) if resume else contextlib.nullcontext() as checkpoint:
        job = Job(settings, tables, page_rows, in_flight, checkpoint)
        try:
            with _bar() if sys.stderr.isatty() else contextlib.nullcontext(_plain()) as progress:
                result = report(settings.name, *asyncio.run(job.run(progress)))
        except UsageError as error:
            raise UsageError(printable(str(error))) from None  # it may hold names from the cluster
        width = shutil.get_terminal_size((100, 24)).columns
        click.echo(json.dumps(result, indent=2) if form == "json" else "\n".join(lines(result, width)))
    return _STATUS[result["verdict"]]


class _Pace:
    """The time to go, from this run's progress alone: what a checkpoint brought took no time."""

    def __init__(self) -> None:
        self._start: tuple[float, float] | None = None

    def describe(self, done: float, rows: int) -> str:
        began, done_at_first = self._start = self._start or (time.monotonic(), done)
        if done <= done_at_first:
            return f"{done:.0%}, {rows:,} rows"
        left = (time.monotonic() - began) * (1 - done) / (done - done_at_first)
        return f"{done:.0%}, {rows:,} rows, {UNITS['duration'](left)} to go"


def _plain() -> Progress:
    pace, due = _Pace(), time.monotonic() + _SECONDS_A_LINE

    def show(done: float, rows: int) -> None:
        nonlocal due
        words = pace.describe(done, rows)
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_A_LINE
            click.echo(f"counting: {words}", err=True)

    return show


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    pace, columns = _Pace(), ("Counting", progress.BarColumn(), "{task.description}")
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("connecting", total=1)
        yield lambda done, rows: bar.update(task, completed=done, description=pace.describe(done, rows))
