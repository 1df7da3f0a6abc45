"""Alertmanager's config: routes that are written by hand, and inhibitions that follow from each check's causes."""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from shardwatch.checks import CATALOGUE, Check
from shardwatch.checks.catalogue import Cause
from shardwatch.checks.scopes import RAFT_GROUP

_ROUTES = Path(__file__).with_name("routes.yml")
# `job` and `namespace` keep apart two clusters of one name.
_CLUSTER = ("cluster_name", "job", "namespace")


class Inhibition(NamedTuple):
    source: tuple[str, ...]  # matchers
    target: tuple[str, ...]
    equal: tuple[str, ...]


class _Side(NamedTuple):
    labels: tuple[str, ...]
    matchers: tuple[str, ...] = ()


def alertmanager_config() -> str:
    lines = [_ROUTES.read_text("utf-8"), "# A cause hides its effects, within its own cluster.", "inhibit_rules:"]
    for source, target, equal in inhibitions(CATALOGUE):
        lines += [
            f"  - source_matchers: [{', '.join(source)}]",
            f"    target_matchers: [{', '.join(target)}]",
            f"    equal: [{', '.join(equal)}]",
        ]
    return "\n".join([*lines, ""])


def operator_config() -> dict[str, Any]:
    """The same routes and inhibitions, as the spec of the Prometheus Operator's AlertmanagerConfig."""
    route = {**yaml.safe_load(_ROUTES.read_text("utf-8"))["route"], "matchers": ['alertname =~ "Shardwatch.+"']}
    rules = [
        {"sourceMatch": _matchers(source), "targetMatch": _matchers(target), "equal": list(equal)}
        for source, target, equal in inhibitions(CATALOGUE)
    ]
    return {"route": _operator_route(route), "inhibitRules": rules}


def inhibitions(catalogue: Sequence[Check]) -> list[Inhibition]:
    """Effects that differ only in name share one rule."""
    effects: dict[Inhibition, dict[str, None]] = {}
    for effect in catalogue:
        for source, target, equal in _hiding(effect, catalogue):
            effects.setdefault(Inhibition(source, target, equal), {})[effect.name] = None
    return sorted(
        Inhibition(source, (_any_of("alertname", list(names), "Shardwatch"), *target), equal)
        for (source, target, equal), names in effects.items()
    )


def _hiding(effect: Check, catalogue: Sequence[Check]) -> Iterator[Inhibition]:
    """The rules that hide one alert, without the matcher for its name."""
    has_sibling = sum(check.name == effect.name for check in catalogue) > 1
    own_severity = (_any_of("severity", [effect.severity]),) if has_sibling else ()
    for cause in (Cause(effect.name), *effect.caused_by):
        named = [check for check in catalogue if check.name == cause.name]
        sources = [check for check in named if _can_hide(check, cause, effect)]
        if not sources:
            continue
        source = [_any_of("alertname", [cause.name], "Shardwatch")]
        if len(sources) < len(named):
            source.append(_any_of("severity", [check.severity for check in sources]))
        for source_side, target_side in _sides(sources[0], effect):
            shared = [label for label in source_side.labels if label in target_side.labels]
            if cause.within:
                shared = [label for label in shared if label in cause.within.labels]
            target = (*own_severity, *target_side.matchers)
            yield Inhibition((*source, *source_side.matchers), target, (*_CLUSTER, *shared))


def _can_hide(source: Check, cause: Cause, effect: Check) -> bool:
    """A warning never hides a page, which nobody would then get."""
    at_least_as_severe = source.severity.rank <= effect.severity.rank
    return source is not effect and at_least_as_severe and cause.severity in (None, source.severity)


def _sides(source: Check, effect: Check) -> list[tuple[_Side, _Side]]:
    """A Raft group is a whole cluster on one system and a replicaset on another, so it needs a rule for each."""

    def forms(check: Check, other: Check) -> list[_Side]:
        if check.scope is RAFT_GROUP and other.scope is not RAFT_GROUP and other.scope.labels:
            return [_Side((), ('replicaset = ""',)), _Side(check.scope.labels, ('replicaset != ""',))]
        return [_Side(check.scope.labels)]

    return list(product(forms(source, effect), forms(effect, source)))


def _any_of(label: str, values: Sequence[str], prefix: str = "") -> str:
    if len(values) == 1:
        return f'{label} = "{prefix}{values[0]}"'
    return f'{label} =~ "{prefix}({"|".join(values)})"'


def _operator_route(route: dict[str, Any]) -> dict[str, Any]:
    converted = {}
    for key, value in route.items():
        first, *rest = key.split("_")
        if key == "matchers":
            value = _matchers(value)
        elif key == "routes":
            value = [_operator_route(each) for each in value]
        converted[first + "".join(map(str.capitalize, rest))] = value
    return converted


def _matchers(texts: Sequence[str]) -> list[dict[str, str]]:
    parts = (text.split(" ", 2) for text in texts)
    return [{"name": name, "matchType": operator, "value": json.loads(value)} for name, operator, value in parts]
