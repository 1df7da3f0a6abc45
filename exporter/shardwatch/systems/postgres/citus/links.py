"""Whether the nodes can connect to each other.

A node can try that for us, but only as our own role, which it may have no password for. So we go by how far the try
gets: a node that asks for a password has been reached, and its pg_hba.conf has let the address in.
"""

import asyncio
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from shardwatch.memory import Notes
from shardwatch.model.tier import FailedLink, Links
from shardwatch.systems.postgres.cells import flag, integer, text
from shardwatch.systems.postgres.layout import COORDINATOR, Client, Node, Probes
from shardwatch.systems.postgres.queries import LOAD
from shardwatch.systems.scheduler import EVERY_POLL, Read
from shardwatch.transports import Row, Sql, Unsupported

_NOTE = "citus_links.1"
_COORDINATOR_PERIOD = 15.0
_PERIODS_IF_NEVER_ADMITTED = 10  # each try leaves a line in the other node's log
# A try that is asked for a password leaves a warning in the node's own log. So those are made seldom, unless
# transactions are failing.
_PERIODS_IF_ASKED_FOR_A_PASSWORD = 4
_FAILING_PART = 0.02
_PEERS_OF_A_WORKER = 3  # all pairs would be thousands of logins
_TIMEOUT = 3.0


class _Reach(Enum):
    ADMITTED = auto()
    REJECTED = auto()  # by a rule that may apply to our role alone
    UNREACHABLE = auto()  # for every role
    UNCLEAR = auto()


_SIGNS = {
    _Reach.ADMITTED: "no password supplied|password authentication failed",
    _Reach.REJECTED: "pg_hba.conf rejects connection|no pg_hba.conf entry",
    _Reach.UNREACHABLE: "Connection refused|No route to host|Network is unreachable|could not translate host name"
    "|Connection timed out|could not establish connection|server does not support SSL|certificate verify failed",
}
_ANY_SIGN = re.compile("|".join(_SIGNS.values()))


def _keep(row: Row) -> Row:
    sign = _ANY_SIGN.search(text(row, "notices"))
    return {"connected": row.get("connected"), "notices": sign[0] if sign else ""}


_TRY = Sql(
    "citus_link",
    f"""SET LOCAL citus.node_connection_timeout = {_TIMEOUT * 1000:.0f};
    SET LOCAL citus.max_cached_conns_per_worker = 0;
    SELECT citus_check_connection_to_node(%s, %s) AS connected""",
    keep=_keep,
    slow=True,
    notices=True,
)


class _Link(NamedTuple):
    source: str  # a group
    target: str


class _Try(NamedTuple):
    reach: _Reach
    why: str = ""
    repeated: bool = False  # the try before it ended the same way, so it was not a restart that we happened on


