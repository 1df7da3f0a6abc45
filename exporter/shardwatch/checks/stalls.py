"""Does an instance keep everyone waiting? Our own probes show it, as they cost a server next to nothing."""

import math
import statistics
from typing import NamedTuple

from shardwatch.checks.catalogue import Agreement, BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE
from shardwatch.model import Cluster, Instance, Purpose

_KEPT_SECONDS = 45.0
_FEWEST_PROBES = 6
_LATEST_PROBES = 7  # that the warning goes by
_PROMPT_SECONDS = 0.05
_STALLED_SECONDS = 1.0
_PROOF_SECONDS = 25.0
_SILENT = math.inf
_TOO_FEW = Unknown("it has not been probed often enough")


class Probe(NamedTuple):
    at: float
    seconds: float
    ours: float  # the longest that a delay of our own can explain


class Probes(NamedTuple):
    fastest: float  # ever, which is the way there and back
    recent: tuple[Probe, ...]
    all_prompt: bool


def _seconds(instance: Instance) -> float | None:
    if instance.reachable is False:
        return None if instance.port_closed or instance.own_trouble else _SILENT
    return instance.probe_seconds


@tracker(dict[str, Probes]())
def probes(last: dict[str, Probes], cluster: Cluster, _: History) -> dict[str, Probes]:
    """By instance."""
    times = {each.name: seconds for each in cluster.instances if (seconds := _seconds(each)) is not None}
    now = {each.name: last[each.name] for each in cluster.instances if each.name in last}
    if len(times) < 2:
        return now  # with no other to compare it with, a delay may be our own
    # When we are short of CPU every probe is late, and those that are handled last are the latest.
    if (ours := 3 * statistics.median_low(times.values())) == _SILENT:
        return now
    for name, seconds in times.items():
        old = now.get(name) or Probes(seconds, (), True)
        is_dated = len(old.recent) >= _LATEST_PROBES and cluster.at - old.recent[0].at > _KEPT_SECONDS
        recent = (*old.recent[is_dated:], Probe(cluster.at, seconds, ours))
        all_prompt = seconds < _PROMPT_SECONDS and (old.all_prompt or all(p.seconds < _PROMPT_SECONDS for p in recent))
        now[name] = Probes(min(old.fastest, seconds), recent, all_prompt)
    return now


def _fastest(instance: Instance, own: Probes, view: View) -> float:
    """An exporter that starts during a stall may see no fast answer."""
    at_opening = view.open.get(instance.subject, {}).get("fastest")
    return min(own.fastest, at_opening) if isinstance(at_opening, float) else own.fastest


def _delay(probe: Probe, fastest: float) -> float:
    return probe.seconds if probe.seconds == _SILENT else probe.seconds - max(fastest, probe.ours)


@check(
    "InstanceStalling",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.SECONDS,
    metric="instance_stall_seconds",
    above=0.25,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(
        Cause("ReplicasetOffline"),
        Cause("InstanceOffline"),
        Cause("InstanceStalling", severity=Severity.CRITICAL),
    ),
    summary="An instance is slow to answer anything",
    says=(
        "{instance_name} takes {delay_ms:count} ms more than it did to answer a trivial request, unlike its peers.",
        "Unless the network is the cause, every query that needs it waits as long.",
    ),
    fix="Look on the host of {instance_name} for a CPU limit, swapping or a busy disk, and for a heavy query.",
)
def instance_stalling(instance: Instance, view: View) -> Result:
    """By how much most of our recent probes were slower than its fastest, and than its peers' probes."""
    own = view.history[probes].get(instance.name)
    if own and own.all_prompt and len(own.recent) >= _FEWEST_PROBES:
        return WELL
    answered = [probe for probe in own.recent if probe.seconds != _SILENT][-_LATEST_PROBES:] if own else []
    if own is None or len(answered) < _FEWEST_PROBES:
        return _TOO_FEW if instance.subject in view.open else NOT_APPLICABLE
    fastest = _fastest(instance, own, view)
    delay = statistics.median_low(_delay(probe, fastest) for probe in answered)
    return Measure(delay, {"delay_ms": delay * 1000, "fastest": fastest}) if delay > _PROMPT_SECONDS else WELL


def takes_the_writes(instance: Instance, cluster: Cluster) -> bool:
    """Whether it is the master, or would be if it answered."""
    replicaset = cluster.replicaset_of(instance.subject)
    if replicaset.purpose not in (Purpose.STORAGE, Purpose.COORDINATOR):
        return False
    if replicaset.master:
        return replicaset.master == instance.name
    others_write = any(member.read_only is False for member in replicaset.members if member is not instance)
    return instance.read_only is not True and not others_write


@check(
    "InstanceStalling",
    key="InstanceStalling.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=10,
    unit=Unit.FLAG,
    metric="instance_master_stalled",
    blocks_load=BlocksLoad.IF_FOUND,
    agreement=Agreement.ALL,
    summary="A master stalls for seconds at a time",
    says=(
        "{instance_name} has taken over a second to answer {share:percent} of our trivial requests, unlike its peers.",
        "Queries that need {replicaset} wait or time out, and it answers too often for a failover.",
    ),
    fix="Look on the host of {instance_name} for a CPU limit, swapping or a busy disk, and for a heavy query.",
)
def master_stalling(instance: Instance, view: View) -> Result:
    """1 if a master has been over a second late for half of our probes, for half a minute, and still answers some."""
    own, was_open = view.history[probes].get(instance.name), instance.subject in view.open
    if (own is None or own.all_prompt) and not was_open:
        return NOT_APPLICABLE
    if not takes_the_writes(instance, view.cluster):
        return NOT_APPLICABLE
    if own is None or len(own.recent) < _FEWEST_PROBES:
        return _TOO_FEW if was_open else WELL
    fastest = _fastest(instance, own, view)
    stalled = [probe for probe in own.recent if _delay(probe, fastest) > _STALLED_SECONDS]
    since_first = [probe for probe in own.recent if stalled and probe.at >= stalled[0].at]
    late_answers = sum(_PROMPT_SECONDS < _delay(probe, fastest) < _SILENT for probe in since_first)
    has_recovered = all(_delay(probe, fastest) < _PROMPT_SECONDS for probe in own.recent[-3:])
    if not stalled or has_recovered:
        return WELL
    if late_answers < 3:  # one long silence is an outage, which other checks name
        return _gave_way(instance, view) if was_open else WELL
    share = len(stalled) / len(since_first)
    is_proved = share >= 0.5 and len(stalled) >= 4 and since_first[-1].at - since_first[0].at >= _PROOF_SECONDS
    return Measure(1, {"share": share, "fastest": fastest}) if is_proved or was_open else WELL


def _gave_way(instance: Instance, view: View) -> Result:
    if view.cluster.replicaset_of(instance.subject).offline:
        return GaveWay("ReplicasetOffline")
    return GaveWay("ReplicasetReadOnly") if instance.down else Unknown("it has seldom answered of late")
