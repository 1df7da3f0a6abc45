"""The steps that write to a storage. Only `repair` may import this module."""

import hashlib
import uuid
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import msgspec

from shardwatch.systems.tarantool.finding_rows import Batch, Verdicts
from shardwatch.systems.tarantool.storages import Member, lua_steps, pack
from shardwatch.transports import Network, RequestError, ServerError

T = TypeVar("T")
Keep = Literal["", "owner", "misplaced"]  # which of two twins that differ

_STEPS = lua_steps("finding_rows.lua", "moving_rows.lua")
_DIGEST_BYTES = 12  # as in moving_rows.lua


class StepFailed(Exception):
    """The master answered with an error."""


class OutcomeUnknown(Exception):
    """The master's answer was lost, so it may or may not have made the write."""


class Receipt(msgspec.Struct):
    """The owner's record of a batch. It stays there until the old copies are gone."""

    id: str
    table: str
    holder: str  # the UUID of the replicaset that the rows came from
    keys: str  # packed
    digests: str  # packed
    outcomes: str = ""
    confirmed: bool = False  # on vinyl, false means that the master stopped at the very moment of the commit

    @classmethod
    def of(cls, table: str, holder: str, batch: Batch) -> "Receipt":
        return cls(uuid.uuid4().hex, table, holder, pack(batch.keys), pack([digest(row) for row in batch.rows]))


class Removal(msgspec.Struct):
    """The rows that were not deleted, by their place in the batch, from 1."""

    changed: list[int]
    gone: list[int]
    seconds: float


def digest(row: bytes) -> bytes:
    return hashlib.sha256(row).digest()[:_DIGEST_BYTES]


class Mover:
    """Each step returns once every replica of that master has what it wrote."""

    def __init__(self, network: Network, run: str) -> None:
        self._network = network
        self._run = run

    async def hold(self, master: Member, replica_uuids: Sequence[str]) -> None:
        """The other steps work, from any connection, until this one's connection closes."""
        await self._step(master, "hold", bool, replica_uuids)

    async def deliver(
        self, owner: Member, receipt: Receipt, batch: Batch, keep: Keep, replaceable: Sequence[bytes]
    ) -> Verdicts:
        """A twin is replaced only if it is still as `replaceable` has it."""
        arguments = (msgspec.to_builtins(receipt), pack(batch.rows), keep, pack(replaceable))
        return await self._step(owner, "deliver", Verdicts, *arguments)

    async def remove(self, holder: Member, table: str, batch: Batch) -> Removal:
        return await self._step(holder, "remove", Removal, table, pack(batch.keys), pack(batch.rows))

    async def close(self, owner: Member, receipt: Receipt, outdated: Sequence[int], staying: Sequence[int]) -> None:
        """Takes back the `outdated` rows, and notes that the holder still has the `staying` ones. Both count from 0."""
        places = ([place + 1 for place in each] for each in (outdated, staying))
        await self._step(owner, "close", bool, receipt.id, *places)

    async def open_receipts(self, owner: Member) -> list[Receipt]:
        return await self._step(owner, "receipts", list[Receipt])

    async def forget_deliveries(self, owner: Member, table: str) -> None:
        """For a table of which no holder has kept a delivered row."""
        await self._step(owner, "forget_deliveries", bool, table)

    async def _step(self, master: Member, step: str, reply: type[T], *arguments: Any) -> T:
        try:
            return await master.run(self._network, _STEPS, step, reply, self._run, *arguments, repeatable=False)
        except ServerError as error:
            raise StepFailed(f"{master.name} broke off the step '{step}': {error}") from None
        except RequestError as error:
            raise OutcomeUnknown(f"outcome unknown: {master.name} did not answer the step '{step}' ({error})") from None
