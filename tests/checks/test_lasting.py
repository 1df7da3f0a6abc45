"""Only evidence ends a fault: not silence, a second fault, a restart or a reload. And none of those invents one."""

import asyncio
import copy
import random
from dataclasses import replace

import msgspec
import pytest
import yaml

from checks.test_generated_clusters import FAULTS
from product import RECORDINGS, as_recording
from shardwatch.checks import CATALOGUE, Severity
from shardwatch.memory import Memory, Notes
from shardwatch.polling.observer import ReplayObserver
from shardwatch.settings import Tuning
from shardwatch.transports import recording_file
from shardwatch.transports.recording import Error
from standin import Synthetic

EXPECTED = yaml.safe_load((RECORDINGS / "expected.yml").read_text())
WORST = {check.name: min(c.severity.rank for c in CATALOGUE if c.name == check.name) for check in CATALOGUE}
# A server that is silent to everyone is a fault of its own, and these are what it may be called.
OF_SILENCE = {"ClusterUnreachable", "ReplicasetOffline", "ReplicasetReadOnly", "RaftNoLeader"}


def faults(snapshot):
    return {each.key: each for each in snapshot.open_findings if each.check.severity is not Severity.INFO}


def critical(snapshot):
    return {each.check.name for each in snapshot.open_findings if each.check.severity is Severity.CRITICAL}


def followed_by(recording, last, silent=()):
    """Its frames up to `last`, and then twice more with these servers silent."""
    again = copy.deepcopy(recording.frames[last])
    for number in silent:
        again.servers[number].error = Error("silence")
    later = [msgspec.structs.replace(again, at=again.at + seconds) for seconds in (5, 10)]
    return msgspec.structs.replace(recording, frames=[*recording.frames[: last + 1], *later])


async def run(recording, last, between):
    """The snapshots at `last`, and at each later frame. `between` is what happens to the exporter after `last`."""
    settings, snapshots = recording.viewpoint.settings(), []
    with Memory() as memory:
        notes = await memory.notes(settings)
        observer = ReplayObserver(settings, recording, notes)
        await observer.look()
        for index in range(len(recording.frames)):
            if index == last + 1 and between != "nothing":
                notes.close()
                notes = Notes() if between == "amnesia" else await memory.notes(settings)
                if between == "reload":
                    settings = replace(settings, checks={"TableSkew": Tuning(threshold=0.3)})
                observer = ReplayObserver(settings, recording, notes)
            observer.replay.show(index)
            snapshots.append(await observer.look())
    return snapshots[last], snapshots[last + 1 :]


def forgotten(before, later):
    """Findings that ended without giving way to a named one that is as bad."""
    for key, finding in faults(before).items():
        ended_at = next((snapshot for snapshot in later if key not in faults(snapshot)), None)
        if ended_at is None:
            assert faults(later[-1])[key].since == finding.since
            continue
        name = finding.check.name
        if name == "LoadSkew" and all(each.reachable for each in ended_at.cluster.instances):
            continue  # a frame that is repeated shows that the requests have stopped
        [message] = {
            event.message
            for event in ended_at.events
            if (event.kind, event.check, event.severity) == ("resolved", name, finding.check.severity)
            and event.labels == finding.labels
        }
        heir = message.rpartition("It gave way to ")[2].rstrip(".")
        stands = heir in {each.check.name for each in ended_at.open_findings}
        # A server that has stopped holds up no commit, and that is then all there is to say of it.
        if not stands or (WORST[heir] > WORST[name] and heir != "InstanceOffline"):
            yield message


def trials(recording, last, seeded, most):
    """Some servers one at a time, and all together, each with something that may happen to the exporter."""
    servers = range(len(recording.frames[last].servers))
    for silent in [*([number] for number in seeded.sample(servers, min(most, len(servers)))), servers]:
        yield silent, seeded.choice(["nothing", "restart", "reload"])
    yield (), "restart"


def assert_lasts(recording, last, seeded, most):
    for silent, between in trials(recording, last, seeded, most):
        before, later = asyncio.run(run(followed_by(recording, last, silent), last, between))
        trial = f"frame {last}, servers {list(silent)} silent, {between}"
        assert list(forgotten(before, later)) == [], trial
        assert critical(later[-1]) <= critical(before) | (OF_SILENCE if silent else set()), trial


def last_frames_of_faults(name):
    return [max(case["frames"]) for case in EXPECTED[name] if case.get("found")][-2:]


@pytest.mark.parametrize("name", [name for name in EXPECTED if last_frames_of_faults(name)])
def test_a_recorded_fault_outlasts_silence_restarts_and_reloads(name):
    recording = recording_file.load(RECORDINGS / f"{name}.json.gz")
    for last in last_frames_of_faults(name):
        assert_lasts(recording, last, random.Random(name), most=3)


def faulty(fault):
    cluster = Synthetic(instances=9, factor=3, rows=600_000)
    cluster.frame()
    FAULTS[fault][0](cluster)
    cluster.frame()
    cluster.frame()
    return cluster


@pytest.mark.parametrize("fault", FAULTS)
def test_a_generated_fault_outlasts_silence_restarts_and_reloads(fault):
    assert_lasts(as_recording(faulty(fault)), 2, random.Random(fault), most=4)


@pytest.mark.parametrize("second", ["default_2_1", "default_2_2", "default_2_3", "default_2", "default_3"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_generated_fault_outlasts_a_second_one(fault, second):
    cluster = faulty(fault)
    cluster.freeze(second)
    cluster.frame()
    cluster.frame()
    before, later = asyncio.run(run(as_recording(cluster), 2, "nothing"))
    assert list(forgotten(before, later)) == []


@pytest.mark.parametrize("name", EXPECTED)
def test_an_empty_memory_invents_no_critical_finding(name):
    recording = recording_file.load(RECORDINGS / f"{name}.json.gz")
    for last in {max(case["frames"]) for case in EXPECTED[name]}:
        same = followed_by(recording, last)
        _, remembering = asyncio.run(run(same, last, "nothing"))
        _, forgetting = asyncio.run(run(same, last, "amnesia"))
        assert critical(forgetting[-1]) <= critical(remembering[-1]) | {"ClusterUnreachable"}, f"frame {last}"


async def test_a_new_cluster_at_an_old_address_starts_clean():
    old, new = Synthetic(instances=6, seed=1), Synthetic(seed=2)
    old.stop("default_3")
    old.frame()
    new.frame()
    notes = Notes()
    for cluster in (old, new):
        recording = as_recording(cluster)
        snapshot = await ReplayObserver(recording.viewpoint.settings(), recording, notes).look()
    assert snapshot.findings == []
    assert snapshot.events[0].kind == "replaced"
    assert {event.kind for event in snapshot.events[1:]} == {"resolved"}


async def test_a_check_that_is_turned_off_ends_its_finding_and_still_holds_the_gate():
    recording, notes = as_recording(faulty("two writable")), Notes()
    for checks in ({}, {"MultipleMasters": Tuning(enabled=False)}, {"MultipleMasters": Tuning(threshold=5)}):
        observer = ReplayObserver(replace(recording.viewpoint.settings(), checks=checks), recording, notes)
        observer.replay.show(2)
        snapshot = await observer.look()
        assert critical(snapshot) == (set() if checks else {"MultipleMasters"})
        assert "are writable at once" in snapshot.waiting_for[0]
