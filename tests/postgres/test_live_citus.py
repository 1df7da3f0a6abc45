"""Real Citus: its shards, transactions and metadata, and that each command that we print mends what it is for."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from postgres.advice import follow, run
from postgres.citus_servers import BY_HAND, ROWS, citus_cluster, ends, error_of, finds
from postgres.servers import watching
from programs import eventually, free_port
from shardwatch.systems.postgres.citus import commands

LONG_NAME = "a_table_whose_name_is_so_long_that_citus_has_to_cut_and_hash_it"


@pytest.fixture(scope="module")
def citus():
    with citus_cluster() as cluster:
        yield cluster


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
    assert [unknown.why for check, unknown in watch.snapshot.diagnosis.unknown if check.name.endswith("Drift")] == []
    found = tables(watch)
    assert found.keys() == {"accounts", 'Sales."a.b"', f"Sales.{LONG_NAME}", "Sales.twice"}
    assert found["Sales.twice"].buckets == (8, 8)
    eventually(lambda: sum(tables(watch)['Sales."a.b"'].rows) == 100)
    citus.coordinator.sql('DROP SCHEMA "Sales" CASCADE')


def test_a_locked_table_keeps_its_size(citus, watch):
    before = tables(watch)["accounts"].total_bytes
    with citus.coordinator.connect() as session:
        session.execute("BEGIN; ALTER TABLE accounts ADD COLUMN more int")
        assert tables(watch)["accounts"].total_bytes == before
        assert watch.snapshot.ready
        session.execute("ROLLBACK")


def test_uneven_counts_are_no_fault_where_citus_would_move_nothing(citus, watch):
    distribute = "SELECT create_distributed_table('odd.t{}', 'tenant', shard_count => 3, colocate_with => 'none')"
    citus.coordinator.sql("CREATE SCHEMA odd")
    for n in range(8):
        citus.coordinator.sql(f"CREATE TABLE odd.t{n} (tenant int)", distribute.format(n))
    assert citus.coordinator.sql("SELECT * FROM get_rebalance_table_shards_plan()") == []
    watch.sees()
    assert sorted(watch.snapshot.cluster.tiers[0].owned.values()) == [12, 20]
    citus.coordinator.sql("DROP SCHEMA odd CASCADE")


@pytest.mark.parametrize(("verdict", "survivors"), [("commit", 1), ("rollback", 0)])
def test_the_verdict_is_what_recovery_then_does(citus, watch, verdict, survivors):
    gid = "citus_0_999999_4242_0"
    citus.one.sql("BEGIN", "CREATE TABLE witness ()", f"PREPARE TRANSACTION '{gid}'")
    if verdict == "commit":
        citus.coordinator.sql(f"INSERT INTO pg_dist_transaction (groupid, gid) VALUES (1, '{gid}')")
    finding = watch.sees("InDoubtTransactions")["InDoubtTransactions"]
    assert (finding.labels["reason"], finding.facts["origin"]) == (verdict, citus.coordinator.address)
    assert follow(finding, commands.SHOW_RECOVERY_INTERVAL, citus.coordinator) == "-1"
    follow(finding, commands.RECOVER_TRANSACTIONS, citus.coordinator)
    watch.sees()
    assert citus.one.sql("SELECT count(*) FROM pg_class WHERE relname = 'witness'") == [(survivors,)]
    assert citus.is_whole()
    citus.one.sql("DROP TABLE IF EXISTS witness")


def test_a_slow_commit_is_in_progress_and_then_commits(citus, watch):
    citus.two.set("synchronous_standby_names", "nobody")
    finds(watch, "SyncReplicaMissing")
    with ThreadPoolExecutor() as pool:
        commit = pool.submit(citus.coordinator.sql, "INSERT INTO currencies VALUES ('EUR')")
        try:
            finding = finds(watch, "InDoubtTransactions")
            run(commands.RECOVER_TRANSACTIONS, citus.coordinator)  # which the runbook calls safe in any state
        finally:
            citus.two.set("synchronous_standby_names", "")
        commit.result()
    assert finding.labels["reason"] == "in_progress"
    assert not any(passage.is_code for passage in finding.fix_passages)
    ends(watch, "InDoubtTransactions")
    assert citus.one.sql("TABLE currencies") == citus.two.sql("TABLE currencies") == [("EUR",)]


def test_a_shard_turns_up_on_the_wrong_worker(citus, watch):
    shard = citus.shards_on(citus.one)[0]
    citus.one.sql(BY_HAND, f"ALTER TABLE {shard} RENAME TO put_aside")
    citus.two.sql(f"CREATE TABLE {shard} ()")
    found = watch.sees("BucketsMissing", "BucketsDuplicated")
    assert found["BucketsMissing"].facts["ids"] == f"{shard} on group-1"
    assert found["BucketsDuplicated"].facts["ids"] == f"{shard} on group-2"
    assert "Drop nothing" in found["BucketsMissing"].fix
    citus.one.sql(commands.ALLOW_CHANGES_TO_SHARDS.text(), f"ALTER TABLE put_aside RENAME TO {shard}")
    place = run(commands.FIND_SHARD, citus.coordinator, shard_id=int(shard.rpartition("_")[2]))
    assert place == f"127.0.0.1|{citus.one.port}"
    run(commands.PUT_STRAY_ASIDE, citus.two, schema="public", shard=shard, new_name="stray")
    watch.sees()
    assert citus.is_whole()
    citus.two.sql("DROP TABLE stray")


def test_a_dropped_column_is_seen_without_waiting_for_the_slow_reads(citus):
    shard = citus.shards_on(citus.two)[0]
    with watching(citus.coordinator, sizes_interval=3600) as watch:
        watch.sees()
        citus.two.sql(BY_HAND, f"ALTER TABLE {shard} RENAME note TO remark")
        assert "note" in error_of(citus.coordinator, "SELECT count(note) FROM accounts")
        eventually(lambda: any(f.check.severity == "critical" for f in watch.look(everything=False).findings), 180, 0.5)
        finding = watch.sees("SchemaDrift")["SchemaDrift"]
        assert finding.message.startswith(
            f"{shard} on group-2 lacks column note of accounts, which the coordinator has"
        )
        assert not watch.snapshot.ready
        citus.two.sql(commands.ALLOW_CHANGES_TO_SHARDS.text(), f"ALTER TABLE {shard} RENAME remark TO note")
        watch.sees()
    assert citus.is_whole()


def test_ddl_through_the_coordinator_is_no_drift_but_an_index_that_failed_to_build_is(citus, watch):
    citus.coordinator.sql(
        "ALTER TABLE accounts ADD COLUMN extra int", "CREATE INDEX by_note ON accounts (lower(note)) WHERE extra > 0"
    )
    watch.sees()
    citus.coordinator.sql("ALTER TABLE accounts DROP COLUMN extra")
    assert "zero" in error_of(citus.coordinator, "CREATE INDEX CONCURRENTLY odd ON accounts ((1 / (tenant - 7)))")
    finding = watch.sees("SchemaDrift")["SchemaDrift"]
    assert (finding.check.severity, "invalid" in finding.message) == ("warning", True)
    assert run(commands.LIST_INVALID_INDEXES, citus.coordinator) == "odd"
    run(commands.DROP_INVALID_INDEX, citus.coordinator, schema="public", index="odd")
    watch.sees()


def test_an_index_that_is_being_built_is_no_drift(citus, watch):
    with ThreadPoolExecutor() as pool, citus.two.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")  # the build waits for older snapshots
        build = pool.submit(citus.coordinator.sql, "CREATE INDEX CONCURRENTLY slow ON accounts (note)")
        waiting = "SELECT count(*) FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'"
        eventually(lambda: citus.two.sql(waiting) != [(0,)])
        found = {each.check.name for each in watch.look().findings}
        reader.execute("COMMIT")
        build.result()
    assert "SchemaDrift" not in found
    assert watch.snapshot.cluster.tiers[0].drift["schema"].differences
    citus.coordinator.sql("DROP INDEX slow")


def test_a_stream_of_ddl_is_never_critical(citus, watch):
    def migrate():
        for _ in range(12):
            citus.coordinator.sql(
                "ALTER TABLE accounts ADD COLUMN extra int",
                "CREATE TABLE passing (tenant int PRIMARY KEY)",
                "SELECT create_distributed_table('passing', 'tenant')",
                "CREATE INDEX CONCURRENTLY by_extra ON accounts (extra)",
                "DROP TABLE passing",
                "ALTER TABLE accounts DROP COLUMN extra",
            )

    critical = []
    with ThreadPoolExecutor() as pool:
        migration = pool.submit(migrate)
        while not migration.done():
            critical += [each.message for each in watch.look().findings if each.check.severity == "critical"]
        migration.result()
    assert critical == []
    watch.sees()


def test_a_shard_lacks_a_grant_that_the_application_needs(citus, watch):
    shard = citus.shards_on(citus.one)[0]
    citus.coordinator.sql("CREATE ROLE shop LOGIN", "CREATE ROLE analyst", "GRANT ALL ON accounts TO shop")
    citus.one.sql(BY_HAND, f"GRANT SELECT ON {shard} TO analyst")
    watch.sees()
    citus.one.sql(BY_HAND, f"REVOKE ALL ON {shard} FROM shop")
    assert "permission denied" in error_of(citus.coordinator, "SET ROLE shop; SELECT count(*) FROM accounts")
    assert f"{shard} on group-1 lacks the grant to shop" in watch.sees("SchemaDrift")["SchemaDrift"].message
    assert not watch.snapshot.ready
    citus.one.sql(commands.ALLOW_CHANGES_TO_SHARDS.text(), f"GRANT ALL ON {shard} TO shop")
    watch.sees()


def test_a_worker_has_another_time_zone(citus, watch):
    citus.two.set("TimeZone", "Asia/Tokyo")
    finding = watch.sees("SettingsDrift")["SettingsDrift"]
    assert "group-2 has setting TimeZone as Asia/Tokyo, where coordinator and group-1 have" in finding.message
    citus.two.sql("ALTER SYSTEM RESET TimeZone", "SELECT pg_reload_conf()")
    watch.sees()


def test_a_worker_loses_its_metadata(citus, watch):
    citus.coordinator.sql(f"SELECT stop_metadata_sync_to_node('127.0.0.1', {citus.one.port})")
    finding = watch.sees("MetadataOutOfSync")["MetadataOutOfSync"]
    assert finding.subject.instance_name == citus.one.address
    assert f"{citus.one.port}|primary|t|f" in run(commands.LIST_NODES, citus.coordinator)
    follow(finding, commands.SYNC_METADATA, citus.coordinator)
    watch.sees()
    assert citus.is_whole()


def test_a_worker_s_map_is_edited_by_hand(citus, watch):
    citus.one.sql(
        "UPDATE pg_dist_placement SET groupid = 1 WHERE shardid = (SELECT min(shardid) + 1 FROM pg_dist_shard)"
    )
    finding = watch.sees("MetadataOutOfSync")["MetadataOutOfSync"]
    assert finding.labels["reason"] == "map"
    follow(finding, commands.SYNC_METADATA, citus.coordinator)
    watch.sees()
    assert citus.is_whole()


def test_a_worker_keeps_the_coordinator_s_old_address(citus, watch):
    old = free_port()
    citus.one.sql(f"UPDATE pg_dist_node SET nodeport = {old} WHERE groupid = 0")
    assert "connection" in error_of(citus.one, "INSERT INTO currencies VALUES ('GBP')")
    finding = watch.sees("ConfigDrift")["ConfigDrift"]
    assert f"group-1 has the address of coordinator in database postgres as 127.0.0.1:{old}" in finding.message
    follow(finding, commands.SYNC_METADATA, citus.coordinator)
    watch.sees()
    citus.one.sql("INSERT INTO currencies VALUES ('GBP')")
    assert citus.is_whole()


def test_a_worker_is_disabled_with_its_shards_on_it(citus, watch):
    citus.coordinator.sql("UPDATE pg_dist_node SET isactive = false WHERE groupid = 2")
    assert error_of(citus.coordinator, "SELECT count(*) FROM accounts")
    finding = finds(watch, "ReplicasetOffline", "critical")
    assert finding.subject.replicaset == "group-2"
    follow(finding, commands.ACTIVATE_NODE, citus.coordinator)
    watch.sees()
    assert citus.is_whole()


def test_a_worker_stops_admitting_the_other_nodes(citus, watch):
    """The nodes have no password for our role, so every link has always failed for it. Our own session stays."""
    rules = citus.two.data / "pg_hba.conf"
    usual = rules.read_text()
    with citus.two.connect() as admin:
        rules.write_text("host all all 127.0.0.1/32 reject")
        admin.execute("SELECT pg_reload_conf()")
        try:
            finding = finds(watch, "NodeLinkFailing", "warning", f"cannot connect to {citus.two.address}")
            assert "pg_hba.conf" in error_of(citus.coordinator, "SELECT count(*) FROM accounts")
            assert ("pg_hba.conf rejects" in finding.message, watch.snapshot.ready) == (True, False)
        finally:
            rules.write_text(usual)
            admin.execute("SELECT pg_reload_conf()")
    watch.sees()


def test_a_worker_loses_the_tls_that_the_coordinator_requires(citus, watch):
    citus.two.set("ssl", "off")
    finds(watch, "NodeLinkFailing", "critical", "server does not support SSL")
    assert "SSL" in error_of(citus.coordinator, "SELECT count(*) FROM accounts")
    citus.two.set("ssl", "on")
    watch.sees()


def test_a_package_is_upgraded_and_the_extension_is_not(citus, watch):
    citus.two.sql("SET citus.enable_ddl_propagation = off", "CREATE EXTENSION IF NOT EXISTS citus_columnar")
    citus.two.sql("SET citus.enable_version_checks = off", "ALTER EXTENSION citus UPDATE TO '12.1-1'")
    assert "version" in error_of(citus.coordinator, "UPDATE accounts SET note = note WHERE tenant < 50")
    finding = finds(watch, "VersionDrift", "critical", "group-2 has extension citus in database postgres as 12.1-1")
    follow(finding, commands.UPDATE_EXTENSION, citus.two)
    watch.sees()
    assert citus.is_whole()


def test_a_coordinator_that_is_not_in_pg_dist_node_still_has_its_links_tried(citus):
    citus.coordinator.sql(f"SELECT citus_remove_node('127.0.0.1', {citus.coordinator.port})")
    with watching(citus.coordinator) as watch:
        watch.sees()
        citus.two.set("ssl", "off")
        assert finds(watch, "NodeLinkFailing", "critical").facts["source"] == citus.coordinator.address
        citus.two.set("ssl", "on")
        watch.sees()
