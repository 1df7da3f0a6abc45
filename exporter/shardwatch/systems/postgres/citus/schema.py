"""Compares each shard with its table on the coordinator, by which every query on it is planned."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model.drift import Difference, Drift, Impact
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.citus.shard_map import CitusTable, ShardMap
from shardwatch.systems.postgres.layout import Primaries
from shardwatch.systems.postgres.tables.definitions import Definition, Relation, compare_table, merged, usual_impact
from shardwatch.systems.postgres.tables.sizes import label_of
from shardwatch.transports import Row

_REFERENCE = "the coordinator"
_GRANT = "the grant to"


class UnlikeTable(NamedTuple):
    digest: str  # on the coordinator
    shards: dict[str, str]  # the digests that differ from it, by the shard and its group


class Mismatches(NamedTuple):
    tables: Mapping[CitusTable, UnlikeTable]
    wanted: Mapping[str, Relation]  # where each of those digests can be spelt out


def find_mismatches(
    shard_map: ShardMap, coordinator: Endpoint, tables: list[Row], servers: Primaries, shards: Mapping[str, list[Row]]
) -> Mismatches:
    expected = {label_of(row): text(row, "digest") for row in tables}
    unlike: dict[CitusTable, UnlikeTable] = {}
    wanted: dict[str, Relation] = {}
    for group, row, shard, table in _placed_shards(shard_map, shards):
        digest, usual = text(row, "digest"), expected.get(table.label)
        if usual not in (None, digest) and usual and (at := servers[group]):
            unlike.setdefault(table, UnlikeTable(usual, {})).shards[f"{table.shard_label(shard)} on {group}"] = digest
            wanted[usual] = Relation(coordinator, table.schema, table.name)
            wanted[digest] = Relation(at, text(row, "schema"), text(row, "name"))
    return Mismatches(unlike, wanted)


def _placed_shards(shard_map: ShardMap, shards: Mapping[str, list[Row]]) -> Iterator[tuple[str, Row, int, CitusTable]]:
    """A copy that is being made has no indexes yet, and one that awaits clean-up gets no DDL."""
    placed: dict[str, set[int]] = {}
    for placement in shard_map.placements:
        placed.setdefault(placement.group, set()).update(placement.shards)
    for group, rows in shards.items():
        for row in rows:
            for _, shard, table in shard_map.shards_in(row):
                if shard in placed.get(group, ()):
                    yield group, row, shard, table


def schema_drift(tables: Mapping[CitusTable, UnlikeTable], known: Mapping[str, Definition], prefix: str) -> Drift:
    drift = merged(
        compare_table(
            prefix + table.label,
            {_REFERENCE: unlike.digest, **dict(sorted(unlike.shards.items()))},
            known,
            impact=_impact,
            reference=_REFERENCE,
        )
        for table, unlike in sorted(tables.items(), key=lambda each: each[0].label)
    )
    return Drift(tuple(each for each in drift.differences if not _grants_more(each)), drift.unread)


def _impact(difference: Difference) -> Impact:
    if difference.item.kind == "column" and difference.found is None:
        return Impact.PROVED
    return usual_impact(difference)


def _grants_more(difference: Difference) -> bool:
    """A worker's default privileges can add grants to its shards, and no query fails for that."""
    usual, found = ({*(value or "").split(", ")} - {""} for value in (difference.usual, difference.found))
    return difference.item.kind == _GRANT and usual <= found
