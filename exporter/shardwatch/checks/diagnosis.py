"""The runner: every check, on every one of its subjects, at one poll."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shardwatch.advice import Facts
from shardwatch.checks.catalogue import CATALOGUE, BlocksLoad, Check, View
from shardwatch.checks.finding import Finding, FindingKey, most_urgent_first, worst_of_each
from shardwatch.checks.history import History
from shardwatch.checks.results import GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, TABLE, Scope
from shardwatch.model import Cluster, Subject
from shardwatch.settings import Tunings
from shardwatch.text.wording import fill

UNREADABLE = "the cluster cannot be read"
_JUDGES_FAILURE = "ClusterUnreachable"  # the one check that can judge a cluster that cannot be read

# The subjects of a scope, by the number of their tier if it has them by tier. None if they cannot be listed.
_Listed = dict[tuple[Scope[Any], int], Sequence[tuple[Subject, Any]] | None]


class Unjudged(NamedTuple):
    """What a check could not judge: one of its subjects, a whole tier, or (with an empty subject) the cluster."""

    subject: Subject
    why: str


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """One poll's evidence. What is open, with what earlier polls found, is in `Snapshot.findings`."""

    values: Mapping[str, list[tuple[Subject, float]]]  # by metric
    exceeded: tuple[Finding, ...]  # every rule that is over its threshold, the most severe first
    unknown: tuple[tuple[Check, Unjudged], ...]
    # For the findings that were open: the answer about each, unless its subject is no longer listed.
    of_open: Mapping[FindingKey, Result] = field(default_factory=dict)
    # For the gates, by the declared thresholds and with every check on.
    blocking: tuple[Finding, ...] = ()
    blocking_unknown: tuple[tuple[Check, Unjudged], ...] = ()
    standing_limits: int = 0  # how many of `unknown` can never be judged

    @property
    def findings(self) -> list[Finding]:
        """One for each check and subject, at the worst severity that it reaches."""
        return worst_of_each(self.exceeded)


def diagnose(
    cluster: Cluster,
    history: History,
    tunings: Tunings,
    open_findings: Iterable[Finding] = (),
    address: str = "ADDRESS",
) -> Diagnosis:
    """`address` becomes the fact `cluster_address`, with which a next step can give one of our commands whole."""
    already: dict[str, dict[Subject, Facts]] = {}
    for finding in open_findings:
        already.setdefault(finding.check.key, {})[finding.subject] = finding.facts
    run = _Run(cluster, address)
    none_open = View(cluster, history, {})
    for declared in CATALOGUE:
        if declared.judge and (declared.needs is None or declared.needs in cluster.features):
            view = View(cluster, history, already[declared.key]) if declared.key in already else none_open
            run.apply(declared, declared.tuned(tunings) if tunings else declared, view)
    return Diagnosis(
        values=run.values,
        exceeded=tuple(most_urgent_first(run.exceeded)),
        unknown=tuple(run.unknown),
        of_open=run.of_open,
        blocking=tuple(most_urgent_first(run.blocking)),
        blocking_unknown=tuple(run.blocking_unknown),
        standing_limits=run.standing_limits,
    )


class _Run:
    def __init__(self, cluster: Cluster, address: str) -> None:
        self.values: dict[str, list[tuple[Subject, float]]] = {}
        self.exceeded: list[Finding] = []
        self.unknown: list[tuple[Check, Unjudged]] = []
        self.of_open: dict[FindingKey, Result] = {}
        self.blocking: list[Finding] = []
        self.blocking_unknown: list[tuple[Check, Unjudged]] = []
        self.standing_limits = 0
        self._cluster = cluster
        self._address = address
        self._listed: _Listed = {}

    def apply(self, declared: Check, tuned: Check, view: View) -> None:
        """A check that is turned off keeps its gauge, and its say in the gates."""
        measured: list[tuple[Subject, float]] = []
        lowest_threshold = min(declared.above, tuned.above)
        for subject, result in self._results(declared, view):
            if isinstance(result, Measure):
                measured.append((subject, result.value))
                if result.value > lowest_threshold:
                    self._found(declared, tuned, subject, result)
            elif isinstance(result, Unknown):
                if tuned.enabled:
                    self.unknown.append((tuned, Unjudged(subject, result.why)))
                    self.standing_limits += result.standing
                if declared.blocks_load is BlocksLoad.UNLESS_PASSED:
                    self.blocking_unknown.append((declared, Unjudged(subject, result.why)))
            elif isinstance(result, GaveWay):
                measured.append((subject, 0))
            if subject in view.open:
                self.of_open[declared.key, subject] = result
        if measured:
            self.values[declared.metric] = measured

    def _results(self, check: Check, view: View) -> Iterator[tuple[Subject, Result]]:
        cluster, scope, judge = self._cluster, check.scope, check.judge
        assert judge
        if cluster.failure and check.key != _JUDGES_FAILURE:
            yield Subject(), Unknown(UNREADABLE)
            return
        if scope is not CLUSTER and (why := cluster.blind.get("members")):
            yield Subject(), Unknown(why)
        if scope.of_cluster:
            for subject, thing in scope.of_cluster(cluster):
                yield subject, judge(thing, view)
            return
        for number, tier in enumerate(cluster.tiers):
            answer = check.tier_condition(tier, view) if check.tier_condition else None
            if isinstance(answer, Unknown):
                yield tier.subject, answer
            elif answer is not None:
                yield from ((subject, answer) for subject in view.open if subject.tier == tier.name)
            elif (subjects := self._subjects(scope, number)) is None:
                yield tier.subject, Unknown(cluster.why_unknown("tables" if scope is TABLE else "members"))
            else:
                for subject, thing in subjects:
                    yield subject, judge(thing, view)

    def _subjects(self, scope: Scope[Any], tier_number: int) -> Sequence[tuple[Subject, Any]] | None:
        if (scope, tier_number) not in self._listed:
            assert scope.of_tier
            subjects = scope.of_tier(self._cluster.tiers[tier_number])
            self._listed[scope, tier_number] = None if subjects is None else list(subjects)
        return self._listed[scope, tier_number]

    def _found(self, declared: Check, tuned: Check, subject: Subject, measure: Measure) -> None:
        facts = {**measure.facts, **subject.labels, "value": measure.value, "cluster_address": self._address}
        steps = (measure.fix, *self._remedies(tuned, subject, facts))
        fix = next((step for step in steps if step and fill(step, facts)), tuned.fix)
        witnesses = measure.witnesses
        if witnesses is None:
            witnesses = (subject.instance_name,) if subject.instance_name else ()
        finding = Finding(tuned, subject, measure.value, facts, fix, witnesses, measure.settling)
        if tuned.enabled and measure.value > tuned.above:
            self.exceeded.append(finding)
        if declared.blocks_load is not BlocksLoad.NEVER and measure.value > declared.above:
            self.blocking.append(finding)

    def _remedies(self, check: Check, subject: Subject, facts: Facts) -> Iterator[str]:
        """The system's own next steps, the most particular first."""
        by_subject = self._cluster.remedies_by_subject
        replicaset = Subject(subject.tier, subject.replicaset)
        for remedies in (by_subject.get(subject, {}), by_subject.get(replicaset, {}), self._cluster.remedies):
            yield remedies.get(f"{check.name}:{facts.get('variant')}", "")
            yield remedies.get(check.name, "")
