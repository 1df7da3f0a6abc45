"""The options that say which clusters a command is about."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from shardwatch.addresses import Endpoint, parse_endpoint
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings, Password, Settings
from shardwatch.systems.addresses import merged, read_address
from shardwatch.text.durations import parse_duration
from shardwatch.transports.recording import Recording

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
    addresses: tuple[str, ...]
    config_file: Path | None
    cluster_name: str | None
    password_file: Path | None
    http_address: str | None
    patroni: tuple[str, ...]
    allow_plain_http: bool

    @property
    def names_clusters(self) -> bool:
        return bool(self.addresses or self.config_file)

    def and_names(self) -> tuple["Target", list[str]]:
        """For a command whose arguments go on with names. A name can look like host:port, but has no scheme."""
        count = 0 if self.config_file else 1 + len(list(takewhile(lambda word: "://" in word, self.addresses[1:])))
        if any("://" in word for word in self.addresses[count:]):
            raise UsageError("an address stands among the names: give the addresses first, or only --config.file")
        return replace(self, addresses=self.addresses[:count]), list(self.addresses[count:])

    def clusters(self, *, secrets: bool = True) -> tuple[ClusterSettings, ...]:
        """Read afresh on each call, for a reload."""
        if self.config_file is None:
            return (self._from_addresses(),)
        if self.addresses or self.password_file or self.http_address or self.patroni:
            raise UsageError(
                "--config.file replaces ADDRESS, --password-file, --http-address and --patroni: put them in the file"
            )
        clusters = load_config(self.config_file, secrets=secrets).clusters
        if not clusters:
            raise UsageError(f"{self.config_file} lists no clusters")
        if not (chosen := [each for each in clusters if self.cluster_name in (None, each.name)]):
            names = ", ".join(each.name for each in clusters)
            raise UsageError(f"{self.config_file} has no cluster of that name, only {names}")
        return tuple(replace(each, allow_plain_http=True) if self.allow_plain_http else each for each in chosen)

    def only_cluster(self) -> ClusterSettings:
        first, *others = self.clusters()
        if others:
            raise UsageError(f"{self.config_file} lists several clusters: choose one with --cluster.name")
        return first

    def recorded_cluster(self, recording: Recording) -> ClusterSettings:
        """A config file gives only its thresholds and holds."""
        if self.addresses:
            raise UsageError("give either ADDRESS or --recording")
        settings = recording.viewpoint.settings()
        checks = load_config(self.config_file, secrets=False).checks if self.config_file else settings.checks
        return replace(settings, name=self.cluster_name or settings.name, checks=checks)

    def _from_addresses(self) -> ClusterSettings:
        if not self.addresses:
            raise UsageError("give an address such as postgres://monitor@db1:4327, or --config.file")
        if len(self.addresses) > 1 and any(re.fullmatch(r"\w+=\S*", word) for word in self.addresses):
            raise UsageError("put a key=value address in quotes, as one argument")
        address = merged([read_address(text) for text in self.addresses])
        if not address.user:
            raise UsageError(f"the address has no user: write {address.scheme}://user@host:port")
        if self.patroni and address.scheme != "postgres":
            raise UsageError("--patroni is for PostgreSQL only")
        password = Password(address.password or os.environ.get("SHARDWATCH_PASSWORD", ""), self.password_file)
        password.read()
        return ClusterSettings(
            name=self.cluster_name or str(address.endpoints[0]),
            scheme=address.scheme,
            seeds=address.endpoints,
            user=address.user,
            password=password,
            database=address.database,
            libpq=address.libpq,
            http_address=_endpoint("--http-address", self.http_address) if self.http_address else None,
            patroni=tuple(_endpoint("--patroni", text) for text in self.patroni),
            allow_plain_http=self.allow_plain_http,
        )


def _endpoint(option: str, text: str) -> Endpoint:
    if endpoint := parse_endpoint(text):
        return endpoint
    raise UsageError(f"{option} takes host:port")


def target_options(command: Command) -> Command:
    """Adds ADDRESS and its companions, and passes them as `target`."""

    @click.argument("addresses", nargs=-1, metavar="[ADDRESS]...")
    @config_option
    @click.option("--cluster.name", "cluster_name", metavar="NAME", help="Names ADDRESS, or picks from the config.")
    @click.option("--password-file", type=FILE, help="Holds the password.  [default: $SHARDWATCH_PASSWORD]")
    @click.option("--http-address", metavar="HOST:PORT", help="One instance's HTTP port, for Picodata 25.5.")
    @click.option("--patroni", metavar="HOST:PORT", multiple=True, help="A Patroni REST API. May be repeated.")
    @click.option("--allow-plain-http", is_flag=True, help="Let Picodata's password go to other hosts without TLS.")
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
