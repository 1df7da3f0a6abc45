"""Do requests wait on a master that looks healthy? One that never ends is in no count of errors or of time."""

from typing import NamedTuple

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, INSTANCE
from shardwatch.model import Cluster, Instance, Load
from shardwatch.model.instance import Writes

_FEWEST_WAITING = 2  # one may be a backup, or the building of an index
_OUR_OWN = 10  # requests that a master may serve for us and its peers meanwhile
_PILING_UP = 5


class Reading(NamedTuple):
    writes: Writes
    load: Load
    in_progress: float


class Wait(NamedTuple):
    """A run of readings in which no write has ended, and the requests in progress have not become fewer."""

    first: Reading
    latest: Reading
    fewest: float  # ever in progress: some clients keep a request open for good


def _after(old: Wait | None, now: Reading) -> Wait:
    if old is None:
        return Wait(now, now, now.in_progress)
    before = old.latest
    # Tarantool counts a write when it begins, so more attempts with no more errors are writes that wait too.
    none_failed = before.writes.attempted == now.writes.attempted or before.writes.errors == now.writes.errors
    nothing_written = none_failed and before.writes.progress == now.writes.progress
    continues = nothing_written and old.fewest < before.in_progress <= now.in_progress
    return Wait(old.first if continues else now, now, min(old.fewest, now.in_progress))


@tracker(dict[str, Wait]())
def waits(last: dict[str, Wait], cluster: Cluster, _: History) -> dict[str, Wait]:
    """By master."""
    return {
        each.name: _after(last.get(each.name), Reading(each.writes, each.load, each.load.in_progress))
        for each in cluster.instances
        if each.writes and each.load and each.load.in_progress is not None
    }


@check(
    "RequestsHanging",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=30,
    unit=Unit.SECONDS,
    metric="instance_hanging_requests_seconds",
    above=15,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(
        Cause("ReplicasetOffline", within=CLUSTER),
        Cause("ReplicasetReadOnly"),
        Cause("SyncQuorumLost"),
        Cause("WritesRefused"),
    ),
    summary="Requests wait on a master, and no write ends there",
    says=(
        "{waiting:count} requests are waiting on {instance_name}, and no write has ended there for {value:duration}.",
        "Unless they are long queries, its disk or its queue of requests is stuck, and writes to {replicaset} hang.",
    ),
    fix="Look at the disk of {instance_name}, and in its log for a limit that has been reached.",
)
def requests_hanging(instance: Instance, view: View) -> Result:
    """Seconds for which requests have been in progress on a master, while no write ended and little else did."""
    opened = view.open.get(instance.subject)
    if (wait := view.history[waits].get(instance.name)) is None:
        return Unknown(view.cluster.why_unknown("details")) if opened and instance.read_only is None else NOT_APPLICABLE
    first, latest, fewest = wait
    if opened and isinstance(at_opening := opened.get("fewest"), float | int):
        fewest = min(fewest, at_opening)
    waiting = latest.in_progress - fewest
    if waiting < _FEWEST_WAITING or not latest.writes.attempted:
        return WELL
    facts = {"waiting": waiting, "fewest": fewest, "progress": latest.writes.progress, "since": first.writes.at}
    if (
        opened
        and opened.get("progress") == latest.writes.progress
        and isinstance(since := opened["since"], float | int)
    ):
        return Measure(latest.writes.at - since, {**facts, "since": since})
    is_idle = latest.load.requests - first.load.requests <= _OUR_OWN
    is_piling_up = latest.in_progress - first.in_progress >= _PILING_UP
    return Measure(latest.writes.at - first.writes.at, facts) if is_idle or is_piling_up else WELL
