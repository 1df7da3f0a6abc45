"""One small query a server, which tells whether a full poll would learn anything."""

import asyncio
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import integer, text
from shardwatch.systems.postgres.layout import Probes
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.sessions import connections
from shardwatch.transports import Network, Row, Sql

_IDLE_SECONDS = 60.0  # between full polls of a cluster that nobody uses
_BUSY_SECONDS = 15.0  # and of one whose transactions all succeed
_WATCHFUL_SECONDS = 45.0  # of full polls after news, since some checks need several readings
_SLOW_ANSWER = 0.5
_NEARLY_FULL = 0.8
_COMMITS_OF_A_FULL_POLL = 20


class _Baseline(NamedTuple):
    """What a server showed at the last full poll."""

    requests: tuple[Sql, ...]
    layout_replies: list[list[Row] | None]
    state: str
    next_xid: str
    commits: int
    most_clients: float  # that are no news


class Pulse:
    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._baselines: dict[Endpoint, _Baseline] = {}
        self._polled = self._next_full_poll = self._watchful_until = -math.inf

    def forget(self) -> None:
        self._next_full_poll = -math.inf

    def note(self, servers: Probes, for_layout: Callable[[Endpoint], Sequence[Sql]], slow_reads_due: float) -> None:
        """Takes a full poll as what later pulses are compared with."""
        now = self._network.now()
        before = {at: baseline.state for at, baseline in self._baselines.items()}
        self._baselines = {at: _baseline(server, for_layout(at)) for at, server in servers.items()}
        if before and before != {at: baseline.state for at, baseline in self._baselines.items()}:
            self._watchful_until = now + _WATCHFUL_SECONDS
        longest = min(map(_longest_pause, servers.values()), default=0.0)
        self._polled, self._next_full_poll = now, min(now + longest, slow_reads_due)

    async def has_news(self) -> bool:
        now = self._network.now()
        if now + self._settings.interval / 2 >= self._next_full_poll or now < self._watchful_until:
            return True
        if len(self._baselines) == 1:
            return await self._differs(*next(iter(self._baselines.items())))
        return any(await asyncio.gather(*(self._differs(at, each) for at, each in self._baselines.items())))

    async def _differs(self, at: Endpoint, baseline: _Baseline) -> bool:
        began = self._network.now()
        rows, *layout_replies = await self._network.ask_all(at, baseline.requests)
        now = self._network.now()
        row = rows[0] if isinstance(rows, list) and rows else {}
        commits = integer(row, "xact_commit") or 0
        unchanged = row.get("state") == baseline.state and layout_replies == baseline.layout_replies
        if not unchanged or commits < baseline.commits or now - began > _SLOW_ANSWER:
            self._watchful_until = now + _WATCHFUL_SECONDS
            return True
        if (integer(row, "clients") or 0) > baseline.most_clients:
            return True
        elapsed = now - self._polled
        if elapsed + self._settings.interval / 2 < _BUSY_SECONDS:
            return False
        # Every exporter that watches this database commits too, and the counter trails by some seconds.
        commits_of_one_exporter = _COMMITS_OF_A_FULL_POLL + 2 * elapsed / self._settings.interval
        ours = (integer(row, "own_sessions") or 1) * commits_of_one_exporter
        return text(row, "next_xid") != baseline.next_xid or commits - baseline.commits > ours


def _baseline(server: Probe, for_layout: Sequence[Sql]) -> _Baseline:
    load = server.row(queries.LOAD)
    cells = server.row(queries.INSTANCE) | load
    limits = [server.facts.max_clients or 0, integer(load, "database_limit") or 0]
    nearly_full = _NEARLY_FULL * min((limit for limit in limits if limit > 0), default=0)
    return _Baseline(
        requests=(queries.PULSE, *for_layout),
        layout_replies=[server.reply(request) for request in for_layout],
        state="|".join(text(cells, column) for column in queries.STEADY_COLUMNS),
        next_xid=text(load, "next_xid"),
        commits=integer(load, "xact_commit") or 0,
        most_clients=max(nearly_full, integer(load, "clients") or 0),
    )


def _longest_pause(server: Probe) -> float:
    """A wait that goes on looks the same at each pulse, and a pulse shows nothing of Patroni's API or of roles."""
    load = server.row(queries.LOAD)
    waits = (load.get("waiting_for_lock"), load.get("waiting_for_standby"), load.get("prepared"))
    if server.error or waits != ("0", "0", "0") or (server.seconds or 0) > _SLOW_ANSWER or not connections(server):
        return 0.0
    has_backlog = integer(server.row(queries.ARCHIVER), "ready")
    return _BUSY_SECONDS if server.facts.patroni or server.facts.limits_roles or has_backlog else _IDLE_SECONDS
