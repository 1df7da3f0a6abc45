"""Where the shards should be, where they are, and what it costs to find out."""

import pytest
from benchmarks.made_up_citus import ROWS_IN_A_SHARD, made_up_citus, rows_of, shards_row
from hypothesis import given, settings
from hypothesis import strategies as st

from postgres.replays import Counting, change, finding, found, last_look, recorded, reply, server
from shardwatch.memory import Notes
from shardwatch.settings import TableFilter
from shardwatch.systems.postgres import Postgres, queries
from shardwatch.systems.postgres.cells import identifiers, table_name
from shardwatch.systems.postgres.citus import requests as citus
from shardwatch.systems.postgres.fdw import requests as fdw
from shardwatch.systems.postgres.tables.requests import TABLES
from shardwatch.transports.recording import Error


def figures(snapshot):
    return {table.table.name: table for table in snapshot.cluster.tiers[0].sizes.tables}


async def test_reference_tables_are_left_out_and_colocated_shards_are_one_bucket():
    snapshot = await last_look(recorded("citus/healthy", 0), tables=TableFilter(exclude=("trans*",)))
    assert snapshot.cluster.tiers[0].owned == {"group-1": 15, "group-2": 15}
    assert {name: table.buckets for name, table in figures(snapshot).items()} == {"accounts": (12, 12), "audit": (3, 3)}


async def test_a_locked_table_keeps_its_last_size_and_without_one_has_none():
    before, locked, only_locked = [figures(await last_look(recorded("citus/healthy", *f))) for f in ([1], [1, 2], [2])]
    (name,) = [name for name, table in only_locked.items() if None in table.total_bytes]
    assert locked[name].total_bytes == before[name].total_bytes


async def test_hidden_shards_are_a_gap_and_not_a_loss():
    recording = recorded("citus/healthy", 0)
    worker = server(recording, 0, "worker1-a")
    change(worker, citus.LOCAL, shards_hidden="t")
    reply(worker, citus.SHARDS)
    assert found(await last_look(recording)) == {("MonitoringIncomplete", "")}


async def test_an_ordinary_table_that_ends_in_a_shard_s_id_is_no_stray():
    recording = recorded("citus/healthy", 0)
    server(recording, 0, "worker1-a").replies[citus.SHARDS.key] += rows_of([shards_row("invoices", [102010], [8192])])
    assert found(await last_look(recording)) == set()


async def test_a_shard_is_not_called_lost_if_the_map_changed_while_it_was_looked_for():
    class Moving(Counting):
        async def ask(self, at, request):
            if request.name == citus.SHARDS.name:
                change(server(self.recording, 0, "coord-a"), citus.LOCAL, digest="another")
            return await super().ask(at, request)

    recording = recorded("citus/shard-missing", 1)
    source = Postgres(recording.viewpoint.settings(), Moving(recording), Notes())
    assert (await source.poll(everything=False)).tiers[0].census.lost is None
    assert (await source.poll(everything=False)).tiers[0].census.lost == ("transfers_102034 on group-2",)


@pytest.mark.parametrize(("sizes", "stuck"), [((10, 20, 30), False), ((30, 10, 20), True)], ids=["grows", "restarted"])
async def test_a_long_copy_is_progress_while_it_passes_its_own_record(sizes, stuck):
    recording = recorded("citus/rebalance-stuck", 0, 0, 0)
    for frame, size in enumerate(sizes):
        change(server(recording, frame, "worker2-a"), citus.SHARDS, {"shardid": "102025"}, bytes=str(size))
    assert (("RebalanceStuck", "default") in found(await last_look(recording))) == stuck


async def test_sizes_are_read_on_their_own_clock_or_after_a_change():
    recording = recorded("citus/healthy", 0, 0, 0, 0)
    change(server(recording, 2, "coord-a"), citus.LOCAL, digest="a shard has moved")
    change(server(recording, 3, "coord-a"), citus.LOCAL, digest="a shard has moved")
    recording.frames[3].at = 71
    network = Counting(recording)
    source = Postgres(recording.viewpoint.settings(), network, Notes())
    reads, sizes = [], []
    for frame in range(4):
        network.show(frame)
        sizes.append((await source.poll(everything=False)).tiers[0].sizes)
        reads.append(network.asked[citus.PLACEMENTS.name])
    assert reads == [1, 1, 2, 3]
    assert sizes[0] is sizes[1]
    assert network.asked[citus.SHARDS.name] == 3 * 3  # never a standby
    assert network.retained == {26000, 26001, 26010, 26011, 26020, 26021}


@pytest.mark.parametrize(("code", "reads", "gaps"), [("55P03", 4, 0), ("57014", 2, 1)], ids=["a lock", "a timeout"])
async def test_only_a_read_that_met_a_lock_is_tried_again_at_once(code, reads, gaps):
    recording = recorded("postgres/fdw", 0)
    server(recording, 0, "shard1-a").errors[TABLES.key] = Error("server_error", "canceling", code)
    network = Counting(recording)
    source = Postgres(recording.viewpoint.settings(), network, Notes())
    await source.poll(everything=False)
    cluster = await source.poll(everything=False)
    assert (network.asked[TABLES.name], len(cluster.gaps), cluster.tiers[0].census.lost) == (reads, gaps, None)


