"""The verdict on a prepared transaction. Citus records a commit on the primary of the group that began it."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model.recovery import Prepared, Verdict
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.citus import requests
from shardwatch.systems.postgres.layout import Client, Node, Probes
from shardwatch.transports import Row

# The group that began it, a process and a counter name the transaction. The last number names one connection.
_GID = re.compile(r"(?P<transaction>citus_(?P<group>[0-9]{1,10})_(?P<process>[0-9]+)_(?P<number>[0-9]+))_[0-9]+")
_YOUNG = 1.0  # seconds: a busy cluster always has some of these, and they are not worth a query


class Origin(NamedTuple):
    """Where a transaction began. Never a standby, which may lack the record and say to roll back what must commit."""

    primary: Node
    database: str  # empty for the usual one


async def read_verdicts(
    client: Client, probes: Probes, origin_of: Callable[[str, int], Origin | None]
) -> Mapping[Endpoint, tuple[Prepared, ...]]:
    """`origin_of` is given a database's name and a group id."""
    held = {at: server.prepared for at, server in probes.items() if server.prepared}
    doubtful: dict[Origin, set[str]] = {}
    for part in (part for parts in held.values() for part in parts if part.age > _YOUNG):
        if (gid := _GID.fullmatch(part.gid)) and (origin := origin_of(part.database, int(gid["group"]))):
            doubtful.setdefault(origin, set()).add(part.gid)
    decided: dict[str, tuple[Verdict, str]] = {}
    for (primary, database), gids in doubtful.items():
        # In this order, as Citus's own recovery reads them: a session that has ended has written its record by then.
        running = await client.in_database(database).rows(primary.at, requests.RUNNING)
        commits = await client.in_database(database).rows(primary.at, replace(requests.COMMITS, params=[sorted(gids)]))
        decided |= {gid: (verdict, primary.name) for gid, verdict in _verdicts(gids, running, commits).items()}
    return {at: tuple(_judged(part, decided) for part in parts) for at, parts in held.items()}


def _verdicts(gids: Collection[str], running: list[Row] | None, commits: list[Row] | None) -> dict[str, Verdict]:
    committed = {_transaction(text(row, "gid")) for row in commits or ()}
    sessions = {(row.get("process_id"), row.get("transaction_number")) for row in running or ()}

    def verdict(gid: str) -> Verdict:
        if (parts := _GID.fullmatch(gid)) and (parts["process"], parts["number"]) in sessions:
            return Verdict.IN_PROGRESS
        if _transaction(gid) in committed:
            return Verdict.COMMIT
        return Verdict.UNKNOWN if running is None or commits is None else Verdict.ROLLBACK

    return {gid: verdict(gid) for gid in gids}


def _judged(part: Prepared, decided: Mapping[str, tuple[Verdict, str]]) -> Prepared:
    if not (transaction := _transaction(part.gid)):
        return part
    verdict, origin = decided.get(part.gid, (Verdict.UNKNOWN, ""))
    return part._replace(transaction=transaction, verdict=verdict, origin=origin)


def _transaction(gid: str) -> str:
    return parts["transaction"] if (parts := _GID.fullmatch(gid)) else ""
