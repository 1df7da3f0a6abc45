"""When one cluster is polled. All times are on the monotonic clock."""

import math

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_BURSTS_AN_INTERVAL = 20  # polls that run together find the CPU's caches warm, and cost much less
_LEAST_LATENESS = 1.0
_AFTER_A_NEEDLESS_POLL = 60.0


def phase_of(position: int) -> float:
    """A place in the interval, from 0 to 1. However many clusters there are, their places are about evenly apart."""
    return position * _GOLDEN_RATIO % 1


class Timetable:
    """Each cluster has a fixed place in the interval, so a fleet spreads out again after a stall."""

    def __init__(self, interval: float, phase: float, now: float) -> None:
        self._interval = interval
        burst = interval / _BURSTS_AN_INTERVAL
        self._origin = (now + phase * interval) // burst * burst
        self._no_early_poll_until = now

    def next_poll(self, began: float, ended: float) -> float:
        # A poll that overruns still leaves the database a pause.
        pause_ends = ended + self._interval / 10
        place = math.ceil((began + self._interval / 2 - self._origin) / self._interval)
        return max(self._origin + place * self._interval, pause_ends)

    def is_late(self, seconds: float) -> bool:
        return seconds > max(self._interval / 4, _LEAST_LATENESS)

    def allows_early_poll(self, now: float) -> bool:
        return now >= self._no_early_poll_until

    def note_needless_early_poll(self, now: float) -> None:
        """Some servers and proxies close every idle connection. They must not be polled more often for it."""
        self._no_early_poll_until = now + _AFTER_A_NEEDLESS_POLL
