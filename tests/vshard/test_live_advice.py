"""Each command that we advise, typed into the console of a real vshard cluster in the state in which we print it.

The fault must end, and every write that was acknowledged must still be found.
"""

import re
import shutil
from pathlib import Path

from programs import eventually
from shardwatch.advice import Command
from shardwatch.checks import Severity
from shardwatch.systems.vshard import commands
from vshard.servers import MAKE_SYNCHRONOUS, finding, found, includes, is_well, need_tarantool, shows, until, watching


def advises(snapshot, check, command, **facts):
    return command.text(**facts) in finding(snapshot, check).fix


def test_every_command_is_run_by_a_live_test():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_live_*.py"))
    declared = {name for name, value in vars(commands).items() if isinstance(value, Command)}
    assert declared - set(re.findall(r"(?:run|follow)\([^()]*commands\.(\w+)", tests)) == {"GRANTS"}


async def test_the_bootstrap(empty_cluster):
    cluster = empty_cluster
    async with watching(cluster.port("router")) as observer:
        await until(observer, shows("TierNotBootstrapped"))
        eventually(lambda: cluster.run("router", commands.BOOTSTRAP, tier="default") == ["true"])
        await until(observer, is_well)
    cluster.write_everywhere()
    assert cluster.run("router", commands.BOOTSTRAP, tier="default")[0] == "null"
    assert cluster.lost_writes() == []


async def test_a_lost_and_a_doubled_bucket(cluster, observer):
    cluster.write_everywhere()
    lost, doubled = cluster.first_bucket("s1a"), cluster.first_bucket("s2a")
    cluster.lose("s1a", lost)
    cluster.admin("s1a", "vshard.storage.bucket_force_create(...)", doubled)
    snapshot = await until(observer, lambda snapshot: {"BucketsMissing", "BucketsDuplicated"} <= found(snapshot))
    assert f"No replicaset has bucket {lost}. The rows are still on {cluster.uuid('s1')}." in (
        finding(snapshot, "BucketsMissing").message
    )
    assert finding(snapshot, "BucketsDuplicated").facts["ids"] == str(doubled)
    assert "RowsMisplaced" not in found(snapshot)

    seen = [cluster.follow(name, commands.SHOW_BUCKET, bucket=str(lost)) for name in cluster.masters]
    assert seen == [["no bucket", {"orders": "51"}], ["no bucket", {"orders": "0"}]]
    assert cluster.follow("s1a", commands.CREATE_BUCKET, bucket=str(lost)) == ["true"]

    assert "this copy has rows" in str(cluster.run("s2a", commands.RETIRE_BUCKET, bucket=str(doubled)))
    cluster.follow("s1a", commands.RETIRE_BUCKET, bucket=str(doubled))
    await until(
        observer,
        lambda snapshot: cluster.follow("router", commands.WAKE_DISCOVERY, tier="default") or is_well(snapshot),
    )
    assert cluster.lost_writes() == []
    assert [cluster.admin(name, "return box.space.orders:len()") for name in cluster.masters] == [[7503], [7503]]


async def test_a_rebalancer_that_is_off_and_then_a_drain_that_pins_block(launch):
    cluster = launch()
    cluster.write_everywhere()
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.admin("s1a", "vshard.storage.rebalancer_disable()")
        pinned = cluster.first_bucket("s2a")
        cluster.admin("s2a", "vshard.storage.bucket_pin(...)", pinned)
        cluster.shard("s2")["weight"] = 0
        cluster.reconfigure()
        stuck = finding(await until(observer, includes("RebalanceStuck")), "RebalanceStuck")
        assert "switched off by hand on s1a" in stuck.message
        assert "rebalancer_enable" not in stuck.fix
        assert any(
            "rebalancer" in cluster.follow(name, commands.SHOW_STORAGE)[0]["services"] for name in cluster.masters
        )

        cluster.follow("s1a", commands.ENABLE_REBALANCER)
        seen = set()

        def moved_all_but(count):
            def condition(snapshot):
                seen.update(each.check.severity for each in snapshot.findings)
                cluster.write(pinned)
                for name in cluster.masters:
                    cluster.follow(name, commands.WAKE_REBALANCER)
                cluster.follow("router", commands.WAKE_DISCOVERY, tier="default")
                return snapshot.ready and snapshot.cluster.tiers[0].owned[cluster.uuid("s2")] == count

            return condition

        snapshot = await until(observer, moved_all_but(1))
        assert shows("ReplicasetZeroWeight", "DrainBlocked")(snapshot)
        assert advises(snapshot, "DrainBlocked", commands.UNPIN_BUCKETS)
        cluster.follow("s2a", commands.UNPIN_BUCKETS)
        assert shows("ReplicasetZeroWeight")(await until(observer, moved_all_but(0)))
    assert Severity.CRITICAL not in seen
    assert cluster.lost_writes() == []


