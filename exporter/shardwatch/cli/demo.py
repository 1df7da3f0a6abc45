"""shardwatch demo"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from shardwatch.cli.serve import Serving, run, serving_options
from shardwatch.transports import recording_file

# Each with the frame that shows its fault best, on which it opens.
SCENARIOS = {
    "misplaced-rows": 0,
    "postgres-in-doubt": 3,
    "rebalance-stuck": 3,
    "replicaset-stopped": 2,
    "three-instances": 1,
    "vshard-bucket-lost": 4,
}
_FOLDER = Path(__file__).parents[1] / "demos"
SECONDS_A_FRAME = 15.0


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

    loaded, options = recording_file.load(_FOLDER / f"{scenario}.json.gz"), Serving(**serving)
    click.echo(f"This is a recording, not a live cluster. {loaded.story}", err=True)
    click.echo(
        f"Open http://{options.listen[0]}/ and watch: it moves on every {SECONDS_A_FRAME:g} s. Ctrl-C stops it.",
        err=True,
    )
    settings = replace(loaded.viewpoint.settings(), name="demo")
    run(lambda: [settings], options, playback=Playback(loaded, SECONDS_A_FRAME, SCENARIOS[scenario]))
