"""The real Cartridge, crud and ddl, with two vshard groups. Skipped unless they are on LUA_PATH."""

import json
from pathlib import Path

import pytest

from programs import eventually, free_port
from shardwatch.memory import Notes
from shardwatch.systems.vshard import commands
from vshard.servers import GRANTED, USER, Servers, finding, found, includes, is_well, need, shows, until, watching

LAYOUT = {
    "front": {"roles": ["crud-router"], "members": ["router-1"]},
    "hot-1": {"roles": ["crud-storage"], "vshard_group": "hot", "weight": 1, "members": ["hot-1-a", "hot-1-b"]},
    "hot-2": {"roles": ["crud-storage", "picky"], "vshard_group": "hot", "weight": 1, "members": ["hot-2-a"]},
    "cold-1": {"roles": ["crud-storage"], "vshard_group": "cold", "weight": 1, "members": ["cold-1-a"]},
}
FIELDS = [{"name": name, "type": "unsigned", "is_nullable": False} for name in ("id", "bucket_id", "customer")]
INDEXES = [
    {
        "name": name,
        "type": "TREE",
        "unique": unique,
        "parts": [{"path": name, "type": "unsigned", "is_nullable": False}],
    }
    for name, unique in (("id", True), ("bucket_id", False))
]
ORDERS = {"engine": "memtx", "is_local": False, "temporary": False, "format": FIELDS, "indexes": INDEXES}
CRUD = """
    local operation, group, argument = ...
    local result, err = crud[operation]('orders', argument, {vshard_router = group})
    return result and #result.rows or tostring(err)
"""


class Cartridge(Servers):
    configured = "return require('cartridge.confapplier').get_state() ~= ''"
    admin_password = "test-cookie"

    def __init__(self, folder):
        super().__init__(folder)
        names = [name for replicaset in LAYOUT.values() for name in replicaset["members"]]
        self.config = {"instances": {name: {"port": free_port()} for name in names}}

    def arguments(self, name):
        script = Path(__file__).with_name("cartridge_init.lua")
        return [script, "--advertise-uri", self.uri(name), "--alias", name, "--workdir", "."]

    def uri(self, name):
        return f"127.0.0.1:{self.port(name)}"

    def on_router(self, code, *args):
        return self.admin("router-1", f"local cartridge = require('cartridge') {code}", *args)

    def launch(self):
        names = list(self.config["instances"])
        self.start(*names)
        for name in names:
            eventually(lambda name=name: self.on_router("return cartridge.admin_probe_server(...)", self.uri(name))[0])
        replicasets = []
        for alias, settings in LAYOUT.items():
            servers = [{"uri": self.uri(name)} for name in settings["members"]]
            replicasets.append({**settings, "alias": alias, "join_servers": servers})
            del replicasets[-1]["members"]
        edit = "require('fiber').create(cartridge.admin_edit_topology, require('json').decode(...))"
        self.on_router(edit, json.dumps({"replicasets": replicasets}))
        self.configured = "return require('cartridge.confapplier').get_state() == 'RolesConfigured'"
        for name in names:
            eventually(lambda name=name: self._runs(name))
        for settings in LAYOUT.values():
            self.grant(settings["members"][0])
        eventually(lambda: self.admin("hot-1-b", GRANTED, USER) == [True])

    def edit(self, replicaset, **changes):
        code = "return select(2, cartridge.admin_edit_topology(require('json').decode(...))) or true"
        return self.on_router(code, json.dumps({"replicasets": [{"uuid": replicaset, **changes}]}))

    def crud(self, operation, group, argument):
        """The number of rows, or the error."""
        return self.admin("router-1", CRUD, operation, group, argument)[0]


@pytest.fixture(scope="module")
def cartridge(tmp_path_factory):
    for module in ("cartridge", "crud", "ddl"):
        need(module, f"{module} is not installed: put it on LUA_PATH, by an absolute path")
    with Cartridge(tmp_path_factory.mktemp("cartridge")) as cluster:
        cluster.launch()
        eventually(lambda: cluster.run("router-1", commands.BOOTSTRAP_CARTRIDGE) == ["true"])
        schema = json.dumps({"spaces": {"orders": {**ORDERS, "sharding_key": ["id"]}}})
        eventually(lambda: cluster.on_router("return cartridge.set_schema(...) ~= nil", schema) == [True])
        for group in ("hot", "cold"):
            for key in range(20):
                eventually(lambda group=group, key=key: cluster.crud("replace", group, [key, None, 1]) == 1)
        yield cluster
        eventually(lambda: all(cluster.crud("get", group, key) == 1 for group in ("hot", "cold") for key in range(20)))


@pytest.fixture
async def observer(cartridge):
    async with watching(cartridge.port("router-1")) as observer:
        await until(observer, is_well)
        yield observer


