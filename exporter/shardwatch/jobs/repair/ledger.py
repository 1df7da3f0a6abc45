"""What a repair has done and has left, in memory that does not grow with the number of rows."""

from collections import Counter
from collections.abc import Iterator
from typing import IO, NamedTuple

import msgspec

from shardwatch.systems.tarantool.finding_rows import Conflict, Outcome
from shardwatch.systems.tarantool.storages import Storage

_KINDS = {
    Outcome.IDENTICAL: ("identical_twin", "the owner has the same row"),
    Outcome.DIFFERS: ("twin", "the owner has other contents under this key"),
    Outcome.DELETED: ("deleted_twin", "an interrupted repair may have moved it, and the owner no longer has it"),
    Outcome.BLOCKED: ("blocked", ""),
}


class Route(NamedTuple):
    """The way home for some rows of one table."""

    table: str
    holder: Storage
    owner: Storage


class Listed(msgspec.Struct):
    """One row that is shown to the user."""

    kind: str
    table: str
    key: str
    stored_on: str
    owner: str
    why: str
    misplaced_copy: str
    owners_copy: str


class Ledger:
    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self.settled = Counter[Outcome]()  # rows that have left their holder, or in a dry run would
        self.left = Counter[Outcome]()  # in the latest pass
        self.moved = Counter[tuple[str, str, str]]()  # by table, holder and owner
        self.changed_meanwhile = 0  # in the latest pass
        self.longest_step = 0.0  # in seconds of a master's CPU

    def begin_pass(self) -> None:
        """Every row that was left is met again."""
        self.left.clear()
        self.changed_meanwhile = 0
        self._spool.seek(0)
        self._spool.truncate()

    def settle(self, route: Route, outcomes: Counter[str]) -> None:
        self.settled.update({Outcome(outcome): count for outcome, count in outcomes.items()})
        if moved := outcomes[Outcome.MOVED] + outcomes[Outcome.REPLACED]:
            self.moved[route.table, route.holder.name, route.owner.name] += moved

    def show(self, route: Route, outcome: Outcome, conflict: Conflict) -> None:
        kind, why = _KINDS[outcome]
        names = (route.table, conflict.key, route.holder.name, route.owner.name)
        row = Listed(kind, *names, conflict.why or why, conflict.row, conflict.other)
        self._spool.write(msgspec.json.encode(row) + b"\n")

    def listed(self) -> Iterator[Listed]:
        self._spool.seek(0)
        return (msgspec.json.decode(line, type=Listed) for line in self._spool)
