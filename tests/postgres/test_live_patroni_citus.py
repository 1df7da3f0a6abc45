"""Citus under one Patroni scope, whose commands must name a group."""

import pytest

from postgres.advice import Ledger, run
from postgres.citus_servers import has_citus
from postgres.patroni_servers import patroni_cluster
from postgres.servers import watching
from programs import eventually
from shardwatch.systems.postgres import commands


@pytest.fixture
def citus():
    if not has_citus():
        pytest.skip("the citus extension is not installed")
    with patroni_cluster("bank", coordinator=0, first=1, second=1) as (_, *members):
        eventually(lambda: members[0].answer("SELECT count(*) FROM pg_dist_node") == 3)
        yield members


def test_a_worker_is_switched_over_and_its_standby_cloned_again(citus):
    coordinator, first, second = citus
    ledger = Ledger(coordinator)
    coordinator.sql("CREATE TABLE paid (id int)", "SELECT create_distributed_table('paid', 'id', shard_count => 2)")
    coordinator.sql("INSERT INTO paid SELECT generate_series(1, 100)")
    with watching(coordinator, patroni=(coordinator.api, first.api)) as watch:
        watch.sees()
        eventually(lambda: first.name in first.api_page("cluster") and "_standby" in first.api_page("cluster"))
        facts = {"scope": "bank", "group": 1, "member": second.name}
        command = commands.SWITCHOVER_IN_GROUP.text(**facts)
        eventually(lambda: command in watch.step_before_stopping(first), interval=0.3)
        run(commands.SWITCHOVER_IN_GROUP, coordinator, **facts)
        eventually(lambda: watch.look() and second.leads() and first.streams(), interval=0.3)
        watch.sees()
        assert watch.snapshot.cluster.replicaset_of(watch.instance(first.address).subject).master == second.address
        eventually(lambda: "Success" in run(commands.PATRONI_REINIT, first, scope="bank", member=first.name))
        eventually(lambda: not first.streams())
        watch.sees()
    assert coordinator.sql("SELECT count(*) FROM paid") == [(100,)]
    assert ledger.is_whole_on(coordinator)