async def test_two_masters_and_the_conflict_between_them(cluster, observer):
    cluster.write_everywhere()
    cluster.admin("s1b", "box.cfg{read_only = false}")
    await until(observer, shows("MultipleMasters"))
    (routed,) = cluster.follow("router", commands.SHOW_ROUTER, tier="default")
    assert routed["replicasets"][cluster.uuid("s1")]["master"]["uri"].endswith(str(cluster.port("s1a")))
    cluster.follow("s1b", commands.MAKE_READ_ONLY)
    await until(observer, is_well)

    # A row that only the replica has, as if it had been written while the link was down.
    bucket = cluster.first_bucket("s1a")
    cluster.admin("s1a", "links = box.cfg.replication box.cfg{replication = {}}")
    cluster.admin(
        "s1b", "box.cfg{read_only = false} box.space.orders:insert({1, ...}) box.cfg{read_only = true}", bucket
    )
    cluster.admin("s1a", "box.space.orders:insert({1, ...})", bucket)
    cluster.admin("s1a", "box.cfg{replication = links}")
    assert advises(await until(observer, includes("ReplicationBroken")), "ReplicationBroken", commands.SHOW_LINKS)
    eventually(lambda: "Duplicate key" in str(cluster.follow("s1a", commands.SHOW_LINKS)))

    cluster.kill("s1b")
    shutil.move(cluster.folder / "s1b", cluster.folder / "s1b.diverged")
    cluster.spawn("s1b")  # it cannot join while the conflict keeps its master an orphan
    cluster.follow("s1a", commands.RECONNECT)
    await until(observer, is_well)
    assert cluster.lost_writes() == []


async def test_a_master_that_is_read_only_or_disabled_and_a_router_that_is_disabled(launch):
    cluster = launch(router={"no_global": True, "router_name": "hot"})
    cluster.write_everywhere()
    bucket = cluster.first_bucket("s2a")
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.admin("s2a", "box.cfg{read_only = true}")
        assert advises(await until(observer, shows("ReplicasetReadOnly")), "ReplicasetReadOnly", commands.SHOW_ROLE)
        assert cluster.follow("s2a", commands.SHOW_ROLE)[:2] == ["running", "true"]
        cluster.admin("s2a", "box.cfg{read_only = false}")

        cluster.admin("s2a", "vshard.storage.disable()")
        assert advises(await until(observer, shows("WritesRefused")), "WritesRefused", commands.ENABLE_STORAGE)
        assert cluster.write(bucket)
        cluster.follow("s2a", commands.ENABLE_STORAGE)
        await until(observer, is_well)

        cluster.admin("router", "require('vshard').router.internal.routers.hot:disable()")
        snapshot = await until(observer, shows("RouterFailing"))
        assert "disabled" in cluster.write(bucket)
        assert advises(snapshot, "RouterFailing", commands.ENABLE_ROUTER, tier="hot")
        cluster.follow("router", commands.ENABLE_ROUTER, tier="hot")
        await until(observer, is_well)
    eventually(lambda: not cluster.write(bucket))
    assert cluster.lost_writes() == []


