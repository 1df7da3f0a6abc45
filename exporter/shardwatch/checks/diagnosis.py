"""Every check applied to one poll."""

from collections.abc import Mapping
from dataclasses import dataclass

from shardwatch.checks import CATALOGUE
from shardwatch.checks.availability import cluster_unreachable
from shardwatch.checks.catalogue import Check, Facts, Measure, Unknown
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Subject
from shardwatch.settings import Tunings
from shardwatch.text.wording import fill

_LABELS = (*Subject._fields, "reason", "cause", "operation")


@dataclass(frozen=True, slots=True)
class Finding:
    check: Check
    subject: Subject
    value: float
    facts: Facts  # the subject's labels and `value` among them
    fix: str

    @property
    def labels(self) -> dict[str, str]:
        return {name: value for name in _LABELS if isinstance(value := self.facts.get(name), str) and value}

    @property
    def message(self) -> str:
        return " ".join(filter(None, (fill(sentence, self.facts) for sentence in self.check.says)))


@dataclass(frozen=True, slots=True)
class Diagnosis:
    values: Mapping[str, list[tuple[Subject, float]]]  # by metric
    exceeded: tuple[Finding, ...]  # every rule that is over its threshold, the most severe first
    unknown: tuple[tuple[Check, Unknown], ...]

    @property
    def findings(self) -> list[Finding]:
        """One for each check and subject, at the worst severity that it reaches."""
        worst: dict[tuple[str, Subject], Finding] = {}
        for finding in self.exceeded:
            worst.setdefault((finding.check.name, finding.subject), finding)
        return list(worst.values())


def diagnose(cluster: Cluster, history: History, tunings: Tunings) -> Diagnosis:
    values: dict[str, list[tuple[Subject, float]]] = {}
    exceeded, unknown = [], []
    for check in (check.tuned(tunings) for check in CATALOGUE):
        if check.measure is None or (check.needs and check.needs not in cluster.features):
            continue
        if cluster.failure and check.measure is not cluster_unreachable:
            unknown.append((check, Unknown(Subject(), "the cluster cannot be read")))
            continue
        if (why := cluster.blind.get("members")) and check.metric.startswith(
            ("tier", "replicaset", "instance", "table")
        ):
            unknown.append((check, Unknown(Subject(), why)))
        measured = values[check.metric] = []
        for result in check.measure(cluster, history):
            if isinstance(result, Unknown):
                unknown.append((check, result))
                continue
            measured.append((result.subject, result.value))
            if result.value > check.above:
                exceeded.append(_finding(check, result, cluster))
    exceeded.sort(key=lambda finding: finding.check.severity.rank)
    return Diagnosis(values, tuple(exceeded), tuple(unknown))


def _finding(check: Check, measure: Measure, cluster: Cluster) -> Finding:
    facts = {**measure.facts, **measure.subject.labels, "value": measure.value}
    remedy = cluster.remedies.get(f"{check.name}:{facts.get('variant')}") or cluster.remedies.get(check.name, "")
    return Finding(check, measure.subject, measure.value, facts, fill(remedy, facts) or fill(check.fix, facts))
