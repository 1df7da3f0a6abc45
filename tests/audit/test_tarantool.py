"""What the audit's Lua finds, on real Tarantool."""

import pytest

from audit.storages import BUCKETS, started
from shardwatch.jobs.audit.counting import Counting
from shardwatch.jobs.audit.pages import Pager
from shardwatch.jobs.audit.tally import Tally
from shardwatch.model import Table
from shardwatch.systems.audits import Aspect
from shardwatch.systems.tarantool.audit import LuaReader

REGISTER = f"""
    for name, row in pairs({{
        _ddl_sharding_key = {{'t', {{'id'}}}},
        _ddl_sharding_func = {{'t', box.NULL, 'function(key) return key[1] % {BUCKETS} + 1 end'}},
    }}) do
        local registry = box.schema.space.create(name, {{if_not_exists = true}})
        registry:create_index('pk', {{parts = {{1, 'string'}}, if_not_exists = true}})
        registry:replace(row)
    end"""


@pytest.fixture(scope="module")
def storages(tmp_path_factory):
    with started("plain", tmp_path_factory.mktemp("plain")) as storages:
        yield storages


@pytest.fixture(params=["memtx", "vinyl"])
def count(storages, request):
    """Table t has the ids 0 to 2999, each in its place."""
    storages.create("t", request.param)
    for name in storages.members:
        storages.on(name, REGISTER)
        storages.insert(name, "t", [row(id) for id in range(3000) if storages.owners[id % BUCKETS + 1] == name])

    async def count():
        tier, networks = await storages.describe("t"), [storages.connect(), storages.connect()]
        table = tier.audited(Table("t", request.param))
        pagers, tallies = [Pager(table, table.extents, 1500)], {"t": Tally(table)}
        await Counting(LuaReader({"t": tier}), pagers, tallies, lambda page: None).run(networks)
        for network in networks:
            await network.close()
        return tallies["t"]

    yield lambda: storages.run(count())
    for name in storages.members:
        storages.on(name, "box.space.t:drop()")


def row(id, bucket=None):
    return [id, id % BUCKETS + 1 if bucket is None else bucket, "note"]


def test_a_healthy_table_is_checked_for_everything(count):
    tally = count()
    assert (tally.rows, tally.misplaced.total(), tally.unchecked) == ({"s1": 1500, "s2": 1500}, 0, {})
    assert (tally.twins, tally.wrong_bucket_rows, tally.differing_copies) == (0, 0, set())


def test_each_kind_of_row_that_lookups_miss(storages, count):
    foreign, foreign_twin, wrong_bucket_twin = row(3001), row(2), row(3, bucket=BUCKETS)
    storages.insert("s2", "t", [foreign, foreign_twin, wrong_bucket_twin, row(4060, 0), row(4061, 2**63)])
    tally = count()
    assert (tally.rows.total(), tally.misplaced, tally.wrong_bucket_rows, tally.twins) == (3005, {"s2": 4}, 3, 2)


def test_a_replica_that_differs_is_named(storages, count):
    storages.wait_for_replicas()
    apart = "box.cfg({replication = {}})"
    peers = storages.on("s1a", "return box.cfg.replication")
    storages.on("s1a", apart)
    storages.on("s1b", "box.cfg({read_only = false}) box.space.t:put({7, 8, 'other'}) box.cfg({read_only = true})")
    assert count().differing_copies == {"s1b"}
    storages.on("s1a", "box.cfg({replication = ...})", peers)
    storages.on("s1a", "while box.space.t:get(7)[3] ~= 'other' do require('fiber').sleep(0.01) end")
    assert count().differing_copies == set()


def test_a_replica_under_writes_is_not_said_to_differ(storages, count):
    write = """
        writing = true
        require('fiber').create(function()
            for turn = 1, 20000 do
                if not writing then break end
                box.space.t:put({7, 8, tostring(turn)})
                require('fiber').sleep(0.001)
            end
        end)"""
    storages.on("s1", write)
    tally = count()
    storages.on("s1", "writing = false")
    assert (tally.rows.total(), tally.differing_copies) == (3000, set())


def test_it_says_when_no_sharding_key_is_registered(storages, count):
    storages.on("s1", "box.space._ddl_sharding_key:delete('t')")
    assert count().unchecked == {Aspect.BUCKET_ID: "no sharding key is registered in _ddl_sharding_key"}
