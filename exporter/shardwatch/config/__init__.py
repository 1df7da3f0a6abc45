"""The config file. docs/configuration.md describes it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from shardwatch.config.alerting import Checks, RulesSection, tunings
from shardwatch.config.clusters import ClusterSection, cluster_settings
from shardwatch.config.loader import Section, load_file
from shardwatch.settings import RuleSettings, Settings


@dataclass
class _File(Section):
    clusters: tuple[ClusterSection, ...] = ()
    checks: Checks = field(default_factory=dict)
    rules: RulesSection | None = None

    ignored_prefix = ("x-",)  # as in Compose files, a place to keep anchors


def load(path: Path, *, secrets: bool = True) -> Settings:
    """Raises one UsageError that lists every mistake.

    With `secrets` off, the files and variables that it names need not exist here: enough for printing rules.
    """
    return load_file(path, _File, partial(_settings, secrets=secrets))


def _settings(file: _File, *, secrets: bool) -> Settings:
    checks = tunings(file.checks, {})
    rules = file.rules.settings() if file.rules else RuleSettings()
    return Settings(cluster_settings(file.clusters, checks, secrets=secrets), checks, rules)
