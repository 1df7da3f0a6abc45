"""A real Citus coordinator with two workers, where the extension is installed."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from postgres.servers import servers
from programs import eventually, program
from shardwatch.gates.removal import can_remove, replicaset_named

ROWS = 20_000
SETTINGS = """
shared_preload_libraries = citus
wal_level = logical
citus.recover_2pc_interval = -1
citus.shard_count = 8
citus.background_task_queue_interval = 100ms
citus.defer_shard_delete_interval = 200ms
citus.metadata_sync_retry_interval = 200ms
citus.enable_statistics_collection = off
"""
BY_HAND = "SET citus.enable_manual_changes_to_shards = on"


def has_citus():
    config = Path(program("initdb")).resolve().with_name("pg_config")
    if not config.exists():
        return False
    shared = subprocess.run([config, "--sharedir"], capture_output=True, text=True, check=True).stdout.strip()
    return Path(shared, "extension", "citus.control").exists()


class Citus:
    """Each of its databases has the table `accounts`, and it counts the writes to those that were acknowledged."""

    def __init__(self, coordinator, one, two, spare):
        self.coordinator, self.one, self.two, self.spare = coordinator, one, two, spare
        self._acknowledged = {}

    def set_up(self, database, workers, rows=ROWS):
        for server in (self.coordinator, *workers):
            if database != "postgres":
                server.sql(f"CREATE DATABASE {database}")
            server.sql("CREATE EXTENSION citus", database=database)
        self.coordinator.sql(
            f"SELECT citus_set_coordinator_host('127.0.0.1', {self.coordinator.port})",
            *(f"SELECT citus_add_node('127.0.0.1', {worker.port})" for worker in workers),
            "CREATE TABLE accounts (tenant int PRIMARY KEY, note text)",
            "SELECT create_distributed_table('accounts', 'tenant')",
            f"INSERT INTO accounts SELECT n, repeat('x', 50) FROM generate_series(1, {rows}) n",
            "CREATE TABLE currencies (code text PRIMARY KEY)",
            "SELECT create_reference_table('currencies')",
            "ANALYZE accounts",
            database=database,
        )
        self._acknowledged[database] = rows

    def is_whole(self, database="postgres"):
        """Every shard takes another write, and all the earlier ones are there."""
        last = self._acknowledged[database]
        insert = f"INSERT INTO accounts SELECT n, 'x' FROM generate_series({last + 1}, {last + 40}) n"
        self.coordinator.sql(insert, database=database)
        self._acknowledged[database] = last + 40
        return self.coordinator.sql("SELECT count(*) FROM accounts", database=database) == [(last + 40,)]

    def shards_on(self, worker, table="accounts", database="postgres"):
        placed = f"logicalrelid = '{table}'::regclass AND nodeport = {worker.port}"
        query = f"""SELECT shard_name(logicalrelid, shardid) FROM pg_dist_shard
            JOIN pg_dist_shard_placement USING (shardid) WHERE {placed} ORDER BY shardid"""
        return [name.removeprefix("public.") for (name,) in self.coordinator.sql(query, database=database)]

    def let_have_shards(self, worker, allowed, database="postgres"):
        weigh = f"SELECT citus_set_node_property('127.0.0.1', {worker.port}, 'shouldhaveshards', {allowed})"
        self.coordinator.sql(weigh, database=database)

    def finish_moving(self, database="postgres"):
        waiting = """SELECT (SELECT count(*) FROM pg_dist_background_job WHERE finished_at IS NULL)
            + (SELECT count(*) FROM pg_dist_cleanup)"""
        eventually(lambda: self.coordinator.sql(waiting, database=database) == [(0,)], timeout=180, interval=0.2)


@contextmanager
def citus_cluster():
    if not has_citus():
        pytest.skip("the citus extension is not installed; its recordings stand in")
    with servers("coordinator", "one", "two", "spare") as made:
        citus = Citus(*made)
        for server in made[:3]:
            server.create(SETTINGS)
        citus.set_up("postgres", [citus.one, citus.two])
        citus.coordinator.grant()
        yield citus


def error_of(server, statement, database="postgres"):
    with pytest.raises(psycopg.Error) as raised:
        server.sql(statement, database=database)
    return str(raised.value)


def finds(watch, name, severity=None, saying=""):
    """Waits for this finding, whatever else there is."""

    def finding():
        found = [each for each in watch.look().findings if each.check.name == name and not each.unknown_because]
        assert found, [each.message for each in watch.snapshot.findings]
        assert severity in (None, found[0].check.severity), found[0].message
        assert saying in found[0].message, found[0].message
        return found[0]

    return eventually(finding, interval=0.2)


def ends(watch, name):
    def gone():
        assert not [each.message for each in watch.look().findings if each.check.name == name]
        return True

    eventually(gone, interval=0.2)


def why_not_remove(watch, name):
    snapshot = watch.look()
    answer = can_remove(snapshot.cluster, snapshot.history, replicaset_named(snapshot.cluster, name))
    return " ".join(obstacle[0] for obstacle in answer.obstacles)
