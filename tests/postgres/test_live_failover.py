"""A real primary and its standby. Each test breaks them, follows our advice to the letter, and counts the writes."""

import asyncio
import os
import signal
import threading

import pytest
from psycopg import sql

from postgres.advice import Ledger, follow, run
from postgres.servers import IMPATIENT, servers, watching
from programs import eventually
from shardwatch.memory import Memory, Notes
from shardwatch.outputs import restore_gauges
from shardwatch.settings import ClusterSettings, Tuning
from shardwatch.systems.postgres import commands

FILLER = "SELECT pg_logical_emit_message(false, 'filler', repeat('x', 10000000))"


@pytest.fixture(scope="module")
def trio():
    with servers("first", "second", "other") as made:
        archive = f"archive_mode = on\narchive_command = 'cp %p {made[0].home}/wal-%f'\nwal_level = logical"
        made[0].create(archive).grant()
        yield made


@pytest.fixture
def primary(trio):
    primary = trio[0]
    yield primary
    for other in trio[1:]:
        other.crash()
    primary.sql("ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
    eventually(lambda: not primary.sql("SELECT 1 FROM pg_replication_slots WHERE active"))
    primary.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


@pytest.fixture
def ledger(primary):
    return Ledger(primary)


@pytest.fixture
def standby(trio, primary, ledger):
    return streaming(trio[1].follow(primary), primary)


def streaming(standby, primary):
    eventually(lambda: primary.sql("SELECT 1 FROM pg_stat_replication WHERE replay_lsn IS NOT NULL"))
    return standby


def synchronous(primary, standby):
    primary.set("synchronous_standby_names", standby.name)
    eventually(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])


def clone(server, primary, name):
    folder = server.home / name
    run(commands.CLONE, primary, primary_conninfo=primary.dsn(), new_folder=str(folder), new_slot=name)
    return streaming(server.adopt(folder), primary)


def test_a_primary_that_stopped_is_started_after_a_look_for_another(primary, standby, ledger):
    with watching(primary, standby) as watch:
        watch.sees()
        primary.crash()
        finding = watch.sees("ReplicasetReadOnly", "InstanceOffline")["ReplicasetReadOnly"]
        assert follow(finding, commands.IS_STANDBY, standby) == "t"
        primary.start()
        watch.sees()
    assert ledger.is_whole_on(primary)


def test_a_dead_primary_is_placed_by_its_standby_s_settings_with_nothing_remembered(primary, standby):
    primary.crash()
    with watching(primary, standby) as watch:
        found = watch.sees("ReplicasetReadOnly", "InstanceOffline")
        assert found["ReplicasetReadOnly"].subject.replicaset == primary.address
    primary.start()


def test_a_failover_by_the_runbook():
    with servers("old", "new") as (old, new):
        old.create().grant()
        synchronous(old, new.follow(old))
        ledger = Ledger(old)
        with watching(old, new) as watch:
            watch.sees()
            old.crash()
            watch.sees("ReplicasetReadOnly", "InstanceOffline")
            assert "/" in run(commands.SHOW_RECEIVED, new)
            assert run(commands.PROMOTE, new) == "t"
            found = watch.sees("InstanceOffline", "SynchronousReplicationOff")
            assert f"Keep {old.address} down" in found["InstanceOffline"].fix
            assert ledger.is_whole_on(new)
            clone(old, new, "again")
            assert "streaming" in follow(found["SynchronousReplicationOff"], commands.SHOW_STANDBYS, new)
            run(commands.WAIT_FOR_STANDBYS, new, names=old.name)
            run(commands.RELOAD, new)
            watch.sees()
            assert [(r.name, r.master) for r in watch.snapshot.cluster.replicasets] == [(old.address, new.address)]
        assert ledger.is_whole_on(new)


def test_two_primaries_stay_a_finding_over_a_restart_until_one_is_cloned_again(primary, standby, ledger):
    notes = Notes()
    with watching(primary, standby, notes=notes) as watch:
        watch.sees()
    standby.sql("SELECT pg_promote()")
    eventually(lambda: primary.sql("SELECT active FROM pg_replication_slots") == [(False,)])
    run(commands.DROP_SLOT, primary, slot=standby.name)
    with watching(primary, standby, notes=notes) as watch:
        finding = watch.sees("MultipleMasters")["MultipleMasters"]
        assert [follow(finding, commands.SHOW_TIMELINE, each) for each in (primary, standby)] == [
            "00000001",
            "00000002",
        ]
        ledger.write(primary)
        standby.stop()
        clone(standby, primary, "afresh")
        watch.sees()
    assert ledger.is_whole_on(primary)