@pytest.mark.parametrize("seed", ["router-1", "hot-1-b"])
async def test_any_instance_leads_to_every_group_and_router_by_their_names(cartridge, seed):
    async with watching(cartridge.port(seed)) as observer:
        cluster = (await until(observer, is_well)).cluster
    assert {tier.name: tier.owned for tier in cluster.tiers} == {
        "hot": {"hot-1": 10, "hot-2": 10},
        "cold": {"cold-1": 30},
    }
    assert {each.name: [member.name for member in each.members] for each in cluster.replicasets} == {
        alias: settings["members"] for alias, settings in LAYOUT.items()
    }
    for tier in cluster.tiers:
        assert [routes.router for routes in tier.routes] == ["router-1"]
        assert [(each.table.name, sum(each.rows)) for each in tier.sizes.tables] == [("orders", 20)]


async def test_a_sharding_key_or_function_that_differs_on_one_replicaset(cartridge, observer):
    for change, undo, what in (
        ("key:replace({'orders', {'customer'}})", "key:replace({'orders', {'id'}})", "sharding key of orders"),
        ("func:replace({'orders', 'vshard.router.bucket_id_mpcrc32'})", "func:delete('orders')", "sharding function"),
    ):
        cartridge.admin("hot-2-a", f"box.space._ddl_sharding_{change}")
        await until(observer, shows("SchemaDrift"), everything=True)
        drift = finding(await observer.look(), "SchemaDrift")
        assert (what in drift.message, drift.subject.tier, drift.check.severity) == (True, "hot", "critical")
        fails = any(cartridge.crud("get", "hot", key) != 1 for key in range(20))
        cartridge.admin("hot-2-a", f"box.space._ddl_sharding_{undo}")
        assert fails
        await until(observer, is_well, everything=True)


async def test_a_switchover_and_a_replicaset_that_is_all_writable_are_no_fault(cartridge, observer):
    (replicaset,) = cartridge.admin("hot-1-a", "return box.info.cluster.uuid")
    first, second = (cartridge.admin(name, "return box.info.uuid")[0] for name in ("hot-1-a", "hot-1-b"))
    for changes, master in (
        ({"failover_priority": [second], "all_rw": True}, "hot-1-b"),
        ({"failover_priority": [first], "all_rw": False}, "hot-1-a"),
    ):
        assert cartridge.edit(replicaset, **changes) == [True]
        snapshot = await until(observer, is_well)
        assert next(each.master for each in snapshot.cluster.replicasets if each.name == "hot-1") == master


async def test_a_replicaset_that_stores_buckets_without_the_crud_role(cartridge, observer):
    (replicaset,) = cartridge.admin("hot-2-a", "return box.info.cluster.uuid")
    assert cartridge.edit(replicaset, roles=["vshard-storage", "picky"]) == [True]
    assert any(cartridge.crud("replace", "hot", [key, None, 1]) != 1 for key in range(20))
    assert (
        "crud has not been started" in finding(await until(observer, shows("WritesRefused")), "WritesRefused").message
    )
    assert cartridge.edit(replicaset, roles=LAYOUT["hot-2"]["roles"]) == [True]
    await until(observer, is_well)


async def test_an_instance_that_refuses_a_config(cartridge, observer):
    apply = "return cartridge.config_patch_clusterwide({['note.txt'] = ...}) ~= nil"
    cartridge.admin("hot-2-a", "rawset(_G, 'refuse_config', true)")
    cartridge.on_router(apply, "first")
    snapshot = await until(observer, includes("ConfigNotApplied"))
    assert finding(snapshot, "ConfigNotApplied").subject.instance_name == "hot-2-a"
    assert "this role refuses the config" in str(cartridge.run("hot-2-a", commands.SHOW_CARTRIDGE_STATE))
    cartridge.admin("hot-2-a", "rawset(_G, 'refuse_config', nil)")
    assert cartridge.on_router(apply, "second") == [True]
    await until(observer, is_well)


async def test_a_dead_replicaset_pages_by_its_name_also_after_a_restart(cartridge):
    notes = Notes()
    async with watching(cartridge.port("router-1"), notes=notes) as observer:
        await until(observer, is_well)
        cartridge.kill("cold-1-a")
        before = await until(observer, includes("ReplicasetOffline"))
    async with watching(cartridge.port("router-1"), notes=notes) as observer:
        after = await observer.look()
        assert [each.key for each in after.findings] == [each.key for each in before.findings]
        assert finding(after, "ReplicasetOffline").subject.labels == {"tier": "cold", "replicaset": "cold-1"}
        assert found(after) == {"ReplicasetOffline", "InstanceOffline"}
        cartridge.start("cold-1-a")
        await until(observer, is_well)
