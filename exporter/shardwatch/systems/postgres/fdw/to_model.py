"""A postgres_fdw coordinator's map and its shards' tables as one tier."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shardwatch.model import Buckets, Census, Gap, Subject, Tier
from shardwatch.model.data import Rebalancer
from shardwatch.model.drift import Aspect, Drift
from shardwatch.model.tier import Holdings
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres.fdw import commands
from shardwatch.systems.postgres.fdw.drift import mapping_drift
from shardwatch.systems.postgres.fdw.partition_map import ForeignServer, Partition, PartitionMap
from shardwatch.systems.postgres.layout import COORDINATOR, TIER, TOLERANCE, Survey, prose
from shardwatch.systems.postgres.tables.inventory import Inventory
from shardwatch.systems.postgres.tables.setup import TEXT_SETTINGS, Setups, extension_drift, settings_drift
from shardwatch.systems.postgres.tables.sizes import UNKNOWN_SIZE, Piece, Size, add_up, hashed_counts, tables_of
from shardwatch.text.quoting import sql_name
from shardwatch.text.wording import listing

_BY_HAND = "Move partitions by hand, or give the shares that you intend under weights in the config."
_REMEDIES: Mapping[str, str] = {
    "BucketsMissing": f"On the coordinator, {commands.LIST_FOREIGN_TABLES} shows the name that each partition should "
    "have on its shard. Rename or restore the table there, or attach the partition that a hash range lacks.",
    "RebalanceStuck": _BY_HAND,
    "BucketsUnbalanced": _BY_HAND,
    "DataSkew:buckets": _BY_HAND,
    "SchemaDrift": "DDL on the coordinator does not reach the shards. Run it on each shard that differs.",
    "ConfigDrift": f"On the coordinator, {commands.LIST_USER_MAPPINGS} shows the mappings. Create those that are "
    "missing, with that shard's user and password.",
}


class Facts(NamedTuple):
    partition_map: PartitionMap
    inventory: Inventory
    lost: tuple[str, ...] | None  # None if the map changed while they were looked for
    elsewhere: tuple[str, ...]  # groups whose tables are in a database that we cannot name
    schema: Drift
    setups: Setups


def survey(facts: Facts, settings: ClusterSettings) -> Survey:
    partition_map = facts.partition_map
    owned = Counter(each.group for each in partition_map.partitions)
    found = {group: tables for group, tables in facts.inventory.sizes.items() if group not in facts.elsewhere}
    read = {group: count for group, count in owned.items() if group in found}
    partitions = partition_map.partitions
    pieces = list(_pieces(partitions, found))
    sizes = add_up(pieces, read, settings.tables, facts.inventory.at)
    lost = (*(facts.lost or ()), *partition_map.uncovered)
    all_read = facts.lost is not None and len(read) == len(owned)
    tier = Tier(
        TIER,
        (),
        len(partitions),
        tolerance=TOLERANCE,
        # Lists and ranges are placed by what they hold, so their counts say nothing.
        at_rest=not settings.weights and not any(each.is_hashed for each in partitions),
        hashed=hashed_counts(
            [(p.group, p.is_hashed, piece.size.bytes) for p, piece in zip(partitions, pieces, strict=True)]
        ),
        # A table that no foreign table leads to may be anything, so we do not look for stray copies.
        census=Census(lost if lost or all_read else None, (), None, can_find_strays=False),
        tables=tables_of(sizes),
        sizes=sizes,
        rebalancer=Rebalancer(off="postgres_fdw has none"),
        drift=_drift(facts),
    )
    return Survey(
        {TIER: tier},
        {group: Buckets(count) for group, count in owned.items()},
        holdings=_holdings(partition_map),
        gaps=(*facts.inventory.gaps, *_gaps(facts)),
        remedies=_REMEDIES,
        remedies_by_subject=dict(_failover_remedies(partition_map.servers)),
    )


def _pieces(partitions: Sequence[Partition], found: Mapping[str, Mapping[str, Size]]) -> Iterator[Piece]:
    for each in partitions:
        yield Piece(each.table, each.group, found.get(each.group, {}).get(each.relation, UNKNOWN_SIZE), (each.label,))


def _drift(facts: Facts) -> dict[Aspect, Drift]:
    shards = {group: setup for group, setup in facts.setups.items() if group != COORDINATOR}
    drift = {
        Aspect.SCHEMA: facts.schema,
        Aspect.SETTINGS: settings_drift(facts.setups, TEXT_SETTINGS),
        Aspect.VERSIONS: extension_drift(shards),
    }
    mappings = mapping_drift(facts.partition_map.servers)
    return drift if mappings is None else {**drift, Aspect.CONFIG: mappings}


def _holdings(partition_map: PartitionMap) -> dict[str, Holdings]:
    labels: dict[str, list[str]] = {}
    for each in partition_map.partitions:
        labels.setdefault(each.group, []).append(each.label)
    holdings = {group: Holdings((f"the partitions {listing(names)}",)) for group, names in labels.items()}
    return {COORDINATOR: Holdings(("the foreign tables through which the shards are used",)), **holdings}


def _failover_remedies(servers: Sequence[ForeignServer]) -> Iterator[tuple[Subject, Mapping[str, str]]]:
    by_group: dict[str, list[ForeignServer]] = {}
    for server in servers:
        by_group.setdefault(server.group, []).append(server)
    for group, members in by_group.items():
        if any("hostaddr" in server.options or "`" in server.name for server in members):
            step = f"point {prose(listing(server.name for server in members))} at {{instance_name}}"
        else:
            step = "run " + " and ".join(map(_point_at_the_instance, members))
        fence = "Make sure that {old_host}:{old_port:integer} stays down, or comes back only as a standby."
        yield Subject(TIER, group), {"MetadataOutOfSync": f"{fence} Then, on the coordinator, {step}."}


def _point_at_the_instance(server: ForeignServer) -> str:
    """The command, with the promoted server's host and port still to fill."""
    command = str(commands.POINT_SERVER)
    for option in ("host", "port"):
        command = command.replace(f"{{{option}_action}}", "SET" if option in server.options else "ADD")
    return command.replace("{server:name}", prose(sql_name(server.name)))


def _gaps(facts: Facts) -> Iterator[Gap]:
    for group in facts.elsewhere:
        what = f"The foreign server {group} names no database, and none of its tables is in ours."
        yield Gap("database", what, "Give the foreign server a dbname option.")
    for group, database in facts.partition_map.second_databases.items():
        what = f"The server of {group} holds partitions in more than one database, {database} among them."
        yield Gap("database", what, "Keep the partitions of each server in one database.")
    for server in facts.partition_map.unlocated:
        what = f"The address of the foreign server {server} is in a service file, which SQL cannot read."
        yield Gap("address", what, "Give the foreign server host, port and dbname options too.")
