import itertools
import re

import pytest

import dashboards
from product import ROOT
from screens import DASHBOARDS, panels
from shardwatch.outputs.metrics import FAMILIES
from shardwatch.polling.own_metrics import OWN_FAMILIES

each_dashboard = pytest.mark.parametrize("name", sorted(DASHBOARDS))


def values_of(key, node):
    if isinstance(node, dict) and key in node:
        yield node[key]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from values_of(key, child)


def test_the_json_is_up_to_date():
    written = {path.name: path.read_text() for path in ROOT.glob("dashboards/*.json")}
    assert written.keys() == dashboards.files().keys()
    assert [name for name, text in dashboards.files().items() if written[name] != text] == [], "run scripts/generate"


@each_dashboard
def test_it_works_with_any_data_source(name):
    board = DASHBOARDS[name]
    assert "__inputs" not in board
    assert "id" not in board
    assert {each["uid"] for each in values_of("datasource", board)} == {"${datasource}"}
    assert all("datasource" in each for panel in panels(name) for each in [panel, *panel["targets"]])


@each_dashboard
def test_queries_name_only_metrics_and_variables_that_exist(name):
    board = DASHBOARDS[name]
    queries = " ".join([*values_of("expr", board), *values_of("query", board)])
    assert set(re.findall(r"shardwatch_(\w+)", queries)) <= FAMILIES.keys() | OWN_FAMILIES.keys()
    variables = {each["name"] for each in board["templating"]["list"]}
    assert set(re.findall(r"\$(\w+)", queries)) <= variables | {"__range", "__interval", "__rate_interval"}


@each_dashboard
def test_there_are_few_panels_of_core_kinds_each_described_and_in_its_own_place(name):
    assert len(panels(name)) <= 25
    assert {panel["type"] for panel in panels(name)} <= {"stat", "table", "timeseries", "bargauge", "state-timeline"}
    assert all(panel["description"] and panel["fieldConfig"]["defaults"]["noValue"] for panel in panels(name))
    cells = [
        cell
        for at in values_of("gridPos", DASHBOARDS[name])
        for cell in itertools.product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) == 23


@each_dashboard
def test_no_data_is_never_green_nor_bridged(name):
    assert {steps[0]["color"] for steps in values_of("steps", DASHBOARDS[name])} == {"purple"}
    assert not any(values_of("spanNulls", DASHBOARDS[name]))
    current = [panel for panel in panels(name) if panel["type"] in ("stat", "table", "bargauge")]
    assert all(target["instant"] for panel in current for target in panel["targets"])
