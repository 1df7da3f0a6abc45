"""Made-up clusters with our current function: groups, names, routers, and replicasets that differ."""

import json

import msgspec
import pytest
from benchmarks.made_up_vshard import made_up_vshard

from shardwatch.addresses import parse_endpoint
from shardwatch.model import Sizes, Table, TableSizes
from shardwatch.transports.recording import Server
from vshard.scene import Scene
from vshard.servers import finding, found


def another_cluster(prefix):
    """The servers of a cluster of the same shape, at other ports. Its names begin with the prefix."""
    text = msgspec.json.encode(made_up_vshard().frames[0].servers).decode()
    text = text.replace("127.0.0.1", "127.0.0.2").replace("config-1", "config-2").replace('"uuid":"', '"uuid":"other-')
    return msgspec.json.decode(
        text.replace("storage-", f"{prefix}-").replace("router-", f"{prefix}-router-"), type=list[Server]
    )


def owned(snapshot):
    return {tier.name: tier.owned for tier in snapshot.cluster.tiers}


def router(scene, name="router-1"):
    return scene.replies("state", name)[0]["routers"]["_static_router"]


def change_config(scene, on, change):
    """Gives the instances a config of their own, with a digest of its own."""
    for server in scene.on(on):
        (state,) = server.replies["state"]
        (config,) = server.replies.get("config") or server.replies["config _static_router"]
        change(config["replicasets"])
        config["digest"] = (state.get("storage") or state["routers"]["_static_router"])["config"] = json.dumps(config)


def change_schema(scene, on, change):
    for server in scene.on(on):
        (definitions,) = server.replies["schema"]
        change(definitions)
        definitions["digest"] = server.replies["schema digest"][0]["digest"] = json.dumps(definitions)
        server.replies["state"][0]["schema_version"] += 1


async def test_configs_that_share_no_replicaset_are_two_tiers_and_no_bucket_is_doubled():
    scene = Scene(made_up_vshard())
    scene.frame.servers += another_cluster("cold")
    scene.restart(["storage-1-1", "cold-2-2"])
    snapshot = await scene.look(2)
    expected = {"default": {"cold-1": 1500, "cold-2": 1500}, "default-2": {"storage-1": 1500, "storage-2": 1500}}
    assert (owned(snapshot), snapshot.findings, snapshot.ready) == (expected, [], True)

    scene.stop("cold-1-1", "cold-1-2", "cold-2-1", "cold-2-2")
    scene.restart()
    snapshot = await scene.look(2)
    offline = {each.subject[:2] for each in snapshot.findings if each.check.name == "ReplicasetOffline"}
    assert offline == {("default", "cold-1"), ("default", "cold-2")}


async def test_a_router_with_a_replicaset_of_another_group_does_not_join_the_two():
    scene = Scene(made_up_vshard())
    scene.frame.servers += another_cluster("cold")
    router(scene)["replicasets"]["cold-1"] = router(scene, "cold-router-1")["replicasets"]["cold-1"]
    scene.restart(["router-1", "storage-1-1", "cold-1-1"])
    snapshot = await scene.look(2)
    assert (len(snapshot.cluster.tiers), "BucketsDuplicated" in found(snapshot)) == (2, False)


async def test_an_instance_of_another_cluster_with_the_same_names_is_left_out_and_named():
    scene = Scene(made_up_vshard(), ["storage-1-1", "127.0.0.2:10002"])
    scene.frame.servers += another_cluster("storage")
    for server in scene.frame.servers[-2:]:
        server.replies["_bucket"] = [[1, "active"]]
    snapshot = await scene.look(2)
    assert found(snapshot) == {"MonitoringIncomplete"}
    assert "another cluster" in snapshot.findings[0].message


async def test_a_new_cluster_at_an_old_address_starts_clean_although_the_old_one_still_runs():
    scene = Scene(made_up_vshard())
    await scene.look()
    new = another_cluster("new")
    new[0].address = scene.frame.servers.pop(0).address
    scene.frame.servers += new
    for _ in range(2):
        snapshot = await scene.look(2)
        assert (owned(snapshot), snapshot.findings) == ({"default": {"new-1": 1500, "new-2": 1500}}, [])
        scene.restart()


