"""Real clusters with the set-up of release 0.1, with two groups, and through `record`."""

import gzip
from pathlib import Path

import pytest

from product import shardwatch
from programs import eventually
from shardwatch.polling.observer import play
from shardwatch.transports import recording_file
from vshard.servers import PASSWORD, USER, finding, found, is_well, shows, until, watching

OLD_GRANTS = Path(__file__).with_name("grants-0.1.lua").read_text()
DROP_FUNCTION = "box.schema.func.drop('exporter_facts')"


async def test_the_set_up_of_the_first_release_still_works_and_can_be_upgraded_one_instance_at_a_time(launch):
    cluster = launch(members=2)
    for name in ("router", *cluster.masters):
        cluster.admin(name, OLD_GRANTS)
    async with watching(cluster.port("router")) as observer:
        await until(observer, is_well)
        (orders,) = (await observer.look(everything=True)).cluster.tiers[0].sizes.tables
        assert (orders.rows, orders.misplaced) == ((50, 50), None)

        for name in ("s1a", "router", "s2a"):
            cluster.grant(name)
            snapshot = await until(observer, is_well)
    assert snapshot.cluster.tiers[0].sizes.tables[0].misplaced == (0, 0)


@pytest.mark.parametrize("set_up", ["current", "0.1", "no function"])
async def test_a_poll_leaves_a_disabled_storage_or_router_disabled(launch, set_up):
    cluster = launch(shards=("s1",))
    if set_up == "0.1":
        cluster.admin("s1a", OLD_GRANTS)
        cluster.admin("router", OLD_GRANTS)
    if set_up == "no function":
        cluster.admin("s1a", DROP_FUNCTION)
    weights = {cluster.uuid("s1"): 1}
    async with watching(cluster.port("router"), cluster.port("s1a"), weights=weights) as observer:
        for name, role, check in (("s1a", "storage", "WritesRefused"), ("router", "router", "RouterFailing")):
            await until(observer, is_well)
            cluster.admin(name, f"vshard.{role}.disable()")
            await until(observer, shows(check))
            for everything in (False, True):
                assert check in found(await observer.look(everything=everything))
            assert cluster.write(1)
            cluster.admin(name, f"vshard.{role}.enable()")
            eventually(lambda: not cluster.write(1))


async def test_with_the_first_grants_and_no_function_a_disabled_storage_stays_so_and_one_gap_says_what_to_run(launch):
    cluster = launch(shards=("s1",))
    cluster.admin("router", DROP_FUNCTION)
    cluster.admin("s1a", f"{DROP_FUNCTION} box.schema.func.drop('_G.vshard.storage.buckets_count')")
    async with watching(cluster.port("router"), weights={cluster.uuid("s1"): 1}) as observer:
        snapshot = await until(observer, shows("MonitoringIncomplete"))
        (gap,) = snapshot.cluster.gaps
        assert "not known whether vshard is disabled" in gap.what
        assert snapshot.cluster.tiers[0].owned == {cluster.uuid("s1"): 20}
        assert snapshot.cluster.tiers[0].weight_shares is None  # it may be locked

        cluster.admin("s1a", "vshard.storage.disable()")
        for everything in (False, True):
            assert (await observer.look(everything=everything)).cluster.gaps == (gap,)
        async with watching(cluster.port("s1a")) as of_storage:
            assert "shardwatch grants vshard" in (await of_storage.look()).cluster.failure.detail
        assert not cluster.admin("s1a", "return (pcall(vshard.storage.buckets_count))")[0]

        cluster.admin("s1a", "vshard.storage.enable()")
        cluster.grant("s1a")
        await until(observer, is_well, everything=True)


async def test_a_storage_that_says_it_is_disabled_and_serves_all_the_same_is_no_outage(launch):
    cluster = launch(shards=("s1",))
    cluster.admin("s1a", "vshard.storage.disable() pcall(vshard.storage.info)")
    async with watching(cluster.port("router")) as observer:
        await until(observer, shows("WritesRefused") if cluster.write(1, timeout=10) else is_well)


async def test_two_groups_that_number_their_buckets_alike_are_two_tiers(launch):
    hot = launch(shards=("hot1",), router={"router_name": "hot"})
    cold = launch(shards=("cold1",))
    async with watching(hot.port("router"), cold.port("cold1a")) as observer:
        tiers = (await until(observer, is_well)).cluster.tiers
    assert {tier.name: tier.owned for tier in tiers} == {
        "hot": {hot.uuid("hot1"): 20},
        "default": {cold.uuid("cold1"): 20},
    }


async def test_a_recording_gives_the_live_findings_and_holds_no_row_or_password(launch, tmp_path):
    cluster = launch()
    cluster.admin("s1a", "box.space.orders:insert({1, ..., 'a-private-value'})", cluster.first_bucket("s2a"))
    cluster.admin("s2a", "box.space.orders:create_index('extra', {parts = {'bucket_id', 'id'}})")
    async with watching(cluster.port("router")) as observer:
        live = await until(observer, shows("RowsMisplaced", "SchemaDrift"))
    address, path = f"tarantool://{USER}@127.0.0.1:{cluster.port('router')}", tmp_path / "recording.json.gz"
    done = shardwatch("record", address, "--output", path, password=PASSWORD)
    assert done.returncode == 0, done.stderr
    recording = recording_file.load(path)
    again = await play(recording, recording.viewpoint.settings(), len(recording.frames) - 1)
    assert found(again) == found(live)
    assert finding(again, "SchemaDrift").message == finding(live, "SchemaDrift").message
    text = gzip.decompress(path.read_bytes()).decode()
    assert [word for word in ("a-private-value", "storage-secret", "marker") if word in text] == []
