"""Are rows, load and memory spread as the buckets are?"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from shardwatch.checks.buckets import MOVING, why_uncounted
from shardwatch.checks.catalogue import Measure, Result, Severity, Unknown, check, minutes, unseen
from shardwatch.checks.history import History
from shardwatch.checks.placement import TablePlacement, deviation, normalised, placements
from shardwatch.model import Cluster, Feature, Instance, Sizes, Subject, Tier

IMPOSSIBLE = 20  # a surprise that chance reaches less than 4 times in a billion

_CAUSES = {
    "buckets": "It does not hold its share of the buckets.",
    "key": "Many rows share a few values of the sharding key.",
    "row_size": "Row counts are even, but rows differ in size.",
    "misplaced": "The row counts cannot be chance, so rows are on the wrong replicaset.",
}
_CURES = {
    "buckets": "Get the rebalance to run; the data follows the buckets.",
    "key": "Find the heavy key values, and choose a sharding key with more of them.",
    "row_size": "Find the large rows, and move their bulk elsewhere or give their replicaset more room.",
    "misplaced": "Run `shardwatch audit`, which counts the misplaced rows and prints the repair.",
}


class _Verdicts(NamedTuple):
    shares: Sequence[float]
    data_skew: Sequence[Result]
    table_skew: Sequence[Result]
    misplaced: Sequence[Result]


# Sizes are read once a minute and judged at every poll, and a tier can have a million of them.
_judged: WeakKeyDictionary[Sizes, _Verdicts] = WeakKeyDictionary()


def _judge(cluster: Cluster, history: History, pick: Callable[[_Verdicts], Sequence[Result]]) -> Iterator[Result]:
    for tier in cluster.tiers:
        sizes, fair = tier.sizes, tier.fair_shares
        if not tier.storages or tier.tables == ():
            continue
        if history.movement[tier.name].moving:
            yield Unknown(tier.subject, MOVING)
        elif tier.tables is None or sizes is None:
            yield Unknown(tier.subject, unseen(cluster, "tables"))
        elif fair is None:
            yield Unknown(tier.subject, why_uncounted(cluster, tier))
        elif {*sizes.replicasets} != fair.keys():
            yield Unknown(tier.subject, "the sizes of a replicaset could not be read")
        elif not sizes.settled or (
            tier.bucket_count != 0 and dict(zip(sizes.replicasets, sizes.buckets, strict=True)) != tier.owned
        ):
            yield Unknown(tier.subject, "buckets were moving when the sizes were read")
        else:
            shares = [fair[name] for name in sizes.replicasets]
            if sizes not in _judged or _judged[sizes].shares != shares:
                _judged[sizes] = _verdicts(tier, sizes, history.earlier_sizes.get(tier.name), shares)
            yield from pick(_judged[sizes])


def _verdicts(tier: Tier, sizes: Sizes, earlier: Sizes | None, shares: Sequence[float]) -> _Verdicts:
    tables = placements(sizes, earlier, shares if tier.bucket_count == 0 else None)
    judged = {table.name: table for table in tables}
    table_skew: list[Result] = []
    misplaced: list[Result] = []
    for table in tier.tables or ():
        subject, placed = Subject(tier.name, table=table.name), judged.get(table.name)
        if placed is None:
            unknown = Unknown(subject, "the server gives no exact sizes for it")
            table_skew.append(unknown)
            misplaced += [unknown] if table.unique_key else []
            continue
        skew = placed.skew
        facts = {"held": skew.held, "fair": skew.fair}
        table_skew.append(Measure(subject, skew.ratio, {**facts, "replicaset": sizes.replicasets[skew.place]}))
        if placed.surprise is not None:
            counts = {"strays": placed.strays, "rows": sum(placed.rows)}
            misplaced.append(Measure(subject, placed.surprise, counts) if placed.surprise else Measure(subject, 0))
        elif table.unique_key:
            misplaced.append(Unknown(subject, "its row counts have not been read twice"))
    return _Verdicts(shares, [_tier_skew(tier, sizes, tables, shares)], table_skew, misplaced)


def _tier_skew(tier: Tier, sizes: Sizes, tables: list[TablePlacement], shares: Sequence[float]) -> Result:
    if not tables:
        return Unknown(tier.subject, "the server gives no exact sizes for its tables")
    rows = [sum(column) for column in zip(*(table.rows for table in tables), strict=True)]
    skew = deviation([sum(column) for column in zip(*(t.data_bytes for t in tables), strict=True)], shares, rows)
    if not skew.ratio:
        return Measure(tier.subject, 0)
    place, share, side = skew.place, shares[skew.place], math.copysign(1, skew.held - skew.fair)
    blamed = max(tables, key=lambda table: side * (table.data_bytes[place] - share * sum(table.data_bytes)))

    def excess(values: Sequence[float]) -> float:
        return side * (normalised(values)[place] / share - 1)

    if tier.bucket_count != 0 and excess([count or 0 for count in sizes.buckets]) > skew.ratio / 2:
        cause = "buckets"
    elif (blamed.surprise or 0) >= IMPOSSIBLE:
        cause = "misplaced"
    else:
        cause = "key" if excess(blamed.rows) > excess(blamed.data_bytes) / 2 else "row_size"
    names = {"replicaset": sizes.replicasets[place], "table": blamed.name, "cause": cause, "variant": cause}
    figures = {"held": skew.held, "fair": skew.fair, "rows": rows[place], "all_rows": sum(rows)}
    return Measure(tier.subject, skew.ratio, {**names, **figures, "because": _CAUSES[cause], "cure": _CURES[cause]})


@check(
    "DataSkew",
    severity=Severity.WARNING,
    hold=minutes(30),
    metric="tier_data_skew_ratio",
    above=0.2,
    summary="Data is spread unevenly",
    says=(
        "{replicaset} holds {held:bytes} where its share is {fair:bytes}, {value:percent} off, "
        "with {rows:count} of the {all_rows:count} rows in tier {tier}.",
        "The table most to blame is {table}. {because}",
        "The fullest replicaset will run out of room first, and sets the pace of every scan.",
    ),
    fix="{cure}",
)
def data_skew(cluster: Cluster, history: History) -> Iterator[Result]:
    """The largest distance of a replicaset's bytes from its fair share, as a ratio of that share."""
    return _judge(cluster, history, lambda verdicts: verdicts.data_skew)


