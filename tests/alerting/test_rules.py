"""What the rules do with the series of one exporter or two. Every time and word here is written by hand."""

import pytest
import yaml

from alerting.promtool import FIRING, gives, promtool, run, series
from shardwatch.config import load

A, B = {"cluster_name": "a"}, {"cluster_name": "b"}
TIER = {"tier": "t"}
SHARD = {**TIER, "replicaset": "r1"}
MEMBER, OTHER = {**SHARD, "instance_name": "i1"}, {**SHARD, "instance_name": "i2"}
X, Y = {"instance": "x:10301", "pod": "x"}, {"instance": "y:10301", "pod": "y"}
OFFLINE = {"check": "InstanceOffline"}  # a warning, with a hold of five minutes
DOWN = {"alertname": "ShardwatchInstanceOffline", "severity": "warning", **A, **MEMBER}
MISSED = {"alertname": "ShardwatchExporterDown", "severity": "critical", **A}


def exporter(labels, values="1+0x240"):
    return [series("up", labels, values), series("poll_timestamp_seconds", labels, values)]


def finding(labels, values, check="InstanceOffline", severity="warning", evidence="cluster"):
    return series("finding", {**labels, "check": check, "severity": severity, "evidence": evidence}, values)


def check_firing(directory, inputs, expected, only=("InstanceOffline",), every="1m", **options):
    """A firing alert ends at the second evaluation with good news: here that is a minute later, and live a second."""
    cases = [gives(f"max without (alertstate) ({FIRING})", at, alerts) for at, alerts in expected.items()]
    run(directory, {"input_series": inputs, "promql_expr_test": cases}, every=every, only=only, **options)


def configured(directory, text):
    (directory / "config.yml").write_text(text)
    return load(directory / "config.yml", secrets=False)


def test_an_offline_replicaset_fires_after_five_seconds_and_a_shorter_one_does_not(tmp_path):
    inputs = [
        *exporter(A),
        *exporter(B),
        finding({**A, **SHARD}, "_ 1+0x9 stale", "ReplicasetOffline", "critical"),
        finding({**B, **SHARD}, "_ 1+0x4 stale", "ReplicasetOffline", "critical"),
    ]
    alert = {"alertname": "ShardwatchReplicasetOffline", "severity": "critical", **A, **SHARD}
    expected = {"5s": [], "6s": [alert], "7s": [alert], "11s": [alert], "12s": []}
    check_firing(tmp_path, inputs, expected, only=["ReplicasetOffline"], every="1s")


def test_two_exporters_give_one_alert_with_the_users_labels(tmp_path):
    ours = {"job": "whatever", "env": "prod"}
    inputs = [finding({**A, **MEMBER, **ours, **each}, "1+0x9") for each in (X, Y)]
    inputs += [*exporter({**A, **ours, **X}), *exporter({**A, **ours, **Y}), *exporter({**A, **ours, "env": "test"})]
    check_firing(tmp_path, inputs, {"4m": [], "5m": [{**DOWN, **ours}]})


def test_a_fault_that_the_cluster_confirms_fires_though_one_exporter_misses_it(tmp_path):
    inputs = [*exporter({**A, **X}), *exporter({**A, **Y}), finding({**A, **MEMBER, **X}, "1+0x9")]
    check_firing(tmp_path, inputs, {"5m": [DOWN]})


def test_what_may_be_one_exporters_own_trouble_is_quiet_until_the_other_has_it_too(tmp_path):
    inputs = [
        *exporter({**A, **X}),
        *exporter({**A, **Y}),
        finding({**A, **X}, "1+0x30", "ClusterUnreachable", "critical", "exporter"),
        finding({**A, **Y}, "_x10 1+0x9 stale", "ClusterUnreachable", "critical", "exporter"),
    ]
    alert = {"alertname": "ShardwatchClusterUnreachable", "severity": "critical", **A}
    check_firing(tmp_path, inputs, {"10m": [], "11m": [alert], "21m": []}, only=["ClusterUnreachable"])


