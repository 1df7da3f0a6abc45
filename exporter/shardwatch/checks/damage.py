"""Does a server that runs still work inside?"""

from shardwatch.advice import Facts
from shardwatch.checks.catalogue import BlocksLoad, Severity, Unit, View, check, minutes
from shardwatch.checks.recovery import unread
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result
from shardwatch.checks.scopes import INSTANCE
from shardwatch.model import Feature, Instance
from shardwatch.model.recovery import StatisticsReset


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


def _was_reset_on_purpose(reset: StatisticsReset, last_seen: Facts) -> bool:
    if reset.time is None or reset.time == last_seen.get("reset_time"):
        return False
    if not reset.crash_sets_time:
        return True
    # The time that a crash sets shows only a moment after the server has come back.
    return reset.run == last_seen.get("run") and last_seen.get("reset_time") is not None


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
        "Pages have failed their checksum on {instance_name}; its count of that has reached {value:count}.",
        "Queries that need such a page fail, and a backup of this server has the damage too.",
    ),
    fix="Find the file in the log of {instance_name}, and check its disk. Keep the standbys and older backups, which "
    "may have good copies. Once it is mended, reset the database's statistics, which ends this.",
)
def pages_corrupted(instance: Instance, view: View) -> Result:
    """Reads of a page with a wrong checksum in the watched database, since its statistics were reset on purpose."""
    if instance.recovery is None or (failures := instance.recovery.checksum_failures) is None:
        return unread(instance, view) if instance.subject in view.open else NOT_APPLICABLE
    reset = instance.recovery.statistics_reset or StatisticsReset()
    last_seen = view.open.get(instance.subject)
    count = float(failures)
    if last_seen and not _was_reset_on_purpose(reset, last_seen):
        count = max(count, float(last_seen.get("value") or 1))  # a crash loses the count, and mends no page
    return Measure(count, {"reset_time": reset.time, "run": reset.run}) if count else WELL
