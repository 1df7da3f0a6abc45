"""A real Citus coordinator with two workers, where the extension is installed."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from postgres.servers import servers, watching
from programs import eventually, program

ROWS = 20_000
SETTINGS = """
shared_preload_libraries = citus
wal_level = logical
citus.recover_2pc_interval = -1
citus.shard_count = 8
citus.background_task_queue_interval = 100ms
citus.enable_statistics_collection = off
"""
BY_HAND = "SET citus.enable_manual_changes_to_shards = on"
LONG_NAME = "a_table_whose_name_is_so_long_that_citus_has_to_cut_and_hash_it"


def has_citus():
    config = Path(program("initdb")).resolve().with_name("pg_config")
    if not config.exists():
        return False
    shared = subprocess.run([config, "--sharedir"], capture_output=True, text=True, check=True).stdout.strip()
    return Path(shared, "extension", "citus.control").exists()


@pytest.fixture(scope="module")
def citus():
    if not has_citus():
        pytest.skip("the citus extension is not installed; its recordings stand in")
    with servers("coordinator", "one", "two") as (coordinator, one, two):
        for server in (coordinator, one, two):
            server.create(SETTINGS).sql("CREATE EXTENSION citus")
        coordinator.sql(
            f"SELECT citus_set_coordinator_host('127.0.0.1', {coordinator.port})",
            *(f"SELECT citus_add_node('127.0.0.1', {worker.port})" for worker in (one, two)),
            "CREATE TABLE accounts (tenant int PRIMARY KEY, note text)",
            "SELECT create_distributed_table('accounts', 'tenant')",
            f"INSERT INTO accounts SELECT n, repeat('x', 50) FROM generate_series(1, {ROWS}) n",
            "CREATE TABLE currencies (code text PRIMARY KEY)",
            "SELECT create_reference_table('currencies')",
            "ANALYZE accounts",
        )
        coordinator.grant()
        yield SimpleNamespace(coordinator=coordinator, one=one, two=two)


@pytest.fixture
def watch(citus):
    with watching(citus.coordinator) as watch:
        watch.sees()
        yield watch


def tables(watch):
    return {figures.table.name: figures for figures in watch.look().cluster.tiers[0].sizes.tables}


def test_a_worker_s_address_leads_to_the_whole_cluster(citus):
    with watching(citus.two) as watch:
        watch.sees()
        assert watch.snapshot.cluster.system == "citus"
        assert watch.snapshot.cluster.tiers[0].owned == {"group-1": 4, "group-2": 4}
        assert {name: sum(figures.rows) for name, figures in tables(watch).items()} == {"accounts": ROWS}


def test_intended_copies_partitions_and_awkward_names_are_no_fault(citus, watch):
    citus.coordinator.sql(
        'CREATE SCHEMA "Sales"',
        'CREATE TABLE "Sales"."a.b" (tenant int, day int) PARTITION BY RANGE (day)',
        'CREATE TABLE "Sales".first PARTITION OF "Sales"."a.b" FOR VALUES FROM (0) TO (5)',
        'CREATE TABLE "Sales".second PARTITION OF "Sales"."a.b" FOR VALUES FROM (5) TO (10)',
        """SELECT create_distributed_table('"Sales"."a.b"', 'tenant')""",
        'INSERT INTO "Sales"."a.b" SELECT n, n % 10 FROM generate_series(1, 100) n',
        'ANALYZE "Sales"."a.b"',
        f'CREATE TABLE "Sales".{LONG_NAME} (tenant int)',
        f"""SELECT create_distributed_table('"Sales".{LONG_NAME}', 'tenant')""",
        "SET citus.shard_replication_factor = 2",
        'CREATE TABLE "Sales".twice (tenant int)',
        """SELECT create_distributed_table('"Sales".twice', 'tenant')""",
    )
    watch.sees()
    found = tables(watch)
    assert found.keys() == {"accounts", 'Sales."a.b"', f"Sales.{LONG_NAME}", "Sales.twice"}
    assert found["Sales.twice"].buckets == (8, 8)
    eventually(lambda: sum(tables(watch)['Sales."a.b"'].rows) == 100)
    citus.coordinator.sql('DROP SCHEMA "Sales" CASCADE')


@pytest.mark.parametrize(("verdict", "survivors"), [("commit", 1), ("rollback", 0)])
def test_the_verdict_is_what_recovery_then_does(citus, watch, verdict, survivors):
    gid = "citus_0_999999_4242_0"
    citus.one.sql("BEGIN", "CREATE TABLE witness ()", f"PREPARE TRANSACTION '{gid}'")
    if verdict == "commit":
        citus.coordinator.sql(f"INSERT INTO pg_dist_transaction (groupid, gid) VALUES (1, '{gid}')")
    finding = watch.sees("InDoubtTransactions")["InDoubtTransactions"]
    assert finding.labels["reason"] == verdict
    assert f"recover_prepared_transactions()` on {citus.coordinator.address}" in finding.fix
    citus.coordinator.sql("SELECT recover_prepared_transactions()")
    watch.sees()
    assert citus.one.sql("SELECT count(*) FROM pg_class WHERE relname = 'witness'") == [(survivors,)]
    citus.one.sql("DROP TABLE IF EXISTS witness")


def test_a_shard_turns_up_on_the_wrong_worker(citus, watch):
    placed = f"nodeport = {citus.one.port} AND citus_table_type = 'distributed'"
    [(shard,)] = citus.coordinator.sql(f"SELECT min(shard_name) FROM citus_shards WHERE {placed}")
    citus.one.sql(BY_HAND, f"ALTER TABLE {shard} RENAME TO put_aside")
    citus.two.sql(f"CREATE TABLE {shard} ()")
    found = watch.sees("BucketsMissing", "BucketsDuplicated")
    assert found["BucketsMissing"].facts["ids"] == f"{shard} on group-1"
    assert found["BucketsDuplicated"].facts["ids"] == f"{shard} on group-2"
    citus.one.sql(BY_HAND, f"ALTER TABLE put_aside RENAME TO {shard}")
    citus.two.sql(BY_HAND, f"DROP TABLE {shard}")
    watch.sees()


def test_a_locked_table_keeps_its_size(citus, watch):
    before = tables(watch)["accounts"].total_bytes
    with citus.coordinator.connect() as session:
        session.execute("BEGIN; ALTER TABLE accounts ADD COLUMN more int")
        assert tables(watch)["accounts"].total_bytes == before
        assert watch.snapshot.ready
        session.execute("ROLLBACK")


def test_a_worker_loses_its_metadata(citus, watch):
    citus.coordinator.sql(f"SELECT stop_metadata_sync_to_node('127.0.0.1', {citus.one.port})")
    assert watch.sees("MetadataOutOfSync")["MetadataOutOfSync"].subject.instance_name == citus.one.address
    citus.coordinator.sql(f"SELECT start_metadata_sync_to_node('127.0.0.1', {citus.one.port})")
    watch.sees()


def test_uneven_counts_are_no_fault_where_citus_would_move_nothing(citus, watch):
    distribute = "SELECT create_distributed_table('odd.t{}', 'tenant', shard_count => 3, colocate_with => 'none')"
    citus.coordinator.sql("CREATE SCHEMA odd")
    for n in range(8):
        citus.coordinator.sql(f"CREATE TABLE odd.t{n} (tenant int)", distribute.format(n))
    assert citus.coordinator.sql("SELECT * FROM get_rebalance_table_shards_plan()") == []
    watch.sees()
    assert sorted(watch.snapshot.cluster.tiers[0].owned.values()) == [12, 20]
    citus.coordinator.sql("DROP SCHEMA odd CASCADE")


def test_a_drain_waits_to_be_started_and_then_shows_no_lost_or_stray_shard(citus, watch):
    def rebalance(*, keeps_shards, owned):
        weigh = f"SELECT citus_set_node_property('127.0.0.1', {citus.two.port}, 'shouldhaveshards', {keeps_shards})"
        citus.coordinator.sql(weigh)
        found = watch.sees("RebalanceStuck", *(["DataSkew"] if keeps_shards else []))
        assert "citus_rebalance_start(" in found["RebalanceStuck"].fix
        citus.coordinator.sql("SELECT citus_rebalance_start(rebalance_strategy => 'by_shard_count')")
        seen = set()

        def finished():
            seen.update(finding.check.name for finding in watch.look().diagnosis.findings)
            return watch.snapshot.ready and watch.snapshot.cluster.tiers[0].owned == owned

        eventually(finished, timeout=180, interval=0.1)
        assert not seen & {"BucketsMissing", "BucketsDuplicated", "InstanceOffline", "ReplicationLag"}

    rebalance(keeps_shards=False, owned={"group-1": 8, "group-2": 0})
    rebalance(keeps_shards=True, owned={"group-1": 4, "group-2": 4})
