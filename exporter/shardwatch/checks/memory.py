"""Is there room for more rows?"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.model import Feature, Instance


def _pressure(instance: Instance, view: View, arena_above: float) -> Result:
    if instance.name in view.cluster.down:
        return NOT_APPLICABLE
    if (memory := instance.memory) is None or not memory.quota:
        return Unknown(view.cluster.why_unknown("details"))
    # The quota is claimed in large slabs and never returned, so it means pressure only if the arena is well used.
    if memory.arena_used <= arena_above * memory.quota_used:
        return WELL
    return Measure(memory.quota_used / memory.quota, {"quota": memory.quota, "used": memory.arena_used})


_MEMORY = "{instance_name} has claimed {value:percent} of its {quota:bytes} memory quota, and uses {used:bytes}."


@check(
    "MemoryHigh",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_memory_high_ratio",
    above=0.85,
    needs=Feature.MEMORY_QUOTA,
    caused_by=(Cause("MemoryHigh", within=REPLICASET, severity=Severity.CRITICAL),),
    summary="An instance is running out of memory",
    says=(_MEMORY, "Inserts can start to fail well before all of it is used."),
    fix="Raise the memory quota of every member of {replicaset}, or add a replicaset.",
)
def memory_high(instance: Instance, view: View) -> Result:
    """The claimed part of the memory quota, while over 60% of what is claimed is in use."""
    return _pressure(instance, view, 0.6)


@check(
    "MemoryHigh",
    key="MemoryHigh.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_memory_full_ratio",
    above=0.985,
    needs=Feature.MEMORY_QUOTA,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="An instance is out of memory",
    says=(_MEMORY, "Inserts are failing or about to, and one that spans replicasets can be applied in part."),
    fix="Raise the memory quota of every member of {replicaset} now.",
)
def memory_full(instance: Instance, view: View) -> Result:
    """The claimed part of the memory quota, while over 75% of what is claimed is in use."""
    return _pressure(instance, view, 0.75)
