"""States in which the usual advice would do harm, or say too little."""

import json

import pytest

from product import finding, found, replayed, watching
from shardwatch.transports import recording_file
from shardwatch.transports.recording import Error
from standin import StandIn, Synthetic, Tier
from standin.system_tables import RECORDINGS


def last_of(cluster, frames=2):
    for _ in range(frames):
        cluster.frame()
    return replayed(cluster)


def test_a_pending_truncate_is_named_and_never_aborted():
    cluster = Synthetic(instances=6)
    cluster.stop("default_3")
    cluster.begin_change("truncate_table")
    stuck = finding(last_of(cluster), "OperationStuck")
    assert stuck.message.startswith("Not completed: TRUNCATE products (schema version 14).")
    assert stuck.fix.endswith("Do not abort it.")


def test_a_rebalancer_that_waits_for_a_drop_table_is_left_alone():
    cluster = Synthetic()
    cluster.join(2)
    cluster.begin_change("drop_table")
    stuck = finding(last_of(cluster, 12), "RebalanceStuck")
    assert "DROP TABLE" in stuck.message
    assert stuck.fix.startswith("Leave the rebalancer alone.")


def test_no_finding_turns_the_rebalancer_on():
    cluster = Synthetic()
    cluster.join(2)
    assert "rebalancer_enable" not in finding(last_of(cluster, 12), "RebalanceStuck").fix


def test_results_stay_partial_when_the_last_member_is_expelled_by_force():
    cluster = Synthetic(instances=3, factor=1)
    cluster.frame()
    cluster.stop("default_3")
    cluster.expel_by_force("default_3_1")
    snapshot = last_of(cluster)
    assert finding(snapshot, "PartialResults").value == pytest.approx(1 / 3)
    assert "which has the only copy" in finding(snapshot, "ReplicasetOffline").fix
    assert "carry its share" not in finding(snapshot, "ReplicasetZeroWeight").message


def test_a_drain_tells_to_hold_writes_until_it_is_over():
    cluster = Synthetic(instances=3, factor=1)
    cluster.drain("default_3")
    assert finding(last_of(cluster), "ReplicasetZeroWeight").fix.startswith("Hold writes")
    cluster.rebalance()
    assert "carry its share" in finding(last_of(cluster), "ReplicasetZeroWeight").message


def test_a_synchronous_tier_without_replicas_needs_a_replica_started():
    snapshot = replayed(recording_file.load(RECORDINGS / "v26.2-sync-replication.json.gz"), 3)
    for name in ("SyncQuorumLost", "ReplicasetReadOnly"):
        assert finding(snapshot, name).fix.startswith("Start default_1_1 or default_1_2 ")


def without_http_login(name):
    recording = recording_file.load(RECORDINGS / f"{name}.json.gz")
    for server in (server for frame in recording.frames for server in frame.servers if server.protocol == "http"):
        for page in ("/api/v1/health/status", "/api/v1/tiers"):
            server.replies.pop(page, None)
            server.errors[page] = Error("unsafe", "it would send the password in clear")
    return recording


def test_without_the_http_login_routers_tell_the_buckets_and_one_line_tells_how_to_consent():
    snapshot = replayed(without_http_login("misplaced-rows"))
    [gap] = snapshot.cluster.gaps
    assert "--allow-plain-http" in gap.fix
    assert snapshot.cluster.tiers[0].owned == {"default_1": 1500, "default_2": 1500}
    assert found(snapshot) == {"MonitoringIncomplete", "RowsMisplaced", "DataSkew", "TableSkew"}


def test_without_the_http_login_ports_that_have_closed_show_a_crash():
    snapshot = replayed(without_http_login("replicaset-killed"), 1)
    assert finding(snapshot, "ReplicasetOffline").check.severity == "critical"


def test_without_the_http_login_26_2_tells_everything_over_sql():
    snapshot = replayed(without_http_login("v26.2-healthy"))
    assert (found(snapshot), snapshot.ready, snapshot.cluster.tiers[0].counted_by_routers) == (set(), True, False)


def test_http_that_is_off_is_named_on_a_storage_and_is_no_obstacle_on_an_arbiter():
    tiers = [Tier("hot", 2), Tier("arbiter", 1, 1, bucket_count=0)]
    with StandIn(Synthetic(tiers=tiers)) as standin, watching(standin) as poll:
        standin.advertise("arbiter_1_1", http=standin.closed_address)
        snapshot = [poll() for _ in range(3)][-1]
        assert (found(snapshot), snapshot.ready) == (set(), True)
        standin.block("hot_1_2", protocol="http")
        assert "instance.http.enabled" in finding(poll(), "MonitoringIncomplete").fix


def test_the_instance_with_another_version_is_named():
    cluster = Synthetic()
    cluster.set("default_2_2", version="26.1.4-0-gabc")
    assert "Most run 26.1.3, unlike default_2_2." in finding(last_of(cluster), "MixedVersions").message


def test_the_last_backup_is_dated_by_the_servers_clock():
    recording = recording_file.load(RECORDINGS / "healthy.json.gz")
    servers = recording.frames[0].servers
    pages = (server.replies["/api/v1/health/status"]["body"] for server in servers if server.protocol == "http")
    an_hour_ago = json.loads(next(pages))["timestamp"] - 3600
    for server in (server for server in servers if server.protocol == "pgproto"):
        server.replies["_pico_property"].append({"key": "last_backup_timestamp", "value": str(an_hour_ago)})
    ages = [replicaset.routed_to.backup_age for replicaset in replayed(recording, 0).cluster.replicasets]
    assert ages == pytest.approx([3600, 3600], abs=2)
