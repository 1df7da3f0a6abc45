"""All that `shardwatch export` writes."""

import re
from pathlib import Path

from shardwatch.alerting.alertmanager import alertmanager_config
from shardwatch.alerting.rules import rule_groups
from shardwatch.alerting.runbooks import SYSTEMS, alerts, runbook
from shardwatch.alerting.yaml_text import to_yaml
from shardwatch.settings import Settings

# Links to rules/, dashboards/ and deploy/ in a checkout, and their contents in a wheel.
_SHIPPED = Path(__file__).parents[1] / "shipped"
_JOB = re.compile(r'(?:^|,)\s*job\s*=\s*("(?:[^"\\]|\\.)*")')


def exported_files(settings: Settings | None) -> dict[str, str]:
    """By relative path. Without settings, there is an example config whose values are the rules' defaults."""
    copied = [*_SHIPPED.glob("rules/*"), *_SHIPPED.glob("dashboards/*")]
    if settings is None:
        settings = Settings()
        copied.append(_SHIPPED / "shardwatch.yml")
    files = {path.relative_to(_SHIPPED).as_posix(): path.read_text("utf-8") for path in copied}
    files["rules/shardwatch.rules.yml"] = rule_file(settings)
    files["rules/alertmanager.yml"] = alertmanager_config()
    if job := _JOB.search(settings.rules.selector):
        scrapes = files["rules/prometheus.yml"]
        files["rules/prometheus.yml"] = scrapes.replace("job_name: shardwatch\n", f"job_name: {job[1]}\n")
    for system in (None, *SYSTEMS):
        folder = f"runbooks/{system}" if system else "runbooks"
        files |= {f"{folder}/{alert}.md": runbook(alert, system, link_suffix=".md") or "" for alert in alerts()}
    return dict(sorted(files.items()))


def rule_file(settings: Settings) -> str:
    notice = "# Written by `shardwatch rules`. Thresholds are the exporter's; holds and the selector are here.\n"
    return notice + to_yaml(rule_groups(settings))
