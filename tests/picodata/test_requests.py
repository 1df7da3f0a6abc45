"""A cluster that runs, and fails its application's requests; and one whose application fails by itself."""

import pytest

from product import finding, found, watching
from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Instance, Replicaset, Subject, Tier
from shardwatch.model.instance import Writes
from standin import StandIn, Synthetic

ROUTER, OTHER_ROUTER = "default_1_2", "default_2_2"


@pytest.fixture
def scene():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        yield standin.cluster, poll


def write(cluster, poll, polls=1, **failing):
    """Each master is sent 20 writes a second, of which the given share fails. Returns every snapshot."""
    snapshots = []
    for _ in range(polls):
        for name in cluster.replicasets:
            failed = round(100 * failing.get(name, 0))
            cluster.traffic(name, writes=100 - failed, failed_writes=failed)
        snapshots.append(poll())
    return snapshots


def severities(snapshot):
    return {(each.check.name, str(each.check.severity)) for each in snapshot.findings}


@pytest.mark.parametrize("healthy_polls", range(6))
def test_a_master_with_a_full_disk_is_critical_within_35_seconds_whenever_it_begins(scene, healthy_polls):
    write(*scene, polls=healthy_polls)
    last = write(*scene, polls=7, default_2=1)[-1]
    refused = finding(last, "WritesRefused")
    assert (refused.check.severity, refused.subject.instance_name, last.ready) == ("critical", "default_2_1", False)
    assert refused.labels["reason"] == "storage"


def test_the_page_stays_when_the_application_gives_up_and_ends_when_a_write_succeeds(scene):
    cluster, poll = scene
    write(*scene, polls=8, default_2=1)
    assert severities(poll(after=60)) == {("WritesRefused", "critical")}
    assert finding(poll(after=600), "WritesRefused").unknown_because == "no write has succeeded there since"
    cluster.traffic("default_2", writes=1)
    assert found(poll(after=30)) == set()


def test_an_applications_own_errors_are_no_outage(scene):
    for snapshot in write(*scene, polls=20, default_1=0.33, default_2=0.33):
        assert (found(snapshot), snapshot.ready) == (set(), True)


def test_a_master_that_gets_only_duplicates_for_a_moment_is_not_paged_for():
    outcomes = History()
    for poll, (progress, errors) in enumerate([(0, 0), (50, 0), (50, 30), (50, 60), (100, 60)]):
        writes = {
            "a": Writes(5 * poll, 100 * poll, 20 * poll, poll),
            "b": Writes(5 * poll, progress + errors, errors, progress),
        }
        members = [
            Instance(Subject("t", name, name), True, read_only=False, writes=each) for name, each in writes.items()
        ]
        shards = tuple(Replicaset(Subject("t", each.name), (each,), each.name) for each in members)
        cluster = Cluster(5 * poll, tiers=(Tier("t", shards, 0),))
        outcomes = outcomes.after(cluster)
        assert [each for each in diagnose(cluster, outcomes, {}).exceeded if each.check.severity == "critical"] == []


def test_a_load_that_is_run_again_and_fails_on_every_key_is_only_a_warning(scene):
    _, poll = scene
    write(*scene, polls=3)
    snapshots = write(*scene, polls=12, default_1=1, default_2=1)
    assert set().union(*map(severities, snapshots)) == {("WritesRefused", "warning")}
    assert not snapshots[-1].ready
    assert found(poll(after=400)) == set()


def test_a_master_that_fails_some_writes_while_the_others_fail_none_is_a_warning(scene):
    assert severities(write(*scene, polls=12, default_1=0.5)[-1]) == {("WritesRefused", "warning")}
    assert found(write(*scene, polls=6)[-1]) == set()


def test_a_few_errors_on_an_idle_master_are_nothing(scene):
    cluster, poll = scene
    cluster.traffic("default_1", failed_writes=3)
    cluster.traffic("default_2", writes=500)
    assert [found(poll(after=30)) for _ in range(3)] == [set()] * 3


def test_fragmented_memory_is_a_warning_until_writes_fail_for_it(scene):
    cluster, poll = scene
    cluster.fill_memory("default_2_1", free_in_slabs=0.45)
    snapshot = write(*scene, polls=6)[-1]
    assert (severities(snapshot), snapshot.ready) == ({("MemoryHigh", "warning")}, True)
    assert "115.6 MiB is free only for rows of the sizes that were deleted" in snapshot.findings[0].message
    snapshot = write(*scene, polls=8, default_1=0.6, default_2=0.6)[-1]
    assert severities(snapshot) == {("MemoryHigh", "critical"), ("WritesRefused", "critical")}
    assert "memtx_memory" in finding(snapshot, "WritesRefused").fix
    cluster.set("default_2_1", memory=1 << 30, quota_percent=25)
    assert found(poll(after=60)) == set()


@pytest.mark.parametrize(
    ("gibibytes", "used_percent", "expected"),
    [(32, 20, None), (32, 80, None), (32, 90, "warning"), (32, 99.9, "critical"), (1 / 16, 78, "critical")],
)
def test_a_quota_that_is_all_claimed_is_judged_by_what_is_left_in_it(scene, gibibytes, used_percent, expected):
    cluster, poll = scene
    cluster.set("default_1_1", memory=int(gibibytes * 2**30), quota_percent=100, arena_percent=used_percent)
    assert severities(poll(after=60)) == ({("MemoryHigh", expected)} if expected else set())


@pytest.mark.parametrize(("percent", "expected"), [(10, set()), (90, {"SystemMemoryHigh"})])
def test_the_memory_for_system_tables_is_judged_apart(scene, percent, expected):
    cluster, poll = scene
    cluster.set("default_1_2", system_memory_percent=percent)
    assert found(poll(after=60)) == expected


