"""How the rules behave with two exporters, several clusters, gaps and a user's settings."""

import subprocess
import sys

import pytest
import yaml
from scripts.rule_files import series

from alerting.promtool import FIRING, gives, promtool, run
from alerting.stack import RULES
from product import ROOT, shardwatch
from programs import program
from shardwatch.alerting import alert_name, runbook_page
from shardwatch.checks import CATALOGUE
from shardwatch.config import load

A, B = {"cluster_name": "a"}, {"cluster_name": "b"}
TIER = {"tier": "t"}
MEMBER = {**TIER, "replicaset": "r1", "instance_name": "i1"}
OTHER = {**TIER, "replicaset": "r1", "instance_name": "i2"}
X, Y = {"instance": "x:10301", "pod": "x"}, {"instance": "y:10301", "pod": "y"}
DOWN = {"alertname": "ShardwatchInstanceOffline", "severity": "warning", **A, **MEMBER}


def exporter(labels, values="1+0x120"):
    return [series("up", labels, values), series("poll_timestamp_seconds", labels, values)]


def check_firing(directory, inputs, expected, only=("InstanceOffline",), every="1m", **options):
    cases = [gives(f"max without (alertstate) ({FIRING})", at, alerts) for at, alerts in expected.items()]
    run(directory, {"input_series": inputs, "promql_expr_test": cases}, every=every, only=only, **options)


def configured(directory, text):
    (directory / "config.yml").write_text(text)
    return load(directory / "config.yml", secrets=False)


