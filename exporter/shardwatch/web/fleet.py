"""What the pages need from the pollers."""

from collections.abc import Collection, Sequence
from typing import Protocol

from shardwatch.memory import Event
from shardwatch.snapshot import Snapshot


class Fleet(Protocol):
    """Every method is called on the event loop, and none blocks it."""

    def snapshots(self) -> Sequence[Snapshot]:
        """The latest of each cluster that has a fresh one: the same objects until the next poll."""

    def names(self) -> Collection[str]:
        """All configured clusters."""

    def metrics(self, name: str | None, gzip: bool) -> bytes:
        """Text format 0.0.4, of one cluster or (for None) of all."""

    def ready(self) -> bool: ...

    def overloaded(self) -> bool: ...

    def state_problem(self) -> str:
        """A sentence while the state folder cannot be used."""

    async def events(self, name: str | None, since: float, limit: int) -> Sequence[Event]:
        """The latest of one cluster or (for None) of all, oldest first."""

    def dead_pollers(self) -> Sequence[str]: ...


def polled_and_missing(fleet: Fleet, chosen: str | None) -> tuple[list[Snapshot], list[str]]:
    """The snapshots of one cluster or (for None) of all, and the names of those that have none."""
    names = list(fleet.names()) if chosen is None else [chosen]
    fresh = {snapshot.name: snapshot for snapshot in fleet.snapshots()}
    return [fresh[name] for name in names if name in fresh], [name for name in names if name not in fresh]
