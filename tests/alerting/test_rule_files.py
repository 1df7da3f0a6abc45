"""The rules as a file: short, current, and accepted by the programs that load it."""

import statistics
import subprocess
import sys

import yaml

from alerting.promtool import promtool
from product import ROOT, shardwatch
from programs import program

RULES = ROOT / "rules"


def printed_for(directory, config):
    (directory / "config.yml").write_text(yaml.safe_dump(config))
    result = shardwatch("rules", "--config.file", directory / "config.yml")
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_generated_files_are_up_to_date():
    result = subprocess.run([sys.executable, ROOT / "scripts/generate", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_rules_are_short():
    text = shardwatch("rules").stdout
    lengths = [len(rule["expr"]) for group in yaml.safe_load(text)["groups"] for rule in group["rules"]]
    assert statistics.median(lengths) <= 200
    assert max(lengths) <= 600
    assert len(text.encode()) < 50_000


def test_a_threshold_or_a_check_that_is_off_needs_no_new_rules(tmp_path):
    tuning = {"DataSkew": {"threshold": 0.5}, "LoadSkew": {"enabled": False}}
    cluster = {"name": "a", "addresses": "postgres://monitor@db:4327"}
    tuned = {"checks": tuning, "clusters": [{**cluster, "checks": {"MemoryHigh": {"threshold": 0.7}}}]}
    assert printed_for(tmp_path, tuned) == printed_for(tmp_path, {"clusters": [cluster]})


def test_rules_for_two_selectors_record_different_series():
    def recorded(selector):
        groups = yaml.safe_load(shardwatch("rules", "--selector", selector).stdout)["groups"]
        return {rule["record"] for group in groups for rule in group["rules"] if "record" in rule}

    one, other = recorded('namespace="a"'), recorded('namespace="b"')
    assert one
    assert not one & other


def test_the_command_prints_the_shipped_rules_and_a_resource_of_the_same():
    rules = yaml.safe_load((RULES / "shardwatch.rules.yml").read_text())
    assert yaml.safe_load(shardwatch("rules").stdout) == rules
    resource = yaml.safe_load(shardwatch("rules", "--format", "prometheusrule").stdout)
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", rules)


def test_a_bad_selector_is_one_line():
    result = shardwatch("rules", "--selector", "job=shardwatch")
    assert (result.returncode, result.stdout) == (3, "")
    assert result.stderr.startswith("shardwatch: --selector: must be label matchers")


def test_the_shipped_files_load():
    assert "FAILED" not in promtool("check", "config", RULES / "prometheus.yml")
    subprocess.run([program("amtool"), "check-config", RULES / "alertmanager.yml"], check=True)
    subprocess.run([program("vmalert"), "-dryRun", "-rule", RULES / "shardwatch.rules.yml"], check=True)
