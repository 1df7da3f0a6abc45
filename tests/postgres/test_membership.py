"""Who is down, and who is merely out of our reach."""

import pytest

from postgres.replays import change, finding, found, last_look, recorded, reply, server, silence
from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.standby_memory import accept
from shardwatch.transports.recording import Viewpoint

SHARDS = 26110, 26111, 26120, 26121  # of postgres/fdw: two primaries, each followed by its standby


@pytest.mark.parametrize(("name", "address"), [("worker1-a", "127.0.0.1:26010"), ("worker1-b", "127.0.0.1:26011")])
async def test_a_server_whose_peer_still_replicates_with_it_is_only_unreachable(name, address):
    recording = recorded("citus/healthy", 0, 0)
    silence(recording, 1, name, kind="silence")
    assert found(await last_look(recording)) == {("InstanceUnreachable", address)}


@pytest.mark.parametrize(
    ("before", "after", "is_down"),
    [
        pytest.param([0.1, 0.1], [4, 9, 14], True, id="WAL flowed, and stopped as we lost it"),
        pytest.param([0.1, 0.1], [4, 0.5, 5.5, 10.5, 15.5], False, id="it wrote again, and then went idle"),
        pytest.param([0.1, 4], [9, 14, 19, 24, 29], False, id="an idle link"),
        pytest.param([14, 19], [24, 29, 34, 39], True, id="the standby's ping goes unanswered"),
    ],
)
async def test_a_frozen_primary_is_down_once_its_standby_hears_nothing_either(before, after, is_down):
    recording = recorded("citus/healthy", *[0] * len(before + after))
    for frame, seconds in enumerate(before + after):
        change(server(recording, frame, "worker1-b"), queries.RECEIVER, silent=str(seconds))
        if frame >= len(before):
            silence(recording, frame, "worker1-a", kind="silence")
    assert (("ReplicasetReadOnly", "group-1") in found(await last_look(recording))) == is_down


async def test_workers_that_never_answered_are_unreachable_and_not_offline():
    recording = recorded("citus/healthy", 0)
    silence(recording, 0, "worker1-a", "worker1-b", "worker2-a", "worker2-b")
    assert {check for check, _ in found(await last_look(recording))} == {"InstanceUnreachable"}


async def test_a_shard_that_was_down_before_we_started_is_offline_if_another_answers():
    assert ("ReplicasetOffline", "group-2") in found(await last_look(recorded("citus/worker-down", 2)))


@pytest.mark.parametrize("kind", ["tls_failed", "too_slow", "own_trouble", "wrong_database"])
async def test_a_shard_that_turns_us_away_or_that_we_fail_to_call_is_not_offline(kind):
    recording = recorded("postgres/fdw", 0, 0)
    silence(recording, 1, "shard1-a", kind=kind)
    assert found(await last_look(recording)) == {("InstanceUnreachable", "127.0.0.1:26110")}


@pytest.mark.parametrize(
    ("message", "check"),
    [
        ("sorry, too many clients already", "ConnectionsExhausted"),
        ("too many connections for role", "InstanceUnreachable"),
    ],
)
async def test_a_shard_that_has_no_room_for_us_is_not_offline(message, check):
    recording = recorded("postgres/fdw", 0, 0)
    silence(recording, 1, "shard1-a", kind="too_many_connections", message=message)
    assert found(await last_look(recording)) == {(check, "127.0.0.1:26110")}


async def test_a_shard_in_crash_recovery_is_offline_and_is_not_to_be_restarted():
    recording = recorded("postgres/fdw", 0, 0)
    silence(recording, 1, "shard1-a", kind="not_serving", message="the database system is in recovery mode")
    assert "Let a recovery finish" in finding(await last_look(recording), "ReplicasetOffline").fix


async def test_total_silence_is_one_finding_and_the_members_are_remembered():
    recording = recorded("citus/healthy", 0, 0)
    silence(recording, 1, *(instance.name for instance in recording.frames[1].servers))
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
    server(recording, 0, "worker1-a").address = "gateway:15432"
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


async def test_a_listed_primary_falls():
    assert found(await last_look(recorded("postgres/fdw", 0, 2), *SHARDS)) == {
        ("InstanceOffline", "127.0.0.1:26110"),
        ("ReplicasetReadOnly", "127.0.0.1:26110"),
    }


