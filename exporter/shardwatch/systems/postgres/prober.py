"""Asks each server its questions: in one round trip, unless something has changed or a slow read is due."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag
from shardwatch.systems.postgres.limits import keeps_a_stale_default
from shardwatch.systems.postgres.logins import LoginWatch
from shardwatch.systems.postgres.probe import Facts, Probe, Replies
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.transports import (
    BadReply,
    Network,
    RequestError,
    Row,
    ServerError,
    Silence,
    Sql,
    TooSlow,
    Unsupported,
)

_FIRST_WITH_WAL_VIEWS = 130000
_ALWAYS = (queries.INSTANCE, queries.LOAD)
_LIMITS = (queries.WORK, queries.IDS, queries.SEQUENCES, queries.PARTITION_ENDS)
_PASSING_ERRORS = ("55P03", "57014", "40001")  # a lock, our own timeout, a conflict with recovery


class _Answers(NamedTuple):
    replies: dict[str, list[Row]]
    errors: dict[str, RequestError]

    @property
    def complete(self) -> bool:
        """Whether asking again at once would tell no more."""
        return all(map(_lasting, self.errors.values()))


class _Settings(NamedTuple):
    facts: Facts
    answers: _Answers


class Prober:
    def __init__(self, settings: ClusterSettings, network: Network, scheduler: Scheduler) -> None:
        self._network = network
        period = settings.sizes_interval
        self._settings: Read[_Settings] = scheduler.declare(
            "settings", period=period, succeeded=lambda read: read.answers.complete
        )
        # A locked sequence would otherwise hold up every poll.
        self._limits: Read[_Answers] = scheduler.declare(
            "limits", period=period, retry=period, succeeded=lambda answers: answers.complete
        )
        self._expected: dict[Endpoint, list[Sql]] = {}  # the lists that a server had at its last poll
        self._refused: dict[Endpoint, dict[str, RequestError]] = {}  # not asked again until its settings are
        self._logins: dict[Endpoint, LoginWatch] = {}

    def retain(self, endpoints: Container[Endpoint]) -> None:
        self._settings.retain(endpoints)
        self._limits.retain(endpoints)
        self._expected = {at: lists for at, lists in self._expected.items() if at in endpoints}
        self._logins = {at: watch for at, watch in self._logins.items() if at in endpoints}
        self._refused = {at: errors for at, errors in self._refused.items() if at in endpoints}

    def needs_new_session(self, server: Probe) -> bool:
        """Call it once a poll, and close the connection if so."""
        if not server.readable:
            self._logins.pop(server.at, None)
            return False
        if keeps_a_stale_default(server):
            self._settings.invalidate(server.at)
            return True
        if server.at not in self._logins:
            self._logins[server.at] = LoginWatch(server.time)
        return self._logins[server.at].is_due(server)

    async def probe(self, at: Endpoint, for_layout: Sequence[Sql] = ()) -> Probe:
        began = self._network.now()
        answers = await self._first_round(at, [*self._expected.pop(at, ()), *for_layout])
        now = self._network.now()
        instance = _first_row(answers.replies, queries.INSTANCE)
        if not instance:
            self._settings.forget(at)
            self._limits.forget(at)
            return Probe(at, now, answers.errors.get(queries.INSTANCE.key) or BadReply("it does not say what it is"))
        standby = flag(instance, "standby")
        incarnation = instance.get("started"), standby
        version = incarnation, instance.get("configured"), instance.get("is_monitor")
        outcome = await self._settings.refresh(partial(self._read_settings, at, instance), at, version=version)
        assert outcome.value is not None
        facts, settings = outcome.value
        replies = {**settings.replies, **answers.replies}
        server = Probe(at, now, None, standby, facts, replies, now - began)
        errors = {**answers.errors, **await self._read_lists(server, replies, answers.errors)}
        errors |= {key: error for key, error in settings.errors.items() if key == queries.SETTINGS.key}
        error = next((error for error in errors.values() if not isinstance(error, Unsupported)), None)
        if not server.writable or not all(isinstance(each, ServerError) for each in errors.values()):
            self._limits.forget(at)
            return replace(server, error=error)
        limits = await self._limits.refresh(partial(self._read_limits, server), at, version=incarnation)
        assert limits.value is not None
        return Probe(at, now, error, standby, facts, replies, now - began, limits.value.replies, limits.started)

    async def _first_round(self, at: Endpoint, more: list[Sql]) -> _Answers:
        answers = await self._ask(at, [*_ALWAYS, *more])
        # The replies come together, so one that hangs would make a live server look silent.
        if more and isinstance(answers.errors.get(queries.INSTANCE.key), Silence | TooSlow):
            return await self._ask(at, _ALWAYS)
        return answers

    async def _read_lists(
        self, server: Probe, replies: dict[str, list[Row]], failed: Container[str]
    ) -> dict[str, RequestError]:
        """Completes `replies`, and gives the errors. A list that the server counts as empty is not asked for."""
        wanted, empty = _lists(server)
        if not server.facts.is_monitor:  # it may have been when these were sent
            for request in (queries.SENDERS, queries.RECEIVER, queries.LOCK_WAITS):
                replies.pop(request.key, None)
        for request in empty:
            replies.setdefault(request.key, [])
        refused = self._refused.setdefault(server.at, {})
        errors = {request.key: refused[request.key] for request in wanted if request.key in refused}
        if missing := [r for r in wanted if r.key not in replies and r.key not in errors and r.key not in failed]:
            answers = await self._ask(server.at, missing)
            replies |= answers.replies
            errors |= answers.errors
            refused |= {key: error for key, error in answers.errors.items() if _lasting(error)}
        self._expected[server.at] = [request for request in wanted if request.key in replies]
        return errors

    async def _read_settings(self, at: Endpoint, instance: Row) -> _Settings:
        self._refused.pop(at, None)
        of_primary = [queries.TIMELINE] if flag(instance, "standby") is False else []
        answers = await self._ask(at, [queries.SETTINGS, queries.IDENTITY, *of_primary])
        # The first release asked for all of these in `instance`, and its recordings hold them there.
        row = dict(instance)
        for rows in answers.replies.values():
            row |= rows[0] if rows else {}
        facts = Facts.parse(row)
        if facts.is_monitor and facts.version >= _FIRST_WITH_WAL_VIEWS:
            more = await self._ask(at, [queries.STANDBY_SETTINGS])
            answers = _Answers(answers.replies | more.replies, answers.errors | more.errors)
        return _Settings(facts, answers)

    async def _read_limits(self, server: Probe) -> _Answers:
        if server.version < _FIRST_WITH_WAL_VIEWS:
            return _Answers({}, {})
        return await self._ask(server.at, [*_LIMITS, queries.BACKUP] if server.archiving else _LIMITS)

    async def _ask(self, at: Endpoint, requests: Sequence[Sql]) -> _Answers:
        answers = _Answers({}, {})
        for request, result in zip(requests, await self._network.ask_all(at, requests), strict=True):
            if isinstance(result, RequestError):
                answers.errors[request.key] = result
            else:
                answers.replies[request.key] = result
        return answers


def _lists(server: Probe) -> tuple[list[Sql], list[Sql]]:
    """The requests that are worth making of this server, and those that would give no rows."""
    load, facts = server.row(queries.LOAD), server.facts
    counts: list[tuple[Sql, str | None]] = [] if server.standby else [(queries.PREPARED, load.get("prepared"))]
    wanted = []
    has_wal_views = facts.version >= _FIRST_WITH_WAL_VIEWS
    if has_wal_views:
        counts.append((queries.SLOTS, load.get("slots")))
    # Without pg_monitor the views of other sessions fill with NULLs, which would read as broken links.
    if has_wal_views and facts.is_monitor:
        counts += [(queries.SENDERS, load.get("senders")), (queries.LOCK_WAITS, load.get("waiting_for_lock"))]
        conditions = (
            (queries.RECEIVER, server.standby and not facts.shared_storage),
            (queries.WAL, server.writable and (load.get("senders"), load.get("slots")) != ("0", "0")),
            (queries.ARCHIVER, server.archiving),
            (queries.ROLE_CONNECTIONS, facts.limits_roles),
        )
        wanted = [request for request, condition in conditions if condition]
    wanted += [request for request, count in counts if count != "0"]
    return wanted, [request for request, count in counts if count == "0"]


def _lasting(error: RequestError) -> bool:
    return isinstance(error, ServerError) and error.code not in _PASSING_ERRORS


def _first_row(replies: Replies, request: Sql) -> Row:
    rows = replies.get(request.key)
    return rows[0] if rows else {}
