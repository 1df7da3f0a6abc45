"""One server's commits and WAL as a `Recovery`, with the little memory that failover loss needs."""

import re

from shardwatch.model.recovery import Archive, Loss, Prepared, Recovery
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import integer, number, text
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.slots import SlotWatch
from shardwatch.systems.postgres.standbys import links

_LONGEST_TRAIL = 512
_STANDBY_COUNT = re.compile(r"(?:(?:any|first)\s+)?([0-9]{1,9})\s*\(", re.IGNORECASE)


def sync_standbys_wanted(names: str) -> int:
    """From synchronous_standby_names: `ANY 2 (a, b, c)`, `2 (a, b)`, or a bare list, which means one."""
    counted = _STANDBY_COUNT.match(names.strip())
    return int(counted[1]) if counted else int(bool(names.strip()))


def prepared(server: Probe) -> tuple[Prepared, ...] | None:
    if server.standby:
        return ()
    if (rows := server.replies.get(queries.PREPARED)) is None:
        return None
    ages = [(row, age) for row in rows if (age := number(row, "age")) is not None]
    parts = tuple(Prepared(text(row, "gid"), text(row, "database"), age, text(row, "gid")) for row, age in ages)
    return parts if parts or not rows else None


class WalWatch:
    def __init__(self) -> None:
        self._slots = SlotWatch()
        self._trail: list[tuple[float, float]] = []  # (time, WAL position), from the oldest that no standby has

    def recovery(self, server: Probe) -> Recovery:
        waiting = integer(server.row(queries.LOAD), "waiting_for_standby")
        # With these levels a commit waits only if its own session asks to.
        waits = server.writable and (server.instance.get("sync_commit") not in ("off", "local") or bool(waiting))
        senders = server.replies.get(queries.SENDERS)
        return Recovery(
            prepared=prepared(server),
            sync_wanted=sync_standbys_wanted(text(server.instance, "sync_names")) if waits else 0,
            sync_present=None if senders is None else sum(r.get("sync_state") in ("sync", "quorum") for r in senders),
            waiting_commits=waiting,
            slots=self._slots.read(server),
            archiving=server.archiving,
            archive=_archive(server),
            failover_loss=self._loss(server) if server.writable else None,
        )

    def _loss(self, primary: Probe) -> Loss | None:
        """The server times only the replay of a connected standby, so we time the WAL ourselves."""
        known = {link: max(link.unflushed, 0) for link in links(primary) if link.unflushed is not None}
        position = number(primary.instance, "lsn")
        if not known or position is None or queries.SENDERS not in primary.replies:
            self._trail.clear()
            return None
        best = min(known, key=known.__getitem__)
        missing = known[best]
        trail = [point for point in self._trail if position - missing < point[1] <= position]
        if missing and (not trail or trail[-1][1] < position):
            trail.append((primary.time, position))
        self._trail = trail[::2] if len(trail) > _LONGEST_TRAIL else trail
        seconds = primary.time - trail[0][0] if trail else 0.0
        if missing and best.lag and best.lag.backlog <= missing:
            seconds = max(seconds, best.lag.seconds)
        return Loss(missing, seconds)


def _archive(server: Probe) -> Archive | None:
    row = server.row(queries.ARCHIVER)
    backlog, oldest = integer(row, "ready"), number(row, "oldest_ready")
    if backlog is None or (backlog and oldest is None):
        return None
    return Archive(backlog, max(oldest or 0, 0), number(row, "since_success"))
