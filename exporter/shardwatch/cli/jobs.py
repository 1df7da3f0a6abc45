"""What `audit` and `repair` share: their options, their login, and the commands that they print."""

import asyncio
import gc
import os
import shlex
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlencode

import click

from shardwatch.cli.options import Target
from shardwatch.cli.progress import shown_progress
from shardwatch.errors import UsageError
from shardwatch.jobs.audit.job import Audit, Progress
from shardwatch.jobs.audit.planner import Planner, Selection
from shardwatch.jobs.connections import Connections, connections
from shardwatch.memory import Memory
from shardwatch.outputs.terminal import printable
from shardwatch.settings import ClusterSettings, Password
from shardwatch.systems.audits import CannotJudge

Job = Callable[[Planner, Connections, Progress], Awaitable[Audit]]

table_option = click.option(
    "--table", "tables", metavar="NAME", multiple=True, help="May be repeated.  [default: every sharded one]"
)
tier_option = click.option("--tier", metavar="NAME", help="Only this tier, or this group of vshard.")
user_option = click.option("--user", metavar="NAME", help="Log in as this user, for this run only.")


def cluster_as(user: str | None, target: Target) -> ClusterSettings:
    """Another user gets the address and TLS of the config, and never its password."""
    if user is None:
        return target.only_cluster()
    first, *others = replace(target, password_file=None).clusters(secrets=False)
    if others:
        raise UsageError(f"{target.config_file} lists several clusters: choose one with --cluster.name")
    password = Password(os.environ.get("SHARDWATCH_PASSWORD", ""), target.password_file)
    if not password.read() and sys.stdin.isatty():
        password = Password(click.prompt(f"Password of {user}", hide_input=True, err=True))
    return replace(first, user=user, password=password)


def repair_command(target: Target, settings: ClusterSettings, user: str, chosen: Selection, *more: str) -> str:
    """For the same cluster, and with no secret."""
    if target.config_file:
        words = ["--config.file", str(target.config_file), "--cluster.name", settings.name, "--user", user]
    else:
        parameters = urlencode({key: value for key, value in settings.libpq.items() if "password" not in key})
        address = f"{settings.scheme}://{quote(user, safe='')}@{','.join(map(str, settings.seeds))}"
        words = [f"{address}?{parameters}" if parameters else address]
        words += ["--http-address", target.http_address] if target.http_address else []
    words += ["--allow-plain-http"] if target.allow_plain_http else []
    words += [f"--tier={chosen.tier}"] if chosen.tier else []
    words += (f"--table={table}" for table in chosen.tables)
    return shlex.join(["shardwatch", "repair", *words, *more])


def run(verb: str, job: Job, settings: ClusterSettings, chosen: Selection, workers: int, state_dir: Path) -> Audit:
    """Runs a job that ends in an audit, and remembers what that found."""

    async def connected(memory: Memory, progress: Progress) -> Audit:
        with closing(await memory.notes(settings, keep=False)) as notes:
            async with connections(settings, notes, workers) as opened:
                planner = Planner(settings, opened, notes, chosen)
                audit = await job(planner, opened, progress)
            await audit.remember(notes, planner.wants)
        return audit

    try:
        with Memory(state_dir) as memory, shown_progress() as progress:
            audit = asyncio.run(connected(memory, progress))
    except UsageError as error:
        prefix = f"cannot {verb}: " if isinstance(error, CannotJudge) else ""
        raise UsageError(prefix + printable(str(error))) from None  # it may hold names from the cluster
    gc.freeze()  # or the interpreter would walk every library at exit, which takes longer than a small audit's queries
    if memory.problem:
        click.echo(f"shardwatch: {memory.problem}", err=True)
    return audit
