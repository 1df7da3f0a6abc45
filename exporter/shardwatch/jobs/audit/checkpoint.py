"""The file of `--resume`: what is being counted, and then a line for each page that has been.

A line is JSON, a tab, and a CRC-32 of all the JSON so far. Format 1 had no checksums.
"""

import fcntl
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from shardwatch.errors import UsageError
from shardwatch.jobs.audit.premises import FORMAT, Premises
from shardwatch.jobs.audit.tally import Tally
from shardwatch.systems.audits import Aspect, PageCount

_LONGEST_LINE = 16 * 2**20
_FIRST_FORMAT = 1


class Checkpoint:
    """Lines are only ever appended, so a page costs the same however many came before it."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file
        self._checksum = 0
        self._premises: Premises | None = None
        if first_line := file.readline(_LONGEST_LINE):
            try:
                self._premises = msgspec.json.decode(first_line.partition(b"\t")[0], type=Premises)
            except (ValueError, RecursionError):
                raise UsageError(f"{path} is not a checkpoint of an audit: give --resume a new name") from None
            if self._premises.format not in (_FIRST_FORMAT, FORMAT):
                raise self._refusal("another release of shardwatch wrote it")
            self._verified(first_line)

    def resume(self, now: Premises, tallies: Mapping[str, Tally]) -> Premises:
        """Adds the saved pages to the tallies, and returns the premises on which the first was counted."""
        if self._premises is None:
            self._append(now)
            return now
        if why := self._premises.broken_by(now) or self._premises.outdated_by(now):
            raise self._refusal(why)
        end = self._file.tell()
        # A line without its end was cut short by a crash. Its page is counted again.
        while (line := self._file.readline(_LONGEST_LINE)).endswith(b"\n"):
            try:
                page = self._page(line)
                tallies[page.table].add(page)
            except (ValueError, KeyError):
                raise self._refusal("it is damaged, or a table has shrunk") from None
            end += len(line)
        self._file.truncate(end)
        return self._premises

    def save(self, page: PageCount) -> None:
        self._append(page)

    def _page(self, line: bytes) -> PageCount:
        page = msgspec.json.decode(self._verified(line), type=PageCount)
        if b"\t" not in line:
            page.faulty_shards = []  # format 1 kept bucket numbers in this place
            page.unchecked = dict.fromkeys(Aspect, "an earlier release counted some of the pages")
        return page

    def _verified(self, line: bytes) -> bytes:
        entry, tab, checksum = line.rstrip(b"\n").partition(b"\t")
        self._checksum = zlib.crc32(entry, self._checksum)
        needs_none = not tab and self._premises is not None and self._premises.format == _FIRST_FORMAT
        if not needs_none and checksum != b"%08x" % self._checksum:
            raise self._refusal("it is damaged")
        return entry

    def _append(self, entry: msgspec.Struct) -> None:
        encoded = msgspec.json.encode(entry)
        self._checksum = zlib.crc32(encoded, self._checksum)
        self._file.write(b"%b\t%08x\n" % (encoded, self._checksum))
        self._file.flush()

    def _refusal(self, why: str) -> UsageError:
        return UsageError(f"cannot resume from {self._path}: {why}. Delete it to start again.")


@contextmanager
def checkpoint_at(path: Path) -> Iterator[Checkpoint]:
    """The file goes when the block ends well: an audit after a repair must not report the counts from before it."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"cannot keep a checkpoint in {path}: it is not a regular file")
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.seek(0)
            finished = False
            try:
                yield Checkpoint(path, file)
                finished = True
            finally:
                if finished or not os.fstat(file.fileno()).st_size:
                    path.resolve().unlink(missing_ok=True)
    except BlockingIOError:
        raise UsageError(f"another audit is using {path}") from None
    except BrokenPipeError:
        raise  # the report's reader has gone, which is no fault of this file
    except OSError as error:
        raise UsageError(f"cannot keep a checkpoint in {path}: {error.strerror}") from None
