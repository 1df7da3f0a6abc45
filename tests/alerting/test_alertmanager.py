"""One fault, one page: the shipped routing, inhibitions and template in a real Alertmanager."""

import re
from collections import defaultdict

import pytest
import yaml

from alerting.replays import every_frame
from alerting.stack import RULES, alertmanager, api
from programs import eventually
from shardwatch.alerting import alert_name
from shardwatch.checks import CATALOGUE

HOLDS = {(alert_name(check), check.severity): check.hold for check in CATALOGUE}
WAITS = {"critical": 2, "warning": 90}

CAUSES = {
    "picodata/replicaset-stopped/2": {"ReplicasetOffline"},
    "picodata/replicaset-killed/4": {"ReplicasetOffline"},
    "picodata/v26.2-quorum-lost/2": {"ReplicasetOffline"},
    "picodata/quorum-lost/3": {"RaftNoLeader"},
    "picodata/all-down/1": {"ClusterUnreachable"},
    "picodata/ddl-stuck/2": {"ReplicasetReadOnly"},
    "picodata/replica-stopped/2": {"InstanceOffline"},
    "picodata/replication-broken/3": {"ReplicationBroken"},
    "picodata/misplaced-rows/0": {"RowsMisplaced"},
    "picodata/key-skew/1": {"DataSkew"},
    "picodata/rebalance-stuck/3": {"RebalanceStuck"},
    "picodata/not-bootstrapped/0": {"TierNotBootstrapped"},
    "picodata/three-instances/1": {"InstanceCountNotMultiple", "ReplicasetIncomplete", "ReplicasetZeroWeight"},
    "vshard/election-no-quorum/0": {"RaftNoLeader"},
    "vshard/master-down/0": {"ReplicasetReadOnly"},
}
TWO_FAULTS = {
    "picodata/quorum-lost/1",  # members of two replicasets, before the leader has noticed
    "postgres/fdw/2",  # a dropped partition, then a stopped shard
    "postgres/opentenbase/2",  # a stopped data node, then the transaction manager
}


def alert(name, severity, **labels):
    return {"labels": {"alertname": f"Shardwatch{name}", "severity": severity, **labels}}


def audible(address, alerts):
    """Posts the alerts, and gives those that would reach a person."""
    api(address, "/api/v2/alerts", alerts)
    shown = api(address, "/api/v2/alerts", inhibited="false", receiver="page|ticket")
    return [each["labels"] for each in shown]


@pytest.fixture
def manager(tmp_path):
    with alertmanager(tmp_path) as (address, _):
        yield address


def test_each_recorded_fault_is_one_notification_that_names_its_cause(manager):
    """All frames at once, each as a cluster, so an inhibition that crossed clusters would lose a page.

    Unsafe writes are left out: they call for an audit whatever caused them, so they are meant to notify.
    """
    raised = {
        snapshot.name: [
            alert(each.check.name, each.check.severity, cluster_name=snapshot.name, **each.subject.labels)
            for each in snapshot.diagnosis.exceeded
            if each.check.severity != "info" and each.check.name != "WritesDuringStaleRouting"
        ]
        for snapshot in every_frame()
    }

    def due(labels):
        return HOLDS[labels["alertname"], labels["severity"]]

    def one_each():
        heard = defaultdict(list)
        for labels in audible(manager, [each for alerts in raised.values() for each in alerts]):
            heard[labels["cluster_name"]].append(labels)
        assert heard.keys() == {name for name, alerts in raised.items() if alerts}
        names = {frame: {each["alertname"].removeprefix("Shardwatch") for each in heard[frame]} for frame in heard}
        several = {}
        for frame, alerts in heard.items():
            first = min(map(due, alerts))
            together = all(due(each) <= first + WAITS[each["severity"]] for each in alerts)
            # An effect must not get through before its cause has fired.
            in_time = all(due(each["labels"]) + WAITS[each["labels"]["severity"]] > first for each in raised[frame])
            if not (together and in_time and len({each["severity"] for each in alerts}) == 1):
                several[frame] = names[frame]
        assert several.keys() == TWO_FAULTS, several
        assert {frame: names[frame] for frame in CAUSES} == CAUSES
        return True

    eventually(one_each, 30, interval=0.5)


def test_a_fault_hides_nothing_in_another_replicaset_tier_or_cluster(manager):
    here = {"cluster_name": "a", "tier": "t", "replicaset": "r1"}
    others = [
        alert("InstanceOffline", "warning", **{**here, "replicaset": "r2"}),
        alert("RaftNoLeader", "critical", **{**here, "replicaset": "r2", "tier": "u"}),
        alert("PartialResults", "critical", cluster_name="a", tier="u"),
        alert("PartialResults", "critical", cluster_name="b", tier="t"),
        alert("PartialResults", "critical", cluster_name="a", tier="t", namespace="staging"),
    ]
    cause, effect = alert("ReplicasetOffline", "critical", **here), alert("InstanceOffline", "warning", **here)
    expected = {frozenset(each["labels"].items()) for each in [cause, *others]}
    eventually(lambda: {frozenset(each.items()) for each in audible(manager, [cause, effect, *others])} == expected)


def test_an_offline_replicaset_does_not_queue_behind_another_page(tmp_path):
    with alertmanager(tmp_path) as (address, received):
        api(address, "/api/v2/alerts", [alert("BucketsMissing", "critical", cluster_name="a")])
        eventually(lambda: received)
        api(address, "/api/v2/alerts", [alert("ReplicasetOffline", "critical", cluster_name="a", replicaset="r1")])
        eventually(lambda: len(received) > 1)
    assert [(each.receiver, each.names()) for each in received] == [
        ("page", {"BucketsMissing"}),
        ("page", {"ReplicasetOffline"}),
    ]


def test_inhibitions_name_only_alerts_that_exist_and_stay_in_their_cluster():
    for rule in yaml.safe_load((RULES / "alertmanager.yml").read_text())["inhibit_rules"]:
        assert "cluster_name" in rule["equal"]
        for matcher in (rule["source_matchers"][0], rule["target_matchers"][0]):
            names = re.fullmatch(r'alertname =~? "Shardwatch\(?([\w|]+)\)?"', matcher)[1]
            assert set(names.split("|")) <= {check.name for check in CATALOGUE}


def test_the_template_gives_a_message_that_says_what_to_do(tmp_path):
    def to_chat(text):
        settings = (
            """title: '{{ template "shardwatch.title" . }}'\n        text: '{{ template "shardwatch.text" . }}'"""
        )
        return re.sub(
            r"webhook_configs:\n      - url: (.*)", rf"slack_configs:\n      - api_url: \1\n        {settings}", text
        )

    annotations = {"summary": "A replicaset is offline", "description": "r1 is offline.\nFix: Start i1."}
    down = alert("ReplicasetOffline", "critical", cluster_name="a", replicaset="r1")
    with alertmanager(tmp_path, to_chat) as (address, received):
        api(address, "/api/v2/alerts", [{**down, "annotations": {**annotations, "runbook_url": "https://runbook"}}])
        [message] = eventually(lambda: received)[0].body["attachments"]
    assert message["title"] == "[CRITICAL] a: A replicaset is offline"
    assert message["text"].strip() == "r1 is offline.\nFix: Start i1.\nRunbook: https://runbook"
