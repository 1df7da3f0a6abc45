"""Every panel on a real Prometheus. Job "one" has one exporter, and job "two" has two of the same clusters."""

import pytest

from product import RECORDINGS, replayed
from screens import DASHBOARDS, NOW, OWN_PAGE, STEP, page, prometheus, run, screen
from shardwatch.transports import recording_file
from standin import Synthetic

ODD = r"sho.|pg (eu) [1]+*?^$\d"  # as a pattern it would match other clusters, or not compile
RECORDED = {
    "stopped": ("picodata/replicaset-stopped", 2),
    ODD: ("picodata/replicaset-stopped", 2),
    "down": ("picodata/all-down", 1),
    "leaderless": ("picodata/quorum-lost", 2),
    "three": ("picodata/three-instances", 1),
    "vshard": ("vshard/election-healthy", 0),
    "pg": ("citus/healthy", 1),
    "pg-standby-down": ("citus/standby-down", 2),
    "pg-archive": ("citus/archive-failing", 2),
    "pg-in-doubt": ("citus/in-doubt-transaction", 2),
}
TIMES = range(NOW - 2 * STEP, NOW + 1, STEP)
ONE_CLUSTER = sorted(DASHBOARDS.keys() - {"fleet"})


def made_up(fault=lambda cluster: None, **size):
    cluster = Synthetic(**size)
    for name in cluster.replicasets:
        cluster.load(name, reads=100)
    cluster.frame()
    fault(cluster)
    cluster.frame()
    cluster.frame()
    return replayed(cluster)


def lopsided(cluster):
    cluster.skew_key("default_2", 200_000)
    cluster.load("default_1", reads=900)
    cluster.lag("default_1_2", 42)


def rebalancing(cluster):
    cluster.join(2, uptime=3600)
    cluster.frame()
    cluster.rebalance(limit=400)


def one_bad_of_many(cluster):
    cluster.skew_key("default_17", 5000)
    cluster.lag("default_23_2", 42)
    cluster.stop("default_29_2")


def counters(step):
    """Each of r1's two members answers 10 requests a second, in 20 ms each, and fails one of them. r2 is idle."""
    lines = ['shardwatch_event_timestamp_seconds{cluster_name="shop",kind="joined",message="i3 joined."} 1800003570']
    for replicaset, instance, share in [("r1", "i1", 1), ("r1", "i2", 1), ("r2", "i3", 0)]:
        labels = f'cluster_name="shop",tier="t",replicaset="{replicaset}",instance_name="{instance}"'
        for name, rate in {"answered_requests": 10, "failed_requests": 1, "request_seconds": 0.2}.items():
            lines.append(f"shardwatch_instance_{name}_total{{{labels}}} {1000 + share * rate * step * STEP}")
    limits = {"connections_used_ratio": 0.9, "lock_wait_seconds": 12}
    limits |= {"transaction_ids_used_ratio": 0.5, "sequence_used_ratio": 0.25}
    lines += [f'shardwatch_instance_{name}{{cluster_name="shop",instance_name="i1"}} {n}' for name, n in limits.items()]
    lines.append('shardwatch_restorable_age_seconds{cluster_name="shop"} 40')
    lines.append('shardwatch_replicaset_backup_age_seconds{cluster_name="shop",replicaset="r1"} 7200')
    return "\n".join(lines).encode()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    snapshots = {
        name: replayed(recording_file.load(RECORDINGS / f"{path}.json.gz"), frame)
        for name, (path, frame) in RECORDED.items()
    }
    snapshots |= {"shop": made_up(), "lopsided": made_up(lopsided), "rebalancing": made_up(rebalancing)}
    everything = OWN_PAGE + b"shardwatch_poll_delay_seconds{} 0.5\n"
    everything += b"".join(page(snapshot, name) for name, snapshot in snapshots.items())
    scrapes = [
        ("one", "a", everything, TIMES),
        ("two", "a", everything, TIMES),
        ("two", "b", everything, TIMES),
        ("cut-off", "a", page(snapshots["shop"], "shop"), TIMES),
        ("cut-off", "b", page(snapshots["down"], "shop"), TIMES),
        ("gone", "a", page(snapshots["shop"], "shop"), [NOW - 600]),
        *(("busy", exporter, counters(step), [time]) for step, time in enumerate(TIMES) for exporter in "ab"),
        ("stuck", "a", b'shardwatch_up{cluster_name="shop"} 0\n', TIMES),
        ("large", "a", page(made_up(one_bad_of_many, instances=60, tables=15), "large"), TIMES),
    ]
    with prometheus(tmp_path_factory.mktemp("prometheus"), scrapes) as url:
        yield url


@pytest.fixture
def look(url):
    return lambda dashboard, cluster="", job="one": screen(url, dashboard, cluster=cluster, job=job)


