"""Can shardwatch see what it needs to?"""

from shardwatch.advice import literal
from shardwatch.checks.catalogue import Agreement, BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import WELL, Measure, Result
from shardwatch.checks.scopes import CLUSTER
from shardwatch.model import Cluster

_STEPS = {
    "no_answer": "Check that the instances run, and that the addresses can be reached from the exporter.",
    "bad_reply": "Check that the address is the database's own port.",
    "login_refused": "Check the user and password, and on PostgreSQL also pg_hba.conf.",
    "wrong_database": "The server runs. Put the name of the application's database at the end of the address.",
    "tls_failed": "The server runs. Check its certificate against tls in the config, or sslmode in the address.",
    "too_many_connections": "The server runs, and may be turning applications away too. "
    "Find the clients that hold its connections.",
    "refused": "The server runs. Its log says why it turns the connection away.",
    "unsafe": "The server runs. Turn on TLS, and set tls in the config.",
    "too_slow": "The server runs. Look at its load and at the network. If it is only far away, raise timeout.",
    "own_trouble": "The fault is on the exporter's side, and the cluster may be well. "
    "Check the exporter's DNS, network, limits and PG variables.",
}


@check(
    "ClusterUnreachable",
    scope=CLUSTER,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.FLAG,
    metric="cluster_unreachable",
    agreement=Agreement.ALL,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="shardwatch cannot read the cluster",
    says=("The cluster cannot be read: {detail}.", "It may be down, and no other alert can fire for it."),
    fix="Check the address, and what stands between it and the exporter.",
)
def cluster_unreachable(cluster: Cluster, _: View) -> Result:
    """1 if no known address answers by any protocol, or the login is refused."""
    if (failure := cluster.failure) is None:
        return WELL
    facts = {"reason": failure.reason, "detail": failure.detail}
    return Measure(1, facts, fix=literal(failure.fix or _STEPS.get(failure.reason, "")))


@check(
    "MonitoringIncomplete",
    scope=CLUSTER,
    severity=Severity.WARNING,
    hold=minutes(15),
    unit=Unit.COUNT,
    metric="monitoring_gaps",
    agreement=Agreement.ALL,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("ClusterUnreachable"), Cause("RaftNoLeader")),
    summary="shardwatch cannot see all of the cluster",
    says=("{what}", "The checks that need this are unknown, so their faults would go unseen."),
    fix="Give shardwatch what it lacks.",
)
def monitoring_gaps(cluster: Cluster, _: View) -> Result:
    """Missing grants, closed ports and other things that an operator can fix, which leave checks unknown."""
    if not (gaps := cluster.gaps):
        return WELL
    facts = {"reason": gaps[0].reason, "what": " ".join(gap.what for gap in gaps)}
    return Measure(len(gaps), facts, fix=literal(" ".join(dict.fromkeys(gap.fix for gap in gaps))))