async def test_members_and_their_names_outlive_a_restart_with_the_only_address_down():
    scene = Scene("classic-healthy")
    before = await scene.look()
    scene.stop("router-1-a")
    scene.restart()
    after = await scene.look(2)
    assert [each.subject for each in after.cluster.instances] == [each.subject for each in before.cluster.instances]
    assert found(after) == {"AllRoutersDown", "InstanceUnreachable"}
    assert after.cluster.identity == before.cluster.identity != frozenset()


async def test_our_config_names_a_classic_replicaset_by_any_member_also_while_that_one_is_down():
    address = Scene("classic-healthy").servers["storage-2-b"].address
    scene = Scene("classic-healthy", replicasets={parse_endpoint(address): "second"})
    scene.stop("storage-2-b")
    (tier,) = (await scene.look()).cluster.tiers
    (named,) = (each for each in tier.storages if each.name == "second")
    assert ([member.name for member in named.members], len(named.uuid)) == (["storage-2-a", "storage-2-b"], 36)
    assert tier.owned["second"] == 1500


async def test_silent_routers_are_down_only_once_nobody_calls_the_storages():
    scene = Scene(made_up_vshard(routers=2))
    await scene.look()
    scene.stop("router-1", "router-2", how="silence")
    assert found(await scene.look(5)) == {"InstanceUnreachable"}
    for state in scene.replies("state", "storage"):
        state["calls"]["quiet_seconds"] = 20
    assert found(await scene.look()) == {"InstanceUnreachable", "AllRoutersDown"}
    scene.start("router-2")
    assert found(await scene.look()) == {"InstanceUnreachable"}


@pytest.mark.parametrize(
    ("how", "seen_before", "is_outage"),
    [("port_closed", False, True), ("silence", True, True), ("silence", False, False), ("own_trouble", True, False)],
)
async def test_with_no_router_our_own_word_makes_an_outage_unless_it_may_be_our_network(how, seen_before, is_outage):
    scene = Scene(made_up_vshard(routers=0))
    if seen_before:
        await scene.look()
    scene.stop("storage-2-1", "storage-2-2", how=how)
    assert ("ReplicasetOffline" in found(await scene.look(2))) == is_outage


async def test_an_address_that_is_neither_router_nor_storage_is_named():
    scene = Scene(made_up_vshard(), ["router-1", "storage-1-1"])
    del scene.replies("state", "router-1")[0]["routers"]
    (only,) = (await scene.look(2)).findings
    assert "vshard is not configured on router-1" in only.message


async def test_a_disabled_router_of_an_older_vshard_refuses_even_to_describe_itself():
    scene = Scene("classic-healthy")
    for name in ("vshard.router.info", "vshard.router.bucket_count"):
        scene.fail(name, "router", 32)
    snapshot = await scene.look(2)
    assert found(snapshot) == {"RouterFailing"}
    assert "disabled" in snapshot.findings[0].message


@pytest.mark.parametrize("mode", ["on", "off", "once", "off, by stock calls"])
async def test_only_a_router_that_is_meant_to_discover_can_be_stale(mode):
    scene = Scene("healthy" if "stock" in mode else made_up_vshard())
    info = scene.replies("vshard.router.info")[0] if "stock" in mode else router(scene)
    info |= {"services": []} if "stock" in mode else {"discovery_mode": mode}
    info["replicasets"]["storage-1"]["bucket"] = []
    for each in scene.replies("box.info", "router"):
        each["uptime"] = 600
    snapshot = await scene.look(2)
    assert (found(snapshot), snapshot.ready) == (({"RouterStale"}, False) if mode == "on" else (set(), True))


async def test_a_stale_router_that_goes_silent_stays_stale():
    scene = Scene(made_up_vshard(routers=2))
    router(scene)["replicasets"]["storage-1"]["bucket"] = []
    await scene.look(2)
    scene.stop("router-1", how="silence")
    assert found(await scene.look(2)) == {"RouterStale", "InstanceUnreachable"}


