"""The life of a finding. Only evidence ends one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from shardwatch.checks.diagnosis import UNREADABLE, Diagnosis
from shardwatch.checks.finding import Finding, FindingKey, most_urgent_first
from shardwatch.checks.results import GaveWay, Unknown
from shardwatch.memory import Event
from shardwatch.model import Cluster, Subject
from shardwatch.text.wording import UNITS, listing


class _Ended(NamedTuple):
    how: str  # a sentence, unless the check simply passed


def advance(
    open_findings: Sequence[Finding], diagnosis: Diagnosis, cluster: Cluster, name: str, now: float
) -> tuple[tuple[Finding, ...], list[Event]]:
    """The findings that are open after a poll, the most urgent first, and the events of that poll."""
    before = {finding.key: finding for finding in open_findings}
    findings, events = [], []
    for found in diagnosis.exceeded:
        old = before.pop(found.key, None)
        findings.append(replace(found, since=old.since if old else now))
        if old is None:
            events.append(finding_event("opened", found, found.message, name, now))
        elif old.unknown_because:
            events.append(finding_event("confirmed", found, found.message, name, now))
        elif old.labels.get("reason") != found.labels.get("reason"):
            events.append(finding_event("changed", found, found.message, name, now))
    evidence = _Evidence(diagnosis, cluster)
    for old in before.values():
        outcome = evidence.about(old)
        if isinstance(outcome, _Ended):
            events.append(resolved(old, outcome.how, name, now))
            continue
        findings.append(replace(old, unknown_because=outcome.why))
        if not old.unknown_because:
            message = f"This stays open, and cannot be judged now: {outcome.why}. {old.headline}"
            events.append(finding_event("unknown", old, message, name, now))
    return tuple(most_urgent_first(findings)), events


def resolved(finding: Finding, how: str, name: str, now: float) -> Event:
    lasted = UNITS["duration"](max(now - finding.since, 0))
    message = " ".join(filter(None, [f"Ended after {lasted}: {finding.headline}", how]))
    return finding_event("resolved", finding, message, name, now)


def finding_event(kind: str, finding: Finding, message: str, name: str, now: float) -> Event:
    return Event(now, name, kind, finding.labels, message, finding.check.name, str(finding.check.severity))


class _Evidence:
    """What one poll shows about the open findings that it did not find again."""

    def __init__(self, diagnosis: Diagnosis, cluster: Cluster) -> None:
        self._diagnosis = diagnosis
        self._cluster = cluster

    def about(self, finding: Finding) -> _Ended | Unknown:
        if self._cluster.failure:
            return Unknown(UNREADABLE)
        result = self._diagnosis.of_open.get(finding.key)
        if isinstance(result, Unknown):
            return result
        if isinstance(result, GaveWay):
            if any(_overlap(finding.subject, subject) for subject in self._found.get(result.to, ())):
                return _Ended(f"It gave way to {result.to}.")
            return Unknown("a worse fault hides it")
        if result is None:
            return self._about_unlisted(finding)
        if silent := [name for name in finding.witnesses if name in self._silent]:
            return Unknown(f"there is no answer from {listing(silent)}")
        return _Ended("")

    def _about_unlisted(self, finding: Finding) -> _Ended | Unknown:
        for wider in (Subject(finding.subject.tier), Subject()):
            if why := self._unjudged.get((finding.check.key, wider)):
                return Unknown(why)
        if (name := finding.subject.instance_name) in self._silent:
            return Unknown(f"there is no answer from {name}")
        needs = finding.check.needs
        if needs and needs not in self._cluster.features:
            # What a cluster has may show only on the instance that is silent.
            if self._silent or "members" in self._cluster.blind:
                return Unknown("not every instance answers")
            return _Ended("The check no longer applies.")
        if (
            finding.subject.instance_name
            and finding.subject._replace(instance_name="") in self._cluster.with_unlisted_standbys
        ):
            return Unknown("it is known only through its master, which does not answer")
        return _Ended("Its subject has left the cluster.")

    @cached_property
    def _found(self) -> dict[str, list[Subject]]:
        subjects: dict[str, list[Subject]] = {}
        for finding in self._diagnosis.exceeded:
            subjects.setdefault(finding.check.name, []).append(finding.subject)
        return subjects

    @cached_property
    def _unjudged(self) -> dict[FindingKey, str]:
        return {(check.key, each.subject): each.why for check, each in self._diagnosis.unknown}

    @cached_property
    def _silent(self) -> set[str]:
        return {instance.name for instance in self._cluster.instances if instance.reachable is False}


def _overlap(one: Subject, other: Subject) -> bool:
    return all(mine == theirs or not mine or not theirs for mine, theirs in zip(one, other, strict=True))
