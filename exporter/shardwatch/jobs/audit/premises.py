"""What must hold from the first page of an audit to the last, and what is said when rows were written meanwhile."""

import hashlib
from collections.abc import Mapping

import msgspec

from shardwatch.systems.audits import AuditedTable, Plan, TableState

FORMAT = 2

# A table that has changed by more than both was loaded or emptied, and pages from before that say little of it.
_MOST_CHANGE, _ROWS_THAT_DO_NOT_MATTER = 0.1, 1000


class Premises(msgspec.Struct):
    """It is the first line of a checkpoint. Format 1 ends with `incarnations`."""

    format: int = msgspec.field(name="shardwatch_audit")
    instances: list[str]
    tables: str
    placement: str = msgspec.field(name="ownership")
    incarnations: dict[str, list[str]] = msgspec.field(name="witnesses")
    states: dict[str, TableState] = {}
    log_position: str = ""

    @classmethod
    def of(cls, plan: Plan) -> "Premises":
        return cls(
            FORMAT,
            list(plan.instances),
            _digest(sorted((table.name, table.tier, table.version) for table in plan.tables)),
            _digest(plan.placement),
            {replicaset: list(members) for replicaset, members in plan.incarnations.items()},
            {table.name: table.state for table in plan.tables},
            _digest(plan.log_position) if plan.log_position else "",
        )

    def broken_by(self, later: "Premises") -> str:
        """Why pages that were counted at the two times do not add up, if that is so."""
        if self.instances and later.instances and set(self.instances).isdisjoint(later.instances):
            return "it is of another cluster or tier"
        if self.placement != later.placement:
            return "buckets have moved, or the tables are not the same"
        if self.tables != later.tables:
            return "the tables are not the same, or one was altered or truncated"
        for replicaset, members in self.incarnations.items():
            if set(members).isdisjoint(later.incarnations.get(replicaset, ())):
                return f"no member of {replicaset} has stayed online, so rows may have been left out"
        return ""

    def outdated_by(self, later: "Premises") -> str:
        """Why pages that were saved at this time are not worth going on from, if that is so."""
        for table, state in self.states.items():
            before, after = state.rows, later.states.get(table, state).rows
            if before is None or after is None:
                continue
            first = sum(before.values())
            change = sum(abs(after.get(name, 0) - before.get(name, 0)) for name in {*before, *after})
            if change > max(first * _MOST_CHANGE, _ROWS_THAT_DO_NOT_MATTER):
                return f"{table} has changed too much: at least {change:,} rows came or went, and it had {first:,}"
        return ""

    def proves_no_write_until(self, later: "Premises") -> bool:
        return bool(self.log_position) and self.log_position == later.log_position

    def why_inexact(self, table: AuditedTable, counted: Mapping[str, int], later: "Premises") -> str:
        """Why the table may never have held the counted rows all at once. `table` is as it was at the end."""
        before, after = self.states.get(table.name, table.state), table.state
        if before.rows is not None and after.rows is not None and before.rows != after.rows:
            first, last = sum(before.rows.values()), sum(after.rows.values())
            return f"It changed during the audit: it had {first:,} rows at the start and {last:,} at the end."
        if after.rows is not None and _without_zeros(counted) != _without_zeros(after.rows):
            return f"It changed during the audit, and had {sum(after.rows.values()):,} rows at the end."
        if before != after:
            return "It changed during the audit: rows were written to it."
        if after.rows is None and not self.proves_no_write_until(later):
            return "It may have changed during the audit."
        return ""


def _without_zeros(rows: Mapping[str, int]) -> dict[str, int]:
    return {replicaset: count for replicaset, count in rows.items() if count}


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()
