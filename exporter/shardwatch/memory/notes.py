"""One cluster's notes: typed values by key, which outlive the process if a `Memory` gave them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import msgspec

from shardwatch.memory.events import Event

T = TypeVar("T")
Change = Callable[[bytes | None], bytes]


class Keeper(Protocol):
    """Where notes go."""

    def save(self, notes: Mapping[str, bytes | None], events: Sequence[Event]) -> bool:
        """False if another process is keeping this cluster's notes. None removes a note."""

    def shared(self, key: str) -> bytes | None: ...

    async def change_shared(self, key: str, change: Change) -> bytes: ...

    def release(self) -> None: ...


class _Nowhere:
    def __init__(self) -> None:
        self._shared: dict[str, bytes] = {}

    def save(self, notes: Mapping[str, bytes | None], events: Sequence[Event]) -> bool:
        return True

    def shared(self, key: str) -> bytes | None:
        return self._shared.get(key)

    async def change_shared(self, key: str, change: Change) -> bytes:
        self._shared[key] = change(self._shared.get(key))
        return self._shared[key]

    def release(self) -> None:
        pass


class Notes:
    """`Notes()` keeps them in this object alone.

    A value is anything that msgspec can write as JSON, and must not be changed afterwards. A key ends in the version
    of its type, as in "members.1". Add fields with defaults; for any other change take a new key, and read the old.
    """

    def __init__(self, keeper: Keeper | None = None, stored: Mapping[str, bytes] | None = None) -> None:
        self._keeper = keeper or _Nowhere()
        self._encoded = dict(stored or {})
        self._values: dict[str, Any] = {}
        self._unsaved: dict[str, bytes | None] = {}
        self._shared: dict[str, tuple[bytes | None, Any]] = {}

    def read(self, key: str, kind: type[T]) -> T | None:
        if key not in self._values:
            self._values[key] = _decode(self._encoded.get(key), kind)
        value: T | None = self._values[key]
        return value

    def write(self, key: str, value: object) -> None:
        """Cheap if the value is the same as before, so it may be called at every poll."""
        if key in self._values and (self._values[key] is value or self._values[key] == value):
            return
        self._values[key] = value
        encoded = msgspec.json.encode(value)
        if encoded != self._encoded.get(key):
            self._encoded[key] = self._unsaved[key] = encoded

    def forget(self) -> None:
        self._unsaved |= dict.fromkeys(self._encoded)
        self._encoded, self._values = {}, {}

    def save(self, events: Sequence[Event] = ()) -> None:
        """Hands over what one poll has written and seen, to be stored together. It does not wait for the disk."""
        if self._keeper.save(self._unsaved, events):
            self._unsaved = {}
        else:
            # When the other process stops, all of its notes give way to ours.
            self._unsaved |= self._encoded

    def read_shared(self, key: str, kind: type[T]) -> T | None:
        """A note that belongs to no one cluster or process. Another's change shows within a poll or two."""
        encoded = self._keeper.shared(key)
        if key not in self._shared or self._shared[key][0] != encoded:
            self._shared[key] = encoded, _decode(encoded, kind)
        value: T | None = self._shared[key][1]
        return value

    async def update_shared(self, key: str, kind: type[T], change: Callable[[T | None], T]) -> T:
        """Reads, changes and stores a shared note while no other process can, and returns once it is on disk.

        `change` runs on another thread, and again if the first try could not be stored.
        """
        encoded = await self._keeper.change_shared(key, lambda old: msgspec.json.encode(change(_decode(old, kind))))
        return msgspec.json.decode(encoded, type=kind)

    def close(self) -> None:
        """Lets another process keep this cluster's notes."""
        self.save()
        self._keeper.release()


def _decode(encoded: bytes | None, kind: type[T]) -> T | None:
    try:
        return None if encoded is None else msgspec.json.decode(encoded, type=kind)
    except msgspec.DecodeError:
        return None
