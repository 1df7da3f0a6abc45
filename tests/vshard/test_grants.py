"""The printed set-up and its stored function, on a real Tarantool."""

import random
from collections import Counter
from functools import partial

import pytest
import tarantool

from shardwatch.addresses import Endpoint
from shardwatch.systems.vshard import requests
from shardwatch.systems.vshard.grants import grants
from shardwatch.systems.vshard.replies import ConfiguredMember, ConfiguredReplicaset
from shardwatch.transports import ServerError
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
        router = {internal = {routers = {hot = on_router and {current_cfg = cfg} or nil}}},
    }
    box.schema.space.create('_bucket'):create_index('pk')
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
        yield partial(requests.ask, observer.network, at)


def by_name(sizes, column):
    return dict(zip(sizes.names.split("\n"), getattr(sizes, column), strict=True))


async def test_the_user_learns_sizes_and_definitions_but_no_row(server, ask):
    sizes = await ask(requests.SIZES)
    assert (sizes.names, sizes.rows, sizes.data_bytes) == ("orders", [10], [30])
    assert sizes.total_bytes[0] > 30
    assert [row.name for row in await ask(requests.SPACES)] == ["orders"]
    scans = (requests.buckets(space_id) for space_id in (512, 304))
    for forbidden in (*scans, requests.space_method("orders:select"), requests.space_method("orders:len")):
        with pytest.raises(ServerError, match="denied"):
            await ask(forbidden)


@pytest.mark.parametrize("router", ["", "hot"])
async def test_the_function_gives_the_config_without_its_passwords(server, ask, router):
    server.admin("alone", CONFIGURED, bool(router))
    config = await ask(requests.config(router))
    one, two = config.replicasets["one"], config.replicasets["two"]
    assert one == ConfiguredReplicaset(1, {"a": ConfiguredMember("db1", "3301", "first", master=True)})
    assert (two.weight, two.lock, two.members["b"].host.strip("[]"), two.master) == (0, True, "::1", None)
    assert (config.bucket_count, config.shard_index, config.disbalance_threshold) == (300, "bucket_id", 1)

    whole = "return require('json').encode({box.func.exporter_facts:call({...})})"
    for wanted in ({"config": True, "router": router}, {"state": True}):
        assert "secret" not in server.admin("alone", whole, wanted)[0]
    server.admin("alone", CONFIGURED.replace("secret", "another").replace("box.schema", "-- "), bool(router))
    assert (await ask(requests.config(router))).digest == config.digest


async def test_rows_in_foreign_buckets_are_counted_exactly_whatever_the_gaps(server, ask):
    server.admin("alone", CONFIGURED, False)
    server.admin("alone", SCHEMA.replace("'orders', {", "'on_disk', {engine = 'vinyl', "))
    fill = """
        local owned, rows = ...
        box.space._bucket:truncate()
        for _, id in ipairs(owned) do box.space._bucket:insert({id, 'active'}) end
        for _, space in ipairs({box.space.orders, box.space.on_disk}) do
            space:truncate()
            box.atomic(function() for id, bucket in ipairs(rows) do space:insert({id, bucket}) end end)
        end
    """
    chance = random.Random(1)
    for _ in range(10):
        owned = chance.sample(range(1, 41), chance.choice([0, 5, 20, 39, 40]))
        rows = chance.choices(range(43), k=chance.choice([0, 3, 200]))
        server.admin("alone", fill, owned, rows)
        sizes = await ask(requests.SIZES)
        expected = sorted(Counter(bucket for bucket in rows if bucket not in owned).items())
        assert dict(sizes.foreign) == ({"orders": expected, "on_disk": expected} if expected else {})
        assert sizes.unprobed == "_bucket"


async def test_what_the_function_reads_and_its_own_calls_are_not_load(server, ask):
    server.admin("alone", CONFIGURED, False)
    before = await ask(requests.STATE)
    await ask(requests.DEFINITIONS)
    await ask(requests.SIZES)
    after = await ask(requests.STATE)
    assert after.calls.total == before.calls.total
    assert after.calls.quiet_seconds > 0
    assert 0 <= after.stat.select.total - before.stat.select.total <= 2


async def test_the_schema_digest_follows_definitions_and_sharding_keys_and_not_ids(server, ask):
    async def digest_after(code):
        server.admin("alone", code)
        return (await ask(requests.SCHEMA_DIGEST)).digest

    keys = "box.schema.space.create('_ddl_sharding_key'):create_index('pk', {parts = {1, 'string'}})"
    first = await digest_after(keys)
    assert await digest_after("box.space.orders:drop()" + SCHEMA) == first
    indexed = await digest_after("box.space.orders:create_index('other', {parts = {'bucket_id', 'id'}})")
    keyed = await digest_after("box.space._ddl_sharding_key:insert({'orders', {'id'}})")
    assert len({first, indexed, keyed}) == 3
    definitions = await ask(requests.DEFINITIONS)
    assert (definitions.digest, definitions.keys[0].fields) == (keyed, ["id"])


async def test_views_vinyl_and_spaces_without_an_index_do_not_break_the_function(server, ask):
    server.admin(
        "alone",
        """
        box.schema.space.create('bare')
        box.schema.space.create('a "b"', {engine = 'vinyl'}):create_index('pk')
        assert(box.execute('CREATE VIEW v AS SELECT 1'))
        """,
    )
    assert by_name(await ask(requests.SIZES), "rows") == {"orders": 10, 'a "b"': 0}
    assert len((await ask(requests.DEFINITIONS)).spaces) == 4


async def test_it_survives_a_restart(server, ask):
    server.kill("alone")
    server.start("alone")
    assert (await ask(requests.SIZES)).rows == [10]


async def test_running_it_again_replaces_an_old_function_and_needs_no_password(server, ask):
    old = "box.schema.func.drop('exporter_facts') box.schema.func.create('exporter_facts', {body = 'function() end'})"
    server.admin("alone", old)
    for _ in range(2):
        server.admin("alone", grants("monitor"))
    assert (await ask(requests.STATE)).info.ro is False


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