async def test_a_router_that_finds_masters_by_itself_is_not_blamed_for_a_former_one():
    scene = Scene(made_up_vshard())
    router(scene)["replicasets"]["storage-1"]["master"]["name"] = "storage-1-2"
    assert found(await scene.look(2)) == set()


async def test_a_router_that_cannot_reach_a_master_stays_failing_when_that_master_dies():
    scene = Scene(made_up_vshard())
    router(scene)["replicasets"]["storage-1"]["master"]["status"] = "unreachable"
    assert found(await scene.look()) == {"RouterFailing"}
    scene.stop("storage-1-1")
    assert found(await scene.look()) >= {"RouterFailing", "ReplicasetReadOnly"}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"status": "check_warnings", "alerts": [{"type": "warn", "message": "a secret"}]}, "reports warnings"),
        ({"status": "check_errors", "alerts": [{"type": "error"}]}, "reports errors"),
    ],
)
async def test_alerts_of_a_declarative_config(config, words):
    scene = Scene("healthy")
    scene.replies("box.info", "storage-1-b")[0]["config"].update(config)
    (only,) = (await scene.look(2)).findings
    assert (only.check.name, only.subject.instance_name) == ("ConfigNotApplied", "storage-1-b")
    assert words in only.message
    assert "secret" not in only.message


SCHEMA_CHANGES = {
    "lacks table space_2": lambda schema: schema["spaces"].pop(),
    "index other of space_1": lambda schema: schema["indexes"].append([513, 2, "other", "tree", {}, [[0, "unsigned"]]]),
    "field id of space_1 as string": lambda schema: schema["spaces"][1][6][0].update(type="string"),
    "at position 2": lambda schema: schema["spaces"][1][6].reverse(),
    "index pk of space_1 as tree": lambda schema: schema["indexes"][0][4].update(unique=False),
    "sharding key of space_1": lambda schema: schema["keys"].append(["space_1", ["id"]]),
    "as synchronous": lambda schema: schema["spaces"][1][5].update(is_sync=True),
}


@pytest.mark.parametrize("words", SCHEMA_CHANGES)
async def test_the_replicaset_whose_schema_differs_is_named_with_the_difference(words):
    scene = Scene(made_up_vshard(replicasets=3))
    await scene.look()
    change_schema(scene, "storage-2", SCHEMA_CHANGES[words])
    await scene.look()
    assert scene.asked["schema"] == 1
    drift = finding(await scene.look(), "SchemaDrift")
    assert (drift.facts["odd"], words in drift.message) == ("storage-2", True), drift.message
    assert (drift.check.severity == "critical") == ("lacks" in words)


async def test_a_space_of_one_replicasets_own_is_no_drift_and_is_among_its_holdings():
    scene = Scene(made_up_vshard())
    change_schema(scene, "storage-2", lambda schema: schema["spaces"].append([600, 1, "queue", "memtx", 0, {}, []]))
    for sizes in scene.replies("sizes", "storage-2"):
        sizes["names"] += "\nqueue"
        for column in ("rows", "data_bytes", "total_bytes"):
            sizes[column].append(5)
    snapshot = await scene.look(2)
    assert found(snapshot) == set()
    assert [each.holdings.data for each in snapshot.cluster.tiers[0].storages] == [(), ("the space queue",)]


CONFIG_CHANGES = {
    "the weight of storage-1 as 2": ("storage-2-2", lambda config: config["storage-1"].update(weight=2)),
    "lacks member storage-1-2": ("router-1", lambda config: config["storage-1"]["members"].pop("storage-1-2")),
    "lacks replicaset storage-1": ("storage-2-2", lambda config: config.pop("storage-1")),
    "": ("router-1", lambda config: config["storage-1"].update(weight=2)),
}


@pytest.mark.parametrize("words", CONFIG_CHANGES)
async def test_the_instance_whose_config_differs_is_named_unless_it_does_not_matter(words):
    scene = Scene(made_up_vshard())
    await scene.look()
    name, change = CONFIG_CHANGES[words]
    change_config(scene, name, change)
    drifts = [(each.facts["odd"], words in each.message) for each in (await scene.look(2)).findings]
    assert drifts == ([(name, True)] if words else [])


