"""The page that Prometheus reads."""

import gzip
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from alerting.replays import story
from product import RECORDINGS, page_of, replayed, samples, values
from programs import program
from shardwatch.memory import Event
from shardwatch.outputs.exposition import Exposition
from shardwatch.outputs.metrics import ClusterMetrics
from shardwatch.transports import recording_file
from standin import Synthetic, Table

GOLDEN = Path(__file__).with_name("golden.prom")


def recorded(name, frame=-1):
    snapshot = replayed(recording_file.load(RECORDINGS / f"{name}.json.gz"), frame, name="shop")
    findings = tuple(replace(finding, since=1_799_999_940) for finding in snapshot.open_findings)
    return replace(snapshot, open_findings=findings, events=(), taken=1_800_000_000, seconds=0.01)


def test_the_page_of_an_outage_is_the_golden_one():
    """UPDATE=1 writes it anew."""
    page = page_of(recorded("picodata/replicaset-stopped", 2))
    if os.environ.get("UPDATE"):
        GOLDEN.write_bytes(page)
    assert page.decode() == GOLDEN.read_text()


def test_promtool_accepts_a_page_of_every_system_together():
    names = [
        "picodata/misplaced-rows",
        "picodata/odd-names",
        "picodata/scale-out",
        "vshard/bucket-lost",
        "citus/standby-down",
    ]
    snapshots = [recorded(name) for name in names]
    named = [
        replace(each, settings=replace(each.settings, name=name)) for each, name in zip(snapshots, names, strict=True)
    ]
    page = Exposition([ClusterMetrics().render(each) for each in named])
    result = subprocess.run([program("promtool"), "check", "metrics"], input=page.plain, capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_rows_are_counted_once_for_each_replicaset_and_each_odd_name_keeps_its_own():
    page = page_of(recorded("picodata/odd-names"))
    totals = {}
    for sample in samples(page):
        if sample.name == "shardwatch_table_rows":
            totals[sample.labels["table"]] = totals.get(sample.labels["table"], 0) + sample.value
    assert totals == {"Orders": 1000, "orders": 2000, "a b": 3000, "заказы": 4000, 'a""b': 600}


def test_under_the_cap_the_largest_tables_and_those_at_fault_stay_and_totals_are_exact():
    tables = [Table(f"t{number}", rows=100_000 + 1000 * number) for number in range(300)]
    cluster = Synthetic(instances=10, tables=[*tables, Table("small", rows=50_000)])
    cluster.misplace_rows("default_1", "default_2", table="small")
    capped, whole = page_of(replayed(cluster, max_series=1500)), page_of(replayed(cluster))
    shown = values(capped, "table_rows", "table").keys()
    assert 1300 < len(samples(capped)) <= 1500
    assert shown == {"small", *(f"t{number}" for number in range(301 - len(shown), 300))}
    assert values(capped, "dropped_series").popitem()[1] == len(samples(whole)) - len(samples(capped))
    assert values(capped, "replicaset_rows", "replicaset") == values(whole, "replicaset_rows", "replicaset")


def test_a_cluster_too_large_for_its_cap_keeps_what_alerts_need():
    cluster = Synthetic(instances=100, tables=5)
    cluster.fill_memory("default_7_1")
    cluster.frame()
    cluster.frame()
    capped, whole = page_of(replayed(cluster, max_series=2600)), page_of(replayed(cluster))
    assert len(samples(capped)) <= 2600
    assert values(capped, "dropped_series").popitem()[1] == len(samples(whole)) - len(samples(capped))
    assert values(capped, "instance_memory_full_ratio", "instance_name")["default_7_1"] == 1
    assert values(capped, "finding", "check") == values(whole, "finding", "check") != {}
    assert len(values(capped, "instance_reachable", "instance_name")) == 100


def test_an_event_is_shown_for_five_minutes():
    snapshot, metrics = recorded("picodata/healthy"), ClusterMetrics()
    event = Event(snapshot.taken, "shop", "restarted", {}, "default_1_1 restarted.")

    def shown(after, *events):
        page = Exposition([metrics.render(replace(snapshot, taken=snapshot.taken + after, events=events))]).plain
        return values(page, "event_timestamp_seconds", "message")

    assert shown(0, event) == shown(299) == {"default_1_1 restarted.": 1_800_000_000}
    assert shown(300) == {}


@pytest.mark.parametrize("name", ["picodata/odd-names", "picodata/scale-out", "citus/standby-down"])
def test_a_page_that_is_kept_from_poll_to_poll_is_the_one_that_would_be_written_afresh(name):
    metrics = ClusterMetrics()
    for snapshot in (replace(each, events=()) for each in story(name)):
        kept, fresh = metrics.render(snapshot), ClusterMetrics().render(snapshot)
        assert kept.keys() == fresh.keys()
        assert {name for name in kept if kept[name] != fresh[name]} <= {"finding_text"}


def test_a_poll_without_news_changes_only_its_own_times():
    snapshot, metrics = recorded("citus/healthy"), ClusterMetrics()
    later = replace(snapshot, taken=snapshot.taken + 5, seconds=0.002)
    before, after = metrics.render(snapshot), metrics.render(later)
    assert after == ClusterMetrics().render(later)
    assert {name for name in after if after[name] is not before[name]} == {
        "poll_timestamp_seconds",
        "poll_duration_seconds",
    }


def test_a_page_made_from_an_earlier_one_is_the_same_as_clusters_change_come_and_go():
    names = ["citus/healthy", "picodata/all-down", "picodata/odd-names", "vshard/bucket-lost"]
    a, b, c, d = (ClusterMetrics().render(story(name)[1 if "down" in name else 0]) for name in names)
    page = None
    for clusters in ([a, b], [a, c], [c, a], [b, b], [a, b, d], [d], [], [a]):
        page = Exposition(clusters, page)
        assert gzip.decompress(page.gzipped) == page.plain == Exposition(clusters).plain
        assert page.plain.count(b"# HELP") == len({name for cluster in clusters for name in cluster})


def test_gzip_holds_the_same_page_for_many_small_clusters():
    snapshot = recorded("citus/healthy")
    named = (replace(snapshot, settings=replace(snapshot.settings, name=f"shop-{number}")) for number in range(30))
    page = Exposition([ClusterMetrics().render(each) for each in named])
    assert gzip.decompress(page.gzipped) == page.plain


def test_gzip_holds_the_same_page_as_sections_change():
    cluster, metrics, page = Synthetic(tables=300), ClusterMetrics(), None
    for change in (lambda: None, lambda: cluster.insert("products", 5), lambda: cluster.stop("default_2_2")):
        change()
        cluster.frame()
        snapshot = replayed(cluster)
        page = Exposition([metrics.render(snapshot)], page)
        assert gzip.decompress(page.gzipped) == page.plain == page_of(snapshot)
