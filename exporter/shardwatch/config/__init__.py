"""The config file. docs/configuration.md describes it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shardwatch.config import alerting
from shardwatch.config.clusters import clusters
from shardwatch.config.fields import Field, Reader, read_file
from shardwatch.settings import RuleSettings, Settings


def load(path: Path, *, secrets: bool = True) -> Settings:
    """Raises one UsageError that lists every mistake.

    With `secrets` off, the files and variables that it names need not exist here: enough for printing rules.
    """
    return read_file(path, partial(_settings, secrets=secrets))


def _settings(root: Field, *, secrets: bool) -> Settings:
    readers: dict[str, Reader[Any]] = {
        "clusters": partial(clusters, secrets=secrets),
        "checks": alerting.tunings,
        "rules": alerting.rules,
    }
    # As in Compose files, a key that starts with x- is only a place to keep anchors.
    readers |= {key: lambda _: None for key in root.entries() if key.startswith("x-")}
    given = root.section(readers).values
    checks = given.get("checks", {})
    return Settings(
        tuple(replace(each, checks=alerting.overlay(checks, each.checks)) for each in given.get("clusters", ())),
        checks,
        given.get("rules", RuleSettings()),
    )