async def test_local_and_nested_partitions_belong_to_their_root_table():
    recording = recorded("postgres/fdw", 0)
    coordinator = server(recording, 0, "coord")
    change(coordinator, fdw.PARTITIONS, parent="public.old")
    coordinator.replies[fdw.PARTITIONS.key] += rows_of(
        {"parent": f"public.{parent}", "schema": "public", "partition": partition, "server": foreign_server}
        for parent, partition, foreign_server in [
            ("accounts", "old", None),
            ("accounts", "new", None),
            ("unsharded", "day_1", None),
            ("unsharded", "day_2", "csv_files"),
        ]
    )
    reply(coordinator, TABLES, {"schema": "public", "name": "new", "live_rows": 7, "bytes": 7e5})
    snapshot = await last_look(recording, weights={"coordinator": 0.25})
    assert snapshot.cluster.tiers[0].owned == {"coordinator": 1, "shard1": 4, "shard2": 4}
    assert (figures(snapshot).keys(), figures(snapshot)["accounts"].rows[0]) == ({"accounts"}, 7)
    assert found(snapshot) == set()


async def test_a_foreign_server_that_names_no_database_is_a_gap_and_not_a_loss():
    recording = recorded("postgres/fdw", 0)
    location = '{"host": "127.0.0.1", "port": "26110"}'
    change(server(recording, 0, "coord"), fdw.PARTITIONS, {"server": "shard1"}, location=location)
    assert found(await last_look(recording)) == {("MonitoringIncomplete", "")}


def with_one_large_shard(gibibytes):
    """Two shards on the first worker, one of them this large, and fourteen of 1 GiB on the second."""
    recording = made_up_citus(shards=16, workers=2, tables=1, frames=3)
    ids = {1: list(range(102_008, 102_010)), 2: list(range(102_010, 102_024))}
    sizes = {1: [gibibytes * 2**30, 2**30], 2: [2**30] * 14}
    table = {"schema": "public", "name": "table0", "colocationid": 1, "partmethod": "h"}
    placements = rows_of(
        {**table, "groupid": group, "shardid": ids[group], "shardminvalue": ids[group]} for group in ids
    )
    for node in (node for frame in recording.frames for node in frame.servers):
        group = int(node.replies[citus.LOCAL.key][0]["groupid"])
        node.replies[citus.PLACEMENTS.key] = placements
        node.replies[citus.SHARDS.key] = rows_of([shards_row("table0", ids[group], sizes[group])] if group else [])
    return recording


async def test_counts_that_citus_has_made_uneven_to_even_out_the_bytes_are_no_fault():
    snapshot = await last_look(with_one_large_shard(13))
    assert snapshot.cluster.tiers[0].owned == {"group-1": 2, "group-2": 14}
    assert (found(snapshot), snapshot.waiting_for) == (set(), ())


async def test_uneven_counts_are_a_fault_if_a_rebalance_would_move_a_shard():
    assert found(await last_look(with_one_large_shard(2))) == {("RebalanceStuck", "default"), ("DataSkew", "default")}


async def test_the_verdict_on_balance_outlasts_a_worker_that_cannot_be_read():
    recording = with_one_large_shard(13)
    for frame in recording.frames[1:]:
        for node in frame.servers[-2:]:
            node.error = Error("port_closed", "refused")
    assert {check for check, _ in found(await last_look(recording))} == {"ReplicasetOffline", "InstanceOffline"}


async def test_ten_thousand_shards():
    snapshot = await last_look(made_up_citus(shards=10_000, workers=10, tables=10))
    assert (snapshot.cluster.tiers[0].bucket_count, snapshot.waiting_for, found(snapshot)) == (1_000, (), set())
    assert sum(sum(table.rows) for table in figures(snapshot).values()) == 10_000 * ROWS_IN_A_SHARD


@given(st.text(min_size=1), st.text(min_size=1))
@settings(max_examples=200)
def test_a_table_s_label_gives_back_its_schema_and_name(schema, name):
    assert identifiers(table_name(schema, name)) == ([name] if schema == "public" else [schema, name])


async def test_stray_partitions_are_unknown_as_they_are_not_looked_for():
    snapshot = await last_look(recorded("postgres/fdw", 0))
    assert "tier_stray_buckets" not in snapshot.diagnosis.values


async def test_a_verdict_is_not_rollback_unless_its_session_is_known_to_have_ended():
    snapshot = await last_look(recorded("citus/in-doubt-transaction", 0, 2), database="bank")
    verdicts = {part.verdict for each in snapshot.cluster.instances for part in each.recovery.prepared}
    assert verdicts == {"commit", "foreign", "unknown"}


