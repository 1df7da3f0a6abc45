"""Do requests work, and is all data served? Then topology, Raft and replication."""

from dashboards.grafana import NUMBER, UNKNOWN_COLOUR, Look, dashboard, graph, stat, table, timeline
from dashboards.queries import CLUSTER, INSTANCE, NOT_APPLICABLE, REPLICASET, TIER, constant, top
from dashboards.queries import ONE_CLUSTER as q
from dashboards.verdicts import ABOUT_STATUS, AGE, STATUS, as_checked, check_stat, findings, status_stat

UP, UNKNOWN, SILENT, OFFLINE = range(4)
INSTANCE_STATE = Look(
    words={
        UP: ("Up", "green"),
        UNKNOWN: ("unknown", UNKNOWN_COLOUR),
        SILENT: ("No answer", "orange"),
        OFFLINE: ("Offline", "red"),
    }
)
REPLICASET_STATE = Look(words={**INSTANCE_STATE.words, SILENT: ("Degraded", "orange")})
ROLE = Look(words={0: ("replica", "text"), 1: ("master", "text")})
WRITES = Look(words={0: ("writable", "text"), 1: ("read-only", "text")})

ANSWERS = q.merged("instance_reachable", INSTANCE)
KNOWN = q.merged("instance_info", INSTANCE)
LAG = q.merged("instance_replication_lag_seconds", INSTANCE)
MEMORY = f"max by ({INSTANCE}) ({q.raw('instance_memory_used_bytes')} / {q.raw('instance_memory_quota_bytes')})"
INSTANCES = " or ".join(
    [
        constant(OFFLINE, f"{q.merged('instance_offline', INSTANCE)} == 1"),
        constant(SILENT, f"{ANSWERS} == 0"),
        constant(UP, ANSWERS),
        constant(UNKNOWN, KNOWN),
    ]
)
ALL_INSTANCES = f"{ANSWERS} or {KNOWN}"
ALL_REPLICASETS = f"group by ({REPLICASET}) ({q.raw('instance_reachable')} or {q.raw('instance_info')})"


def with_finding(*matchers: str) -> str:
    findings = "shardwatch_finding{" + ", ".join(matchers) + "}"
    return f"group by ({REPLICASET}) ({q.trusted(findings)})"


REPLICASETS = " or ".join(
    [
        constant(OFFLINE, with_finding('check="ReplicasetOffline"')),
        constant(SILENT, with_finding('replicaset!=""', 'severity!="info"')),
        constant(UP, f"{q.merged('instance_reachable', REPLICASET)} == 1"),
        constant(UNKNOWN, ALL_REPLICASETS),
    ]
)
REQUESTS = q.rate("instance_answered_requests_total")
LEADERS = q.merged("instance_raft_role", INSTANCE, 'role="leader"')
APPLIED = q.raw("instance_raft_applied_index")
FURTHEST = f"max without (tier, replicaset, instance_name) ({APPLIED})"
BEHIND = f"max by ({INSTANCE}) ({FURTHEST} - ignoring (tier, replicaset, instance_name) group_right () {APPLIED})"
NONE_UNKNOWN = constant(NOT_APPLICABLE, f"{q.merged('up', CLUSTER)} == 1")

