"""Is a primary running out of transaction ids, sequence values or partitions?"""

import json

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.recovery import unread
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE
from shardwatch.model import Feature, Instance
from shardwatch.model.limits import LastPartition

_DAY = 86400.0


def _no_reading(instance: Instance, view: View) -> Result:
    """A standby has its primary's numbers, and the finding passes to whichever member is the primary."""
    if instance.subject in view.open and not instance.read_only:
        return unread(instance, view)
    return NOT_APPLICABLE


@check(
    "TransactionIdsRunningOut",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_transaction_ids_used_ratio",
    above=0.75,
    needs=Feature.RECOVERY,
    caused_by=(Cause("WritesRefused"),),
    summary="Vacuum is not freeing transaction ids",
    says=(
        "{instance_name} has {left:count} {reason} ids left, and has used {value:percent} in database {database}.",
        "Vacuum is held back by {held_by}.",
        "When they run out, it refuses writes until a vacuum has finished.",
    ),
    fix="End whatever holds vacuum back on {instance_name}, and vacuum the database {database}.",
)
def ids_used(instance: Instance, view: View) -> Result:
    """The share of transaction or multixact ids, whichever is higher, used since the oldest database was frozen."""
    if instance.limits is None or not instance.limits.ids:
        return _no_reading(instance, view)
    ids = min(instance.limits.ids, key=lambda each: each.left)
    facts = {"reason": ids.kind, "left": ids.left, "database": ids.database, "held_by": ids.held_by}
    return Measure(round(ids.used / (ids.used + ids.left), 4), facts)


@check(
    "SequenceRunningOut",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_sequence_used_ratio",
    above=0.85,
    needs=Feature.RECOVERY,
    summary="A sequence is near its end",
    says=(
        "The sequence {sequence} on {instance_name} has {left:count} values left, having used {value:percent}.",
        "After that, every insert that needs one fails.",
    ),
    fix="Plan to widen {sequence} and its column to bigint, on every shard. That rewrites the table.",
)
def sequence_used(instance: Instance, view: View) -> Result:
    """The share of its values that the fullest sequence has used, up to its own end or that of its column's type."""
    if (limits := instance.limits) is None or limits.sequences is None:
        return _no_reading(instance, view)
    if not limits.sequences:
        if limits.unreadable_sequences:
            return Unknown("the monitoring role may not read sequences; `shardwatch grants postgres` prints the grant")
        return WELL
    fullest = limits.sequences[0]
    return Measure(fullest.used_ratio, {"sequence": fullest.name, "left": fullest.left})


@check(
    "SequenceRunningOut",
    key="SequenceRunningOut.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=0,
    unit=Unit.FLAG,
    metric="instance_sequence_exhausted",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="A sequence has run out",
    says=("The sequence {sequence} on {instance_name} has run out.", "Every insert that needs a value from it fails."),
    fix="Widen {sequence} and its column to bigint, on every shard. That rewrites the table.",
)
def sequence_exhausted(instance: Instance, view: View) -> Result:
    """1 if a sequence has no value left that its column can hold."""
    if (limits := instance.limits) is None or limits.sequences is None:
        return _no_reading(instance, view)
    if not limits.sequences and limits.unreadable_sequences:
        return _no_reading(instance, view)
    spent = next((each for each in limits.sequences if each.left < 1), None)
    return Measure(1, {"sequence": spent.name}) if spent else WELL


def _ends_soon(last: LastPartition) -> bool:
    """Many jobs add the next partition only on the last day of a month, or in the last hours of a day."""
    return last.seconds_left < min(last.width / 48, _DAY / 2)


@check(
    "PartitionsRunningOut",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="instance_tables_near_last_partition",
    needs=Feature.RECOVERY,
    summary="A table is about to pass the end of its last partition",
    says=(
        "The partitions of {partitioned} on {instance_name} end in {left:duration}, and it has no default.",
        "After that, every insert of a row for the present fails.",
    ),
    fix="Add the next partition of {partitioned}, and find out why the job that does so has stopped.",
)
def partitions_ending(instance: Instance, view: View) -> Result:
    """Tables partitioned by time whose last partition ends within 12 hours, and within a 48th of its span."""
    if instance.limits is None or instance.limits.partitions is None:
        return _no_reading(instance, view)
    ending = [last for last in instance.limits.partitions if last.seconds_left and _ends_soon(last)]
    return Measure(len(ending), {"partitioned": ending[0].table, "left": ending[0].seconds_left}) if ending else WELL


def _was_in_use(last: LastPartition) -> bool:
    """Nobody lives for long with inserts that all fail, so a table that ended long ago only keeps the past."""
    return last.lapsed_seconds < min(max(2 * last.width, 7 * _DAY), 62 * _DAY)


def _already_reported(instance: Instance, view: View) -> set[str]:
    """The tables of its replicaset's open findings, which pass to a new primary."""
    ours = (facts for subject, facts in view.open.items() if subject.replicaset == instance.subject.replicaset)
    return {table for facts in ours for table in json.loads(str(facts.get("lapsed_tables") or "[]"))}


@check(
    "PartitionMissing",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=0,
    unit=Unit.COUNT,
    metric="instance_tables_without_current_partition",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="No partition of a table holds the present",
    says=(
        "No partition of {partitioned} on {instance_name} holds the present, and it has no default.",
        "If the application writes rows with today's date there, every such insert fails.",
        "It is one of {count:count} such tables.",
    ),
    fix="Add a partition of {partitioned} for the present. If the table only keeps the past, put it under "
    "tables.exclude in the config.",
)
def partition_missing(instance: Instance, view: View) -> Result:
    """Tables partitioned by time that have no partition for the present, less those that ended long ago."""
    if instance.limits is None or instance.limits.partitions is None:
        return _no_reading(instance, view)
    reported = _already_reported(instance, view)
    without_present = (last for last in instance.limits.partitions if not last.seconds_left)
    lapsed = sorted(last.table for last in without_present if _was_in_use(last) or last.table in reported)
    if not lapsed:
        return WELL
    count = len(lapsed) if len(lapsed) > 1 else None
    return Measure(len(lapsed), {"partitioned": lapsed[0], "count": count, "lapsed_tables": json.dumps(lapsed)})
