"""The options that say which clusters a command is about."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from shardwatch.addresses import parse_address, parse_endpoint
from shardwatch.errors import UsageError
from shardwatch.recording import Recording
from shardwatch.settings import ClusterSettings, Password, Settings
from shardwatch.systems import registry
from shardwatch.text.durations import parse_duration
from shardwatch.transports.replay import replay_settings

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
Command = Callable[..., int | None]

config_option = click.option("--config.file", "config_file", type=FILE, help="A YAML file, in the place of ADDRESS.")
format_option = click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
recording_option = click.option("--recording", type=FILE, help="Replay this file, and touch no database.")


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(value)
        except UsageError as error:
            self.fail(f"{error}.", param, ctx)


def load_config(path: Path, *, secrets: bool = True) -> Settings:
    from shardwatch.config import load  # YAML is slow to import, and most commands are given an address

    return load(path, secrets=secrets)


@dataclass(frozen=True, repr=False)
class Target:
    address: str | None
    config_file: Path | None
    cluster_name: str | None
    password_file: Path | None
    http_address: str | None

    def clusters(self) -> tuple[ClusterSettings, ...]:
        """Read afresh on each call, for a reload."""
        if self.config_file is None:
            return (self._from_address(),)
        if self.address or self.password_file or self.http_address:
            raise UsageError("--config.file replaces ADDRESS, --password-file and --http-address: put them in the file")
        clusters = load_config(self.config_file).clusters
        if not clusters:
            raise UsageError(f"{self.config_file} lists no clusters")
        if chosen := tuple(each for each in clusters if self.cluster_name in (None, each.name)):
            return chosen
        raise UsageError(f"{self.config_file} has no cluster of that name, only {', '.join(c.name for c in clusters)}")

    def only_cluster(self) -> ClusterSettings:
        first, *others = self.clusters()
        if others:
            raise UsageError(f"{self.config_file} lists several clusters: choose one with --cluster.name")
        return first

    def recorded_cluster(self, recording: Recording) -> ClusterSettings:
        """A config file gives only its thresholds and holds."""
        if self.address:
            raise UsageError("give either ADDRESS or --recording")
        settings = replay_settings(recording)
        checks = load_config(self.config_file, secrets=False).checks if self.config_file else settings.checks
        return replace(settings, name=self.cluster_name or settings.name, checks=checks)

    def _from_address(self) -> ClusterSettings:
        if self.address is None:
            raise UsageError("give an address such as postgres://monitor@db1:4327, or --config.file")
        address = parse_address(self.address, registry.schemes())
        if not address.user:
            raise UsageError(f"the address has no user: write {address.scheme}://user@host:port")
        http_address = parse_endpoint(self.http_address or "")
        if self.http_address and not http_address:
            raise UsageError("--http-address takes host:port")
        password = Password(address.password or os.environ.get("SHARDWATCH_PASSWORD", ""), self.password_file)
        password.read()
        name = self.cluster_name or str(address.endpoints[0])
        return ClusterSettings(
            name, address.scheme, address.endpoints, address.user, password, address.database, http_address=http_address
        )


def target_options(command: Command) -> Command:
    """Adds ADDRESS and its companions, and passes them as `target`."""

    @click.argument("address", required=False)
    @config_option
    @click.option("--cluster.name", "cluster_name", metavar="NAME", help="Names ADDRESS, or picks from the config.")
    @click.option("--password-file", type=FILE, help="Holds the password.  [default: $SHARDWATCH_PASSWORD]")
    @click.option("--http-address", metavar="HOST:PORT", help="One instance's HTTP port, for Picodata 25.5.")
    @functools.wraps(command)
    def with_target(**options: Any) -> int | None:
        _allow_many_connections()
        return command(target=Target(*map(options.pop, Target.__match_args__)), **options)

    return with_target


def _allow_many_connections() -> None:
    """We keep two to each instance, and the usual soft limit is 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_240 if hard == resource.RLIM_INFINITY else hard), hard))