@pytest.mark.parametrize(("growth", "expected"), [([1] * 7, {"MemoryFullSoon"}), ([0, 0, 0, 0, 30, 0, 0], set())])
def test_steady_growth_is_forecast_and_one_load_is_not(scene, growth, expected):
    cluster, poll = scene
    instance = cluster.instances["default_1_1"]
    cluster.set(instance.name, quota_percent=100, arena_percent=10)
    for percent in growth:
        cluster.set(instance.name, arena_percent=instance.arena_percent + percent)
        snapshot = poll(after=600)
    assert found(snapshot) == expected


def minutes_of(cluster, poll, count, **by_router):
    for _ in range(count):
        for name in (ROUTER, OTHER_ROUTER):
            cluster.answer(name, 3000, **by_router.get(name, {}))
        snapshot = poll(after=60)
    return snapshot


def test_a_router_whose_queries_begin_to_fail_is_named_for_as_long_as_they_do(scene):
    minutes_of(*scene, 2)
    failing = finding(minutes_of(*scene, 40, **{ROUTER: {"failed": 1500}}), "RequestsFailing")
    assert failing.message.startswith("50% of the recent requests to default_1_2 failed")
    assert found(minutes_of(*scene, 1)) == set()


@pytest.mark.parametrize(("failed", "expected"), [(1000, set()), (2900, {"RequestsFailing"})])
def test_errors_on_every_router_alike_are_the_applications_unless_most_queries_fail(scene, failed, expected):
    minutes_of(*scene, 10)
    assert found(minutes_of(*scene, 2, **{ROUTER: {"failed": failed}, OTHER_ROUTER: {"failed": failed}})) == expected


def test_writes_that_hang_on_a_master_are_found_and_a_busy_master_is_not(scene):
    cluster, poll = scene
    cluster.set("default_2_1", requests_in_progress=8)
    assert not any(map(found, write(*scene, polls=13)))
    for _ in range(13):
        for name in cluster.replicasets:
            cluster.traffic(name, reads=500)
        assert found(poll()) == set()
    write(*scene)
    snapshot = [poll() for _ in range(10)][-1]
    assert (finding(snapshot, "RequestsHanging").subject.instance_name, snapshot.ready) == ("default_2_1", False)
    cluster.set("default_2_1", requests_in_progress=0)
    assert found(poll()) == set()


def test_subscriptions_and_other_requests_that_never_end_are_no_hang():
    with StandIn(cluster := Synthetic(instances=6, factor=3)) as standin, watching(standin) as poll:
        cluster.set("default_1_1", requests_in_progress=3)
        write(cluster, poll)
        standin.forget_requests()
        assert not any(found(poll()) for _ in range(24))
        assert len(standin.requests("/metrics", instance="default_2_2")) == 2


def test_a_master_in_a_crash_loop_is_critical_until_it_has_been_up_for_a_minute(scene):
    cluster, poll = scene
    for _ in range(3):
        cluster.crash("default_2_1")
        snapshot = poll()
    assert (severities(snapshot), snapshot.ready) == ({("InstanceFlapping", "critical")}, False)
    assert severities(poll(after=50)) == {("InstanceFlapping", "critical")}
    assert severities(poll(after=15)) == {("InstanceFlapping", "warning")}


def test_errors_that_an_application_has_always_had_are_no_finding():
    with StandIn(cluster := Synthetic()) as standin, watching(standin) as poll:
        cluster.answer(ROUTER, 90_000, failed=30_000)
        assert found(minutes_of(cluster, poll, 4, **{ROUTER: {"failed": 1020}})) == set()


def test_queries_that_stay_slow_are_a_finding_and_one_slow_minute_is_not(scene):
    slow = {ROUTER: {"seconds_each": 0.9}}
    minutes_of(*scene, 30)
    assert found(minutes_of(*scene, 1, **slow)) == set()
    assert "took 900 ms on average" in finding(minutes_of(*scene, 30, **slow), "RequestsSlow").message
    assert found(minutes_of(*scene, 1)) == set()


def test_crashes_between_polls_are_counted_and_one_quick_restart_is_not(scene):
    cluster, poll = scene
    for name in cluster.instances:
        cluster.crash(name)
        assert not any(poll().trends.failures.values())
    for _ in range(6):
        cluster.crash("default_2_2")
        snapshot = poll()
    assert (snapshot.trends.failures["default_2_2"], finding(snapshot, "InstanceFlapping").value) == (7, 7)
    assert found(poll(after=1800)) == set()


def test_a_crash_that_was_seen_is_counted_once_and_a_clean_stop_never(scene):
    cluster, poll = scene
    for _ in range(3):
        cluster.kill("default_1_2")
        cluster.declare_offline()
        cluster.stop("default_2_2")
        poll()
        cluster.start()
        snapshot = poll()
    assert {name: times for name, times in snapshot.trends.failures.items() if times} == {"default_1_2": 3}


def test_a_leader_that_keeps_changing(scene):
    cluster, poll = scene
    counts = []
    for _ in range(4):
        cluster.elect()
        counts.append("RaftLeaderFlapping" in found(poll()))
    assert counts == [False, False, False, True]
    assert found(poll(after=900)) == set()


def test_writes_in_do_blocks_through_a_stale_router_are_counted(scene):
    cluster, poll = scene
    cluster.join(2, uptime=3600)
    cluster.stale_router()
    cluster.rebalance()
    poll()
    cluster.traffic("default_1", blocks=5)
    assert finding(poll(), "WritesDuringStaleRouting").value == 5
