"""The command line. Each command is a module, loaded only when it is used."""

import contextlib
import errno
import importlib
import os
import re
import sys
import traceback

import click

from shardwatch import __version__
from shardwatch.errors import UsageError

COMMANDS = (
    "serve",
    "check",
    "history",
    "wait",
    "can-stop",
    "can-remove",
    "accept",
    "audit",
    "repair",
    "record",
    "demo",
    "rules",
    "export",
    "grants",
    "forget-logins",
)
COULD_NOT_TELL = 3
INTERRUPTED = 130
PIPE_CLOSED = 141

_PASSWORD_IN_A_PATH = re.compile(r"\w+:/[^/\s]*:.*@")  # an address given where a file was expected


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            return PIPE_CLOSED  # click's own status, 1, would read as "a warning was found"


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
    status = _run()
    _drop_unwritable_output()
    sys.exit(status)


def _run() -> int | None:
    try:
        status: int | None = shardwatch.main(prog_name="shardwatch", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        return _fail(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "shardwatch"
        return _fail(f"shardwatch: {_without_secrets(error.format_message())} See `{command} --help`.")
    except UsageError as error:
        return _fail(f"shardwatch: {_PASSWORD_IN_A_PATH.sub('...@', str(error))}")
    except click.Abort:
        return INTERRUPTED
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            return _fail(f"shardwatch: cannot write: {error.strerror}")
        # Python's own status is 1 too.
        return _fail(traceback.format_exc().rstrip())
    return status


def _fail(message: str) -> int:
    with contextlib.suppress(OSError):
        click.echo(message, err=True)
    return COULD_NOT_TELL


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and then replace our status with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _without_secrets(message: str) -> str:
    """Click quotes what it did not expect, which may be an address or a piece of its password."""
    if message.startswith("Got unexpected extra"):
        return "Too many arguments: join addresses with commas, and quote one that has spaces."
    return re.sub(r"(?s)[^\s']*:.*@", "...@", message)
