"""A real coordinator with two shards, their synchronous standbys and WAL archives. Each test breaks it and mends it."""

from types import SimpleNamespace

import pytest
from psycopg import sql

from postgres.servers import USER, servers, watching
from programs import eventually
from shardwatch.addresses import Endpoint
from shardwatch.model import Purpose

ROWS = 20_000
COLUMNS = "(tenant int, note text)"


def archive_command(server):
    return f"cp %p {server.home}/{server.name}-%f"


@pytest.fixture(scope="module")
def bank():
    with servers("coordinator", "one_a", "one_b", "two_a", "two_b") as (coordinator, one_a, one_b, two_a, two_b):
        coordinator.create().grant()
        coordinator.sql("CREATE EXTENSION postgres_fdw", f"CREATE TABLE accounts {COLUMNS} PARTITION BY HASH (tenant)")
        for place, (name, primary, standby) in enumerate([("one", one_a, one_b), ("two", two_a, two_b)]):
            primary.create(f"archive_mode = on\narchive_command = '{archive_command(primary)}'").grant()
            standby.follow(primary)
            primary.set("synchronous_standby_names", standby.name)
            options = f"host '127.0.0.1', port '{primary.port}', dbname 'postgres'"
            coordinator.sql(
                f"CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options})",
                f"CREATE USER MAPPING FOR postgres SERVER {name} OPTIONS (user 'postgres')",
            )
            for part in (place, place + 2):
                primary.sql(f"CREATE TABLE accounts_{part} {COLUMNS}")
                bound = f"FOR VALUES WITH (modulus 4, remainder {part})"
                coordinator.sql(f"CREATE FOREIGN TABLE accounts_{part} PARTITION OF accounts {bound} SERVER {name}")
        coordinator.sql(f"INSERT INTO accounts SELECT n, repeat('x', 50) FROM generate_series(1, {ROWS}) n")
        one_a.sql("ANALYZE")
        two_a.sql("ANALYZE")
        yield SimpleNamespace(coordinator=coordinator, one_a=one_a, one_b=one_b, two_a=two_a, two_b=two_b)


@pytest.fixture
def watch(bank):
    """One standby has an address in the config, and the other is known only through its primary."""
    with watching(bank.coordinator, bank.two_b) as watch:
        watch.sees()
        yield watch


def accounts(watch):
    (table,) = watch.look().cluster.tiers[0].sizes.tables
    return table


def test_a_healthy_cluster_is_discovered_with_one_connection_a_server(bank, watch):
    cluster = watch.snapshot.cluster
    assert cluster.system == "postgres_fdw"
    assert {r.name: [m.name for m in r.members] for r in cluster.replicasets} == {
        "coordinator": [bank.coordinator.address],
        "one": [bank.one_a.address, "one/one_b"],
        "two": [bank.two_a.address, bank.two_b.address],
    }
    assert cluster.replicasets[0].purpose is Purpose.COORDINATOR
    assert cluster.tiers[0].owned == {"one": 2, "two": 2}
    assert sum(accounts(watch).rows) == ROWS
    sessions = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{USER}'"
    for server in (bank.coordinator, bank.one_a, bank.two_b):
        eventually(lambda server=server: server.sql(sessions) == [(1,)])


def test_a_shard_goes_down(bank, watch):
    bank.two_a.crash()
    assert watch.sees("ReplicasetReadOnly", "InstanceOffline")["ReplicasetReadOnly"].subject.replicaset == "two"
    bank.two_b.crash()
    found = watch.sees("ReplicasetOffline", "InstanceOffline")
    assert "2 of 4 buckets (50%)" in found["ReplicasetOffline"].message
    bank.two_a.start()
    bank.two_b.start()
    watch.sees()
    assert sum(accounts(watch).rows) == ROWS  # although the crash reset the statistics


