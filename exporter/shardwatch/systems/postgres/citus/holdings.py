"""What keeps a Citus worker from being removed."""

from collections.abc import Iterator, Sequence

from shardwatch.model.tier import Holdings
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.citus.shard_map import CitusTable, Kind, ShardMap
from shardwatch.systems.postgres.citus.state import DatabaseState
from shardwatch.systems.postgres.layout import COORDINATOR, Group
from shardwatch.systems.postgres.tables.holdings import tables_phrase
from shardwatch.text.wording import listing
from shardwatch.transports import Row


def groups_without_shards(states: Sequence[DatabaseState], groups: Sequence[Group]) -> list[Group]:
    holders = {COORDINATOR}.union(*(state.shards.owned for state in states))
    return [group for group in groups if group.name not in holders]


def is_a_copy(states: Sequence[DatabaseState], database: str, table: Row) -> bool:
    """Whether the table is a shard. The map tells which of those matter, and the rest are copies or leftovers."""
    shard_map = next((state.shards.shard_map for state in states if state.name == database), None)
    row = {**table, "shardid": text(table, "name").rpartition("_")[2]}
    return shard_map is not None and any(shard_map.shards_in(row))


def holdings_by_group(states: Sequence[DatabaseState], usual: str) -> dict[str, Holdings]:
    """What the maps say of each group."""
    holdings: dict[str, Holdings] = {COORDINATOR: Holdings(("the metadata of the cluster",))}
    for state in states:
        where = f" in database {state.name or usual}" if state.name or usual else ""
        tables = _tables_by_group(state.shards.shard_map) if state.shards.shard_map else None
        for group in state.primaries:
            before = holdings.get(group, Holdings())
            data = [phrase + where for phrase in _data(tables.get(group, ()))] if tables else []
            senders = [phrase + where for phrase in _senders(state, group)]
            unread = [phrase + where for phrase in _unread(state, group)]
            holdings[group] = Holdings((*before.data, *data), (*before.senders, *senders), (*before.unread, *unread))
    return holdings


def _tables_by_group(shard_map: ShardMap) -> dict[str, list[CitusTable]]:
    """A reference table counts only where its last copy is."""
    copies: dict[CitusTable, list[str]] = {}
    for placement in shard_map.placements:
        groups = copies.setdefault(placement.table, [])
        if placement.group not in groups:
            groups.append(placement.group)
    tables: dict[str, list[CitusTable]] = {}
    for table, groups in copies.items():
        if table.kind is not Kind.REFERENCE or len(groups) == 1:
            for group in groups:
                tables.setdefault(group, []).append(table)
    return tables


def _data(tables: Sequence[CitusTable]) -> Iterator[str]:
    if sharded := dict.fromkeys(table.root for table in tables if table.kind is Kind.HASH):
        yield f"shards of {listing(sharded)}"
    if schemas := dict.fromkeys(table.tenant_schema for table in tables if table.tenant_schema):
        yield f"the tenant schema{'s' if len(schemas) > 1 else ''} {listing(schemas)}"
    if rest := dict.fromkeys(table.root for table in tables if table.kind is not Kind.HASH and not table.tenant_schema):
        yield tables_phrase(rest)


def _senders(state: DatabaseState, group: str) -> Iterator[str]:
    if state.primaries[group].takes_shards:
        yield "Citus would place new shards on it, as shouldhaveshards is true"
    if state.shards.incoming.get(group):
        yield "shards are being moved to it"
    if stale := [other for other, is_stale in state.stale_maps.items() if is_stale and other != group]:
        yield f"an old shard map on {listing(stale)} may lead to it"


def _unread(state: DatabaseState, group: str) -> Iterator[str]:
    if state.shards.shard_map is None:
        yield "the shard map"
    if unknown := [other for other, is_stale in state.stale_maps.items() if is_stale is None and other != group]:
        yield f"the shard map of {listing(unknown)}"
