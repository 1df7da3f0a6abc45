"""A real vshard cluster, its faults, and the fixes that we recommend. Skipped unless vshard is on LUA_PATH."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from vshard.servers import PASSWORD, USER, Cluster, DeclarativeCluster, found, need_vshard, until, watching

DOCS = (Path(__file__).parents[2] / "docs/vshard.md").read_text()


@pytest.fixture(params=[Cluster, DeclarativeCluster], ids=["classic", "declarative"])
def empty_cluster(request, tmp_path):
    need_vshard()
    with request.param(tmp_path) as cluster:
        cluster.launch()
        yield cluster


@pytest.fixture
def cluster(empty_cluster):
    empty_cluster.bootstrap()
    return empty_cluster


@pytest.fixture
async def observer(cluster):
    async with watching(cluster.port("router"), timeout=3) as observer:
        await until(observer, is_ready)
        yield observer


def is_ready(snapshot):
    return snapshot.ready


def shows(*checks):
    return lambda snapshot: found(snapshot) == {*checks}


def finding(snapshot, check):
    return next(finding for finding in snapshot.diagnosis.findings if finding.check.name == check)


def runbook(alert):
    """The Lua of an alert's section in the docs, so that what is tested is what is advised."""
    return re.search(rf"### {alert}\n.*?```lua\n(.*?)```", DOCS, re.DOTALL)[1]


async def test_a_cluster_is_found_from_a_router_or_a_replica_and_is_ready_once_bootstrapped(empty_cluster):
    cluster = empty_cluster
    async with watching(cluster.port("router")) as from_router, watching(cluster.port("s2b")) as from_replica:
        await until(from_router, shows("TierNotBootstrapped"))
        cluster.bootstrap()
        for observer in (from_router, from_replica):
            await until(observer, is_ready)
            snapshot = await observer.look(everything=True)
            (tier,) = snapshot.cluster.tiers
            assert {m.name for storage in tier.storages for m in storage.members} == {"s1a", "s1b", "s2a", "s2b"}
            assert [(sizes.table.name, sizes.rows) for sizes in tier.sizes.tables] == [("orders", (7500, 7500))]
            assert not snapshot.diagnosis.findings
            assert not snapshot.diagnosis.unknown


async def test_a_dead_replicaset_is_an_outage_and_the_grants_survive_its_restart(cluster, observer):
    cluster.kill("s2a")
    await until(observer, shows("ReplicasetReadOnly", "InstanceOffline"))
    cluster.kill("s2b")
    snapshot = await until(observer, shows("ReplicasetOffline", "InstanceOffline"))
    assert "150 of 300 buckets" in finding(snapshot, "ReplicasetOffline").message
    cluster.start("s2a", "s2b")
    await until(observer, is_ready)
    assert found(await observer.look(everything=True)) == set()


async def test_a_frozen_replicaset_is_an_outage(cluster, observer):
    for name in ("s2a", "s2b"):
        cluster.processes[name].send_signal(signal.SIGSTOP)
    await until(observer, shows("ReplicasetOffline", "InstanceOffline"))
    for name in ("s2a", "s2b"):
        cluster.processes[name].send_signal(signal.SIGCONT)
    await until(observer, is_ready)


async def test_one_lost_and_one_doubled_bucket_are_both_named_and_the_runbook_repairs_them(cluster, observer):
    lost = cluster.first_bucket("s1a")
    doubled = cluster.first_bucket("s2a")
    cluster.lose("s1a", lost)
    await until(observer, lambda snapshot: "BucketsMissing" in found(snapshot))
    cluster.admin("s1a", "vshard.storage.bucket_force_create(...)", doubled)
    snapshot = await until(observer, lambda snapshot: "BucketsDuplicated" in found(snapshot))
    assert finding(snapshot, "BucketsMissing").facts["ids"] == str(lost)
    assert finding(snapshot, "BucketsDuplicated").facts["ids"] == str(doubled)

    cluster.admin("s1a", runbook("BucketsMissing").replace("local id = 7", f"local id = {lost}"))
    cluster.admin("s1a", runbook("BucketsDuplicated").replace("local id = 7", f"local id = {doubled}"))
    cluster.admin("router", runbook("RouterStale"))
    await until(observer, is_ready)
    assert [cluster.admin(name, "return box.space.orders:len()") for name in cluster.masters] == [[7500], [7500]]


async def test_a_stuck_rebalance_resumes_and_no_poll_during_it_finds_a_fault(cluster, observer):
    for name in cluster.masters:
        cluster.admin(name, "vshard.storage.rebalancer_disable()")
    cluster.shard("s2")["weight"] = 2
    cluster.reconfigure()
    await observer.look(everything=True)
    await until(observer, lambda snapshot: "RebalanceStuck" in found(snapshot))
    for name in cluster.masters:
        cluster.admin(name, runbook("RebalanceStuck"))

    seen, moving = set(), []

    def settled(snapshot):
        seen.update(found(snapshot))
        moving.append(snapshot.trends.movement["default"].moving)
        return snapshot.ready

    snapshot = await until(observer, settled)
    assert any(moving)
    assert seen <= {"BucketsUnbalanced", "RebalanceStuck", "RouterStale", "DataSkew", "LoadSkew"}
    assert snapshot.cluster.tiers[0].owned == {cluster.uuid("s1"): 100, cluster.uuid("s2"): 200}


