"""Imports run one way, and only transports touch the network."""

import ast

import pytest

from product import ROOT

PACKAGE = ROOT / "exporter/shardwatch"
BASE = {"errors", "text", "addresses", "advice", "settings", "whole_file"}
JUDGED = {"model", "memory", "checks", "gates", "snapshot"}
# What each part may import, beside itself and the base.
MAY_IMPORT = {
    **{name: set() for name in BASE},
    "transports": set(),
    "model": set(),
    "memory": set(),
    "systems": {"transports", "model", "memory"},
    "checks": {"model", "memory"},
    "timeline": {"model", "memory", "checks"},
    "gates": {"model", "checks"},
    "snapshot": JUDGED,
    "config": {"model", "checks", "systems"},
    "alerting": {"model", "checks", "systems"},
    "outputs": {*JUDGED, "alerting"},
    "web": {*JUDGED, "alerting", "outputs", "config"},
    "polling": {*JUDGED, "transports", "systems", "timeline", "outputs"},
    "jobs": {*JUDGED, "transports", "systems", "outputs", "polling"},
}
NETWORK = {"socket", "ssl", "aiohttp", "psycopg", "tarantool"}


def files(part):
    return [PACKAGE / f"{part}.py"] if (PACKAGE / f"{part}.py").exists() else list((PACKAGE / part).rglob("*.py"))


def nodes(part):
    return [node for file in files(part) for node in ast.walk(ast.parse(file.read_text()))]


def imports(part):
    for node in nodes(part):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_part_has_its_place():
    parts = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    assert parts - {"__init__", "__main__", "cli"} == MAY_IMPORT.keys()


@pytest.mark.parametrize("part", sorted(MAY_IMPORT))
def test_imports_run_one_way(part):
    ours = {name.split(".")[1] for name in imports(part) if name.startswith("shardwatch.")}
    assert ours - {part, "__version__"} - BASE <= MAY_IMPORT[part]


@pytest.mark.parametrize("part", sorted(MAY_IMPORT.keys() - {"transports", "web", "config"}))
def test_only_transports_and_the_web_server_use_the_network(part):
    assert not {name.split(".")[0] for name in imports(part)} & NETWORK


@pytest.mark.parametrize("system", ["picodata", "vshard", "postgres"])
def test_no_system_leans_on_another(system):
    others = {"picodata", "vshard", "postgres"} - {system}
    assert not [name for name in imports(f"systems/{system}") if {*name.split(".")} & others]


def test_no_check_asks_what_the_system_is():
    assert not [node for node in nodes("checks") if isinstance(node, ast.Attribute) and node.attr == "system"]
