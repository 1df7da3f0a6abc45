"""One fault, one page: the shipped routes and inhibitions in a real Alertmanager."""

import graphlib
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from alerting.replays import every_frame
from alerting.stack import alertmanager, api
from programs import eventually
from shardwatch.alerting.alertmanager import inhibitions
from shardwatch.alerting.rules import alert_name
from shardwatch.checks import CATALOGUE, Severity
from shardwatch.checks.catalogue import Cause
from shardwatch.checks.scopes import INSTANCE, REPLICASET

HOLDS = {(alert_name(check), check.severity): check.hold for check in CATALOGUE}
WAITS = {"critical": 5, "warning": 90}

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
    "picodata/three-instances/1": {"InstanceCountNotMultiple"},
    "vshard/election-no-quorum/0": {"RaftNoLeader"},
    "vshard/master-down/0": {"ReplicasetReadOnly"},
}
TWO_FAULTS = {
    "vshard/bucket-lost-and-duplicated/0",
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
            if not each.settling and each.check.severity != "info" and each.check.name != "WritesDuringStaleRouting"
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
            # An effect must not get through before its cause has fired.
            in_time = all(due(each["labels"]) + WAITS[each["labels"]["severity"]] > first for each in raised[frame])
            if not in_time or len({(each["alertname"], each["severity"]) for each in alerts}) > 1:
                several[frame] = names[frame]
        assert several.keys() <= TWO_FAULTS, str({frame: several[frame] for frame in several.keys() - TWO_FAULTS})
        assert {frame: names[frame] for frame in CAUSES} == CAUSES
        return True

    eventually(one_each, 15, interval=0.5)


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


def test_a_page_is_not_sent_again_when_prometheus_repeats_other_alerts_that_have_resolved(tmp_path):
    def offline(replicaset):
        return alert("ReplicasetOffline", "critical", cluster_name="a", replicaset=replicaset)

    def pages(replicaset):
        return [each for each in received if replicaset in [a["labels"]["replicaset"] for a in each.body["alerts"]]]

    with alertmanager(tmp_path, lambda text: text.replace("group_interval: 5s", "group_interval: 1s")) as started:
        address, received = started
        api(address, "/api/v2/alerts", [offline("stays"), offline("r1"), offline("r2")])
        eventually(lambda: pages("stays") and pages("r1") and pages("r2"))
        for turn, replicaset in enumerate(["r1", "r2", "r1", "r2"]):
            ended = {**offline(replicaset), "endsAt": datetime.now(UTC).isoformat()}
            api(address, "/api/v2/alerts", [ended, offline("stays"), offline(f"new{turn}")])
            eventually(lambda turn=turn: pages(f"new{turn}"))
    assert len(pages("stays")) == 1


def test_a_ticket_has_alerts_of_one_kind(tmp_path):
    with alertmanager(tmp_path, lambda text: text.replace("group_wait: 90s", "group_wait: 1s")) as (address, received):
        kinds = [("DataSkew", "t"), ("DataSkew", "u"), ("ArchiveFailing", "t")]
        api(address, "/api/v2/alerts", [alert(name, "warning", cluster_name="a", tier=tier) for name, tier in kinds])
        eventually(lambda: len(received) == 2)
    assert sorted((*each.names(), len(each.alerts())) for each in received) == [("ArchiveFailing", 1), ("DataSkew", 2)]


def test_no_alerts_hide_each_other_in_a_circle():
    """Nobody would be told of any of them."""
    causes = {
        check.key: [
            other.key
            for other in CATALOGUE
            for cause in check.caused_by
            if other is not check
            and (other.name, other.severity) == (cause.name, cause.severity or other.severity)
            and other.severity.rank <= check.severity.rank
        ]
        for check in CATALOGUE
    }
    assert set(graphlib.TopologicalSorter(causes).static_order()) == causes.keys()


def declared(name, severity, scope, *causes):
    return replace(CATALOGUE[0], name=name, key=f"{name}.{severity}", severity=severity, scope=scope, caused_by=causes)


def test_a_warning_never_hides_a_page():
    catalogue = [
        declared("Full", Severity.WARNING, INSTANCE),
        declared("Full", Severity.CRITICAL, INSTANCE),
        declared("Refusing", Severity.CRITICAL, INSTANCE, Cause("Full", within=REPLICASET)),
    ]
    critical = ('alertname = "ShardwatchFull"', 'severity = "critical"')
    replicaset = ("cluster_name", "job", "namespace", "tier", "replicaset")
    assert inhibitions(catalogue) == [
        (critical, ('alertname = "ShardwatchFull"', 'severity = "warning"'), (*replicaset, "instance_name")),
        (critical, ('alertname = "ShardwatchRefusing"',), replicaset),
    ]


def test_every_cause_is_a_check():
    assert {cause.name for check in CATALOGUE for cause in check.caused_by} <= {check.name for check in CATALOGUE}
