"""Two real shards, one of which breaks inside while its process runs."""

import os
import signal
import subprocess
import threading
from contextlib import suppress

import psycopg
import pytest

from postgres.advice import Ledger, follow, run
from postgres.servers import IMPATIENT, owner, servers, watching
from programs import eventually
from shardwatch.checks import Severity
from shardwatch.settings import Tuning
from shardwatch.systems.postgres import commands, logins

CHECKS = {**IMPATIENT, "RequestsFailing": Tuning(enabled=False), "CrashLoop": Tuning(enabled=False)}


@pytest.fixture(scope="module")
def shards():
    with servers("sick", "well", "standby") as made:
        for server in made[:2]:
            server.create("max_connections = 20\nmax_locks_per_transaction = 10", checksums=True).grant()
        yield made


@pytest.fixture
def sick(shards):
    return shards[0]


@pytest.fixture
def watch(shards, sick):
    ledger = Ledger(sick)
    Ledger(shards[1])
    with watching(*shards[:2], checks=CHECKS | {"DataSkew": Tuning(enabled=False)}) as watch:
        watch.sees()
        yield watch
    assert ledger.is_whole_on(sick)


def findings(watch):
    return {(f.check.name, f.check.severity) for f in watch.look().findings if f.check.severity is not Severity.INFO}


def test_a_table_cannot_grow(shards, sick, watch):
    """A limit on the size of one backend's files does what a full disk does to a tablespace."""
    with sick.connect() as client, shards[1].connect() as other:
        for each in (client, other):
            each.execute("CREATE TABLE notes AS SELECT repeat('x', 1000) AS note FROM generate_series(1, 14000)")
        [(size,)] = client.execute("SELECT pg_relation_size('notes')")
        limit = ["prlimit", f"--pid={client.info.backend_pid}"]
        subprocess.run([*limit, f"--fsize={size}:"], check=True, **owner())

        def write():
            for _ in range(15):
                with suppress(psycopg.InternalError):
                    client.execute("INSERT INTO notes VALUES (repeat('x', 1000))")
                other.execute("INSERT INTO notes VALUES (repeat('x', 1000))")
            return findings(watch)

        eventually(lambda: write() == {("WritesRefused", Severity.CRITICAL)})
        assert not watch.snapshot.ready
        subprocess.run([*limit, "--fsize=unlimited:"], check=True, **owner())
        eventually(lambda: write() == set())
        for each in (client, other):
            each.execute("DROP TABLE notes")


def test_transactions_that_only_read_may_all_roll_back(shards, sick, watch):
    with sick.connect() as client, shards[1].connect() as other:
        for _ in range(4):
            for _ in range(20):
                client.execute("BEGIN; SELECT FROM ledger; ROLLBACK")
                other.execute("UPDATE ledger SET id = DEFAULT")
            assert findings(watch) == set()


def test_the_lock_table_is_full(sick, watch):
    with sick.connect() as admin, sick.connect() as hog:
        with suppress(psycopg.errors.OutOfMemory):
            hog.execute("SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 100000) n")
        with pytest.raises(psycopg.OperationalError, match="out of shared memory"):
            sick.sql("CREATE TABLE more ()")
        eventually(lambda: ("QueriesFailing", Severity.CRITICAL) in findings(watch))
        assert admin.execute(commands.SHOW_LOCK_COUNTS.text()).fetchone()[0] == hog.info.backend_pid
    watch.sees()


def test_the_database_takes_no_connections(sick, watch):
    sick.sql("ALTER DATABASE postgres ALLOW_CONNECTIONS false", database="template1")
    assert watch.sees("ConnectionsExhausted")["ConnectionsExhausted"].check.severity is Severity.CRITICAL
    sick.sql("ALTER DATABASE postgres ALLOW_CONNECTIONS true", database="template1")
    watch.sees()


