"""shardwatch can-remove"""

from pathlib import Path

import click

from shardwatch.cli.options import Duration, Target, format_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.cli.verdicts import show, untuned
from shardwatch.cli.waiting import ask
from shardwatch.errors import UsageError
from shardwatch.gates.answers import Answer
from shardwatch.gates.removal import can_remove, replicaset_named
from shardwatch.snapshot import Snapshot


@click.command("can-remove", short_help="Tell whether a replicaset is empty and unused.")
@target_options
@click.option("--timeout", type=Duration(), default="0", help="How long to wait for a yes.  [default: not at all]")
@format_option
@state_option
def command(target: Target, timeout: float, form: str, state_dir: Path) -> int:
    """Tell whether REPLICASET holds nothing, and nothing sends to it. Before a drain, tell if the others have room.

    Exits 0 for yes, 1 for no, and 3 if it cannot tell.

    \b
    Examples:
      shardwatch can-remove postgres://monitor@db1:4327 default_3 --timeout 30m
      shardwatch can-remove --config.file shardwatch.yml default_3
    """
    target, names = target.and_names()
    if len(names) != 1:
        raise UsageError("name one replicaset after the address")

    def gate(snapshot: Snapshot) -> Answer:
        return can_remove(snapshot.cluster, snapshot.history, replicaset_named(snapshot.cluster, names[0]))

    return show(ask(untuned(target.only_cluster()), state_dir, gate, timeout, keep=False), form, names[0], "removed")
