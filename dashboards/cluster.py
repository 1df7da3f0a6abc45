"""Is all data served? Then topology, Raft and replication."""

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
ANY_OFFLINE = f"{q.raw('replicaset_offline')} == 1 or {q.raw('replicaset_offline_without_data')} == 1"
REPLICASETS = " or ".join(
    [
        constant(OFFLINE, f"max by ({REPLICASET}) ({ANY_OFFLINE})"),
        constant(UNKNOWN, f"min by ({REPLICASET}) ({INSTANCES}) != {UP}"),
        constant(SILENT, f"max by ({REPLICASET}) ({INSTANCES}) >= {SILENT}"),
        constant(SILENT, f"{q.merged('replicaset_missing_members', REPLICASET)} > 0"),
        constant(SILENT, f"{q.merged('replicaset_read_only', REPLICASET)} > 0"),
        constant(SILENT, f"{q.merged('replicaset_extra_masters', REPLICASET)} > 0"),
        constant(SILENT, f"{q.merged('replicaset_broken_links', REPLICASET)} > 0"),
        constant(UP, f"group by ({REPLICASET}) ({INSTANCES})"),
    ]
)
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
            check_stat("Buckets duplicated", "tier_duplicated_buckets"),
            stat(
                "Safe to load data",
                "As `shardwatch wait` judges it: every instance is up, buckets are in place, and routers know where.",
                f"{q.merged('ready', CLUSTER)} and {q.merged('up', CLUSTER)} == 1",
                Look(words={0: ("No", "orange"), 1: ("Yes", "green")}),
            ),
            stat("Age of data", "Time since the last poll that Prometheus has scraped.", q.data_age(), AGE),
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
                "The worst first. Degraded: a member is down or lacking, a link is broken, or there is not one master.",
                {"tier": "Tier", "replicaset": "Replicaset"},
                {
                    "State": (REPLICASETS, REPLICASET_STATE),
                    "Answering": (f"sum by ({REPLICASET}) ({ANSWERS})", NUMBER),
                    "Members": (q.merged("replicaset_members", REPLICASET), NUMBER),
                },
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
