"""One server's connections, and its lock queues with the session at the head of each."""

import re
from collections.abc import Iterator, Mapping

from shardwatch.model.limits import Connections, LockHolder, LockQueue, Sessions
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, identifiers, integer, number, table_name, text
from shardwatch.systems.postgres.probe import Probe
from shardwatch.transports import Row

# Clients with a lock_timeout leave a queue and come back, so a holder is remembered across short gaps.
_MEMORY_SECONDS = 60.0


class SessionWatch:
    def __init__(self) -> None:
        self._blocking: dict[tuple[int, str], tuple[float, float]] = {}  # by transaction: since when, and last seen

    def read(self, server: Probe) -> Sessions:
        rows = server.reply(queries.LOCK_WAITS)
        if rows is None:
            return Sessions(connections(server), failure=server.failure)
        now = server.time
        self._blocking = {key: seen for key, seen in self._blocking.items() if now - seen[1] < _MEMORY_SECONDS}
        queues = tuple(self._timed(queue, now) for queue in _queues(rows)) if rows else ()
        return Sessions(connections(server), lock_queues=queues, failure=server.failure)

    def _timed(self, queue: LockQueue, now: float) -> LockQueue:
        if not queue.holder.started:
            return queue  # nothing tells this holder from an earlier one
        key = queue.holder.pid, queue.holder.started
        since = min(self._blocking.get(key, (now, now))[0], now - queue.seconds)
        self._blocking[key] = since, now
        return queue._replace(seconds=now - since)


def connections(server: Probe) -> Connections | None:
    load, facts = server.row(queries.LOAD), server.facts
    clients = integer(load, "clients")
    if not facts.is_monitor or clients is None or not facts.max_clients:
        return None
    limits = [Connections(clients, facts.max_clients)]
    if (limit := integer(load, "database_limit")) is not None and limit >= 0:
        limits.append(Connections(integer(load, "database_clients") or 0, limit, "database"))
    for row in server.reply(queries.ROLE_CONNECTIONS) or ():
        if (limit := integer(row, "role_limit") or 0) > 0:
            limits.append(Connections(integer(row, "used") or 0, limit, "role", text(row, "name")))
    # A role that has used up a small limit must not hide a server that is full too.
    return max(limits, key=lambda each: (min(each.ratio, 1), each.kind != "role"))


def _queues(rows: list[Row]) -> Iterator[LockQueue]:
    sessions = {pid: row for row in rows if (pid := integer(row, "pid")) is not None}
    blockers = {pid: list(map(int, re.findall("[0-9]{1,10}", text(row, "blockers")))) for pid, row in sessions.items()}
    waiting: dict[int, list[Row]] = {}
    for pid, row in sessions.items():
        if blockers[pid] and not flag(row, "intended"):
            for head in _heads(pid, blockers):
                waiting.setdefault(head, []).append(row)
    for head, queue in waiting.items():
        row = sessions.get(head, {})
        state = text(row, "state") if head else "prepared"
        holder = LockHolder(head, state, text(row, "application_name"), text(row, "started"))
        stopped = [each for each in queue if flag(each, "plain")]
        relation = next(filter(None, (each.get("relation") for each in (*stopped, *queue))), "")
        seconds = max(number(each, "waited") or 0.0 for each in queue)
        table = table_name(*identifiers(relation)) if relation else ""
        yield LockQueue(holder, len(queue), max(seconds, 0.0), table, stops_table=bool(stopped))


def _heads(pid: int, blockers: Mapping[int, list[int]]) -> set[int]:
    """The sessions that it waits for in the end. A deadlock has none, and the server breaks it."""
    seen, heads, ahead = {pid}, set(), list(blockers[pid])
    while ahead:
        other = ahead.pop()
        if other not in seen:
            seen.add(other)
            if blockers.get(other):
                ahead += blockers[other]
            else:
                heads.add(other)
    return heads