@pytest.mark.parametrize("other", ["is down", "cannot judge"])
def test_one_exporters_word_is_enough_when_the_other_has_none(tmp_path, other):
    inputs = [*exporter({**A, **X}), finding({**A, **MEMBER, **X}, "1+0x9", evidence="exporter")]
    if other == "cannot judge":
        inputs += [*exporter({**A, **Y}), series("check_unknown", {**A, **Y, **OFFLINE}, "1+0x9")]
    check_firing(tmp_path, inputs, {"5m": [DOWN]})


def test_an_exporter_that_is_cut_off_from_a_member_and_from_the_list_of_members_does_not_outvote_the_other(tmp_path):
    inputs = [
        *exporter({**A, **X}),
        *exporter({**A, **Y}),
        finding({**A, **MEMBER, **X}, "1+0x9", evidence="exporter"),
        series("check_unknown", {**A, **X, **OFFLINE}, "1+0x9"),
    ]
    check_firing(tmp_path, inputs, {"9m": []})


@pytest.mark.parametrize("scope", [MEMBER, TIER, {}], ids=["subject", "tier", "cluster"])
def test_an_alert_outlasts_hours_of_unknown_and_ends_on_good_news(tmp_path, scope):
    """Even if the exporter has forgotten the finding."""
    inputs = [
        *exporter(A),
        finding({**A, **MEMBER}, "1+0x9 stale"),
        series("check_unknown", {**A, **scope, **OFFLINE}, "_x10 1+0x179 stale"),
    ]
    check_firing(tmp_path, inputs, {"10m": [DOWN], "189m": [DOWN], "191m": []})


def test_a_member_that_is_well_ends_its_alert_though_others_may_be_unlisted(tmp_path):
    inputs = [
        *exporter(A),
        finding({**A, **MEMBER}, "1+0x9 stale"),
        finding({**A, **OTHER}, "1+0x9 stale"),
        series("check_unknown", {**A, **OFFLINE}, "1+0x20"),
        series("check_passed", {**A, **OTHER, **OFFLINE, "severity": "warning"}, "_x10 1+0x9"),
    ]
    check_firing(tmp_path, inputs, {"9m": [DOWN, {**DOWN, **OTHER}], "15m": [DOWN]})


def test_an_expelled_member_ends_its_alert_whatever_else_is_unknown(tmp_path):
    inputs = [
        *exporter({**A, **X}),
        finding({**A, **MEMBER, **X}, "1+0x9 stale"),
        series("check_unknown", {**A, **X, **OTHER, **OFFLINE}, "1+0x20"),
        series("check_unknown", {**A, **X, "tier": "another", **OFFLINE}, "1+0x20"),
        series("check_unknown", {**A, **X, "check": "DataSkew"}, "1+0x20"),
        series("check_unknown", {**B, **X, **OFFLINE}, "1+0x20"),
        # An exporter that is cut off, and still remembers the finding.
        *exporter({**A, **Y}),
        series("check_unknown", {**A, **Y, **OFFLINE}, "1+0x20"),
        finding({**A, **MEMBER, **Y}, "1+0x20", evidence="none"),
    ]
    check_firing(tmp_path, inputs, {"9m": [DOWN], "11m": []})


def test_a_member_expelled_during_the_hold_never_fires(tmp_path):
    inputs = [*exporter(A), finding({**A, **MEMBER}, "1+0x4 stale")]
    check_firing(tmp_path, inputs, {"5m": [], "6m": []})


def test_one_stray_sample_never_ripens_while_it_cannot_be_judged(tmp_path):
    inputs = [
        *exporter(A),
        finding({**A, **MEMBER}, "1 stale"),
        finding({**A, **MEMBER}, "_ 1+0x30", evidence="none"),
        series("check_unknown", {**A, **MEMBER, **OFFLINE}, "_ 1+0x30"),
    ]
    ever = gives(f"present_over_time({FIRING}[1h])", "30m", [])
    run(tmp_path, {"input_series": inputs, "promql_expr_test": [ever]}, every="1m", only=["InstanceOffline"])


