"""What an audit found beside misplaced rows becomes an alert, and only evidence ends it."""

import asyncio
import itertools

import pytest

from product import finding, found, watching
from shardwatch.memory.audits import TableAudit, record_audits
from shardwatch.systems.audits import Aspect
from standin import StandIn, Synthetic


@pytest.fixture
def scene():
    with StandIn(Synthetic(rows=4000)) as standin, watching(standin) as poll:
        first, turns = poll(), itertools.count(1)

        def audited(faults, misplaced=0):
            result = TableAudit("default", "products", first.cluster.at + next(turns), misplaced, {}, {}, faults)
            asyncio.run(record_audits(first.history.notes, first.cluster.identity, [result]))
            return poll(after=60)

        yield standin.cluster, poll, audited


@pytest.mark.parametrize("aspect", Aspect)
def test_only_an_audit_that_looked_for_the_fault_clears_it(scene, aspect):
    _, _, audited = scene
    assert "in products" in finding(audited({aspect.value: 1}), "RowsInconsistent").message
    assert "RowsInconsistent" in found(audited({other.value: 0 for other in Aspect if other != aspect}))
    assert "RowsInconsistent" not in found(audited({aspect.value: 0}))


def test_the_twins_of_misplaced_rows_raise_no_second_alert(scene):
    _, _, audited = scene
    assert found(audited({Aspect.TWINS.value: 2}, misplaced=5)) == {"RowsMisplaced"}


def test_it_ends_with_the_table(scene):
    cluster, poll, audited = scene
    assert "RowsInconsistent" in found(audited({Aspect.COPIES.value: 1}))
    cluster.drop_table("products")
    assert "RowsInconsistent" not in found(poll(after=60))