@check(
    "TableSkew",
    severity=Severity.INFO,
    hold=minutes(30),
    metric="table_skew_ratio",
    above=0.2,
    summary="A table is spread unevenly",
    says=("{replicaset} holds {held:bytes} of {table} where its buckets suggest {fair:bytes}, {value:percent} off.",),
    fix="Review the sharding key of {table} before it grows.",
)
def table_skew(cluster: Cluster, history: History) -> Iterator[Result]:
    """The largest distance of a table's bytes on a replicaset from its bucket share, as a ratio of that share."""
    return _judge(cluster, history, lambda verdicts: verdicts.table_skew)


@check(
    "RowsMisplaced",
    severity=Severity.CRITICAL,
    hold=minutes(10),
    metric="table_misplacement_score",
    above=IMPOSSIBLE,
    needs=Feature.TRUSTING_STORAGE,
    summary="Rows are stored on the wrong replicaset",
    says=(
        "About {strays:count} or more of the {rows:count} rows of {table} are on a replicaset "
        "that does not own their bucket.",
        "Scans see them, but lookups, updates and deletes by key do not, and their keys can be inserted twice.",
    ),
    fix="Run `shardwatch audit --table={table:shell}`, which counts them and prints the repair. Do not resize first.",
)
def misplaced_rows(cluster: Cluster, history: History) -> Iterator[Result]:
    """How unlikely the row counts are for a unique sharding key: chance is at most 2 / e**score."""
    return _judge(cluster, history, lambda verdicts: verdicts.misplaced)


