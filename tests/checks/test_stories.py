"""Cases that no recording shows."""

from product import RECORDINGS, finding, found, replayed, unknown
from shardwatch.settings import TableFilter, Tuning
from shardwatch.transports import recording_file
from standin import Synthetic, Table, Tier


def recorded(name, frame=-1, **changes):
    return replayed(recording_file.load(RECORDINGS / f"picodata/{name}.json.gz"), frame, **changes)


def test_an_outage_says_what_is_wrong_what_it_costs_and_what_to_do():
    outage = finding(recorded("replicaset-stopped", 2), "ReplicasetOffline")
    assert outage.message == (
        "default_2 is offline. 1,500 of 3,000 buckets (50%) in tier default are unavailable. "
        "Full scans now succeed with rows missing, and queries for its keys hang."
    )
    assert outage.fix.startswith("Start default_2_1 or default_2_2 ")


def test_after_a_restart_an_outage_is_sized_by_what_the_others_hold_or_else_by_weight():
    one, two = Synthetic(instances=12), Synthetic(instances=12)
    one.stop("default_6")
    two.stop("default_6")
    two.stop("default_5")
    assert "500 of 3,000 buckets (17%)" in finding(replayed(one), "ReplicasetOffline").message
    outages = [each for each in replayed(two).diagnosis.findings if each.check.name == "ReplicasetOffline"]
    assert [(each.check.severity, "By its weight, 17%" in each.message) for each in outages] == [("critical", True)] * 2


def test_an_empty_replicaset_is_critical_only_until_it_is_declared_offline():
    cluster = Synthetic(instances=8)
    cluster.set_weight("default_4", 0)
    cluster.rebalance()
    cluster.frame()
    cluster.kill("default_4")
    cluster.frame()
    cluster.declare_offline()
    cluster.frame()
    assert finding(replayed(cluster, 1), "ReplicasetOffline").check.severity == "critical"
    assert finding(replayed(cluster, 2), "ReplicasetOffline").check.severity == "warning"
    assert "PartialResults" not in found(replayed(cluster, 2))


def test_a_dead_arbiter_is_a_warning():
    cluster = Synthetic(tiers=[Tier(), Tier("arbiter", 1, 1, bucket_count=0)])
    cluster.stop("arbiter_1")
    assert {each.check.severity for each in replayed(cluster).diagnosis.findings} == {"warning"}


def growing():
    cluster = Synthetic()
    cluster.frame()
    cluster.join(2, uptime=3600)
    cluster.frame()
    return cluster


def test_a_rebalance_shows_buckets_left_rate_and_time_to_go():
    cluster = growing()
    for _ in range(2):
        cluster.rebalance(limit=100)
        cluster.frame(after=10)
    snapshot = replayed(cluster)
    assert found(snapshot) == {"BucketsUnbalanced"}
    assert finding(snapshot, "BucketsUnbalanced").message == (
        "Tier default has 800 buckets left to move. default_3 holds 200 and should hold 1,000. "
        "At 10.0 a second, that takes about 80 s."
    )


def test_a_slow_rebalance_is_not_stuck_until_it_pauses_far_longer_than_it_has():
    cluster = growing()
    for _ in range(3):
        cluster.rebalance(limit=1)
        for _ in range(3):
            cluster.frame(after=10)
    assert "RebalanceStuck" not in found(replayed(cluster))
    cluster.frame(after=120)
    assert finding(replayed(cluster), "RebalanceStuck").labels["replicaset"] == "default_3"


def test_a_bucket_held_in_transit_names_its_replicaset_and_is_not_called_lost():
    cluster = Synthetic()
    cluster.lose_buckets("default_2", 1)
    cluster.set("default_2", in_transit={"sending": 1})
    cluster.frame()
    cluster.frame()
    snapshot = replayed(cluster)
    assert found(snapshot) == {"RebalanceStuck"}
    assert "default_2 has 1 in transit" in finding(snapshot, "RebalanceStuck").message
    assert "BucketsMissing" in unknown(snapshot)


def test_a_bulk_load_read_at_different_moments_is_not_misplaced_rows():
    cluster = Synthetic(rows=100_000)
    cluster.frame()
    cluster.insert("products", 400_000)
    early = cluster.frame()
    cluster.insert("products", 60_000)
    late = cluster.frame(after=0.1)
    early["instances"][2:] = late["instances"][2:]
    cluster.frames.pop()
    assert found(replayed(cluster)) == set()


