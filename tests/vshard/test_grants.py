"""The printed set-up and its stored function, on a real Tarantool."""

import pytest
import tarantool

from shardwatch.addresses import Endpoint
from shardwatch.systems.vshard.grants import grants
from shardwatch.transports import Select, ServerError
from vshard.servers import SCHEMA, Servers, watching

# The tables in which vshard keeps its config, so that the function can be tested where vshard is not installed.
CONFIGURED = """
    local cfg = {bucket_count = 300, shard_index = 'bucket_id', rebalancer_disbalance_threshold = 1, sharding = {
        one = {replicas = {a = {uri = 'storage:secret@db1:3301', name = 'first', master = true}}},
        two = {weight = 0, lock = true, replicas = {b = {uri = 'storage:secret@[::1]:3302'}}},
    }}
    local on_router = ...
    package.loaded.vshard = {
        storage = {internal = {current_cfg = not on_router and cfg or nil}},
        router = {internal = {static_router = on_router and {current_cfg = cfg} or nil}},
    }
"""


@pytest.fixture
def server(tmp_path):
    with Servers(tmp_path) as servers:
        servers.start("alone")
        servers.admin("alone", SCHEMA + "for id = 1, 10 do space:insert({id, 1}) end")
        yield servers


@pytest.fixture
async def ask(server):
    server.grant("alone")
    at = Endpoint("127.0.0.1", server.port("alone"))
    async with watching(at.port) as observer:

        def ask(what, *args):
            network = observer.network
            return network.select(at, what) if isinstance(what, Select) else network.call(at, what, args)

        yield ask


async def test_the_user_learns_sizes_and_definitions_but_no_row(server, ask):
    (facts,) = await ask("exporter_facts")
    orders = facts["spaces"]["orders"]
    assert (orders["len"], orders["bsize"], orders["engine"]) == (10, 30, "memtx")
    assert orders["index_bsize"].keys() == {"pk", "bucket_id"}
    assert [row[2] for row in await ask(Select("_vspace", 281, 512))] == ["orders"]
    for forbidden in (Select("orders", 512), Select("_user", 304), "box.space.orders:select", "box.space.orders:len"):
        with pytest.raises(ServerError, match="denied"):
            await ask(forbidden)


@pytest.mark.parametrize("on_router", [False, True])
async def test_the_function_gives_the_config_without_its_passwords(server, ask, on_router):
    server.admin("alone", CONFIGURED, on_router)
    (facts,) = await ask("exporter_facts", {"spaces": False})
    assert facts["replicasets"]["two"]["members"]["b"].pop("host").strip("[]") == "::1"
    first = {"host": "db1", "port": "3301", "name": "first", "master": True}
    assert facts == {
        "replicasets": {
            "one": {"weight": 1, "lock": False, "members": {"a": first}},
            "two": {"weight": 0, "lock": True, "members": {"b": {"port": "3302"}}},
        },
        "spaces": {},
        "bucket_count": 300,
        "shard_index": "bucket_id",
        "disbalance_threshold": 1,
    }
    assert (await ask("exporter_facts", {"replicasets": False}))[0]["replicasets"] == {}


async def test_views_vinyl_and_spaces_without_an_index_do_not_break_the_function(server, ask):
    server.admin(
        "alone",
        """
        box.schema.space.create('bare')
        box.schema.space.create('a "b"', {engine = 'vinyl'}):create_index('pk')
        assert(box.execute('CREATE VIEW v AS SELECT 1'))
        """,
    )
    assert (await ask("exporter_facts"))[0]["spaces"].keys() == {"orders", 'a "b"'}


async def test_it_survives_a_restart(server, ask):
    server.kill("alone")
    server.start("alone")
    assert (await ask("exporter_facts"))[0]["spaces"]["orders"]["len"] == 10


async def test_running_it_again_replaces_an_old_function_and_needs_no_password(server, ask):
    old = "box.schema.func.drop('exporter_facts') box.schema.func.create('exporter_facts', {body = 'function() end'})"
    server.admin("alone", old)
    for _ in range(2):
        server.admin("alone", grants("monitor"))
    assert "spaces" in (await ask("exporter_facts"))[0]


def test_no_user_is_made_without_a_password(server):
    with pytest.raises(tarantool.DatabaseError, match="put a password"):
        server.admin("alone", grants("monitor"))
    assert server.admin("alone", "return box.schema.user.exists('monitor')") == [False]


def test_a_user_name_stays_text(server):
    name = "o'b\\\"]] $body монитор"
    server.admin("alone", grants(name).replace(", ''\n", ", 'secret'\n"))
    assert server.admin("alone", "return box.schema.user.exists(...)", name) == [True]


async def test_a_server_without_vshard_is_said_to_be_one(server):
    server.grant("alone")
    async with watching(server.port("alone")) as observer:
        failure = (await observer.look()).cluster.failure
    assert "not a configured vshard router or storage" in failure.detail