def test_a_fault_fires_though_every_third_scrape_fails_but_a_stray_sample_does_not(tmp_path):
    patchy = "1 1 stale " * 4
    inputs = [
        *exporter(A, patchy),
        finding({**A, **MEMBER}, patchy),
        *exporter(B, "1 1 stale"),
        finding({**B, **MEMBER}, "_ 1 stale"),
    ]
    check_firing(tmp_path, inputs, {"4m": [], "5m": [DOWN], "8m": [DOWN], "11m": [DOWN]})


def test_an_alert_outlasts_an_exporter_that_comes_back_as_another_pod(tmp_path):
    inputs = [
        *exporter({**A, **X}, "1+0x9 stale"),
        finding({**A, **MEMBER, **X}, "1+0x9 stale"),
        series("up", {**A, **Y}, "_x60 0 1+0x9"),
        series("poll_timestamp_seconds", {**A, **Y}, "_x61 1+0x9"),
        finding({**A, **MEMBER, **Y}, "_x61 1 stale"),
    ]
    expected = {"11m": [DOWN], "12m": [DOWN, MISSED], "60m": [DOWN, MISSED], "61m": [DOWN], "63m": []}
    check_firing(tmp_path, inputs, expected, only=["InstanceOffline", "ExporterDown"])


def test_a_retired_cluster_goes_quiet_after_a_day(tmp_path):
    inputs = [*exporter(A, "1 1 1 stale"), finding({**A, **MEMBER}, "1 1 1 stale")]
    expected = {"23h": [DOWN, MISSED], "25h": []}
    check_firing(tmp_path, inputs, expected, only=["InstanceOffline", "ExporterDown"], every="3m")


def text(cluster, message, values):
    links = {"runbook_url": "http://x/runbooks/vshard/ShardwatchInstanceOffline", "status_url": "http://x/?cluster=a"}
    words = {"message": message, "fix": "Start i1.", **links}
    return series("finding_text", {**cluster, **MEMBER, **OFFLINE, "severity": "warning", **words}, values)


def worded(at, message, runbook="http://x/runbooks/vshard/ShardwatchInstanceOffline", **labels):
    annotations = {
        "summary": "An instance is down",
        "description": f"{message}\nFix: Start i1.",
        "runbook_url": runbook,
        "status_url": "http://x/?cluster=a",
    }
    alert = {"exp_labels": {**A, **MEMBER, "severity": "warning", **labels}, "exp_annotations": annotations}
    return {"eval_time": at, "alertname": "ShardwatchInstanceOffline", "exp_alerts": [alert]}


def test_an_alert_takes_new_words_without_starting_again_and_keeps_the_last_while_its_exporter_is_gone(tmp_path):
    here, namesake = {**A, "namespace": "prod"}, {**A, "namespace": "dev"}
    inputs = [
        *exporter(here, "1+0x9 stale"),
        finding({**here, **MEMBER}, "1+0x9 stale"),
        text(here, "i1 is offline.", "1+0x6 stale"),
        text(here, 'i1 is "{{ still }}" <offline>.', "_x7 1+0x2 stale"),
        text(namesake, "Of another cluster.", "1+0x60"),
    ]
    cases = [
        worded("6m", "i1 is offline.", namespace="prod"),
        *(worded(at, 'i1 is "{{ still }}" <offline>.', namespace="prod") for at in ("7m", "1h")),
    ]
    run(tmp_path, {"input_series": inputs, "alert_rule_test": cases}, every="1m", only=["InstanceOffline"])


def test_links_can_lead_to_runbooks_that_were_exported(tmp_path):
    settings = configured(tmp_path, "rules: {runbook_url: 'https://wiki.example.org/runbooks/'}")
    inputs = [*exporter(A), finding({**A, **MEMBER}, "1+0x9"), text(A, "i1 is offline.", "1+0x9")]
    case = worded("6m", "i1 is offline.", "https://wiki.example.org/runbooks/vshard/ShardwatchInstanceOffline.md")
    test = {"input_series": inputs, "alert_rule_test": [case]}
    run(tmp_path, test, every="1m", only=["InstanceOffline"], settings=settings)


