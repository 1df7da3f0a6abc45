import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwatch.errors import UsageError
from shardwatch.text.durations import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("5s", 5),
        ("2m", 120),
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("250ms", 0.25),
        ("0.1s", 0.1),
        ("1w1d", 691200),
        ("0", 0),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "s", "-5s", "5M", "1,5s", "30m1h", "12:30", "infs", "366d", "0.1ms", "٥s"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(UsageError, match="a duration is"):
        parse_duration(text)


@given(st.integers(0, 999), st.integers(0, 999), st.integers(0, 999), st.integers(0, 999))
def test_the_parts_add_up(hours, minutes, seconds, milliseconds):
    total = hours * 3600 + minutes * 60 + seconds + milliseconds / 1000
    assert parse_duration(f"{hours}h{minutes}m{seconds}s{milliseconds}ms") == pytest.approx(total)


@given(st.text("0123456789.wdhms -e"))
def test_any_text_is_refused_or_within_the_limits(text):
    with contextlib.suppress(UsageError):
        assert 0 <= parse_duration(text) <= 365 * 86400


def test_a_flag_with_a_duration_does_not_load_yaml():
    subprocess.run(
        [sys.executable, "-c", "import shardwatch.text.durations, sys; assert 'yaml' not in sys.modules"], check=True
    )
