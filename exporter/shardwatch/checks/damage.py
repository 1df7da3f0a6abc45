"""Does a server that runs still work inside?"""

from shardwatch.checks.catalogue import BlocksLoad, Severity, Unit, View, check, minutes
from shardwatch.checks.recovery import unread
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result
from shardwatch.checks.scopes import INSTANCE
from shardwatch.model import Feature, Instance


@check(
    "QueriesFailing",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=25,
    unit=Unit.FLAG,
    metric="instance_fails_queries",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="A server fails even a query of its own catalogue",
    says=(
        "{instance_name} fails even a query of its own catalogue: {error}.",
        "It lacks a resource or is damaged, so the application's queries fail too.",
    ),
    fix="Read the log of {instance_name}, which says what it lacks.",
)
def queries_failing(instance: Instance, view: View) -> Result:
    """1 if our simplest queries fail for lack of memory, disk or locks, or on an I/O error or damaged data."""
    if instance.sessions is None:
        return unread(instance, view) if instance.subject in view.open else NOT_APPLICABLE
    return Measure(1, {"error": instance.sessions.failure}) if instance.sessions.failure else WELL


@check(
    "PagesCorrupted",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="instance_checksum_failures",
    needs=Feature.RECOVERY,
    summary="A server has read pages that are damaged",
    says=(
        "Pages have failed their checksum on {instance_name}; its count of that is {value:count}.",
        "Queries that need such a page fail, and a backup of this server has the damage too.",
    ),
    fix="Find the file in the log of {instance_name}, and check its disk. Keep the standbys and older backups, which "
    "may have good copies.",
)
def pages_corrupted(instance: Instance, view: View) -> Result:
    """Reads of a page with a wrong checksum in the watched database, since its statistics were reset."""
    if instance.recovery is None or (failures := instance.recovery.checksum_failures) is None:
        return unread(instance, view) if instance.subject in view.open else NOT_APPLICABLE
    return Measure(failures) if failures else WELL
