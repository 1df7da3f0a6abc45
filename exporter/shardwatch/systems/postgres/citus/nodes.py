"""pg_dist_node as values, and what a node says of itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from shardwatch.addresses import dial
from shardwatch.model import Purpose
from shardwatch.systems.postgres.cells import endpoint, flag, integer, text
from shardwatch.systems.postgres.layout import COORDINATOR, Group, Node
from shardwatch.transports import Row

GroupNames = Callable[[int], str]


def group_name(group_id: int) -> str:
    return f"group-{group_id}" if group_id else COORDINATOR


class Local(NamedTuple):
    """One node's own metadata, in one database."""

    group_id: int  # 0 on the coordinator, and on a worker that has no metadata
    shards_hidden: bool
    started: str  # tells one server under two addresses from two servers
    map_digest: str
    nodes_digest: str


def parse_local(rows: list[Row]) -> Local | None:
    if not rows or (group_id := integer(rows[0], "groupid")) is None:
        return None
    row = rows[0]
    hidden = flag(row, "shards_hidden") is not False
    return Local(group_id, hidden, text(row, "started"), text(row, "digest"), text(row, "nodes_digest"))


class Registration(NamedTuple):
    """A row of pg_dist_node. The flags count only for a primary: a healthy secondary says that it is not synced."""

    group_id: int
    node: Node
    is_primary: bool
    takes_shards: bool
    unsynced: bool


def parse_nodes(rows: list[Row], reached_at: str, address_map: Mapping[str, str]) -> tuple[Registration, ...]:
    """`reached_at` is the host that loopback addresses are relative to."""
    group_ids = {integer(row, "nodeid"): integer(row, "groupid") for row in rows}
    registrations = []
    for row in rows:
        # A clone has a group of its own and is inactive, but until it is promoted it is just a standby.
        original = integer(row, "clone_of")
        group_id = group_ids.get(original) if original else integer(row, "groupid")
        # Patroni adds this suffix to a primary that it has demoted, so that nothing is routed to it.
        advertised = endpoint(text(row, "nodename").removesuffix("-demoted"), text(row, "nodeport"))
        if group_id is None or advertised is None:
            continue
        disabled = flag(row, "isactive") is False and not original
        node = Node(str(advertised), dial(advertised, reached_at, address_map), advertised.host, disabled)
        is_primary = row.get("noderole") == "primary" and not original
        in_service = is_primary and not disabled
        takes_shards = in_service and flag(row, "shouldhaveshards") is True
        unsynced = in_service and group_id != 0 and flag(row, "metadatasynced") is False
        registrations.append(Registration(group_id, node, is_primary, takes_shards, unsynced))
    return tuple(registrations)


def groups_of(registrations: Iterable[Registration], names: GroupNames = group_name) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    for each in registrations:
        name = names(each.group_id)
        purpose = Purpose.STORAGE if each.group_id else Purpose.COORDINATOR
        group = with_node(groups.get(name) or Group(name, (), purpose=purpose, zero_weight="draining"), each.node)
        groups[name] = replace(group, routed_to=each.node, weight=int(each.takes_shards)) if each.is_primary else group
    return groups


def with_node(group: Group, node: Node) -> Group:
    return replace(group, nodes=(*group.nodes, node))


def primary_rows(registrations: Sequence[Registration], names: GroupNames) -> dict[str, Registration]:
    return {names(each.group_id): each for each in registrations if each.is_primary}
