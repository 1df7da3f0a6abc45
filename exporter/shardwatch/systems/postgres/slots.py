"""One server's replication slots, and which of them nothing moves forward."""

from typing import NamedTuple

from shardwatch.model.recovery import Slot
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, number, text
from shardwatch.systems.postgres.probe import Probe
from shardwatch.transports import Row

# Some slots advance in steps. Patroni 4 moves a standby's copies every 10 s, PostgreSQL 17 at least every 30 s, and
# Debezium confirms what it has read once a minute.
PATIENCE = 90.0


class _Progress(NamedTuple):
    confirmed: float | None
    retained_bytes: float
    active: bool
    since: float  # when it was first seen as it is, or last advanced
    advanced: bool  # we have seen it do so


class SlotWatch:
    def __init__(self) -> None:
        self._progress: dict[str, _Progress] = {}

    def read(self, server: Probe) -> tuple[Slot, ...] | None:
        if (rows := server.reply(queries.SLOTS)) is None:
            return None
        before = self._progress
        self._progress = {text(row, "slot_name"): _follow(before, row, server.time) for row in rows}
        return tuple(_slot(row, self._progress[text(row, "slot_name")], server) for row in rows)


def _follow(earlier: dict[str, _Progress], row: Row, now: float) -> _Progress:
    confirmed, retained = number(row, "confirmed"), number(row, "retained_bytes") or 0.0
    active = flag(row, "active") is not False
    before = earlier.get(text(row, "slot_name"))
    if before is None:
        return _Progress(confirmed, retained, active, now, advanced=False)
    has_left = before.active and not active
    if confirmed != before.confirmed or retained < before.retained_bytes or (active and not retained):
        return _Progress(confirmed, retained, active, now, advanced=not has_left)
    # A reader that connects, fails and connects again has made no progress.
    return _Progress(confirmed, retained, active, before.since, advanced=before.advanced and not has_left)


def _slot(row: Row, progress: _Progress, server: Probe) -> Slot:
    return Slot(
        name=text(row, "slot_name"),
        active=progress.active,
        retained_bytes=progress.retained_bytes,
        stalled=_stalled(progress, server),
        lost=row.get("wal_status") == "lost",
        logical=row.get("slot_type") == "logical",
    )


def _stalled(progress: _Progress, server: Probe) -> bool | None:
    if server.time - progress.since >= PATIENCE:
        return True
    if progress.advanced:
        return False
    return True if server.writable and not progress.active else None
