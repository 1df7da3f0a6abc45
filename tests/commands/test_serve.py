import json
import signal
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from benchmarks import chaos

from product import serving, shardwatch, values
from programs import eventually
from shardwatch.cli.demo import SCENARIOS
from standin import StandIn, Synthetic


def write(path, *clusters):
    path.write_text(yaml.safe_dump({"clusters": [{"interval": "100ms", **cluster} for cluster in clusters]}))
    return path


def test_it_starts_before_the_database_logs_changes_only_and_stops_on_sigterm(tmp_path):
    with StandIn(Synthetic()) as standin:
        standin.block(*standin.names)
        config = write(tmp_path / "config.yml", {"name": "shop", "addresses": standin.address})
        with serving(tmp_path, "--config.file", config, "--log.format=json", password=standin.password) as exporter:
            assert exporter.values("up") == {"shop": 0}
            eventually(lambda: exporter.values("cluster_unreachable") == {"shop": 1})
            standin.unblock(*standin.names)
            eventually(lambda: exporter.values("ready") == {"shop": 1} and len(standin.requests("/health")) > 60)
            standin.block(*standin.names, how="timeout")
            exporter.process.terminate()
            assert exporter.process.wait(30) == 0
    lines = [json.loads(line) for line in exporter.log.read_text().splitlines()]
    assert [(line["event"], line.get("check")) for line in lines if line["event"] != "started"] == [
        ("listening", None),
        ("watch_started", None),
        ("opened", "ClusterUnreachable"),
        ("resolved", "ClusterUnreachable"),
        ("stopped", None),
    ]
    assert next(line["fix"] for line in lines if line["level"] == "warning")


def test_scrapes_never_reach_the_database(tmp_path):
    with StandIn(Synthetic()) as standin:
        config = write(
            tmp_path / "config.yml",
            {"name": "shop", "addresses": standin.address, "interval": "1h", "sizes_interval": "1h"},
        )
        with serving(tmp_path, "--config.file", config, password=standin.password) as exporter:
            eventually(lambda: exporter.values("up") == {"shop": 1})
            standin.forget_requests()
            for path in ["/metrics", "/probe?target=shop", "/", "/api/v1/status", "/sd"] * 10:
                assert exporter.get(path)
            assert standin.requests() == []


def test_a_large_page_arrives_whole_after_scrapes_that_were_dropped_midway(tmp_path):
    with (
        StandIn(Synthetic(tables=2000)) as standin,
        serving(tmp_path, standin.address, password=standin.password) as exporter,
    ):
        eventually(lambda: exporter.values("table_rows"))
        for _ in range(5):
            with urllib.request.urlopen(exporter.url + "/metrics") as reply:
                reply.read(10)
        assert exporter.get("/metrics", method="HEAD") == b""
        assert len(exporter.values("table_size_bytes", "table", replicaset="default_2")) == 2000
    assert "level=error" not in exporter.log.read_text()


def test_a_frozen_cluster_costs_only_its_own_data(tmp_path):
    with StandIn(Synthetic()) as frozen, StandIn(Synthetic()) as well:
        config = write(
            tmp_path / "config.yml",
            {"name": "a", "addresses": frozen.address},
            {"name": "b", "addresses": well.address},
        )
        with serving(tmp_path, "--config.file", config, password=well.password) as exporter:
            eventually(lambda: exporter.values("up") == {"a": 1, "b": 1})
            frozen.block(*frozen.names, how="timeout")
            eventually(lambda: exporter.values("cluster_unreachable") == {"a": 1, "b": 0})
            assert exporter.values("up") == {"a": 0, "b": 1}
            with ThreadPoolExecutor(10) as pool:
                for page in pool.map(exporter.get, ["/metrics"] * 10):
                    assert values(page, "replicaset_rows").keys() == {"b"}
                    assert (
                        list(values(page, "instance_reachable", "instance_name", cluster_name="a").values()) == [0] * 4
                    )


def test_a_reload_adds_clusters_keeps_connections_and_survives_a_bad_config(tmp_path):
    with StandIn(Synthetic()) as first, StandIn(Synthetic()) as second:
        a, b = {"name": "a", "addresses": first.address}, {"name": "b", "addresses": second.address}
        config = write(tmp_path / "config.yml", a)
        with serving(tmp_path, "--config.file", config, "--web.enable-lifecycle", password=first.password) as exporter:
            eventually(lambda: exporter.values("ready") == {"a": 1})
            first.forget_requests()
            write(config, a, b)
            exporter.process.send_signal(signal.SIGHUP)
            eventually(lambda: exporter.values("up") == {"a": 1, "b": 1})
            assert first.requests("login") == []

            write(config, b | {"intervall": "1s"})
            with pytest.raises(urllib.error.HTTPError) as refusal:
                exporter.get("/-/reload", method="POST")
            refusal.value.close()
            assert exporter.values("config_last_reload_successful") == {None: 0}
            assert exporter.values("up") == {"a": 1, "b": 1}

            write(config, b)
            exporter.get("/-/reload", method="POST")
            assert exporter.values("config_last_reload_successful") == {None: 1}
            assert exporter.values("up") == {"b": 1}
            eventually(lambda: first.open_connections() == 0)


@pytest.mark.parametrize("right", [True, False])
def test_no_page_or_log_holds_the_password_or_a_token(right, tmp_path):
    with StandIn(Synthetic(), password="zq8Xmarker" if right else "Other-123") as standin:
        address = standin.address.replace("@", ":zq8Xmarker@")
        with serving(tmp_path, address, "--log.level=debug") as exporter:
            eventually(lambda: exporter.values("cluster_unreachable"))
            said = b"".join(map(exporter.get, ["/metrics", "/", "/api/v1/status"])).decode() + exporter.log.read_text()
        assert [
            secret for secret in {"zq8Xmarker", *filter(None, (r.token for r in standin.requests()))} if secret in said
        ] == []


def test_config_check_reports_and_does_not_serve(tmp_path):
    config = write(tmp_path / "config.yml", {"name": "a", "addresses": "postgres://u@127.0.0.1:1"})
    assert shardwatch("serve", "--config.file", config, "--config.check", password="x").returncode == 0
    write(config, {"name": "a", "adresses": "postgres://u@127.0.0.1:1", "timeout": "soon"})
    result = shardwatch("serve", "--config.file", config, "--config.check", password="x")
    assert (result.returncode, "addresses" in result.stderr, "timeout" in result.stderr) == (3, True, True)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_demo_opens_on_its_fault_and_says_that_it_is_a_recording(scenario, tmp_path):
    with serving(tmp_path, scenario, command="demo") as exporter:
        eventually(lambda: exporter.values("up") == {"demo": 1})
        [cluster] = json.loads(exporter.get("/api/v1/status"))["clusters"]
        assert cluster["recording"]
        assert cluster["verdict"] in ("warning", "critical")
    assert "This is a recording" in exporter.log.read_text()


def test_a_short_spell_of_chaos():
    outcome = chaos.run(polls=600, seed=3)
    assert outcome.faults == []
    assert outcome.true_findings
    assert outcome.late.connections <= 12
    assert outcome.late.descriptors <= outcome.early.descriptors + 3
