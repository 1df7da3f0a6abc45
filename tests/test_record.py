"""What `record` writes gives the findings of the live check, and nothing that should stay in the cluster."""

import asyncio
import gzip
import json
import os
import re
import signal

import msgspec
import pytest
import yaml

from postgres import servers as postgres
from postgres.citus_servers import citus_cluster
from product import COMMAND, RECORDINGS, ROOT, environment, found, replayed, shardwatch
from programs import eventually, running
from shardwatch.polling.observer import Observer
from shardwatch.settings import ClusterSettings, Password
from shardwatch.transports.recorder import Recorder
from shardwatch.transports.recording import Recording, Viewpoint
from shardwatch.transports.recording_file import load
from shardwatch.transports.replay import Replay
from shardwatch.transports.sockets import Sockets
from standin import StandIn, Synthetic
from vshard import servers as vshard

MARKER = "hunter2-marker"
# Those of PostgreSQL have the columns of earlier queries, which a new recording does not keep. It is tried live.
TIMELINES = [
    name
    for name in yaml.safe_load((RECORDINGS / "expected.yml").read_text())
    if name.startswith(("picodata", "vshard"))
]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "bug.json.gz"


def checked(*arguments, password=None):
    result = shardwatch("check", *arguments, "--format", "json", password=password)
    [cluster] = json.loads(result.stdout)["clusters"]
    for finding in cluster["findings"]:
        del finding["since"]
    return {key: cluster[key] for key in ("name", "system", "verdict", "ready", "findings", "unknown", "waiting_for")}


def same_as_live(output, *target, password):
    result = shardwatch("record", *target, "-o", output, password=password)
    assert result.returncode == 0, result.stderr
    live = checked(*target, password=password)
    assert checked("--recording", output) == live
    assert password not in unpacked(output)
    return live


def unpacked(path):
    return gzip.decompress(path.read_bytes()).decode()


def checks(report):
    return {finding["check"] for finding in report["findings"]}


def test_a_stopped_replicaset_and_no_token(output):
    with StandIn("replicaset-stopped", frame=2) as standin:
        assert "ReplicasetOffline" in checks(same_as_live(output, standin.address, password=standin.password))
    assert len(load(output).frames) == 2
    assert "eyJ" not in unpacked(output)  # how every JSON Web Token begins


def test_a_dead_cluster(output):
    with StandIn(Synthetic()) as standin:
        standin.kill()
        assert checks(same_as_live(output, standin.address, password=standin.password)) == {"ClusterUnreachable"}


def test_a_refused_login(output):
    with StandIn(Synthetic()) as standin:
        live = same_as_live(output, standin.address, password="Wr0ng-password")
    assert live["findings"][0]["labels"]["reason"] == "login_refused"


def test_cold_routers_are_asked_neither_live_nor_in_the_replay(output):
    with StandIn(Synthetic(uptime=0, bucket_count=300_000, tables=0)) as standin:
        live = same_as_live(output, standin.address, password=standin.password)
        assert not standin.requests("_pico_bucket")
    assert "asking now could keep" in live["waiting_for"][0]


def test_a_real_vshard_cluster_whose_replication_error_quotes_a_row(output, tmp_path):
    vshard.need_vshard()
    with vshard.Cluster(tmp_path) as cluster:
        cluster.launch()
        cluster.bootstrap()
        cluster.admin("s1a", "links = box.cfg.replication box.cfg{replication = {}}")
        for name in ("s1b", "s1a"):
            cluster.admin(name, "box.cfg{read_only = false} box.space.orders:insert({1, 1, ...})", MARKER)
        cluster.admin("s1b", "box.cfg{read_only = true}")
        # Tarantool 2.11 puts both tuples in this message, and 2.6 neither.
        eventually(lambda: "Duplicate key" in str(cluster.admin("s1b", "return box.info.replication")))
        address = f"tarantool://{vshard.USER}@127.0.0.1:{cluster.port('router')}"
        routed = "return vshard.router.info().bucket.available_rw"
        eventually(lambda: cluster.admin("router", f"vshard.router.discovery_wakeup() {routed}") == [300])
        eventually(lambda: "ReplicationBroken" in checks(checked(address, password=vshard.PASSWORD)))
        assert "ReplicationBroken" in checks(same_as_live(output, address, password=vshard.PASSWORD))
    assert not re.search(f"{MARKER}|storage-secret|storage@", unpacked(output))


def test_a_real_postgresql_server(output):
    with postgres.servers("alone") as [server]:
        server.create().grant()
        address = f"postgres://{postgres.USER}@127.0.0.1:{server.port}"
        assert same_as_live(output, address, password=postgres.PASSWORD)["verdict"] == "ok"


def test_an_address_map_and_thresholds_travel_with_the_file(output, tmp_path):
    with StandIn(Synthetic()) as standin:
        standin.cluster.lag("default_2_2", 3)
        true_address = standin.node("default_2_2").ports["http"].address
        standin.advertise("default_2_2", http=standin.closed_address)
        (tmp_path / "password").write_text(standin.password)
        cluster = {
            "name": "shop",
            "addresses": [standin.address],
            "password_file": str(tmp_path / "password"),
            "address_map": {standin.closed_address: true_address},
            "checks": {"ReplicationLag": {"threshold": 2}},
        }
        (config := tmp_path / "config.yml").write_text(yaml.safe_dump({"clusters": [cluster]}))
        assert checks(same_as_live(output, "--config.file", config, password=standin.password)) == {"ReplicationLag"}


