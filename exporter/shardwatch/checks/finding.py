"""A fault that a check has found in one subject."""

from dataclasses import dataclass

from shardwatch.advice import Facts, Passage, passages
from shardwatch.checks.catalogue import Check
from shardwatch.model import Subject
from shardwatch.text.wording import fill

_LABELS = (*Subject._fields, "reason", "cause", "operation")

FindingKey = tuple[str, Subject]  # `Check.key`, and the subject


@dataclass(frozen=True, slots=True)
class Finding:
    check: Check
    subject: Subject
    value: float
    facts: Facts  # the subject's labels and `value` among them
    fix_template: str
    witnesses: tuple[str, ...] = ()
    settling: bool = False
    since: float = 0.0  # the Unix time at which it opened
    unknown_because: str = ""  # while it cannot be judged, when all else is as it was last seen

    @property
    def key(self) -> FindingKey:
        return self.check.key, self.subject

    @property
    def labels(self) -> dict[str, str]:
        return {name: value for name in _LABELS if isinstance(value := self.facts.get(name), str) and value}

    @property
    def message(self) -> str:
        return " ".join(filter(None, (fill(sentence, self.facts) for sentence in self.check.says)))

    @property
    def headline(self) -> str:
        """The first sentence of its message."""
        return next(filter(None, (fill(sentence, self.facts) for sentence in self.check.says)), self.check.summary)

    @property
    def fix(self) -> str:
        return fill(self.fix_template, self.facts)

    @property
    def fix_passages(self) -> list[Passage]:
        return passages(self.fix_template, self.facts)


def most_urgent_first(findings: list[Finding]) -> list[Finding]:
    """By severity. Then causes come before their effects, and what would page sooner before the rest."""
    names = {finding.check.name for finding in findings}

    def urgency(finding: Finding) -> tuple[int, bool, bool, float, str]:
        check = finding.check
        explained = any(cause.name in names and cause.name != check.name for cause in check.caused_by)
        return check.severity.rank, bool(finding.unknown_because), explained, check.hold, check.key

    return sorted(findings, key=urgency)


def worst_of_each(findings: tuple[Finding, ...]) -> list[Finding]:
    """One for each check's name and subject, of findings that have the most severe first."""
    worst: dict[tuple[str, Subject], Finding] = {}
    for finding in findings:
        worst.setdefault((finding.check.name, finding.subject), finding)
    return list(worst.values())
