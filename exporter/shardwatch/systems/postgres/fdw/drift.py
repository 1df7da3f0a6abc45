"""Where the shards' tables differ from what the coordinator expects of them, or from each other."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from shardwatch.model.drift import Difference, Drift, Impact, Item, compare
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.fdw.partition_map import ForeignServer, Partition, PartitionMap
from shardwatch.systems.postgres.layout import COORDINATOR, Primaries
from shardwatch.systems.postgres.tables.definitions import Definition, Relation, compare_table, merged, usual_impact
from shardwatch.systems.postgres.tables.peers import Digests, relation_of

_REFERENCE = "the coordinator"
_EVERY_ROLE = "public"


def comparable(partition_map: PartitionMap, digests: Digests, admits: Callable[[str], bool]) -> list[Partition]:
    """The foreign partitions of which both ends were read. A far end that is foreign too has its columns elsewhere."""
    return [
        each
        for each in partition_map.partitions
        if each.group != COORDINATOR
        and each.group not in partition_map.second_databases
        and admits(each.table)
        and each.label in digests.get(COORDINATOR, {})
        and digests.get(each.group, {}).get(each.relation, {"relkind": "f"}).get("relkind") != "f"
    ]


def wanted_definitions(partitions: Sequence[Partition], digests: Digests, servers: Primaries) -> dict[str, Relation]:
    ends = [end for each in partitions for end in ((COORDINATOR, each.label), (each.group, each.relation))]
    rows = [(servers[group], digests[group][label]) for group, label in ends]
    return {text(row, "digest"): relation_of(at, row) for at, row in rows if at}


def schema_drift(partitions: Sequence[Partition], digests: Digests, known: Mapping[str, Definition]) -> Drift:
    lacking = merged(_columns_that_are_lacking(partitions, digests, known))
    unlike = merged(_unlike_peers(partitions, digests, known))
    reported = {difference.item for difference in lacking.differences}
    rest = tuple(difference for difference in unlike.differences if difference.item not in reported)
    return merged([lacking, Drift(rest, unlike.unread)])


def _columns_that_are_lacking(
    partitions: Sequence[Partition], digests: Digests, known: Mapping[str, Definition]
) -> Iterator[Drift]:
    """A far table may have more columns, and of other types. But every insert names all of the foreign table's."""
    far_ends: dict[tuple[str, str], dict[str, str]] = {}  # by table, and by the foreign table's digest
    for each in partitions:
        near, far = digests[COORDINATOR][each.label], digests[each.group][each.relation]
        far_ends.setdefault((each.table, text(near, "digest")), {})[_holder(each)] = text(far, "digest")
    for (table, digest), holders in far_ends.items():
        copies = {_REFERENCE: digest, **holders}
        drift = compare_table(table, copies, known, impact=lambda _: Impact.PROVED, reference=_REFERENCE)
        lacking = (each for each in drift.differences if each.item.kind == "column" and each.found is None)
        yield Drift(tuple(lacking), drift.unread)


def _unlike_peers(
    partitions: Sequence[Partition], digests: Digests, known: Mapping[str, Definition]
) -> Iterator[Drift]:
    """The old partitions of a range often have fewer indexes on purpose, and a view has none."""
    peers: dict[str, dict[str, str]] = {}
    for each in partitions:
        far = digests[each.group][each.relation]
        if each.strategy != "r" and far.get("relkind") in ("r", "p"):
            peers.setdefault(each.table, {})[_holder(each)] = text(far, "digest")
    for table, holders in peers.items():
        yield compare_table(table, holders, known, impact=_impact_among_peers)


def _impact_among_peers(difference: Difference) -> Impact:
    is_a_column_of_its_own = difference.item.kind == "column" and None in (difference.found, difference.usual)
    return Impact.NONE if is_a_column_of_its_own else usual_impact(difference)


def _holder(partition: Partition) -> str:
    return f"{partition.relation} on {partition.group}"


def mapping_drift(servers: Sequence[ForeignServer]) -> Drift | None:
    """A role can use a foreign server only through a user mapping. None if those were not read."""
    mapped = {f"foreign server {each.name}": each.mapped_roles for each in servers if each.mapped_roles is not None}
    if len(mapped) < len(servers):
        return None
    if unmapped := tuple(server for server, roles in mapped.items() if not roles):
        others = tuple(server for server, roles in mapped.items() if roles)
        return Drift((Difference(Item("a user mapping"), unmapped, None, others, "", Impact.PROVED),))
    named = sorted({role for roles in mapped.values() for role in roles})
    views = {
        server: {Item("a user mapping for", role): "" for role in named if role in roles or _EVERY_ROLE in roles}
        for server, roles in mapped.items()
    }
    differences = compare(views, impact=lambda _: Impact.POSSIBLE).differences
    return Drift(tuple(each for each in differences if each.found is None and each.item.name != _EVERY_ROLE))
