"""One server's replication slots, and which of the inactive ones have been abandoned."""

from typing import NamedTuple

from shardwatch.model.recovery import Slot
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, number, text
from shardwatch.systems.postgres.probe import Probe

# A standby keeps inactive copies of slots. Patroni 4 advances them every 10 s, and PostgreSQL 17 at least every 30.
STANDBY_PATIENCE = 120.0


class _Idle(NamedTuple):
    at: float
    retained_bytes: float
    since: float  # when it was first seen inactive, or last advanced
    advanced: bool = False  # ever: something keeps it up to date without connecting
    grown: bool | None = None  # since then; None until it is read again


class SlotWatch:
    def __init__(self) -> None:
        self._idle: dict[str, _Idle] = {}

    def read(self, server: Probe) -> tuple[Slot, ...] | None:
        if (rows := server.replies.get(queries.SLOTS)) is None:
            return None
        slots = [
            Slot(text(r, "slot_name"), flag(r, "active") is not False, number(r, "retained_bytes") or 0) for r in rows
        ]
        self._idle = {s.name: _follow(self._idle.get(s.name), s, server.time) for s in slots if not s.active}
        return tuple(s if s.active else s._replace(growing=_abandoned(self._idle[s.name], server)) for s in slots)


def _follow(before: _Idle | None, slot: Slot, now: float) -> _Idle:
    if before is None:
        return _Idle(now, slot.retained_bytes, now)
    if now == before.at:
        return before
    if slot.retained_bytes < before.retained_bytes:
        return _Idle(now, slot.retained_bytes, now, advanced=True, grown=False)
    grown = bool(before.grown) or slot.retained_bytes > before.retained_bytes
    return before._replace(at=now, retained_bytes=slot.retained_bytes, grown=grown)


def _abandoned(idle: _Idle, server: Probe) -> bool | None:
    if idle.grown and server.standby and idle.at - idle.since < STANDBY_PATIENCE:
        return False if idle.advanced else None
    return idle.grown
