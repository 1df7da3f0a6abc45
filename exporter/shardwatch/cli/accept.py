"""`shardwatch accept`: a replicaset is meant to be as it is now."""

import asyncio
from pathlib import Path

import click

from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.memory import Memory
from shardwatch.systems.postgres.standby_memory import accept
from shardwatch.text.wording import listing


@click.command("accept", short_help="Accept that a replicaset has fewer standbys.")
@click.argument("cluster")
@click.argument("replicaset")
@state_option
def command(cluster: str, replicaset: str, state_dir: Path) -> None:
    """Take the present standbys of a PostgreSQL replicaset, synchronous or not, as the ones that it should have.

    Run it with the exporter's state folder. The exporter needs no reload.

    \b
    Example:
      shardwatch accept orders east
    """
    with Memory(state_dir) as memory:
        names = asyncio.run(memory.cluster_names())
        if cluster in names:
            asyncio.run(accept(memory.shared_notes(), cluster, replicaset))
        if memory.problem:
            raise UsageError(memory.problem)
    if cluster not in names:
        known = f" (it has {listing(names)})" if names else ""
        raise UsageError(f"{state_dir} has no cluster {cluster!r}{known}: give the exporter's --state.dir")
    click.echo(f"From its next poll, shardwatch takes {replicaset} as it is.")
