"""From a cluster's sockets to a webhook, through the real programs."""

import yaml

from alerting.promtool import FIRING
from alerting.stack import alertmanager, api, free_address, prometheus, query, shipped
from product import COMMAND, Exporter, environment, serving
from programs import eventually, program, running
from standin import StandIn, Synthetic


def assert_names_the_loss(alert):
    assert (alert["labels"]["alertname"], alert["labels"]["replicaset"]) == ("ShardwatchReplicasetOffline", "default_2")
    description = alert["annotations"]["description"]
    assert description.startswith("default_2 is offline. 1,500 of 3,000 buckets (50%) in tier default are unavailable.")
    assert "\nFix: Start default_2_1 or default_2_2" in description


def test_a_stopped_replicaset_pages_once_and_resolves_while_a_healthy_cluster_pages_nobody(tmp_path):
    with StandIn("replicaset-stopped") as faulty, StandIn("healthy") as healthy:
        clusters = [{"name": "faulty", "addresses": faulty.address}, {"name": "healthy", "addresses": healthy.address}]
        (tmp_path / "shardwatch.yml").write_text(yaml.safe_dump({"clusters": clusters}))
        with (
            serving(tmp_path, "--config.file", tmp_path / "shardwatch.yml", password=faulty.password) as exporter,
            alertmanager(tmp_path) as (manager, received),
            prometheus(tmp_path, exporter, manager) as server,
        ):
            eventually(lambda: len(query(server, "shardwatch_up == 1")) == 2)
            faulty.show(2)
            [alert] = eventually(lambda: received, 120)[0].alerts()
            assert_names_the_loss(alert)

            eventually(lambda: api(manager, "/api/v2/alerts", filter="alertname=ShardwatchPartialResults"))
            faulty.show(4)
            eventually(lambda: "ReplicasetOffline" in received[-1].names("resolved"), 120)

            assert [(each.receiver, each.names()) for each in received] == [
                ("page", {"ReplicasetOffline"}),
                ("page", set()),
            ]
            assert query(server, FIRING.replace("}", ', cluster_name="healthy"}') + "[1h]") == []
            eventually(lambda: len(query(server, 'up{job="shardwatch-instances", replicaset="default_2"}')) == 4, 120)
            groups = api(server, "/api/v1/rules")["data"]["groups"]
            assert [rule["name"] for group in groups for rule in group["rules"] if rule.get("lastError")] == []


def test_vmalert_sends_the_same_page(tmp_path):
    storage, rules = free_address(), shipped("shardwatch.rules.yml", tmp_path)
    with (
        StandIn("replicaset-stopped", frame=2) as standin,
        serving(tmp_path, standin.address, password=standin.password) as exporter,
        alertmanager(tmp_path) as (manager, received),
    ):
        job = {"job_name": "any", "scrape_interval": "1s", "static_configs": [{"targets": [exporter.url[7:]]}]}
        (tmp_path / "scrape.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
        database = [program("victoria-metrics"), f"-httpListenAddr={storage}", f"-storageDataPath={tmp_path}/vm"]
        database += [f"-promscrape.config={tmp_path}/scrape.yml", "-search.latencyOffset=2s"]
        ruler = [program("vmalert"), f"-httpListenAddr={free_address()}", f"-rule={rules}"]
        ruler += [f"-{flag}.url=http://{storage}" for flag in ("datasource", "remoteWrite")]
        with running(database, tmp_path / "vm.log"):
            eventually(lambda: query(storage, "shardwatch_finding"), 120)
            with running([*ruler, f"-notifier.url=http://{manager}"], tmp_path / "vmalert.log"):
                [alert] = eventually(lambda: received, 120)[0].alerts()
    assert_names_the_loss(alert)


def test_a_page_outlasts_an_exporter_that_dies_and_comes_back_knowing_nothing_of_a_cluster_that_is_all_down(tmp_path):
    listen = free_address()

    def exporter(state):
        flags = ["--cluster.name=shop", f"--web.listen-address={listen}", f"--state.dir={tmp_path / state}"]
        command = [*COMMAND, "serve", standin.address, *flags]
        return running(command, tmp_path / "shardwatch.log", env=environment(standin.password))

    def evaluated_while(condition):
        """Waits until the rules have run three times on it."""
        [since] = eventually(lambda: query(server, condition), 120)
        eventually(lambda: query(server, f"timestamp({firing}) > {since['value'][0] + 3}"))

    firing = 'ALERTS{alertname="ShardwatchReplicasetOffline", alertstate="firing"}'
    with (
        StandIn(Synthetic()) as standin,
        alertmanager(tmp_path) as (manager, received),
        exporter("old") as first,
        prometheus(tmp_path, Exporter(first, None, f"http://{listen}"), manager) as server,
    ):
        standin.cluster.stop("default_2")
        eventually(lambda: received, 120)
        first.kill()
        evaluated_while('up{job="shardwatch"} == 0')
        standin.kill(*standin.names)
        with exporter("new"):
            evaluated_while("shardwatch_cluster_unreachable == 1")
            [alert] = api(manager, "/api/v2/alerts", filter="alertname=ShardwatchReplicasetOffline")
    assert_names_the_loss(alert)
    assert [each.names() for each in received if each.names() != {"ClusterUnreachable"}] == [{"ReplicasetOffline"}]
