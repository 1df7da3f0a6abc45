"""Row counts raise a suspicion, and only proof pages."""

import asyncio

import pytest

from product import finding, found, watching
from shardwatch.memory.audits import TableAudit, record_audits
from standin import StandIn, Synthetic


@pytest.fixture
def scene():
    with StandIn(Synthetic(rows=4000)) as standin, watching(standin) as poll:
        poll()
        yield standin.cluster, poll


def minutes(poll, count):
    return [poll(after=60) for _ in range(count)][-1]


def severity(snapshot):
    return str(finding(snapshot, "RowsMisplaced").check.severity) if "RowsMisplaced" in found(snapshot) else None


def audit(cluster, snapshot, misplaced):
    result = TableAudit(
        "default", "products", snapshot.cluster.at + 1, misplaced, cluster.rows(), snapshot.cluster.tiers[0].owned
    )
    asyncio.run(record_audits(snapshot.history.notes, snapshot.cluster.identity, [result]))


def test_counts_alone_are_a_warning_that_no_growth_can_hide(scene):
    cluster, poll = scene
    cluster.misplace_rows("default_2", "default_1", buckets=1500)
    snapshot = minutes(poll, 2)
    assert (severity(snapshot), snapshot.ready) == ("warning", False)
    for _ in range(8):
        cluster.insert("products", 90_000)
        assert severity(poll(after=60)) == "warning"


def test_they_are_found_while_the_table_grows(scene):
    cluster, poll = scene
    cluster.misplace_rows("default_2", "default_1", buckets=1500)
    for _ in range(2):
        cluster.insert("products", 10_000)
        snapshot = poll(after=60)
    assert severity(snapshot) == "warning"


def test_counts_that_even_out_end_the_suspicion(scene):
    cluster, poll = scene
    placement = cluster.tables["products"].placement
    cluster.misplace_rows("default_2", "default_1", buckets=1500)
    assert severity(minutes(poll, 2)) == "warning"
    owner = cluster.replicasets["default_2"]
    placement.move(cluster.replicasets["default_1"], owner, sorted(owner.buckets))
    cluster.commit()
    assert severity(minutes(poll, 1)) is None


def test_a_large_statement_that_has_reached_one_master_is_no_suspicion(scene):
    cluster, poll = scene
    for replicaset in cluster.replicasets.values():
        cluster.tables["products"].placement.add(replicaset, min(replicaset.buckets), 50_000)
        cluster.commit()
        assert severity(poll(after=60)) is None


def test_a_clean_audit_excuses_the_counts_that_it_saw_and_no_more(scene):
    cluster, poll = scene
    cluster.misplace_rows("default_2", "default_1", buckets=500)  # as refused writes would leave them
    audit(cluster, minutes(poll, 2), misplaced=0)
    assert severity(poll()) is None
    assert severity(minutes(poll, 2)) is None
    cluster.misplace_rows("default_2", "default_1", buckets=1500)
    assert severity(minutes(poll, 2)) == "warning"


def test_an_audit_proves_what_counts_cannot_show_and_a_clean_one_ends_it(scene):
    cluster, poll = scene
    audit(cluster, poll(), misplaced=3)
    snapshot = poll()
    assert (severity(snapshot), finding(snapshot, "RowsMisplaced").value, snapshot.ready) == ("critical", 3, False)
    audit(cluster, snapshot, misplaced=0)
    assert severity(poll()) is None


def test_rows_on_a_replicaset_without_buckets_are_proof_which_outlasts_a_rebalance(scene):
    cluster, poll = scene
    cluster.join(2, uptime=3600)
    cluster.set_weight("default_3", 0)
    rows = cluster.misplace_rows("default_1", "default_3", buckets=10)
    proved = finding(minutes(poll, 2), "RowsMisplaced")
    assert (proved.check.severity, proved.labels["reason"], proved.value) == ("critical", "no_buckets", rows)
    cluster.set_weight("default_3", 1)
    cluster.rebalance()
    assert severity(minutes(poll, 3)) == "critical"


def test_counts_and_writes_through_a_stale_router_are_proof_together(scene):
    cluster, poll = scene
    cluster.stale_router("default_1_1", wrong=1500)
    minutes(poll, 1)
    cluster.traffic("default_2", writes=2000)
    cluster.misplace_rows("default_1", "default_2", buckets=1500)
    minutes(poll, 1)
    cluster.refresh_routers()
    assert finding(minutes(poll, 2), "RowsMisplaced").labels["reason"] == "stale_writes"
    assert severity(poll(after=7 * 3600)) == "critical"
