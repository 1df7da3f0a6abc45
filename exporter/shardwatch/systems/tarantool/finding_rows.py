"""Reads misplaced rows from the storage that holds them, and asks their owner what it would make of them."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec

from shardwatch.systems.tarantool.storages import Member, lua_steps, pack, unpack
from shardwatch.transports import Network

_STEPS = lua_steps("finding_rows.lua")
_MOST_BYTES = 256 * 2**10  # of a batch, so that its keys always fit in one receipt


class Outcome(StrEnum):
    """What becomes of a row that is offered to its owner."""

    MOVED = "m"
    IDENTICAL = "i"  # the owner has a twin with the same bytes
    DIFFERS = "d"  # the owner has a twin with other contents
    DELETED = "x"  # an earlier run may have moved it, and the owner does not have it now
    BLOCKED = "b"  # by another row, a constraint or a trigger
    OWNER_KEPT = "k"  # a twin, settled by the user's choice
    REPLACED = "r"


class Batch(NamedTuple):
    """Rows and their primary keys, in MessagePack as they are stored."""

    rows: Sequence[bytes]
    keys: Sequence[bytes]

    def only(self, places: Sequence[int]) -> "Batch":
        return Batch([self.rows[place] for place in places], [self.keys[place] for place in places])


class Conflict(msgspec.Struct):
    """As text, for people."""

    place: int  # in the batch, from 1
    key: str
    row: str
    other: str  # the owner's row that stands in its way
    why: str = ""


class Verdicts(msgspec.Struct):
    outcomes: str  # an `Outcome` for each row
    conflicts: list[Conflict]
    seconds: float  # of the master's CPU
    twins: str = ""  # packed: for each row, the owner's twin if that differs


class _Read(msgspec.Struct):
    rows: str
    keys: str
    buckets_done: int
    seconds: float


class Finder:
    """One worker's. It reads one list of buckets at a time from a storage."""

    def __init__(self, network: Network) -> None:
        self._network = network

    async def uuid(self, member: Member) -> str:
        return await member.run(self._network, _STEPS, "uuid", str)

    async def foreign_buckets(self, holder: Member, table: str, bucket_count: int) -> list[int]:
        return await holder.run(self._network, _STEPS, "foreign_buckets", list[int], table, bucket_count)

    async def start_reading(self, holder: Member, table: str, buckets: Sequence[int]) -> None:
        await holder.run(self._network, _STEPS, "start_reading", bool, table, buckets)

    async def read(self, holder: Member, most_rows: int) -> tuple[Batch, int, float]:
        """The next rows, how many of the buckets have been read to their end, and the master's seconds."""
        read = await holder.run(self._network, _STEPS, "read", _Read, most_rows, _MOST_BYTES)
        return Batch(unpack(read.rows), unpack(read.keys)), read.buckets_done, read.seconds

    async def fetch_misplaced(self, holder: Member, table: str, keys: Sequence[bytes]) -> Batch:
        """A row is empty if it is not there, or not misplaced there."""
        return Batch(unpack(await holder.run(self._network, _STEPS, "fetch_misplaced", str, table, pack(keys))), keys)

    async def foresee(self, owner: Member, table: str, batch: Batch) -> Verdicts:
        return await owner.run(self._network, _STEPS, "foresee", Verdicts, table, pack(batch.rows))
