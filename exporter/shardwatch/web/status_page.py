"""The status page: one cluster in full, or a line for each of many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shardwatch.checks import Severity
from shardwatch.memory import Event
from shardwatch.snapshot import Snapshot
from shardwatch.web import search, templating
from shardwatch.web.cluster_view import Absent, ClusterView, patience
from shardwatch.web.shares import COLUMNS

_RECENTLY = 86400.0


@dataclass(frozen=True)
class Context:
    """All but the snapshots and the events that a page depends on."""

    metrics_path: str = "/metrics"
    among_many: bool = False  # there is a list of clusters to go back to
    chosen: str | None = None  # the name that was asked for
    query: str = ""
    missing: tuple[str, ...] = ()  # clusters without a recent poll
    stale: frozenset[str] = frozenset()
    overloaded: bool = False
    state_problem: str = ""


class Age(NamedTuple):
    taken: float  # Unix time
    patience: float  # 0 for a recording, which cannot go out of date


def render(snapshots: Sequence[Snapshot], events: Sequence[Event], context: Context) -> str:
    clusters: list[ClusterView | Absent] = [ClusterView(each, stale=each.name in context.stale) for each in snapshots]
    clusters += map(Absent, context.missing)
    clusters.sort(key=lambda cluster: cluster.urgency)
    now = max((each.taken for each in snapshots), default=events[-1].time if events else 0.0)
    common: dict[str, Any] = {
        "context": context,
        "recordings": [snapshot.recorded for snapshot in snapshots if snapshot.recorded],
        "age": _age(snapshots),
        "out_of_date": bool(snapshots) and len(context.stale) == len(snapshots),
        "now": now,
        "events": events[::-1],
        "last_fault": _last_fault(events, now),
    }
    if len(clusters) != 1:
        listed = [cluster for cluster in clusters if _matches(cluster, context.query)]
        states = Counter(cluster.state for cluster in clusters)
        return templating.render("fleet.html", clusters=clusters, listed=listed, states=states, **common)
    [cluster] = clusters
    results = (
        search.search(cluster.tiers, context.query) if context.query and isinstance(cluster, ClusterView) else None
    )
    return templating.render(
        "cluster.html", cluster=cluster, results=results, columns=COLUMNS, largest_first=search.largest_first, **common
    )


def render_unknown_cluster(events: Sequence[Event], context: Context) -> str:
    now = events[-1].time if events else 0.0
    values: dict[str, Any] = {"recordings": [], "age": None, "out_of_date": False, "now": now, "events": events[::-1]}
    return templating.render("unknown_cluster.html", context=context, **values)


def _age(snapshots: Sequence[Snapshot]) -> Age | None:
    """Of the newest poll. In a list, each cluster says for itself that it is out of date."""
    if not snapshots:
        return None
    longest = max((patience(each) for each in snapshots if not each.recorded), default=0)
    return Age(max(snapshot.taken for snapshot in snapshots), longest)


def _last_fault(events: Sequence[Event], now: float) -> Event | None:
    ended = [event for event in events if event.kind == "resolved" and event.severity != Severity.INFO]
    return ended[-1] if ended and now - ended[-1].time < _RECENTLY else None


def _matches(cluster: ClusterView | Absent, query: str) -> bool:
    if query.casefold() in cluster.name.casefold():
        return True
    replicasets = cluster.snapshot.cluster.replicasets if isinstance(cluster, ClusterView) else ()
    return any(search.matches(replicaset, query) for replicaset in replicasets)
