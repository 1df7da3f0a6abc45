"""The systems that shardwatch can watch. To add one, write its package and register it here."""

import pkgutil
import re
from typing import Any, NamedTuple

from shardwatch.settings import ClusterSettings
from shardwatch.systems import Source
from shardwatch.transports import Network


class System(NamedTuple):
    name: str
    scheme: str  # of its addresses
    source: str  # "module:Class", imported when such a cluster is first met
    version: str = ""  # where systems share a scheme, a pattern for how this one's `SELECT version()` begins

    @property
    def grants(self) -> str:
        """The module whose `grants(user)` prints the set-up of a monitoring user."""
        return self.source.partition(":")[0] + ".grants"

    def open(self, settings: ClusterSettings, network: Network, notes: Any) -> Source:
        make = pkgutil.resolve_name(self.source)
        takes_notes = make.__init__.__code__.co_argcount > 3
        source: Source = make(settings, network, notes) if takes_notes else make(settings, network)
        return source


SYSTEMS: dict[str, System] = {}


def register(system: System) -> None:
    SYSTEMS[system.name] = system


register(System("picodata", "postgres", "shardwatch.systems.picodata:Picodata", r"(?i)(picodata )?\d+\.\d+\.\d+"))
register(System("vshard", "tarantool", "shardwatch.systems.vshard:Vshard"))
register(System("postgres", "postgres", "shardwatch.systems.postgres:Postgres"))


def schemes() -> list[str]:
    return list(dict.fromkeys(system.scheme for system in SYSTEMS.values()))


def with_scheme(scheme: str) -> list[System]:
    return [system for system in SYSTEMS.values() if system.scheme == scheme]


def by_version(scheme: str, version: str) -> System:
    """The system whose pattern fits, or else the one that has none."""
    fitting = (system for system in with_scheme(scheme) if re.match(system.version, version))
    return max(fitting, key=lambda system: bool(system.version))
