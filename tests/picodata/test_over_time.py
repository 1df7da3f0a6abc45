"""What only shows when polls follow one another as in `serve`: nothing lingers, and nothing slips between two."""

from urllib.request import urlopen

import pytest

from product import finding, found, unknown, watching
from shardwatch.addresses import parse_address
from standin import HANG_UP, StandIn, Synthetic, Tier


def grow_by_a_replicaset(cluster):
    cluster.join(2)
    cluster.stale_router()
    cluster.rebalance()


def test_writes_after_a_scale_out_that_fitted_between_two_polls_are_counted():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        grow_by_a_replicaset(standin.cluster)
        poll()
        standin.cluster.traffic("default_1", writes=5)
        snapshot = poll()
        assert found(snapshot) == {"RouterStale", "WritesDuringStaleRouting"}
        assert finding(snapshot, "WritesDuringStaleRouting").value == 5


def test_routers_too_cold_to_ask_are_taken_as_stale_for_one_pass_after_a_move():
    with StandIn(Synthetic(instances=2, uptime=0)) as standin, watching(standin) as poll:
        poll(after=1)
        grow_by_a_replicaset(standin.cluster)
        poll(after=1)
        standin.cluster.traffic("default_1", writes=5)
        assert finding(poll(), "WritesDuringStaleRouting").value == 5
        poll(after=15)
        standin.cluster.traffic("default_1", writes=5)
        assert finding(poll(), "WritesDuringStaleRouting").value == 5
        assert standin.requests("_pico_bucket(") == []


def test_writes_just_after_a_bootstrap_are_safe():
    with StandIn(Synthetic(instances=1, uptime=0)) as standin, watching(standin) as poll:
        poll(after=1)
        standin.cluster.join()
        for _ in range(3):
            snapshot = poll()
            standin.cluster.traffic("default_1", writes=5)
        assert found(snapshot) == set()


def test_a_replicaset_that_is_still_joining_while_buckets_move_wakes_nobody():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        [joiner] = standin.cluster.join()
        standin.cluster.set(joiner, state="Offline", target_state="Offline", incarnation=0)
        standin.cluster.set("default_1", in_transit={"sending": 5})
        assert [each.check.name for each in poll().diagnosis.findings if each.check.severity == "critical"] == []


def test_an_sql_port_that_opens_after_the_http_port_leaves_no_gap():
    with StandIn(Synthetic(instances=6)) as standin, watching(standin) as poll:
        standin.cluster.stop("default_3", "default_2_2")  # so no router is asked, which would open a connection
        poll()
        standin.block("default_2_2", protocol="pgproto")
        standin.cluster.start("default_2_2")
        assert "MonitoringIncomplete" in found(poll())
        standin.unblock("default_2_2")
        assert "MonitoringIncomplete" not in found(poll())


def test_the_tables_are_read_from_whichever_instance_has_its_sql_port_open():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        standin.block(*standin.names[:3], protocol="pgproto")
        standin.cluster.begin_ddl()
        snapshots = [poll() for _ in range(4)]
        assert found(snapshots[-1]) == {"MonitoringIncomplete", "OperationStuck"}


def test_a_seed_serves_for_sql_when_only_the_advertised_sql_ports_are_closed():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        for name in standin.names:
            standin.advertise(name, pgproto=standin.closed_address)
        poll()
        standin.cluster.join(2)
        snapshots = [poll() for _ in range(2)]
        assert len(snapshots[-1].cluster.instances) == 6
        assert snapshots[-1].cluster.tiers[0].tables


def test_a_schema_that_cannot_be_read_is_a_gap():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.override("FROM _pico_index", HANG_UP)
        assert [found(poll()) for _ in range(3)] == [{"MonitoringIncomplete"}] * 3
        standin.clear_overrides()
        assert found(poll()) == set()


def test_a_cluster_built_anew_at_the_same_addresses_is_found():
    def frame(**options):
        cluster = Synthetic(**options)
        cluster.frame()
        return cluster.recording()["frames"][0]

    old = Synthetic()
    old.frame()
    with StandIn(old.recording()) as standin, watching(standin) as poll:
        poll()
        standin.show(frame(seed=1, tables=["orders"]))
        standin.drop_connections()
        snapshot = [poll() for _ in range(3)][-1]
        assert (found(snapshot), snapshot.ready) == (set(), True)
        assert [table.name for table in snapshot.cluster.tiers[0].tables] == ["orders"]


def test_a_balancer_as_the_seed_is_not_taken_for_the_instance_that_it_first_led_to():
    with StandIn(Synthetic()) as standin:
        balancer = standin.balancer("default_1_2", "default_2_1")
        with watching(standin, seeds=parse_address(balancer).endpoints) as poll:
            poll()
            standin.cluster.kill("default_1_2")
            poll()
            standin.forget_requests()
            [dead] = [instance for instance in poll().cluster.instances if not instance.reachable]
            assert (dead.name, "refused" in dead.unreachable_reason.lower()) == ("default_1_2", True)
            assert standin.requests("login") == []


def test_a_member_that_stays_offline_costs_the_others_nothing_extra():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.cluster.stop("default_2_2")
        for _ in range(12):
            poll()
        standin.forget_requests()
        for _ in range(12):
            assert found(poll()) == {"InstanceOffline"}
        assert len(standin.requests("/metrics")) == 5  # each master twice, and the live replica once
        assert len(standin.requests("/api/v1/tiers")) <= 1


@pytest.mark.parametrize("state", ["garbage", "sending"])
def test_a_bucket_stuck_for_good_does_not_have_the_pages_read_at_every_poll(state):
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.cluster.set("default_1", in_transit={state: 1})
        for _ in range(12):
            poll()
        standin.forget_requests()
        for _ in range(12):
            poll()
        assert len(standin.requests("/metrics", instance="default_1_1")) <= 4


def test_a_metrics_page_that_starts_to_fail_does_not_have_its_peers_read_at_every_poll():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        standin.override("/metrics", {"status": 500, "content_type": "text/plain", "body": ""}, "default_2_2")
        poll(after=60)
        standin.forget_requests()
        for _ in range(12):
            assert found(poll()) == {"MonitoringIncomplete"}
        assert len(standin.requests("/metrics", instance="default_2_1")) <= 4


def test_several_tiers_are_judged_apart_through_a_restart_of_the_arbiter():
    tiers = [Tier("arbiter", 1, 1, bucket_count=0), Tier("hot", 4), Tier("cold", 2, can_vote=False)]
    with StandIn(Synthetic(tiers=tiers)) as standin, watching(standin) as poll:
        poll()
        standin.cluster.stop("arbiter_1")
        assert finding(poll(), "ReplicasetOffline").check.severity == "warning"
        standin.cluster.start("arbiter_1")
        snapshot = [poll() for _ in range(14)][-1]
        assert (found(snapshot), unknown(snapshot), snapshot.ready) == (set(), set(), True)


def test_pages_from_either_side_of_a_switchover_are_not_two_masters():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        url = next(each.metrics_url for each in poll().cluster.instances if each.name == "default_1_1")
        with urlopen(url, timeout=30) as reply:
            as_master = {"status": 200, "content_type": "text/plain", "body": reply.read().decode()}
        standin.cluster.set("default_1", master=standin.cluster.instances["default_1_2"])
        standin.override("/metrics", as_master, "default_1_1", times=1)
        assert found(poll()) == set()
        standin.override("/metrics", as_master, "default_1_1")
        assert found(poll()) == {"MultipleMasters"}
