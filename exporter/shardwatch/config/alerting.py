"""The `checks` and `rules` sections."""

import re
import warnings
from functools import partial
from typing import Any

from shardwatch.checks import CATALOGUE, Check
from shardwatch.config import values
from shardwatch.config.fields import Field, Reader
from shardwatch.errors import UsageError
from shardwatch.model import Subject
from shardwatch.settings import RuleSettings, Tuning, Tunings

_LABEL = r"(?!__)[A-Za-z_][A-Za-z0-9_]*"
_ESCAPE = r"\\(?:[abfnrtv\\]|[0-3][0-7]{2}|x[0-9A-Fa-f]{2}|u(?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})"
_STRING = rf""""(?:[^"\\\n]|\\"|{_ESCAPE})*"|'(?:[^'\\\n]|\\'|{_ESCAPE})*'|`[^`\n]*`"""
_MATCHER = re.compile(rf"\s*({_LABEL})\s*(=~|!~|!=|=)\s*({_STRING})\s*(?:,|\Z)")
# Look-around, atomic groups, possessive repeats and back-references, which Python has and Prometheus's RE2 lacks.
_NOT_RE2 = re.compile(r"\(\?(?:[=!>#(]|<[=!]|P=)|[*+?]\+|\\[1-9]")
_OWN_LABELS = ("cluster_name", *Subject._fields)


def tunings(field: Field) -> Tunings:
    return field.section({check.key: partial(_tuning, check) for check in CATALOGUE}).values


def overlay(general: Tunings, own: Tunings) -> Tunings:
    """A cluster's threshold does not undo the general hold, nor the reverse."""
    merged = dict(general)
    for key, tuning in own.items():
        base = general.get(key, Tuning())
        merged[key] = Tuning(
            base.threshold if tuning.threshold is None else tuning.threshold,
            base.hold if tuning.hold is None else tuning.hold,
        )
    return merged


def _tuning(check: Check, field: Field) -> Tuning:
    threshold = _seconds if check.metric.endswith("_seconds") else values.number
    return Tuning(**field.section({"threshold": threshold, "hold": values.duration}).values)


def _seconds(field: Field) -> float:
    return values.duration(field) if values.scalar(field)[-1:].isalpha() else values.number(field)


def rules(field: Field) -> RuleSettings:
    readers: dict[str, Reader[Any]] = {
        "selector": _selector,
        "replica_labels": lambda labels: tuple(dict.fromkeys(labels.items(_replica_label))),
        "runbook_url": _runbook_url,
    }
    return RuleSettings(**field.section(readers).values)


def _runbook_url(field: Field) -> str:
    url = values.text(field)
    # Prometheus would run {{ in an annotation as a template.
    if re.search(r"[\s{}]", url):
        raise UsageError("must be a URL, with spaces and braces written as % escapes")
    return url.rstrip("/")


def _selector(field: Field) -> str:
    if field.node.kind == "map":
        raise UsageError("""must be text: write 'job="shardwatch"' in single quotes""")
    return parse_selector(values.passage(field))


def parse_selector(text: str) -> str:
    """PromQL label matchers, with or without their braces, in the form that can be pasted between braces."""
    text = text.strip()
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1].strip()
    matchers: list[str] = []
    position = 0
    while position < len(text):
        match = _MATCHER.match(text, position)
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


def _replica_label(field: Field) -> str:
    label = values.text(field)
    if not re.fullmatch(_LABEL, label):
        raise UsageError("must be a label name, such as pod; write several as [instance, pod]")
    if label in _OWN_LABELS:
        raise UsageError("is one of shardwatch's own labels: without it, different faults would merge into one alert")
    return label
