"""What ends PagesCorrupted, also on the versions whose crashes look like a reset."""

import pytest

from shardwatch.checks.damage import _was_reset_on_purpose
from shardwatch.model.recovery import StatisticsReset


@pytest.mark.parametrize(
    ("seen_time", "time", "run", "before_15", "since_15"),
    [
        (100.0, 100.0, "same", False, False),
        (100.0, 200.0, "same", True, True),
        (100.0, None, "next", False, False),
        (100.0, 200.0, "next", False, True),
        (None, 200.0, "same", False, True),
    ],
)
def test_a_new_time_is_a_reset_unless_a_crash_can_have_set_it(seen_time, time, run, before_15, since_15):
    seen = {"reset_time": seen_time, "run": "same"}
    assert _was_reset_on_purpose(StatisticsReset(time, run, crash_sets_time=True), seen) is before_15
    assert _was_reset_on_purpose(StatisticsReset(time, run, crash_sets_time=False), seen) is since_15