@check(
    "ShardIndexMissing",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="table_shard_index_missing",
    needs=Feature.SHARD_INDEX,
    summary="A table looks sharded but has no shard index",
    says=("{table} looks sharded, but has no shard index.", "Its rows stay behind when their buckets move."),
    fix="Index the bucket id of {table} on every master, under the shard index's name, before the next rebalance.",
)
def shard_index_missing(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if the table has a bucket id or a sharding key, but not the index by which its rows are moved."""
    for tier in cluster.tiers:
        if tier.tables is None:
            yield Unknown(tier.subject, unseen(cluster, "tables"))
        for table in tier.tables or ():
            yield Measure(Subject(tier.name, table=table.name), int(not table.has_shard_index))


@check(
    "LoadSkew",
    severity=Severity.WARNING,
    hold=minutes(30),
    metric="replicaset_load_skew_ratio",
    above=1.5,
    summary="One replicaset serves far more than its share of requests",
    says=(
        "{replicaset} serves {rate:count} of the {total:count} requests a second in tier {tier}, "
        "{value:number} times its share.",
        "It will saturate while the others idle, and adding replicasets will not help.",
    ),
    fix="Find the hot keys or tenants on {replicaset}, and cache or spread them.",
)
def load_skew(cluster: Cluster, history: History) -> Iterator[Result]:
    """Requests served as a multiple of the fair share, in a busy tier, where chance cannot explain the excess."""
    for tier in cluster.tiers:
        if not tier.storages:
            continue
        served = {s.name: [history.traffic(m) for m in s.members if m.reachable] for s in tier.storages}
        if history.movement[tier.name].moving or tier.fair_shares is None:
            yield Unknown(tier.subject, why_uncounted(cluster, tier) if tier.fair_shares is None else MOVING)
        elif not all(members and all(members) for members in served.values()):
            yield Unknown(tier.subject, "request counters have not been read twice on every replicaset")
        else:
            rates = {name: sum(t.requests / t.seconds for t in members if t) for name, members in served.items()}
            total = sum(rates.values())
            for storage in tier.storages:
                rate, fair = rates[storage.name], total * tier.fair_shares[storage.name]
                seconds = min(traffic.seconds for traffic in served[storage.name] if traffic)
                telling = total >= cluster.busy_rate and fair and (rate - fair) * seconds > 4 * (fair * seconds) ** 0.5
                yield Measure(storage.subject, rate / fair if telling else 0, {"rate": rate, "total": total})


def _memory(cluster: Cluster, arena_above: float) -> Iterator[Result]:
    # The quota is claimed in large slabs and never returned, so it means pressure only if the arena is well used.
    def pressure(instance: Instance) -> Result:
        if (memory := instance.memory) is None or not memory.quota:
            return Unknown(instance.subject, unseen(cluster, "details"))
        if memory.arena_used <= arena_above * memory.quota_used:
            return Measure(instance.subject, 0)
        facts = {"quota": memory.quota, "used": memory.arena_used}
        return Measure(instance.subject, memory.quota_used / memory.quota, facts)

    return (pressure(instance) for instance in cluster.instances if instance.name not in cluster.down)


_MEMORY = "{instance_name} has claimed {value:percent} of its {quota:bytes} memory quota, and uses {used:bytes}."


@check(
    "MemoryHigh",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="instance_memory_high_ratio",
    above=0.85,
    needs=Feature.MEMORY_QUOTA,
    summary="An instance is running out of memory",
    says=(_MEMORY, "Inserts can start to fail well before all of it is used."),
    fix="Raise the memory quota of every member of {replicaset}, or add a replicaset.",
)
def memory_high(cluster: Cluster, _: History) -> Iterator[Result]:
    """The claimed part of the memory quota, while over 60% of what is claimed is in use."""
    return _memory(cluster, 0.6)


@check(
    "MemoryHigh",
    severity=Severity.CRITICAL,
    hold=minutes(5),
    metric="instance_memory_full_ratio",
    above=0.985,
    needs=Feature.MEMORY_QUOTA,
    summary="An instance is out of memory",
    says=(_MEMORY, "Inserts are failing or about to, and one that spans replicasets can be applied in part."),
    fix="Raise the memory quota of every member of {replicaset} now.",
)
def memory_full(cluster: Cluster, _: History) -> Iterator[Result]:
    """The claimed part of the memory quota, while over 75% of what is claimed is in use."""
    return _memory(cluster, 0.75)
