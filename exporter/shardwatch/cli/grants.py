"""shardwatch grants"""

import importlib

import click


@click.command("grants", short_help="Print the set-up of a least-privilege user.")
@click.argument("system", type=click.Choice(["picodata", "vshard", "postgres"]))
@click.option("--user", default="monitor", show_default=True)
def command(system: str, user: str) -> None:
    """Print what an administrator runs to create the monitoring user. It can read no rows.

    \b
    Example:
      shardwatch grants picodata --user monitor
    """
    module = importlib.import_module(f"shardwatch.systems.{system}.grants")
    if notes := getattr(module, "NOTES", ""):
        click.echo(notes, err=True)
    click.echo(module.grants(user).rstrip("\n"))
