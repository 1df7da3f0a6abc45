"""The chart as Helm renders it, and the job that waits. Nothing here needs a Kubernetes cluster."""

import base64
import json
import re
import subprocess

import pytest
import yaml

from product import ROOT, serving, shardwatch
from programs import eventually, program
from shardwatch import __version__
from standin import StandIn, Synthetic

CHART, EXAMPLE = ROOT / "deploy/helm/shardwatch", ROOT / "deploy/helm/example-values.yaml"
PASSWORD = "p@:/#?%=& '\"\\é-Marker1"
SHOP = {"name": "shop", "addresses": "postgres://monitor@db:4327"}


@pytest.fixture
def template(helm, tmp_path):
    def run(*flags, release="test", chart=CHART, **values):
        (tmp_path / "values.json").write_text(json.dumps(values))
        return helm("template", release, chart, "--values", EXAMPLE, "--values", tmp_path / "values.json", *flags)

    return run


def objects(result, kind):
    assert result.returncode == 0, result.stderr
    return {each["metadata"]["name"]: each for each in yaml.safe_load_all(result.stdout) if each["kind"] == kind}


def mount(result, deployment, directory):
    """Writes out the pod's volume as the kubelet would, and returns its container with paths that lead there."""
    pod = objects(result, "Deployment")[deployment]["spec"]["template"]["spec"]
    config, secret = pod["volumes"][0]["projected"]["sources"]
    for name, text in objects(result, "ConfigMap")[config["configMap"]["name"]]["data"].items():
        (directory / name).write_text(text)
    for name, text in objects(result, "Secret").get(secret["secret"]["name"], {"data": {}})["data"].items():
        (directory / name).write_bytes(base64.b64decode(text))
    [container] = pod["containers"]
    path = container["volumeMounts"][0]["mountPath"]
    return container | {"args": [word.replace(path, str(directory)) for word in container["args"]]}


def test_the_chart_has_the_version_of_the_package_and_links_to_its_rules_and_dashboards():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
    linked = {path.resolve() for path in (CHART / "files").iterdir()}
    assert linked == {ROOT / "rules/shardwatch.rules.yml", *ROOT.glob("dashboards/*.json")}


def test_the_chart_is_valid(helm, template, validate_manifests):
    lint = helm("lint", "--strict", CHART, "--values", EXAMPLE)
    assert lint.returncode == 0, lint.stdout
    rendered = template(release="r" * 53, secret={"existing": "", "files": {"shop": "a", "sessions": "b"}})
    built_in = [each for each in yaml.safe_load_all(rendered.stdout) if "coreos" not in each["apiVersion"]]
    assert validate_manifests(yaml.safe_dump_all(built_in)) == len(built_in) == 13
    assert max(map(len, objects(rendered, "Service"))) <= 63


def test_each_group_has_two_replicas_that_watch_its_clusters_alone(template, tmp_path):
    rendered = template()
    [monitor] = objects(rendered, "ServiceMonitor").values()
    deployments = objects(rendered, "Deployment")
    for group, cluster in {"main": "shop", "edge": "sessions"}.items():
        name, directory = f"test-shardwatch-{group}", tmp_path / group
        directory.mkdir()
        (directory / cluster).write_text("secret")
        result = shardwatch(*mount(rendered, name, directory)["args"], "--config.check")
        assert (result.returncode, result.stderr) == (0, "")
        assert [each["name"] for each in json.loads((directory / "shardwatch.yml").read_text())["clusters"]] == [
            cluster
        ]
        assert deployments[name]["spec"]["replicas"] == 2
        service = objects(rendered, "Service")[name]
        pods = {each: deployment["spec"]["template"]["metadata"]["labels"] for each, deployment in deployments.items()}
        assert [each for each in pods if service["spec"]["selector"].items() <= pods[each].items()] == [name]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


def test_a_pod_logs_in_with_the_secret_and_passes_its_probes_while_the_cluster_is_down(template, tmp_path):
    (tmp_path / "typed").write_text(PASSWORD + "\n")
    name = "магазин: <a> & " + "a long name " * 10 + "#1"
    with StandIn(Synthetic(), password=PASSWORD) as standin:
        cluster = {"name": name, "addresses": [standin.address], "password_file": "shop", "max_series": 1_000_000}
        flag = f"--set-file=secret.files.shop={tmp_path / 'typed'}"
        rendered = template(flag, clusters=[cluster | {"interval": "1s"}], secret={"existing": ""})
        assert "Marker" not in rendered.stdout
        container = mount(rendered, "test-shardwatch-main", tmp_path)
        command, *arguments = (word for word in container["args"] if "listen-address" not in word)
        with serving(tmp_path, *arguments, command=command) as exporter:
            eventually(lambda: exporter.values("up") == {name: 1})
            standin.kill(*standin.names)
            eventually(lambda: exporter.values("up") == {name: 0})
            for probe in ("livenessProbe", "readinessProbe"):
                assert exporter.get(container[probe]["httpGet"]["path"])