class LinkReader:
    def __init__(self, client: Client, notes: Notes) -> None:
        self._client = client
        self._notes = notes
        interval = client.settings.sizes_interval
        self._tries: Read[_Try] = client.scheduler.declare("links", retry=interval)
        self._admitted = set(notes.read(_NOTE, tuple[_Link, ...]) or ())  # at any time
        self._transactions: tuple[int, int] | None = None  # the coordinator's commits and rollbacks
        self._failing_at = -math.inf

    async def refresh(self, groups: Sequence[str], primaries: Mapping[str, Node], probes: Probes) -> Links | None:
        """`primaries` are those that the cluster routes to and that answer us. None if Citus cannot be asked."""
        if COORDINATOR in primaries:
            self._notice_failures(probes[primaries[COORDINATOR].at].row(LOAD))
        every = list(_links(groups))
        links = [link for link in every if link.source in primaries and link.target in primaries]
        self._tries.retain(set(links))
        due: dict[str, list[_Link]] = {}
        for link in links:
            if self._tries.due(link, version=primaries[link.target], period=self._period(link)):
                due.setdefault(link.source, []).append(link)
        if due:
            await asyncio.gather(*(self._try_in_turn(each, primaries) for each in due.values()))
            self._admitted.intersection_update(every)
            self._notes.write(_NOTE, tuple(sorted(self._admitted)))
        return self._summary(links, primaries)

    def _notice_failures(self, load: Row) -> None:
        commits, rollbacks = integer(load, "xact_commit") or 0, integer(load, "xact_rollback") or 0
        earlier_commits, earlier_rollbacks = self._transactions or (commits, rollbacks)
        if rollbacks - earlier_rollbacks > _FAILING_PART * abs(commits - earlier_commits):
            self._failing_at = self._client.network.now()
        self._transactions = commits, rollbacks

    def _period(self, link: _Link) -> float:
        interval, last = self._client.settings.sizes_interval, self._tries.value(link)
        if last and self._is_a_fault(link, last):
            return min(_COORDINATOR_PERIOD, interval) if last.repeated else EVERY_POLL
        if link not in self._admitted:
            return _PERIODS_IF_NEVER_ADMITTED * interval
        tried_since_failures = self._tries.age(link) <= self._client.network.now() - self._failing_at
        if last and last.why and tried_since_failures:
            return _PERIODS_IF_ASKED_FOR_A_PASSWORD * interval
        return min(_COORDINATOR_PERIOD, interval) if link.source == COORDINATOR else interval

    async def _try_in_turn(self, links: list[_Link], primaries: Mapping[str, Node]) -> None:
        """Tries that time out would hold up the poll, so after one of them the rest wait for the next."""
        network = self._client.network
        started = network.now()
        for link in sorted(links, key=self._tries.age, reverse=True):
            source, target = primaries[link.source], primaries[link.target]
            await self._tries.run(partial(self._try, link, source, target), link, version=target)
            if network.now() - started >= _TIMEOUT:
                break

    async def _try(self, link: _Link, source: Node, target: Node) -> _Try:
        port = int(target.name.rpartition(":")[2])
        request = replace(_TRY, name=f"{_TRY.name}:{target.name}", params=(target.host, port))
        rows = await self._client.network.ask(source.at, request)
        now, before = _parse(rows[0] if rows else {}), self._tries.value(link)
        if now.reach is _Reach.ADMITTED:
            self._admitted.add(link)
        return now._replace(repeated=before is not None and before.reach is now.reach)

    def _is_a_fault(self, link: _Link, last: _Try) -> bool:
        if last.reach in (_Reach.ADMITTED, _Reach.UNCLEAR):
            return False
        if link in self._admitted:
            return True
        # A cluster that is used through its coordinator alone can do without the workers reaching that.
        if last.reach is _Reach.UNREACHABLE:
            return link.target != COORDINATOR
        return link.source == COORDINATOR and any(other.source == COORDINATOR for other in self._admitted)

    def _summary(self, links: list[_Link], primaries: Mapping[str, Node]) -> Links | None:
        outcomes = {link: self._tries.outcome(link) for link in links}
        if links and all(outcome and isinstance(outcome.error, Unsupported) for outcome in outcomes.values()):
            return None
        failed, settled = [], True
        for link, outcome in outcomes.items():
            last = outcome.last_value if outcome else None
            if last is None or (last.reach is _Reach.UNCLEAR and link in self._admitted):
                settled = False
            elif self._is_a_fault(link, last) and last.repeated:
                proved = last.reach is _Reach.UNREACHABLE and link.source == COORDINATOR
                failed.append(FailedLink(primaries[link.source].name, primaries[link.target].name, last.why, proved))
            elif self._is_a_fault(link, last):
                settled = False
        return Links(tuple(failed), settled)


def _links(groups: Sequence[str]) -> Iterator[_Link]:
    workers = [group for group in groups if group != COORDINATOR]
    for place, worker in enumerate(workers):
        yield _Link(COORDINATOR, worker)
        if COORDINATOR in groups:  # it need not be in pg_dist_node
            yield _Link(worker, COORDINATOR)
        peers = workers[place + 1 :] + workers[:place]
        yield from (_Link(worker, peer) for peer in peers[:_PEERS_OF_A_WORKER])


def _parse(row: Row) -> _Try:
    if flag(row, "connected"):
        return _Try(_Reach.ADMITTED)
    for reach, signs in _SIGNS.items():
        if sign := re.search(signs, text(row, "notices")):
            return _Try(reach, sign[0])
    return _Try(_Reach.UNCLEAR)
