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

    @property
    def waiting(self) -> float:
        return self.load.in_progress or 0


class Wait(NamedTuple):
    """A run of readings in which no write has ended, and the requests in progress have not become fewer."""

    first: Reading
    latest: Reading


def _continues(wait: Wait, now: Reading) -> bool:
    before = wait.latest.writes
    nothing_written = (before.attempted, before.progress) == (now.writes.attempted, now.writes.progress)
    return nothing_written and now.waiting >= wait.latest.waiting


@tracker(dict[str, Wait]())
def waits(last: dict[str, Wait], cluster: Cluster, _: History) -> dict[str, Wait]:
    """By master, for those that have taken writes and have requests in progress."""
    now = {}
    for each in cluster.instances:
        if each.writes and each.load and each.writes.attempted and (each.load.in_progress or 0) >= _FEWEST_WAITING:
            old, reading = last.get(each.name), Reading(each.writes, each.load)
            now[each.name] = Wait(old.first if old and _continues(old, reading) else reading, reading)
    return now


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
    was_open = instance.subject in view.open
    if (wait := view.history[waits].get(instance.name)) is None:
        if was_open and instance.read_only is None:
            return Unknown(view.cluster.why_unknown("details"))
        return WELL if was_open else NOT_APPLICABLE
    first, latest = wait
    is_idle = latest.load.requests - first.load.requests <= _OUR_OWN
    if not (is_idle or latest.waiting - first.waiting >= _PILING_UP or was_open):
        return WELL
    seconds = latest.writes.at - first.writes.at
    known = view.open.get(instance.subject, {}).get("value")
    if isinstance(known, float | int) and seconds < known:
        return Unknown("its requests in progress have not been watched for long enough")
    return Measure(seconds, {"waiting": latest.waiting})