@pytest.mark.parametrize(
    ("field", "name", "check"), [("versions", "vshard", "VersionDrift"), ("settings", "wal_mode", "SettingsDrift")]
)
async def test_a_version_or_a_setting_that_differs(field, name, check):
    scene = Scene(made_up_vshard())
    scene.replies("state", "router")[0]["versions"]["crud"] = "1.7.5"
    assert found(await scene.look(2)) == set()
    scene.replies("state", "storage-2-2")[0][field][name] = "other"
    (only,) = (await scene.look()).findings
    assert (only.check.name, only.facts["odd"]) == (check, "storage-2-2")


@pytest.mark.parametrize(
    ("lock", "other_weight", "reason"), [(True, 1, "locked"), (False, 0, "nowhere"), (False, 1, None)]
)
async def test_a_drain_that_cannot_finish_says_why(lock, other_weight, reason):
    def drain(config):
        config["storage-1"] |= {"weight": 0, "lock": lock}
        config["storage-2"]["weight"] = other_weight

    scene = Scene(made_up_vshard())
    change_config(scene, "", drain)
    blocked = [each for each in (await scene.look()).findings if each.check.name == "DrainBlocked"]
    assert {each.facts["reason"] for each in blocked} == ({reason} if reason else set())


async def test_a_stall_is_not_judged_at_once_is_remembered_and_ends_when_a_bucket_arrives():
    scene = Scene(made_up_vshard())
    scene.hold("storage-1", (1, 2000, "active"))
    scene.hold("storage-2", (2001, 3000, "active"))
    assert "RebalanceStuck" not in found(await scene.look(3))
    scene.frame.at += 60
    scene.restart()
    assert "RebalanceStuck" in found(await scene.look())
    scene.hold("storage-1", (1, 1999, "active"), (2000, 2000, "sending"))
    assert "RebalanceStuck" in found(await scene.look())
    scene.hold("storage-1", (1, 1999, "active"))
    scene.hold("storage-2", (2000, 3000, "active"))
    assert "RebalanceStuck" not in found(await scene.look())


async def test_a_rebalancer_that_the_config_turns_off_is_not_to_be_enabled():
    scene = Scene(made_up_vshard())
    scene.hold("storage-1", (1, 2000, "active"))
    scene.hold("storage-2", (2001, 3000, "active"))
    scene.replies("state", "storage-1-1")[0]["storage"]["services"] = []
    stuck = finding(await scene.look(2), "RebalanceStuck")
    assert "the config lets no storage run it" in stuck.message
    assert "rebalancer_enable" not in stuck.fix


async def test_buckets_that_keep_moving_are_not_stuck_and_one_that_stays_is_also_after_a_restart():
    scene = Scene(made_up_vshard())
    for moving in range(1500, 1488, -1):
        scene.hold("storage-1", (1, moving - 1, "active"), (moving, moving, "sending"))
        scene.hold("storage-2", (moving, moving, "receiving"), (moving + 1, 3000, "active"))
        assert found(await scene.look()).isdisjoint({"BucketsUnwritable", "RebalanceStuck"})
    assert "Bucket 1489 of tier default" in finding(await scene.look(7), "BucketsUnwritable").message
    scene.restart()
    assert "BucketsUnwritable" in found(await scene.look(2))


async def test_a_space_that_was_not_probed_is_unknown_and_not_clean():
    scene = Scene(made_up_vshard())
    scene.replies("sizes", "storage-1-1")[0].update(
        {"unprobed": "space_1\nother", "foreign": {"space_2": [[7, 3], [9, 1]]}}
    )
    snapshot = await scene.look()
    assert [each.misplaced for each in snapshot.cluster.tiers[0].sizes.tables] == [(None, 0), (4, 0)]
    assert finding(snapshot, "RowsMisplaced").subject.table == "space_2"


def test_a_total_over_no_known_table_is_unknown_and_not_zero():
    vinyl = TableSizes(Table("events", "vinyl"), rows=(None, None), data_bytes=(0, 5), total_bytes=(None, 9))
    sizes = Sizes(0, ("one", "two"), (1, 1), (vinyl,))
    assert sizes.totals == {"one": (None, 0, None), "two": (None, 5, 9)}
