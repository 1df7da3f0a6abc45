"""Real Citus in two databases, which number the workers differently, through a failover."""

import pytest

from postgres.advice import follow
from postgres.citus_servers import BY_HAND, ROWS, SETTINGS, citus_cluster, ends, error_of, finds, why_not_remove
from postgres.servers import USER, watching
from programs import eventually
from shardwatch.systems.postgres.citus import commands

CRM_ROWS = 100


@pytest.fixture(scope="module")
def citus():
    with citus_cluster() as cluster:
        cluster.set_up("crm", [cluster.two, cluster.one], CRM_ROWS)
        cluster.coordinator.sql("CREATE DATABASE unsharded")
        yield cluster


@pytest.fixture
def watch(citus):
    with watching(citus.coordinator) as watch:
        watch.sees()
        yield watch


def catch_up(standby, primary):
    [(position,)] = primary.sql("SELECT pg_current_wal_lsn()")
    eventually(lambda: standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{position}'") == [(True,)])


def test_both_databases_are_counted_and_only_one_keeps_its_connections(citus, watch):
    tier = watch.snapshot.cluster.tiers[0]
    assert tier.owned == {"group-1": 8, "group-2": 8}
    rows = {figures.table.name: sum(figures.rows) for figures in tier.sizes.tables}
    assert rows == {"accounts": ROWS, "crm/accounts": CRM_ROWS}
    sessions = f"SELECT datname FROM pg_stat_activity WHERE usename = '{USER}'"
    eventually(lambda: citus.one.sql(sessions) == citus.coordinator.sql(sessions) == [("postgres",)])


def test_an_address_in_the_wrong_database_says_so(citus):
    with watching(citus.coordinator, database="unsharded") as watch:
        finding = watch.sees("MonitoringIncomplete")["MonitoringIncomplete"]
    assert "names the database unsharded, but Citus is set up in crm and postgres" in finding.message


def test_a_database_that_we_may_not_enter_is_no_fault_and_no_yes(citus):
    rules = citus.two.data / "pg_hba.conf"
    usual = rules.read_text()
    rules.write_text(f"host crm {USER} 127.0.0.1/32 reject\n{usual}")
    citus.two.sql("SELECT pg_reload_conf()")
    with watching(citus.coordinator) as watch:
        watch.sees()
        assert "could not be read in database crm" in why_not_remove(watch, "group-2")
    rules.write_text(usual)
    citus.two.sql("SELECT pg_reload_conf()")


def test_a_lost_shard_of_the_second_database_stays_lost_when_we_are_shut_out(citus, watch):
    shard = citus.shards_on(citus.one, database="crm")[0]
    citus.one.sql(BY_HAND, f"ALTER TABLE {shard} RENAME TO put_aside", database="crm")
    assert watch.sees("BucketsMissing")["BucketsMissing"].facts["ids"] == f"crm/{shard} on group-1"
    citus.coordinator.sql("SET citus.enable_ddl_propagation = off", "REVOKE CONNECT ON DATABASE crm FROM PUBLIC")
    assert watch.sees("BucketsMissing", "MonitoringIncomplete")["BucketsMissing"].unknown_because
    citus.coordinator.sql("SET citus.enable_ddl_propagation = off", "GRANT CONNECT ON DATABASE crm TO PUBLIC")
    citus.one.sql(BY_HAND, f"ALTER TABLE put_aside RENAME TO {shard}", database="crm")
    watch.sees()


def test_a_worker_comes_back_without_the_second_database(citus, watch):
    def rename(old, new):
        end_sessions = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{old}'"
        citus.one.sql(end_sessions, f"ALTER DATABASE {old} RENAME TO {new}")

    rename("crm", "gone")
    assert "does not exist" in error_of(citus.coordinator, "SELECT count(*) FROM accounts", "crm")
    finds(watch, "BucketsMissing", "critical", "crm/accounts_")
    rename("gone", "crm")
    watch.sees()


def test_a_transaction_of_the_second_database_gets_its_verdict_there(citus, watch):
    gid = "citus_0_999999_4242_0"
    citus.one.sql("BEGIN", "CREATE TABLE witness ()", f"PREPARE TRANSACTION '{gid}'", database="crm")
    citus.coordinator.sql(f"INSERT INTO pg_dist_transaction (groupid, gid) VALUES (2, '{gid}')", database="crm")
    finding = watch.sees("InDoubtTransactions")["InDoubtTransactions"]
    assert (finding.labels["reason"], "in database crm" in finding.fix) == ("commit", True)
    follow(finding, commands.RECOVER_TRANSACTIONS, citus.coordinator, "crm")
    watch.sees()
    citus.one.sql("DROP TABLE witness", database="crm")


def test_a_worker_that_only_the_second_database_has_is_watched_too(citus):
    citus.spare.create(SETTINGS).sql("CREATE DATABASE crm")
    citus.spare.sql("CREATE EXTENSION citus", database="crm")
    address = f"'127.0.0.1', {citus.spare.port}"
    citus.coordinator.sql(f"SELECT citus_add_node({address})", "SELECT citus_rebalance_start()", database="crm")
    citus.finish_moving("crm")
    with watching(citus.coordinator) as watch:
        watch.sees()
        assert "could not be read in database crm" in why_not_remove(watch, "group-2")
        citus.spare.grant()
        eventually(lambda: watch.look().cluster.tiers[0].owned.get("crm/group-3"))
        watch.sees()
        citus.spare.crash()
        assert finds(watch, "ReplicasetOffline", "critical").subject.replicaset == "crm/group-3"
    citus.spare.start()
    citus.coordinator.sql(f"SELECT citus_drain_node({address}, 'block_writes')", database="crm")
    citus.finish_moving("crm")
    citus.coordinator.sql(f"SELECT citus_remove_node({address})", database="crm")


def test_a_clone_is_a_standby_of_its_worker(citus):
    citus.spare.follow(citus.two)
    clone = f"'127.0.0.1', {citus.spare.port}"
    citus.coordinator.sql(f"SELECT citus_add_clone_node({clone}, '127.0.0.1', {citus.two.port})")
    with watching(citus.coordinator) as watch:
        watch.sees()
        assert watch.instance(citus.spare.address).subject.replicaset == "group-2"
    citus.coordinator.sql(f"SELECT citus_remove_clone_node({clone})")


def test_a_failover_to_a_standby_that_citus_does_not_list_is_made_in_each_database(citus):
    old, new = citus.two, citus.spare.follow(citus.two)
    assert citus.is_whole()
    catch_up(new, old)
    old.crash()
    new.sql("SELECT pg_promote()")
    with watching(citus.coordinator, new) as watch:
        finding = finds(watch, "MetadataOutOfSync")
        assert finding.subject[1:3] == ("group-2", new.address)
        assert f"{old.address} stays down" in finding.fix
        assert "each of the databases postgres, crm" in finding.fix
        follow(finding, commands.UPDATE_PRIMARY, citus.coordinator)
        assert citus.is_whole()
        assert error_of(citus.coordinator, "SELECT count(*) FROM accounts", "crm")
        finding = finds(watch, "ConfigDrift", "critical", f"database crm has the primary of group-2 as {old.address}")
        follow(finding, commands.SWAP_PRIMARY, citus.coordinator, "crm")
        for name in ("ConfigDrift", "MetadataOutOfSync", "ReplicasetReadOnly", "ReplicasetOffline"):
            ends(watch, name)
    assert citus.is_whole()
    assert citus.is_whole("crm")
    citus.two, citus.spare = new, old


def test_a_failover_to_a_secondary_swaps_the_two_rows(citus):
    old, new = citus.two, citus.spare.follow(citus.two)
    citus.coordinator.sql(f"SELECT citus_add_secondary_node('127.0.0.1', {new.port}, '127.0.0.1', {old.port})")
    catch_up(new, old)
    old.crash()
    new.sql("SELECT pg_promote()")
    with watching(citus.coordinator) as watch:
        finding = finds(watch, "MetadataOutOfSync", saying="promoted")
        for database in ("postgres", "crm"):
            follow(finding, commands.SWAP_PRIMARY, citus.coordinator, database)
        old.follow(new)
        for name in ("MetadataOutOfSync", "ConfigDrift", "InstanceOffline", "ReplicasetReadOnly"):
            ends(watch, name)
    assert citus.is_whole()
    assert citus.is_whole("crm")
    citus.coordinator.sql(f"SELECT citus_remove_node('127.0.0.1', {old.port})")
    old.crash()
    drop_slots = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active"
    eventually(lambda: new.sql(drop_slots, "SELECT count(*) FROM pg_replication_slots") == [(0,)])
    citus.two, citus.spare = new, old


def test_a_failover_of_the_coordinator(citus):
    old, new = citus.coordinator, citus.spare.follow(citus.coordinator)
    catch_up(new, old)
    with watching(old, new) as watch:
        watch.look()
        old.crash()
        new.sql("SELECT pg_promote()")
        finding = finds(watch, "MetadataOutOfSync", saying="promoted")
        for database in ("postgres", "crm"):
            follow(finding, commands.UPDATE_PRIMARY, new, database)
        ends(watch, "MetadataOutOfSync")
    citus.coordinator, citus.spare = new, old
    citus.one.sql("INSERT INTO currencies VALUES ('EUR')")
    assert citus.is_whole()
    assert citus.is_whole("crm")


def test_a_drain_is_not_done_while_the_second_database_uses_the_worker(citus, watch):
    citus.coordinator.sql(f"SELECT citus_drain_node('127.0.0.1', {citus.one.port}, 'block_writes')")
    citus.finish_moving()
    assert "shards of accounts in database crm" in why_not_remove(watch, "group-1")
    assert not watch.snapshot.ready
    follow(finds(watch, "RebalanceStuck"), commands.STOP_PLACING, citus.coordinator, "crm")
    finding = finds(watch, "RebalanceStuck")
    assert "in database crm" in finding.fix
    follow(finding, commands.START_REBALANCE, citus.coordinator, "crm")
    citus.finish_moving("crm")
    eventually(lambda: why_not_remove(watch, "group-1") == "")
    for database in ("postgres", "crm"):
        citus.coordinator.sql(f"SELECT citus_remove_node('127.0.0.1', {citus.one.port})", database=database)
    citus.one.crash()
    assert citus.is_whole()
    assert citus.is_whole("crm")