@pytest.mark.parametrize("down", [["shard1-a"], ["shard1-a", "shard2-a"], ["shard1-a", "shard1-b"]])
async def test_a_restart_changes_no_name_and_no_finding(down):
    recording, notes = recorded("postgres/fdw", 0, 0), Notes()
    silence(recording, 1, *down)
    for name in ("shard1", "shard2"):
        if f"{name}-a" in down:
            reply(server(recording, 1, f"{name}-b"), queries.RECEIVER)
    before = await last_look(recording, *SHARDS, notes=notes)
    del recording.frames[0]
    after = await last_look(recording, *SHARDS, notes=notes)
    assert found(after) == found(before) != set()
    assert not any(each.unknown_because for each in after.findings)
    assert [i.subject for i in after.cluster.instances] == [i.subject for i in before.cluster.instances]


async def test_a_listed_server_that_never_answered_is_a_warning_that_says_what_it_may_be():
    recording = recorded("postgres/fdw", 0)
    silence(recording, 0, "shard1-a", "shard1-b")
    snapshot = await last_look(recording, 26110, 26120)
    assert found(snapshot) == {("InstanceUnreachable", "127.0.0.1:26110")}
    assert "may be a standby or a whole shard" in finding(snapshot, "InstanceUnreachable").message
    named = {Endpoint("127.0.0.1", 26110): "east"}
    assert ("ReplicasetOffline", "east") in found(await last_look(recording, 26110, 26120, replicasets=named))


async def test_a_coordinator_that_is_down_at_a_restart_hides_no_shard():
    recording, notes = recorded("postgres/fdw", 0, 0), Notes()
    silence(recording, 1, "coord", "shard1-a")
    before = await last_look(recording, notes=notes)
    del recording.frames[0]
    after = await last_look(recording, notes=notes)
    assert found(after) == found(before) > {("ReplicasetOffline", "coordinator"), ("ReplicasetOffline", "shard1")}
    assert not any(each.unknown_because for each in after.findings)


async def test_the_only_seed_is_dead_at_a_restart():
    notes = Notes()
    await last_look(recorded("citus/healthy", 0), 26010, notes=notes)
    recording = recorded("citus/healthy", 0)
    silence(recording, 0, "worker1-a")
    snapshot = await last_look(recording, 26010, notes=notes)
    assert [i.address for i in snapshot.cluster.instances if not i.reachable] == ["127.0.0.1:26010"]


async def test_a_former_primary_that_we_found_by_ourselves_is_down_until_that_is_accepted():
    notes = Notes()
    before = await last_look(recorded("postgres/fdw", 0, 0), 26111, notes=notes)
    recording = recorded("postgres/fdw", 2, 2, 2)
    for frame in range(3):
        change(server(recording, frame, "shard1-b"), queries.INSTANCE, standby="f", timeline="2", sync_names="")
    assert ("InstanceOffline", "127.0.0.1:26110") in found(await last_look(recording, 26111, notes=notes))
    await accept(notes, before.name, "127.0.0.1:26111")
    assert found(await last_look(recording, 26111, notes=notes)) == set()


async def test_a_new_cluster_at_an_old_address_starts_clean():
    notes = Notes()
    assert found(await last_look(recorded("postgres/fdw", 0, 2), notes=notes))
    recording = recorded("postgres/fdw", 0)
    change(server(recording, 0, "coord"), queries.INSTANCE, system_id="1")
    server(recording, 0, "coord").replies["fdw_partitions"] = []
    silence(recording, 0, "shard1-a", "shard2-a")
    snapshot = await last_look(recording, notes=notes)
    assert (found(snapshot), snapshot.cluster.identity, len(snapshot.cluster.instances)) == (set(), {"1"}, 1)


async def test_a_recording_keeps_the_names_of_replicasets():
    recording = recorded("postgres/fdw", 0)
    seeds = tuple(Endpoint("127.0.0.1", port) for port in SHARDS)
    named = {seeds[0]: "east", seeds[2]: "west"}
    recording.viewpoint = Viewpoint.of(ClusterSettings("bank", "postgres", seeds, replicasets=named))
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
