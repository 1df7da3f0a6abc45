"""Can shardwatch see what it needs to?"""

from collections.abc import Iterator

from shardwatch.checks.catalogue import Measure, Result, Severity, check, minutes
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Subject


@check(
    "MonitoringIncomplete",
    severity=Severity.WARNING,
    hold=minutes(15),
    metric="monitoring_gaps",
    own_sight=True,
    summary="shardwatch cannot see all of the cluster",
    says=("{what}", "The checks that need this are unknown, so their faults would go unseen."),
    fix="{step}",
)
def monitoring_gaps(cluster: Cluster, _: History) -> Iterator[Result]:
    """Missing grants, closed ports and other things that an operator can fix, which leave checks unknown."""
    gaps = cluster.gaps
    what, step = " ".join(gap.what for gap in gaps), " ".join(dict.fromkeys(gap.fix for gap in gaps))
    yield Measure(Subject(), len(gaps), {"reason": gaps[0].reason if gaps else None, "what": what, "step": step})