def test_the_generated_files_are_up_to_date():
    result = subprocess.run([sys.executable, ROOT / "scripts/generate", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["checks", "long_range"])
def test_the_shipped_unit_tests_pass(name):
    assert "SUCCESS" in promtool("test", "rules", RULES / f"tests/{name}.test.yml")


def test_each_rule_has_a_test_that_fires_and_one_that_stays_quiet():
    groups = [group for path in RULES.glob("tests/*.yml") for group in yaml.safe_load(path.read_text())["tests"]]
    cases = [case for group in groups for case in group["alert_rule_test"]]
    fires = {(case["alertname"], alert["exp_labels"]["severity"]) for case in cases for alert in case["exp_alerts"]}
    assert fires == {(alert_name(check), check.severity) for check in CATALOGUE}
    quiet = {case["alertname"] for case in cases if not case["exp_alerts"]}
    assert quiet == {name for name, _ in fires} - {"ShardwatchWatchdog"}


@pytest.mark.parametrize("check", CATALOGUE, ids=lambda check: check.key)
def test_each_alert_has_its_runbook(check):
    page = (ROOT / "docs/runbooks" / runbook_page(check)).read_text()
    section = page.partition(f"\n## {alert_name(check)}\n")[2].partition("\n## ")[0]
    assert [part for part in ("Meaning", "Cost", "Confirm", "Fix") if f"**{part}.**" not in section] == []


def test_two_exporters_give_one_alert_with_the_users_labels(tmp_path):
    ours = {"job": "whatever", "env": "prod"}
    inputs = [series("instance_offline", {**A, **MEMBER, **ours, **each}, "1+0x9") for each in (X, Y)]
    inputs.append(series("instance_offline", {**A, **MEMBER, **ours, **X, "env": "test"}, "0+0x9"))
    check_firing(tmp_path, inputs, {"6m": [{**DOWN, **ours}]})


def test_one_of_two_exporters_cut_off_is_quiet_until_the_other_is_too(tmp_path):
    inputs = [
        series("cluster_unreachable", {**A, **X}, "1+0x20"),
        series("cluster_unreachable", {**A, **Y}, "0+0x9 1+0x9"),
    ]
    alert = {"alertname": "ShardwatchClusterUnreachable", "severity": "critical", **A}
    check_firing(tmp_path, inputs, {"9m": [], "11m": [alert]}, only=["ClusterUnreachable"])


@pytest.mark.parametrize("sole_witness", [0, 1])
def test_an_outage_that_no_instance_can_confirm_needs_both_exporters(tmp_path, sole_witness):
    shard = {**A, **TIER, "replicaset": "r1"}
    inputs = [
        series("replicaset_offline", {**shard, **X}, "1+0x20"),
        series("replicaset_offline", {**shard, **Y}, "0+0x9 1+0x9"),
        *(series("sole_witness", {**A, **each}, f"{sole_witness}+0x20") for each in (X, Y)),
    ]
    alert = {"alertname": "ShardwatchReplicasetOffline", "severity": "critical", **shard}
    check_firing(tmp_path, inputs, {"9m": [] if sole_witness else [alert], "12m": [alert]}, only=["ReplicasetOffline"])


@pytest.mark.parametrize("scope", [MEMBER, TIER, {}], ids=["subject", "tier", "cluster"])
def test_an_alert_outlasts_hours_of_unknown_and_ends_on_good_news(tmp_path, scope):
    inputs = [
        *exporter(A, "1+0x200"),
        series("instance_offline", {**A, **MEMBER}, "1+0x9 stale _x179 0"),
        series("check_unknown", {**A, **scope, "check": "InstanceOffline"}, "_x10 1+0x179 stale"),
    ]
    check_firing(tmp_path, inputs, {"10m": [DOWN], "189m": [DOWN], "190m": []})


def test_an_expelled_member_ends_its_alert_whatever_else_is_unknown(tmp_path):
    unknown = {"check": "InstanceOffline"}
    inputs = [
        *exporter({**A, **X}),
        series("instance_offline", {**A, **MEMBER, **X}, "1+0x9 stale"),
        series("check_unknown", {**A, **X, **OTHER, **unknown}, "1+0x20"),
        series("check_unknown", {**A, **X, "tier": "another", **unknown}, "1+0x20"),
        series("check_unknown", {**A, **X, "check": "DataSkew"}, "1+0x20"),
        # An exporter that is cut off, and another cluster.
        series("up", {**A, **Y}, "0+0x20"),
        series("check_unknown", {**A, **Y, **unknown}, "1+0x20"),
        series("check_unknown", {**B, **X, **unknown}, "1+0x20"),
    ]
    check_firing(tmp_path, inputs, {"9m": [DOWN], "10m": []})


def test_a_member_expelled_during_the_hold_never_fires(tmp_path):
    inputs = [*exporter(A), series("instance_offline", {**A, **MEMBER}, "1+0x4 stale")]
    check_firing(tmp_path, inputs, {"5m": [], "6m": []})


def test_an_alert_outlasts_an_exporter_that_comes_back_as_another_pod(tmp_path):
    inputs = [
        *exporter({**A, **X}, "1+0x9 stale"),
        series("instance_offline", {**A, **MEMBER, **X}, "1+0x9 stale"),
        series("up", {**A, **Y}, "_x60 0 1+0x9"),
        series("poll_timestamp_seconds", {**A, **Y}, "_x61 1+0x9"),
        series("instance_offline", {**A, **MEMBER, **Y}, "_x61 1 0"),
    ]
    missed = {"alertname": "ShardwatchExporterDown", "severity": "critical", **A}
    expected = {"11m": [DOWN], "12m": [DOWN, missed], "60m": [DOWN, missed], "61m": [DOWN], "62m": []}
    check_firing(tmp_path, inputs, expected, only=["InstanceOffline", "ExporterDown"])


def test_a_retired_cluster_goes_quiet_after_a_day(tmp_path):
    inputs = [*exporter(A, "1 1 1 stale"), series("instance_offline", {**A, **MEMBER}, "1 1 1 stale")]
    missed = {"alertname": "ShardwatchExporterDown", "severity": "critical", **A}
    expected = {"23h": [DOWN, missed], "25h": []}
    check_firing(tmp_path, inputs, expected, only=["InstanceOffline", "ExporterDown"], every="3m")


def test_a_fault_fires_though_every_third_scrape_fails_but_a_stray_sample_does_not(tmp_path):
    patchy = "1 1 stale " * 4
    inputs = [
        *exporter(A, patchy),
        series("instance_offline", {**A, **MEMBER}, patchy),
        *exporter(B, "1 1 stale"),
        series("instance_offline", {**B, **MEMBER}, "0 1 stale"),
    ]
    check_firing(tmp_path, inputs, {"4m": [], "5m": [DOWN], "8m": [DOWN], "11m": [DOWN]})


def test_a_kept_alert_keeps_its_words(tmp_path):
    key, gone = {**A, **TIER, "replicaset": "r1"}, "1+0x4 stale"
    finding = {**key, "check": "ReplicasetOffline", "severity": "critical"}
    figures = {"buckets": 1500, "total": 3000, "share": 0.5}
    inputs = [
        series("up", A, "1+0x4 0+0x60"),
        series("replicaset_offline", key, gone),
        series("finding_info", {**finding, "fix": "Start i1."}, gone),
        *(series("finding_figure", {**finding, "figure": name}, f"{n}+0x4 stale") for name, n in figures.items()),
    ]
    annotations = {
        "summary": "A replicaset is offline, and its data is unavailable",
        "description": "r1 is offline. 1,500 of 3,000 buckets (50%) in tier t are unavailable.\nFix: Start i1.",
        "runbook_url": "docs/runbooks/availability.md#shardwatchreplicasetoffline",
    }
    alerts = [{"exp_labels": {**key, "severity": "critical"}, "exp_annotations": annotations}]
    cases = [{"eval_time": at, "alertname": "ShardwatchReplicasetOffline", "exp_alerts": alerts} for at in ("6m", "1h")]
    run(tmp_path, {"input_series": inputs, "alert_rule_test": cases}, every="1m", only=["ReplicasetOffline"])


def test_a_stale_router_waits_for_discovery_but_a_later_move_does_not_resolve_it(tmp_path):
    router = {**A, **TIER, "instance_name": "i1"}
    inputs = [
        series("router_misrouted_buckets", router, "500+0x14 0"),
        series("tier_routers_settling", {**A, **TIER}, "1+0x4 0+0x4 1+0x9"),
    ]
    alert = {"alertname": "ShardwatchRouterStale", "severity": "warning", **router}
    check_firing(tmp_path, inputs, {"5m": [], "6m": [alert], "14m": [alert], "15m": []}, only=["RouterStale"])


def test_unsafe_writes_are_remembered_for_six_hours_across_a_restart(tmp_path):
    inputs = [series("tier_unsafe_writes_total", {**A, **TIER}, "0 40 40 0+0x50")]
    alert = {"alertname": "ShardwatchWritesDuringStaleRouting", "severity": "warning", **A, **TIER}
    check_firing(tmp_path, inputs, {"5h": [alert], "7h": []}, only=["WritesDuringStaleRouting"], every="10m")


def test_thresholds_holds_and_the_selector_come_from_the_config(tmp_path):
    settings = configured(
        tmp_path,
        """
        rules: {selector: 'job="ours", replica=~"x|y"', replica_labels: [replica]}
        checks: {DataSkew: {threshold: 0.5, hold: 2m}}
        clusters:
          - {name: a, addresses: "postgres://monitor@db1:4327"}
          - {name: b, addresses: "postgres://monitor@db2:4327", checks: {DataSkew: {threshold: 0.1}}}
        """,
    )
    ours = {"job": "ours", "replica": "x"}
    inputs = [
        series("tier_data_skew_ratio", {**A, **ours}, "0.3+0x4 0.6+0x4 stale"),
        series("up", {**A, **ours}, "1+0x9 0+0x9"),
        series("tier_data_skew_ratio", {**B, **ours}, "0.3+0x20"),
        series("tier_data_skew_ratio", {**B, **ours, "job": "theirs"}, "0.9+0x20"),
    ]
    a, b = ({"alertname": "ShardwatchDataSkew", "severity": "warning", "job": "ours", **each} for each in (A, B))
    expected = {"1m": [], "2m": [b], "7m": [a, b], "15m": [a, b]}
    check_firing(tmp_path, inputs, expected, only=["DataSkew"], settings=settings)
    assert "duplicate" not in promtool("check", "rules", tmp_path / "rules.yml")


@pytest.mark.parametrize("name", ["b", 'x"} or up{a="', "{{ .Oops }} $1 $replicas shardwatch_up \\ заказы"])
@pytest.mark.parametrize("hold", ["2m", "3m"], ids=["shared rule", "own rule"])
def test_a_configured_cluster_that_was_never_reported_is_missed_whatever_its_name(tmp_path, name, hold):
    clusters = [
        {"name": "a", "addresses": "postgres://monitor@db1:4327"},
        {"name": name, "addresses": "postgres://monitor@db2:4327", "checks": {"ExporterDown": {"hold": hold}}},
    ]
    config = {"clusters": clusters, "rules": {"selector": 'cluster_name!="retired"'}}
    settings = configured(tmp_path, yaml.safe_dump(config))
    inputs = [*exporter(A), *exporter({"cluster_name": "retired"}, "1 stale")]
    missed = {"alertname": "ShardwatchExporterDown", "severity": "critical", "cluster_name": name}
    check_firing(tmp_path, inputs, {"1m": [], "5m": [missed]}, only=["ExporterDown"], settings=settings)


def test_the_command_prints_the_shipped_rules_and_a_resource_of_the_same():
    rules = yaml.safe_load((RULES / "shardwatch.rules.yml").read_text())
    assert yaml.safe_load(shardwatch("rules").stdout) == rules
    resource = yaml.safe_load(shardwatch("rules", "--format", "prometheusrule").stdout)
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", rules)


def test_a_bad_selector_is_one_line():
    result = shardwatch("rules", "--selector", "job=shardwatch")
    assert (result.returncode, result.stdout) == (3, "")
    assert result.stderr.startswith("shardwatch: --selector: must be label matchers")


def test_the_shipped_files_load():
    assert "FAILED" not in promtool("check", "config", RULES / "prometheus.yml")
    subprocess.run([program("amtool"), "check-config", RULES / "alertmanager.yml"], check=True)
    subprocess.run([program("vmalert"), "-dryRun", "-rule", RULES / "shardwatch.rules.yml"], check=True)
