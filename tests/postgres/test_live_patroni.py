"""A shard under real Patroni and etcd. Each test follows our advice to the letter, and counts the writes."""

import threading
from contextlib import suppress

import psycopg
import pytest

from postgres.advice import Ledger, follow, run
from postgres.patroni_servers import patroni_cluster
from postgres.servers import watching
from programs import eventually
from shardwatch.advice import Command
from shardwatch.checks import Severity
from shardwatch.memory import Notes
from shardwatch.settings import Tuning
from shardwatch.systems.postgres import commands

SET = Command("set", "shell", "patronictl edit-config east --set {setting} --force")
PAUSE = Command("pause", "shell", "patronictl pause east --wait")
# These tests restart servers far more often than anybody should.
CHECKS = {"CrashLoop": Tuning(enabled=False)}


@pytest.fixture(scope="module")
def shard():
    with patroni_cluster("east", east1=None, east2=None) as made:
        yield made


@pytest.fixture
def pair(shard):
    """The leader and its standby."""
    members = shard[1:]
    eventually(lambda: any(each.leads() for each in members) and any(each.streams() for each in members), interval=0.3)
    return sorted(members, key=lambda each: not each.leads())


@pytest.fixture
def ledger(shard, pair):
    ledger = Ledger(pair[0])
    yield ledger
    assert ledger.is_whole_on(eventually(lambda: next((each for each in shard[1:] if each.leads()), None)))


def test_it_is_recognised_with_no_set_up_and_its_api_gives_the_members(pair):
    leader, standby = pair
    with watching(leader) as watch:
        watch.sees()
        manager = watch.snapshot.cluster.replicasets[0].redundancy.manager
        assert (watch.snapshot.cluster.manager, manager.scope, manager.fails_over) == ("patroni", "east", None)
    with watching(leader, patroni=(leader.api,)) as watch:
        eventually(
            lambda: [each.address for each in watch.look().cluster.instances] == [leader.address, standby.address]
        )
        watch.sees()
        assert watch.snapshot.cluster.replicasets[0].redundancy.manager.fails_over


def test_a_switchover_under_load_outlasts_no_hold(pair, ledger):
    leader, standby = pair
    done = threading.Event()

    def write():
        for _ in range(2000):
            if done.wait(0.05):
                return
            for member in pair:
                with suppress(psycopg.Error):
                    ledger.write(member)

    with watching(leader, standby, patroni=(leader.api,)) as watch:
        watch.sees()
        facts = {"scope": "east", "member": standby.name}
        eventually(lambda: commands.SWITCHOVER.text(**facts) in watch.step_before_stopping(leader), interval=0.3)
        switchover = threading.Thread(target=run, args=[commands.SWITCHOVER, leader], kwargs=facts)
        writer = threading.Thread(target=write)
        writer.start()
        switchover.start()
        seen = set()

        def over():
            seen.update(finding.check for finding in watch.look().open_findings)
            return not switchover.is_alive() and standby.leads() and leader.streams()

        try:
            eventually(over, interval=0.2)
        finally:
            done.set()
            writer.join()
        watch.sees()
        assert watch.snapshot.cluster.replicasets[0].subject.replicaset == leader.address
    # A switchover takes a loop or two of Patroni's, which is 10 s each by default.
    assert [check.name for check in seen if check.hold < 30 and check.severity is not Severity.INFO] == []


def test_a_pause(pair):
    leader, _ = pair
    with watching(leader, patroni=(leader.api,)) as watch:
        run(PAUSE, leader)
        follow(watch.sees("PatroniPaused")["PatroniPaused"], commands.PATRONI_RESUME, leader)
        watch.sees()


def test_the_store_is_lost(shard, pair, ledger):
    etcd, (leader, standby) = shard[0], pair
    with watching(*pair, checks=CHECKS) as by_sql, watching(*pair, patroni=(leader.api,), checks=CHECKS) as by_api:
        by_sql.sees()
        by_api.sees()
        etcd.crash()
        finding = by_sql.sees("PatroniNoLeader")["PatroniNoLeader"]
        assert "may be the cause" in finding.message
        eventually(lambda: "It cannot reach its store" in by_api.sees("PatroniNoLeader")["PatroniNoLeader"].message)
        etcd.start()
        assert standby.name in follow(finding, commands.PATRONI_LIST, leader)
        by_sql.sees()
        by_api.sees()


def test_failsafe_mode_keeps_the_leader(shard, pair, ledger):
    etcd, (leader, _) = shard[0], pair
    run(SET, leader, setting="failsafe_mode=true")
    eventually(lambda: all(each.name in leader.api_page("failsafe") for each in pair), interval=0.3)
    with watching(*pair, patroni=(leader.api,)) as watch:
        watch.sees()
        etcd.crash()
        eventually(lambda: "In failsafe mode" in watch.sees("PatroniStoreLost")["PatroniStoreLost"].message)
        ledger.write(leader)
        etcd.start()
        watch.sees()
    run(SET, leader, setting="failsafe_mode=false")


def test_patroni_dies_and_its_server_runs_on(pair):
    with watching(*pair) as watch:
        pair[1].kill_patroni()
        finding = watch.sees("PatroniNotRunning")["PatroniNotRunning"]
        pair[1].start()
        follow(finding, commands.PATRONI_LIST, pair[0])
        watch.sees()


def test_a_standby_whose_wal_is_gone_is_cloned_again(pair, ledger):
    leader, standby = pair
    standby.crash()
    leader.set("wal_keep_size", "0")
    leader.set("max_slot_wal_keep_size", "0")
    for _ in range(3):
        ledger.write(leader)
        leader.sql("SELECT pg_switch_wal()", "CHECKPOINT")
    leader.sql("ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
    standby.start()
    with watching(*pair, checks=CHECKS | {"SlotLost": Tuning(enabled=False)}) as watch:
        finding = watch.sees("ReplicationBroken")["ReplicationBroken"]
        eventually(lambda: "running" in follow(finding, commands.PATRONI_LIST, leader).partition(standby.name)[2][:60])
        eventually(lambda: "Success" in run(commands.PATRONI_REINIT, leader, scope="east", member=standby.name))
        watch.sees()


def test_a_synchronous_standby_dies_and_patroni_drops_every_trace_of_it(pair, ledger):
    leader, standby = pair
    run(commands.PATRONI_WAIT_FOR_STANDBYS, leader, scope="east")
    run(SET, leader, setting="synchronous_mode_strict=true")
    eventually(lambda: leader.answer("SELECT sync_state FROM pg_stat_replication") == "sync")
    notes = Notes()
    with watching(leader, notes=notes) as watch:
        watch.sees()
        standby.crash()
        finding = watch.sees("SyncReplicaMissing", "StandbysMissing")["SyncReplicaMissing"]
        assert standby.name not in follow(finding, commands.PATRONI_LIST, leader)
        run(commands.PATRONI_STOP_WAITING_FOR_STANDBYS, leader, scope="east")
        watch.sees("StandbysMissing", "SynchronousReplicationOff")
        ledger.write(leader)
    with watching(leader, notes=notes) as watch:
        watch.sees("StandbysMissing", "SynchronousReplicationOff")
        standby.start()
        watch.sees()
