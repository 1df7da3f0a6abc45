"""What differs between releases of Citus."""

import re

from shardwatch.model.drift import Difference, Impact, Item
from shardwatch.systems.postgres.citus import commands
from shardwatch.systems.postgres.layout import prose
from shardwatch.systems.postgres.tables.setup import Setups

_RELEASE = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})")


def release(version: str) -> tuple[int, int] | None:
    """From an extension's version, such as 13.2-1, or a library's, such as 13.2.2."""
    parts = _RELEASE.match(version)
    return (int(parts[1]), int(parts[2])) if parts else None


def has_background_jobs(version: str) -> bool:
    """They came with pg_dist_cleanup. A version that is not known is taken for a recent one."""
    return (release(version) or (11, 1)) >= (11, 1)


def library_mismatches(setups: Setups, database: str) -> list[Difference]:
    """Citus refuses to work where its package was upgraded and its extension was not.

    Recent releases allow one minor version between the two, and older ones allow none.
    """
    groups: dict[tuple[str, str], list[str]] = {}
    for group, setup in setups.items():
        if setup:
            versions = setup.extensions.get("citus", ""), setup.settings.get("citus.version", "")
            groups.setdefault(versions, []).append(group)
    differences = []
    for (extension, library), holders in groups.items():
        installed, loaded = release(extension), release(library)
        if installed and loaded and installed != loaded:
            refused = installed[0] != loaded[0] or abs(installed[1] - loaded[1]) > 1
            item = Item("extension", f"citus in database {database}")
            fix = f"Install the package of Citus {installed[0]}.{installed[1]} there again, and restart the server."
            if installed < loaded:
                fix = f"To finish the upgrade, run {commands.UPDATE_EXTENSION} there, in database {prose(database)}."
            impact = Impact.PROVED if refused else Impact.NONE
            differences.append(
                Difference(item, tuple(holders), extension, ("the loaded library",), library, impact, fix)
            )
    return differences
