"""What `history` tells after the fact."""

import asyncio
import json
import re

from product import RECORDINGS, as_recording, shardwatch
from programs import eventually
from shardwatch.memory import Notes
from shardwatch.polling.observer import ReplayObserver
from shardwatch.transports import recording_file
from standin import StandIn, Synthetic


def events_of(cluster, restart_at=None):
    """Of every frame after the first, as (kind, check or subject)."""
    recording, notes, events = as_recording(cluster), Notes(), []
    for index in range(len(recording.frames)):
        if index in (0, restart_at):
            observer = ReplayObserver(recording.viewpoint.settings(), recording, notes)
        observer.replay.show(index)
        events += asyncio.run(observer.look()).events
    return events


def told(events, *kinds):
    return [(each.kind, each.check or [*each.labels.values()][-1]) for each in events if each.kind in kinds]


def test_a_healthy_cluster_has_no_events():
    cluster = Synthetic()
    for _ in range(4):
        cluster.frame()
    assert events_of(cluster) == []


def test_a_crash_tells_of_the_outage_the_failover_and_the_restart():
    cluster = Synthetic()
    cluster.frame()
    cluster.kill("default_1_1")
    cluster.frame()
    cluster.elect()
    cluster.declare_offline("default_1_1")
    cluster.frame(after=30)
    cluster.start("default_1_1")
    cluster.frame()
    events = events_of(cluster)
    assert told(events, "master_changed", "restarted") == [
        ("master_changed", "default_1_2"),
        ("restarted", "default_1_1"),
    ]
    assert len(told(events, "leader_changed")) == 1
    assert [kind for kind, check in told(events, "opened", "resolved") if check == "ReplicasetReadOnly"] == [
        "opened",
        "resolved",
    ]


def test_scaling_out_and_in_tells_of_joins_the_rebalance_and_departures():
    cluster = Synthetic()
    cluster.frame()
    cluster.join(2, uptime=3600)
    cluster.frame()
    cluster.rebalance(limit=500)
    cluster.frame()
    cluster.rebalance()
    cluster.frame()
    cluster.frame()
    cluster.expel("default_3_2")
    cluster.frame()
    assert told(events_of(cluster), "joined", "left", "rebalance_started", "rebalance_finished") == [
        ("joined", "default_3_1"),
        ("joined", "default_3_2"),
        ("rebalance_started", "default"),
        ("rebalance_finished", "default"),
        ("left", "default_3_2"),
    ]


def test_what_changed_while_shardwatch_was_stopped_is_told_once():
    cluster = Synthetic()
    cluster.frame()
    cluster.switch_master("default_2_2")
    cluster.set_uptime(5, "default_2_1")
    cluster.frame()
    cluster.frame()
    events = events_of(cluster, restart_at=1)
    assert told(events, "master_changed", "restarted") == [
        ("restarted", "default_2_1"),
        ("master_changed", "default_2_2"),
    ]


def test_a_standby_that_is_out_of_sight_with_its_primary_has_not_left():
    assert told(events_of(recording_file.load(RECORDINGS / "postgres/fdw.json.gz")), "left") == []


def test_a_finding_that_gives_way_names_the_worse_one():
    cluster = Synthetic(instances=6)
    cluster.frame()
    cluster.kill("default_3_1")
    cluster.frame()
    cluster.kill("default_3_2")
    cluster.frame()
    [ended] = [each for each in events_of(cluster) if each.kind == "resolved"]
    assert ended.check == "ReplicasetReadOnly"
    assert ended.message.endswith("It gave way to ReplicasetOffline.")


def test_runs_of_check_share_their_findings_and_history_tells_of_them(state_dir):
    def findings():
        result = shardwatch("check", standin.address, "--format=json", password=standin.password)
        return {each["check"]: each for each in json.loads(result.stdout)["clusters"][0]["findings"]}

    with StandIn(Synthetic()) as standin:
        standin.cluster.make_writable("default_2_2")
        first = findings()["MultipleMasters"]
        standin.block(*standin.names)
        unseen = findings()["MultipleMasters"]
        assert (first["unknown"], unseen["unknown"], unseen["since"]) == (False, True, first["since"])
        standin.unblock(*standin.names)
        standin.cluster.make_writable("default_2_2", False)
        eventually(lambda: not findings())
    events = json.loads(shardwatch("history", "--since=1h", "--format=json").stdout)["events"]
    assert [each["kind"] for each in events if each.get("check") == "MultipleMasters"] == [
        "opened",
        "unknown",
        "resolved",
    ]
    assert [each["kind"] for each in events if each.get("check") == "ClusterUnreachable"] == ["opened", "resolved"]
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", each["time"]) for each in events)
    assert "opened MultipleMasters (critical)" in shardwatch("history", standin.address).stdout
    assert json.loads(shardwatch("history", "--cluster.name=other", "--format=json").stdout) == {"events": []}
    assert not any(standin.password.encode() in file.read_bytes() for file in state_dir.iterdir())


def test_history_makes_no_folder_and_names_a_damaged_one(tmp_path):
    assert shardwatch("history", "--state.dir", tmp_path / "none").returncode == 0
    assert not (tmp_path / "none").exists()
    (tmp_path / "state.sqlite").write_text("not a database" * 100)
    result = shardwatch("history", "--state.dir", tmp_path)
    assert (result.returncode, "cannot be used" in result.stderr) == (3, True)
