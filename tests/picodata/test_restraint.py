"""What we ask of the database, and what we take care not to."""

from collections import Counter

from product import found, watching
from standin import StandIn, Synthetic


def routers_asked(standin):
    return {request.instance for request in standin.requests("_pico_bucket(")}


def test_a_quiet_minute_costs_each_instance_its_health_pages_one_map_and_one_metrics_page_or_two_on_a_master():
    with StandIn(Synthetic(tables=200)) as standin, watching(standin) as poll:
        poll()
        standin.forget_requests()
        for _ in range(12):
            poll()
        asked = Counter(request.what.partition("(")[0] for request in standin.requests())
        assert asked == {"/api/v1/health/status": 48, "/metrics": 6, "SELECT _pico_bucket": 4}


def test_a_failover_is_read_at_once_and_not_a_minute_later():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        standin.cluster.switch_master("default_2_2")
        snapshot = poll()
        assert [instance.read_only for instance in snapshot.cluster.instances] == [False, True, True, False]


def test_a_passing_fault_is_read_again_well_within_the_hold_of_its_alert():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.cluster.make_writable("default_2_2")
        assert found(poll()) == {"MultipleMasters"}
        standin.cluster.make_writable("default_2_2", False)
        assert found(poll(after=15)) == set()


def test_a_denied_table_is_not_asked_for_at_every_poll_but_a_grant_is_noticed():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.revoke("_pico_tier")
        for _ in range(5):
            standin.cluster.commit()
            assert found(poll()) == {"MonitoringIncomplete"}
        assert len(standin.requests("FROM _pico_tier")) == 1
        standin.grant("_pico_tier")
        assert found(poll(after=60)) == set()


def test_a_cold_router_is_left_alone_and_we_are_not_ready_until_it_is_warm():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.cluster.set_uptime(0, "default_2_2")
        poll(after=1, everything=True)
        assert "asking now could keep it stale" in poll(after=1, everything=True).waiting_for[0]
        assert routers_asked(standin) == {"default_1_1", "default_1_2", "default_2_1"}
        poll(after=40, everything=True)
        assert poll(everything=True).ready


def test_no_router_is_asked_while_a_replicaset_is_offline_or_just_back():
    with StandIn(Synthetic(instances=6)) as standin, watching(standin) as poll:
        standin.cluster.stop("default_3")
        poll(everything=True)
        standin.cluster.start("default_3")
        poll(after=1, everything=True)
        assert routers_asked(standin) == set()


def test_no_router_is_asked_while_a_bucket_is_in_transit():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.cluster.set("default_1", in_transit={"sending": 1})
        poll(everything=True)
        assert routers_asked(standin) == set()


def test_after_a_rebalance_stale_routers_block_ready_and_their_writes_are_counted():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        cluster = standin.cluster
        poll()
        cluster.join(2, uptime=3600)
        cluster.stale_router()
        poll()
        cluster.rebalance()
        poll()
        cluster.traffic("default_1", writes=5)
        snapshot = poll()
        assert (found(snapshot), snapshot.ready) == ({"RouterStale", "WritesDuringStaleRouting"}, False)
        assert snapshot.trends.routers_settling == {"default": True}
        cluster.refresh_routers()
        assert [poll().ready, poll().ready] == [False, True]
