"""The verdict on a prepared transaction. Citus records a commit on the primary of the group that began it."""

import re
from collections.abc import Mapping, Sequence

from shardwatch.addresses import Endpoint
from shardwatch.model.recovery import Prepared, Verdict
from shardwatch.systems import attempt
from shardwatch.systems.postgres import queries, wal
from shardwatch.systems.postgres.citus_map import group_name
from shardwatch.systems.postgres.layout import Group, Probes
from shardwatch.transports import Network

# The group that began it, a process and a counter name the transaction. The last number names one connection.
_GID = re.compile(r"(?P<transaction>citus_(?P<groupid>[0-9]+)_[0-9]+_[0-9]+)_[0-9]+")
_YOUNG = 1.0  # seconds: a busy cluster always has some of these, and they are not worth a query


async def verdicts(
    network: Network, groups: Sequence[Group], probes: Probes, database: str
) -> Mapping[Endpoint, tuple[Prepared, ...]]:
    """`database` is the one that we are connected to, if known: the decisions of any other are out of sight."""
    held = {at: parts for at, server in probes.items() if (parts := wal.prepared(server))}
    doubtful: dict[str, set[str]] = {}
    for part in (part for parts in held.values() for part in parts):
        if part.age > _YOUNG and database in ("", part.database) and (gid := _GID.fullmatch(part.gid)):
            doubtful.setdefault(group_name(gid.groupdict()), set()).add(part.gid)
    decided: dict[str, tuple[Verdict, str]] = {}
    for group in groups:
        # Never a standby: one that is behind lacks the record, and would say to roll back what must commit.
        if (gids := doubtful.get(group.name)) and (primary := group.primary(probes)):
            rows = await attempt(network.sql(primary.at, queries.CITUS_COMMITS, [sorted(gids)]))
            if isinstance(rows, list):
                committed = {_transaction(row.get("gid") or "") for row in rows}
                for name in gids:
                    verdict = Verdict.COMMIT if _transaction(name) in committed else Verdict.ROLLBACK
                    decided[name] = verdict, primary.name

    def judged(part: Prepared) -> Prepared:
        if not (transaction := _transaction(part.gid)):
            return part
        verdict, origin = decided.get(part.gid, (Verdict.UNKNOWN, ""))
        return part._replace(transaction=transaction, verdict=verdict, origin=origin)

    return {at: tuple(map(judged, parts)) for at, parts in held.items()}


def _transaction(gid: str) -> str:
    return parts["transaction"] if (parts := _GID.fullmatch(gid)) else ""
