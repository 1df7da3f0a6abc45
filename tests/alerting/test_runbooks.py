"""Runbooks as a reader gets them: one alert on one system."""

import re
import sys
from types import SimpleNamespace

import pytest

from shardwatch.advice import Command
from shardwatch.alerting import runbooks
from shardwatch.alerting.runbooks import SOURCES, SYSTEMS, alerts, runbook, sections

FOLDERS = ["", *sorted(path.name for path in SOURCES.iterdir() if path.is_dir())]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Replaces the shipped sources with those of a test, which can use two commands."""
    commands = SimpleNamespace(
        COUNT=Command("count", "sql", "SELECT count(*) FROM slots WHERE name = {slot:sql};"),
        DROP=Command("drop", "lua", "drop({{id = {bucket}}})", destroys_data=True),
    )
    monkeypatch.setitem(sys.modules, "shardwatch.systems.example", commands)
    monkeypatch.setattr(runbooks, "SOURCES", tmp_path)

    def write(folder, text):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "steps.md").write_text(f"# Steps\n\n## ShardwatchInstanceOffline\n\n{text}\n")
        sections.cache_clear()

    yield write
    sections.cache_clear()


@pytest.mark.parametrize("system", [None, *SYSTEMS])
def test_every_runbook_can_be_put_together_and_its_links_lead_to_others(system):
    for alert in alerts():
        text = runbook(alert, system)
        assert not re.search(r"\{\{ [\w.]+ \}\}", text), alert
        for link in re.findall(r"\]\((?!https?:)([^)]*)\)", text):
            assert link.rpartition("/")[2] in alerts(), (alert, link)


def test_every_alert_has_a_section_and_every_section_an_alert():
    assert {alert for folder in FOLDERS for alert in sections(folder)} == set(alerts())


def test_no_systems_steps_retype_a_block_of_commands():
    assert [page for page in SOURCES.glob("*/*.md") if "```" in page.read_text()] == []


def test_a_reader_sees_no_other_systems_steps():
    for alert in alerts():
        assert "_pico_" not in runbook(alert, "citus") + runbook(alert, "vshard"), alert
        assert "pg_" not in runbook(alert, "picodata") + runbook(alert, "vshard"), alert


def test_a_layout_adds_to_the_steps_of_postgres_and_patroni_replaces_both(write):
    for folder in ("postgres", "citus", "patroni"):
        write(folder, f"Step of {folder}.")
    steps = {system: re.findall(r"Step of (\w+)", runbook("ShardwatchInstanceOffline", system)) for system in SYSTEMS}
    assert steps["citus"] == ["postgres", "citus"]
    assert steps["postgres_fdw"] == ["postgres"]
    assert steps["citus-patroni"] == ["patroni"]
    assert steps["vshard"] == []


def test_commands_are_drawn_by_name(write):
    write("vshard", "First run {{ example.COUNT }}.\n\n1. If that gives 0:\n\n   {{ example.DROP }}")
    text = runbook("ShardwatchInstanceOffline", "vshard")
    assert "First run `SELECT count(*) FROM slots WHERE name = '<slot>';`." in text
    assert "   **This can destroy data." in text
    assert "   ```lua\n   drop({id = <bucket>})\n   ```" in text


def test_a_command_that_destroys_data_is_refused_without_a_check_before_it(write):
    write("vshard", "{{ example.DROP }}\n\n{{ example.COUNT }}")
    with pytest.raises(ValueError, match=r"example\.DROP can destroy data"):
        runbook("ShardwatchInstanceOffline", "vshard")


def test_there_is_none_for_an_unknown_alert_or_system():
    assert runbook("ShardwatchNothing", "vshard") is None
    assert runbook("ShardwatchInstanceOffline", "../picodata") is None
