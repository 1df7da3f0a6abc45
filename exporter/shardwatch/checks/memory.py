"""Is there room for more rows?

Tarantool claims its quota 16 MiB at a time and never gives it back, so what is claimed says little. What counts is
the memory that is committed: to indexes, or to slabs of rows. A slab serves rows of one size until it is empty.
"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.checks.write_outcomes import failing_lately, write_outcomes
from shardwatch.model import Cluster, Feature, Instance, Memory

# Rows and indexes claim apart, so when one of them runs out, nearly this much may lie unused with the other.
_CLAIM_BYTES = 16 * 2**20
_EXHAUSTED = 0.985
_FRAGMENTED = 0.1  # of the quota lies free inside slabs

_SAMPLE_SECONDS = 600.0
_SAMPLES_IN_HALF_AN_HOUR = 3
_HALF_HOURS_IN_A_DAY = 48

Samples = list[tuple[float, dict[str, float]]]  # the time, and the bytes in use by instance


def _free_in_slabs(memory: Memory) -> float:
    if memory.items_size is None or memory.items_used is None:
        return 0.0
    return max(memory.items_size - memory.items_used, 0)


def _committed(memory: Memory) -> float:
    """The part of the quota that a row of a new size cannot have."""
    committed = memory.arena_used + _free_in_slabs(memory) + _CLAIM_BYTES
    return min(committed, memory.quota_used) / memory.quota if memory.quota else 0.0


def is_exhausted(memory: Memory) -> bool:
    return _committed(memory) > _EXHAUSTED


def may_be_exhausted(memory: Memory) -> bool:
    """With large rows, a second claim can lie unused: the one that small rows began."""
    return is_exhausted(memory._replace(arena_used=memory.arena_used + _CLAIM_BYTES))


def _is_fragmented(memory: Memory) -> bool:
    return _free_in_slabs(memory) > _FRAGMENTED * memory.quota


def _pressure(instance: Instance, memory: Memory | None, view: View) -> Result:
    if instance.name in view.cluster.down and instance.subject not in view.open:
        return NOT_APPLICABLE
    if memory is None or not memory.quota:
        return Unknown(view.cluster.why_unknown("details"))
    stranded = _free_in_slabs(memory) if _is_fragmented(memory) else None
    return Measure(_committed(memory), {"quota": memory.quota, "used": memory.arena_used, "stranded": stranded})


_COMMITTED = "{instance_name} has committed {value:percent} of its {quota:bytes} memory quota, and uses {used:bytes}."
_STRANDED = "{stranded:bytes} is free only for rows of the sizes that were deleted, until a restart."


@check(
    "MemoryHigh",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_memory_high_ratio",
    above=0.85,
    needs=Feature.MEMORY_QUOTA,
    caused_by=(
        Cause("MemoryHigh", within=REPLICASET, severity=Severity.CRITICAL),
        Cause("WritesRefused", within=REPLICASET, severity=Severity.CRITICAL),
    ),
    summary="An instance is running out of memory",
    says=(_COMMITTED, _STRANDED, "Inserts fail once all of it is committed."),
    fix="Raise the memory quota of every member of {replicaset}, or add a replicaset.",
)
def memory_high(instance: Instance, view: View) -> Result:
    """The part of the memory quota that is committed to indexes and to slabs of rows."""
    return _pressure(instance, instance.memory, view)


@check(
    "MemoryHigh",
    key="MemoryHigh.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_memory_full_ratio",
    above=_EXHAUSTED,
    needs=Feature.MEMORY_QUOTA,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("WritesRefused", within=REPLICASET, severity=Severity.CRITICAL),),
    summary="An instance is out of memory",
    says=(
        _COMMITTED,
        _STRANDED,
        "Inserts are failing or about to, and one that spans replicasets can be applied in part.",
    ),
    fix="Raise the memory quota of every member of {replicaset} now.",
)
def memory_full(instance: Instance, view: View) -> Result:
    """The committed part of the memory quota, unless there is room inside the slabs and writes succeed."""
    if instance.memory and _is_fragmented(instance.memory):
        outcomes = view.history[write_outcomes].get(instance.name)
        if not (outcomes and failing_lately(outcomes, view.cluster.at)):
            return WELL
    return _pressure(instance, instance.memory, view)


@check(
    "SystemMemoryHigh",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_system_memory_high_ratio",
    above=0.85,
    needs=Feature.MEMORY_QUOTA,
    summary="An instance is running out of memory for its system tables",
    says=(
        "{instance_name} has committed {value:percent} of the {quota:bytes} that it keeps for its system tables.",
        "Once that is full, it cannot store the Raft log or apply changes to the schema.",
    ),
    fix="Raise the system memory quota of every instance, and restart them one at a time.",
)
def system_memory_high(instance: Instance, view: View) -> Result:
    """The committed part of the separate quota for system tables, where the server shows it."""
    if instance.system_memory is None and instance.subject not in view.open:
        return NOT_APPLICABLE
    return _pressure(instance, instance.system_memory, view)


@tracker(Samples(), note=("memory_samples.1", Samples))
def memory_samples(last: Samples, cluster: Cluster, _: History) -> Samples:
    """Over the last hour, the oldest first. A gap starts them afresh."""
    age = cluster.at - last[-1][0] if last else None
    if Feature.MEMORY_QUOTA not in cluster.features or (age is not None and 0 <= age < _SAMPLE_SECONDS):
        return last
    used = {instance.name: instance.memory.arena_used for instance in cluster.instances if instance.memory}
    kept = last[-2 * _SAMPLES_IN_HALF_AN_HOUR :] if age is not None and 0 <= age < 2 * _SAMPLE_SECONDS else []
    return [*kept, (cluster.at, used)]


@check(
    "MemoryFullSoon",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.RATIO,
    metric="instance_memory_forecast_ratio",
    above=1,
    needs=Feature.MEMORY_QUOTA,
    caused_by=(Cause("MemoryHigh", within=REPLICASET),),
    summary="An instance will run out of memory within a day",
    says=(
        "At the last hour's rate, {instance_name} will need {value:percent} of its memory quota in a day.",
        "Inserts fail once it is full.",
    ),
    fix="Raise the memory quota of every member of {replicaset}, add a replicaset, or delete data.",
)
def memory_full_soon(instance: Instance, view: View) -> Result:
    """The part of the quota in use in a day, by the slower of the last two half hours: one load is no trend."""
    half_hourly = view.history[memory_samples][::_SAMPLES_IN_HALF_AN_HOUR]
    used = [sample[instance.name] for _, sample in half_hourly if instance.name in sample]
    if len(used) < 3 or instance.memory is None or not instance.memory.quota:
        return (
            Unknown("its memory has not been watched for an hour") if instance.subject in view.open else NOT_APPLICABLE
        )
    earliest, earlier, latest = used
    growth = min(latest - earlier, earlier - earliest)
    return Measure(max(latest + _HALF_HOURS_IN_A_DAY * growth, 0) / instance.memory.quota)
