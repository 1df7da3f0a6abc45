"""One shard that is unlike the others, on any system."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.drift import PATIENCE, describe, harmful_drift
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Tier
from shardwatch.model.drift import Aspect, Impact, Item, compare, representatives, table_item
from shardwatch.timeline.life import advance

ORDERS, NOTE, INDEX = table_item("orders"), Item("column", "note", "orders"), Item("index", "customer", "orders")
OLD = {ORDERS: "", NOTE: "text"}
NEW = {**OLD, INDEX: ""}


def shards(*views):
    return {f"s{number}": view for number, view in enumerate(views, 1)}


class Story:
    def __init__(self, impact=Impact.POSSIBLE):
        self._impact, self._history, self._open, self._now = impact, History(), (), 0.0

    def poll(self, *views, after=5, changing=False):
        """The open findings on the schema, by severity."""
        self._now += after
        drift = replace(compare(shards(*views), impact=lambda _: self._impact), changing=changing)
        self.tier = Tier("default", (), 0, drift={Aspect.SCHEMA: drift})
        cluster = Cluster(self._now, tiers=(self.tier,))
        self._history = self._history.after(cluster)
        diagnosis = diagnose(cluster, self._history, {}, self._open)
        self._open, _ = advance(self._open, diagnosis, cluster, "bank", self._now)
        return {each.check.severity: each for each in self._open if each.check.name == "SchemaDrift"}


@pytest.mark.parametrize(
    ("views", "sentence"),
    [
        ((NEW, OLD, NEW), "s2 lacks index customer of orders, which s1 and s3 have"),
        ((OLD, NEW), "s1 lacks index customer of orders, which s2 has"),
        ((OLD, OLD, NEW), "s3 has index customer of orders, which s1 and s2 lack"),
        (({**NEW, INDEX: "invalid"}, NEW), "index customer of orders is invalid on s1, and not on s2"),
        ((OLD, {**OLD, NOTE: "int"}, OLD), "s2 has column note of orders as int, where s1 and s3 have text"),
        ((NEW, NEW, {}), "s3 lacks table orders, which s1 and s2 have"),
    ],
)
def test_the_odd_one_out_and_the_exact_difference_are_named(views, sentence):
    assert list(map(describe, compare(shards(*views)).differences)) == [sentence]


def test_a_reference_outranks_the_majority():
    (difference,) = compare(shards(NEW, OLD, OLD), reference="s1").differences
    assert (difference.odd, difference.others) == (("s2", "s3"), ("s1",))
    assert compare(shards(None, NEW, OLD), reference="s1").differences == ()


def test_a_table_is_a_shard_s_own_unless_most_shards_have_it():
    assert compare(shards(OLD, {}), own_tables=True).differences == ()
    assert compare(shards(OLD, OLD, {}, {}), own_tables=True).differences == ()
    assert compare(shards(OLD, OLD, {}), own_tables=True).differences[0].odd == ("s3",)
    assert compare(shards(NEW, OLD, {}, {}, {}), own_tables=True).differences[0].item == INDEX


def test_details_are_needed_from_one_holder_of_each_digest_and_only_if_they_differ():
    assert representatives({"s1": 7, "s2": 7}) == {}
    assert representatives({"s1": 7, "s2": 7, "s3": 8}) == {7: "s1", 8: "s3"}


@given(
    st.lists(st.dictionaries(st.sampled_from([NOTE, INDEX]), st.sampled_from(["", "a", "b"])), min_size=1, max_size=5)
)
@settings(max_examples=100, derandomize=True)
def test_mending_every_difference_makes_the_shards_alike(parts):
    views = shards(*({ORDERS: "", **each} for each in parts))
    for difference in compare(views).differences:
        for holder in difference.odd:
            assert views[holder].pop(difference.item, None) == difference.found
            views[holder] |= {} if difference.usual is None else {difference.item: difference.usual}
    assert all(view == views["s1"] for view in views.values())


def test_a_rolling_migration_does_not_start_the_alert_s_hold_until_it_stops():
    story = Story()
    assert not story.poll(NEW, OLD, OLD, OLD)["warning"].settling
    assert story.poll(NEW, NEW, OLD, OLD, after=600)["warning"].settling
    assert story.poll(NEW, NEW, NEW, OLD, after=600)["warning"].settling
    assert story.poll(NEW, NEW, NEW, OLD, after=PATIENCE + 1)["warning"].settling  # its steps are slow
    assert not story.poll(NEW, NEW, NEW, OLD, after=PATIENCE)["warning"].settling
    assert story.poll(NEW, NEW, NEW, NEW) == {}


def test_an_index_that_is_still_being_built_is_no_finding():
    story = Story()
    assert story.poll(NEW, {**NEW, INDEX: "invalid"}, changing=True) == {}
    assert story.poll(NEW, {**NEW, INDEX: "invalid"}).keys() == {"warning"}


def test_a_shard_that_falls_silent_is_neither_progress_nor_a_cure():
    story = Story()
    story.poll(NEW, NEW, OLD)
    assert not story.poll(NEW, None, OLD)["warning"].settling
    assert story.poll(NEW, NEW, None)["warning"].unknown_because == "s3 could not be compared"


def test_a_second_fault_is_no_migration():
    story = Story()
    story.poll(NEW, NEW, OLD)
    finding = story.poll(NEW, {ORDERS: "", INDEX: ""}, OLD)["warning"]
    assert (finding.value, finding.settling) == (2, False)


def test_a_proved_difference_is_critical_at_the_second_look():
    story = Story(Impact.PROVED)
    assert story.poll(NEW, OLD).keys() == {"warning"}
    assert story.poll(NEW, OLD).keys() == {"warning", "critical"}


@pytest.mark.parametrize(("impact", "blocks"), [(Impact.NONE, False), (Impact.POSSIBLE, True)])
def test_only_a_difference_that_can_fail_requests_keeps_a_load_waiting(impact, blocks):
    story = Story(impact)
    story.poll(NEW, OLD)
    assert bool(harmful_drift(story.tier)) == blocks
