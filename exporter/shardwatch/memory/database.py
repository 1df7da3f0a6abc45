"""The SQLite file: its schema, its queries and its bounds. One thread at a time may use it."""

import hashlib
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from shardwatch.memory.events import Event
from shardwatch.memory.notes import Change

VERSION = 1
LONGEST_KEPT = 400 * 86400.0
MOST_EVENTS = 1_000_000
MOST_EVENTS_OF_A_CLUSTER = 100_000  # so that one cluster that flaps cannot push out the history of the rest
_PRUNE_EVERY = 1000  # events of one cluster
_LOCK_TIMEOUT = 3.0

_SCHEMA = (
    "CREATE TABLE clusters (id INTEGER PRIMARY KEY, name TEXT NOT NULL, seeds TEXT NOT NULL, used REAL NOT NULL)",
    "CREATE INDEX clusters_by_name ON clusters (name)",
    "CREATE INDEX clusters_by_seeds ON clusters (seeds)",
    "CREATE TABLE notes (cluster INTEGER, key TEXT, value BLOB NOT NULL, PRIMARY KEY (cluster, key))",
    "CREATE TABLE shared (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, cluster INTEGER NOT NULL, time REAL NOT NULL, event BLOB NOT NULL)",
    "CREATE INDEX events_by_cluster ON events (cluster, time)",
    "CREATE INDEX events_by_time ON events (time)",
    f"PRAGMA user_version = {VERSION}",
)
_EVENT = msgspec.json.Decoder(Event)


class NewerFormat(sqlite3.DatabaseError):
    pass


@dataclass(frozen=True)
class Record:
    """One watched cluster, as it can be known before any server has answered."""

    id: int
    name: str
    seeds: tuple[str, ...]  # sorted

    @classmethod
    def new(cls, name: str, seeds: tuple[str, ...]) -> "Record":
        """Two processes that meet the same cluster at the same moment give it the same id."""
        digest = hashlib.sha256(msgspec.json.encode([name, seeds])).digest()
        return cls(int.from_bytes(digest[:7]), name, seeds)


@dataclass
class Batch:
    """What waits to be written."""

    records: dict[int, Record] = field(default_factory=dict)
    notes: dict[tuple[int, str], bytes | None] = field(default_factory=dict)
    events: list[tuple[int, Event]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.records or self.notes or self.events)


class Database:
    def __init__(self, file: Path | None) -> None:
        """With no file, it lasts as long as the process."""
        self._connection = sqlite3.connect(file or ":memory:", timeout=_LOCK_TIMEOUT, isolation_level=None)
        self._added: Counter[int] = Counter()
        try:
            self._prepare()
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def _prepare(self) -> None:
        if (version := self._pragma("user_version")) > VERSION:
            raise NewerFormat(f"a newer release wrote it, in format {version}, and this one reads up to {VERSION}")
        if version == 0:
            self._create()
        # With a write-ahead log this survives a kill at any moment. A power cut can lose only the last changes.
        self._connection.execute("PRAGMA synchronous = NORMAL")

    def _create(self) -> None:
        with self._transaction():
            if self._pragma("user_version") == 0:
                if self._connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                    raise sqlite3.DatabaseError("it is the database of another program")
                for statement in _SCHEMA:
                    self._connection.execute(statement)
        # Unlike any other statement, this one does not wait for a process that is starting at the same moment.
        deadline = time.monotonic() + _LOCK_TIMEOUT
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _pragma(self, name: str) -> int:
        return int(self._connection.execute(f"PRAGMA {name}").fetchone()[0])

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def records_like(self, name: str, seeds: tuple[str, ...]) -> list[Record]:
        """Those with this name or these seeds, the last used first."""
        query = "SELECT id, name, seeds FROM clusters WHERE name = ? OR seeds = ? ORDER BY used DESC"
        rows = self._connection.execute(query, (name, "\n".join(seeds)))
        return [Record(number, its_name, tuple(its_seeds.split("\n"))) for number, its_name, its_seeds in rows]

    def cluster_names(self) -> list[str]:
        return [name for (name,) in self._connection.execute("SELECT DISTINCT name FROM clusters ORDER BY name")]

    def notes(self, cluster: int) -> dict[str, bytes]:
        return dict(self._connection.execute("SELECT key, value FROM notes WHERE cluster = ?", (cluster,)))

    def shared(self) -> dict[str, bytes]:
        return dict(self._connection.execute("SELECT key, value FROM shared"))

    def change_shared(self, key: str, change: Change) -> bytes:
        with self._transaction():
            row = self._connection.execute("SELECT value FROM shared WHERE key = ?", (key,)).fetchone()
            old = row and row[0]
            new = change(old)
            if new != old:
                self._connection.execute("INSERT OR REPLACE INTO shared VALUES (?, ?)", (key, new))
        return new

    def write(self, batch: Batch) -> None:
        execute, now = self._connection.executemany, time.time()
        with self._transaction():
            records = [(record.id, record.name, "\n".join(record.seeds), now) for record in batch.records.values()]
            execute("INSERT OR REPLACE INTO clusters VALUES (?, ?, ?, ?)", records)
            kept = [(*key, value) for key, value in batch.notes.items() if value is not None]
            execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", kept)
            removed = [key for key, value in batch.notes.items() if value is None]
            execute("DELETE FROM notes WHERE cluster = ? AND key = ?", removed)
            events = [(cluster, event.time, msgspec.json.encode(event)) for cluster, event in batch.events]
            execute("INSERT INTO events (cluster, time, event) VALUES (?, ?, ?)", events)
            self._prune(Counter(cluster for cluster, _ in batch.events), now)

    def _prune(self, added: Mapping[int, int], now: float) -> None:
        execute = self._connection.execute
        execute("DELETE FROM events WHERE time < ?", (now - LONGEST_KEPT,))
        execute("DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?", (MOST_EVENTS,))
        if not self._added:
            unused = "SELECT id FROM clusters WHERE used < ?"
            execute(f"DELETE FROM notes WHERE cluster IN ({unused})", (now - LONGEST_KEPT,))
            execute(f"DELETE FROM clusters WHERE id IN ({unused})", (now - LONGEST_KEPT,))
        self._added.update(added)
        for cluster in added:
            if self._added[cluster] >= _PRUNE_EVERY:
                self._added[cluster] = 0
                surplus = "SELECT id FROM events WHERE cluster = ? ORDER BY time DESC, id DESC LIMIT -1 OFFSET ?"
                execute(f"DELETE FROM events WHERE id IN ({surplus})", (cluster, MOST_EVENTS_OF_A_CLUSTER))

    def events(self, clusters: Sequence[int] | None, since: float, limit: int) -> list[Event]:
        """The latest `limit` of them, oldest first."""
        among = "" if clusters is None else f"AND cluster IN ({', '.join(map(str, clusters))})"
        query = f"SELECT event FROM events WHERE time >= ? {among} ORDER BY time DESC, id DESC LIMIT ?"
        rows = self._connection.execute(query, (since, limit)).fetchall()
        return [_EVENT.decode(encoded) for (encoded,) in reversed(rows)]
