"""The chart as Helm renders it, and the job that waits. Nothing here needs a Kubernetes cluster."""

import base64
import json
import re

import pytest
import yaml

from alerting.promtool import gives, promtool
from alerting.stack import alertmanager, api
from product import ROOT, serving, shardwatch
from programs import eventually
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


def mount(result, name, directory):
    """Writes out the pod's volume as the kubelet would, and returns its container with paths that lead there."""
    pod = objects(result, "StatefulSet")[name]["spec"]["template"]["spec"]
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
    linked = {path.resolve() for path in (CHART / "files").iterdir() if path.is_symlink()}
    assert linked == {*ROOT.glob("rules/shardwatch.*"), *ROOT.glob("dashboards/*.json")}


def test_the_chart_is_valid(helm, template, validate_manifests):
    lint = helm("lint", "--strict", CHART, "--values", EXAMPLE)
    assert lint.returncode == 0, lint.stdout
    rendered = template(release="r" * 53, secret={"existing": "", "files": {"shop": "a", "sessions": "b"}})
    built_in = [each for each in yaml.safe_load_all(rendered.stdout) if "coreos" not in each["apiVersion"]]
    assert validate_manifests(yaml.safe_dump_all(built_in)) == len(built_in) == 13
    assert max(map(len, objects(rendered, "StatefulSet"))) <= 52


def test_each_group_has_two_replicas_that_watch_its_clusters_alone(template, tmp_path):
    rendered = template()
    [monitor] = objects(rendered, "ServiceMonitor").values()
    sets = objects(rendered, "StatefulSet")
    for group, cluster in {"main": "shop", "edge": "sessions"}.items():
        name, directory = f"test-shardwatch-{group}", tmp_path / group
        directory.mkdir()
        (directory / cluster).write_text("secret")
        result = shardwatch(*mount(rendered, name, directory)["args"], "--config.check")
        assert (result.returncode, result.stderr) == (0, "")
        assert [each["name"] for each in json.loads((directory / "shardwatch.yml").read_text())["clusters"]] == [
            cluster
        ]
        assert sets[name]["spec"]["replicas"] == 2
        service = objects(rendered, "Service")[name]
        pods = {each: kept["spec"]["template"]["metadata"]["labels"] for each, kept in sets.items()}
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
        return {name: each["spec"]["template"] for name, each in objects(rendered, "StatefulSet").items()}

    before, after = pods(), pods(interval="10s")
    assert [name for name in before if before[name] != after[name]] == ["test-shardwatch-edge"]


def test_a_packaged_chart_carries_the_rules_and_dashboards_unchanged(helm, template, tmp_path):
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    rendered = template(chart=next(tmp_path.glob("*.tgz")))
    [rule] = objects(rendered, "PrometheusRule").values()
    shipped = yaml.safe_load((ROOT / "rules/shardwatch.rules.yml").read_text())
    assert rule["spec"]["groups"][:2] == shipped["groups"][:2]
    maps = [
        each for each in objects(rendered, "ConfigMap").values() if "grafana_dashboard" in each["metadata"]["labels"]
    ]
    assert {name: json.loads(text) for each in maps for name, text in each["data"].items()} == {
        path.name: json.loads(path.read_text()) for path in ROOT.glob("dashboards/*.json")
    }


