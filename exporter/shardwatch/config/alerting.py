"""The `checks` and `rules` sections."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from shardwatch.checks import CATALOGUE
from shardwatch.checks.catalogue import Unit
from shardwatch.config.loader import Section
from shardwatch.config.values import Duration, Flag, Number, number, text
from shardwatch.errors import UsageError
from shardwatch.model import Subject
from shardwatch.settings import RuleSettings, Tuning, Tunings
from shardwatch.text.durations import parse_duration

_LABEL = r"(?!__)[A-Za-z_][A-Za-z0-9_]*"
_ESCAPE = r"\\(?:[abfnrtv\\]|[0-3][0-7]{2}|x[0-9A-Fa-f]{2}|u(?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})"
_STRING = rf""""(?:[^"\\\n]|\\"|{_ESCAPE})*"|'(?:[^'\\\n]|\\'|{_ESCAPE})*'|`[^`\n]*`"""
_MATCHER = re.compile(rf"\s*({_LABEL})\s*(=~|!~|!=|=)\s*({_STRING})\s*(?:,|\Z)")
# Look-around, atomic groups, possessive repeats and back-references, which Python has and Prometheus's RE2 lacks.
_NOT_RE2 = re.compile(r"\(\?(?:[=!>#(]|<[=!]|P=)|[*+?]\+|\\[1-9]")
_OWN_LABELS = ("cluster_name", *Subject._fields)


def _seconds(value: str) -> float:
    return parse_duration(value) if value[-1:].isalpha() else number(value)


@dataclass
class TuningSection(Section):
    enabled: Flag | None = None
    threshold: Number | None = None
    hold: Duration | None = None


@dataclass
class _TuningInSeconds(TuningSection):
    threshold: Annotated[float, _seconds] | None = None


_CHECKS = {check.key: _TuningInSeconds if check.unit is Unit.SECONDS else TuningSection for check in CATALOGUE}
Checks = Annotated[Mapping[str, TuningSection], _CHECKS]


def tunings(sections: Checks, general: Tunings) -> Tunings:
    """Each value replaces only the same value in `general`."""
    merged = dict(general)
    for key, section in sections.items():
        merged[key] = replace(general.get(key, Tuning()), **section.given("enabled", "threshold", "hold"))
    return merged


def parse_selector(selector: str) -> str:
    """PromQL label matchers, with or without their braces, in the form that can be pasted between braces."""
    body = selector.strip()
    if body.startswith("{") and body.endswith("}"):
        body = body[1:-1].strip()
    matchers: list[str] = []
    position = 0
    while position < len(body):
        match = _MATCHER.match(body, position)
        if not match or not match[3].isprintable():
            raise UsageError('must be label matchers, such as job="shardwatch", namespace=~"db-.*"')
        if "~" in match[2] and not _is_regex(match[3]):
            raise UsageError(f"the regular expression in matcher {len(matchers) + 1} is not valid in Prometheus")
        matchers.append("".join(match.groups()))
        position = match.end()
    return ", ".join(matchers)


def _is_regex(literal: str) -> bool:
    pattern = literal[1:-1]
    if literal[0] != "`":
        pattern = pattern.encode("latin-1", "backslashreplace").decode("unicode_escape")
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of [[:alpha:]], which RE2 knows
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return False
    return not _NOT_RE2.search(re.sub(r"\\[^1-9]|\[[^\]\[]*\]", "x", pattern))


def _replica_label(value: str) -> str:
    if not re.fullmatch(_LABEL, value):
        raise UsageError("must be a label name, such as pod; write several as [instance, pod]")
    if value in _OWN_LABELS:
        raise UsageError("is one of shardwatch's own labels: without it, different faults would merge into one alert")
    return value


def _runbook_url(value: str) -> str:
    # Prometheus would run {{ in an annotation as a template.
    if re.search(r"[\s{}]", text(value)):
        raise UsageError("must be a URL, with spaces and braces written as % escapes")
    return value.rstrip("/")


@dataclass
class RulesSection(Section):
    selector: Annotated[str, parse_selector] | None = None
    replica_labels: tuple[Annotated[str, _replica_label], ...] = RuleSettings.replica_labels
    runbook_url: Annotated[str, _runbook_url] | None = None

    def settings(self) -> RuleSettings:
        labels = tuple(dict.fromkeys(self.replica_labels))
        return RuleSettings(replica_labels=labels, **self.given("selector", "runbook_url"))