async def test_a_stale_router(launch):
    cluster = launch()
    cluster.write_everywhere()
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.admin("router", "require('vshard.consts').DISCOVERY_IDLE_INTERVAL = 3600")
        cluster.follow("router", commands.WAKE_DISCOVERY, tier="default")
        idle = "return vshard.router.info({with_services = true}).services.discovery.activity"
        eventually(lambda: cluster.admin("router", idle) == ["idling"])
        cluster.admin("s1a", "assert(vshard.storage.bucket_send(...))", cluster.first_bucket("s1a"), cluster.uuid("s2"))
        snapshot = await until(observer, includes("RouterStale"))
        assert advises(snapshot, "RouterStale", commands.WAKE_DISCOVERY, tier="default")
        cluster.follow("router", commands.WAKE_DISCOVERY, tier="default")
        await until(observer, lambda snapshot: "RouterStale" not in found(snapshot))
    assert cluster.lost_writes() == []


async def test_a_space_without_the_shard_index(launch):
    cluster = launch()
    cluster.write_everywhere()
    async with watching(cluster.port("router")) as observer:
        for name in cluster.masters:
            cluster.admin(name, "box.space.orders.index.bucket_id:drop()")
        await until(observer, shows("ShardIndexMissing"))
        for name in cluster.masters:
            cluster.follow(name, commands.CREATE_SHARD_INDEX, table="orders")
        await until(observer, is_well)
    assert cluster.lost_writes() == []


async def test_a_master_that_is_out_of_memory(launch):
    cluster = launch(shards=("s1",))
    cluster.write_everywhere()
    fill = """
        local ballast = box.schema.space.create('ballast', {temporary = true})
        ballast:create_index('pk')
        for id = 1, 100000 do
            if not pcall(ballast.insert, ballast, {id, string.rep('x', 1000)}) then return true end
        end
    """
    async with watching(cluster.port("router")) as observer:
        assert cluster.admin("s1a", fill) == [True]
        assert advises(await until(observer, includes("MemoryHigh")), "MemoryHigh", commands.RAISE_MEMORY)
        cluster.follow("s1a", commands.RAISE_MEMORY)
        await until(observer, is_well)
    cluster.admin("s1a", "box.space.ballast:insert({0, string.rep('x', 1000)})")
    assert cluster.lost_writes() == []


async def test_a_synchronous_space_whose_queue_nobody_has_claimed(launch):
    need_tarantool(2, 10)
    cluster = launch(shards=("s1",), members=2)
    cluster.write_everywhere()
    async with watching(cluster.port("router")) as observer:
        cluster.admin("s1a", MAKE_SYNCHRONOUS)
        assert "queue" in cluster.write(1)
        assert advises(await until(observer, shows("WritesRefused")), "WritesRefused", commands.CLAIM_QUEUE)
        cluster.follow("s1a", commands.CLAIM_QUEUE)
        await until(observer, is_well)
    assert not cluster.write(1, timeout=30)
    assert cluster.lost_writes() == []


async def test_a_bucket_that_a_request_holds_in_transit(launch):
    cluster = launch()
    cluster.write_everywhere()
    bucket = cluster.first_bucket("s1a")
    send = """
        local bucket, to = ...
        assert(vshard.storage.bucket_refrw(bucket))
        require('fiber').create(vshard.storage.bucket_send, bucket, to, {timeout = 600})
    """
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        cluster.admin("s1a", send, bucket, cluster.uuid("s2"))
        assert cluster.write(bucket)
        assert "BucketsUnwritable" not in found(await observer.look())
        observer.network.ahead += 31
        snapshot = await until(observer, includes("BucketsUnwritable"))
        assert advises(snapshot, "BucketsUnwritable", commands.SHOW_BUCKET_REFS, bucket=str(bucket))
        assert "'ref_rw': '1'" in str(cluster.follow("s1a", commands.SHOW_BUCKET_REFS, bucket=str(bucket)))
        cluster.admin("s1a", "assert(vshard.storage.bucket_unrefrw(...))", bucket)
        await until(observer, lambda snapshot: "BucketsUnwritable" not in found(snapshot))
    eventually(lambda: not cluster.write(bucket))
    assert cluster.lost_writes() == []