def test_holds_and_the_selector_come_from_the_config(tmp_path):
    settings = configured(
        tmp_path,
        """
        rules: {selector: 'job="ours", replica=~"x|y"', replica_labels: [replica]}
        checks: {InstanceOffline: {hold: 2m}}
        clusters:
          - {name: a, addresses: "postgres://monitor@db1:4327"}
          - {name: b, addresses: "postgres://monitor@db2:4327", checks: {InstanceOffline: {hold: 8m}}}
        """,
    )
    ours = {"job": "ours", "replica": "x"}
    inputs = [
        *exporter({**A, **ours}, "1+0x9 stale"),
        finding({**A, **MEMBER, **ours}, "1+0x9 stale"),
        finding({**B, **MEMBER, **ours}, "1+0x20"),
        finding({**B, **MEMBER, **ours, "job": "theirs"}, "1+0x20"),
    ]
    a, b = ({**DOWN, "job": "ours", **each} for each in (A, B))
    check_firing(tmp_path, inputs, {"1m": [], "2m": [a], "7m": [a], "8m": [a, b], "15m": [a, b]}, settings=settings)
    assert "duplicate" not in promtool("check", "rules", tmp_path / "rules.yml")


@pytest.mark.parametrize("name", ["b", 'x"} or up{a="', "{{ .Oops }} $1 $replicas shardwatch_up \\ заказы"])
@pytest.mark.parametrize("hold", ["2m", "3m"], ids=["shared rule", "own rule"])
def test_a_configured_cluster_that_was_never_reported_is_missed_whatever_its_name(tmp_path, name, hold):
    clusters = [
        {"name": "a", "addresses": "postgres://monitor@db1:4327"},
        {"name": name, "addresses": "postgres://monitor@db2:4327", "checks": {"ExporterDown": {"hold": hold}}},
        {"name": "c", "addresses": "postgres://monitor@db3:4327", "checks": {"ExporterDown": {"enabled": False}}},
    ]
    config = {"clusters": clusters, "rules": {"selector": 'cluster_name!="retired"'}}
    settings = configured(tmp_path, yaml.safe_dump(config))
    inputs = [*exporter(A), *exporter({"cluster_name": "retired"}, "1 stale")]
    expected = {"1m": [], "5m": [{**MISSED, "cluster_name": name}]}
    check_firing(tmp_path, inputs, expected, only=["ExporterDown"], settings=settings)


@pytest.mark.parametrize(
    ("name", "metric", "values", "fires_at"),
    [
        ("ConfigReloadFailed", "config_last_reload_successful", "1 0+0x19 1", 6),
        ("Overloaded", "overloaded", "0 1+0x19 0", 3),
        ("StateUnusable", "state_usable", "1 0+0x19 1", 16),
    ],
)
def test_the_trouble_of_either_exporter_is_one_warning(tmp_path, name, metric, values, fires_at):
    inputs = [series(metric, X, values), series(metric, Y, f"{values[0]}+0x30")]
    alert = {"alertname": f"Shardwatch{name}", "severity": "warning"}
    check_firing(tmp_path, inputs, {f"{fires_at - 1}m": [], f"{fires_at}m": [alert], "21m": []}, only=[name])


def test_the_watchdog_always_fires_with_no_severity_and_a_link(tmp_path):
    annotations = {
        "summary": "Alerting works",
        "description": "This alert always fires, to show that Prometheus and Alertmanager deliver shardwatch's alerts."
        "\nFix: Nothing. Send it to a service that pages when it stops arriving.",
        "runbook_url": "http://x/runbooks/ShardwatchWatchdog",
    }
    alerts = [{"exp_labels": {"severity": "none"}, "exp_annotations": annotations}]
    test = {
        "input_series": [series("web_info", {"url": "http://x"}, "1 stale")],
        "alert_rule_test": [{"eval_time": "10m", "alertname": "ShardwatchWatchdog", "exp_alerts": alerts}],
    }
    run(tmp_path, test, every="1m", only=["Watchdog"])
