"""Does Patroni keep a leader, and would it elect another?"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, REPLICASET
from shardwatch.model import Cluster, Feature, Replicaset
from shardwatch.model.recovery import Manager
from shardwatch.text.wording import listing

_NO_API = Unknown("Patroni's API does not answer")


def _manager(replicaset: Replicaset) -> Manager | None:
    return replicaset.redundancy.manager if replicaset.redundancy else None


def _managers(cluster: Cluster) -> dict[str, Manager]:
    if not cluster.manager:
        return {}
    return {each.name: manager for each in cluster.replicasets if (manager := _manager(each))}


@check(
    "PatroniNoLeader",
    scope=CLUSTER,
    severity=Severity.CRITICAL,
    hold=40,  # a failover that works takes up to Patroni's ttl, which is 30 s by default
    unit=Unit.COUNT,
    metric="patroni_leaderless_replicasets",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="Patroni has no leader, so writes fail",
    says=("Patroni has no leader for {replicasets}: only standbys run there, and every write fails.", "{why}"),
    fix="Repair Patroni's store, such as etcd, and Patroni elects the leaders by itself.",
)
def leaderless(cluster: Cluster, view: View) -> Result:
    """Replicasets without a leader, when Patroni has lost its store or has no leader anywhere."""
    if not (managers := _managers(cluster)):
        return NOT_APPLICABLE
    if without := {name: manager for name, manager in managers.items() if manager.leaderless}:
        why = "It demotes every leader when it cannot reach its store, such as etcd, so that may be the cause."
        if any(manager.store_lost for manager in without.values()):
            why = "It cannot reach its store, such as etcd."
        elif all(manager.store_lost is False for manager in without.values()):
            why = ""
        facts = {"replicasets": listing(without), "why": why, "scope": next(iter(without.values())).scope}
        return Measure(len(without), facts)
    if any(each.offline for each in cluster.replicasets if each.name in managers):
        return GaveWay("ReplicasetOffline")
    return WELL


@check(
    "PatroniStoreLost",
    scope=CLUSTER,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="patroni_replicasets_without_store",
    needs=Feature.RECOVERY,
    caused_by=(Cause("PatroniNoLeader"),),
    summary="Patroni cannot reach its store",
    says=("Patroni cannot reach its store, such as etcd, for {replicasets}.", "{cost}"),
    fix="Repair the store, or the way to it. Do not stop or restart any member meanwhile.",
)
def store_lost(cluster: Cluster, view: View) -> Result:
    """Replicasets that still have a leader, although their Patroni cannot reach its store."""
    if not (managers := _managers(cluster)):
        return NOT_APPLICABLE
    if lost := {name: manager for name, manager in managers.items() if manager.store_lost and not manager.leaderless}:
        cost = "It cannot fail over, and a leader that has lost the store too is demoted."
        if any(manager.failsafe for manager in lost.values()):
            cost = "In failsafe mode a leader stays only while all its members answer, and there is no failover."
        return Measure(len(lost), {"replicasets": listing(lost), "cost": cost})
    if any(manager.leaderless for manager in managers.values()):
        return GaveWay("PatroniNoLeader")
    if any(manager.store_lost is None for manager in managers.values()):
        return _NO_API if view.open else NOT_APPLICABLE
    return WELL


@check(
    "PatroniPaused",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(60),
    unit=Unit.FLAG,
    metric="replicaset_patroni_paused",
    needs=Feature.RECOVERY,
    summary="Patroni is paused, and will not fail over",
    says=("Patroni is paused for {replicaset}.", "If its primary stops, nothing restarts or replaces it."),
    fix="Resume Patroni once the maintenance is over.",
)
def paused(replicaset: Replicaset, view: View) -> Result:
    """1 if Patroni is in maintenance mode."""
    if (manager := _manager(replicaset)) is None:
        return NOT_APPLICABLE
    if manager.paused is None:
        return _NO_API if replicaset.subject in view.open else NOT_APPLICABLE
    return Measure(int(manager.paused))


@check(
    "PatroniNotRunning",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.COUNT,
    metric="replicaset_servers_without_patroni",
    needs=Feature.RECOVERY,
    caused_by=(Cause("MultipleMasters"), Cause("PatroniNoLeader")),
    summary="PostgreSQL runs without its Patroni",
    says=(
        "Patroni has no session on {instances}, so it seems to have stopped while PostgreSQL runs.",
        "Such a standby is never promoted, and such a primary is not demoted when another takes over.",
    ),
    fix="Start Patroni on {instances}.",
)
def not_running(replicaset: Replicaset, view: View) -> Result:
    """Members that Patroni started, and to which it has no connection."""
    if (manager := _manager(replicaset)) is None:
        return NOT_APPLICABLE
    if stopped := manager.stopped_on:
        return Measure(len(stopped), {"instances": listing(stopped)}, witnesses=stopped)
    return WELL
