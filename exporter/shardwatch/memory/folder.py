"""The state folder, behind a thread of its own, so that no poll waits on the disk or fails with it."""

import asyncio
import fcntl
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from shardwatch.memory.database import Batch, Database, Record
from shardwatch.memory.events import Event
from shardwatch.memory.notes import Change

T = TypeVar("T")

DATABASE_FILE = "state.sqlite"
LOCK_FILE = "keepers.lock"
_MOST_EVENTS_WAITING = 10_000  # while the disk is full
_PATIENCE = 5.0  # with a disk that hangs
_SHARED_AGE = 1.0
_RETRY_AFTER = 5.0
_TROUBLE = (OSError, sqlite3.Error, msgspec.DecodeError)


class Folder:
    """With no path, or one that cannot be opened, the database is in memory. What cannot be written waits there too."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.problem = ""
        self._database: Database
        self._lock_file: int | None = None  # each cluster's keeper locks one byte of it
        self._on_disk = False
        self._shared: Mapping[str, bytes] = {}
        self._unwritten_shared: dict[str, bytes] = {}
        self._unwritten, self._unwritten_lock = Batch(), threading.Lock()
        self._last_refresh = self._next_try = 0.0
        self._work: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        # A daemon, unlike an executor's thread, lets the process end even if the disk hangs.
        threading.Thread(target=self._serve, name="memory", daemon=True).start()
        self.submit(self._open)

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._work.put((work, future))
        return future

    async def result_of(self, work: Callable[[], T]) -> T | None:
        """None if the folder failed it."""
        try:
            async with asyncio.timeout(_PATIENCE):
                return await asyncio.wrap_future(self.submit(work))
        except _TROUBLE as error:
            self._complain(error)
            return None

    def close(self) -> None:
        with suppress(TimeoutError):
            self.submit(self._close).result(_PATIENCE)
        self._work.put(None)

    def add(self, record: Record, notes: Mapping[str, bytes | None], events: Sequence[Event]) -> None:
        with self._unwritten_lock:
            self._unwritten.records[record.id] = record
            self._unwritten.notes.update(((record.id, key), value) for key, value in notes.items())
            self._unwritten.events += [(record.id, event) for event in events]
        self.submit(self.flush)

    def refresh(self) -> None:
        """Now and then, reads what other processes have shared, and tries again what could not be written."""
        if time.monotonic() - self._last_refresh > _SHARED_AGE:
            self._last_refresh = time.monotonic()
            self.submit(self._read_shared)
            self.submit(self.flush)

    def shared(self, key: str) -> bytes | None:
        return self._unwritten_shared.get(key) or self._shared.get(key)

    async def change_shared(self, key: str, change: Change) -> bytes:
        if new := await self.result_of(lambda: self._change_shared(key, change)):
            return new
        self._unwritten_shared[key] = change(self.shared(key))
        return self._unwritten_shared[key]

    def lock(self, record: Record) -> bool:
        """False if another process has it. The system lets go of a lock when its process dies."""
        return self._lockf(record, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def unlock(self, record: Record) -> None:
        self._lockf(record, fcntl.LOCK_UN)

    def _lockf(self, record: Record, operation: int) -> bool:
        try:
            if self._lock_file is not None:
                fcntl.lockf(self._lock_file, operation, 1, record.id)
        except (BlockingIOError, PermissionError):
            return False
        except OSError as error:
            self._complain(error)
        return True

    def _complain(self, error: Exception) -> None:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error) or "it does not answer"
        self.problem = f"The state folder {self.path} cannot be used: {cause}."

    # The rest is only for work that has been submitted.

    def records_like(self, name: str, seeds: tuple[str, ...]) -> list[Record]:
        with self._unwritten_lock:
            unwritten = [each for each in self._unwritten.records.values() if each.name == name or each.seeds == seeds]
        return [*unwritten, *self._database.records_like(name, seeds)]

    def cluster_names(self) -> list[str]:
        self.flush()
        return self._database.cluster_names()

    def notes(self, record: Record) -> dict[str, bytes]:
        with self._unwritten_lock:
            unwritten = {key: value for (cluster, key), value in self._unwritten.notes.items() if cluster == record.id}
        return {key: value for key, value in (self._database.notes(record.id) | unwritten).items() if value}

    def events(self, clusters: Sequence[int] | None, since: float, limit: int) -> list[Event]:
        with self._unwritten_lock:
            unwritten = [event for cluster, event in self._unwritten.events if clusters is None or cluster in clusters]
        recent = [event for event in unwritten if event.time >= since]
        return [*self._database.events(clusters, since, limit), *recent][-limit:]

    def flush(self) -> None:
        if not self._unwritten or time.monotonic() < self._next_try:
            return
        with self._unwritten_lock:
            batch, self._unwritten = self._unwritten, Batch()
        try:
            self._database.write(batch)
        except _TROUBLE as error:
            self._complain(error)
            self._next_try = time.monotonic() + _RETRY_AFTER
            with self._unwritten_lock:
                later = self._unwritten
                events = [*batch.events, *later.events][-_MOST_EVENTS_WAITING:]
                self._unwritten = Batch(batch.records | later.records, batch.notes | later.notes, events)
        else:
            if self._on_disk:
                self.problem = ""

    def _serve(self) -> None:
        while job := self._work.get():
            work, future = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)

    def _open(self) -> None:
        try:
            if self.path is not None:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                # SQLite would let everyone read it. Its other files take their mode from this one.
                with suppress(FileExistsError):
                    (self.path / DATABASE_FILE).touch(mode=0o600, exist_ok=False)
                self._database = Database(self.path / DATABASE_FILE)
                self._shared = self._database.shared()
                self._lock_file = os.open(self.path / LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
                self._on_disk = True
                return
        except _TROUBLE as error:
            self._complain(error)
        self._database = Database(None)

    def _close(self) -> None:
        self._next_try = 0.0
        self.flush()
        if self._unwritten_shared:
            self._read_shared()
        self._database.close()
        if self._lock_file is not None:
            os.close(self._lock_file)
            self._lock_file = None

    def _read_shared(self) -> None:
        with suppress(*_TROUBLE):
            for key in list(self._unwritten_shared):
                self._change_shared(key, lambda unwritten: unwritten or b"")
            self._shared = self._database.shared()

    def _change_shared(self, key: str, change: Change) -> bytes:
        new = self._database.change_shared(key, lambda stored: change(self._unwritten_shared.get(key, stored)))
        self._shared = {**self._shared, key: new}
        self._unwritten_shared.pop(key, None)
        return new
