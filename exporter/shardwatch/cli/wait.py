"""shardwatch wait"""

import json
import time
from pathlib import Path

import click

from shardwatch.cli.options import Duration, Target, format_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.cli.verdicts import EXIT_STATUS
from shardwatch.cli.waiting import ask, lines
from shardwatch.gates.answers import Answer, Obstacle
from shardwatch.outputs.terminal import printable
from shardwatch.snapshot import Snapshot
from shardwatch.text.wording import UNITS


@click.command("wait", short_help="Block until it is safe to load data.")
@target_options
@click.option("--timeout", type=Duration(), default="2m", show_default=True, help="When to give up.")
@click.option("--instances", type=click.IntRange(1), metavar="N", help="Also wait until the cluster has this many.")
@format_option
@state_option
def command(target: Target, timeout: float, instances: int | None, form: str, state_dir: Path) -> int:
    """Block until every instance is up, requests work, buckets are in place, and every router knows where they are.

    A load that starts sooner can put rows where no lookup finds them. It may be run before the cluster or its user
    exists. Exits 0 when ready, 1 at the timeout, and 3 if the cluster could not be read.

    \b
    Example:
      shardwatch wait postgres://monitor@db1:4327 --instances 6 --timeout 5m && ./load-data
    """

    def gate(snapshot: Snapshot) -> Answer:
        joined = len(snapshot.cluster.instances)
        missing = [f"Only {joined} of {instances} instances have joined."] if joined < (instances or 0) else []
        return Answer.of(map(Obstacle, [*missing, *snapshot.waiting_for]))

    settings, began = target.only_cluster(), time.monotonic()
    answer = ask(settings, state_dir, gate, timeout, keep=True)
    seconds, ready = time.monotonic() - began, answer.verdict == "yes"
    name, waited = printable(settings.name), UNITS["duration"](seconds)
    if form == "json":
        waiting_for = [obstacle.why for obstacle in answer.obstacles]
        result = {
            "name": settings.name,
            "ready": ready,
            "waited_seconds": round(seconds, 1),
            "waiting_for": waiting_for,
        }
        click.echo(json.dumps(result, indent=2))
    elif ready:
        click.echo(f"{name} is ready to load data, after {waited}.")
    else:
        steps = [printable(obstacle.step) for obstacle in answer.obstacles if obstacle.step]
        click.echo(" ".join([f"{name} is not ready after {waited}.", *lines(answer), *steps]), err=True)
    return EXIT_STATUS[answer.verdict]
