"""A leader and two standbys under real Patroni in synchronous_mode."""

from postgres.advice import Ledger, run
from postgres.patroni_servers import patroni_cluster
from postgres.servers import watching
from programs import eventually
from shardwatch.gates.stopping import can_stop
from shardwatch.systems.postgres import commands

SYNCHRONOUS = "SELECT max(application_name) FROM pg_stat_replication WHERE sync_state = 'sync'"


def test_the_synchronous_standby_may_stop_while_patroni_has_another_for_it():
    with patroni_cluster("east", east1=None, east2=None, east3=None) as (_, *members):
        eventually(lambda: sum(bool(each.streams()) for each in members) == 2, interval=0.3)
        leader = next(each for each in members if each.leads())
        run(commands.PATRONI_WAIT_FOR_STANDBYS, leader, scope="east")
        name = eventually(lambda: leader.answer(SYNCHRONOUS), interval=0.3)
        synchronous = next(each for each in members if each.name == name)
        (spare,) = {*members} - {leader, synchronous}
        ledger = Ledger(leader)

        with watching(*members, patroni=(leader.api,)) as watch:

            def would_block_commits(*stopping):
                cluster, addresses = watch.look().cluster, {each.address for each in stopping}
                answer = can_stop(cluster, [each for each in cluster.instances if each.address in addresses])
                return any("Synchronous writes" in str(each) for each in answer.obstacles)

            watch.sees()
            eventually(lambda: not would_block_commits(synchronous), interval=0.3)
            assert would_block_commits(synchronous, spare)

            synchronous.crash()
            ledger.write(leader)
            eventually(lambda: leader.answer(SYNCHRONOUS) == spare.name, interval=0.3)
            assert would_block_commits(spare)
        assert ledger.is_whole_on(leader)
