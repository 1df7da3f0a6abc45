"""Which cluster needs attention?"""

from dashboards.grafana import NUMBER, UNKNOWN_COLOUR, Json, Look, dashboard, graph, stat, table, timeline
from dashboards.queries import ALL_CLUSTERS as q
from dashboards.queries import CLUSTER, EXPORTERS, INSTANCE, constant, top
from dashboards.verdicts import ABOUT_STATUS, AGE, STATUS, as_checked, findings


def clusters(code: int) -> Json:
    word, colour = STATUS.words[code]
    query = f"sum(({q.status()}) == bool {code})"
    return stat(word, f"Clusters in this state. {ABOUT_STATUS}", query, Look(colours={0: "text", 1: colour}), width=4)


def checked(metric: str, unit: str = "locale", how: str = "sum") -> tuple[str, Look]:
    return q.judged(metric, how), as_checked(metric, unit)


POLLED = q.merged("poll_timestamp_seconds", CLUSTER)

DASHBOARD = dashboard(
    "Fleet",
    "Every cluster, the worst first.",
    {
        "Clusters": [
            *(clusters(code) for code in sorted(STATUS.words, reverse=True)),
            table(
                "Clusters",
                "The worst first. A cluster stays for an hour after its last exporter has gone.",
                {CLUSTER: "Cluster"},
                {
                    "Status": (q.status(), STATUS),
                    "Instances": (f"count by ({CLUSTER}) ({q.merged('instance_reachable', INSTANCE)})", NUMBER),
                    "Instances offline": checked("instance_offline"),
                    "Replicasets offline": checked("replicaset_offline"),
                    "Missing from scans": checked("tier_partial_results_ratio", "percentunit", "max"),
                    "Data skew": checked("tier_data_skew_ratio", "percentunit", "max"),
                    "Unknown checks": (
                        f"count by ({CLUSTER}) ({q.unknown_checks()}) or {constant(0, POLLED)}",
                        Look(colours={0: "text", 1: UNKNOWN_COLOUR}),
                    ),
                    "Age of data": (q.data_age(), AGE),
                },
                rows=q.listed(),
            ),
            findings(q, {CLUSTER: "Cluster"}),
            timeline(
                "Status over time",
                "The 20 clusters that were worst in this time range.",
                top(q.status(), 20),
                "{{cluster_name}}",
                STATUS,
                height=10,
            ),
        ],
        "shardwatch itself": [
            graph(
                "Poll duration",
                "The 10 slowest clusters. A poll should take well under its interval, 5 s by default.",
                top(q.merged("poll_duration_seconds", CLUSTER)),
                "{{cluster_name}}",
                "s",
            ),
            graph(
                "Series left out",
                "Series of small tables that are not exported, to stay under max_series. They are still judged.",
                top(q.merged("dropped_series", CLUSTER)),
                "{{cluster_name}}",
            ),
            graph(
                "Poll delay",
                "How late each exporter's polls start. More than a moment means that it is short of CPU.",
                f"max by (instance) (shardwatch_poll_delay_seconds{{{EXPORTERS}}})",
                "{{instance}}",
                "s",
                width=5,
            ),
            stat(
                "Config",
                "Refused: an exporter's last reload failed, and it runs an older config. Its log says why.",
                f"min(shardwatch_config_last_reload_successful{{{EXPORTERS}}})",
                Look(words={0: ("Refused", "orange"), 1: ("Loaded", "green")}),
                width=3,
            ),
        ],
    },
    one_cluster=False,
)