async def test_two_masters_and_the_conflict_between_them(cluster, observer):
    cluster.admin("s1b", "box.cfg{read_only = false}")
    await until(observer, shows("MultipleMasters"))
    cluster.admin("s1b", "box.cfg{read_only = true}")
    await until(observer, is_ready)

    # A row that only the replica has, as if it had been written while the link was down.
    cluster.admin("s1a", "links = box.cfg.replication box.cfg{replication = {}}")
    cluster.admin("s1b", "box.cfg{read_only = false} box.space.orders:insert({1, 1}) box.cfg{read_only = true}")
    cluster.admin("s1a", "box.space.orders:insert({1, 1})")
    cluster.admin("s1a", "box.cfg{replication = links}")
    await until(observer, lambda snapshot: "ReplicationBroken" in found(snapshot))

    cluster.kill("s1b")
    shutil.rmtree(cluster.folder / "s1b")
    cluster.spawn("s1b")  # it cannot join while the conflict keeps its master an orphan
    cluster.admin("s1a", runbook("ReplicationBroken"))
    await until(observer, is_ready)


async def test_a_replicaset_that_holds_elections_loses_its_leader(cluster, observer):
    if cluster.admin("s1a", "return box.info.election == nil") == [True]:
        pytest.skip("this Tarantool has no elections")
    cluster.hold_elections()
    snapshot = await until(observer, lambda snapshot: snapshot.ready and snapshot.cluster.raft_groups)
    assert [group.subject.replicaset for group in snapshot.cluster.raft_groups] == [cluster.uuid("s1")]
    cluster.kill("s1a")
    await until(observer, shows("RaftNoLeader", "RaftQuorumAtRisk", "ReplicasetReadOnly", "InstanceOffline"))
    cluster.start("s1a")
    await until(observer, is_ready)


async def test_a_replica_takes_over_by_a_change_of_the_config(cluster, observer):
    cluster.kill("s2a")
    before = await until(observer, shows("ReplicasetReadOnly", "InstanceOffline"))
    for replica in cluster.shard("s2")["replicas"].values():
        replica["master"] = not replica["master"]
    cluster.reconfigure("s2b", "s1a", "s1b", "router")
    after = await until(observer, shows("InstanceOffline"))
    # The 7,500 writes that it replayed as a replica do not turn into load.
    old, new = (next(i.load.requests for i in s.cluster.instances if i.name == "s2b") for s in (before, after))
    assert 0 <= new - old < 7500


async def test_a_disabled_master_takes_no_writes_and_a_disabled_router_holds_up_a_load(cluster, observer):
    cluster.admin("s2a", "vshard.storage.disable()")
    await until(observer, shows("ReplicasetReadOnly"))
    assert cluster.admin("s2a", "return box.func.exporter_facts:call().disabled") == [True]
    cluster.admin("s2a", "vshard.storage.enable()")
    await until(observer, is_ready)
    cluster.admin("router", "vshard.router.disable()")
    assert "vshard.router.enable()" in (await observer.look()).waiting_for[0]


async def test_the_grants_outlive_a_config_that_comes_to_name_the_user(cluster, observer):
    if not isinstance(cluster, DeclarativeCluster):
        pytest.skip("only a declarative config has credentials")
    cluster.users[USER] = {"password": PASSWORD}
    cluster.reconfigure()
    everyone = cluster.config["instances"]
    cluster.kill(*everyone)
    cluster.start(*everyone)
    await until(observer, is_ready)
    assert not (await observer.look(everything=True)).cluster.gaps


async def test_reads_of_one_replicaset_are_load_skew(cluster, observer):
    def skewed(snapshot):
        cluster.admin("s2b", "for _ = 1, 10000 do box.space.orders:get(1) end")
        return found(snapshot) == {"LoadSkew"}

    assert finding(await until(observer, skewed), "LoadSkew").subject.replicaset == cluster.uuid("s2")


async def test_a_router_with_another_bucket_count(cluster, observer):
    cluster.kill("router")
    await until(observer, shows("InstanceUnreachable"))
    cluster.config["instances"]["router"]["options"]["bucket_count"] = 200
    cluster.start("router")
    snapshot = await until(observer, lambda snapshot: "BucketCountMismatch" in found(snapshot))
    assert "BucketsMissing" not in found(snapshot)
    cluster.kill("router")
    del cluster.config["instances"]["router"]["options"]["bucket_count"]
    cluster.start("router")
    await until(observer, is_ready)


async def test_a_space_without_the_shard_index_until_it_is_given_one(cluster, observer):
    for name in cluster.masters:
        cluster.admin(name, "box.space.orders.index.bucket_id:drop()")
    assert found(await observer.look(everything=True)) == {"ShardIndexMissing"}
    for name in cluster.masters:
        cluster.admin(name, runbook("ShardIndexMissing"))
    assert found(await observer.look(everything=True)) == set()


async def test_without_the_function_every_member_is_found_and_shares_are_not_judged(cluster):
    for name in ("router", *cluster.masters):
        cluster.admin(name, "box.schema.func.drop('exporter_facts')")
    for name in cluster.masters:
        assert cluster.admin(name, "return vshard.storage.sync(60)") == [True]
    async with watching(cluster.port("router")) as observer:
        snapshot = await until(observer, shows("MonitoringIncomplete"))
    assert [instance.reachable for instance in snapshot.cluster.instances] == [True] * 5
    assert snapshot.cluster.tiers[0].weight_shares is None
    async with watching(cluster.port("router"), weights=dict.fromkeys(cluster.config["sharding"], 1)) as observer:
        await until(observer, is_ready)
