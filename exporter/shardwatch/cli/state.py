"""The option that says where the commands remember."""

from pathlib import Path

import click

from shardwatch.memory import default_folder

state_option = click.option(
    "--state.dir",
    "state_dir",
    type=click.Path(readable=False, path_type=Path),
    default=default_folder,
    metavar="DIR",
    help="Where to remember.  [default: $SHARDWATCH_STATE_DIR, $STATE_DIRECTORY, or ~/.local/state/shardwatch]",
)