def test_each_pod_keeps_its_state_where_the_image_looks_for_it(template, validate_manifests):
    folder = re.search(r"SHARDWATCH_STATE_DIR=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    kept = objects(template(), "StatefulSet")["test-shardwatch-main"]["spec"]
    assert {"name": "state", "mountPath": folder} in kept["template"]["spec"]["containers"][0]["volumeMounts"]
    assert [claim["metadata"]["name"] for claim in kept["volumeClaimTemplates"]] == ["state"]
    lost = objects(template(state={"persistent": False}), "StatefulSet")["test-shardwatch-main"]
    assert validate_manifests(yaml.safe_dump(lost)) == 1
    assert {"name": "state", "emptyDir": {}} in lost["spec"]["template"]["spec"]["volumes"]


def test_links_lead_to_each_groups_own_address(template):
    sets = objects(template("--namespace=db"), "StatefulSet").values()
    arguments = [word for each in sets for word in each["spec"]["template"]["spec"]["containers"][0]["args"]]
    assert {word for word in arguments if "external" in word} == {
        "--web.external-url=https://shardwatch.example.org",
        "--web.external-url=http://test-shardwatch-edge.db.svc:10301",
    }


def test_a_threshold_needs_no_rules_and_a_hold_comes_with_your_own(template, tmp_path):
    rendered = template(checks={"DataSkew": {"threshold": 0.4321}})
    assert "0.4321" in objects(rendered, "ConfigMap")["test-shardwatch-main"]["data"]["shardwatch.yml"]
    checks = {"DataSkew": {"hold": "7h"}}
    (tmp_path / "config.yml").write_text(yaml.safe_dump({"checks": checks}))
    (tmp_path / "rules.yml").write_text(shardwatch("rules", "--config.file", tmp_path / "config.yml").stdout)
    rendered = template(f"--set-file=prometheusRule.rules={tmp_path / 'rules.yml'}", checks=checks)
    [rule] = objects(rendered, "PrometheusRule").values()
    assert "'for': '7h'" in str(rule["spec"])


def test_rules_for_fifty_clusters_with_holds_of_their_own_fit_kubectl_apply(tmp_path):
    """It keeps a copy as JSON in an annotation, which may have 256 KiB."""
    tuned = {"DataSkew": {"threshold": 0.5, "hold": "1h"}, "MemoryHigh": {"threshold": 0.9}}
    clusters = [SHOP | {"name": f"shop-{number}", "checks": tuned} for number in range(50)]
    (tmp_path / "config.yml").write_text(json.dumps({"clusters": clusters}, indent=1))
    printed = shardwatch("rules", "--config.file", tmp_path / "config.yml", "--format", "prometheusrule")
    assert printed.returncode == 0, printed.stderr
    assert len(json.dumps(yaml.safe_load(printed.stdout))) < 256 * 1024


def test_pods_that_never_start_are_missed_and_every_alert_has_the_namespace(template, tmp_path):
    [rule] = objects(template("--namespace=db"), "PrometheusRule").values()
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rule["spec"]))
    missed = {"alertname": "ShardwatchExporterDown", "severity": "critical", "namespace": "db"}
    watchdog = {"alertname": "ShardwatchWatchdog", "severity": "none", "namespace": "db"}
    expected = [watchdog, *({**missed, "cluster_name": name} for name in ("shop", "sessions"))]
    case = gives('max without (alertstate) (ALERTS{alertstate="firing"})', "5m", expected)
    test = {"rule_files": ["rules.yml"], "tests": [{"interval": "1m", "promql_expr_test": [case]}]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(test))
    promtool("test", "rules", tmp_path / "test.yml")


def in_alertmanagers_terms(node):
    """As the Prometheus Operator writes an AlertmanagerConfig into Alertmanager's config."""
    if isinstance(node, list):
        return [in_alertmanagers_terms(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "matchType" in node:
        return f"{node['name']}{node['matchType']}{json.dumps(node['value'])}"
    keys = (re.sub(r"_match$", "_matchers", re.sub("([A-Z]+)", r"_\1", key).lower()) for key in node)
    return dict(zip(keys, map(in_alertmanagers_terms, node.values()), strict=True))


def test_the_routes_inhibitions_and_templates_work_in_an_alertmanager(template, tmp_path):
    slack = {"apiURL": "HOOK", "title": 'Hi: {{ template "shardwatch.title" . }}', "text": 'a "plain" text'}
    rendered = template(alertmanagerConfig={"receivers": {"page": {"slackConfigs": [slack]}}})
    [resource] = objects(rendered, "AlertmanagerConfig").values()
    config = in_alertmanagers_terms(resource["spec"])
    kube_prometheus = {"source_matchers": ["alertname=InfoInhibitor"], "target_matchers": ["severity=info"]}
    config["inhibit_rules"].append(kube_prometheus | {"equal": ["namespace"]})
    config["route"] = {"receiver": "nobody", "routes": [config["route"]]}

    def alert(name, severity, **labels):
        labels |= {"alertname": name, "severity": severity, "namespace": "db"}
        return {"labels": labels, "annotations": {"summary": "Down"}}

    alerts = [
        alert("InfoInhibitor", "none"),
        alert("KubeNodeDown", "critical"),
        alert("ShardwatchWatchdog", "none"),
        alert("ShardwatchReplicasetOffline", "critical", cluster_name="a", tier="t", replicaset="r1"),
        alert("ShardwatchPartialResults", "critical", cluster_name="a", tier="t"),
    ]

    def from_the_chart(shipped):
        return yaml.safe_dump(config).replace("HOOK", re.search(r"http://\S+/page", shipped)[0])

    def heard():
        audible = api(address, "/api/v2/alerts", inhibited="false", receiver="page|ticket|heartbeat")
        return {each["labels"]["alertname"] for each in audible}

    with alertmanager(tmp_path, from_the_chart) as (address, received):
        api(address, "/api/v2/alerts", alerts)
        eventually(lambda: heard() == {"ShardwatchWatchdog", "ShardwatchReplicasetOffline"})
        [message] = eventually(lambda: received)[0].body["attachments"]
    assert (message["title"], message["text"]) == ("Hi: [CRITICAL] a: Down (r1)", 'a "plain" text')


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
    assert validate_manifests(text) == 2
    (tmp_path / "shop").write_text(PASSWORD)
    with StandIn(Synthetic(), password=PASSWORD) as standin:
        text = re.sub(r'postgres://[^"]*', standin.address, text).replace("/etc/shardwatch", str(tmp_path))
        [wait] = next(yaml.safe_load_all(text))["spec"]["template"]["spec"]["initContainers"]
        assert shardwatch(*wait["args"]).returncode == 0
        standin.cluster.stop("default_2")
        assert shardwatch(*wait["args"], "--timeout=5s").returncode != 0