def cells(table, *columns):
    return [tuple(row[column] for column in columns) for row in table]


def stats(seen):
    return {title: value for title, value in seen.items() if not isinstance(value, list | dict)}


def test_a_healthy_cluster(look):
    seen = look("cluster", "shop")
    names = ["default_1_1", "default_1_2", "default_2_1", "default_2_2"]
    assert stats(seen) == {
        "Status": "Healthy",
        "Replicasets offline": 0,
        "Missing from scans": 0,
        "Replicasets read-only": 0,
        "Buckets missing": 0,
        "Masters refusing writes": 0,
        "Safe to load data": "Yes",
        "Age of data": 3,
        "Groups without a leader": 0,
        "Quorums at risk": 0,
    }
    assert cells(seen["Findings"], "Check") == [("No findings",)]
    assert cells(seen["Checks that cannot be made"], "Check") == [("None",)]
    assert seen["Status over time"] == {"shop": "Healthy"}
    assert cells(seen["Replicasets"], "State", "Answering", "Members") == [("Up", 2, 2)] * 2
    assert cells(seen["Instances"], "State", "Role", "Writes") == 2 * [
        ("Up", "master", "writable"),
        ("Up", "replica", "read-only"),
    ]
    assert seen["Instances that do not answer"] == {"default": 0}
    assert [0 < seen["Memory in use"][name] < 0.5 for name in names] == [True] * 4
    assert list(seen["Leader"]) == ["default_1_1"]
    assert seen["Raft term"] == {"default": 2}
    assert seen["Raft entries behind"] == seen["Replication lag"] == dict.fromkeys(names, 0)
    assert seen["Broken replication links"] == {"default_1": 0, "default_2": 0}


def test_a_stopped_replicaset_comes_first_and_what_it_hides_is_unknown(look):
    seen = look("cluster", "stopped")
    assert stats(seen) == stats(look("cluster", "shop")) | {
        "Status": "Critical",
        "Replicasets offline": 1,
        "Missing from scans": 0.5,
        "Buckets missing": "unknown",
        "Safe to load data": "No",
        "Quorums at risk": 1,
    }
    [offline] = [row for row in seen["Findings"][:2] if row["Check"] == "ReplicasetOffline"]
    assert (offline["Severity"], offline["What is wrong"][:21]) == ("Critical", "default_2 is offline.")
    assert "default_2_1 or default_2_2" in offline["Next step"]
    assert ("BucketsMissing", "unknown") in cells(seen["Checks that cannot be made"], "Check", "State")
    assert cells(seen["Replicasets"], "Replicaset", "State") == [("default_2", "Offline"), ("default_1", "Up")]
    assert cells(seen["Instances"], "State", "Writes", "Lag")[:2] == [("Offline", "unknown", "unknown")] * 2
    assert seen["Instances that do not answer"] == {"default": 2}


def test_requests_errors_and_latency_are_by_replicaset_and_counted_once_for_a_pair(look):
    seen = look("cluster", "shop", "busy")
    assert seen["Requests"] == {"r1": 20, "r2": 0}
    assert (seen["Errors"], seen["Latency"]) == ({"r1": 0.1}, {"r1": 0.02})


@pytest.mark.parametrize("dashboard", ONE_CLUSTER)
def test_an_event_is_one_annotation_at_its_own_time(url, dashboard):
    [events] = DASHBOARDS[dashboard]["annotations"]["list"]
    marks = run(url, events, job="busy", cluster="shop")
    assert marks == [({"kind": "joined", "message": "i3 joined."}, 1_800_003_570_000)]


def test_room_is_a_part_of_the_quota_where_there_is_one(look):
    room = look("distribution", "shop")["Room"]
    assert [0 < row["Quota in use"] < 0.5 for row in room] == [True, True]
    assert cells(room, "Growth a day", "Full in") == [("unknown", "unknown")] * 2
    assert {(row["Quota in use"], row["In use"] > 0) for row in look("distribution", "pg")["Room"]} >= {("n/a", True)}


def test_a_lost_quorum(look):
    seen = look("cluster", "leaderless")
    assert (seen["Status"], seen["Groups without a leader"], seen["Leader"]) == ("Critical", 1, {})


def test_a_lagging_replica(look):
    seen = look("cluster", "lopsided")
    assert (seen["Status"], seen["Replication lag"]["default_1_2"]) == ("Warning", 42)