def test_commits_that_hang_complete_when_the_primary_stops_waiting(primary, standby, ledger):
    synchronous(primary, standby)
    with watching(primary, standby) as watch:
        watch.sees()
        standby.crash()
        finding = watch.sees("SyncReplicaMissing", "InstanceOffline")["SyncReplicaMissing"]
        writer = threading.Thread(target=ledger.write, args=[primary])
        writer.start()
        assert follow(finding, commands.SHOW_STANDBYS, primary) == ""
        run(commands.STOP_WAITING_FOR_STANDBYS, primary)
        run(commands.RELOAD, primary)
        writer.join()
        watch.sees("InstanceOffline", "SynchronousReplicationOff")
    assert len(ledger.acknowledged) == 2
    assert ledger.is_whole_on(primary)


def test_a_standby_that_streams_from_the_wrong_place_or_is_paused(primary, standby, ledger):
    with watching(primary, standby, checks={**IMPATIENT, "ReplicationLag": Tuning(threshold=0.1)}) as watch:
        [(conninfo,)] = standby.sql("SHOW primary_conninfo")
        standby.set("primary_conninfo", f"{primary.dsn()} user=nobody")
        watch.sees("ReplicationBroken")
        assert run(commands.SHOW_UPSTREAM, standby) == ""
        standby.set("primary_conninfo", conninfo.replace("'", "''"))
        watch.sees()

        standby.sql("SELECT pg_wal_replay_pause()")
        ledger.write(primary)
        finding = watch.sees("ReplicationLag")["ReplicationLag"]
        assert follow(finding, commands.IS_REPLAY_PAUSED, standby) == "t"
        run(commands.RESUME_REPLAY, standby)
        watch.sees()
    eventually(lambda: set(standby.sql("SELECT id FROM ledger")) == ledger.acknowledged)


def test_a_standby_that_is_connected_but_flushes_nothing(primary, standby, ledger):
    checks = {"FailoverWouldLoseData": Tuning(threshold=0.5), "ReplicationLag": Tuning(enabled=False)}
    with watching(primary, checks=checks) as watch:
        watch.sees()
        [(receiver,)] = standby.sql("SELECT pid FROM pg_stat_wal_receiver")
        os.kill(receiver, signal.SIGSTOP)
        try:
            ledger.write(primary)
            finding = watch.sees("FailoverWouldLoseData")["FailoverWouldLoseData"]
            assert standby.name in follow(finding, commands.SHOW_STANDBYS, primary)
        finally:
            os.kill(receiver, signal.SIGCONT)
        watch.sees()


def test_a_standby_without_an_address_stays_down_over_a_restart_until_its_slot_is_dropped(primary, standby):
    notes = Notes()
    with watching(primary, notes=notes) as watch:
        watch.sees()
    standby.crash()
    with watching(primary, notes=notes) as watch:
        assert watch.sees("InstanceOffline")["InstanceOffline"].subject.instance_name.endswith("/second")
        primary.crash()
        watch.sees("ClusterUnreachable", "InstanceOffline")
        primary.start()
        run(commands.DROP_SLOT, primary, slot=standby.name)
        watch.sees()


def test_a_standby_that_leaves_no_trace_is_missed_until_that_is_accepted(trio, primary, tmp_path):
    standby = streaming(trio[1].follow(primary, slot=False), primary)
    with Memory(tmp_path) as memory:
        notes = asyncio.run(memory.notes(ClusterSettings("bank", "postgres", (primary.at,))))
        with watching(primary, notes=notes) as watch:
            watch.sees()
            standby.crash()
            finding = watch.sees("StandbysMissing")["StandbysMissing"]
            assert "0 of the 1 standbys that it had" in finding.message
            primary.environment["SHARDWATCH_STATE_DIR"] = str(tmp_path)
            eventually(lambda: asyncio.run(memory.events("bank")))
            follow(finding, commands.ACCEPT, primary)
            watch.sees()


