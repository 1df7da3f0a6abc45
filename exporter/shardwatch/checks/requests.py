"""Do an instance's requests fail more often, or take longer, than they did and than its peers' do?

An application has errors and slow queries of its own, so these are warnings, and only a change counts.
"""

import math
import statistics
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, INSTANCE
from shardwatch.model import Cluster, Instance
from shardwatch.model.instance import Requests

_FADING_SECONDS = 30.0  # in which a request's weight among the recent ones falls to about a third
_FEWEST_RECENT = 20  # requests that make a figure, and failures that make a fault
_FEWEST_IN_A_READING = 5
_FEWEST_PAST = 100
_PEERS = 8
_MANY = 0.4
_SLOWER = 5  # times the usual
_CAUSES_ANYWHERE = (
    "ReplicasetOffline",
    "ReplicasetReadOnly",
    "WritesRefused",
    "SyncQuorumLost",
    "SyncReplicaMissing",
    "TierNotBootstrapped",
    "BucketsMissing",
    "RouterFailing",
    "InstanceStalling",
    "InstanceFlapping",
    "RequestsHanging",
    "LockQueue",
    "ConnectionsExhausted",
    "PartitionMissing",
)
_CAUSES = (
    *(Cause(name, within=CLUSTER) for name in _CAUSES_ANYWHERE),
    Cause("SequenceRunningOut", within=CLUSTER, severity=Severity.CRITICAL),
)


class Totals(NamedTuple):
    answered: float = 0.0
    failed: float = 0.0
    seconds: float = 0.0


class Served(NamedTuple):
    counters: Requests
    recent: Totals = Totals()
    readings: int = 1
    mean_seconds_before: float = 0.0  # `mean_seconds` before its last change
    mean_seconds: float = 0.0  # of the requests between the last two readings, or as before if they were few

    @property
    def past(self) -> Totals:
        """From its start until the recent requests."""
        return Totals(*(whole - recent for whole, recent in zip(_totals(self.counters), self.recent, strict=True)))


def _totals(counters: Requests) -> Totals:
    return Totals(counters.answered, counters.failed or 0, counters.seconds or 0)


def _after(old: Served | None, counters: Requests) -> Served:
    if old is None or counters.answered < old.counters.answered:
        return Served(counters)
    if counters.at <= old.counters.at:
        return old
    before, recent = _totals(old.counters), old.recent
    answered, now = counters.answered - before.answered, _totals(counters)
    failed, seconds = max(now.failed - before.failed, 0), max(now.seconds - before.seconds, 0)
    kept = math.exp((old.counters.at - counters.at) / _FADING_SECONDS)
    # A run without an error shows that the errors are over.
    failed_before = 0 if answered >= _FEWEST_RECENT and not failed else recent.failed * kept
    faded = Totals(recent.answered * kept + answered, failed_before + failed, recent.seconds * kept + seconds)
    if answered < _FEWEST_IN_A_READING:
        return old._replace(counters=counters, recent=faded, readings=old.readings + 1)
    return Served(counters, faded, old.readings + 1, old.mean_seconds, seconds / answered)


@tracker((frozenset[str](), -math.inf))
def _last_fall_or_return(
    last: tuple[frozenset[str], float], cluster: Cluster, _: History
) -> tuple[frozenset[str], float]:
    """Who is down, and since when that has been so."""
    return last if cluster.down == last[0] else (cluster.down, cluster.at)


@tracker(dict[str, Served]())
def served(last: dict[str, Served], cluster: Cluster, history: History) -> dict[str, Served]:
    """By instance. The requests that an outage held up end after it, so the count starts afresh around one."""
    _, changed_at = history[_last_fall_or_return]
    now = {}
    for instance in cluster.instances:
        if instance.requests:
            old = last.get(instance.name)
            now[instance.name] = _after(old if old and old.counters.at >= changed_at else None, instance.requests)
    return now


def _error_ratio(totals: Totals) -> float:
    return min(totals.failed / totals.answered, 1)


def _mean_seconds(totals: Totals) -> float:
    return totals.seconds / totals.answered


def _of_peers(instance: Instance, view: View, figure: Callable[[Totals], float]) -> float | None:
    """The middle figure of a few other instances that are about as busy."""
    others = (each.recent for name, each in view.history[served].items() if name != instance.name)
    fewest = max(view.history[served][instance.name].recent.answered / 5, _FEWEST_RECENT)
    busy = list(islice((recent for recent in others if recent.answered >= fewest), _PEERS))
    return statistics.median(map(figure, busy)) if busy else None


