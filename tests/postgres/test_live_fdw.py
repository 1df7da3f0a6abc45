"""A real coordinator with two shards and their standbys. Each test breaks it and mends it."""

from types import SimpleNamespace

import pytest

from postgres.advice import follow, run
from postgres.citus_servers import ends, error_of, finds
from postgres.servers import USER, servers, watching
from programs import eventually
from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Purpose
from shardwatch.systems.postgres.fdw import commands, requests
from shardwatch.web.cluster_view import ClusterView

ROWS = 20_000
COLUMNS = "(tenant int, note text)"


@pytest.fixture(scope="module")
def bank():
    with servers("coordinator", "one_a", "one_b", "two_a", "two_b") as (coordinator, one_a, one_b, two_a, two_b):
        coordinator.create().grant()
        coordinator.sql("CREATE EXTENSION postgres_fdw", f"CREATE TABLE accounts {COLUMNS} PARTITION BY HASH (tenant)")
        for place, (name, primary, standby) in enumerate([("one", one_a, one_b), ("two", two_a, two_b)]):
            primary.create().grant()
            standby.follow(primary)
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


def test_a_healthy_cluster_is_green_though_strays_cannot_be_found(watch):
    eventually(lambda: ClusterView(watch.look()).state == "ok")
    assert ClusterView(watch.snapshot).unknown == [
        "BucketsDuplicated: a stray copy cannot be told from any other table here"
    ]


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


def test_a_failover_by_the_printed_command_and_back(bank):
    for old, new in ((bank.two_a, bank.two_b), (bank.two_b, bank.two_a)):
        with watching(bank.coordinator, old, new) as watch:
            watch.sees()
            [(position,)] = old.sql("SELECT pg_current_wal_lsn()")
            eventually(lambda new=new, at=position: new.sql(f"SELECT pg_last_wal_replay_lsn() >= '{at}'") == [(True,)])
            old.crash()
            new.sql("SELECT pg_promote()")
            finding = finds(watch, "MetadataOutOfSync")
            assert f"{old.address} stays down" in finding.fix
            assert f"port={old.port}" in run(commands.LIST_SERVERS, bank.coordinator)
            follow(finding, commands.POINT_SERVER, bank.coordinator)
            ends(watch, "MetadataOutOfSync")
            assert bank.coordinator.sql("SELECT count(*) FROM accounts") == [(ROWS,)]
            old.follow(new)
            watch.sees()


def test_the_map_is_remembered_while_the_coordinator_and_a_shard_are_down(bank):
    notes = Notes()
    with watching(bank.coordinator, notes=notes) as watch:
        watch.sees()
    bank.coordinator.crash()
    bank.one_a.crash()
    with watching(bank.coordinator, notes=notes) as restarted:
        offline = {
            f.subject.replicaset: f.message for f in restarted.look().findings if f.check.name == "ReplicasetOffline"
        }
    bank.coordinator.start()
    bank.one_a.start()
    assert offline.keys() == {"coordinator", "one"}
    assert "2 of 4 buckets (50%)" in offline["one"]


def test_a_column_is_added_on_the_coordinator_and_then_on_the_shards(bank, watch):
    bank.coordinator.sql("ALTER TABLE accounts ADD COLUMN email text")
    bank.one_a.sql("ALTER TABLE accounts_0 ADD COLUMN email text", "ALTER TABLE accounts_2 ADD COLUMN email text")
    assert "email" in error_of(bank.coordinator, "SELECT count(email) FROM accounts")
    lacking = "accounts_1 on two and accounts_3 on two lack column email of accounts, which the coordinator has."
    finds(watch, "SchemaDrift", "critical", lacking)
    bank.two_a.sql("ALTER TABLE accounts_1 ADD COLUMN email text", "ALTER TABLE accounts_3 ADD COLUMN mail text")
    bank.coordinator.sql("ALTER FOREIGN TABLE accounts_3 ALTER email OPTIONS (column_name 'mail')")
    finds(watch, "SchemaDrift", "warning")
    assert bank.coordinator.sql("SELECT count(email) FROM accounts") == [(0,)]
    bank.coordinator.sql("ALTER TABLE accounts DROP COLUMN email")
    bank.one_a.sql("ALTER TABLE accounts_0 DROP COLUMN email", "ALTER TABLE accounts_2 DROP COLUMN email")
    bank.two_a.sql("ALTER TABLE accounts_1 DROP COLUMN email", "ALTER TABLE accounts_3 DROP COLUMN mail")
    watch.sees()


