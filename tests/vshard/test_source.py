"""Recorded clusters, edited into the faults that no recording shows."""

import copy
from importlib.resources import files

import pytest
from benchmarks.made_up_vshard import made_up_vshard
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwatch.polling.observer import play
from shardwatch.settings import TableFilter
from shardwatch.transports.recording_file import load
from vshard.scene import Scene
from vshard.servers import found

EQUAL = {"storage-1": 1, "storage-2": 1}


def unknown(snapshot):
    return {check.name for check, _ in snapshot.diagnosis.unknown}


def tier(snapshot):
    return snapshot.cluster.tiers[0]


def names(snapshot):
    return [instance.name for instance in snapshot.cluster.instances]


@pytest.mark.parametrize("recording", ["healthy", "classic-healthy", "classic-2.6-healthy"])
async def test_every_storage_is_found_from_one_replica(recording):
    snapshot = await Scene(recording, ["storage-2-b"]).look(2)
    assert sorted(names(snapshot)) == ["storage-1-a", "storage-1-b", "storage-2-a", "storage-2-b"]
    assert snapshot.ready


@pytest.mark.parametrize("recording", ["healthy", "classic-healthy"])
async def test_without_the_function_members_and_buckets_are_known_and_shares_are_not(recording):
    scene = Scene(recording)
    scene.deny("exporter_facts")
    snapshot = await scene.look(2)
    assert [instance.reachable for instance in snapshot.cluster.instances] == [True] * 5
    assert found(snapshot) == {"MonitoringIncomplete"}
    assert unknown(snapshot) >= {"BucketsUnbalanced", "DataSkew"}
    assert unknown(snapshot).isdisjoint({"BucketsMissing", "BucketsDuplicated", "BucketCountMismatch"})


async def test_our_config_gives_the_weights_and_the_spaces_own_methods_the_sizes():
    scene = Scene("healthy", weights={"storage-1": 1, "storage-2": 2})
    scene.deny("exporter_facts")
    snapshot = await scene.look()
    assert tier(snapshot).targets == {"storage-1": 1000, "storage-2": 2000}
    assert "MonitoringIncomplete" not in found(snapshot)
    customers = tier(snapshot).sizes.tables[0]
    assert (customers.rows[0], customers.data_bytes[0], customers.total_bytes[0]) == (75202, 4447522, 7691554)


async def test_a_classic_storage_alone_finds_a_hole_but_cannot_vouch_for_the_highest_ids():
    scene = Scene("classic-healthy", ["storage-1-b"])
    scene.deny("exporter_facts")
    snapshot = await scene.look(2)
    assert len(names(snapshot)) == 4
    assert "BucketsMissing" in unknown(snapshot)
    scene.hold("storage-1", (2, 1500, "active"))
    scene.hold("storage-2", (1501, 3000, "active"))
    assert tier(await scene.look()).census.lost == ("1",)


async def test_a_declarative_storage_alone_asks_for_a_router():
    scene = Scene("healthy", ["storage-1-a"], weights=EQUAL)
    scene.deny("exporter_facts")
    snapshot = await scene.look(2)
    assert [gap.reason for gap in snapshot.cluster.gaps] == ["address"]
    assert found(snapshot) == {"MonitoringIncomplete"}


@pytest.mark.parametrize("name", ["_bucket", "_vspace", "box.info", "box.slab.info", "vshard.storage.info"])
async def test_a_missing_grant_is_named_and_causes_no_other_finding(name):
    scene = Scene("healthy")
    scene.deny(name, "storage-2")
    snapshot = await scene.look(2)
    assert found(snapshot) == {"MonitoringIncomplete"}
    assert f"may not read {name} on storage-2-a" in snapshot.cluster.gaps[0].what


async def test_a_user_with_no_grants_is_told_so():
    scene = Scene("healthy")
    for name in ("box.info", "vshard.router.info", "exporter_facts"):
        scene.deny(name)
    assert "lacks the grants" in (await scene.look()).cluster.failure.detail


async def test_a_bucket_that_moves_between_two_reads_is_neither_lost_nor_doubled():
    scene = Scene("healthy")
    await scene.look()
    # Bucket 1 has left storage-1 and seems not to have arrived, and 3000 seems to be in both.
    scene.hold("storage-1", (2, 1500, "active"), (3000, 3000, "active"), (1, 1, "garbage"))

    def finish_the_moves():
        if scene.asked["_bucket"] == 2:
            scene.hold("storage-2", (1, 1, "active"), (1501, 2999, "active"))

    scene.after_request = finish_the_moves
    census = tier(await scene.look()).census
    assert (scene.asked["_bucket"], census.lost, census.doubled) == (4, (), ())