def _usual(instance: Instance, view: View, figure: Callable[[Totals], float], peers: float | None) -> float | None:
    """Its own past, or its peers' present if it has none."""
    own = view.history[served][instance.name]
    at_opening = view.open.get(instance.subject, {}).get("usual")
    stands_out = peers is None or peers < figure(own.recent) / 2
    # A lasting fault becomes part of its past. That ends the finding only if its peers have changed alike.
    if isinstance(at_opening, float | int) and stands_out:
        return at_opening
    return figure(own.past) if own.past.answered >= _FEWEST_PAST else peers


def _unmeasured(instance: Instance, view: View, has_counter: bool) -> Result | None:
    was_open = instance.subject in view.open
    if instance.requests is None:
        return Unknown(view.cluster.why_unknown("details")) if was_open else NOT_APPLICABLE
    if not has_counter:
        return NOT_APPLICABLE
    own = view.history[served][instance.name]
    if own.readings < 3 and was_open:
        return Unknown("its counters have not been read often enough")
    return WELL if own.recent.answered < _FEWEST_RECENT else None


@check(
    "RequestsFailing",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(2),
    unit=Unit.RATIO,
    metric="instance_extra_errors_ratio",
    above=0.05,
    caused_by=_CAUSES,
    summary="More requests fail than usual",
    says=(
        "{ratio:percent} of the recent requests to {instance_name} failed or were rolled back, where {usual:percent} "
        "is usual.",
        "On other instances it is {peers:percent}.",
        "The cause may be the cluster, or a change in the application.",
    ),
    fix="Read the errors that the application gets through {instance_name}, and ask what was changed lately.",
)
def requests_failing(instance: Instance, view: View) -> Result:
    """The share of its recent requests that failed, less the usual, if that is near half or twice its peers'."""
    has_counter = instance.requests is not None and instance.requests.failed is not None
    if (result := _unmeasured(instance, view, has_counter)) is not None:
        return result
    recent = view.history[served][instance.name].recent
    if recent.failed < _FEWEST_RECENT:
        return WELL
    ratio, peers = _error_ratio(recent), _of_peers(instance, view, _error_ratio)
    if (usual := _usual(instance, view, _error_ratio, peers)) is None:
        return WELL
    chance = 4 * math.sqrt(max(usual * (1 - usual), 0) / recent.answered)
    stands_out = peers is not None and peers < ratio / 2
    # Errors that are spread evenly are the application's own, unless they are most of what it sends.
    if ratio - usual <= chance or not (stands_out or ratio > _MANY + 1 / math.sqrt(recent.answered)):
        return WELL
    return Measure(ratio - usual, {"ratio": ratio, "usual": max(usual, 0), "peers": peers})


@check(
    "RequestsSlow",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.SECONDS,
    metric="instance_slow_requests_seconds",
    above=0.5,
    caused_by=_CAUSES,
    summary="Requests take far longer than usual",
    says=(
        "Recent requests to {instance_name} took {mean_ms:count} ms on average, where {usual_ms:number} ms is usual.",
        "On other instances they take {peers_ms:number} ms.",
        "The cause may be a server that is overloaded or waits on another, or heavier queries.",
    ),
    fix="Look at the CPU and disk of {instance_name} and of the masters, and at what the application has begun to run.",
)
def requests_slow(instance: Instance, view: View) -> Result:
    """The mean time of its requests in the faster of the last two readings, if that is five times the usual."""
    has_counter = instance.requests is not None and instance.requests.seconds is not None
    if (result := _unmeasured(instance, view, has_counter)) is not None:
        return result
    own = view.history[served][instance.name]
    # One long statement, such as a VACUUM, adds all of its time to one reading.
    mean = min(own.mean_seconds, own.mean_seconds_before)
    if instance.subject not in view.open and mean * own.past.answered < _SLOWER * own.past.seconds:
        return WELL
    peers = _of_peers(instance, view, _mean_seconds)
    usual = _usual(instance, view, _mean_seconds, peers)
    if usual is None or mean <= _SLOWER * usual:
        return WELL
    in_ms = {"mean_ms": mean * 1000, "usual_ms": usual * 1000, "peers_ms": None if peers is None else peers * 1000}
    return Measure(mean, {**in_ms, "usual": usual})
