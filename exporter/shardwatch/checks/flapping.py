"""Does an instance keep going down, or a Raft leader keep changing?"""

from collections.abc import Mapping

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check
from shardwatch.checks.elections import leaderships
from shardwatch.checks.failures import LOOK_BACK, failures
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, Result
from shardwatch.checks.scopes import CLUSTER, INSTANCE, RAFT_GROUP
from shardwatch.checks.stalls import takes_the_writes
from shardwatch.model import Cluster, Instance, RaftGroup

Times = dict[str, list[float]]

_ELECTION_LOOK_BACK = 15 * 60.0
_LOOP_SECONDS = 180.0
_STEADY_SECONDS = 60.0
_MOST_AT_ONCE = 1000  # whatever a server claims


def _recent(last: Times, new: Mapping[str, int], now: float, look_back: float) -> Times:
    kept = {name: [at for at in times if now - at < look_back] for name, times in last.items()}
    for name, count in new.items():
        kept.setdefault(name, []).extend([now] * min(count, _MOST_AT_ONCE))
    return {name: times for name, times in kept.items() if times}


@tracker(Times(), note=("recent_failures.1", Times))
def recent_failures(last: Times, cluster: Cluster, history: History) -> Times:
    """By instance."""
    new = {name: each.new for name, each in history[failures].items() if each.new}
    return _recent(last, new, cluster.at, LOOK_BACK)


@tracker(Times(), note=("recent_elections.1", Times))
def recent_elections(last: Times, cluster: Cluster, history: History) -> Times:
    """By the replicaset of the Raft group, which is empty for a group that spans the cluster."""
    new = {group.replicaset: 1 for group, each in history[leaderships].items() if each.just_changed}
    return _recent(last, new, cluster.at, _ELECTION_LOOK_BACK)


@check(
    "InstanceFlapping",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=0,
    unit=Unit.COUNT,
    metric="instance_recent_failures",
    above=2,
    caused_by=(Cause("InstanceFlapping", severity=Severity.CRITICAL),),
    summary="An instance keeps going down",
    says=(
        "{instance_name} has gone down {value:count} times in 30 minutes, apart from clean shutdowns that we saw.",
        "Each time, queries that need it can hang until a failover.",
    ),
    fix="Read the log of {instance_name}, and look for the OOM killer, a full disk or a failing network.",
)
def instance_flapping(instance: Instance, view: View) -> Result:
    """Crashes and unexplained restarts in the last 30 minutes."""
    times = view.history[recent_failures].get(instance.name)
    return Measure(len(times)) if times else WELL


@check(
    "RaftLeaderFlapping",
    scope=RAFT_GROUP,
    severity=Severity.WARNING,
    hold=0,
    unit=Unit.COUNT,
    metric="raft_recent_leader_changes",
    above=3,
    caused_by=(Cause("InstanceFlapping", within=CLUSTER),),
    summary="The Raft leader keeps changing",
    says=(
        "The Raft leader has changed {value:count} times in 15 minutes, not counting clean shutdowns.",
        "The elections are those of {replicaset}.",
        "Nothing fails over during an election.",
    ),
    fix="Look for a voter that is short of CPU or has a slow disk, and for packet loss between the voters.",
)
def leader_flapping(group: RaftGroup, view: View) -> Result:
    """Changes of leader in the last 15 minutes, less those after a clean shutdown."""
    times = view.history[recent_elections].get(group.subject.replicaset)
    return Measure(len(times)) if times else WELL


@check(
    "InstanceFlapping",
    key="InstanceFlapping.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=0,
    unit=Unit.COUNT,
    metric="instance_crash_loop_failures",
    above=2,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="A master is in a crash loop",
    says=(
        "{instance_name} has gone down {value:count} times in the last few minutes, and is still the master.",
        "Queries that need {replicaset} fail each time, and it comes back too soon for a failover.",
    ),
    fix="Read the log of {instance_name} just before a crash, and look for the OOM killer or a liveness probe.",
)
def master_in_crash_loop(instance: Instance, view: View) -> Result:
    """A master's crashes in the three minutes up to its latest, until it has been up for a minute."""
    times = view.history[recent_failures].get(instance.name)
    if not times or not takes_the_writes(instance, view.cluster):
        return NOT_APPLICABLE
    if view.cluster.at - times[-1] > _STEADY_SECONDS:
        if instance.name not in view.cluster.down:
            return WELL
        is_offline = view.cluster.replicaset_of(instance.subject).offline
        return GaveWay("ReplicasetOffline" if is_offline else "ReplicasetReadOnly")
    return Measure(sum(times[-1] - at < _LOOP_SECONDS for at in times))