async def test_a_lost_bucket_is_found_while_others_move():
    scene = Scene("healthy")
    scene.hold("storage-1", (1, 1, "sent"), (2, 2, "readonly"), (3, 3, "garbage"), (4, 1500, "active"))
    scene.hold("storage-2", (1, 1, "receiving"), (1501, 3000, "active"))
    census = tier(await scene.look()).census
    assert (census.lost, census.doubled) == (("3",), ())


async def test_a_replica_that_has_fallen_behind_cannot_lose_or_double_a_bucket_for_its_master():
    scene = Scene("healthy")
    scene.hold("storage-2-b", (1500, 2999, "active"))
    scene.stop("storage-2-a")
    snapshot = await scene.look(2)
    assert found(snapshot) == {"InstanceUnreachable"}
    whys = {check.name: result.why for check, result in snapshot.diagnosis.unknown}
    assert whys["BucketsMissing"] == whys["BucketsDuplicated"]
    assert "master of every replicaset" in whys["BucketsMissing"]


@pytest.mark.parametrize(
    ("request_name", "change"), [("vshard.storage.info", {"is_enabled": False}), ("exporter_facts", {"disabled": True})]
)
async def test_a_master_on_which_vshard_is_disabled_takes_no_writes(request_name, change):
    scene = Scene("healthy")
    scene.replies(request_name, "storage-2-a")[0].update(change)
    if request_name == "exporter_facts":  # an older vshard refuses to tell
        scene.fail("vshard.storage.info", "storage-2-a", 32)
    assert found(await scene.look(2)) - {"MonitoringIncomplete"} == {"WritesRefused"}


@pytest.mark.parametrize(("name", "on"), [("vshard.storage.info", "storage-2-b"), ("vshard.router.info", "router-1-a")])
async def test_an_instance_whose_vshard_gives_only_errors_is_named(name, on):
    scene = Scene("healthy", ["router-1-a", "storage-1-a"])
    scene.fail(name, on, 33)
    snapshot = await scene.look(2)
    assert found(snapshot) == {"MonitoringIncomplete"}
    assert f"{name} on {on}" in snapshot.cluster.gaps[0].what


async def test_a_bucket_held_in_sent_is_a_stuck_rebalance():
    scene = Scene("healthy")
    scene.hold("storage-1", (1, 1500, "active"), (1501, 1501, "sent"))
    assert found(await scene.look(3)) == set()
    assert found(await scene.look(2)) == {"RebalanceStuck"}


async def test_a_replica_with_other_buckets_in_the_same_number():
    scene = Scene("healthy")
    scene.hold("storage-1-b", (2, 1501, "active"))
    assert found(await scene.look(2)) == {"BucketReplicasDisagree"}


@pytest.mark.parametrize(("count", "function"), [(2000, True), (4000, True), (2000, False)])
async def test_a_router_with_another_bucket_count_is_no_lost_bucket(count, function):
    scene = Scene("healthy", weights=EQUAL)
    scene.rows("vshard.router.bucket_count")[0][0] = count
    scene.replies("vshard.router.info")[0]["bucket"]["unknown"] = "???"
    if not function:
        scene.deny("exporter_facts")
    assert found(await scene.look(2)) == {"BucketCountMismatch"}


async def test_a_count_that_was_lowered_everywhere_after_the_bootstrap():
    scene = Scene("healthy")
    scene.rows("vshard.router.bucket_count")[0][0] = 2000
    for facts in scene.replies("exporter_facts"):
        facts["bucket_count"] = 2000
    assert found(await scene.look(2)) == {"BucketCountMismatch"}


async def test_a_locked_replicaset_keeps_its_buckets_whatever_its_weight():
    scene = Scene("healthy")
    scene.configure("storage-1", weight=5, lock=True)
    assert found(await scene.look(2)) == set()

    scene = Scene("healthy", weights={"storage-1": 5, "storage-2": 1})
    scene.deny("exporter_facts")
    scene.replies("vshard.storage.info", "storage-1-a")[0]["bucket"]["lock"] = True
    assert found(await scene.look(2)) == set()


async def test_pinned_buckets_are_a_floor():
    scene = Scene("healthy")
    scene.configure("storage-2", weight=9)
    scene.hold("storage-1", (1, 1000, "pinned"), (1001, 1500, "active"))
    assert tier(await scene.look()).targets == {"storage-1": 1000, "storage-2": 2000}


