"""When each of a system's reads is due, how it went, and what it last gave.

A system declares its reads once, calls `Scheduler.begin` at the start of every poll, and then asks for each read where
it needs the value. The scheduler decides whether that reaches a server.

    self._sizes: Read[Sizes] = scheduler.declare("sizes", period=settings.sizes_interval)
    ...
    outcome = await self._sizes.refresh(partial(read_sizes, network, at), key=at, version=(pid, is_master))
"""

import math
from collections.abc import Awaitable, Callable, Container, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from shardwatch.model import Part
from shardwatch.transports import RequestError

T = TypeVar("T")

EVERY_POLL = 0.0
ON_CHANGE = math.inf  # as a period: only when the version changes


@dataclass(frozen=True, slots=True)
class Outcome(Generic[T]):
    """The latest run of a read, for one key."""

    value: T | None  # None if the run raised
    error: RequestError | None
    ok: bool
    started: float
    finished: float
    last_value: T | None  # from the latest run that did not raise, however old


@dataclass(slots=True)
class _Run(Generic[T]):
    outcome: Outcome[T]
    version: object
    poll: int
    invalidated: bool = False


class Scheduler:
    def __init__(self, now: Callable[[], float], poll_interval: float) -> None:
        self.now = now
        # Polls come on a clock of their own, so a read is due at the poll nearest to the end of its period.
        self.slack = poll_interval / 2
        self.poll = 0
        self.everything = False
        self._reads: list[Read[Any]] = []

    def declare(
        self,
        name: str,
        *,
        period: float = EVERY_POLL,
        retry: float = EVERY_POLL,
        succeeded: Callable[[T], bool] = lambda _: True,
    ) -> "Read[T]":
        """A read is due once in `period` seconds, and `retry` seconds after a failure.

        It fails by raising a `RequestError`, or by giving a value that `succeeded` rejects. Reads that share a `name`
        are reported as one part of the poll.
        """
        read = Read(self, name, period, retry, succeeded)
        self._reads.append(read)
        return read

    def begin(self, *, everything: bool) -> None:
        """Start a poll. With `everything`, every read is due once in it."""
        self.poll += 1
        self.everything = everything

    def invalidate(self) -> None:
        """Make every read due, as after an outage."""
        for read in self._reads:
            read.invalidate_all()

    @property
    def parts(self) -> tuple[Part, ...]:
        """For `Cluster.parts`. A part is ok if every key's latest run was, and is timed by the last poll to run it."""
        runs_by_name: dict[str, list[_Run[Any]]] = {}
        for read in self._reads:
            runs_by_name.setdefault(read.name, []).extend(read.runs())
        return tuple(_part(name, runs) for name, runs in sorted(runs_by_name.items()) if runs)


class Read(Generic[T]):
    """One kind of read. Each `key`, such as a server or a replicaset, has its own due time and outcome.

    A `version` is any value that stands for what the reply depends on, such as a schema version or a process id. A
    read is due at once when its version differs from that of its latest run.
    """

    def __init__(
        self, scheduler: Scheduler, name: str, period: float, retry: float, succeeded: Callable[[T], bool]
    ) -> None:
        self.name = name
        self._scheduler = scheduler
        self._period = period
        self._retry = retry
        self._succeeded = succeeded
        self._runs: dict[Hashable, _Run[T]] = {}

    def due(self, key: Hashable = None, *, version: object = None, period: float | None = None) -> bool:
        """`period` replaces the declared one for this call, to look more often at what is in trouble."""
        run, scheduler = self._runs.get(key), self._scheduler
        if run is None or run.invalidated or run.version != version:
            return True
        if run.poll == scheduler.poll:
            return False
        if scheduler.everything:
            return True
        if not run.outcome.ok:
            period = self._retry
        elif period is None:
            period = self._period
        return self.age(key) >= period - scheduler.slack

    async def refresh(
        self,
        fetch: Callable[[], Awaitable[T]],
        key: Hashable = None,
        *,
        version: object = None,
        period: float | None = None,
    ) -> Outcome[T]:
        """Run the read if it is due, and give the latest outcome either way."""
        if self.due(key, version=version, period=period):
            return await self.run(fetch, key, version=version)
        return self._runs[key].outcome

    async def run(
        self, fetch: Callable[[], Awaitable[T]], key: Hashable = None, *, version: object = None
    ) -> Outcome[T]:
        """Run the read now, due or not."""
        now = self._scheduler.now
        started = now()
        try:
            value = await fetch()
        except RequestError as error:
            before = self.outcome(key)
            last_value = before.last_value if before else None
            outcome = Outcome(None, error.with_traceback(None), False, started, now(), last_value)
        else:
            outcome = Outcome(value, None, self._succeeded(value), started, now(), value)
        self._runs[key] = _Run(outcome, version, self._scheduler.poll)
        return outcome

    def outcome(self, key: Hashable = None) -> Outcome[T] | None:
        run = self._runs.get(key)
        return run.outcome if run else None

    def value(self, key: Hashable = None) -> T | None:
        """What the latest run gave: None if it raised, or if there has been none."""
        run = self._runs.get(key)
        return run.outcome.value if run else None

    def age(self, key: Hashable = None) -> float:
        """Seconds since the latest run began."""
        run = self._runs.get(key)
        return self._scheduler.now() - run.outcome.started if run else math.inf

    def ran_this_poll(self, key: Hashable = None) -> bool:
        run = self._runs.get(key)
        return run is not None and run.poll == self._scheduler.poll

    def invalidate(self, key: Hashable = None) -> None:
        """Make it due, and keep its outcome until it has run."""
        if run := self._runs.get(key):
            run.invalidated = True

    def invalidate_all(self) -> None:
        for run in self._runs.values():
            run.invalidated = True

    def forget(self, key: Hashable = None) -> None:
        """Drop an outcome that no longer holds."""
        self._runs.pop(key, None)

    def retain(self, keys: Container[Hashable]) -> None:
        """Forget every other key, so that a member that has left neither takes memory nor fails the part."""
        self._runs = {key: run for key, run in self._runs.items() if key in keys}

    def runs(self) -> Iterator[_Run[T]]:
        return iter(self._runs.values())


def _part(name: str, runs: list[_Run[Any]]) -> Part:
    last_poll = max(run.poll for run in runs)
    latest = [run.outcome for run in runs if run.poll == last_poll]
    started = min(outcome.started for outcome in latest)
    finished = max(outcome.finished for outcome in latest)
    return Part(name, all(run.outcome.ok for run in runs), started, finished - started)
