"""One frozen, slow or garbled instance costs only its own data."""

import os

import pytest

from product import finding, found, page_of, values, watching
from programs import eventually
from standin import HANG_UP, SILENT, Cut, Drip, Garbled, Oversized, StandIn, Synthetic

SHORT = {"timeout": 1, "sizes_timeout": 1}


def silent(snapshot):
    return {instance.name for instance in snapshot.cluster.instances if not instance.reachable}


def test_it_goes_on_when_the_first_address_dies_and_follows_the_new_leader():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        standin.cluster.stop("default_1_1")
        assert found(poll()) == {"InstanceOffline"}
        standin.cluster.join(2)
        page = page_of(poll())
        assert values(page, "instance_declared_state", "instance_name", state="offline")["default_1_1"] == 1
        assert len(values(page, "instance_reachable", "instance_name")) == 6
        assert sum(values(page, "instance_raft_role", "instance_name", role="leader").values()) == 1


def test_the_topology_comes_from_the_leader():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        standin.forget_requests()
        standin.cluster.elect("default_2_1")
        poll()
        assert {request.instance for request in standin.requests("FROM _pico_instance")} == {"default_2_1"}


def test_a_frozen_instance_is_down_and_comes_back_when_thawed():
    with StandIn(Synthetic()) as standin, watching(standin, **SHORT) as poll:
        eventually(lambda: poll().ready)
        standin.cluster.freeze("default_2_2")
        for _ in range(2):
            snapshot = poll(everything=True)
            assert (silent(snapshot), found(snapshot)) == ({"default_2_2"}, {"InstanceOffline"})
        standin.cluster.start("default_2_2")
        eventually(lambda: poll().ready)


def test_a_hundred_and_fifty_hung_instances_do_not_hide_the_healthy_ones():
    with StandIn(Synthetic(instances=156)) as standin, watching(standin, timeout=3) as poll:
        standin.block(*standin.names[6:], how="timeout")
        snapshot = poll()
        assert silent(snapshot) == set(standin.names[6:])
        assert found(snapshot) == {"InstanceUnreachable"}


@pytest.mark.parametrize("fault", [Cut(), Garbled(), Drip(), Oversized(70 << 20), SILENT, HANG_UP], ids=str)
@pytest.mark.parametrize("what", ["/metrics", "/api/v1/health/status", "_pico_bucket", "FROM _pico_replicaset"])
def test_a_spoilt_reply_raises_no_false_finding_and_is_recovered_from(what, fault):
    with StandIn(Synthetic()) as standin, watching(standin, **SHORT) as poll:
        eventually(lambda: poll().ready)
        standin.override(what, fault, instance="default_1_1")
        snapshot = poll(everything=True)
        assert found(snapshot) <= {"MonitoringIncomplete"}
        assert (
            values(page_of(snapshot), "replicaset_rows", "replicaset")["default_2"]
            == standin.cluster.rows()["default_2"]
        )
        standin.clear_overrides()
        eventually(lambda: (snapshot := poll(after=60)).ready and not found(snapshot))


@pytest.mark.parametrize("body", ["[" * 100_000, '{"uuid": null}', "", "<html>"], ids=["deep", "null", "empty", "html"])
def test_a_page_that_is_not_the_expected_json(body):
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.override(
            "/api/v1/health/status", {"status": 200, "content_type": "text/plain", "body": body}, "default_2_1"
        )
        snapshot = poll()
        assert (silent(snapshot), found(snapshot)) == (set(), {"MonitoringIncomplete"})


def test_a_weight_that_is_not_a_number_is_unknown_and_an_outage_still_shows():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.cluster.set("default_1", weight=float("nan"))
        standin.cluster.kill("default_2")
        snapshot = poll()
        assert values(page_of(snapshot), "replicaset_weight", "replicaset") == {"default_2": 1}
        assert "ReplicasetOffline" in found(snapshot)


def test_rows_quoted_in_an_error_reach_no_finding():
    error = {"sqlstate": "XX000", "message": 'Duplicate key exists with old tuple - [1, "4111-1111"]'}
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        standin.override("pico_instance_uuid", {"error": error})
        assert (
            finding(poll(), "ClusterUnreachable").facts["detail"].endswith("Duplicate key exists with old tuple - ...")
        )


def test_closed_advertised_ports_are_our_problem_and_an_address_map_cures_them():
    with StandIn(Synthetic()) as standin:
        mapping = {}
        for number, name in enumerate(standin.names):
            advertised = {"pgproto": f"127.0.0.9:{number + 1}", "http": f"127.0.0.9:{number + 11}"}
            mapping |= {at: f"127.0.0.1:{standin.node(name).ports[key].number}" for key, at in advertised.items()}
            standin.advertise(name, **dict.fromkeys(advertised, standin.closed_address))
        with watching(standin) as poll:
            snapshot = poll()
            assert silent(snapshot) == set(standin.names[1:])
            assert found(snapshot) == {"InstanceUnreachable", "MonitoringIncomplete"}
        for number, name in enumerate(standin.names):
            standin.advertise(name, pgproto=f"127.0.0.9:{number + 1}", http=f"127.0.0.9:{number + 11}")
        with watching(standin, address_map=mapping) as poll:
            assert found(poll()) == set()


def test_a_wildcard_host_is_replaced_with_the_one_that_we_reached():
    with StandIn(Synthetic(), host="::1") as standin, watching(standin) as poll:
        standin.advertise("default_2_1", http="0.0.0.0:{port}", pgproto="0.0.0.0:{port}")
        snapshot = poll()
        assert found(snapshot) == set()
        assert all(instance.address.startswith("[::1]:") for instance in snapshot.cluster.instances)


def test_connections_and_descriptors_stay_flat_through_errors_and_restarts():
    error = {"error": {"sqlstate": "XX000", "message": "duplicate ref"}}
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        descriptors = len(os.listdir("/proc/self/fd"))
        for round in range(120):
            standin.override("_pico_bucket", [error, Cut(), HANG_UP][round % 3], times=2)
            if round % 7 == 0:
                standin.drop_connections()
            poll(everything=True)
        eventually(lambda: poll(everything=True).ready and standin.open_connections() <= 8)
        assert len(os.listdir("/proc/self/fd")) <= descriptors + 4


def test_dropped_tables_and_expelled_instances_leave_the_page_but_dead_ones_stay():
    with StandIn(Synthetic(instances=6, factor=3, tables=2)) as standin, watching(standin) as poll:
        assert len(values(page_of(poll()), "table_rows", "table")) == 2
        standin.cluster.drop_table("products")
        standin.cluster.expel("default_2_3")
        standin.cluster.kill("default_2_2")
        page = page_of(poll())
        assert b"products" not in page
        assert b'instance_name="default_2_3"' not in page
        assert values(page, "instance_reachable", "instance_name")["default_2_2"] == 0