async def test_which_spaces_are_sharded_and_which_only_look_it():
    scene = Scene("healthy", tables=TableFilter(exclude=("left_*",)))
    field, index = [{"name": "bucket_id"}], ["bucket_id", "tree", {}]
    for rows in scene.rows("_vspace"):
        rows += [
            [600, 1, "no_index", "memtx", 0, {}, field],
            [601, 1, "text_index", "memtx", 0, [], field],
            [602, 1, "no_format", "memtx", 0, {}, []],
            [603, 1, "scratch", "memtx", 0, {"temporary": True}, field],
            [604, 1, "plain", "memtx", 0, {}, []],
            [605, 1, "keyed", "memtx", 0, {}, []],
            [606, 1, "left_out", "memtx", 0, {}, field],
        ]
    for rows in scene.rows("_vindex"):
        rows += [[601, 1, *index, [[0, "string"]]], [602, 1, *index, [{"field": 0, "type": "integer"}]]]
    for rows in scene.rows("_vindex", "storage-2"):
        rows[:] = [row for row in rows if row[:2] != [514, 1]]
    for rows in scene.rows("_ddl_sharding_key"):
        rows.append(["keyed", ["id"]])
    snapshot = await scene.look()
    assert {f.subject.table for f in snapshot.findings if f.check.name == "ShardIndexMissing"} == {
        "no_index",
        "text_index",
        "keyed",
        "events",
    }
    assert {table.name for table in tier(snapshot).tables if table.has_shard_index} == {"customers", "no_format"}


async def test_memtx_is_judged_for_skew_and_vinyl_is_not():
    for space, expected in (("events", set()), ("customers", {"DataSkew", "TableSkew"})):
        scene = Scene("healthy")
        for facts in scene.replies("exporter_facts", "storage-2"):
            facts["spaces"][space].update(len=10**6, bsize=10**8)
        assert found(await scene.look()) == expected


async def test_the_topology_outlives_the_only_address_and_a_replicaset():
    scene = Scene("classic-healthy")
    scene.deny("exporter_facts")
    before = names(await scene.look())
    scene.stop("router-1-a", "storage-2-a", "storage-2-b")
    snapshot = await scene.look(2)
    assert names(snapshot) == before
    assert [instance.reachable for instance in snapshot.cluster.instances].count(True) == 2
    assert "BucketsMissing" in unknown(snapshot)

    scene.stop("storage-1-a", "storage-1-b")
    snapshot = await scene.look()
    assert (snapshot.cluster.failure.reason, names(snapshot)) == ("no_answer", before)
    scene.become("classic-healthy")
    assert (await scene.look(2)).ready


async def test_a_replicaset_joins_and_leaves_with_the_config():
    scene = Scene("healthy")
    await scene.look()
    scene.become("rebalanced")
    assert tier(await scene.look()).owned == {"storage-1": 1000, "storage-2": 1000, "storage-3": 1000}
    left_running = [server for server in scene.frame.servers if server.name.startswith("storage-3")]
    scene.become("healthy")
    scene.frame.servers += left_running
    snapshot = await scene.look(3)
    assert (len(names(snapshot)), snapshot.ready) == (5, True)


async def test_a_router_that_has_not_heard_of_a_replicaset_fails_and_no_bucket_is_lost():
    scene = Scene("rebalanced")
    del scene.replies("vshard.router.info")[0]["replicasets"]["storage-3"]
    del scene.replies("exporter_facts", "router")[0]["replicasets"]["storage-3"]
    snapshot = await scene.look(2)
    assert found(snapshot) - {"ConfigDrift"} == {"RouterFailing"}
    assert "router-1-a fails requests: its config lacks storage-3" in snapshot.findings[0].message


async def test_a_storage_that_only_we_cannot_reach_is_no_outage_and_an_address_map_mends_it():
    for address_map, expected in (({}, {"InstanceUnreachable"}), ({"127.0.0.1:33621": "127.0.0.1:1"}, set())):
        scene = Scene("healthy", address_map=address_map)
        scene.servers["storage-2-a"].address = "127.0.0.1:1"
        assert found(await scene.look(2)) == expected


@pytest.mark.parametrize("master", [{"status": "missing"}, {"status": "unreachable", "name": "storage-2-a"}])
async def test_a_router_that_cannot_reach_a_live_master_is_failing(master):
    scene = Scene("healthy")
    scene.replies("vshard.router.info")[0]["replicasets"]["storage-2"]["master"] = master
    snapshot = await scene.look(2)
    assert (found(snapshot), snapshot.ready) == ({"RouterFailing"}, False)
    assert "router-1-a fails requests: it cannot reach the master of storage-2" in snapshot.waiting_for[0]


async def test_an_instance_under_two_addresses_is_one_instance():
    scene = Scene("healthy", ["router-1-a", "localhost:33600", "localhost:33611"])
    for name, port in (("router-1-a", 33600), ("storage-1-a", 33611)):
        alias = copy.copy(scene.servers[name])
        alias.address = f"localhost:{port}"
        scene.frame.servers.append(alias)
    snapshot = await scene.look(2)
    assert (len(names(snapshot)), snapshot.ready) == (5, True)


