"""A real vshard cluster and its faults. Skipped unless vshard is on LUA_PATH."""

import shutil
import signal

import pytest

from programs import eventually
from vshard.servers import (
    MAKE_SYNCHRONOUS,
    PASSWORD,
    SCHEMA,
    USER,
    DeclarativeCluster,
    finding,
    found,
    includes,
    is_well,
    need_tarantool,
    shows,
    until,
    watching,
)


async def test_a_cluster_is_found_from_a_router_or_a_replica(cluster):
    async with watching(cluster.port("router")) as from_router, watching(cluster.port("s2b")) as from_replica:
        for observer in (from_router, from_replica):
            await until(observer, is_well)
            snapshot = await observer.look(everything=True)
            (tier,) = snapshot.cluster.tiers
            assert {m.name for storage in tier.storages for m in storage.members} == {"s1a", "s1b", "s2a", "s2b"}
            (orders,) = tier.sizes.tables
            assert (orders.table.name, orders.rows, orders.misplaced) == ("orders", (7500, 7500), (0, 0))
            assert (snapshot.findings, snapshot.diagnosis.unknown) == ([], ())


async def test_a_dead_replicaset_is_an_outage_and_the_grants_survive_its_restart(cluster, observer):
    cluster.kill("s2a")
    await until(observer, shows("ReplicasetReadOnly", "InstanceOffline"))
    cluster.kill("s2b")
    snapshot = await until(observer, shows("ReplicasetOffline", "InstanceOffline"))
    assert "150 of 300 buckets" in finding(snapshot, "ReplicasetOffline").message
    cluster.start("s2a", "s2b")
    await until(observer, is_well)


async def test_a_frozen_replicaset_is_an_outage(cluster, observer):
    for name in ("s2a", "s2b"):
        cluster.processes[name].send_signal(signal.SIGSTOP)
    await until(observer, shows("ReplicasetOffline", "InstanceOffline"))
    for name in ("s2a", "s2b"):
        cluster.processes[name].send_signal(signal.SIGCONT)
    await until(observer, lambda snapshot: snapshot.ready)


async def test_a_dead_replicaset_is_an_outage_with_no_router_listed(launch):
    cluster = launch()
    runs_rebalancer = "return vshard.storage.internal.rebalancer_fiber ~= nil"
    seed, victim = sorted(cluster.masters, key=lambda name: cluster.admin(name, runs_rebalancer))
    async with watching(cluster.port(seed)) as observer:
        await until(observer, is_well)
        cluster.kill(victim)
        assert (await until(observer, shows("ReplicasetOffline", "InstanceOffline"))).cluster.sole_witness


async def test_a_replicaset_that_holds_elections_loses_its_leader(cluster, observer):
    need_tarantool(2, 7)
    cluster.hold_elections()
    snapshot = await until(observer, lambda snapshot: snapshot.ready and snapshot.cluster.raft_groups)
    assert [group.subject.replicaset for group in snapshot.cluster.raft_groups] == [cluster.uuid("s1")]
    cluster.kill("s1a")
    await until(observer, shows("RaftNoLeader", "RaftQuorumAtRisk", "ReplicasetReadOnly", "InstanceOffline"))
    cluster.start("s1a")
    await until(observer, is_well)


async def test_a_replica_takes_over_and_a_router_that_has_not_been_told_is_at_fault(cluster, observer):
    cluster.write_everywhere()
    assert cluster.admin("s2a", "return vshard.storage.sync(60)") == [True]
    cluster.kill("s2a")
    before = await until(observer, shows("ReplicasetReadOnly", "InstanceOffline"))
    for replica in cluster.shard("s2")["replicas"].values():
        replica["master"] = not replica["master"]
    cluster.reconfigure("s2b", "s1a", "s1b")
    if not isinstance(cluster, DeclarativeCluster):  # whose routers find masters by themselves
        snapshot = await until(observer, shows("RouterFailing", "ConfigDrift", "InstanceOffline"))
        assert f"the master of {cluster.uuid('s2')} is now s2b" in finding(snapshot, "RouterFailing").message
    cluster.reconfigure("router")
    after = await until(observer, lambda snapshot: found(snapshot) - {"ConfigDrift"} == {"InstanceOffline"})
    # The 7,500 writes that it replayed as a replica do not turn into load.
    old, new = (next(i.load.requests for i in s.cluster.instances if i.name == "s2b") for s in (before, after))
    assert 0 <= new - old < 7500
    assert cluster.lost_writes() == []