def test_an_even_distribution(look):
    seen = look("distribution", "shop")
    assert stats(seen) == dict.fromkeys(stats(seen), pytest.approx(0, abs=0.01)) | {"Status": "Healthy"}
    for bars in ("Buckets", "Rows", "Data", "Requests"):
        assert seen[bars] == pytest.approx({"default_1": 1, "default_2": 1}, abs=0.01)
    assert cells(seen["Replicasets"], "Weight", "Fair share", "Buckets", "Target") == [(1, 0.5, 1500, 1500)] * 2
    assert sum(row["Rows"] for row in seen["Replicasets"]) == 200_000
    assert cells(seen["Tables"], "Table", "Rows", "Misplacement score") == [("products", 200_000, 0)]
    assert seen["Buckets left to move"] == seen["Time to balance"] == {"default": 0}
    assert seen["Buckets being sent"] == {"default_1": 0, "default_2": 0}


def test_skew_in_rows_and_in_load(look):
    seen = look("distribution", "lopsided")
    assert seen["Buckets"] == {"default_1": 1, "default_2": 1}
    assert seen["Rows"] == pytest.approx({"default_1": 0.5, "default_2": 1.5}, abs=0.01)
    assert seen["Requests"] == pytest.approx({"default_1": 1.8, "default_2": 0.2}, abs=0.01)
    assert (seen["Data skew"], seen["Load skew"]) == pytest.approx((0.5, 1.8), abs=0.01)
    assert cells(seen["Tables"], "Table", "Rows", "Skew") == [("products", 400_000, pytest.approx(0.5, abs=0.01))]
    assert seen["Table skew"] == pytest.approx({"products (default)": 0.5}, abs=0.01)


def test_a_rebalance_under_way(look):
    seen = look("distribution", "rebalancing")
    assert seen["Buckets"]["default_3"] == 0.4
    assert (seen["Buckets to move"], seen["Buckets left to move"]) == (600, {"default": 600})
    assert seen["Time to balance"] == {"default": 30}  # 400 moved in 20 s


def test_a_third_instance_that_holds_nothing(look):
    seen = look("distribution", "three")
    assert (seen["Replicasets at weight 0"], seen["Surplus instances"]) == (1, 1)
    assert seen["Rows"] == {"default_1": 1, "default_2": "no share"}
    assert cells(look("cluster", "three")["Replicasets"], "Replicaset", "State")[0] == ("default_2", "Degraded")


def test_half_a_tier_is_not_taken_for_the_whole(look):
    seen = look("distribution", "stopped")
    assert seen["Data skew"] == seen["Buckets to move"] == "unknown"
    assert seen["Rows"] == seen["Buckets"] == {"default_1": "unknown", "default_2": "unknown"}
    assert cells(seen["Replicasets"], "Rows") == [(99776,), ("unknown",)]
    assert cells(seen["Tables"], "Skew", "Misplacement score", "Rows", "Data") == [("unknown",) * 4]


def test_postgresql_that_would_lose_nothing(look):
    seen = look("recovery", "pg")
    assert seen.pop("Status") in ("Healthy", "Partly checked")  # an old recording lacks what newer checks read
    assert stats(seen) == dict.fromkeys(stats(seen), 0) | {"GTM down": "n/a"}
    assert cells(seen["Primaries"], "Protection", "Failover loss", "Sync standbys") == [("Synchronous", 0, 1)] * 3
    graphs = [lines for lines in seen.values() if isinstance(lines, dict)]
    assert [set(lines.values()) for lines in graphs[:6]] == [{0}] * 6


def test_a_missing_standby(look):
    seen = look("recovery", "pg-standby-down")
    assert (seen["Status"], seen["Sync standbys missing"], seen["Archive stalled for"]) == ("Critical", 1, "unknown")
    assert cells(seen["Primaries"], "Server", "Protection", "Sync standbys")[0] == (
        "127.0.0.1:26020",
        "Sync missing",
        0,
    )
    assert seen["A failover would lose"] == seen["Failover loss in bytes"]["127.0.0.1:26020"] > 0
    assert seen["Commits waiting"]["127.0.0.1:26020"] == 3


def test_a_failing_archive_and_a_transaction_in_doubt(look):
    seen = look("recovery", "pg-archive")
    assert seen["Archive stalled for"] > 0
    assert max(seen["Archive behind by"].values()) == max(row["Archive behind by"] for row in seen["Primaries"]) > 0
    seen = look("recovery", "pg-in-doubt")
    assert seen["Oldest prepared"] == max(seen["Oldest prepared transaction"].values()) > 10
    assert ("InDoubtTransactions",) in cells(seen["Findings"], "Check")


def test_limits_and_backups_are_drawn(look):
    seen = look("recovery", "shop", "busy")
    drawn = [seen[title] for title in ("Connections", "Longest wait for a lock", "Transaction ids", "Sequences")]
    assert drawn == [{"i1": 0.9}, {"i1": 12}, {"i1": 0.5}, {"i1": 0.25}]
    assert (seen["Age of the latest restorable moment"], seen["Age of the last backup"]) == ({"shop": 40}, {"r1": 7200})