async def test_a_router_that_has_just_started_is_not_stale_until_it_has_had_time():
    scene = Scene("healthy")
    scene.replies("vshard.router.info")[0]["replicasets"]["storage-1"]["bucket"] = []
    snapshot = await scene.look(2)
    assert (found(snapshot), snapshot.ready) == (set(), False)
    scene.replies("box.info", "router")[0]["uptime"] = 600
    assert found(await scene.look()) == {"RouterStale"}


async def test_lag_counts_only_with_changes_left_to_apply():
    scene = Scene("healthy")
    (replica,) = scene.replies("box.info", "storage-1-b")
    replica["replication"]["1"]["upstream"]["lag"] = 30
    assert found(await scene.look()) == set()
    replica["vclock"]["1"] -= 500
    assert found(await scene.look()) == {"ReplicationLag"}


async def test_a_term_left_over_from_elections_needs_no_leader():
    scene = Scene("healthy")
    for info in scene.replies("box.info"):
        info["election"]["term"] = 7
    assert (await scene.look(2)).ready


async def test_heavy_reads_wait_for_their_interval_or_a_change():
    scene = Scene("healthy")
    sizes = tier(await scene.look()).sizes
    assert tier(await scene.look(11)).sizes is sizes
    assert scene.asked.keys().isdisjoint({"sizes", "config", "_bucket", "_vspace"})
    sizes, before = tier(await scene.look()).sizes, sizes
    assert (sizes is before, scene.asked["_bucket"], scene.asked["_vspace"]) == (False, 4, 0)

    scene.hold("storage-1", (2, 1500, "active"))
    assert "BucketsMissing" in found(await scene.look())
    scene.replies("box.info", "storage-2-a")[0]["pid"] += 1
    assert tier(await scene.look(2)).sizes is not sizes


async def test_a_poll_that_learns_nothing_new_asks_each_instance_once():
    scene = Scene(made_up_vshard(replicasets=20, spaces=3))
    await scene.look()
    assert scene.asked == {
        "state": 41,
        "config _static_router": 1,
        "schema digest": 20,
        "schema": 1,
        "_bucket": 40,
        "sizes": 20,
    }
    snapshot = await scene.look()
    assert (scene.asked, snapshot.ready, snapshot.diagnosis.unknown) == ({"state": 41}, True, ())
    assert tier(snapshot).sizes.tables[0].rows == (15_000,) * 20


async def test_in_a_wide_cluster_with_stock_calls_few_instances_are_asked_to_list_it():
    scene = Scene(made_up_vshard(replicasets=40, spaces=3))
    for server in scene.on():
        (state,) = server.replies.pop("state")
        (config,) = server.replies.get("config") or server.replies["config _static_router"]
        old = {"box.info": state["info"], "box.slab.info": state["slab"], "exporter_facts": config}
        if "storage" in state:
            neighbours = {name: {"master": "auto"} for name in config["replicasets"]}
            old["vshard.storage.info"] = {"replicasets": neighbours, "bucket": state["storage"]["bucket"]}
            (definitions,) = server.replies["schema"]
            server.replies |= {"_vspace": definitions["spaces"], "_vindex": definitions["indexes"]}
        else:
            old["vshard.router.info"] = {"replicasets": state["routers"]["_static_router"]["replicasets"]}
            old["vshard.router.bucket_count"] = 3000
        server.replies |= {name: [value] for name, value in old.items()}
    snapshot = await scene.look(2)
    assert (len(names(snapshot)), snapshot.ready, scene.asked["vshard.storage.info"]) == (81, True, 4)
    lost, _ = scene.rows("_bucket", "storage-20-1")[0].pop()
    assert tier(await scene.look()).census.lost == (str(lost),)


def places(value):
    """Every (container, key) within a reply."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=150, derandomize=True)
@given(st.sampled_from(["classic-2.6-healthy", "election-leader-changed", None]), st.randoms(use_true_random=True))
async def test_no_garbled_reply_breaks_a_poll(recording, chance):
    scene = Scene(recording, chance.choice([(), ["storage-1-a"]])) if recording else Scene(made_up_vshard(buckets=10))
    replies = [reply for server in scene.on() for reply in server.replies.values() if isinstance(reply, list)]
    cells = [place for reply in replies for place in places(reply)]
    for container, key in chance.sample(cells, chance.choice([1, 5, 40])):
        container[key] = chance.choice([None, "NaN", "", -1, 0, 2**64, 1e308, True, [], {}, [[]], {"": {}}])
    snapshot = await scene.look(2)
    assert len(set(names(snapshot))) == len(names(snapshot))
    assert all(finding.message for finding in snapshot.findings)


async def test_the_demo_plays_through_its_fault():
    recording = load(files("shardwatch") / "demos/vshard-bucket-lost.json.gz")
    seen = [found(await play(recording, recording.viewpoint.settings(), frame)) for frame in (1, 2, 3, 6)]
    assert seen == [set(), {"BucketsMissing"}, {"BucketsMissing", "BucketsDuplicated"}, set()]
