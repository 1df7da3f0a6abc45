"""What one instance is asked in a poll."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.systems import attempt
from shardwatch.systems.vshard.replies import (
    BoxInfo,
    BoxStat,
    BucketId,
    Facts,
    RouterInfo,
    SlabInfo,
    SpaceSize,
    StorageInfo,
    parse,
)
from shardwatch.transports import BadReply, LoginRefused, Network, NoAnswer, RequestError, Select, ServerError

T = TypeVar("T")

FUNCTION = "exporter_facts"
STORAGE_INFO, ROUTER_INFO, BUCKET_COUNT = "vshard.storage.info", "vshard.router.info", "vshard.router.bucket_count"

_WITH_SERVICES = ({"with_services": True},)
_CALLABLE_NAME = re.compile(r"[^.:\[\]]+")


def is_denial(error: RequestError | None) -> bool:
    return isinstance(error, ServerError) and error.code == "42"


@dataclass
class Reading:
    """One address's replies. Each is None if it was not asked for or failed, and then `errors` may say why."""

    at: Endpoint
    time: float
    info: BoxInfo | None = None
    slab: SlabInfo | None = None
    stat: BoxStat | None = None
    served_writes: float = 0.0  # of those in `stat`, the ones that it did not replay as a replica
    storage: StorageInfo | None = None
    router: RouterInfo | None = None
    router_bucket_count: int | None = None
    facts: Facts | None = None
    locked: bool = False
    # Our grants name vshard's functions with "_G.", and a 3.x config may name them without.
    prefix: str = "_G."
    errors: dict[str, RequestError] = field(default_factory=dict)  # by request
    lost: bool = False  # it fell silent, so each further request would only wait out its deadline

    @property
    def silence(self) -> RequestError | None:
        """Why it counts as unreachable. A server that says no is there."""
        error = self.errors.get("box.info")
        return None if isinstance(error, ServerError | LoginRefused) else error

    @property
    def writable(self) -> bool:
        return self.info is not None and not self.info.ro

    @property
    def disabled(self) -> bool:
        """After vshard.storage.disable(), it refuses every router's request, and its status stays green."""
        return not self.storage.is_enabled if self.storage else bool(self.facts and self.facts.disabled)

    @property
    def process(self) -> tuple[str, int] | None:
        """Changes with a restart."""
        return (self.info.uuid, self.info.pid) if self.info else None


class Reader:
    def __init__(self, network: Network) -> None:
        self._network = network

    async def read(self, at: Endpoint, last: Reading | None, *, due: bool, brief: bool) -> Reading:
        """Unless `due`, what changes only with the config is kept from the `last` reading.

        With `brief`, replies that list the whole cluster are avoided.
        """
        new = Reading(at, self._network.now(), prefix=last.prefix if last else "_G.")
        new.info = await self._call(new, "box.info", BoxInfo)
        if new.silence or isinstance(new.errors.get("box.info"), LoginRefused):
            new.lost = True
            return new
        kept = last if last and not due and not last.lost and last.process == new.process else None
        new.slab = await self._call(new, "box.slab.info", SlabInfo)
        if not kept or kept.stat:
            new.stat, new.time = await self._call(new, "box.stat", BoxStat), self._network.now()
            new.served_writes = _served_writes(new, last)
        if kept:
            new.facts, new.locked, new.router_bucket_count = kept.facts, kept.locked, kept.router_bucket_count
            new.errors |= {name: kept.errors[name] for name in (FUNCTION, BUCKET_COUNT) if name in kept.errors}
        if not brief and (not kept or kept.storage or not kept.router):
            await self._storage_info(new)
        if not kept or kept.router or not (brief or new.storage):
            new.router = await self._call_vshard(new, ROUTER_INFO, RouterInfo, _WITH_SERVICES)
        if new.router and new.router_bucket_count is None:
            new.router_bucket_count = await self._call_vshard(new, BUCKET_COUNT, BucketId)
        # The large reply comes last, so that decoding those of other instances cannot make a short deadline pass.
        if not kept:
            new.facts = await self._facts(new, brief)
            if brief and new.writable and new.facts is None:
                await self._storage_info(new)  # for the lock alone
        return new

    async def rows(self, reading: Reading, select: Select, shape: type[list[T]]) -> list[T] | None:
        if reading.lost:
            return None
        rows = await attempt(self._network.select(reading.at, select, slow=True))
        return _parsed(reading, select.space, rows, shape)

    async def stock_sizes(self, reading: Reading, indexes: Iterable[tuple[str, Sequence[str]]]) -> dict[str, SpaceSize]:
        """Sizes without our function, for a user who was given the spaces' own methods. One refusal ends it."""
        sizes = {}
        for space, names in indexes:
            if not all(map(_CALLABLE_NAME.fullmatch, (space, *names))):
                continue
            if (rows := await self._call(reading, f"box.space.{space}:len", float)) is None:
                break
            if (size := await self._call(reading, f"box.space.{space}:bsize", float)) is None:
                break
            parts = {name: await self._call(reading, f"box.space.{space}.index.{name}:bsize", float) for name in names}
            known = {name: part for name, part in parts.items() if part is not None}
            sizes[space] = SpaceSize(rows, size, known if len(known) == len(parts) else None)
        return sizes

    async def _storage_info(self, reading: Reading) -> None:
        reading.storage = await self._call_vshard(reading, STORAGE_INFO, StorageInfo, _WITH_SERVICES)
        reading.locked = reading.storage is not None and reading.storage.bucket.lock

    async def _facts(self, reading: Reading, brief: bool) -> Facts | None:
        if brief:
            wanted = {"replicasets": False, "spaces": reading.writable}
            if facts := await self._call(reading, FUNCTION, Facts, [wanted], slow=True):
                return facts
        # A recording may hold the whole reply only.
        return await self._call(reading, FUNCTION, Facts, slow=True)

    async def _call_vshard(self, reading: Reading, name: str, shape: type[T], args: Sequence[Any] = ()) -> T | None:
        value = await self._call(reading, name, shape, args, prefix=reading.prefix)
        if is_denial(reading.errors.get(name)):
            other = "" if reading.prefix else "_G."
            if (value := await self._call(reading, name, shape, args, prefix=other)) is not None:
                reading.prefix = other
        return value

    async def _call(
        self,
        reading: Reading,
        name: str,
        shape: type[T],
        args: Sequence[Any] = (),
        prefix: str = "",
        slow: bool = False,
    ) -> T | None:
        if reading.lost:
            return None
        values = await attempt(self._network.call(reading.at, prefix + name, args, slow=slow))
        return _parsed(reading, name, values if isinstance(values, RequestError) else next(iter(values), None), shape)


def _served_writes(new: Reading, last: Reading | None) -> float:
    """A replica counts the writes that it replays, too. They must not turn into load when it is promoted."""
    if new.stat and last and last.stat and last.process == new.process:
        return last.served_writes + (new.stat.writes - last.stat.writes if new.writable else 0)
    return new.stat.writes if new.stat and new.writable else 0


def without_sizes(reading: Reading) -> None:
    """Sizes are the bulk of a reading, and are of no use once they are in the model."""
    if reading.facts and reading.facts.spaces:
        reading.facts = msgspec.structs.replace(reading.facts, spaces=())


def _parsed(reading: Reading, name: str, reply: object, shape: type[T]) -> T | None:
    reading.errors.pop(name, None)
    if isinstance(reply, RequestError):
        reading.errors[name], reading.lost = reply, isinstance(reply, NoAnswer)
        return None
    try:
        return parse(reply, shape, name)
    except BadReply as error:
        reading.errors[name] = error.with_traceback(None)
        return None
