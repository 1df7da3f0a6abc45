"""A short campaign on PostgreSQL, and the judge on stories whose verdict is known."""

import pytest

from campaign import judging, postgres
from campaign.judging import Limits, Poll
from campaign.trials import Bench
from campaign.workload import Outcome

# The deadlines are long, so that a busy machine changes no verdict.
SHORT = Limits(outage=4, finding_within=90, critical_within=90, quiet=4)
TRIALS = ["a freezing vacuum and a checkpoint", "a primary is set to read-only", "a replicaset is killed"]


def test_the_promises_hold_on_postgres(tmp_path):
    scenarios = {each.name: each for each in postgres.SCENARIOS}
    with Bench(postgres.Lab(), tmp_path, 1, SHORT, interval="1s") as bench:
        routine, *faults = results = [bench.run(scenarios[name], 1) for name in TRIALS]
    assert [str(result) for result in results if result.broken] == []
    assert routine.saw.startswith("no failure")
    assert all("(critical)" in fault.said and "failed for" in fault.saw for fault in faults)


def polls(severity, start, end, place="s2"):
    finding = {"check": "ReplicasetOffline", "severity": severity, "labels": {"replicaset": place}, "message": ""}
    return [Poll(at, not start <= at < end, [finding] if start <= at < end else []) for at in range(0, 120, 5)]


@pytest.mark.parametrize(
    ("said", "broken"),
    [
        (polls("critical", 15, 75), []),
        (polls("critical", 50, 75), ["no finding named the place in time"]),
        (polls("critical", 15, 75, place="s1"), ["no finding named the place in time", "requests kept failing"]),
        (polls("warning", 15, 75), ["requests kept failing"]),
        (polls("critical", 15, 40), ["the finding ended after 30 s"]),
    ],
)
def test_the_judge_wants_an_outage_named_paged_and_not_forgotten(said, broken):
    [outage] = judging.outages([Outcome(at, 0.1, "refused" if 10 <= at <= 70 else "") for at in range(120)])
    assert [each.split(",")[0] for each in judging.missed(outage, said, ["s2"], Limits(), 70)] == broken


def test_the_judge_knows_a_false_page():
    assert judging.false_alarms([], polls("critical", 15, 20)) == {"ReplicasetOffline"}
    assert judging.notified(polls("critical", 15, 20)) == set()
    assert judging.notified(polls("critical", 15, 30)) == {"ReplicasetOffline"}