def test_a_smart_shutdown_waits_for_our_session_alone(sick, watch, monkeypatch):
    monkeypatch.setattr(logins, "_SHORTEST_PERIOD", 0)
    with sick.connect():
        watch.look()
        sick.process.send_signal(signal.SIGTERM)
    watch.sees("ReplicasetOffline", "InstanceOffline")
    sick.process.wait(60)
    sick.start()
    watch.sees()


def test_a_recovery_that_takes_long(sick, watch):
    gate = sick.home / "go-on"
    sick.set("hot_standby", "off")
    sick.set("restore_command", f"for n in $(seq 600); do [ -e {gate} ] || sleep 0.2; done; false")
    sick.crash()
    (sick.data / "recovery.signal").touch()
    (starting := threading.Thread(target=sick.start)).start()
    try:
        eventually(
            lambda: (
                "Let a recovery finish" in watch.sees("ReplicasetOffline", "InstanceOffline")["ReplicasetOffline"].fix
            )
        )
    finally:
        gate.touch()
        starting.join()
    sick.sql("ALTER SYSTEM RESET ALL")
    sick.restart()
    watch.sees()


def test_the_postmaster_hangs_while_our_session_works(shards, sick, monkeypatch):
    with watching(*shards[:2], timeout=1, checks=CHECKS | {"InstanceStalling": Tuning(enabled=False)}) as watch:
        watch.sees()
        os.kill(sick.process.pid, signal.SIGSTOP)
        try:
            monkeypatch.setattr(logins, "_PERIOD", 0)
            watch.sees("ReplicasetOffline", "InstanceOffline")
        finally:
            os.kill(sick.process.pid, signal.SIGCONT)
        watch.sees()


def test_commits_wait_for_a_replay_that_is_paused(shards, sick):
    standby, ledger = shards[2].follow(sick, slot=False), Ledger(sick)
    sick.set("synchronous_commit", "remote_apply")
    sick.set("synchronous_standby_names", standby.name)
    checks = CHECKS | {"SyncReplicaStalled": Tuning(threshold=0.5), "ReplicationLag": Tuning(enabled=False)}
    with watching(sick, standby, checks=checks) as watch:
        watch.sees()
        standby.sql("SELECT pg_wal_replay_pause()")
        (writer := threading.Thread(target=ledger.write, args=[sick])).start()
        finding = watch.sees("SyncReplicaStalled")["SyncReplicaStalled"]
        assert follow(finding, commands.IS_REPLAY_PAUSED, standby) == "t"
        run(commands.RESUME_REPLAY, standby)
        writer.join()
        watch.sees()
    sick.sql("ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
    standby.crash()
    assert ledger.is_whole_on(sick)


def test_a_damaged_page_outlasts_a_crash_and_ends_with_a_reset(sick, watch):
    run(commands.RESET_STATISTICS, sick)  # an earlier one ends nothing
    sick.sql("CREATE TABLE damaged AS SELECT 1 AS id")
    [(path,)] = sick.sql("SELECT pg_relation_filepath('damaged')")
    sick.stop()
    with open(sick.data / path, "r+b") as file:
        file.seek(8000)
        file.write(b"not what was written")
    sick.start()
    with pytest.raises(psycopg.errors.DataCorrupted):
        sick.sql("TABLE damaged")
    eventually(lambda: ("PagesCorrupted", Severity.WARNING) in findings(watch))
    assert "postgres|1|" in run(commands.SHOW_CHECKSUM_FAILURES, sick)

    sick.crash()
    sick.start()
    assert "postgres|0|" in run(commands.SHOW_CHECKSUM_FAILURES, sick)
    eventually(lambda: not watch.sees("PagesCorrupted")["PagesCorrupted"].unknown_because)
    sick.sql("DROP TABLE damaged")
    assert watch.sees("PagesCorrupted")["PagesCorrupted"].value == 1

    run(commands.RESET_STATISTICS, sick)
    watch.sees()
