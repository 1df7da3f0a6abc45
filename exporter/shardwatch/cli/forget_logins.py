"""shardwatch forget-logins"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from shardwatch.cli.options import Target, target_options
from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.memory import Memory
from shardwatch.settings import ClusterSettings
from shardwatch.systems.picodata.login_refusals import forget


@click.command("forget-logins", short_help="Let a password that Picodata refused be tried again.")
@target_options
@state_option
def command(target: Target, state_dir: Path) -> None:
    """Forget the logins that Picodata refused at these addresses. It makes no connection, and needs no password.

    Run it once you have unlocked the user, with the state folder of the exporter, which then tries again by itself.
    Never run it on a schedule: what it forgets is all that keeps a wrong password from locking the user.

    \b
    Example:
      shardwatch forget-logins postgres://monitor@db1:4327,db2:4327
    """
    clusters = target.clusters(secrets=False)
    with Memory(state_dir) as memory:
        addresses = asyncio.run(_forget(clusters, memory))
        if memory.problem:
            raise UsageError(memory.problem)
    if addresses:
        click.echo(f"Forgot the refused logins at {', '.join(addresses)}.")
    else:
        click.echo(f"{state_dir} holds no refused login at these addresses. Is it the exporter's state folder?")


async def _forget(clusters: Sequence[ClusterSettings], memory: Memory) -> list[str]:
    addresses = []
    for settings in clusters:
        notes = await memory.notes(settings, keep=False)
        addresses += [str(at) for at in settings.seeds if await forget(notes, settings.user, at)]
    return addresses
