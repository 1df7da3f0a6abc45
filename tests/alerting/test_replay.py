"""What real clusters answered, through the exporter's metrics and the shipped rules."""

import bisect
import re

import pytest

from alerting.promtool import FIRING, gives, run
from alerting.replays import NAMES, every_frame, loaded, polls, story
from alerting.stack import EXPORTED
from product import page_of
from shardwatch.model import Subject

USED = set(re.findall(r"shardwatch_\w+", EXPORTED["rules/shardwatch.rules.yml"]))

SOUND = "healthy|single|tiers|weights|odd-names|rebalanced"
PLANNED = "rolling-restart|scale-out|expel-replicaset|rebalancing|draining"
FAILOVERS = "picodata/(master-killed|leader-killed|instance-frozen|replica-stopped)"


def scraped(snapshot):
    lines = (line.rpartition(" ") for line in page_of(snapshot).decode().split("\n"))
    return {series: value for series, _, value in lines if series.partition("{")[0] in USED}


def test_each_frame_held_long_enough_raises_the_alerts_of_the_findings_that_it_shows(tmp_path):
    inputs, expected = [], []
    for snapshot in every_frame():
        inputs += [{"series": series, "values": f"{value}+0x2"} for series, value in scraped(snapshot).items()]
        for finding in snapshot.diagnosis.exceeded:
            if not finding.settling:
                alert = {"alertname": f"Shardwatch{finding.check.name}", "severity": finding.check.severity.value}
                expected.append({**alert, "cluster_name": snapshot.name, **finding.subject.labels})
    assert len({alert["alertname"] for alert in expected}) >= 30
    case = gives(f"max without (alertstate) ({FIRING})", "24h", expected)
    run(tmp_path, {"input_series": inputs, "promql_expr_test": [case]}, every="12h")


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


def test_the_first_poll_of_an_exporter_that_remembers_nothing_resolves_no_alert():
    """An alert keeps firing if it is found again, or its subject, tier or cluster is unknown."""
    resolved = set()
    for name in NAMES:
        for index, before in enumerate(story(name)):
            for after in polls(name, [index]) if before.diagnosis.exceeded else ():
                found = {each.key for each in after.open_findings}
                unknown = {(check.key, result.subject) for check, result in after.diagnosis.unknown}
                for fault in before.diagnosis.exceeded:
                    wider = (fault.subject, Subject(fault.subject.tier), Subject())
                    if fault.key not in found and not {(fault.check.key, each) for each in wider} & unknown:
                        resolved.add((name, fault.check.name))
    # These are about the past, which only the state folder holds.
    of_the_past = {"WritesDuringStaleRouting", "InstanceFlapping", "RaftLeaderFlapping", "SynchronousReplicationOff"}
    assert {each for each in resolved if each[1] not in of_the_past} <= {
        ("picodata/user-weight-zero", "OperationStuck")
    }
