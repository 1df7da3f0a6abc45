"""shardwatch demo"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from shardwatch import recording
from shardwatch.cli.serve import Serving, run, serving_options
from shardwatch.transports.replay import replay_settings

SCENARIOS = {
    path.name.removesuffix(".json.gz"): path for path in sorted(Path(__file__).parents[1].glob("demos/*.json.gz"))
}
SECONDS_A_FRAME = 10.0


@click.command(
    "demo", short_help="Serve a recording of a fault. Needs no database.", epilog=f"Scenarios: {', '.join(SCENARIOS)}"
)
@click.argument("scenario", type=click.Choice(list(SCENARIOS)), default="replicaset-stopped", metavar="[SCENARIO]")
@serving_options
def command(scenario: str, **serving: Any) -> None:
    """Serve what a real cluster answered through a fault, over and over.

    \b
    Example:
      shardwatch demo
      curl -s http://127.0.0.1:10301/metrics | grep replicaset_offline
    """
    from shardwatch.polling.playback import Playback

    loaded, options = recording.load(SCENARIOS[scenario]), Serving(**serving)
    click.echo(f"This is a recording, not a live cluster. {loaded.story}", err=True)
    click.echo(
        f"Open http://{options.listen[0]}/ and watch: it moves on every {SECONDS_A_FRAME:g} s. Ctrl-C stops it.",
        err=True,
    )
    run(lambda: [replace(replay_settings(loaded), name="demo")], options, Playback(loaded, SECONDS_A_FRAME))