def test_what_a_system_does_not_have_is_not_unknown(look):
    assert look("cluster", "pg")["Groups without a leader"] == "n/a"
    assert {row["Misplacement score"] for row in look("distribution", "pg")["Tables"]} == {"n/a"}
    assert set(stats(look("recovery", "shop")).values()) == {"Healthy", "n/a"}


def test_raft_groups_of_different_replicasets_are_not_compared(look):
    seen = look("cluster", "vshard")
    assert len(seen["Leader"]) == 2
    assert not any(seen["Raft entries behind"].values())


def test_the_fleet_lists_the_worst_first(look):
    seen = look("fleet")
    listed = cells(seen["Clusters"], "Cluster", "Status", "Instances", "Replicasets offline", "Missing from scans")
    assert listed[0] == ("down", "Unreachable", 4, "unknown", "unknown")
    assert ("stopped", "Critical", 4, 1, 0.5) in listed
    assert listed[-1] == ("shop", "Healthy", 4, 0, 0)
    statuses = {name: status for name, status, *_ in listed}
    assert seen["Status over time"] == statuses
    for status in ("No data", "Unreachable", "Critical", "Warning", "Partly checked", "Healthy"):
        assert seen[status] == list(statuses.values()).count(status)
    assert ("down", "ClusterUnreachable") in cells(seen["Findings"], "Cluster", "Check")
    assert list(seen["Poll duration"].values()) == [0.25] * 10
    assert list(seen["Series left out"].values()) == [0] * 10
    assert seen["Config"] == "Loaded"
    assert seen["Poll delay"] == {"a": 0.5}


@pytest.mark.parametrize("dashboard", ONE_CLUSTER)
@pytest.mark.parametrize(
    ("job", "cluster", "status"),
    [("one", "down", "Unreachable"), ("gone", "shop", "No data"), ("stuck", "shop", "No data")],
)
def test_a_cluster_that_cannot_be_seen_shows_no_zero(look, dashboard, job, cluster, status):
    seen = look(dashboard, cluster, job)
    figures = stats(seen)
    assert figures.pop("Status") == status
    assert figures.pop("Age of data", "unknown") in (3, "unknown")
    assert set(figures.values()) == {"unknown"}
    assert "No findings" not in str(seen)
    assert "'Up'" not in str(seen)


def test_a_cluster_stays_in_the_fleet_when_its_exporter_goes(look):
    seen = look("fleet", job="gone")
    assert cells(seen["Clusters"], "Cluster", "Status", "Unknown checks") == [("shop", "No data", "unknown")]
    assert (seen["No data"], seen["Healthy"]) == (1, 0)
    assert set(stats(look("fleet", job="none")).values()) == {"unknown"}


@pytest.mark.parametrize("dashboard", ONE_CLUSTER)
@pytest.mark.parametrize("cluster", ["shop", "stopped", "down", "lopsided", "rebalancing", "pg", "pg-standby-down"])
def test_two_exporters_show_the_same_as_one(look, dashboard, cluster):
    assert look(dashboard, cluster, "two") == look(dashboard, cluster, "one")


def test_two_exporters_show_the_same_fleet(look):
    one, two = look("fleet"), look("fleet", job="two")
    for tied in ("Poll duration", "Series left out"):  # any 10 of equals
        assert list(two.pop(tied).values()) == list(one.pop(tied).values())
    assert two.pop("Poll delay").keys() > one.pop("Poll delay").keys()
    assert two == one


@pytest.mark.parametrize("dashboard", ONE_CLUSTER)
def test_one_exporter_of_two_that_is_cut_off_changes_nothing(look, dashboard):
    assert look(dashboard, "shop", "cut-off") == look(dashboard, "shop")


@pytest.mark.parametrize("dashboard", ONE_CLUSTER)
def test_a_name_is_not_a_pattern(look, dashboard):
    odd, plain = look(dashboard, ODD), look(dashboard, "stopped")
    assert list(odd.pop("Status over time", {}).values()) == list(plain.pop("Status over time", {}).values())
    assert odd == plain


def test_a_large_cluster_draws_ten_lines_with_the_faulty_among_them(look):
    cluster, distribution = (look(dashboard, "large", "large") for dashboard in ("cluster", "distribution"))
    assert max(len(each) for each in [*cluster.values(), *distribution.values()] if isinstance(each, dict)) == 10
    assert cluster["Replication lag"]["default_23_2"] == 42
    assert cells(cluster["Instances"], "Instance", "State")[0] == ("default_29_2", "Offline")
    assert cells(cluster["Replicasets"], "Replicaset", "State")[:2] == [
        ("default_23", "Degraded"),
        ("default_29", "Degraded"),
    ]
    assert next(iter(distribution["Rows"])) == distribution["Replicasets"][0]["Replicaset"] == "default_17"
    assert distribution["Tables"][0]["Table"] == "products"
