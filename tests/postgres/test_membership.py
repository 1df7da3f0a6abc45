"""Who is down, and who is merely out of our reach."""

import pytest
from benchmarks.made_up_citus import answer

from postgres.replays import change, found, last_look, recorded, server, silence
from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.transports.recorder import viewpoint

SHARDS = 26110, 26111, 26120, 26121  # of postgres/fdw: two primaries, each followed by its standby


@pytest.mark.parametrize(("name", "address"), [("worker1-a", "127.0.0.1:26010"), ("worker1-b", "127.0.0.1:26011")])
async def test_a_server_whose_peer_still_replicates_with_it_is_only_unreachable(name, address):
    recording = recorded("citus/healthy", 0, 0)
    silence(recording, 1, name, why="timeout")
    assert found(await last_look(recording)) == {("InstanceUnreachable", address)}


async def test_workers_that_never_answered_are_unreachable_and_not_offline():
    recording = recorded("citus/healthy", 0)
    silence(recording, 0, "worker1-a", "worker1-b", "worker2-a", "worker2-b")
    assert {check for check, _ in found(await last_look(recording))} == {"InstanceUnreachable"}


async def test_a_shard_that_was_down_before_we_started_is_offline_if_another_answers():
    assert ("ReplicasetOffline", "group-2") in found(await last_look(recorded("citus/worker-down", 2)))


@pytest.mark.parametrize(
    "why",
    [
        "FATAL:  sorry, too many clients already",
        "FATAL:  no more connections allowed (max_client_conn)",
        "SSL error: certificate verify failed",
        "server does not support SSL, but SSL was required",
    ],
)
async def test_a_shard_that_has_no_room_for_us_or_fails_our_tls_is_not_offline(why):
    recording = recorded("postgres/fdw", 0, 0)
    silence(recording, 1, "shard1-a", why=why)
    assert found(await last_look(recording)) == {("InstanceUnreachable", "127.0.0.1:26110")}


async def test_total_silence_is_one_finding_and_the_members_are_remembered():
    recording = recorded("citus/healthy", 0, 0)
    silence(recording, 1, *(instance.name for instance in recording.frames[1].instances))
    snapshot = await last_look(recording)
    assert found(snapshot) == {("ClusterUnreachable", "")}
    assert [instance.reachable for instance in snapshot.cluster.instances] == [False] * 6


async def test_a_standby_that_was_down_before_we_started_is_counted_once():
    snapshot = await last_look(recorded("citus/standby-down", 1))
    assert found(snapshot) == {("SyncReplicaMissing", "127.0.0.1:26020"), ("InstanceOffline", "127.0.0.1:26021")}


@pytest.mark.parametrize("port", [26001, 26010, 26021])
async def test_any_citus_node_leads_to_all(port):
    snapshot = await last_look(recorded("citus/healthy"), port)
    assert (len(snapshot.cluster.instances), snapshot.waiting_for) == (6, ())


async def test_the_address_map_moves_the_call_and_not_the_name():
    recording = recorded("citus/healthy", 0)
    server(recording, 0, "worker1-a").addresses["pgproto"] = "gateway:15432"
    snapshot = await last_look(recording, address_map={"127.0.0.1:26010": "gateway:15432"})
    assert snapshot.ready
    assert ("127.0.0.1:26010", "gateway:15432") in {(i.name, i.address) for i in snapshot.cluster.instances}


async def test_the_moves_of_a_rebalance_never_show_as_standbys():
    for frame in range(10):
        snapshot = await last_look(recorded("citus/rebalancing", frame))
        assert [instance.reachable for instance in snapshot.cluster.instances] == [True] * 8


async def test_a_standby_without_an_address_is_judged_by_its_sender():
    recording = recorded("postgres/fdw", 0)
    change(server(recording, 0, "shard1-a"), queries.SENDERS, replay_bytes="4096", replay_lag="12.5")
    assert found(await last_look(recording)) == {("ReplicationLag", "shard1/shard1_b")}


async def test_a_plain_list_forms_replicasets_and_calls_nothing_missing():
    snapshot = await last_look(recorded("postgres/fdw", 0, 1), *SHARDS)
    assert [[m.address[-5:] for m in r.members] for r in snapshot.cluster.replicasets] == [
        ["26110", "26111"],
        ["26120", "26121"],
    ]
    assert (found(snapshot), snapshot.waiting_for) == (set(), ())


@pytest.mark.parametrize("frames", [(0, 2), (2,)], ids=["seen to fall", "down before we started"])
async def test_a_listed_primary_is_down(frames):
    assert found(await last_look(recorded("postgres/fdw", *frames), *SHARDS)) == {
        ("InstanceOffline", "127.0.0.1:26110"),
        ("ReplicasetReadOnly", "127.0.0.1:26110" if len(frames) == 2 else "127.0.0.1:26111"),
    }


async def test_a_recording_keeps_the_names_of_replicasets():
    recording = recorded("postgres/fdw", 0)
    seeds = tuple(Endpoint("127.0.0.1", port) for port in SHARDS)
    named = {seeds[0]: "east", seeds[2]: "west"}
    server(recording, 0, "shard1-a").sql["SELECT version()"] = answer([{"version": "PostgreSQL 15.18"}])
    recording.viewpoint = viewpoint(ClusterSettings("bank", "postgres", seeds, replicasets=named))
    snapshot = await last_look(recording)
    assert {r.name: len(r.members) for r in snapshot.cluster.replicasets} == {"east": 2, "west": 2}


async def test_a_list_turns_out_to_have_a_coordinator_that_was_down():
    recording = recorded("postgres/fdw", 0, 0)
    silence(recording, 0, "coord")
    snapshot = await last_look(recording, 26100, *SHARDS)
    assert snapshot.cluster.system == "postgres_fdw"
    assert [len(replicaset.members) for replicaset in snapshot.cluster.replicasets] == [1, 2, 2]


async def test_the_transaction_manager_is_down_before_we_start():
    assert found(await last_look(recorded("postgres/opentenbase", 2))) == {("TransactionManagerDown", "")}
