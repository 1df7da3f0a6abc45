"""shardwatch grants"""

import importlib

import click

from shardwatch.systems.registry import SYSTEMS


@click.command("grants", short_help="Print the set-up of a least-privilege user.")
@click.argument("system", type=click.Choice([name for name, each in SYSTEMS.items() if each.grants]))
@click.option("--user", default="monitor", show_default=True)
def command(system: str, user: str) -> None:
    """Print what an administrator runs to create the monitoring user. It can read no rows.

    \b
    Example:
      shardwatch grants picodata --user monitor
    """
    module = importlib.import_module(SYSTEMS[system].grants)
    if notes := getattr(module, "NOTES", ""):
        click.echo(notes, err=True)
    click.echo(module.grants(user).rstrip("\n"))
