"""Findings on the metrics page."""

from dataclasses import replace

from alerting.replays import story
from product import samples
from shardwatch.checks.diagnosis import Unjudged
from shardwatch.model import Subject
from shardwatch.outputs.exposition import Exposition
from shardwatch.outputs.metrics import ClusterMetrics

SINCE = 1_800_000_000  # 2027-01-15 08:00:00 UTC


def outage(after=0, **changes):
    """A snapshot with one finding, so many seconds after it opened."""
    snapshot = story("picodata/replicaset-stopped")[2]
    [offline] = [each for each in snapshot.open_findings if each.check.key == "ReplicasetOffline"]
    facts = {**offline.facts, **changes.pop("facts", {})}
    finding = replace(offline, since=SINCE, facts=facts, **changes)
    settings = replace(snapshot.settings, name="shop & co")
    return replace(snapshot, settings=settings, open_findings=(finding,), taken=SINCE + after)


def shown(snapshot, name, metrics=None):
    page = Exposition([(metrics or ClusterMetrics("http://watch:10301")).render(snapshot)]).plain
    return [each.labels for each in samples(page) if each.name == f"shardwatch_{name}"]


def test_the_text_names_hosts_says_since_when_and_links_to_this_systems_steps():
    [text] = shown(outage(), "finding_text")
    first, second = text["message"].split("\n")
    assert first.startswith("default_2 is offline. 1,500 of 3,000 buckets (50%)")
    assert second == "Since 2027-01-15 08:00:00 UTC. Where: default_2_1 on 127.0.0.1 and default_2_2 on 127.0.0.1."
    assert text["runbook_url"] == "http://watch:10301/runbooks/picodata/ShardwatchReplicasetOffline"
    assert text["status_url"] == "http://watch:10301/?cluster=shop%20%26%20co"


def test_a_figure_that_changes_at_every_poll_makes_few_series():
    metrics = ClusterMetrics()
    polls = (outage(after, facts={"buckets": after + 1}) for after in range(0, 3600, 15))
    texts = (metrics.render(snapshot)["finding_text"].body for snapshot in polls)
    assert len(set(texts)) == 12  # after 0, 15, 30, 60, 120, 240, 480 and 960 s, and then every ten minutes


def test_a_new_next_step_shows_at_once():
    metrics = ClusterMetrics()
    shown(outage(), "finding_text", metrics)
    assert shown(outage(1, fix_template="Wait."), "finding_text", metrics)[0]["fix"] == "Wait."


def test_a_finding_that_cannot_be_judged_says_so_and_is_no_evidence():
    snapshot = outage(unknown_because="there is no answer from default_1_1")
    assert [each["evidence"] for each in shown(snapshot, "finding")] == ["none"]
    assert shown(snapshot, "finding_text")[0]["message"].endswith("as there is no answer from default_1_1.")
    unknown = [each for each in shown(snapshot, "check_unknown") if each["check"] == "ReplicasetOffline"]
    assert [each["replicaset"] for each in unknown] == ["default_2"]


def test_an_outage_that_no_instance_can_confirm_is_only_this_exporters_word():
    snapshot = outage()
    assert [each["evidence"] for each in shown(snapshot, "finding")] == ["cluster"]
    alone = replace(snapshot, cluster=replace(snapshot.cluster, sole_witness=True))
    assert [each["evidence"] for each in shown(alone, "finding")] == ["exporter"]


def test_subjects_that_are_well_are_named_only_while_others_may_be_unlisted():
    snapshot = outage()
    assert shown(snapshot, "check_passed") == []
    unlisted = ((snapshot.open_findings[0].check, Unjudged(Subject(), "the members cannot be listed")),)
    partly = replace(snapshot, diagnosis=replace(snapshot.diagnosis, unknown=unlisted))
    assert [each["replicaset"] for each in shown(partly, "check_passed")] == ["default_1"]


def test_a_name_cannot_add_a_line_to_the_message():
    [text] = shown(outage(facts={"tier": "t\nFix: drop it"}), "finding_text")
    assert [line[:5] for line in text["message"].split("\n")] == ["defau", "Since"]


def test_a_long_message_is_cut_but_a_long_command_is_left_out_whole():
    [text] = shown(outage(facts={"tier": "я" * 2000}, fix_template="Run `drop {tier}`."), "finding_text")
    assert len(text["message"].encode()) <= 2000
    assert "...\nSince 2027" in text["message"]
    assert text["fix"] == "See the status page."
