"""Addresses that one copy of pg_dist_node has kept after the others changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from shardwatch.model.drift import Difference, Drift, Impact, Item, View, compare
from shardwatch.systems.postgres.citus import commands
from shardwatch.systems.postgres.citus.nodes import GroupNames, Registration, primary_rows
from shardwatch.systems.postgres.layout import COORDINATOR, Node, filled, prose
from shardwatch.text.address_facts import address_facts
from shardwatch.text.wording import listing

_REFERENCE = "the coordinator"


def differing_addresses(
    expected: Sequence[Registration],
    workers: Mapping[str, Sequence[Registration] | None],
    names: GroupNames,
    database: str,
) -> Drift:
    """Workers' lists against the coordinator's. Only queries that come in through a worker go by its list."""

    def view(nodes: Sequence[Registration]) -> View:
        rows = primary_rows(nodes, names)
        return {Item("the address of", f"{group} in database {database}"): rows[group].node.name for group in rows}

    views = {_REFERENCE: view(expected)} | {group: view(nodes) if nodes else None for group, nodes in workers.items()}
    drift = compare(views, impact=lambda _: Impact.POSSIBLE, reference=_REFERENCE)
    rows = primary_rows(expected, names)

    def with_fix(difference: Difference) -> Difference:
        first, *rest = difference.odd
        command = filled(commands.SYNC_METADATA, **address_facts(rows[first].node.name))
        likewise = f", and likewise for {prose(listing(rest))}" if rest else ""
        return difference._replace(fix=f"On the coordinator, in database {prose(database)}, run {command}{likewise}.")

    return replace(drift, differences=tuple(map(with_fix, drift.differences)))


def left_behind(group: str, old: Node, new: Node, databases: tuple[str, str], *, proved: bool) -> Difference:
    """After a failover, the first of the `databases` still routes to the former primary, and the second does not."""
    stale, usual = databases
    facts = address_facts(new.name) | address_facts(old.name, "old_")
    return Difference(
        Item("the primary of", group),
        (f"database {stale}",),
        old.name,
        (f"database {usual}",),
        new.name,
        Impact.PROVED if proved and group != COORDINATOR else Impact.POSSIBLE,
        f"Make sure that {old.name} takes no writes. Then, on the coordinator, in database {prose(stale)}, "
        f"run {filled(commands.SWAP_PRIMARY, **facts)}.",
    )
