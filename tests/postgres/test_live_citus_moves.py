"""Real Citus: tenants, skew, drains and rebalances."""

import pytest

from postgres.advice import follow, run
from postgres.citus_servers import BY_HAND, citus_cluster, ends, finds, why_not_remove
from postgres.servers import watching
from programs import eventually
from shardwatch.systems.postgres.citus import commands

FALSE_ALARMS = {"BucketsMissing", "BucketsDuplicated", "InstanceOffline", "ReplicationLag", "SchemaDrift"}


@pytest.fixture(scope="module")
def citus():
    with citus_cluster() as cluster:
        yield cluster


@pytest.fixture
def watch(citus):
    with watching(citus.coordinator) as watch:
        watch.sees()
        yield watch


def rebalance(citus, watch, mode):
    """By the printed command. Nothing seems lost, stray or different meanwhile."""
    finding = finds(watch, "RebalanceStuck")
    assert mode in finding.fix
    follow(finding, commands.START_REBALANCE, citus.coordinator)
    seen = set()

    def finished():
        seen.update(finding.check.name for finding in watch.look().findings)
        return watch.snapshot.ready

    eventually(finished, timeout=180, interval=0.2)
    citus.finish_moving()
    assert not seen & FALSE_ALARMS
    assert citus.is_whole()
    return watch.look().cluster.tiers[0].owned


def move(citus, shard, source, target):
    ends = {"old_host": "127.0.0.1", "old_port": source.port, "host": "127.0.0.1", "port": target.port}
    run(commands.MOVE_SHARD, citus.coordinator, shard_id=int(shard.rpartition("_")[2]), mode="block_writes", **ends)


def add_tenant(citus, schema, rows):
    citus.coordinator.sql(
        "SET citus.enable_schema_based_sharding = on",
        f"CREATE SCHEMA {schema}",
        f"CREATE TABLE {schema}.invoices (id int PRIMARY KEY, note text)",
        f"INSERT INTO {schema}.invoices SELECT n, repeat('x', 50) FROM generate_series(1, {rows}) n",
        f"ANALYZE {schema}.invoices",
    )


def test_a_drain_takes_the_tenants_along_and_leaves_what_citus_does_not_know(citus, watch):
    for schema in ("acme", "globex"):
        add_tenant(citus, schema, 10)
    citus.two.sql("CREATE TABLE scratch ()", "CREATE DATABASE reports")
    citus.two.sql("CREATE TABLE totals ()", database="reports")
    run(commands.STOP_PLACING, citus.coordinator, host="127.0.0.1", port=citus.two.port)
    assert "shards of accounts in database postgres and the tenant schema" in why_not_remove(watch, "group-2")
    assert rebalance(citus, watch, "drain_only => true, shard_transfer_mode => 'auto'") == {"group-1": 10, "group-2": 0}
    left = "the table scratch in database postgres and the table totals in database reports"
    assert left in why_not_remove(watch, "group-2")
    assert left in finds(watch, "DrainBlocked").message
    citus.two.sql("DROP TABLE scratch", "DROP DATABASE reports")
    eventually(lambda: why_not_remove(watch, "group-2") == "")
    citus.coordinator.sql("DROP SCHEMA acme, globex CASCADE")


def test_a_table_without_a_primary_key_needs_another_way_to_move(citus, watch_the_empty_worker):
    watch = watch_the_empty_worker
    citus.coordinator.sql("CREATE TABLE log (tenant int)", "SELECT create_distributed_table('log', 'tenant')")
    citus.let_have_shards(citus.two, True)
    assert "would be given buckets again" in why_not_remove(watch, "group-2")
    assert rebalance(citus, watch, "block_writes") == {"group-1": 4, "group-2": 4}
    citus.coordinator.sql("DROP TABLE log")


@pytest.fixture
def watch_the_empty_worker(citus):
    if citus.shards_on(citus.two):
        citus.coordinator.sql(f"SELECT citus_drain_node('127.0.0.1', {citus.two.port}, 'block_writes')")
    with watching(citus.coordinator) as watch:
        yield watch