def test_a_cluster_that_comes_up_during_the_recording_and_an_early_end(output, tmp_path):
    with StandIn(Synthetic(instances=3)) as standin:
        standin.override("SELECT version()", {"error": {"sqlstate": "XX000", "message": "starting"}}, times=1)
        command = [*COMMAND, "record", standin.address, "-o", output, "--duration", "1h"]
        with running(command, tmp_path / "log", env=environment(standin.password)) as process:
            eventually(lambda: standin.requests("/api/v1/health/status"))
            assert not output.exists()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
    assert checked("--recording", output, "--frame", 0)["verdict"] == "unreachable"
    assert "ReplicasetIncomplete" in checks(checked("--recording", output))


def test_a_killed_run_leaves_the_old_file(output, tmp_path):
    output.write_text("the old one")
    with StandIn(Synthetic()) as standin:
        command = [*COMMAND, "record", standin.address, "-o", output, "--duration", "1h"]
        with running(command, tmp_path / "log", env=environment(standin.password)) as process:
            eventually(lambda: standin.requests("/metrics"))
            process.kill()
    assert output.read_text() == "the old one"


@pytest.mark.parametrize("name", ["missing/bug.json.gz", ".", "pipe", "x" * 300])
def test_a_bad_output_path_is_refused_before_any_polling(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with StandIn(Synthetic()) as standin:
        result = shardwatch("record", standin.address, "-o", tmp_path / name, password=standin.password)
        assert not standin.requests()
    assert (result.returncode, len(result.stderr.splitlines())) == (3, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]


def test_a_pending_change_is_kept_without_its_arguments(output):
    rows = [["pending_schema_change", f'["create_user","{MARKER}"]'], ["pending_schema_version", "13"]]
    with StandIn(Synthetic()) as standin:
        standin.override("FROM _pico_property", {"columns": [["key", 25], ["value", 114]], "rows": rows})
        assert checks(same_as_live(output, standin.address, password=standin.password)) == {"OperationStuck"}
    assert MARKER not in unpacked(output)


def story(snapshot):
    findings = [(each.check.name, each.subject, each.message) for each in snapshot.diagnosis.findings]
    unknown = [(check.name, why) for check, why in snapshot.diagnosis.unknown]
    sizes = [(tier.owned, tier.sizes and tier.sizes.tables) for tier in snapshot.cluster.tiers]
    return findings, unknown, sizes, snapshot.cluster.gaps, snapshot.ready


async def assert_replays_alike(settings, network, polls):
    """`polls` has an item for each poll to make. Returns the recording's JSON."""
    recorder = Recorder(network)
    observer, frames, seen = Observer(settings, recorder), [], []
    for _ in polls:
        seen.append(story(await observer.look(everything=True)))
        frames.append(recorder.frame())
    await recorder.close()
    text = msgspec.json.encode(Recording(viewpoint=Viewpoint.of(settings), began=recorder.began, frames=frames))
    replay = Replay(copy := msgspec.json.decode(text, type=Recording))
    observer = Observer(copy.viewpoint.settings(), replay)
    for index, expected in enumerate(seen):
        replay.show(index)
        assert story(await observer.look(everything=True)) == expected, f"frame {index}"
    return text.decode()


def record_live(*servers):
    seeds, password = tuple(server.at for server in servers), Password(postgres.PASSWORD)
    settings = ClusterSettings("bank", "postgres", seeds, postgres.USER, password, timeout=20)
    return asyncio.run(assert_replays_alike(settings, Sockets(settings), range(2)))


@pytest.mark.parametrize("name", TIMELINES)
async def test_every_real_timeline_survives_being_recorded_again(name):
    replay = Replay(original := load(RECORDINGS / f"{name}.json.gz"))
    polls = map(replay.show, [0, *range(len(original.frames))])
    await assert_replays_alike(original.viewpoint.settings(), replay, polls)


def test_real_foreign_partitions_replay_alike_without_their_bounds():
    with postgres.servers("coordinator", "shard", "standby") as (coordinator, shard, standby):
        coordinator.create().grant()
        shard.create().grant()
        shard.sql(f"CREATE TABLE mine (owner text DEFAULT '{MARKER}' CHECK (owner = '{MARKER}'))")
        standby.follow(shard)
        options = f"host '127.0.0.1', port '{shard.port}', dbname 'postgres'"
        coordinator.sql(
            "CREATE EXTENSION postgres_fdw",
            f"CREATE SERVER one FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options})",
            f"CREATE USER MAPPING FOR postgres SERVER one OPTIONS (user 'postgres', password '{MARKER}')",
            "CREATE TABLE accounts (owner text) PARTITION BY LIST (owner)",
            f"CREATE FOREIGN TABLE mine PARTITION OF accounts FOR VALUES IN ('{MARKER}') SERVER one",
        )
        text = record_live(coordinator, standby)
    assert ("accounts" in text, MARKER in text) == (True, False)


def test_real_citus_replays_alike():
    with citus_cluster() as cluster:
        assert "accounts" in record_live(cluster.coordinator)


def test_a_file_in_format_1_still_opens():
    """`record` wrote this file. Never write it again: it stands for those that users have kept."""
    assert {"InstanceOffline", "RaftNoLeader"} <= found(replayed(load(ROOT / "tests/audit/format-1.json.gz")))