DASHBOARD = dashboard(
    "Cluster",
    "Whether all data is served, and the state of topology, Raft and replication.",
    {
        "Is all data served?": [
            status_stat(),
            check_stat("Replicasets offline", "replicaset_offline"),
            check_stat("Missing from scans", "tier_partial_results_ratio", "percentunit", how="max"),
            check_stat("Replicasets read-only", "replicaset_read_only"),
            check_stat("Buckets missing", "tier_missing_buckets"),
            check_stat("Masters refusing writes", "instance_refuses_writes"),
            stat(
                "Safe to load data",
                "As `shardwatch wait` judges it: every instance is up, buckets are in place, and routers know where.",
                f"{q.merged('ready', CLUSTER)} and {q.merged('up', CLUSTER)} == 1",
                Look(words={0: ("No", "orange"), 1: ("Yes", "green")}),
            ),
            stat("Age of data", "Time since the last poll that Prometheus has scraped.", q.data_age(), AGE),
            graph("Requests", "The 10 busiest replicasets.", top(REQUESTS), "{{replicaset}}", "reqps"),
            graph(
                "Errors",
                "The 10 replicasets where the largest part of requests fail, the application's own mistakes included. "
                "On PostgreSQL these are rollbacks. vshard does not count them.",
                top(f"{q.rate('instance_failed_requests_total')} / ({REQUESTS} > 0)"),
                "{{replicaset}}",
                "percentunit",
            ),
            graph(
                "Latency",
                "The mean time of a request, in the 10 slowest replicasets. vshard does not time them.",
                top(f"{q.rate('instance_request_seconds_total')} / ({REQUESTS} > 0)"),
                "{{replicaset}}",
                "s",
            ),
            findings(q, {}, width=18),
            table(
                "Checks that cannot be made",
                "These say nothing now, good or bad. The status page gives the cause.",
                {"check": "Check"},
                {
                    "State": (
                        f"{constant(UNKNOWN, q.unknown_checks())}"
                        f' or on () label_replace({NONE_UNKNOWN}, "check", "None", "", "")',
                        INSTANCE_STATE,
                    )
                },
                width=6,
                height=8,
            ),
            timeline("Status over time", ABOUT_STATUS, q.status(), "{{cluster_name}}", STATUS, height=4),
        ],
        "Topology": [
            table(
                "Replicasets",
                "The worst first. Degraded: it or one of its members has a warning or a critical finding.",
                {"tier": "Tier", "replicaset": "Replicaset"},
                {
                    "State": (REPLICASETS, REPLICASET_STATE),
                    "Answering": (f"sum by ({REPLICASET}) ({ANSWERS})", NUMBER),
                    "Members": (q.merged("replicaset_members", REPLICASET), NUMBER),
                },
                rows=ALL_REPLICASETS,
                width=10,
            ),
            table(
                "Instances",
                "The worst first. No answer: silent to every exporter, while nothing else says that it is down.",
                {"replicaset": "Replicaset", "instance_name": "Instance"},
                {
                    "State": (INSTANCES, INSTANCE_STATE),
                    "Role": (q.merged("instance_master", INSTANCE), ROLE),
                    "Writes": (q.merged("instance_read_only", INSTANCE), WRITES),
                    "Lag": (LAG, as_checked("instance_replication_lag_seconds", "s")),
                },
                rows=ALL_INSTANCES,
                width=14,
            ),
            graph(
                "Instances that do not answer",
                "By tier. An instance that answers any exporter is not counted.",
                f"sum by ({TIER}) (1 - {ANSWERS})",
                "{{tier}}",
                width=12,
            ),
            graph(
                "Memory in use",
                "The 10 fullest instances, as a part of the quota. Picodata and Tarantool only.",
                top(MEMORY),
                "{{instance_name}}",
                "percentunit",
                width=12,
            ),
        ],
        "Raft": [
            stat(
                "Leader",
                "The instance that says it leads. Tarantool elects one in each replicaset: up to 3 are shown.",
                f"topk(3, {LEADERS} == 1)",
                width=8,
                name="{{instance_name}}",
            ),
            check_stat("Groups without a leader", "raft_leaderless", width=8),
            check_stat("Quorums at risk", "raft_quorum_at_risk", width=8),
            graph(
                "Raft term",
                "The highest in each tier. Each step up is an election.",
                q.merged("instance_raft_term", TIER),
                "{{tier}}",
                width=12,
            ),
            graph(
                "Raft entries behind",
                "The 10 instances that trail the furthest one most. A line that stays up is an instance that is stuck.",
                top(BEHIND),
                "{{instance_name}}",
                width=12,
            ),
        ],
        "Replication": [
            graph(
                "Replication lag",
                "The 10 replicas furthest behind. One with nothing left to apply counts as 0.",
                top(LAG),
                "{{instance_name}}",
                "s",
                width=12,
            ),
            graph(
                "Broken replication links",
                "The 10 replicasets with most links down while all their members are up.",
                top(q.merged("replicaset_broken_links", REPLICASET)),
                "{{replicaset}}",
                width=12,
            ),
        ],
    },
)