async def test_the_grants_outlive_a_config_that_comes_to_name_the_user(cluster, observer):
    if not isinstance(cluster, DeclarativeCluster):
        pytest.skip("only a declarative config has credentials")
    cluster.users[USER] = {"password": PASSWORD}
    cluster.reconfigure()
    everyone = cluster.config["instances"]
    cluster.kill(*everyone)
    cluster.start(*everyone)
    await until(observer, is_well)
    assert not (await observer.look(everything=True)).cluster.gaps


async def test_reads_of_one_replicaset_are_load_skew(cluster, observer):
    def skewed(snapshot):
        cluster.admin("s2b", "for _ = 1, 10000 do box.space.orders:get(1) end")
        return found(snapshot) == {"LoadSkew"}

    assert finding(await until(observer, skewed), "LoadSkew").subject.replicaset == cluster.uuid("s2")


async def test_routers_that_die_start_without_vshard_or_come_back_with_another_bucket_count(launch):
    cluster = launch(routers=("router", "spare"))
    router = cluster.config["instances"]["router"]
    async with watching(cluster.port("router"), cluster.port("spare")) as observer:
        await until(observer, is_well)
        cluster.kill("router")
        assert "This router is down" in (await until(observer, shows("InstanceUnreachable"))).findings[0].fix
        cluster.kill("spare")
        await until(observer, shows("InstanceUnreachable", "AllRoutersDown"))

        router["no_vshard"] = True
        cluster.start("router", "spare")
        assert "not been configured" in finding(await until(observer, shows("RouterFailing")), "RouterFailing").message

        cluster.kill("router")
        router |= {"no_vshard": False, "options": {"bucket_count": 10}}
        cluster.start("router")
        assert "BucketsMissing" not in found(await until(observer, includes("BucketCountMismatch")))
        cluster.kill("router")
        router["options"] = {}
        cluster.start("router")
        await until(observer, is_well)


async def test_a_router_whose_user_has_lost_its_rights(launch):
    cluster = launch()
    bucket = cluster.first_bucket("s2a")
    rights = """
        for _, name in ipairs({'call', '_call'}) do
            box.schema.user[...]('storage', 'execute', 'function', 'vshard.storage.' .. name)
        end
    """
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.admin("s2a", rights, "revoke")
        assert "denied" in cluster.write(bucket)
        await until(observer, lambda snapshot: any("may not call vshard" in each.message for each in snapshot.findings))
        cluster.admin("s2a", rights, "grant")
        await until(observer, is_well)
    eventually(lambda: not cluster.write(bucket))


async def test_a_master_that_starts_without_vshard(launch):
    cluster = launch()
    bucket = cluster.first_bucket("s2a")
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.kill("s2a")
        cluster.config["instances"]["s2a"]["no_vshard"] = True
        cluster.start("s2a")
        assert cluster.write(bucket)
        snapshot = await until(observer, shows("WritesRefused"))
        assert "vshard has not been configured on it" in snapshot.findings[0].message


async def test_a_master_that_starts_on_an_empty_folder_and_so_has_lost_our_user_too(launch):
    cluster = launch()
    bucket = cluster.first_bucket("s2a")
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.kill("s2a")
        shutil.rmtree(cluster.folder / "s2a")
        cluster.start("s2a")
        eventually(lambda: "cannot be found" in cluster.write(bucket))
        snapshot = await until(observer, shows("RouterFailing", "MonitoringIncomplete"))
        assert f"we cannot read those of {cluster.uuid('s2')}" in finding(snapshot, "RouterFailing").message
        cluster.grant("s2a")
        await until(observer, includes("BucketsMissing"))


async def test_a_master_whose_disk_is_full(launch):
    cluster = launch()
    # With SIGXFSZ ignored, a limit on the size of files fails each write as a full disk does.
    limit_files = """
        local ffi = require('ffi')
        pcall(ffi.cdef, 'void *signal(int, intptr_t); int setrlimit(int, const int64_t *);')
        ffi.C.signal(25, 1)
        assert(ffi.C.setrlimit(1, ffi.new('int64_t[2]', {..., -1})) == 0)
    """
    buckets = [cluster.first_bucket(name) for name in cluster.masters]

    def while_writing(condition):
        return lambda snapshot: [cluster.write(bucket) for bucket in buckets * 10] and condition(snapshot)

    async with watching(cluster.port("router")) as observer:
        await until(observer, while_writing(is_well))
        cluster.admin("s2a", limit_files, 1)
        snapshot = await until(observer, while_writing(lambda snapshot: not snapshot.ready))
        assert finding(snapshot, "WritesRefused").subject.instance_name == "s2a"
        cluster.admin("s2a", limit_files, -1)
        observer.network.ahead += 120
        await until(observer, while_writing(lambda snapshot: snapshot.ready))
    assert cluster.lost_writes() == []


