"""Real servers that are set up in less common ways, on purpose. None of these is a fault."""

import pytest

from postgres.servers import IMPATIENT, servers, watching
from programs import eventually
from shardwatch.settings import Tuning
from shardwatch.systems.postgres import queries


@pytest.fixture(scope="module")
def trio():
    with servers("primary", "second", "third") as made:
        home = made[0].home
        made[0].create(f"archive_mode = on\narchive_command = 'cp %p {home}/wal-%f'").grant()
        yield made


@pytest.fixture
def primary(trio):
    yield trio[0]
    for other in trio[1:]:
        other.crash()


def test_a_delayed_standby_lags_only_by_what_it_trails_its_delay(trio, primary):
    standby = trio[1].follow(primary, slot=False)
    standby.set("recovery_min_apply_delay", "1h")
    eventually(lambda: standby.sql("SHOW recovery_min_apply_delay") == [("1h",)])

    def behind():
        primary.sql("SELECT txid_current()")
        return primary.sql("SELECT replay_lag > '0.2 s' FROM pg_stat_replication") == [(True,)]

    eventually(behind)
    with watching(primary, standby, checks={**IMPATIENT, "ReplicationLag": Tuning(threshold=0.1)}) as watch:
        watch.sees()
        standby.sql("SELECT pg_wal_replay_pause()")
        standby.set("recovery_min_apply_delay", "100ms")
        watch.sees("ReplicationLag")


def test_a_standby_that_is_fed_from_the_archive_has_no_link_to_break(trio, primary):
    standby = trio[1].follow(primary, slot=False)
    with watching(primary, standby) as watch:
        standby.set("primary_conninfo", "")
        standby.restart()
        watch.sees("ReplicationBroken")
        standby.set("restore_command", f"cp {primary.home}/wal-%f %p")
        standby.restart()
        watch.sees()


def test_shards_that_were_cloned_from_one_backup_are_told_apart_by_name(trio, primary):
    clone = trio[1].follow(primary, slot=False)
    clone.sql("SELECT pg_promote()")
    standby = trio[2].follow(primary, slot=False)
    with watching(primary, clone) as watch:
        assert "under replicasets" in watch.sees("PrimariesShareOrigin")["PrimariesShareOrigin"].fix
    with watching(primary, clone, standby, replicasets={primary.at: "east", clone.at: "west"}) as watch:
        watch.sees()
        assert {r.name: [m.name for m in r.members] for r in watch.snapshot.cluster.replicasets} == {
            "east": [primary.address, standby.address],
            "west": [clone.address],
        }
        standby.sql("SELECT pg_promote()")
        assert watch.sees("MultipleMasters")["MultipleMasters"].subject.replicaset == "east"


def test_a_promoted_standby_whose_slot_still_waits_for_it_is_a_second_primary(trio, primary):
    standby = trio[1].follow(primary)
    standby.sql("SELECT pg_promote()")
    eventually(lambda: primary.sql("SELECT active FROM pg_replication_slots") == [(False,)])
    with watching(primary, standby) as watch:
        watch.sees("MultipleMasters")
    primary.sql(f"SELECT pg_drop_replication_slot('{standby.name}')")


@pytest.fixture
def coordinator(trio, primary):
    """With one partition on the server `shard`, and one on the server `other`, whose wrapper is not PostgreSQL's."""
    with servers("coordinator") as (coordinator,):
        primary.sql("CREATE TABLE IF NOT EXISTS recent (day int)")
        coordinator.create().grant()
        coordinator.sql(
            "CREATE EXTENSION postgres_fdw",
            "CREATE FOREIGN DATA WRAPPER cold_storage",
            "CREATE SERVER other FOREIGN DATA WRAPPER cold_storage OPTIONS (host '127.0.0.1', port '1')",
            f"CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (port '{primary.port}', dbname 'postgres')",
            "CREATE USER MAPPING FOR postgres SERVER shard",
            "CREATE TABLE events (day int) PARTITION BY RANGE (day)",
            "CREATE FOREIGN TABLE old PARTITION OF events FOR VALUES FROM (0) TO (5) SERVER other",
            "CREATE FOREIGN TABLE recent PARTITION OF events FOR VALUES FROM (5) TO (9) SERVER shard",
        )
        yield coordinator


def test_only_postgres_fdw_servers_are_shards_and_hostaddr_locates_one(coordinator, primary):
    coordinator.sql("ALTER SERVER shard OPTIONS (hostaddr '127.0.0.1')")
    with watching(coordinator) as watch:
        watch.sees()
        assert [instance.name for instance in watch.snapshot.cluster.instances] == [
            coordinator.address,
            primary.address,
        ]


def test_a_foreign_server_in_a_service_file_is_a_gap_and_is_not_guessed_at(coordinator):
    coordinator.sql("ALTER SERVER shard OPTIONS (service 'one')")
    with watching(coordinator) as watch:
        assert "shard is in a service file" in watch.sees("MonitoringIncomplete")["MonitoringIncomplete"].message
        assert [instance.name for instance in watch.snapshot.cluster.instances] == [coordinator.address]


@pytest.mark.parametrize("password", ["'' host=secret port=1 ''", r"a\ host=secret", r"''\'' host=secret ''"])
def test_no_part_of_a_standby_s_password_is_read(primary, password):
    primary.set("primary_conninfo", f"password={password} host=''db.example'' port=5433")
    with watching(primary) as watch:
        row = eventually(
            lambda: (row := watch.ask(primary.at, queries.STANDBY_SETTINGS.text)[0])["upstream_host"] and row
        )
    primary.sql("ALTER SYSTEM RESET primary_conninfo", "SELECT pg_reload_conf()")
    assert (row["upstream_host"], row["upstream_port"]) == ("db.example", "5433")
