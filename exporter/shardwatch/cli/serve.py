"""shardwatch serve"""

import asyncio
import contextlib
import gc
import signal
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shardwatch import __version__
from shardwatch.cli.options import FILE, Command, Target, recording_option, target_options
from shardwatch.cli.state import state_option
from shardwatch.errors import UsageError
from shardwatch.memory import Memory
from shardwatch.settings import ClusterSettings
from shardwatch.transports import recording_file

if TYPE_CHECKING:
    from shardwatch.polling.fleet import Fleet
    from shardwatch.polling.playback import Playback

ReadClusters = Callable[[], Sequence[ClusterSettings]]

# With Python's 700, what lives for one poll outlasts several collections, and the whole heap is walked far more often.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
_STOP_SECONDS = 2.0  # for the pollers to say goodbye to their servers


@dataclass(frozen=True)
class Serving:
    listen: Sequence[str]
    external_url: str | None
    telemetry_path: str
    web_config: Path | None
    lifecycle: bool
    log_level: str
    log_format: str


def serving_options(command: Command) -> Command:
    """Adds the fields of `Serving`."""
    for option in (
        click.option("--log.format", "log_format", type=click.Choice(["logfmt", "json"]), default="logfmt"),
        click.option("--log.level", "log_level", type=click.Choice(["debug", "info", "warn", "error"]), default="info"),
        click.option("--web.enable-lifecycle", "lifecycle", is_flag=True, help="Allow POST /-/reload."),
        click.option("--web.config.file", "web_config", type=FILE, help="TLS and users, in exporter-toolkit's format."),
        click.option("--web.telemetry-path", "telemetry_path", metavar="PATH", default="/metrics", show_default=True),
        click.option(
            "--web.external-url",
            "external_url",
            metavar="URL",
            help="Where links in notifications lead.  [default: the listen address]",
        ),
        click.option(
            "--web.listen-address",
            "listen",
            metavar="HOST:PORT",
            multiple=True,
            default=["127.0.0.1:10301"],
            show_default=True,
            help="May be repeated.",
        ),
    ):
        command = option(command)
    return command


@click.command("serve", short_help="Poll, and serve metrics and a status page.")
@target_options
@click.option("--config.check", "only_check", is_flag=True, help="Report every mistake in the configs, and exit.")
@recording_option
@state_option
@serving_options
def command(target: Target, only_check: bool, recording: Path | None, state_dir: Path, **serving: Any) -> None:
    """Poll one cluster or many, and serve /metrics and a status page. SIGHUP reloads the config.

    One address is enough, as the rest are discovered. Give three, to start while one is down.

    \b
    Examples:
      shardwatch serve postgres://monitor@db1:4327,db2:4327,db3:4327
      shardwatch serve tarantool://monitor@router1:3301 --cluster.name orders
      shardwatch serve --config.file shardwatch.yml --web.listen-address :10301
    """
    options = Serving(**serving)
    if only_check:
        _check(target, options.web_config)
    elif recording:
        from shardwatch.polling.playback import Playback

        loaded = recording_file.load(recording)
        run(lambda: [target.recorded_cluster(loaded)], options, playback=Playback(loaded))
    else:
        run(target.clusters, options, state_dir=state_dir)


def _check(target: Target, web_config: Path | None) -> None:
    from shardwatch.web.server import check_web_config

    checks: list[Callable[[], object]] = [target.clusters]
    checks += [partial(check_web_config, web_config)] if web_config else []
    mistakes = []
    for check in checks:
        try:
            check()
        except UsageError as error:
            mistakes.append(str(error))
    if mistakes:
        raise UsageError("\n".join(mistakes))
    click.echo("The configuration is valid.")


def run(
    clusters: ReadClusters, options: Serving, *, state_dir: Path | None = None, playback: "Playback | None" = None
) -> None:
    from shardwatch.polling.logs import logging_to_stderr

    with logging_to_stderr(options.log_level, options.log_format), Memory(state_dir) as memory:
        asyncio.run(_serve(clusters, options, memory, playback))


async def _serve(clusters: ReadClusters, options: Serving, memory: Memory, playback: "Playback | None") -> None:
    from shardwatch.polling.fleet import Fleet
    from shardwatch.polling.logs import log
    from shardwatch.web.server import parse_external_url, serving

    hangup, stop = asyncio.Event(), asyncio.Event()
    for number, event in ((signal.SIGHUP, hangup), (signal.SIGINT, stop), (signal.SIGTERM, stop)):
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    external_url = options.external_url and parse_external_url(options.external_url)
    first, fleet = clusters(), Fleet(memory, playback)
    reload = partial(_reload, fleet, clusters, asyncio.Lock())

    try:
        async with serving(
            fleet,
            listen=options.listen,
            telemetry_path=options.telemetry_path,
            web_config=options.web_config,
            reload=reload if options.lifecycle else None,
        ) as listening:
            fleet.link_to(external_url or listening.default_url)
            await fleet.watch(first)
            gc.freeze()  # the libraries are never garbage, and walking them would pause scrapes
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            log.info("started", version=__version__, clusters=len(first), **({"recording": True} if playback else {}))
            hangups = asyncio.create_task(_reload_on(hangup, reload))
            await stop.wait()
            hangups.cancel()
    finally:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(fleet.stop(), _STOP_SECONDS)
    log.info("stopped")


async def _reload_on(hangup: asyncio.Event, reload: Callable[[], Awaitable[object]]) -> None:
    while await hangup.wait():
        hangup.clear()
        await reload()


async def _reload(fleet: "Fleet", clusters: ReadClusters, one_at_a_time: asyncio.Lock) -> str | None:
    """Why it failed, if it did."""
    from shardwatch.polling.logs import log

    async with one_at_a_time:
        try:
            await fleet.watch(await asyncio.to_thread(clusters))
        except (UsageError, OSError) as error:
            fleet.reload_succeeded = False
            log.error("the config was refused, and the old one runs on", why=str(error))
            return str(error)
        fleet.reload_succeeded = True
        log.info("reloaded", clusters=len(fleet.names()))
        return None
