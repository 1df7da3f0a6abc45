"""Unit tests of rules, built in Python and run by promtool."""

import subprocess

from programs import program
from shardwatch.alerting.promql import quoted
from shardwatch.alerting.rules import rule_groups
from shardwatch.alerting.yaml_text import to_yaml
from shardwatch.settings import Settings

FIRING = 'ALERTS{alertstate="firing", alertname!="ShardwatchWatchdog"}'


def promtool(*arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, (result.stdout + result.stderr)[-6000:]
    return result.stdout + result.stderr


def run(directory, test, *, every, settings=None, only=None):
    """Runs one test group on the rules for these settings, or on those of them that are named."""
    rules = rule_groups(settings or Settings())
    for group in rules["groups"] if only else ():
        group["rules"] = [r for r in group["rules"] if "record" in r or r["alert"].removeprefix("Shardwatch") in only]
    (directory / "rules.yml").write_text(to_yaml(rules))
    document = {"rule_files": ["rules.yml"], "evaluation_interval": every, "tests": [{"interval": every, **test}]}
    document["group_eval_order"] = ["shardwatch-trends", "shardwatch-outages", "shardwatch-faults"]
    (directory / "test.yml").write_text(to_yaml(document))
    promtool("test", "rules", directory / "test.yml")


def series(name, labels, values):
    matchers = ", ".join(f"{label}={quoted(text)}" for label, text in labels.items())
    return {"series": f"shardwatch_{name}{{{matchers}}}", "values": values}


def gives(expression, at, label_sets):
    """A check that an expression gives a 1 for each of these label sets, and nothing else."""
    texts = (", ".join(f"{name}={quoted(text)}" for name, text in labels.items()) for labels in label_sets)
    return {"expr": expression, "eval_time": at, "exp_samples": [{"labels": f"{{{t}}}", "value": 1} for t in texts]}