async def test_citus_11_0_has_no_jobs_to_read_and_keeps_orphans_in_its_map():
    recording = recorded("citus/shard-missing", 2, 2)
    for node in (node for frame in recording.frames for node in frame.servers):
        change(node, queries.INSTANCE, citus="11.0-4")
        for request in (citus.JOBS, citus.CLEANUP):
            node.errors[request.key] = Error("unsupported", "no such table", "42P01")
    (stray,) = (await last_look(recording)).cluster.tiers[0].census.stray
    name, _, group = stray.partition(" on group-")
    table, _, shard = name.rpartition("_")
    orphan = {"schema": "public", "name": table, "groupid": group, "shardid": shard, "orphaned": True}
    for frame in range(2):
        server(recording, frame, "coord-a").replies[citus.PLACEMENTS.key] += rows_of([orphan])
    assert found(await last_look(recording)) == {("BucketsMissing", "default")}


@pytest.mark.parametrize(
    ("admitted_before", "notices", "expected"),
    [
        (False, {}, set()),
        (False, dict.fromkeys(["coordinator", "group-1", "group-2"], "no pg_hba.conf entry"), set()),
        (True, dict.fromkeys(["coordinator", "group-1", "group-2"], "no pg_hba.conf entry"), {"warning"}),
        (False, {"group-2": "pg_hba.conf rejects connection"}, {"warning"}),
        (False, {"coordinator": "Connection refused"}, set()),
        (False, {"group-2": "could not establish connection after 3000 ms"}, {"critical"}),
        (True, {"group-2": "a message in another language"}, set()),
    ],
    ids=["passwords", "never let in", "no longer let in", "one rejects", "one way", "a firewall", "not understood"],
)
async def test_a_link_is_judged_by_how_far_the_try_gets_and_got_before(admitted_before, notices, expected):
    def tried(notices):
        recording = made_up_citus()
        for node in (node for frame in recording.frames for node in frame.servers):
            for number, group in enumerate(["coordinator", "group-1", "group-2"]):
                notice = notices.get(group, "fe_sendauth: no password supplied")
                node.replies[f"citus_link:node{number}a.example:5432"] = [{"connected": "f", "notices": notice}]
        return recording

    notes = Notes()
    if admitted_before:
        await last_look(tried({}), notes=notes)
    snapshot = await last_look(tried(notices), notes=notes)
    assert {each.check.severity for each in snapshot.findings if each.check.name == "NodeLinkFailing"} == expected


async def test_a_quiet_poll_asks_only_the_coordinator_about_citus_and_builds_nothing():
    recording = made_up_citus(frames=3)
    network = Counting(recording)
    source = Postgres(recording.viewpoint.settings(), network, Notes())
    tiers = []
    for frame in range(3):
        network.show(frame)
        network.asked.clear()
        tiers.append((await source.poll(everything=False)).tiers[0])
    asked = {name: count for name, count in network.asked.items() if name.startswith("citus")}
    assert asked == {request.name: 1 for request in (citus.LOCAL, citus.NODES, citus.JOBS, citus.CLEANUP)}
    assert tiers[1].sizes is tiers[2].sizes


async def test_a_tenant_schema_is_named_behind_a_skew_and_small_ones_shift_no_share():
    skewed = await last_look(recorded("../transports/format-1/citus-schema-tenant-skew"))
    assert "Most of the excess on group-2 is the tenant schema s3" in finding(skewed, "DataSkew").message
    even = await last_look(recorded("../transports/format-1/citus-2pc-live-called-rollback"))
    assert found(even) == {("InDoubtTransactions", "127.0.0.1:24102")}


@pytest.mark.parametrize(("rollbacks", "tries"), [(0, 0), (500, 2)], ids=["all is well", "transactions fail"])
async def test_links_that_leave_a_warning_in_the_log_are_tried_again_soon_only_if_transactions_fail(rollbacks, tries):
    recording = made_up_citus(frames=5)
    for number, frame in enumerate(recording.frames):
        change(frame.servers[0], queries.LOAD, xact_rollback=str(rollbacks if number else 0))
        for node in frame.servers:
            for group in range(3):
                node.replies[f"citus_link:node{group}a.example:5432"] = [{"notices": "no password supplied"}]
    network = Counting(recording)
    source = Postgres(recording.viewpoint.settings(), network, Notes())
    for frame in range(5):
        network.show(frame)
        await source.poll(everything=False)
    assert sum(count for name, count in network.asked.items() if name.startswith("citus_link")) == 6 + tries


async def test_a_primary_that_patroni_has_marked_as_demoted_keeps_its_name():
    recording = recorded("citus/healthy", 0)
    change(server(recording, 0, "coord-a"), citus.NODES, {"nodeport": "26010"}, nodename="127.0.0.1-demoted")
    snapshot = await last_look(recording)
    assert [each.name for each in snapshot.cluster.instances if each.name.endswith(":26010")] == ["127.0.0.1:26010"]
