"""Prepared transactions, synchronous standbys, slots and archives, on recordings of real faults."""

from pathlib import Path

import pytest

import shardwatch
from postgres.replays import change, finding, found, last_look, recorded, reply, server
from shardwatch.memory import Notes
from shardwatch.outputs import recovery_gauges
from shardwatch.polling.observer import play
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.citus.requests import RUNNING
from shardwatch.systems.postgres.grants import grants
from shardwatch.systems.postgres.wal import sync_standbys_wanted
from shardwatch.transports.recording_file import load

WORKER_1, WORKER_2 = "127.0.0.1:26010", "127.0.0.1:26020"


def recovery(snapshot, name):
    return next(instance.recovery for instance in snapshot.cluster.instances if instance.name == name)


def exported(gauge, snapshot, name):
    return [tuple(rest) for subject, *rest in gauge(snapshot) if subject.instance_name == name]


@pytest.mark.parametrize(
    ("frame", "database", "verdicts"),
    [
        (2, "bank", ["commit", "foreign", "rollback"]),
        (1, "bank", ["foreign", "unknown", "unknown"]),
        (2, "another", ["foreign", "unknown", "unknown"]),
    ],
    ids=["the coordinator knows", "only its standby answers", "the decisions are in another database"],
)
async def test_each_transaction_has_one_verdict(frame, database, verdicts):
    recording = recorded("citus/in-doubt-transaction", 0, frame)
    reply(server(recording, 1, "coord-a"), RUNNING)
    snapshot = await last_look(recording, database=database)
    transactions = {(part.transaction, part.verdict) for part in recovery(snapshot, WORKER_1).prepared}
    assert sorted(verdict for _, verdict in transactions) == verdicts
    assert exported(recovery_gauges.prepared_transactions, snapshot, WORKER_1) == [(3,)]


@pytest.mark.parametrize(
    ("names", "wanted"),
    [("", 0), ("*", 1), ("a, b", 1), ('"2 (a)"', 1), ("2 (a, b)", 2), ("FIRST 2 (a, b, c)", 2), ("any 3(*)", 3)],
)
def test_synchronous_standby_names(names, wanted):
    assert sync_standbys_wanted(names) == wanted


async def test_one_standby_of_a_quorum_of_two_is_too_few():
    recording = recorded("citus/healthy", 0)
    change(server(recording, 0, "worker1-a"), queries.INSTANCE, sync_names="ANY 2 (*)")
    change(server(recording, 0, "worker1-a"), queries.SENDERS, sync_state="quorum")
    snapshot = await last_look(recording)
    assert found(snapshot) == {("SyncReplicaMissing", WORKER_1)}
    assert exported(recovery_gauges.sync_standbys, snapshot, WORKER_1) == [(1,)]


async def test_commits_that_do_not_wait_for_standbys_do_not_hang():
    recording = recorded("citus/standby-down", 1)
    change(server(recording, 0, "worker2-a"), queries.INSTANCE, sync_commit="local")
    assert found(await last_look(recording)) == {("InstanceOffline", "127.0.0.1:26021")}


async def test_a_failover_would_lose_what_was_written_since_the_standby_stopped():
    snapshot = await last_look(recorded("citus/standby-down", 0, 1, 2, 3, 3))
    assert exported(recovery_gauges.failover_loss_bytes, snapshot, WORKER_2) == [(9_686_088,)]
    assert exported(recovery_gauges.failover_loss_seconds, snapshot, WORKER_2) == [(10,)]
    assert exported(recovery_gauges.slot_retained_bytes, snapshot, WORKER_2) == [(9_686_088,)]
    assert exported(recovery_gauges.replication_slots, snapshot, WORKER_2) == [(0, "active"), (1, "inactive")]


async def slot_findings(holder, states):
    """After a poll, 5 seconds apart, for each (active, confirmed MiB, retained MiB) of one slot."""
    recording = recorded("citus/healthy", *[0] * len(states))
    for frame, (active, confirmed, retained) in enumerate(states):
        slot = {"slot_name": "feed", "slot_type": "logical", "active": active, "confirmed": confirmed * 2**20}
        reply(server(recording, frame, holder), queries.SLOTS, slot | {"retained_bytes": int(retained * 2**20)})
    findings = (await last_look(recording)).findings
    return [each.labels["reason"] for each in findings if each.check.name == "SlotRetainsWal"]


