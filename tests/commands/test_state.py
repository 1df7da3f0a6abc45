"""What `serve`, `check` and `demo` keep in the state folder."""

import json

import pytest
import yaml

from product import RECORDINGS, serving, shardwatch
from programs import eventually
from standin import StandIn, Synthetic


def write(path, address, **more):
    path.write_text(yaml.safe_dump({"clusters": [{"name": "shop", "addresses": address, "interval": "100ms", **more}]}))
    return path


def findings(exporter):
    clusters = json.loads(exporter.get("/api/v1/status"))["clusters"]
    return {finding["check"]: finding for cluster in clusters for finding in cluster["findings"]}


def events(exporter, query=""):
    return [(each["kind"], each.get("check")) for each in json.loads(exporter.get(f"/api/v1/events{query}"))["events"]]


@pytest.mark.parametrize("usable", [True, False])
def test_a_finding_outlives_a_reload_and_with_a_usable_folder_a_restart(usable, tmp_path):
    folder, cluster = tmp_path / "state", Synthetic()
    if not usable:
        folder.write_text("a file")
    cluster.stop("default_2_2")
    with StandIn(cluster) as standin:
        config = write(tmp_path / "config.yml", standin.address)
        arguments = ["--config.file", config, "--state.dir", folder, "--web.enable-lifecycle"]
        with serving(tmp_path, *arguments, password=standin.password) as exporter:
            since = eventually(lambda: findings(exporter).get("InstanceOffline"))["since"]
            standin.block(*standin.names)
            eventually(lambda: "ClusterUnreachable" in findings(exporter))
            write(config, standin.address, max_series=999)
            exporter.get("/-/reload", method="POST")
            polled = exporter.get("/api/v1/status")
            eventually(lambda: exporter.get("/api/v1/status") != polled)
            kept = findings(exporter)["InstanceOffline"]
            assert (kept["since"], kept["unknown"]) == (since, True)
            history = events(exporter)
            assert [history.count(each) for each in (("opened", "InstanceOffline"), ("watch_started", None))] == [1, 1]
            assert exporter.values("state_usable") == {None: usable}
            if not usable:
                assert b"cannot be used" in exporter.get("/")
                eventually(lambda: "the state folder cannot be used" in exporter.log.read_text())
        with serving(tmp_path, *arguments, password=standin.password) as exporter:
            eventually(lambda: findings(exporter))
            assert ("InstanceOffline" in findings(exporter)) == usable
            assert (("watch_stopped", None) in events(exporter, "?cluster=shop&since=1h")) == usable


def test_check_says_that_it_cannot_remember_and_still_gives_its_verdict(tmp_path):
    (tmp_path / "state").write_text("a file")
    with StandIn(Synthetic()) as standin:
        result = shardwatch("check", standin.address, "--state.dir", tmp_path / "state", password=standin.password)
    [line] = result.stderr.splitlines()
    assert (result.returncode, "cannot be used" in line) == (0, True)


def test_replays_and_the_demo_leave_the_folder_alone(state_dir, tmp_path):
    recording = RECORDINGS / "picodata/replicaset-stopped.json.gz"
    assert shardwatch("check", "--recording", recording, "--frame=2").returncode == 2
    for command, arguments in (("demo", []), ("serve", ["--recording", recording])):
        with serving(tmp_path, *arguments, command=command) as exporter:
            eventually(lambda: events(exporter))
    assert list(state_dir.iterdir()) == []
