"""A Citus coordinator, and two workers with a standby each."""

import time

import pytest

from campaign import anywhere, postgres
from campaign.trials import Scenarios
from postgres.citus_servers import has_citus

SCENARIOS = Scenarios(postgres.SCENARIOS)
fault, routine = SCENARIOS.fault, SCENARIOS.routine

SETTINGS = f"""{postgres.SETTINGS}
shared_preload_libraries = citus
wal_level = logical
citus.shard_count = 6
citus.enable_statistics_collection = off
"""


class Lab(postgres.Lab):
    scenarios = SCENARIOS

    def create(self):
        if not has_citus():
            pytest.skip("the citus extension is not installed")
        self.coordinator = self.servers[-1]
        self.entrances, workers = [self.coordinator], [self.master(shard) for shard in self.shards]
        for server in (self.coordinator, *workers):
            server.create(SETTINGS).sql("CREATE EXTENSION citus")
        self.coordinator.sql(
            f"SELECT citus_set_coordinator_host('127.0.0.1', {self.coordinator.port})",
            *(f"SELECT citus_add_node('127.0.0.1', {worker.port})" for worker in workers),
            postgres.TABLE,
            "SELECT create_distributed_table('orders', 'id')",
            f"INSERT INTO orders SELECT generate_series(0, {self.rows - 1})",
            "CREATE ROLE app LOGIN",
            "GRANT ALL ON orders TO app",
        )
        self.coordinator.grant()

    def places(self, shard):
        return [*super().places(shard), f"group-{shard + 1}"]


@fault("the coordinator is killed")
def _(lab, shard):
    with anywhere.killed(lab, lab.coordinator):
        yield [lab.coordinator.address, "coordinator"]


@fault("a shard's table goes missing from its worker")
def _(lab, shard):
    server = lab.master(shard)
    table, by_hand = postgres.tables_on(server)[0], "SET citus.enable_manual_changes_to_shards = on"
    server.sql(by_hand, f"ALTER TABLE {table} RENAME TO mislaid")
    yield [*lab.places(shard), table, table.rpartition("_")[2]]
    server.sql(by_hand, f"ALTER TABLE mislaid RENAME TO {table}")


@fault("the coordinator has a wrong port for a worker")
def _(lab, shard):
    port = lab.master(shard).port
    node = f"(SELECT nodeid FROM pg_dist_node WHERE groupid = {shard + 1})"
    lab.coordinator.sql(f"UPDATE pg_dist_node SET nodeport = 1 WHERE nodeid = {node}")
    yield lab.places(shard)
    lab.coordinator.sql(f"UPDATE pg_dist_node SET nodeport = {port} WHERE nodeid = {node}")


@routine("a shard is moved, and moved back")
def _(lab, shard):
    source, target = (f"'127.0.0.1', {lab.master(each).port}" for each in (shard, 1 - shard))
    number = postgres.tables_on(lab.master(shard))[0].rpartition("_")[2]
    for ends in ((source, target), (target, source)):
        move = f"SELECT citus_move_shard_placement({number}, {', '.join(ends)}, 'force_logical')"
        lab.coordinator.sql(move, "CALL citus_cleanup_orphaned_resources()")
        time.sleep(6)


@routine("a worker is drained and removed, as the manual says", spoils=True)
def _(lab, shard):
    worker = f"'127.0.0.1', {lab.master(shard).port}"
    lab.coordinator.sql(
        f"SELECT citus_drain_node({worker}, 'force_logical')", "CALL citus_cleanup_orphaned_resources()"
    )
    anywhere.follow_manual(lab, "Scaling in", REPLICASET=f"group-{shard + 1}")
    lab.coordinator.sql(f"SELECT citus_remove_node({worker})")
