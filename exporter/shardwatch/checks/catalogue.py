"""The shape of a check. Its gauge, alert rule, finding and line in the docs all come from one declaration."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from shardwatch.checks.history import History
from shardwatch.model import Cluster, Feature, Subject
from shardwatch.settings import Tunings
from shardwatch.text.wording import pieces

Facts = Mapping[str, str | float | None]


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return list(Severity).index(self)


class Measure(NamedTuple):
    """A check's number for one subject. `facts` fill in its sentences, and may be left out when the value is 0.

    A text fact becomes a label of a companion series, so it must not hold a number that changes from poll to poll.
    """

    subject: Subject
    value: float
    facts: Facts = MappingProxyType({})


class Unknown(NamedTuple):
    """What a check could not judge: one of its subjects, a whole tier, or (with an empty subject) the cluster."""

    subject: Subject
    why: str


Result = Measure | Unknown
Measuring = Callable[[Cluster, History], Iterable[Result]]


@dataclass(frozen=True, kw_only=True)
class Check:
    """One alert rule. A check with two severities is declared twice under one name."""

    name: str
    severity: Severity
    hold: float
    summary: str
    # What is wrong and what it costs. Fields are the subject's labels, `value` and the facts; a number names its
    # unit, as in {share:percent}. A sentence with a fact that is missing is left out.
    says: tuple[str, ...]
    fix: str  # the next step, unless the cluster has a remedy of its own; the fact `variant` picks among those
    metric: str = ""  # without the prefix
    above: float = 0.0
    measure: Measuring | None = None  # its docstring is the gauge's help
    needs: Feature | None = None
    own_sight: bool = False  # about what one exporter sees, so replicas must all agree before it alerts
    witnessed: bool = False  # the same, but only in a cluster whose instances cannot confirm it
    unless: str = ""  # a gauge of the tier that holds the alert back while it is 1
    secondary: bool = False  # the second rule of its name

    @property
    def key(self) -> str:
        """Its name in a config file."""
        return f"{self.name}.{self.severity}" if self.secondary else self.name

    @property
    def fields(self) -> set[str]:
        """The facts that its sentences use."""
        return {name for sentence in self.says for _, name, _ in pieces(sentence) if name}

    def tuned(self, tunings: Tunings) -> "Check":
        if (tuning := tunings.get(self.key)) is None:
            return self
        above = self.above if tuning.threshold is None else tuning.threshold
        return replace(self, above=above, hold=self.hold if tuning.hold is None else tuning.hold)


CATALOGUE: list[Check] = []


def check(
    name: str,
    *,
    severity: Severity,
    hold: float,
    metric: str,
    summary: str,
    says: tuple[str, ...],
    fix: str,
    above: float = 0.0,
    needs: Feature | None = None,
    own_sight: bool = False,
    witnessed: bool = False,
    unless: str = "",
) -> Callable[[Measuring], Measuring]:
    def register(measure: Measuring) -> Measuring:
        CATALOGUE.append(
            Check(
                name=name,
                severity=severity,
                hold=hold,
                summary=summary,
                says=says,
                fix=fix,
                metric=metric,
                above=above,
                measure=measure,
                needs=needs,
                own_sight=own_sight,
                witnessed=witnessed,
                unless=unless,
                secondary=any(earlier.name == name for earlier in CATALOGUE),
            )
        )
        return measure

    return register


def minutes(count: float) -> float:
    return count * 60


def unseen(cluster: Cluster, topic: str) -> str:
    """Why a topic of `Cluster.blind` is unknown."""
    return cluster.blind.get(topic) or f"the {topic} could not be read"
