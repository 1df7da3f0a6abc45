"""When polls start: spread over the interval, outages first, and less often when the process cannot keep up."""

import asyncio
from collections import Counter

import pytest

from programs import eventually
from shardwatch.polling.timetable import Timetable, phase_of
from shardwatch.polling.turns import FIRST_POLLS_AT_ONCE, Load, Turns


@pytest.mark.parametrize("clusters", [200, 1500])
def test_the_polls_of_a_fleet_are_spread_over_the_interval_also_after_a_stall(clusters):
    for began in (0, 1000):
        bursts = Counter(Timetable(5, phase_of(n), now=0).next_poll(began, began) for n in range(clusters))
        assert len(bursts) == 20
        assert max(bursts.values()) <= clusters / 20 + 2


def test_a_poll_that_starts_a_little_late_does_not_move_the_next():
    assert Timetable(5, 0, now=100).next_poll(began=106, ended=107) == 110


def test_a_poll_that_overruns_leaves_a_pause():
    assert Timetable(5, 0, now=0).next_poll(began=0, ended=12) == 12.5


def test_a_server_that_closes_idle_connections_is_not_polled_early_each_time():
    timetable = Timetable(5, 0, now=0)
    assert timetable.allows_early_poll(1)
    timetable.note_needless_early_poll(1)
    assert [timetable.allows_early_poll(now) for now in (6, 60, 61)] == [False, False, True]


async def test_outages_go_first_and_do_not_starve_the_rest():
    turns, order = Turns(), []

    async def poll(name):
        await turns.wait(urgent=name.startswith("down"))
        order.append(name)

    polls = [asyncio.create_task(poll(name)) for name in ("gone", "well 1", "well 2", "well 3", "down 1", "down 2")]
    await asyncio.sleep(0)
    polls.pop(0).cancel()
    running = asyncio.create_task(turns.run())
    await asyncio.gather(*polls)
    running.cancel()
    assert order == ["down 1", "down 2", "well 1", "well 2", "well 3"]


async def test_first_polls_take_turns_and_those_that_hang_make_way():
    turns, begun, answered = Turns(), [], asyncio.Event()

    async def first_poll(number):
        async with turns.first_poll():
            begun.append(number)
            await answered.wait()

    polls = [asyncio.create_task(first_poll(number)) for number in range(FIRST_POLLS_AT_ONCE + 1)]
    await asyncio.sleep(0)
    assert len(begun) == FIRST_POLLS_AT_ONCE
    await asyncio.to_thread(eventually, lambda: len(begun) == len(polls))
    answered.set()
    await asyncio.gather(*polls)


@pytest.mark.parametrize(
    ("late_at", "asked_at", "overloaded"),
    [
        ([], 0, False),
        (range(20), 20, False),  # the logins after a start
        (range(0, 600, 60), 540, False),  # a burst every minute
        (range(0, 35, 5), 35, True),
        (range(0, 35, 5), 51, False),
    ],
)
def test_only_lasting_lateness_is_overload(late_at, asked_at, overloaded):
    load = Load(iter([*late_at, asked_at]).__next__)
    for _ in late_at:
        load.note_late_poll()
    assert load.overloaded == overloaded