def test_writes_count_as_unsafe_only_while_routing_is():
    cluster = growing()
    cluster.traffic("default_1", writes=7)  # before the first move
    cluster.rebalance(limit=500)
    cluster.frame()
    cluster.traffic("default_1", writes=40)
    cluster.rebalance()
    cluster.frame()
    cluster.traffic("default_1", writes=9_000)  # after the last
    cluster.frame()
    assert finding(replayed(cluster), "WritesDuringStaleRouting").value == 40
    cluster.frame(after=5 * 3600)
    assert found(replayed(cluster)) == {"WritesDuringStaleRouting"}
    cluster.frame(after=2 * 3600)
    assert found(replayed(cluster)) == set()


def test_a_string_of_schema_changes_is_not_one_stuck_change():
    cluster = Synthetic()
    for name in "abc":
        cluster.begin_ddl(name, rows=0)
        cluster.frame()
        cluster.finish_ddl()
    assert found(replayed(cluster)) == set()


def test_few_requests_spread_by_chance_are_no_load_skew():
    cluster = Synthetic(instances=40)
    cluster.frame()
    for number in range(1, 21):
        cluster.traffic(f"default_{number}", reads=12 if number == 1 else 6)
    cluster.frame(after=2)
    assert found(replayed(cluster)) == set()


def test_a_tier_as_even_as_few_buckets_allow_has_no_skew():
    assert found(replayed(Synthetic(instances=6, bucket_count=7))) == set()


def edited(cluster, index, path, old, new):
    for frame in cluster.frames:
        page = frame["instances"][index]["http"][path]
        assert old in page["body"]
        page["body"] = page["body"].replace(old, new)
    return replayed(cluster)


def twice():
    cluster = Synthetic()
    cluster.frame()
    cluster.frame()
    return cluster


def test_a_replica_with_other_buckets_than_its_master():
    snapshot = edited(twice(), 3, "/api/v1/health/status", '"active":1500', '"active":1400')
    assert found(snapshot) == {"BucketReplicasDisagree"}
    assert not snapshot.ready


def test_an_instance_with_another_bucket_count():
    snapshot = edited(twice(), 3, "/api/v1/health/status", '"total":3000', '"total":4000')
    assert found(snapshot) == {"BucketCountMismatch"}


def test_an_instance_that_applies_no_raft_entries():
    snapshot = edited(twice(), 3, "/api/v1/health/status", '"appliedIndex":', '"appliedIndex":3,"was":')
    assert finding(snapshot, "RaftApplyLag").subject.instance_name == "default_2_2"


def test_the_dead_link_of_a_peer_that_left_long_ago_is_no_fault():
    link = 'tnt_replication_status{instance_name="default_1_1",id="7",stream="upstream"} 0\n'
    assert found(edited(twice(), 0, "/metrics", "\ntnt_read_only{", f"\n{link}tnt_read_only{{")) == set()


def test_members_on_one_host():
    cluster = Synthetic()
    for instance in cluster.frame()["instances"]:
        answer = instance["sql"]["SELECT * FROM _pico_peer_address"]
        rows = [[i, a.replace("127.0.0.1", "db1") if kind == "iproto" else a, kind] for i, a, kind in answer["rows"]]
        instance["sql"]["SELECT * FROM _pico_peer_address"] = answer | {"rows": rows}
    assert found(replayed(cluster, address_map={"db1": "127.0.0.1"})) == {"ReplicasShareHost"}


def test_crashes_and_lost_elections_are_counted_but_clean_restarts_are_not():
    rolling, crash = recorded("rolling-restart").trends, recorded("leader-killed").trends
    assert (sum(rolling.failures.values()), sum(rolling.leader_changes.values())) == (0, 0)
    assert ({name: times for name, times in crash.failures.items() if times}, sum(crash.leader_changes.values())) == (
        {"default_1_1": 1},
        1,
    )


def test_thresholds_and_table_filters_apply():
    assert "DataSkew" not in found(recorded("key-skew", checks={"DataSkew": Tuning(threshold=0.5)}))
    assert found(recorded("key-skew", tables=TableFilter(exclude=("prod*",)))) == set()


def test_what_a_version_lacks_is_unknown_with_the_reason():
    reasons = {check.name: result.why for check, result in recorded("v25.5-healthy").diagnosis.unknown}
    assert reasons["BucketsMissing"] == "this version does not show the buckets that each storage holds"


def test_a_name_in_a_fix_cannot_leave_its_quotes():
    cluster = Synthetic(tables=[Table("x'; rm -rf {tier} $HOME")])
    cluster.misplace_rows("default_1", "default_2", table="x'; rm -rf {tier} $HOME")
    assert """--table='x'"'"'; rm -rf {tier} $HOME'`""" in finding(replayed(cluster), "RowsMisplaced").fix
