"""The scheduler, on a clock that the test moves."""

import asyncio

import pytest

from shardwatch.model import Part
from shardwatch.systems.scheduler import ON_CHANGE, Scheduler
from shardwatch.transports import NoAnswer


class Bench:
    """Polls five seconds apart, and a server that counts how often it is asked."""

    def __init__(self):
        self.time, self.asked, self.down = 0.0, 0, False
        self.scheduler = Scheduler(lambda: self.time, poll_interval=5)

    async def fetch(self):
        self.asked += 1
        self.time += 0.25
        if self.down:
            raise NoAnswer("no answer")
        return self.asked

    def poll(self, read, *, everything=False, **options):
        self.time = (self.time // 5 + 1) * 5
        self.scheduler.begin(everything=everything)
        return asyncio.run(read.refresh(self.fetch, **options))


@pytest.fixture
def bench():
    return Bench()


def test_a_read_runs_once_in_its_period(bench):
    sizes = bench.scheduler.declare("sizes", period=15)
    assert [bench.poll(sizes).value for _ in range(7)] == [1, 1, 1, 2, 2, 2, 3]


def test_a_poll_that_comes_a_little_early_does_not_put_a_read_off(bench):
    sizes = bench.scheduler.declare("sizes", period=5.1)
    assert [bench.poll(sizes).value for _ in range(3)] == [1, 2, 3]


def test_a_new_version_makes_a_read_due(bench):
    schema = bench.scheduler.declare("schema", period=ON_CHANGE)
    assert [bench.poll(schema, version=version).value for version in (7, 7, 8, 8)] == [1, 1, 2, 2]


def test_everything_is_read_once_in_a_poll_however_often_it_is_asked_for(bench):
    sizes = bench.scheduler.declare("sizes", period=60)
    bench.poll(sizes)
    assert bench.poll(sizes, everything=True).value == 2
    assert asyncio.run(sizes.refresh(bench.fetch)).value == 2


def test_a_failure_is_retried_on_its_own_period_and_keeps_the_last_value_apart(bench):
    sizes = bench.scheduler.declare("sizes", period=5, retry=10)
    bench.poll(sizes)
    bench.down = True
    failed = bench.poll(sizes)
    assert (failed.value, failed.last_value, str(failed.error)) == (None, 1, "no answer")
    bench.down = False
    assert [bench.poll(sizes).value for _ in range(2)] == [None, 3]


def test_an_invalidated_read_keeps_its_value_until_it_runs(bench):
    sizes = bench.scheduler.declare("sizes", period=60)
    bench.poll(sizes)
    bench.scheduler.invalidate()
    assert sizes.value() == 1
    assert bench.poll(sizes).value == 2


def test_a_part_fails_while_any_key_does_and_not_after_that_key_has_left(bench):
    sizes = bench.scheduler.declare("sizes", period=60)
    bench.down = True
    bench.poll(sizes, key="gone")
    bench.down = False
    bench.poll(sizes, key="here")
    assert bench.scheduler.parts == (Part("sizes", False, 10, 0.25),)
    sizes.retain({"here"})
    assert bench.scheduler.parts == (Part("sizes", True, 10, 0.25),)


def test_a_value_can_count_as_a_failure(bench):
    sizes = bench.scheduler.declare("sizes", period=60, succeeded=lambda count: count > 1)
    outcomes = [bench.poll(sizes) for _ in range(3)]
    assert [(each.value, each.ok) for each in outcomes] == [(1, False), (2, True), (2, True)]
