"""Does an instance keep everyone waiting? Our own probes show it, as they cost a server next to nothing."""

import statistics
from typing import NamedTuple

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE
from shardwatch.model import Cluster, Instance

_PROBES = 9  # that are kept
_FEWEST_PROBES = 6
_NEGLIGIBLE_SECONDS = 0.01


class Probes(NamedTuple):
    fastest: float  # ever, which is the way there and back
    recent: tuple[tuple[float, float], ...]  # each time taken, and the longest that our own delay can explain


@tracker(dict[str, Probes]())
def probes(last: dict[str, Probes], cluster: Cluster, _: History) -> dict[str, Probes]:
    """By instance."""
    times = {each.name: each.probe_seconds for each in cluster.instances if each.probe_seconds is not None}
    now = {each.name: last[each.name] for each in cluster.instances if each.name in last}
    if len(times) < 2:
        return now  # with no other to compare it with, a delay may be our own
    # When we are short of CPU every probe is late, and those that are handled last are the latest.
    ours = 3 * statistics.median_low(times.values())
    for name, seconds in times.items():
        old = now.get(name) or Probes(seconds, ())
        now[name] = Probes(min(old.fastest, seconds), (*old.recent[1 - _PROBES :], (seconds, ours)))
    return now


@check(
    "InstanceStalling",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.SECONDS,
    metric="instance_stall_seconds",
    above=0.25,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(Cause("ReplicasetOffline"), Cause("InstanceOffline")),
    summary="An instance is slow to answer anything",
    says=(
        "{instance_name} takes {delay_ms:count} ms more than it did to answer a trivial request, unlike its peers.",
        "Unless the network is the cause, every query that needs it waits as long.",
    ),
    fix="Look on the host of {instance_name} for a CPU limit, swapping or a busy disk, and for a heavy query.",
)
def instance_stalling(instance: Instance, view: View) -> Result:
    """By how much most of our recent probes were slower than its fastest, and than its peers' probes."""
    own, opened = view.history[probes].get(instance.name), view.open.get(instance.subject)
    if own is None or len(own.recent) < _FEWEST_PROBES:
        return Unknown("it has not been probed often enough") if opened else NOT_APPLICABLE
    fastest = own.fastest
    if opened and isinstance(at_opening := opened.get("fastest"), float):
        fastest = min(fastest, at_opening)
    delays = sorted([seconds - max(fastest, ours) for seconds, ours in own.recent])
    delay = delays[(len(delays) - 1) // 2]
    return Measure(delay, {"delay_ms": delay * 1000, "fastest": fastest}) if delay > _NEGLIGIBLE_SECONDS else WELL
