"""shardwatch repair"""

import contextlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from shardwatch.cli import COULD_NOT_TELL, jobs
from shardwatch.cli.options import FILE, Target, format_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.jobs.audit.job import Audit, Progress
from shardwatch.jobs.audit.planner import Planner, Selection
from shardwatch.jobs.audit.report import report as audit_report
from shardwatch.jobs.connections import Connections
from shardwatch.jobs.repair.job import repair
from shardwatch.jobs.repair.journal import journal_at
from shardwatch.jobs.repair.ledger import Ledger
from shardwatch.jobs.repair.report import json_lines, report, text_lines
from shardwatch.systems.tarantool.moving_rows import Keep

_KEEP: Mapping[str, Keep] = {"keep-owner": "owner", "keep-misplaced": "misplaced"}
_SOME_REMAIN = 2


@click.command("repair", short_help="Move misplaced rows to the replicaset that owns their bucket.")
@target_options
@jobs.user_option
@jobs.table_option
@jobs.tier_option
@format_option
@state_option
@click.option("--apply", is_flag=True, help="Move the rows. Without it, nothing is changed.")
@click.option("--journal", type=FILE, help="Save each row in this file before it is moved. Needed with --apply.")
@click.option("--twins", type=click.Choice(list(_KEEP)), help="Which copy to keep where two rows of one key differ.")
@click.option("--in-flight", type=click.IntRange(1, 16), default=3, show_default=True, help="Batches at once.")
def command(
    target: Target,
    user: str | None,
    tables: Sequence[str],
    tier: str | None,
    form: str,
    state_dir: Path,
    apply: bool,
    journal: Path | None,
    twins: str | None,
    in_flight: int,
) -> int:
    """Bring the misplaced rows of a live Picodata or vshard cluster home, byte for byte. It takes admin's login.

    By default it is a dry run. If it is stopped, run it again. Exits 0 if no misplaced row remains, 2 if some do, and
    3 if it refused or was stopped.

    \b
    Examples:
      shardwatch repair postgres://admin@db1:4327
      shardwatch repair postgres://admin@db1:4327 --apply --journal repair.journal
    """
    if apply != bool(journal):
        raise UsageError("--apply and --journal FILE go together: the journal is what lets a row be put back")
    settings, chosen = jobs.cluster_as(user, target), Selection(tables, tier)
    with journal_at(journal) if journal else contextlib.nullcontext() as opened, tempfile.TemporaryFile() as spool:
        ledger, keep = Ledger(spool), _KEEP.get(twins or "", "")

        async def job(planner: Planner, connections: Connections, progress: Progress) -> Audit:
            return await repair(settings.name, planner, connections, ledger, keep, opened, progress)

        audit = jobs.run("repair", job, settings, chosen, in_flight, state_dir)
        again = jobs.repair_command(target, settings, settings.user, chosen, *([f"--twins={twins}"] if twins else []))
        result = report(ledger, audit_report(settings.name, audit, again), applied=apply)
        width = shutil.get_terminal_size((100, 24)).columns
        as_text = text_lines(result, ledger.listed(), f"{again} --apply --journal repair.journal", width)
        for line in json_lines(result, ledger.listed()) if form == "json" else as_text:
            click.echo(line)
    if result["remaining_rows"]:
        return _SOME_REMAIN
    return COULD_NOT_TELL if result["audit"]["not_counted"] else 0
