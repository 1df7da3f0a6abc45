"""What real clusters answered, through the exporter's metrics and the shipped rules."""

import bisect
import re
from collections import defaultdict

import pytest
from scripts.rule_files import expected_alert

from alerting.promtool import FIRING, gives, run
from alerting.replays import NAMES, every_frame, loaded, polls, story
from alerting.stack import RULES
from product import page_of
from shardwatch.alerting import alert_name
from shardwatch.checks import CATALOGUE
from shardwatch.model import Subject

USED = set(re.findall(r"shardwatch_\w+", (RULES / "shardwatch.rules.yml").read_text()))
USED |= {"shardwatch_finding_info", "shardwatch_finding_figure"}

SOUND = "healthy|single|tiers|weights|odd-names|rebalanced"
PLANNED = "rolling-restart|scale-out|expel-replicaset|rebalancing|draining"
FAILOVERS = "picodata/(master-killed|leader-killed|instance-frozen|replica-stopped)"


def scraped(snapshot):
    lines = (line.rpartition(" ") for line in page_of(snapshot).decode().split("\n"))
    return {series: value for series, _, value in lines if series.partition("{")[0] in USED}


def test_each_frame_held_long_enough_raises_the_alerts_of_its_findings_in_their_words(tmp_path):
    inputs, expected = [], defaultdict(list)
    for snapshot in every_frame():
        for series, value in scraped(snapshot).items():
            start = 0 if series.startswith("shardwatch_tier_unsafe_writes_total") else value
            inputs.append({"series": series, "values": f"{start} {value}"})
        for finding in snapshot.diagnosis.exceeded:
            if not (finding.check.unless and snapshot.trends.routers_settling[finding.subject.tier]):
                expected[alert_name(finding.check)].append(expected_alert(finding, {"cluster_name": snapshot.name}))
    assert len(expected) >= 30
    names = {alert_name(check) for check in CATALOGUE} - {"ShardwatchWatchdog"}
    cases = [{"eval_time": "1h", "alertname": name, "exp_alerts": expected[name]} for name in sorted(names)]
    run(tmp_path, {"input_series": inputs, "alert_rule_test": cases}, every="1h")


def in_time(name, step, steps):
    """The recording in its own time, staying on its last frame."""
    times = [frame.at - loaded(name).frames[0].at for frame in loaded(name).frames]
    pages = [scraped(snapshot) for snapshot in story(name)]
    shown = [pages[bisect.bisect_right(times, step * index) - 1] for index in range(steps)]
    for series in dict.fromkeys(series for page in pages for series in page):
        yield {"series": series, "values": " ".join(page.get(series, "stale") for page in shown)}


@pytest.mark.parametrize("kinds", [f".*[/-]({SOUND})", f"(picodata|citus)/({PLANNED})", FAILOVERS])
def test_sound_clusters_planned_work_and_failovers_that_complete_tell_nobody(tmp_path, kinds):
    names = [name for name in NAMES if re.fullmatch(kinds, name)]
    assert len(names) >= 4
    check_notified(tmp_path, names, [])


def test_a_killed_replicaset_fires_within_its_own_recording(tmp_path):
    alerts = [{"alertname": "ShardwatchReplicasetOffline", "replicaset": "default_2"}]
    check_notified(tmp_path, ["picodata/replicaset-killed"], alerts, but="PartialResults")


def check_notified(directory, names, expected, but="WritesDuringStaleRouting"):
    longest = max(loaded(name).frames[-1].at - loaded(name).frames[0].at for name in names)
    steps = int(longest // 5) + 3
    alerts = FIRING.replace("}", f', severity!="info", alertname!="Shardwatch{but}"}}')
    inputs = [series for name in names for series in in_time(name, 5, steps)]
    ever = gives(f"max by (alertname, replicaset) (present_over_time({alerts}[1d]))", f"{5 * (steps - 1)}s", expected)
    run(directory, {"input_series": inputs, "promql_expr_test": [ever]}, every="5s")


def test_the_first_poll_after_a_restart_resolves_no_alert():
    """A rule keeps firing if its gauge is still over, or its subject, tier or cluster is unknown."""
    resolved = set()
    for name in NAMES:
        for index, before in enumerate(story(name)):
            faults = [each for each in before.diagnosis.exceeded if not each.check.metric.endswith("_total")]
            for after in polls(name, [index]) if faults else ():
                found = {(each.check.key, each.subject) for each in after.diagnosis.exceeded}
                unknown = {(check.key, result.subject) for check, result in after.diagnosis.unknown}
                for fault in faults:
                    scopes = {
                        (fault.check.key, each) for each in (fault.subject, Subject(fault.subject.tier), Subject())
                    }
                    if (fault.check.key, fault.subject) not in found and not scopes & unknown:
                        resolved.add((name, fault.check.name))
    # Only an exporter that saw the weight change knows that it was never applied.
    assert resolved == {("picodata/user-weight-zero", "OperationStuck")}