def test_a_synchronous_standby_goes_missing_and_its_slot_piles_up_wal(bank, watch):
    bank.one_b.crash()
    eventually(lambda: watch.look() and watch.instance("one/one_b").down)
    bank.one_a.sql("SELECT pg_logical_emit_message(false, 'filler', repeat('x', 100000))", "CHECKPOINT")
    found = watch.sees("SyncReplicaMissing", "InstanceOffline", "SlotRetainsWal")
    assert found["SyncReplicaMissing"].subject.instance_name == bank.one_a.address
    assert "pg_drop_replication_slot('one_b')" in found["SlotRetainsWal"].fix

    def loss():
        watch.look()
        return watch.instance(bank.one_a.address).recovery.failover_loss

    eventually(lambda: loss().bytes > 100_000 and loss().seconds > 0)
    bank.one_b.start()
    watch.sees()
    eventually(lambda: loss() == (0, 0))


def test_a_standby_is_promoted_while_its_primary_lives(bank, watch):
    bank.two_b.sql("SELECT pg_promote()")
    bank.two_b.set("synchronous_standby_names", "")
    eventually(lambda: watch.look() and watch.instance(bank.two_a.address).recovery.slots[0].active is False)
    bank.two_a.sql("CHECKPOINT")
    found = watch.sees("MultipleMasters", "SyncReplicaMissing", "MetadataOutOfSync", "SlotRetainsWal")
    assert found["MultipleMasters"].subject.replicaset == "two"
    assert found["MetadataOutOfSync"].subject.instance_name == bank.two_b.address
    bank.two_b.follow(bank.two_a)
    watch.sees()


def test_a_failover_by_the_runbook_and_back(bank):
    for old, new in ((bank.two_a, bank.two_b), (bank.two_b, bank.two_a)):
        with watching(bank.coordinator, old, new) as watch:
            watch.sees()
            old.crash()
            new.sql("SELECT pg_promote()")
            new.set("synchronous_standby_names", "")
            watch.sees("MetadataOutOfSync", "ReplicasetReadOnly", "InstanceOffline")
            bank.coordinator.sql(f"ALTER SERVER two OPTIONS (SET port '{new.port}')")
            watch.sees("InstanceOffline")
            old.follow(new)
            new.set("synchronous_standby_names", old.name)
            watch.sees()
    assert bank.coordinator.sql("SELECT count(*) FROM accounts") == [(ROWS,)]


def test_a_standby_gives_up_its_slot_and_the_printed_fix_drops_it(bank, watch):
    bank.one_b.follow(bank.one_a, slot=False)
    watch.look()
    bank.one_a.sql("CHECKPOINT")
    fix = watch.sees("SlotRetainsWal", "InstanceOffline")["SlotRetainsWal"].fix
    bank.one_a.sql(fix[fix.index("SELECT") : fix.rindex(" on ")])
    watch.sees()
    assert watch.instance("one/one_b@127.0.0.1").lag is not None
    bank.one_b.follow(bank.one_a)


def test_a_prepared_transaction_is_left_open_and_the_printed_fix_ends_it(bank, watch):
    gid = "pay'ment {0} %s \\ «42»"
    prepare = sql.SQL("PREPARE TRANSACTION {}").format(gid)
    bank.one_a.sql("BEGIN", "INSERT INTO accounts_0 VALUES (0, 'in doubt')", prepare)
    finding = watch.sees("InDoubtTransactions")["InDoubtTransactions"]
    assert (finding.facts["gid"], finding.labels["reason"]) == (gid, "foreign")
    bank.one_a.sql(finding.fix[finding.fix.index("ROLLBACK PREPARED") :].removesuffix("."))
    watch.sees()


def test_the_archive_fails(bank, watch):
    bank.one_a.set("archive_command", "false")

    def backlog():
        bank.one_a.sql("SELECT pg_logical_emit_message(false, 'filler', 'x')", "SELECT pg_switch_wal()")
        return bank.one_a.sql("SELECT failed_count FROM pg_stat_archiver") != [(0,)]

    eventually(backlog, interval=0.5)
    assert watch.sees("ArchiveFailing")["ArchiveFailing"].subject.instance_name == bank.one_a.address
    assert watch.instance(bank.one_a.address).recovery.archive.backlog >= 1
    bank.one_a.set("archive_command", archive_command(bank.one_a))
    bank.one_a.sql("SELECT pg_logical_emit_message(false, 'filler', 'x')", "SELECT pg_switch_wal()")
    watch.sees()


