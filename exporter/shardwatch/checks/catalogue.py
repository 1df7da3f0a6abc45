"""The shape of a check. Its gauge, alert rule, finding and line in the docs all come from one declaration."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple, NotRequired, TypedDict, TypeVar, Unpack

from shardwatch.advice import Facts
from shardwatch.checks.history import History
from shardwatch.checks.results import NotApplicable, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, Scope
from shardwatch.model import Cluster, Feature, Subject, Tier
from shardwatch.settings import Tunings
from shardwatch.text.wording import pieces

S = TypeVar("S")


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return list(Severity).index(self)


class Unit(StrEnum):
    """Of a check's number, and so of its threshold."""

    FLAG = "flag"  # 0 or 1
    COUNT = "count"
    RATIO = "ratio"
    SECONDS = "seconds"
    BYTES = "bytes"
    SCORE = "score"


class Agreement(Enum):
    """Which exporters of a pair must see a fault before it alerts."""

    ANY = auto()
    ALL = auto()  # it is about what one exporter can see
    ALL_IF_SOLE_WITNESS = auto()  # the same, but only in a cluster whose instances cannot confirm it


class BlocksLoad(Enum):
    """When a check keeps `wait` waiting. Its declared threshold counts, whatever the config says."""

    NEVER = auto()
    IF_FOUND = auto()
    UNLESS_PASSED = auto()  # also while it cannot be judged


class Cause(NamedTuple):
    """A fault that explains another, whose alert it then hides. They must agree in the labels that both scopes have."""

    name: str
    within: Scope[Any] | None = None  # fewer labels, such as REPLICASET for a cause on one member of it
    severity: Severity | None = None  # by default, any that is as bad as the effect's


class View(NamedTuple):
    """What a check may look at beside its subject."""

    cluster: Cluster
    history: History
    open: Mapping[Subject, Facts]  # this check's own open findings, for a fault that takes more to end than to begin


TierCondition = Callable[[Tier, View], Unknown | NotApplicable | None]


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
    key: str = ""  # in a config file and in memory: its name, or for a second rule such as "MemoryHigh.critical"
    scope: Scope[Any] = CLUSTER
    unit: Unit = Unit.FLAG
    metric: str = ""  # without the prefix
    above: float = 0.0
    judge: Callable[[Any, View], Result] | None = None  # its docstring is the gauge's help
    needs: Feature | None = None
    tier_condition: TierCondition | None = None  # answers once for all the subjects of a tier, or gives None
    agreement: Agreement = Agreement.ANY
    blocks_load: BlocksLoad = BlocksLoad.NEVER
    caused_by: tuple[Cause, ...] = ()
    enabled: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or self.name)

    @property
    def fields(self) -> set[str]:
        """The facts that its sentences use."""
        return {name for sentence in self.says for _, name, _ in pieces(sentence) if name}

    def tuned(self, tunings: Tunings) -> "Check":
        """Turning off a name turns off both of its rules."""
        own, whole = tunings.get(self.key), tunings.get(self.name)
        if own is None:
            return self if whole is None else replace(self, enabled=whole.enabled)
        return replace(
            self,
            above=self.above if own.threshold is None else own.threshold,
            hold=self.hold if own.hold is None else own.hold,
            enabled=own.enabled and (whole is None or whole.enabled),
        )


class _Declaration(TypedDict):
    severity: Severity
    hold: float
    unit: Unit
    metric: str
    summary: str
    says: tuple[str, ...]
    fix: str
    key: NotRequired[str]
    above: NotRequired[float]
    needs: NotRequired[Feature]
    tier_condition: NotRequired[TierCondition]
    agreement: NotRequired[Agreement]
    blocks_load: NotRequired[BlocksLoad]
    caused_by: NotRequired[tuple[Cause, ...]]


CATALOGUE: list[Check] = []


def check(
    name: str, *, scope: Scope[S], **declaration: Unpack[_Declaration]
) -> Callable[[Callable[[S, View], Result]], Callable[[S, View], Result]]:
    """Declares a function that judges one subject of its scope. The arguments are the fields of `Check`."""

    def register(judge: Callable[[S, View], Result]) -> Callable[[S, View], Result]:
        declared = Check(name=name, scope=scope, judge=judge, **declaration)
        if any(declared.key == other.key for other in CATALOGUE):
            raise ValueError(f"two checks have the key {declared.key}")
        CATALOGUE.append(declared)
        return judge

    return register


def minutes(count: float) -> float:
    return count * 60
