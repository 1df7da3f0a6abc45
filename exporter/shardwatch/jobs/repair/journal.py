"""The journal: every row that a repair may delete or replace, on disk before it does. docs/audit.md has its format."""

import asyncio
import fcntl
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from shardwatch.errors import UsageError

FORMAT = 1
_LONGEST_HEADER = 2**20
_BLOCK = 2**16

Copy = Literal["misplaced", "owner"]


class JournalFailed(Exception):
    pass


class Header(msgspec.Struct):
    shardwatch_journal: int  # the format
    cluster: str
    replicasets: list[str]  # their UUIDs


class Entry(msgspec.Struct):
    time: datetime
    table: str
    replicaset: str  # that stored these rows
    copy: Copy
    rows: Sequence[bytes]  # MessagePack, which JSON holds as base64


class Journal:
    def __init__(self, path: Path, file: BinaryIO, writer: Executor) -> None:
        self._path = path
        self._file = file
        self._writer = writer
        self._header = self._read_header()

    async def begin(self, cluster: str, replicasets: Collection[str]) -> None:
        if self._header is None:
            await self._append(Header(FORMAT, cluster, sorted(replicasets)))
        elif set(self._header.replicasets).isdisjoint(replicasets):
            raise UsageError(f"{self._path} is the journal of another cluster or tier: give --journal a new name")

    async def keep(self, table: str, replicaset: str, copy: Copy, rows: Sequence[bytes]) -> None:
        """Returns once they are on disk."""
        if rows:
            await self._append(Entry(datetime.now(UTC), table, replicaset, copy, rows))

    async def _append(self, entry: msgspec.Struct) -> None:
        try:
            await asyncio.wrap_future(self._writer.submit(self._write, msgspec.json.encode(entry) + b"\n"))
        except OSError as error:
            raise JournalFailed(f"cannot write to {self._path}: {error.strerror}") from None

    def _write(self, line: bytes) -> None:
        self._drop_unfinished_line()
        rest = memoryview(line)
        while rest:
            rest = rest[self._file.write(rest) :]
        os.fsync(self._file.fileno())

    def _drop_unfinished_line(self) -> None:
        """A crash or a full disk cut it short. Nothing was done on the strength of it."""
        descriptor = self._file.fileno()
        end = os.fstat(descriptor).st_size
        while end and os.pread(descriptor, 1, end - 1) != b"\n":
            start = max(end - _BLOCK, 0)
            end = start + os.pread(descriptor, end - start, start).rfind(b"\n") + 1
            self._file.truncate(end)

    def _read_header(self) -> Header | None:
        start = os.pread(self._file.fileno(), _LONGEST_HEADER, 0)
        if not start:
            return None
        try:
            header = msgspec.json.decode(start[: start.index(b"\n")], type=Header)
        except (ValueError, RecursionError):
            raise UsageError(f"{self._path} is not the journal of a repair: give --journal a new name") from None
        if header.shardwatch_journal != FORMAT:
            raise UsageError(f"another release of shardwatch wrote {self._path}: give --journal a new name")
        return header


@contextmanager
def journal_at(path: Path) -> Iterator[Journal]:
    """A journal that exists is added to."""
    try:
        file = _open(path)
    except OSError as error:
        raise UsageError(f"cannot keep a journal in {path}: {error.strerror}") from None
    # One thread writes the lines in turn, and ends before the file is closed.
    with file, ThreadPoolExecutor(1) as writer:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another repair is using {path}") from None
        journal = Journal(path, file, writer)
        os.fchmod(file.fileno(), 0o600)
        yield journal


def _open(path: Path) -> BinaryIO:
    if path.is_symlink() or (path.exists() and not stat.S_ISREG(path.stat().st_mode)):
        raise UsageError(f"cannot keep a journal in {path}: it is not a regular file")
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if os.fstat(descriptor).st_uid != os.geteuid():
        os.close(descriptor)
        raise UsageError(f"cannot keep a journal in {path}: it would hold rows, and belongs to another user")
    # The file's name must outlast a power cut too.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return os.fdopen(descriptor, "r+b", buffering=0)
