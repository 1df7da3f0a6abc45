"""Compares the tables of shards that have no coordinator's copy to go by."""

from collections import Counter
from collections.abc import Mapping

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model.drift import Drift, View, compare, table_item
from shardwatch.systems.postgres.cells import flag, text
from shardwatch.systems.postgres.layout import Client, Primaries, answered
from shardwatch.systems.postgres.tables import requests
from shardwatch.systems.postgres.tables.definitions import (
    Definitions,
    Relation,
    compare_table,
    merged,
    usual_impact,
)
from shardwatch.systems.postgres.tables.sizes import label_of
from shardwatch.transports import Row

_NOTE = "shared_tables.1"

Digests = Mapping[str, Mapping[str, Row]]  # by group, and then by table


async def read_digests(client: Client, servers: Primaries) -> Digests:
    replies = answered(await client.ask_each(servers, requests.DIGESTS))
    return {group: {label_of(row): row for row in rows} for group, rows in replies.items()}


def relation_of(at: Endpoint, row: Row) -> Relation:
    return Relation(at, text(row, "schema"), text(row, "name"))


class SharedTables:
    """Remembers which tables were on every shard when they were first seen. No shard may be without one of those."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def among(self, lists: Mapping[str, View | None]) -> set[str]:
        is_shared = self._notes.read(_NOTE, dict[str, bool]) or {}
        read = [tables for tables in lists.values() if tables is not None]
        if len(read) == len(lists):
            counts = Counter(table.name for tables in read for table in tables)
            is_shared = {name: is_shared.get(name, count == len(read)) for name, count in counts.items()}
            self._notes.write(_NOTE, is_shared)
        return {name for name, shared in is_shared.items() if shared}


async def compare_peers(
    client: Client, definitions: Definitions, servers: Primaries, shared: SharedTables | None = None
) -> Drift:
    admits = client.settings.tables.admits
    digests = {
        group: {table: row for table, row in rows.items() if admits(table)}
        for group, rows in (await read_digests(client, servers)).items()
    }
    unlike = _unlike_tables(digests)
    wanted = {
        digest: relation_of(at, digests[group][table])
        for table, by_group in unlike.items()
        for group, digest in by_group.items()
        if (at := servers[group])
    }
    known = await definitions.read(client, wanted)
    lists = {group: _list_of_tables(digests[group]) if group in digests else None for group in servers}
    absent = _absent_tables(lists, shared.among(lists) if shared else set())
    return merged([absent, *(compare_table(table, unlike[table], known, impact=usual_impact) for table in unlike)])


def _absent_tables(lists: Mapping[str, View | None], shared: set[str]) -> Drift:
    def only(wanted: bool) -> dict[str, View | None]:
        return {
            group: tables and {table: "" for table in tables if (table.name in shared) == wanted}
            for group, tables in lists.items()
        }

    return merged(
        [compare(only(True), impact=usual_impact), compare(only(False), impact=usual_impact, own_tables=True)]
    )


def _unlike_tables(digests: Digests) -> dict[str, dict[str, str]]:
    """Each group's digest, for the tables that have more than one."""
    by_table: dict[str, dict[str, str]] = {}
    for group, rows in digests.items():
        for table, row in rows.items():
            by_table.setdefault(table, {})[group] = text(row, "digest")
    return {table: by_group for table, by_group in sorted(by_table.items()) if len(set(by_group.values())) > 1}


def _list_of_tables(rows: Mapping[str, Row]) -> View:
    # A shard may make its partitions as its rows need them.
    return {table_item(table): "" for table in sorted(rows) if not flag(rows[table], "relispartition")}