async def test_vinyl_that_cannot_dump_holds_up_writes_until_it_can(launch):
    cluster = launch(shards=("s1",), vinyl_memory=2 * 2**20)
    cluster.admin("s1a", SCHEMA.replace("'orders', {", "'events', {engine = 'vinyl', "))
    folder = cluster.folder / "s1a" / str(cluster.admin("s1a", "return box.space.events.id")[0])
    fill = """
        require('fiber').create(function()
            for id = 1, 300 do box.space.events:replace({id, 1, string.rep('x', 10000)}) end
        end)
    """
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        shutil.rmtree(folder, ignore_errors=True)
        folder.touch()
        cluster.admin("s1a", fill)
        assert "dumps to disk fail" in (await until(observer, shows("WritesRefused"))).findings[0].message
        assert cluster.admin("s1a", "return box.space.events:get(300) == nil") == [True]
        folder.unlink()
        for index in ("0", "1"):
            (folder / index).mkdir(parents=True)
        await until(observer, is_well)
    eventually(lambda: cluster.admin("s1a", "return box.space.events:get(300) ~= nil") == [True])


async def test_a_synchronous_space_without_its_quorum(launch):
    cluster = launch(shards=("s1",), members=2, replication_synchro_quorum=2, replication_synchro_timeout=0.5)
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.kill("s1b")
        await until(observer, shows("InstanceOffline"))
        cluster.start("s1b")
        await until(observer, is_well)
        cluster.admin("s1a", f"if box.info.synchro then box.ctl.promote() box.ctl.wait_rw(60) end {MAKE_SYNCHRONOUS}")
        await until(observer, is_well)
        cluster.kill("s1b")
        assert cluster.write(1, timeout=5)
        await until(observer, shows("SyncQuorumLost", "InstanceOffline"))
        cluster.start("s1b")
        await until(observer, is_well)
    eventually(lambda: not cluster.write(1))


async def test_a_broken_link_is_found_and_kept_while_a_third_member_is_down(launch):
    cluster = launch(shards=("s1",), members=3)
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.kill("s1c")
        await until(observer, shows("InstanceOffline"))
        cluster.admin("s1b", "box.space.orders:before_replace(function() error('it cannot be applied') end)")
        assert not cluster.write(1, timeout=30)
        await until(observer, shows("InstanceOffline", "ReplicationBroken"))
        cluster.kill("s1b")
        for _ in range(3):
            assert "ReplicationBroken" in found(await observer.look())


async def test_a_move_that_the_receiver_refuses_is_stuck_and_has_no_time_to_go(launch):
    cluster = launch()
    # One key on two replicasets, as a sequence on each gives.
    taken = cluster.admin("s1a", "return box.space.orders:select()")[0]
    copy_keys = "local rows, bucket = ... for _, row in ipairs(rows) do box.space.orders:insert({row[1], bucket}) end"
    cluster.admin("s2a", copy_keys, taken, cluster.first_bucket("s2a"))
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.shard("s2")["weight"] = 3
        cluster.reconfigure()

        def retried(snapshot):
            for name in cluster.masters:
                cluster.admin(name, "vshard.storage.rebalancer_wakeup()")
            return any("tried again" in each.message for each in snapshot.findings)

        snapshot = await until(observer, retried)
        assert "takes about" not in finding(snapshot, "BucketsUnbalanced").message
        for _ in range(5):
            assert "RebalanceStuck" in found(await observer.look())


async def test_rows_in_foreign_buckets_are_found_until_they_are_gone(launch):
    cluster = launch()
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.admin("s1a", "box.space.orders:insert({1, ...})", cluster.first_bucket("s2a"))
        misplaced = finding(await until(observer, shows("RowsMisplaced"), everything=True), "RowsMisplaced")
        assert (misplaced.check.severity, misplaced.subject.table) == ("critical", "orders")
        cluster.admin("s1a", "box.space.orders:delete(1)")
        await until(observer, is_well, everything=True)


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
        await until(observer, is_well)