def test_only_the_group_whose_config_changed_is_restarted(template):
    def pods(**edge):
        rendered = template(clusters=[SHOP, SHOP | {"name": "other", "group": "edge", **edge}])
        return {name: each["spec"]["template"] for name, each in objects(rendered, "Deployment").items()}

    before, after = pods(), pods(interval="10s")
    assert [name for name in before if before[name] != after[name]] == ["test-shardwatch-edge"]


def test_a_packaged_chart_carries_the_rules_and_dashboards_unchanged(helm, template, tmp_path):
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    rendered = template(chart=next(tmp_path.glob("*.tgz")))
    [rule] = objects(rendered, "PrometheusRule").values()
    assert rule["spec"] == yaml.safe_load((ROOT / "rules/shardwatch.rules.yml").read_text())
    maps = [
        each for each in objects(rendered, "ConfigMap").values() if "grafana_dashboard" in each["metadata"]["labels"]
    ]
    assert {name: json.loads(text) for each in maps for name, text in each["data"].items()} == {
        path.name: json.loads(path.read_text()) for path in ROOT.glob("dashboards/*.json")
    }


def test_your_own_thresholds_reach_the_exporter_and_the_rules(template, tmp_path):
    checks = {"DataSkew": {"threshold": 0.4321}}
    (tmp_path / "config.yml").write_text(yaml.safe_dump({"checks": checks}))
    (tmp_path / "rules.yml").write_text(shardwatch("rules", "--config.file", tmp_path / "config.yml").stdout)
    rendered = template(f"--set-file=prometheusRule.rules={tmp_path / 'rules.yml'}", checks=checks)
    assert "0.4321" in objects(rendered, "ConfigMap")["test-shardwatch-main"]["data"]["shardwatch.yml"]
    [rule] = objects(rendered, "PrometheusRule").values()
    assert "0.4321" in str(rule["spec"])
    (tmp_path / "spec.yml").write_text(yaml.safe_dump(rule["spec"]))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "spec.yml"], check=True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"clusters": []}, "clusters is empty"),
        ({"clusters": [SHOP, SHOP | {"group": "edge"}]}, "repeats a name"),
        ({"clusters": [SHOP | {"addresses": "postgres://monitor:Marker@db:4327"}]}, "password in its address"),
        ({"clusters": [SHOP | {"addresses": ["postgres://db", "postgres://m:Marker/@x@db"]}]}, "password in its"),
        ({"clusters": [SHOP | {"password": "Marker"}]}, "password"),
        ({"clusters": [SHOP | {"group": "Not a name"}]}, "group"),
        ({"clusters": [SHOP | {"checks": {"DataSkew": {"hold": "1h"}}}]}, "shardwatch rules"),
        ({"secret": {"existing": ""}}, "not a key of secret.files"),
        ({"secret": {"files": {"shop": "Marker"}}}, "either secret.existing or secret.files"),
        ({"image": {"repository": ""}}, "image.repository"),
        ({"replica": 3}, "replica"),
    ],
)
def test_values_that_would_not_work_are_refused(template, values, cause):
    result = template(**values)
    assert result.returncode == 1
    assert cause in result.stderr.split("Error:")[1]
    assert "Marker" not in result.stderr


def test_the_init_container_lets_the_load_start_only_on_a_ready_cluster(validate_manifests, tmp_path):
    text = (ROOT / "deploy/wait-job.yaml").read_text()
    assert validate_manifests(text) == 1
    (tmp_path / "shop").write_text(PASSWORD)
    with StandIn(Synthetic(), password=PASSWORD) as standin:
        text = re.sub(r'postgres://[^"]*', standin.address, text).replace("/etc/shardwatch", str(tmp_path))
        [wait] = yaml.safe_load(text)["spec"]["template"]["spec"]["initContainers"]
        assert shardwatch(*wait["args"]).returncode == 0
        standin.cluster.stop("default_2")
        assert shardwatch(*wait["args"], "--timeout=5s").returncode != 0
