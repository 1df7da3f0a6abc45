"""Each primary's extensions, and the settings that give other results where they differ."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from shardwatch.model.drift import Drift, Item, compare
from shardwatch.systems.postgres.cells import text
from shardwatch.transports import Row

# postgres_fdw sets the others for its own sessions.
TEXT_SETTINGS = ("server_encoding", "lc_collate")
QUERY_SETTINGS = (*TEXT_SETTINGS, "TimeZone", "DateStyle", "default_transaction_isolation")

_NAMES_OF_UTC = frozenset({"utc", "utc0", "uct", "gmt", "gmt0", "gmt+0", "gmt-0", "greenwich", "universal", "zulu"})


class Setup(NamedTuple):
    extensions: Mapping[str, str]  # their versions
    settings: Mapping[str, str]
    catalog_changes: str  # a counter that DDL advances


Setups = Mapping[str, Setup | None]  # by group


def parse_setup(rows: list[Row]) -> Setup:
    def values(kind: str) -> dict[str, str]:
        return {text(row, "name"): text(row, "value") for row in rows if row.get("kind") == kind}

    return Setup(values("extension"), values("setting"), values("catalog").get("changes", ""))


def settings_drift(setups: Setups, names: Collection[str]) -> Drift:
    def view(setup: Setup) -> dict[Item, str]:
        return {Item("setting", name): _one_spelling(name, setup.settings.get(name, "")) for name in names}

    return compare({group: view(setup) if setup else None for group, setup in setups.items()})


def _one_spelling(name: str, value: str) -> str:
    if name == "TimeZone" and value.lower().removeprefix("etc/") in _NAMES_OF_UTC:
        return "UTC"
    if name == "lc_collate":
        return "C" if value == "POSIX" else value.replace(".utf8", ".UTF-8").replace(".utf-8", ".UTF-8")
    return value


def extension_drift(setups: Setups) -> Drift:
    """An extension that only a few servers have is their own business, as a table would be."""

    def view(setup: Setup) -> dict[Item, str]:
        return {Item("extension", name): version for name, version in setup.extensions.items()}

    drift = compare({group: view(setup) if setup else None for group, setup in setups.items()})
    shared = (
        each
        for each in drift.differences
        if each.usual is not None and (each.found is not None or len(each.others) > len(each.odd))
    )
    return Drift(tuple(shared), drift.unread)
