"""The file of `--resume`: what is being counted, and then a line for each page that has been."""

import fcntl
import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from shardwatch.audit.survey import Survey
from shardwatch.audit.tally import PageCount, Tally
from shardwatch.errors import UsageError

FORMAT = 1
_LONGEST_LINE = 16 * 2**20


class Premises(msgspec.Struct):
    """What must hold from the first page to the last for their counts to add up."""

    shardwatch_audit: int  # the format
    instances: list[str]
    tables: str
    ownership: str
    witnesses: dict[str, list[str]]

    @classmethod
    def of(cls, survey: Survey) -> "Premises":
        tiers = [survey.tiers[name] for name in sorted(survey.tiers)]
        return cls(
            FORMAT,
            [uuid for tier in tiers for uuid in tier.homes],
            _digest([(table.name, table.tier, table.version) for table in survey.tables]),
            _digest([(tier.tier, tier.spans) for tier in tiers]),
            {name: list(members) for tier in tiers for name, members in tier.witnesses.items()},
        )

    def broken_by(self, later: "Premises") -> str:
        if self.instances and later.instances and set(self.instances).isdisjoint(later.instances):
            return "it is of another cluster or tier"
        if self.tables != later.tables:
            return "the tables are not the same"
        if self.ownership != later.ownership:
            return "buckets have moved"
        for replicaset, members in self.witnesses.items():
            # While a replicaset is offline, pages succeed without its rows.
            if set(members).isdisjoint(later.witnesses.get(replicaset, ())):
                return f"no member of {replicaset} has stayed online, so rows may have been left out"
        return ""


class Checkpoint:
    """Lines are only ever appended, so a page costs the same however many came before it."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file
        self._premises: Premises | None = None
        if first_line := file.readline(_LONGEST_LINE):
            try:
                self._premises = msgspec.json.decode(first_line, type=Premises)
            except (ValueError, RecursionError):
                raise UsageError(f"{path} is not a checkpoint of an audit: give --resume a new name") from None
            if self._premises.shardwatch_audit != FORMAT:
                raise self._refusal("another release of shardwatch wrote it")

    def resume(self, now: Premises, tallies: Mapping[str, Tally]) -> Premises:
        """Adds the saved pages to the tallies, and returns the premises on which the first was counted."""
        if self._premises is None:
            self._append(now)
            return now
        if why := self._premises.broken_by(now):
            raise self._refusal(why)
        end, decoder = self._file.tell(), msgspec.json.Decoder(PageCount)
        # A line without its end was cut short by a crash. Its page is counted again.
        while (line := self._file.readline(_LONGEST_LINE)).endswith(b"\n"):
            try:
                page = decoder.decode(line)
                tallies[page.table].add(page)
            except (ValueError, KeyError):
                raise self._refusal("it is damaged") from None
            end += len(line)
        self._file.truncate(end)
        return self._premises

    def save(self, page: PageCount) -> None:
        self._append(page)

    def _append(self, entry: msgspec.Struct) -> None:
        self._file.write(msgspec.json.encode(entry) + b"\n")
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


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()
