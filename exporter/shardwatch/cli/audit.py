"""shardwatch audit"""

import contextlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from shardwatch.cli import COULD_NOT_TELL, jobs
from shardwatch.cli.options import FILE, Target, format_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.jobs.audit.checkpoint import checkpoint_at
from shardwatch.jobs.audit.job import Audit, Progress, audit
from shardwatch.jobs.audit.planner import Planner, Selection
from shardwatch.jobs.audit.report import report
from shardwatch.jobs.audit.text import lines
from shardwatch.jobs.connections import Connections

_STATUS = {"ok": 0, "misplaced": 2, "inconsistent": 2, "incomplete": COULD_NOT_TELL}


@click.command("audit", short_help="Count rows exactly, and find the misplaced ones.")
@target_options
@jobs.user_option
@jobs.table_option
@jobs.tier_option
@format_option
@state_option
@click.option("--resume", type=FILE, help="Save progress in this file, and go on from it if it exists.")
@click.option(
    "--page-rows",
    type=click.IntRange(1, 1_000_000),
    help="Rows to count in one query; a fifth of it on vinyl.  [default: what suits the system]",
)
@click.option("--in-flight", type=click.IntRange(1, 16), default=2, show_default=True, help="Pages at once.")
def command(
    target: Target,
    user: str | None,
    tables: Sequence[str],
    tier: str | None,
    form: str,
    state_dir: Path,
    resume: Path | None,
    page_rows: int | None,
    in_flight: int,
) -> int:
    """Count every row, and find those that no lookup by key can reach, keys that exist twice and copies that differ.

    It needs the right to read the tables, and changes nothing. Exits 0 if all is well, 2 if something is wrong, and 3
    if it could not judge.

    \b
    Examples:
      shardwatch audit postgres://monitor@db1:4327
      shardwatch audit tarantool://admin@router1:3301 --table orders --resume orders.audit
    """
    settings, chosen = jobs.cluster_as(user, target), Selection(tables, tier)
    with checkpoint_at(resume) if resume else contextlib.nullcontext() as checkpoint:

        async def job(planner: Planner, connections: Connections, progress: Progress) -> Audit:
            return await audit(
                planner, await planner.first_plan(), connections.workers, progress, page_rows, checkpoint
            )

        audited = jobs.run("audit", job, settings, chosen, in_flight, state_dir)
        result = report(settings.name, audited, jobs.repair_command(target, settings, "admin", chosen))
        width = shutil.get_terminal_size((100, 24)).columns
        click.echo(json.dumps(result, indent=2) if form == "json" else "\n".join(lines(result, width)))
    return _STATUS[result["verdict"]]
