"""The systems that shardwatch can watch. To add one, write its package and register it here."""

import pkgutil
import re
from typing import NamedTuple

from shardwatch.memory import Notes
from shardwatch.settings import ClusterSettings
from shardwatch.systems import Source
from shardwatch.transports import Network


class System(NamedTuple):
    """Its classes are named as "module:Class", and are imported when such a cluster is first met."""

    name: str
    scheme: str  # of its addresses
    source: str
    version: str = ""  # where systems share a scheme, a pattern for how this one's `SELECT version()` begins
    logins: str = ""  # its own `Logins`, if refusals can lock the user out

    @property
    def grants(self) -> str:
        """The module whose `grants(user)` prints the set-up of a monitoring user."""
        return self.source.partition(":")[0] + ".grants"

    def open(self, settings: ClusterSettings, network: Network, notes: Notes) -> Source:
        source: Source = pkgutil.resolve_name(self.source)(settings, network, notes)
        return source


SYSTEMS = {
    system.name: system
    for system in (
        System(
            "picodata",
            "postgres",
            "shardwatch.systems.picodata:Picodata",
            version=r"(?i)(picodata )?\d+\.\d+\.\d+",
            logins="shardwatch.systems.picodata.login_guard:LoginGuard",
        ),
        System("vshard", "tarantool", "shardwatch.systems.vshard:Vshard"),
        System("postgres", "postgres", "shardwatch.systems.postgres:Postgres"),
    )
}


def schemes() -> list[str]:
    return list(dict.fromkeys(system.scheme for system in SYSTEMS.values()))


def with_scheme(scheme: str) -> list[System]:
    return [system for system in SYSTEMS.values() if system.scheme == scheme]


def by_version(scheme: str, version: str) -> System:
    """The system whose pattern fits, or else the one that has none."""
    fitting = (system for system in with_scheme(scheme) if re.match(system.version, version))
    return max(fitting, key=lambda system: bool(system.version))


def guard_logins(settings: ClusterSettings, network: Network, notes: Notes) -> None:
    """The first login comes before we know the system, so it takes the care that any of this scheme needs."""
    if name := next((system.logins for system in with_scheme(settings.scheme) if system.logins), None):
        network.guard_logins(lambda: pkgutil.resolve_name(name)(settings, notes))
