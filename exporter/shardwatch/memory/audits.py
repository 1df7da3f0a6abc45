"""What the latest audit of each table found. `audit` records it, and every other command reads it."""

from collections.abc import Iterable, Mapping

import msgspec

from shardwatch.memory.notes import Notes


class TableAudit(msgspec.Struct, frozen=True):
    """Of a table that was counted whole, while no bucket moved."""

    tier: str
    table: str
    at: float  # the Unix time at which the count ended
    misplaced_rows: int
    rows: dict[str, int]  # by replicaset
    buckets: dict[str, int]  # that each replicaset owned
    # How many of each other fault, by its key in the audit's JSON. One that could not be ruled out is left out.
    other_faults: dict[str, int] = {}
    is_reference: bool = False


def _key(member: str) -> str:
    return f"audits.1:{member}"


def _latest(audits: Iterable[TableAudit]) -> dict[tuple[str, str], TableAudit]:
    """A fault stands until an audit has looked for it again, which one with fewer rights may not have done."""
    latest: dict[tuple[str, str], TableAudit] = {}
    for audit in sorted(audits, key=lambda audit: audit.at):
        key = audit.tier, audit.table
        earlier = latest[key].other_faults if key in latest else {}
        latest[key] = msgspec.structs.replace(audit, other_faults=earlier | audit.other_faults)
    return latest


async def record_audits(notes: Notes, identity: frozenset[str], audits: Iterable[TableAudit]) -> None:
    """`identity` is the cluster's. The results of tables that were not counted this time are kept."""
    new = list(audits)
    if identity:
        key = _key(min(identity))
        await notes.update_shared(key, list[TableAudit], lambda old: list(_latest([*(old or ()), *new]).values()))


def latest_audits(notes: Notes, identity: frozenset[str]) -> Mapping[tuple[str, str], TableAudit]:
    """By tier and table. Members come and go, so the one under which an audit was filed may be any of today's."""
    return _latest(audit for member in identity for audit in notes.read_shared(_key(member), list[TableAudit]) or ())