def test_a_move_waits_for_an_old_transaction(citus, watch):
    citus.let_have_shards(citus.two, False)
    citus.two.sql("BEGIN", "CREATE TABLE held ()", "PREPARE TRANSACTION 'forgotten'")
    follow(finds(watch, "RebalanceStuck"), commands.START_REBALANCE, citus.coordinator)
    eventually(lambda: "older transaction" in finds(watch, "RebalanceStuck").fix, timeout=120)
    oldest = follow(finds(watch, "RebalanceStuck"), commands.SHOW_OLD_TRANSACTIONS, citus.two)
    assert oldest.startswith("forgotten|")
    run(commands.STOP_REBALANCE, citus.coordinator)
    citus.two.sql("ROLLBACK PREPARED 'forgotten'")
    citus.let_have_shards(citus.two, True)
    citus.finish_moving()
    watch.sees()
    assert citus.is_whole()


def test_a_move_fails_and_is_retried(citus, watch):
    citus.let_have_shards(citus.two, False)
    in_the_way = [f"CREATE TYPE {shard} AS ENUM ()" for shard in citus.shards_on(citus.two)]
    citus.one.sql("SET citus.enable_ddl_propagation = off", *in_the_way)
    follow(finds(watch, "RebalanceStuck"), commands.START_REBALANCE, citus.coordinator)
    eventually(lambda: "tasks fail" in finds(watch, "RebalanceStuck").fix, timeout=120)
    assert "already exists" in follow(finds(watch, "RebalanceStuck"), commands.SHOW_TASK_ERRORS, citus.coordinator)
    run(commands.STOP_REBALANCE, citus.coordinator)
    citus.one.sql("SET citus.enable_ddl_propagation = off", *(f"DROP TYPE {each.split()[2]}" for each in in_the_way))
    citus.let_have_shards(citus.two, True)
    citus.finish_moving()
    watch.sees()
    assert citus.is_whole()


def test_tenant_schemas_count_in_sizes_skew_and_missing_shards(citus, watch):
    add_tenant(citus, "small", 10)
    add_tenant(citus, "giant", 30_000)
    finding = finds(watch, "DataSkew", saying="is the tenant schema giant")
    (invoices,) = (each for each in watch.snapshot.cluster.tiers[0].sizes.tables if each.table.name == "*.invoices")
    assert (sorted(invoices.rows), invoices.buckets) == ([10, 30_000], (1, 1))
    worker = citus.one if finding.facts["fullest"] == "group-1" else citus.two
    (shard,) = citus.shards_on(worker, "giant.invoices")
    worker.sql(BY_HAND, f"DROP TABLE {shard}")
    assert shard in finds(watch, "BucketsMissing", "critical").message
    citus.coordinator.sql("DROP SCHEMA small, giant CASCADE")
    watch.sees()


def test_a_giant_tenant_is_named_and_is_left_alone_once_it_is_isolated(citus, watch):
    citus.coordinator.sql(
        "CREATE TABLE events (tenant int, id int, note text, PRIMARY KEY (tenant, id))",
        "SELECT create_distributed_table('events', 'tenant')",
        "INSERT INTO events SELECT 42, n, repeat('x', 50) FROM generate_series(1, 40000) n",
        "ANALYZE events",
    )
    finding = finds(watch, "DataSkew", saying="is the shard events_")
    home, other = (citus.one, citus.two) if finding.facts["fullest"] == "group-1" else (citus.two, citus.one)
    assert follow(finding, commands.FIND_TENANT, home) == "42|40000"
    isolated = run(commands.ISOLATE_TENANT, citus.coordinator, table="events", tenant="42")
    citus.finish_moving()
    ends(watch, "DataSkew")
    assert run(commands.LIST_SHARDS, citus.coordinator).startswith(f"{isolated}|events_{isolated}|")
    for shard in citus.shards_on(home, "events"):
        if shard != f"events_{isolated}":
            move(citus, shard, home, other)
    citus.finish_moving()
    assert run(commands.SHOW_PLAN, citus.coordinator), "a rebalance would undo this"
    for takes_shards in (True, False):
        citus.let_have_shards(home, takes_shards)
        watch.sees()
        assert "TableSkew" not in {each.check.name for each in watch.snapshot.findings}
    assert citus.is_whole()
    assert citus.coordinator.sql("SELECT count(*) FROM events") == [(40_000,)]
