"""Properties that hold for a cluster of any shape."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from product import found, replayed
from standin import Synthetic, Table, Tier

ABOUT_PLACEMENT = {"DataSkew", "TableSkew", "RowsMisplaced", "BucketsMissing", "BucketsDuplicated", "BucketsUnbalanced"}


@st.composite
def clusters(draw, roomy=False):
    """`roomy` gives the first tier what a fault needs: replicas, several replicasets, and rows enough to judge."""
    tiers, tables = [], []
    for name in ["default", "cold"][: draw(st.integers(1, 2))]:
        ample = roomy and not tiers
        factor, size = draw(st.integers(2 if ample else 1, 3)), draw(st.integers(3 if ample else 1, 4))
        weights = tuple(draw(st.lists(st.sampled_from([1, 1, 1.5, 2, 3]), max_size=size)))
        buckets = draw(st.integers(1000 if ample else 30, 6000))
        tiers.append(Tier(name, size * factor, factor, buckets, weights, scattered=draw(st.booleans())))
        if ample:
            tables.append(Table("products", draw(st.integers(200_000, 900_000))))
        for rows in draw(st.lists(st.sampled_from([0, 3, 900, 12_000, 40_000]), max_size=3)):
            engine = draw(st.sampled_from(["memtx", "memtx", "vinyl"]))
            tables.append(Table(f"t{len(tables)}", rows, engine, tier=name, row_bytes=draw(st.integers(10, 60))))
    if draw(st.booleans()):
        tiers.append(Tier("arbiter", 1, 1, bucket_count=0))
        tables.append(Table("countries", 200, is_global=True))
    return Synthetic(tiers=tiers, tables=tables, seed=draw(st.integers(0, 1000)))


@given(clusters())
@settings(max_examples=60)
def test_a_healthy_cluster_has_no_findings_and_is_ready(cluster):
    cluster.frame()
    cluster.frame()
    snapshot = replayed(cluster)
    assert (found(snapshot), snapshot.waiting_for) == (set(), ())


VOTER_DOWN = {"RaftQuorumAtRisk"}
SKEW = {"DataSkew", "TableSkew"}
# What to do to the cluster, the findings that must follow, and those that may.
FAULTS = {
    "replica stopped": (lambda c: c.stop("default_3_2"), {"InstanceOffline"}, VOTER_DOWN),
    "master killed": (lambda c: c.kill("default_3_1"), {"InstanceOffline", "ReplicasetReadOnly"}, VOTER_DOWN),
    "replicaset killed": (lambda c: c.kill("default_3"), {"ReplicasetOffline", "InstanceOffline"}, VOTER_DOWN),
    "replicaset stopped": (
        lambda c: c.stop("default_3"),
        {"ReplicasetOffline", "PartialResults", "InstanceOffline"},
        VOTER_DOWN,
    ),
    "leader killed": (
        lambda c: c.kill("default_1_1"),
        {"RaftNoLeader", "InstanceOffline", "ReplicasetReadOnly"},
        VOTER_DOWN,
    ),
    "two writable": (lambda c: c.make_writable("default_2_2"), {"MultipleMasters"}, set()),
    "link broken": (lambda c: c.break_link("default_2_2"), {"ReplicationBroken"}, set()),
    "replica lagging": (lambda c: c.lag("default_2_2", 30), {"ReplicationLag"}, set()),
    "memory full": (lambda c: c.fill_memory("default_2_1"), {"MemoryHigh"}, set()),
    "ddl stuck": (lambda c: c.begin_ddl("orders"), {"OperationStuck"}, set()),
    "one more instance": (
        lambda c: c.join(1),
        {"InstanceCountNotMultiple", "ReplicasetIncomplete", "ReplicasetZeroWeight"},
        set(),
    ),
    "buckets lost": (
        lambda c: c.lose_buckets("default_2", 1),
        {"BucketsMissing"},
        {"RouterStale", "BucketsUnbalanced"},
    ),
    "buckets doubled": (
        lambda c: c.double_buckets("default_1", "default_2", 1),
        {"BucketsDuplicated"},
        {"RouterStale", "BucketsUnbalanced"},
    ),
    "router stale": (lambda c: c.stale_router("default_2_2", wrong=10), {"RouterStale"}, set()),
    "rebalance stuck": (
        lambda c: c.move_buckets("default_1", "default_2", 70),
        {"BucketsUnbalanced", "RebalanceStuck"},
        {"DataSkew"},
    ),
    "rows misplaced": (lambda c: c.misplace_rows("default_1", "default_2", 1000), {"RowsMisplaced"}, SKEW),
    "heavy key": (lambda c: c.skew_key("default_2", 2_000_000), SKEW, set()),
    "hot replicaset": (lambda c: c.load("default_2", reads=900), {"LoadSkew"}, set()),
}


@pytest.mark.parametrize("fault", FAULTS)
@given(clusters(roomy=True))
@settings(max_examples=6)
def test_each_fault_gives_its_own_findings(fault, cluster):
    cause, required, allowed = FAULTS[fault]
    if fault == "hot replicaset":
        cluster.set_weight("default_2", 1)
        cluster.rebalance()
    cluster.frame()
    cause(cluster)
    for _ in range(3):
        cluster.frame(after=20)
    assert (
        required
        <= found(replayed(cluster))
        <= required | allowed | ({"RebalanceStuck"} if "buckets" in fault else set())
    )


@given(clusters(), st.randoms(use_true_random=False), st.sampled_from([0.02, 0.1, 0.4]))
@settings(max_examples=80)
def test_hiding_replies_never_invents_a_fault_of_placement(cluster, random, share):
    for _ in range(3):
        cluster.frame()
    recording = copy.deepcopy(cluster.recording())
    for frame in recording["frames"]:
        for instance in frame["instances"]:
            for protocol in ("sql", "http"):
                kept = {what: reply for what, reply in instance[protocol].items() if random.random() > share}
                silent = {what: {"no_answer": "timeout"} for what in instance[protocol].keys() - kept.keys()}
                instance[protocol] = {"no_answer": "refused"} if random.random() < share / 2 else kept | silent
    for frame in range(3):
        snapshot = replayed(recording, frame)
        assert not found(snapshot) & ABOUT_PLACEMENT
        critical = {each.check.name for each in snapshot.diagnosis.findings if each.check.severity == "critical"}
        assert critical <= {"ClusterUnreachable"}
