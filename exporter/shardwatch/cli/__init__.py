"""The command line. Each command is a module, loaded only when it is used."""

import importlib
import re
import sys
import traceback

import click

from shardwatch import __version__
from shardwatch.errors import UsageError

COMMANDS = ("serve", "check", "wait", "audit", "record", "demo", "rules", "export", "grants")
COULD_NOT_TELL = 3
INTERRUPTED = 130

_PASSWORD_IN_A_PATH = re.compile(r"\w+:/[^/\s]*:.*@")  # an address given where a file was expected


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="%(prog)s %(version)s")
def shardwatch() -> None:
    """Watch a sharded database: Picodata, Tarantool vshard or PostgreSQL.

    \b
    Examples:
      shardwatch demo
      export SHARDWATCH_PASSWORD=...
      shardwatch check postgres://monitor@db1:4327
      shardwatch serve postgres://monitor@db1:4327,db2:4327,db3:4327

    \b
    Shell completion (or zsh_source, fish_source):
      eval "$(_SHARDWATCH_COMPLETE=bash_source shardwatch)"
    """


def main() -> None:
    try:
        status = shardwatch.main(prog_name="shardwatch", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        status = COULD_NOT_TELL
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "shardwatch"
        status = _fail(f"{_without_secrets(error.format_message())} See `{command} --help`.")
    except UsageError as error:
        status = _fail(_PASSWORD_IN_A_PATH.sub("...@", str(error)))
    except click.Abort:
        status = INTERRUPTED
    except Exception:
        # Python's own status, 1, would read as "a warning was found".
        traceback.print_exc()
        status = COULD_NOT_TELL
    sys.exit(status)


def _fail(message: str) -> int:
    click.echo(f"shardwatch: {message}", err=True)
    return COULD_NOT_TELL


def _without_secrets(message: str) -> str:
    """Click quotes what it did not expect, which may be an address or a piece of its password."""
    if message.startswith("Got unexpected extra"):
        return "Too many arguments: join addresses with commas, and quote one that has spaces."
    return re.sub(r"(?s)[^\s']*:.*@", "...@", message)
