"""shardwatch can-stop"""

import json
from pathlib import Path

import click

from shardwatch.cli.options import Duration, Target, format_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.cli.verdicts import EXIT_STATUS, as_json, reasons, show, untuned
from shardwatch.cli.waiting import ask
from shardwatch.errors import UsageError
from shardwatch.gates.answers import Answer
from shardwatch.gates.rolling import Batch, plan
from shardwatch.gates.stopping import can_stop, named
from shardwatch.outputs.terminal import printable
from shardwatch.snapshot import Snapshot
from shardwatch.text.wording import listing


@click.command("can-stop", short_help="Tell whether instances can be stopped without harm.")
@target_options
@click.option("--plan", "wants_plan", is_flag=True, help="Print a rolling restart of the whole cluster instead.")
@click.option("--timeout", type=Duration(), default="0", help="How long to wait for a yes.  [default: not at all]")
@format_option
@state_option
def command(target: Target, wants_plan: bool, timeout: float, form: str, state_dir: Path) -> int:
    """Tell whether the instances or hosts named after the address can be stopped together.

    Yes means that every bucket stays readable and writable, every quorum holds, and whoever takes over has caught up.
    Exits 0 for yes, 1 for no, and 3 if it cannot tell.

    \b
    Examples:
      shardwatch can-stop postgres://monitor@db1:4327 default_2_1 --timeout 5m
      shardwatch can-stop --config.file shardwatch.yml default_1_2 default_2_2
      shardwatch can-stop postgres://monitor@db1:4327 --plan
    """
    target, names = target.and_names()
    if wants_plan == bool(names):
        raise UsageError("after the address, name the instances or the host to stop, or else give --plan")
    batches: list[Batch] = []

    def gate(snapshot: Snapshot) -> Answer:
        if not wants_plan:
            return can_stop(snapshot.cluster, named(snapshot.cluster, names))
        batches[:] = plan(snapshot.cluster)
        return Answer.of(obstacle for batch in batches for obstacle in batch.answer.obstacles)

    answer = ask(untuned(target.only_cluster()), state_dir, gate, timeout, keep=False)
    if not batches:
        return show(answer, form, listing(names) or "the instances", "stopped")
    if form == "json":
        steps = [{"first": list(batch.first), **as_json(batch.answer)} for batch in batches]
        whole = {"batches": [batch.instances for batch in batches], "answer": answer.verdict, "details": steps}
        click.echo(json.dumps(whole, indent=2))
    else:
        click.echo("\n".join(line for number, batch in enumerate(batches, 1) for line in _described(number, batch)))
        click.echo("Ask can-stop again about each batch, just before you stop it.")
    return EXIT_STATUS[answer.verdict]


def _described(number: int, batch: Batch) -> list[str]:
    first = [f"  First: {printable(step)}" for step in batch.first]
    return [f"{number}. {printable(' '.join(batch.instances))}", *first, *reasons(batch.answer)]
