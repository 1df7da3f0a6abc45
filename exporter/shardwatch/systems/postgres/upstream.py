"""Whether a standby that still counts as streaming has stopped hearing from its upstream, as when that is frozen."""

from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import number
from shardwatch.systems.postgres.probe import Probe

_DEFAULT_RECEIVER_TIMEOUT = 60.0
_TIME_TO_REPLY = 5.0
_FLOWING = 2.0  # seconds since the last message, on a link that is busy
_STOPPED = 10.0
_BUSY_POLLS = 2


class UpstreamWatch:
    def __init__(self) -> None:
        self._busy_polls = 0  # in a row, up to the last at which we could read the primary ourselves
        self._lost_at = 0.0

    def is_silent(self, standby: Probe, *, primary_answers: bool) -> bool:
        silent = number(standby.row(queries.RECEIVER), "silent")
        if silent is None:
            self._busy_polls = 0
            return False
        if primary_answers:
            self._busy_polls = self._busy_polls + 1 if silent < _FLOWING else 0
            self._lost_at = 0.0
            return False
        # A message since we lost the primary shows that only we have lost it.
        self._lost_at = self._lost_at or standby.time
        if standby.time - silent > self._lost_at:
            self._busy_polls = 0
        # WAL that flowed, and stopped just as we lost the primary.
        if self._busy_polls >= _BUSY_POLLS and silent > _STOPPED:
            return True
        # On an idle link, the standby asks for a reply after half of its timeout. With none, it never asks.
        timeout = number(standby.row(queries.STANDBY_SETTINGS), "receiver_timeout")
        if timeout is None:
            timeout = _DEFAULT_RECEIVER_TIMEOUT
        return timeout > 0 and silent > timeout / 2 + _TIME_TO_REPLY
