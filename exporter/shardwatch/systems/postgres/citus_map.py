"""Citus's catalogues as values: its nodes, where each shard belongs, and what the rebalancer is doing."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from shardwatch.addresses import Endpoint, dial
from shardwatch.model import Census, Purpose
from shardwatch.systems.postgres.cells import endpoint, flag, identifiers, integer, table_name, text
from shardwatch.systems.postgres.inventory import Piece, Relation
from shardwatch.systems.postgres.layout import COORDINATOR, Group, Node
from shardwatch.transports import Row

_SHARD, _UNLESS_MOVED = "1", "1"  # pg_dist_cleanup: an object type, and the policy for the target of a move
_KEPT_BYTES = 32  # of a table's name, at the least, when a shard's name is cut to fit and hashed


def group_name(row: Row, column: str = "groupid") -> str:
    group = integer(row, column)
    return "" if group is None else f"group-{group}" if group else COORDINATOR


class Nodes(NamedTuple):
    groups: tuple[Group, ...] = ()
    unsynced: frozenset[Endpoint] = frozenset()


def nodes(rows: list[Row], reached_at: str, address_map: Mapping[str, str]) -> Nodes:
    groups: dict[str, Group] = {}
    unsynced = set()
    for row in rows:
        name, advertised = group_name(row), endpoint(text(row, "nodename"), text(row, "nodeport"))
        if not name or advertised is None:
            continue
        disabled = flag(row, "isactive") is False
        node = Node(str(advertised), dial(advertised, reached_at, address_map), advertised.host, disabled)
        purpose = Purpose.COORDINATOR if name == COORDINATOR else Purpose.STORAGE
        group = groups.get(name) or Group(name, (), purpose=purpose, zero_weight="draining")
        group = replace(group, nodes=(*group.nodes, node))
        # The flags of a secondary mean nothing: a healthy one says that its metadata is not synced.
        if row.get("noderole") == "primary":
            group = replace(group, routed_to=node, weight=int(flag(row, "shouldhaveshards") is True and not disabled))
            if name != COORDINATOR and not disabled and flag(row, "metadatasynced") is False:
                unsynced.add(node.at)
        groups[name] = group
    return Nodes(tuple(groups.values()), frozenset(unsynced))


def shard_key(table: str, shard: str) -> str:
    """An ordinary table can end in a shard's id too, so the start of the name has to match as well."""
    return f"{table.encode(errors='replace')[:_KEPT_BYTES].decode(errors='ignore')}_{shard}"


def relation_key(row: Row) -> str:
    return shard_key(*text(row, "name").rpartition("_")[::2])


@dataclass(frozen=True)
class ShardMap:
    placements: tuple[Piece, ...]  # all of them; the group of a shard that has none is empty
    pieces: tuple[Piece, ...]  # those of hash-distributed tables, which alone count for balance


def shard_map(rows: list[Row]) -> ShardMap | None:
    """None if the reply is garbled."""
    names = {(text(row, "schema"), text(row, "name")) for row in rows}
    labels = {name: table_name(*name) for name in names}
    placements, pieces = [], []
    for row in rows:
        group, name = group_name(row), text(row, "name")
        if not name or integer(row, "shardid") is None or (row.get("groupid") and not group):
            return None
        table = table_name(*identifiers(parent)) if (parent := row.get("parent")) else labels[text(row, "schema"), name]
        # Colocated shards move together, so they are one bucket.
        bucket = (colocation := text(row, "colocationid"), row.get("shardminvalue"))
        placements.append(piece := Piece(table, bucket, group, shard_key(name, text(row, "shardid")), colocation))
        if group and row.get("partmethod") == "h":
            pieces.append(piece)
    return ShardMap(tuple(placements), tuple(pieces))


class Leftover(NamedTuple):
    """A copy of a shard that Citus knows of, and will drop or put into service."""

    group: str
    relation: str
    incoming: bool


class Activity(NamedTuple):
    """What the rebalancer is doing."""

    jobs: frozenset[tuple[str, int]] = frozenset()  # the open ones, each with its count of finished tasks
    failing: bool = False
    leftovers: frozenset[Leftover] = frozenset()

    @property
    def busy(self) -> bool:
        return bool(self.jobs) or any(leftover.incoming for leftover in self.leftovers)


def activity(jobs: list[Row], cleanup: list[Row]) -> Activity:
    running = [row for row in jobs if row.get("state") in ("scheduled", "running", "cancelling", "failing")]
    done = {text(row, "job_id"): 0 for row in running}
    done |= {text(row, "job_id"): integer(row, "tasks") or 0 for row in running if row.get("status") == "done"}
    leftovers = (
        Leftover(
            group_name(row, "node_group_id"),
            relation_key({"name": "".join(identifiers(text(row, "object_name"))[-1:])}),
            row.get("policy_type") == _UNLESS_MOVED,
        )
        for row in cleanup
        if row.get("object_type") == _SHARD
    )
    failing = any(integer(row, "retries") for row in running if row.get("status") != "done")
    return Activity(frozenset(done.items()), failing, frozenset(leftovers))


def incoming_buckets(shards: ShardMap, leftovers: frozenset[Leftover]) -> Mapping[str, set[Hashable]]:
    incoming = [leftover for leftover in leftovers if leftover.incoming]
    bucket_of = {piece.relation: piece.bucket for piece in shards.placements} if incoming else {}
    buckets: dict[str, set[Hashable]] = {}
    for leftover in incoming:
        buckets.setdefault(leftover.group, set()).add(bucket_of.get(leftover.relation, leftover.relation))
    return buckets


def census(shards: ShardMap, found: Mapping[str, Mapping[str, Relation]], leftovers: frozenset[Leftover]) -> Census:
    """Compares the map with the tables of each primary that could be read. A declared copy is never a fault."""
    expected = {(piece.group, piece.relation) for piece in shards.placements}
    known = {piece.relation for piece in shards.placements}
    lost = tuple(
        f"{piece.relation} on {piece.group}" if piece.group else piece.relation
        for piece in shards.placements
        if not piece.group or (piece.group in found and piece.relation not in found[piece.group])
    )
    explained = expected | {(leftover.group, leftover.relation) for leftover in leftovers}
    stray = tuple(
        f"{relation} on {group}"
        for group, relations in found.items()
        for relation in relations
        if relation in known and (group, relation) not in explained
    )
    whole = all(group in found for group, _ in expected)
    return Census(lost if lost or whole else None, (), stray if stray or whole else None)
