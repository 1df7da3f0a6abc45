"""Every frame that a real cluster gave us, against what was true of it."""

import pytest
import yaml

from product import RECORDINGS, page_of, replayed, samples
from shardwatch.text.wording import fill
from shardwatch.transports import recording_file

EXPECTED = yaml.safe_load((RECORDINGS / "expected.yml").read_text())


def matches(word, finding):
    name, *values = word.split(":")
    return finding.check.name == name and {*values} <= {finding.check.severity, *finding.labels.values()}


def mistakes(snapshot, case):
    findings = snapshot.findings
    required, allowed, barred = (case.get(key, "").split() for key in ("found", "may", "never"))
    if case.get("ready", snapshot.ready) != snapshot.ready:
        yield f"ready is {snapshot.ready}: {snapshot.waiting_for}"
    yield from (f"missing {word}" for word in required if not any(matches(word, each) for each in findings))
    for each in findings:
        excused = each.check.severity == "info" or any(matches(word, each) for word in required + allowed)
        if not excused or any(matches(word, each) for word in barred):
            yield f"false {each.check.name}: {each.message}"
        if not each.fix or not fill(each.check.says[0], each.facts):
            yield f"{each.check.name} does not say what is wrong and what to do"


@pytest.mark.parametrize("name", EXPECTED)
def test_each_frame_gives_its_findings_and_no_others(name):
    loaded = recording_file.load(RECORDINGS / f"{name}.json.gz")
    for case in EXPECTED[name]:
        for frame in case["frames"]:
            snapshot = replayed(loaded, frame)
            assert list(mistakes(snapshot, case)) == [], f"frame {frame}"
            series = [(sample.name, *sorted(sample.labels.items())) for sample in samples(page_of(snapshot))]
            assert len(series) == len(set(series)), f"frame {frame} repeats a series"


def test_every_recording_of_frames_has_expectations():
    names = {f"{path.parent.name}/{path.name.removesuffix('.json.gz')}" for path in RECORDINGS.glob("*/*.json.gz")}
    assert {name for name in names - EXPECTED.keys() if "/audit-" not in name and "format" not in name} == set()