def test_a_partition_is_dropped(bank, watch):
    bank.two_a.sql("CREATE TABLE backup AS TABLE accounts_3", "DROP TABLE accounts_3")
    assert "accounts_3 on two" in watch.sees("BucketsMissing")["BucketsMissing"].message
    bank.two_a.sql("CREATE VIEW accounts_3 AS TABLE backup")  # it serves the coordinator as well as a table does
    watch.sees()
    bank.two_a.sql("DROP VIEW accounts_3", "ALTER TABLE backup RENAME TO accounts_3", "ANALYZE")
    watch.sees()


def test_one_tenant_skews_the_data(bank, watch):
    bank.coordinator.sql(f"INSERT INTO accounts SELECT -1, repeat('x', 50) FROM generate_series(1, {ROWS})")
    [(partition,)] = bank.coordinator.sql("SELECT DISTINCT tableoid::regclass::text FROM accounts WHERE tenant = -1")
    name, primary = ("two", bank.two_a) if int(partition[-1]) % 2 else ("one", bank.one_a)
    primary.sql("ANALYZE")
    labels = watch.sees("DataSkew")["DataSkew"].labels
    assert labels == {"tier": "default", "replicaset": name, "table": "accounts", "cause": "key"}
    primary.sql(f"DELETE FROM {partition} WHERE tenant = -1", f"VACUUM FULL {partition}", "ANALYZE")
    watch.sees()


def test_a_locked_table_is_neither_waited_for_nor_taken_for_empty(bank, watch):
    before = accounts(watch)
    with bank.one_a.connect() as shard, bank.coordinator.connect() as coordinator:
        shard.execute("BEGIN; LOCK accounts_0, accounts_2")
        coordinator.execute("BEGIN; ALTER TABLE accounts ADD COLUMN more int")
        assert accounts(watch).total_bytes == before.total_bytes
        assert all(part.ok for part in watch.snapshot.cluster.parts)
        with watching(bank.coordinator) as newcomer:
            newcomer.sees()
            assert accounts(newcomer).total_bytes == (None, before.total_bytes[1])
        coordinator.execute("ROLLBACK")


def test_a_shard_may_keep_its_partitions_in_another_database(bank, watch):
    bank.one_a.sql("CREATE DATABASE elsewhere")
    bank.one_a.sql(f"CREATE TABLE accounts_0 {COLUMNS}", database="elsewhere")
    bank.coordinator.sql("ALTER SERVER one OPTIONS (SET dbname 'elsewhere')")
    assert watch.sees("BucketsMissing")["BucketsMissing"].facts["ids"] == "accounts_2 on one"
    bank.coordinator.sql("ALTER SERVER one OPTIONS (SET dbname 'postgres')")
    watch.sees()


def test_a_role_without_pg_monitor_is_a_gap_and_no_false_fault(bank, watch):
    bank.two_a.sql(f"REVOKE pg_monitor FROM {USER}")
    finding = watch.sees("MonitoringIncomplete")["MonitoringIncomplete"]
    assert f"lacks pg_monitor on {bank.two_a.address}" in finding.message
    bank.two_a.sql(f"GRANT pg_monitor TO {USER}")
    watch.sees()


def test_a_shard_that_refuses_the_login_is_not_offline(bank):
    bank.one_a.sql(f"ALTER ROLE {USER} NOLOGIN")
    with watching(bank.coordinator) as watch:
        watch.sees("MonitoringIncomplete", "InstanceUnreachable")
        bank.one_a.sql(f"ALTER ROLE {USER} LOGIN")
        watch.sees()


def test_a_plain_list_is_grouped_by_system_id(bank):
    """One primary is listed twice, and the other is found through its standby."""
    with watching(bank.one_a, Endpoint("localhost", bank.one_a.port), bank.one_b, bank.two_b) as watch:
        watch.sees()
        cluster = watch.snapshot.cluster
        assert (cluster.system, cluster.tiers[0].bucket_count) == ("postgres", 0)
        assert [(r.master, [m.name for m in r.members]) for r in cluster.replicasets] == [
            (bank.one_a.address, [bank.one_a.address, bank.one_b.address]),
            (bank.two_a.address, [bank.two_b.address, bank.two_a.address]),
        ]
