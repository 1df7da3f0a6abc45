import json
import sys
from dataclasses import replace
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from programs import eventually, free_port, program, running
from standin import StandIn, Synthetic
from web.exhibit import RECORDINGS, Fleet, serving, snapshot_of

MANUAL = RECORDINGS.parents[2] / "docs" / "web.md"


def names(reply):
    return [(group["labels"]["cluster_name"], group["labels"]["instance_name"]) for group in reply.json()]


def test_each_instance_is_a_target_with_its_labels_even_while_it_is_down():
    with serving(Fleet(snapshot_of("replicaset-stopped", 2))) as site:
        reply = site.ask("/sd")
    assert reply.headers["Content-Type"] == "application/json"
    assert len(reply.json()) == 4
    assert reply.json()[-1] == {
        "targets": ["127.0.0.1:22204"],
        "labels": {
            "__scheme__": "http",
            "__metrics_path__": "/metrics",
            "cluster_name": "shop",
            "tier": "default",
            "replicaset": "default_2",
            "instance_name": "default_2_2",
        },
    }


def test_a_cluster_that_stops_answering_keeps_its_targets():
    before, after = snapshot_of("all-down", 0, name="before"), snapshot_of("all-down", 1, name="after")
    assert after.cluster.failure
    with serving(Fleet(before, after)) as site:
        targets = [group["targets"] for group in site.ask("/sd").json()]
    assert len(targets) == 8
    assert targets[:4] == targets[4:]


@pytest.mark.parametrize("polled", [False, True])
def test_the_list_is_never_short_of_a_cluster(polled):
    shop, down = snapshot_of("single"), snapshot_of("all-down", 1, name="new")
    never_seen = replace(down, cluster=replace(down.cluster, tiers=()))
    with serving(Fleet(shop, never_seen) if polled else Fleet(shop, missing=["new"])) as site:
        assert (site.ask("/sd").status, site.ask("/sd?cluster=new").status) == (503, 503)
        assert names(site.ask("/sd?cluster=shop")) == [("shop", "default_1_1")]


def test_the_list_is_not_empty_before_the_clusters_are_set_up():
    with serving(Fleet()) as site:
        assert site.ask("/sd").status == 503


def test_prometheus_follows_a_join_and_an_expulsion_with_the_job_from_the_manual(tmp_path):
    exporter, prometheus = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    job = next(block for block in MANUAL.read_text().split("```") if "http_sd_configs" in block).removeprefix("yaml")
    settings = yaml.safe_load(job.replace("127.0.0.1:10301", exporter).replace("30s", "500ms"))
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, **settings}))

    def api(path, **query):
        with urlopen(f"http://{prometheus}/api/v1/{path}?{urlencode(query)}", timeout=30) as response:
            return json.load(response)["data"]

    def scraped():
        return {each["labels"]["instance_name"]: each["health"] for each in api("targets")["activeTargets"]}

    run_prometheus = [program("prometheus"), f"--web.listen-address={prometheus}", "--config.file=prometheus.yml"]
    run_prometheus.append("--storage.tsdb.path=data")
    run_exporter = [sys.executable, "-c", "from shardwatch.cli import main; main()", "serve"]
    run_exporter += ["--config.file=shardwatch.yml", f"--web.listen-address={exporter}"]
    with StandIn(Synthetic(instances=3, factor=2)) as standin:
        (tmp_path / "password").write_text(standin.password)
        cluster = {"name": "shop", "addresses": standin.address, "password_file": "password", "interval": "200ms"}
        (tmp_path / "shardwatch.yml").write_text(yaml.safe_dump({"clusters": [cluster]}))
        with (
            running(run_exporter, tmp_path / "shardwatch.log", cwd=tmp_path),
            running(run_prometheus, tmp_path / "prometheus.log", cwd=tmp_path),
        ):
            eventually(lambda: scraped() == dict.fromkeys(["default_1_1", "default_1_2", "default_2_1"], "up"))
            standin.cluster.join()
            standin.cluster.expel("default_1_2")
            eventually(lambda: scraped() == dict.fromkeys(["default_1_1", "default_2_1", "default_2_2"], "up"))
            [series] = eventually(lambda: api("query", query='tnt_read_only{instance_name="default_2_2"}')["result"])
            labels = api("labels")

    assert series["metric"].items() >= {"cluster_name": "shop", "tier": "default", "replicaset": "default_2"}.items()
    assert "exported_instance_name" not in labels
