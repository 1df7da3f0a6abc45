"""An instance that is slow to answer our probes, and the delays that are not its fault."""

import pytest

from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Instance, Replicaset, Subject, Tier

FAST = [0.002] * 9
PAUSED = [0.002, 1.2, 0.4, 0.9, 0.01, 1.4, 0.7, 0.3, 1.1]


def stalling(**seconds):
    history = History()
    for poll, times in enumerate(zip(*seconds.values(), strict=True)):
        members = [
            Instance(Subject("t", name, name), taken is not None, probe_seconds=taken)
            for name, taken in zip(seconds, times, strict=True)
        ]
        replicasets = tuple(Replicaset(Subject("t", member.name), (member,)) for member in members)
        cluster = Cluster(5.0 * poll, tiers=(Tier("t", replicasets, 0),))
        history = history.after(cluster)
    findings = diagnose(cluster, history, {}).findings
    return [
        f"{each.subject.instance_name} {each.check.severity}"
        for each in findings
        if each.check.name == "InstanceStalling"
    ]


def test_a_master_that_is_paused_most_of_the_time_is_named():
    assert stalling(a=FAST, b=PAUSED) == ["b warning"]


def test_a_master_that_is_seconds_late_or_silent_for_half_a_minute_is_critical():
    assert stalling(a=FAST, b=[0.002, 0.002, 1.7, None, 0.6, 1.2, None, 0.3, 1.9]) == ["b critical"]


@pytest.mark.parametrize(
    "seconds",
    [
        pytest.param({"a": FAST, "b": [0.4] * 9}, id="far away"),
        pytest.param({"a": FAST, "b": [*FAST[:6], 1.9, 1.9, 1.9]}, id="a few slow answers"),
        pytest.param({"a": PAUSED, "b": PAUSED, "c": [2 * each for each in PAUSED]}, id="we are short of CPU"),
        pytest.param({"a": FAST, "b": [0.002, *[None] * 7, 1.5]}, id="it was frozen once"),
        pytest.param({"a": PAUSED}, id="nothing to compare with"),
    ],
)
def test_other_delays_are_not_its_fault(seconds):
    assert stalling(**seconds) == []
