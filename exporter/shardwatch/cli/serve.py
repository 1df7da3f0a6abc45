"""shardwatch serve"""

import asyncio
import gc
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shardwatch import __version__, footprint
from shardwatch import recording as recordings
from shardwatch.cli.options import FILE, Command, Target, recording_option, target_options
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings

if TYPE_CHECKING:
    from shardwatch.polling.poller import Playback


@dataclass(frozen=True)
class Serving:
    listen: Sequence[str]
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
@serving_options
def command(target: Target, only_check: bool, recording: Path | None, **serving: Any) -> None:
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
        from shardwatch.polling.poller import Playback

        loaded = recordings.load(recording)
        run(lambda: [target.recorded_cluster(loaded)], options, Playback(loaded))
    else:
        run(target.clusters, options)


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
    clusters: Callable[[], Sequence[ClusterSettings]], serving: Serving, playback: "Playback | None" = None
) -> None:
    from shardwatch.polling import logs

    footprint.return_large_buffers()
    logs.configure(serving.log_level, serving.log_format)
    asyncio.run(_serve(clusters, serving, playback))


async def _serve(
    clusters: Callable[[], Sequence[ClusterSettings]], serving: Serving, playback: "Playback | None"
) -> None:
    from shardwatch.polling.fleet import Fleet
    from shardwatch.polling.logs import log

    with footprint.without_system_authorities():
        from shardwatch.web.server import start

    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    first, fleet = clusters(), Fleet(playback)

    async def reload() -> str | None:
        try:
            await fleet.watch(await asyncio.to_thread(clusters))
        except UsageError as error:
            fleet.reload_succeeded = False
            log.error("the config was refused, and the old one runs on", why=str(error))
            return str(error)
        fleet.reload_succeeded = True
        log.info("reloaded", clusters=len(fleet.names()))
        return None

    runner = await start(
        fleet,
        listen=serving.listen,
        telemetry_path=serving.telemetry_path,
        web_config=serving.web_config,
        reload=reload if serving.lifecycle else None,
    )
    try:
        await fleet.watch(first)
        gc.freeze()  # the libraries are never garbage, and walking them would pause scrapes
        log.info("started", version=__version__, clusters=len(first), **({"recording": True} if playback else {}))
        while await signals.get() == signal.SIGHUP:
            await reload()
    finally:
        await asyncio.gather(runner.cleanup(), fleet.stop())
    log.info("stopped")