@pytest.mark.parametrize(
    ("holder", "states", "reasons"),
    [
        pytest.param("worker1-a", [(False, 0, 0.05), (False, 0, 0.09)], [], id="it holds next to nothing"),
        pytest.param("worker1-a", [(False, 0, 50)], ["inactive"], id="abandoned before we started"),
        pytest.param("worker1-a", [(False, n // 6, 50 + n) for n in range(40)], [], id="read in batches"),
        pytest.param("worker1-a", [(True, n // 12, 50 + n) for n in range(40)], [], id="confirmed once a minute"),
        pytest.param("worker1-a", [(True, 0, 50 + n) for n in range(20)], ["stuck"], id="never confirmed"),
        pytest.param("worker1-a", [(n % 2 > 0, 0, 50) for n in range(4)], ["inactive"], id="its reader keeps failing"),
        pytest.param("worker1-a", [(False, 0, 50), (True, 40, 10)], [], id="its reader is back"),
        pytest.param("worker1-b", [(False, 0, 50), (False, 0, 90)], [], id="a standby's copy, just seen"),
        pytest.param("worker1-b", [(False, n // 6, 50) for n in range(40)], [], id="a copy that is advanced"),
        pytest.param("worker1-b", [(False, 0, 50)] * 20, ["inactive"], id="a copy that is not"),
    ],
)
async def test_a_slot(holder, states, reasons):
    assert await slot_findings(holder, states) == reasons


async def test_an_abandoned_slot_stays_over_a_restart():
    notes = Notes()
    before = finding(await last_look(recorded("citus/standby-down", 2, 3), notes=notes), "SlotRetainsWal")
    after = finding(await last_look(recorded("citus/standby-down", 3), notes=notes), "SlotRetainsWal")
    assert (after.since, after.unknown_because) == (before.since, "")


async def test_a_failover_that_would_lose_over_30_seconds_is_found_and_stays_over_a_restart():
    notes = Notes()
    assert "FailoverWouldLoseData" not in dict(found(await last_look(recorded("citus/standby-down", 0, *[3] * 6))))
    snapshot = await last_look(recorded("citus/standby-down", 0, *[3] * 8), notes=notes)
    assert "last 35 s, which is 9.2 MiB" in finding(snapshot, "FailoverWouldLoseData").message
    assert "FailoverWouldLoseData" in dict(found(await last_look(recorded("citus/standby-down", 3), notes=notes)))
    assert "FailoverWouldLoseData" not in dict(found(await last_look(recorded("citus/standby-down", 4), notes=notes)))


@pytest.mark.parametrize(("age", "reasons"), [(400_000_000, []), (2_000_000_000, ["multixact"])])
async def test_multixact_ids(age, reasons):
    recording = recorded("citus/healthy", 0)
    ids = {"xid_database": "bank", "xid_age": 200_000_000, "multixact_database": "bank", "multixact_age": age}
    reply(server(recording, 0, "worker1-a"), queries.IDS, ids)
    assert [each.labels["reason"] for each in (await last_look(recording)).findings] == reasons


async def test_an_archive_that_is_catching_up_is_behind_but_not_failing():
    recording = recorded("citus/archive-failing", 2)
    change(server(recording, 0, "worker1-a"), queries.ARCHIVER, since_success="0.5")
    snapshot = await last_look(recording)
    assert found(snapshot) == set()
    assert exported(recovery_gauges.archive_backlog, snapshot, WORKER_1) == [(12,)]
    assert exported(recovery_gauges.archive_backlog_age, snapshot, WORKER_1) == [(11.448876,)]
    assert exported(recovery_gauges.last_archive_age, snapshot, WORKER_1) == [(0.5,)]


async def test_a_server_that_falls_silent_is_unknown_and_not_recovered():
    snapshot = await last_look(recorded("citus/worker-down", 0, 1))
    unknown = {check.name for check, what in snapshot.diagnosis.unknown if what.subject.instance_name == WORKER_2}
    assert unknown >= {"InDoubtTransactions", "ArchiveFailing", "SlotRetainsWal"}


def test_the_role_s_name_stays_a_name():
    assert 'CREATE ROLE "a""; DROP" LOGIN IN ROLE pg_monitor;' in grants('a"; DROP')


async def test_the_demo_plays_through_its_fault():
    demo = load(Path(shardwatch.__file__).parent / "demos/postgres-in-doubt.json.gz")
    looks = [await play(demo, demo.viewpoint.settings(), frame) for frame in range(len(demo.frames))]
    assert [len({f for f in found(look) if f[0] == "InDoubtTransactions"}) for look in looks] == [0, 0, 2, 2, 1, 0]
    assert (looks[0].ready, looks[1].ready, looks[-1].ready) == (True, False, True)
