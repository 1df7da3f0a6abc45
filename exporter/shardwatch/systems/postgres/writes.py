"""How a primary's writing transactions end. Its count of rollbacks includes those that only read."""

from shardwatch.model.instance import Writes
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import integer, text
from shardwatch.systems.postgres.probe import Probe


class WriteWatch:
    """Only a transaction that writes takes an id. The outcomes of the latest stand for all since the last poll."""

    def __init__(self) -> None:
        self._next_xid: int | None = None
        self._recovered: str | None = None
        self._writes = Writes(0, 0, 0, 0)

    def read(self, server: Probe) -> Writes | None:
        row = server.row(queries.LOAD)
        before, self._next_xid = self._next_xid, integer(row, "next_xid") if server.writable else None
        if self._next_xid is None:
            return None
        if row.get("recovered") != self._recovered:  # what a crash has aborted says nothing of the present
            self._recovered, before = row.get("recovered"), None
        attempted, errors, committed = self._writes.attempted, self._writes.errors, self._writes.progress
        if before is not None and (begun := self._next_xid - before) > 0:
            outcomes = text(row, "outcomes")[:begun]
            weight = begun / len(outcomes) if outcomes else 0
            failed, succeeded = outcomes.count("a") * weight, outcomes.count("c") * weight
            attempted, errors, committed = attempted + failed + succeeded, errors + failed, committed + succeeded
        self._writes = Writes(server.time, attempted, errors, committed)
        return self._writes
