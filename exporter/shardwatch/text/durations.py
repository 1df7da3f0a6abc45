"""Durations as Prometheus users write them."""

import re

from shardwatch.errors import UsageError

_UNITS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}  # in milliseconds
_DURATION = re.compile("".join(rf"(?:([0-9]{{1,12}}(?:\.[0-9]{{1,9}})?){unit} ?)?" for unit in _UNITS))
_LONGEST = 365 * _UNITS["d"]


def parse_duration(text: str) -> float:
    """The seconds in 500ms, 5s, 2m or 1h30m. Only 0 needs no unit. Errors do not quote the text."""
    text = text.strip()
    if text == "0":
        return 0.0
    match = _DURATION.fullmatch(text)
    if not text or not match:
        raise UsageError("a duration is a number with a unit (w, d, h, m, s or ms), as in 5s, 2m or 1h30m")
    counts = zip(match.groups(), _UNITS.values(), strict=True)
    milliseconds = sum(float(count) * size for count, size in counts if count)
    if milliseconds > _LONGEST or 0 < milliseconds < 1:
        raise UsageError("a duration is 0, or from 1ms to 365d")
    return round(milliseconds) / 1000