def test_a_foreign_server_has_no_user_mapping(bank, watch):
    bank.coordinator.sql("DROP USER MAPPING FOR postgres SERVER two")
    assert "user mapping not found" in error_of(bank.coordinator, "SELECT count(*) FROM accounts")
    finding = finds(watch, "ConfigDrift", "critical", "foreign server two lacks a user mapping")
    assert follow(finding, commands.LIST_USER_MAPPINGS, bank.coordinator) == "one|postgres"
    bank.coordinator.sql("CREATE USER MAPPING FOR PUBLIC SERVER two OPTIONS (user 'postgres')")
    watch.sees()


def test_a_hash_partition_is_detached(bank, watch):
    bank.coordinator.sql("ALTER TABLE accounts DETACH PARTITION accounts_1")
    assert "no partition" in error_of(bank.coordinator, "INSERT INTO accounts SELECT generate_series(1, 50)")
    finds(watch, "BucketsMissing", "critical", "a partition for 1/4 of the hash range of accounts")
    bank.coordinator.sql("ALTER TABLE accounts ATTACH PARTITION accounts_1 FOR VALUES WITH (modulus 4, remainder 1)")
    watch.sees()


def test_a_list_with_a_local_default_is_no_fault_and_its_bounds_stay_on_the_server(bank, watch):
    bank.one_a.sql("CREATE TABLE vip (email text)")
    bank.coordinator.sql(
        "CREATE TABLE people (email text) PARTITION BY LIST (email)",
        "CREATE FOREIGN TABLE vip PARTITION OF people FOR VALUES IN ('ann@example.com') SERVER one",
        "CREATE TABLE everyone_else PARTITION OF people DEFAULT",
    )
    watch.sees()
    assert watch.snapshot.cluster.tiers[0].owned == {"one": 3, "two": 2}
    assert "ann@" not in str(bank.coordinator.sql(requests.PARTITIONS.text))
    bank.coordinator.sql("DROP TABLE people")
    bank.one_a.sql("DROP TABLE vip")


def test_a_partition_is_dropped(bank, watch):
    bank.two_a.sql("CREATE TABLE backup AS TABLE accounts_3", "DROP TABLE accounts_3")
    finding = watch.sees("BucketsMissing")["BucketsMissing"]
    assert "accounts_3 on two" in finding.message
    assert "accounts_3" in follow(finding, commands.LIST_FOREIGN_TABLES, bank.coordinator)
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


def test_shards_of_a_plain_list_are_compared_and_may_have_tables_of_their_own(bank):
    shards = bank.one_a, bank.two_a
    for shard in shards:
        shard.sql(
            "CREATE TABLE orders (id int, total numeric(9, 2))", f"CREATE UNIQUE INDEX on_{shard.name} ON orders (id)"
        )
    with watching(*shards) as watch:
        watch.sees()
        bank.two_a.sql("UPDATE pg_index SET indisvalid = false WHERE indrelid = 'orders'::regclass")
        invalid = f"Unique index on (id) of orders is invalid on {bank.two_a.address}, and not on {bank.one_a.address}."
        assert watch.sees("SchemaDrift")["SchemaDrift"].message.startswith(invalid)
        assert not watch.snapshot.ready
        bank.two_a.sql("REINDEX TABLE orders", "ALTER TABLE orders ALTER total TYPE float8")
        finds(watch, "SchemaDrift", saying="column total of orders as double precision")
        bank.one_a.sql("ALTER TABLE orders ALTER total TYPE float8", "CREATE EXTENSION pg_trgm VERSION '1.5'")
        watch.sees()
        bank.two_a.sql("CREATE EXTENSION pg_trgm")
        assert "extension pg_trgm" in watch.sees("VersionDrift")["VersionDrift"].message
        bank.one_a.sql("ALTER EXTENSION pg_trgm UPDATE")
        watch.sees()


def test_a_table_that_both_shards_had_is_missed_on_one_but_a_tenant_may_move(bank):
    shards, notes = (bank.one_a, bank.two_a), Notes()
    for shard in shards:
        shard.sql("CREATE TABLE payments ()")
    bank.one_a.sql("CREATE TABLE tenant_7 ()")
    with watching(*shards, notes=notes) as watch:
        watch.sees()
        bank.two_a.sql("CREATE TABLE tenant_7 ()")
        watch.sees()
        bank.one_a.sql("DROP TABLE tenant_7, payments")
    with watching(*shards, notes=notes) as restarted:
        finding = restarted.sees("SchemaDrift")["SchemaDrift"]
        assert (finding.value, finding.message.split(",")[0]) == (1, f"{bank.one_a.address} lacks table payments")
        bank.two_a.sql("DROP TABLE payments")
        restarted.sees()
