"""Does each replicaset carry its fair share, which tables are to blame, and is the rebalance moving?"""

from dashboards.grafana import BYTES, NUMBER, PERCENT, Json, Look, bars, dashboard, graph, table
from dashboards.queries import MOST_LINES, NOT_APPLICABLE, REPLICASET, TIER, check_of, constant, top
from dashboards.queries import ONE_CLUSTER as q
from dashboards.verdicts import as_checked, check_stat, status_stat

TABLE = f"{TIER}, table"
FAIR = q.merged("replicaset_fair_share_ratio", REPLICASET)
BUCKETS = q.owned_buckets()
ROWS = q.merged("replicaset_rows", REPLICASET)
DATA = q.merged("replicaset_data_bytes", REPLICASET)
LOAD = q.merged("replicaset_requests_per_second", REPLICASET)
WEIGHT = q.merged("replicaset_weight", REPLICASET)
STORAGES = f"group by ({REPLICASET}) ({q.raw('replicaset_weight')} or {q.raw('replicaset_buckets')})"
SHARE = Look("percentunit", words={NOT_APPLICABLE: ("no share", "text")}, colours={0: "blue"})


def if_all_read(result: str, figure: str) -> str:
    """Unknown for the whole tier while one replicaset is unread: a part would pass for the total."""
    return f"({result} unless on ({TIER}) ({FAIR} > 0 unless {figure}))"


def of_fair_share(figure: str, fair: str = FAIR) -> str:
    due = f"{fair} * on ({TIER}) group_left () (sum by ({TIER}) ({figure} and {fair}) / sum by ({TIER}) ({fair}))"
    return if_all_read(f"{figure} / ({due} > 0)", figure)


def for_every_storage(result: str, figure: str, fair: str = FAIR) -> str:
    nothing_due = constant(NOT_APPLICABLE, if_all_read(f"{figure} and {fair}", figure))
    return f"({result} or {nothing_due} or {constant('NaN', STORAGES)})"


def share_bars(title: str, figure: str, about: str, fair: str = FAIR) -> Json:
    ratio = of_fair_share(figure, fair)
    first = f"topk({MOST_LINES}, abs({ratio} - 1) or {constant('Inf', STORAGES)})"
    about = (
        f"100% is the fair share. {about} Shows {MOST_LINES}: any unknown or without a share, then the furthest off."
    )
    query = f"sort_desc({for_every_storage(ratio, figure, fair)} and {first})"
    return bars(title, about, query, "replicaset", SHARE, width=6, most=2)


def table_total(metric: str) -> str:
    return if_all_read(f"max by ({TABLE}) (sum without (replicaset) ({q.raw(metric)}))", ROWS)


WHOLE_TIER = 'table=""'
SKEW = q.merged("table_skew_ratio", TABLE)
EXPORTED = q.merged("table_data_bytes", TABLE)
DISTANCE = for_every_storage(f"abs({of_fair_share(DATA)} - 1)", DATA)
SCORE = check_of("table_misplacement_score")
SCORES = (
    f"{q.merged(SCORE.metric, TABLE)} or {constant(NOT_APPLICABLE, SKEW)}"
    f" unless on ({TABLE}) {q.unknown(SCORE)} unless ignoring (table) max by ({TABLE}) ({q.unknown(SCORE, WHOLE_TIER)})"
)
SIZE = q.merged("replicaset_size_bytes", REPLICASET)
IN_USE = f"max by ({REPLICASET}) ({q.raw('instance_memory_used_bytes')} / {q.raw('instance_memory_quota_bytes')})"
NO_QUOTA = constant(NOT_APPLICABLE, SIZE)
GROWTH = q.merged("replicaset_growth_bytes_per_second", REPLICASET)
FULL_IN = q.merged("replicaset_time_until_full_seconds", REPLICASET)
IN_TRANSIT = q.merged("replicaset_buckets", REPLICASET, 'state="sending"')

