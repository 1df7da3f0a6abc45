"""The numbers behind the bars of the status page."""

import asyncio

import pytest

from shardwatch.polling.observer import ReplayObserver
from shardwatch.transports import recording_file
from shardwatch.web.cluster_view import ClusterView
from shardwatch.web.shares import COLUMNS
from shardwatch.web.status_page import Context, render
from standin import Synthetic
from web.exhibit import RECORDINGS, snapshot_of


def tier_of(*source):
    [tier] = ClusterView(snapshot_of(*source)).tiers
    return tier


def column(tier, title):
    index = [each.title for each in COLUMNS].index(title)
    return [row.bars[index] for row in tier.rows]


def test_the_fair_share_follows_the_weights():
    tier = tier_of(Synthetic(weights=(1, 2)))
    assert [(bar.value, bar.fair, bar.width(bar.value)) for bar in column(tier, "Buckets")] == [
        (1000, 1000, 50),
        (2000, 2000, 100),
    ]
    assert [bar.deviation for bar in column(tier, "Rows")] == pytest.approx([0, 0], abs=0.02)


def test_a_replicaset_that_cannot_be_read_makes_no_other_look_too_full():
    cluster = Synthetic(instances=6)
    cluster.stop("default_3")
    first, second, third = column(tier_of(cluster), "Rows")
    assert [first.deviation, second.deviation] == pytest.approx([0, 0], abs=0.02)
    assert third is None


def test_load_is_compared_only_on_a_busy_tier():
    assert [bar.fair for bar in column(tier_of("key-skew"), "Requests/s")] == [None, None]
    assert max(bar.deviation for bar in column(tier_of("hot-replicaset", 2), "Requests/s")) > 0.5


def test_a_replicaset_with_a_finding_is_not_shown_as_sound_although_its_members_are_up():
    assert [row.state for row in tier_of(Synthetic(instances=3)).rows] == ["ok", "warning"]


def test_a_large_tier_starts_with_its_faults_and_then_its_skew():
    cluster = Synthetic(instances=60)
    cluster.skew_key("default_17", 20_000)
    cluster.stop("default_22_2", "default_29")
    first, _, others = tier_of(cluster).split()
    assert [row.replicaset["name"] for row in first[:3]] == ["default_29", "default_22", "default_17"]
    assert len({row.model.name for row in first + others}) == len(first + others) == 30


def test_no_faulty_replicaset_hides_among_the_others():
    cluster = Synthetic(instances=140)
    cluster.stop(*(f"default_{number}_2" for number in range(10, 65)))
    first, more_faulty, others = tier_of(cluster).split()
    assert [len(first), len(more_faulty), len(others)] == [50, 5, 15]
    assert [row.state for row in others] == ["ok"] * 15


def test_a_word_of_prose_marks_no_replicaset():
    view = ClusterView(snapshot_of("../citus/in-doubt-transaction", 2))
    [coordinator] = [row for row in view.tiers[0].rows if row.model.name == "coordinator"]
    assert any("its coordinator" in finding.message for finding in view.findings)
    assert coordinator.state == "ok"


def test_a_replicaset_that_a_finding_only_names_is_marked_too():
    view = ClusterView(snapshot_of("key-skew"))
    [skew] = [finding for finding in view.findings if finding.check.name == "DataSkew"]
    marked = {row.model.name for row in view.tiers[0].rows if skew in row.findings and row.state != "ok"}
    assert marked == {name for name in ("default_1", "default_2") if name in skew.message}
    assert marked - {skew.subject.replicaset}


@pytest.mark.parametrize(
    "path",
    sorted(path for path in RECORDINGS.parent.glob("*/*.json.gz") if not path.name.startswith("audit-")),
    ids=lambda path: f"{path.parent.name}/{path.name.removesuffix('.json.gz')}",
)
def test_every_frame_of_every_recording_gives_a_page_with_its_faults(path):
    played = recording_file.load(path)
    observer = ReplayObserver(played.viewpoint.settings(), played)
    with asyncio.Runner() as runner:
        for frame in range(len(played.frames)):
            observer.replay.show(frame)
            snapshot = runner.run(observer.look())
            page = render([snapshot], snapshot.events, Context())
            assert "This is a recording" in page
            assert all(finding.check.name in page for finding in snapshot.findings)
    assert "</html>" in render([snapshot], [], Context(query="e"))
