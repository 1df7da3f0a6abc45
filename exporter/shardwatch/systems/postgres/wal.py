"""One server's commits and WAL as a `Recovery`, with the little that must be followed from poll to poll."""

import re
from collections.abc import Iterable

from shardwatch.model.recovery import Archive, Loss, Recovery, StatisticsReset
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import integer, number, text
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.slots import SlotWatch
from shardwatch.systems.postgres.standbys import Link

_LONGEST_TRAIL = 512
_FIRST_WITH_SHARED_STATISTICS = 150000
_STANDBY_COUNT = re.compile(r"(?:(?:any|first)\s+)?([0-9]{1,9})\s*\(", re.IGNORECASE)


def sync_standbys_wanted(names: str) -> int:
    """From synchronous_standby_names: `ANY 2 (a, b, c)`, `2 (a, b)`, or a bare list, which means one."""
    counted = _STANDBY_COUNT.match(names.strip())
    return int(counted[1]) if counted else int(bool(names.strip()))


def sync_wanted(server: Probe) -> int:
    """With synchronous_commit off or local, a commit waits only if its own session asks to."""
    if not server.writable or not server.facts.sync_names:
        return 0
    waits = server.facts.commits_wait or integer(server.row(queries.LOAD), "waiting_for_standby")
    return sync_standbys_wanted(server.facts.sync_names) if waits else 0


class WalWatch:
    def __init__(self) -> None:
        self._slots = SlotWatch()
        self._trail: list[tuple[float, float]] = []  # (time, WAL position), from the oldest that no standby has
        self._first_position: float | None = None
        self._next_xid: str | None = None
        self._last_commit = 0.0  # the poll that last showed a new one
        self._waiting: tuple[str | None, float] = None, 0.0  # the commit that has waited longest, and since when

    def recovery(self, server: Probe, links: Iterable[Link]) -> Recovery:
        senders, load = server.reply(queries.SENDERS), server.row(queries.LOAD)
        if load.get("first_waiting_commit") != self._waiting[0]:
            self._waiting = load.get("first_waiting_commit"), server.time
        return Recovery(
            prepared=server.prepared,
            max_prepared=server.facts.max_prepared,
            sync_wanted=sync_wanted(server),
            sync_present=None if senders is None else sum(r.get("sync_state") in ("sync", "quorum") for r in senders),
            waiting_commits=integer(load, "waiting_for_standby"),
            commit_wait=server.time - self._waiting[1] if self._waiting[0] else 0.0,
            checksum_failures=integer(load, "checksum_failures"),
            statistics_reset=StatisticsReset(
                number(load, "statistics_reset"),
                run=text(load, "recovered"),
                crash_sets_time=server.version < _FIRST_WITH_SHARED_STATISTICS,
            ),
            slots=self._slots.read(server),
            archiving=server.archiving,
            archive=self._archive(server) if server.archiving else None,
            failover_loss=self._loss(server, links) if server.writable else None,
        )

    def _loss(self, primary: Probe, links: Iterable[Link]) -> Loss | None:
        """The server times only the replay of a connected standby, so we time the WAL ourselves."""
        known = {k: max(k.unflushed, 0) for k in links if k.upstream == primary.at and k.unflushed is not None}
        position = number(primary.row(queries.WAL) or primary.row(queries.INSTANCE), "lsn") if known else None
        if position is None or primary.reply(queries.SENDERS) is None:
            self._trail.clear()
            self._first_position = None
            return None
        if self._first_position is None:
            self._first_position = position
        best = min(known, key=known.__getitem__)
        missing = known[best]
        trail = [point for point in self._trail if position - missing < point[1] <= position]
        if missing and (not trail or trail[-1][1] < position):
            trail.append((primary.time, position))
        self._trail = trail[::2] if len(trail) > _LONGEST_TRAIL else trail
        seconds = primary.time - trail[0][0] if trail else 0.0
        if missing and best.lag and best.lag.backlog <= missing:
            seconds = max(seconds, best.lag.seconds)
        return Loss(missing, seconds, may_be_older=position - missing < self._first_position)

    def _archive(self, server: Probe) -> Archive | None:
        row = server.row(queries.ARCHIVER)
        backlog, oldest = integer(row, "ready"), number(row, "oldest_ready")
        if backlog is None or (backlog and oldest is None):
            return None
        oldest, since_success = max(oldest or 0, 0), number(row, "since_success")
        next_xid = server.row(queries.LOAD).get("next_xid")
        if next_xid is None or next_xid != self._next_xid:
            self._next_xid, self._last_commit = next_xid, server.time
        restorable_age = None
        if since_success is not None:
            all_archived = not backlog and self._last_commit < server.time - since_success
            restorable_age = 0.0 if all_archived else max(since_success, oldest)
        backup_age = number(server.slow_row(queries.BACKUP), "age")
        if backup_age is not None:
            backup_age += server.time - server.slow_time
        return Archive(backlog, oldest, since_success, restorable_age, backup_age)