DASHBOARD = dashboard(
    "Distribution",
    "Buckets, rows, bytes and load against the fair share, the tables to blame, capacity, and rebalance progress.",
    {
        "Is it even?": [
            status_stat(),
            check_stat("Data skew", "tier_data_skew_ratio", "percentunit", how="max"),
            check_stat("Load skew", "replicaset_load_skew_ratio", "percentunit", how="max"),
            check_stat("Replicasets at weight 0", "replicaset_zero_weight"),
            check_stat("Surplus instances", "tier_surplus_instances"),
            check_stat("Buckets to move", "tier_unbalanced_buckets"),
            check_stat("Rebalance stalled for", "tier_rebalance_stalled_seconds", "s", how="max"),
            check_stat("Buckets misrouted", "router_misrouted_buckets", how="max"),
        ],
        "Against the fair share": [
            share_bars("Buckets", BUCKETS, "By weight.", q.merged("replicaset_target_buckets", REPLICASET)),
            share_bars("Rows", ROWS, "In all sharded tables."),
            share_bars("Data", DATA, "Bytes without indexes."),
            share_bars("Requests", LOAD, "In a quiet tier this is noise."),
            table(
                "Replicasets",
                "All that store data, sorted by how far their bytes are from the fair share.",
                {"tier": "Tier", "replicaset": "Replicaset"},
                {
                    "Data off by": (DISTANCE, PERCENT),
                    "Weight": (WEIGHT, NUMBER),
                    "Fair share": (FAIR, PERCENT),
                    "Buckets": (BUCKETS, NUMBER),
                    "Target": (q.merged("replicaset_target_buckets", REPLICASET), NUMBER),
                    "Rows": (ROWS, NUMBER),
                    "Data": (DATA, BYTES),
                    "With indexes": (SIZE, BYTES),
                    "Requests": (LOAD, Look("reqps")),
                },
                rows=STORAGES,
            ),
        ],
        "Capacity": [
            table(
                "Room",
                "The fullest first, by its fullest member. PostgreSQL has no quota. Growth is unknown for the first "
                "six hours.",
                {"tier": "Tier", "replicaset": "Replicaset"},
                {
                    "Quota in use": (f"{IN_USE} or {NO_QUOTA} or {constant('NaN', STORAGES)}", PERCENT),
                    "In use": (f"{q.merged('instance_memory_used_bytes', REPLICASET)} or {SIZE}", BYTES),
                    "Growth a day": (f"clamp_min({GROWTH}, 0) * 86400", BYTES),
                    "Full in": (f"{FULL_IN} or {constant(NOT_APPLICABLE, GROWTH)}", Look("dtdurations")),
                },
                rows=f"{q.merged('instance_memory_used_bytes', REPLICASET)} or {SIZE} or {STORAGES}",
                width=14,
                height=8,
            ),
            table(
                "Instances to add",
                "For each tier to stay under 70% of its memory for 30 days, and what would move to them.",
                {"tier": "Tier"},
                {
                    "Instances": (q.merged("tier_instances_to_add", TIER), NUMBER),
                    "Buckets to move": (q.merged("tier_expansion_buckets", TIER), NUMBER),
                    "Bytes to move": (q.merged("tier_expansion_bytes", TIER), BYTES),
                },
                width=10,
                height=8,
            ),
        ],
        "Tables to blame": [
            table(
                "Tables",
                "The most skewed first. Small tables count as even, and those past max_series are left out. "
                "A high misplacement score calls for `shardwatch audit`.",
                {"tier": "Tier", "table": "Table"},
                {
                    "Skew": (f"{SKEW} or {constant('NaN', EXPORTED)}", as_checked("table_skew_ratio", "percentunit")),
                    "Misplacement score": (SCORES, as_checked(SCORE.metric)),
                    "Rows": (table_total("table_rows"), NUMBER),
                    "Data": (table_total("table_data_bytes"), BYTES),
                },
                width=16,
                height=8,
            ),
            graph("Table skew", "The 10 most skewed tables.", top(SKEW), "{{table}} ({{tier}})", "percentunit"),
        ],
        "Rebalance": [
            graph(
                "Buckets left to move",
                "By tier. It is 0 while every replicaset is within the rebalancer's tolerance.",
                q.merged("tier_unbalanced_buckets", TIER),
                "{{tier}}",
            ),
            graph(
                "Time to balance",
                "At the pace of the last two minutes. There is no line for a rebalance that is stalled.",
                f"{q.merged('tier_unbalanced_buckets', TIER)} == 0 or {q.merged('tier_unbalanced_buckets', TIER)}"
                f" / ({q.merged('tier_rebalance_buckets_per_second', TIER)} > 0)",
                "{{tier}}",
                "s",
            ),
            graph(
                "Buckets being sent", "The 10 replicasets that send most at once.", top(IN_TRANSIT), "{{replicaset}}"
            ),
        ],
    },
)