def test_the_config_says_how_many_standbys_there_should_be(primary, standby):
    with watching(primary, standbys=2) as watch:
        assert "1 of the 2 standbys that the config" in watch.sees("StandbysMissing")["StandbysMissing"].message
    with watching(primary, standbys={primary.address: 1}) as watch:
        watch.sees()
        (only,) = watch.snapshot.cluster.replicasets[0].redundancy.standbys
        assert (only.streaming, only.synchronous, only.upstream) == (True, False, primary.address)


def test_a_slot_that_nobody_ever_read_is_a_slot_and_no_instance(primary, ledger):
    primary.sql("SELECT pg_create_physical_replication_slot('old', true)", "CHECKPOINT")
    with watching(primary) as watch:
        watch.sees()
        primary.sql(FILLER, "CHECKPOINT")
        assert "The slot old on" in watch.sees("SlotRetainsWal")["SlotRetainsWal"].message
        assert len(watch.snapshot.cluster.instances) == 1
        assert "old|physical||f|reserved" in run(commands.SHOW_SLOTS, primary)

        primary.set("max_slot_wal_keep_size", "1MB")

        def lost():
            primary.sql("SELECT pg_logical_emit_message(false, 'filler', 'x')", "SELECT pg_switch_wal()", "CHECKPOINT")
            return primary.sql("SELECT wal_status FROM pg_replication_slots") == [("lost",)]

        eventually(lost)
        follow(watch.sees("SlotLost")["SlotLost"], commands.DROP_LOST_SLOT, primary)
        watch.sees()
    assert ledger.is_whole_on(primary)


def test_the_command_for_a_lost_slot_leaves_a_good_one(primary):
    primary.sql("SELECT pg_create_physical_replication_slot('good', true)")
    run(commands.DROP_LOST_SLOT, primary, slot="good")
    assert primary.sql("SELECT slot_name FROM pg_replication_slots") == [("good",)]


def test_how_far_back_the_cluster_can_be_restored(trio, primary, ledger):
    other = trio[2].create("archive_mode = on\narchive_command = '/bin/true'")
    other.grant()
    with watching(primary, other) as watch:
        finding = watch.sees("ArchivingOff")["ArchivingOff"]
        assert f"off on {other.address}, and on for {primary.address}" in finding.message
        assert run(commands.SHOW_ARCHIVER, other).startswith("on|/bin/true")
        assert not list(restore_gauges.restorable_age(watch.snapshot))
        other.set("archive_command", f"cp %p {other.home}/other-%f")
        watch.sees()

        def age():
            return next((value for _, value in restore_gauges.restorable_age(watch.look())), None)

        for server in (primary, other):
            server.run("pg_basebackup", "-d", server.dsn(), "-D", server.home / f"{server.name}-backup", "-Nc", "fast")
        eventually(lambda: age() == 0)
        ledger.write(primary)
        eventually(lambda: age() > 0)
        assert all(0 <= value < 600 for _, value in restore_gauges.backup_age(watch.snapshot))
        assert len(list(restore_gauges.backup_age(watch.snapshot))) == 2


def test_the_archive_fails(primary, ledger):
    def switch():
        ledger.write(primary)
        primary.sql("SELECT pg_switch_wal()")

    with watching(primary) as watch:
        primary.set("archive_command", "false")
        eventually(lambda: switch() or not run(commands.SHOW_ARCHIVER, primary).endswith("|"), interval=0.5)
        watch.sees("ArchiveFailing")
        primary.sql("ALTER SYSTEM RESET archive_command")
        run(commands.RELOAD, primary)
        switch()
        watch.sees()
    assert ledger.is_whole_on(primary)


def test_an_application_leaves_a_transaction_prepared(primary, ledger):
    gid = "pay'ment {0} %s \\ «42»"
    primary.sql("BEGIN", "INSERT INTO ledger DEFAULT VALUES", sql.SQL("PREPARE TRANSACTION {}").format(gid))
    with watching(primary) as watch:
        finding = watch.sees("InDoubtTransactions")["InDoubtTransactions"]
        assert (finding.facts["gid"], finding.labels["reason"]) == (gid, "foreign")
        assert not any(part.is_code for part in finding.fix_passages)
        run(commands.COMMIT_PREPARED, primary, gid=gid)
        watch.sees()
    assert primary.sql("SELECT count(*) FROM ledger") == [(2,)]
