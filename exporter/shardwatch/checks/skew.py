"""Is the data spread as the buckets are?"""

import math
from collections.abc import Sequence

from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.misplaced import IMPOSSIBLE
from shardwatch.checks.movement import movements
from shardwatch.checks.placement import deviation, normalised
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, NotApplicable, Result, Unknown
from shardwatch.checks.scopes import TABLE, TIER, TierTable
from shardwatch.checks.sizes import Placed, no_exact_sizes, placed, sizes_can_be_judged
from shardwatch.model import Cluster, Subject, Tier
from shardwatch.model.tier import LargestBucket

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
}
_AUDIT = "Run `shardwatch audit {cluster_address:shell} --table={table:shell}`, which finds the misplaced rows."


def _tier_skew(tier: Tier, placement: Placed) -> Result:
    sizes, shares, tables = placement.sizes, placement.shares, list(placement.tables.values())
    if not tables:
        standing = all(each.table.never_has_exact_sizes for each in sizes.tables)
        return Unknown("the server gives no exact sizes for its tables", standing)
    rows = [sum(column) for column in zip(*(table.rows for table in tables), strict=True)]
    held = [sum(column) for column in zip(*(table.data_bytes for table in tables), strict=True)]
    skew = deviation(held, shares, rows)
    if not skew.ratio:
        return WELL
    place, share, side = skew.place, shares[skew.place], math.copysign(1, skew.held - skew.fair)
    blamed = max(tables, key=lambda table: side * (table.data_bytes[place] - share * sum(table.data_bytes)))

    def excess(values: Sequence[float]) -> float:
        shared = (value if share else 0 for value, share in zip(values, shares, strict=True))
        return side * (normalised(shared if tier.dedicated else values)[place] / share - 1)

    if tier.bucket_count != 0 and excess([count or 0 for count in sizes.buckets]) > skew.ratio / 2:
        cause = "buckets"
    elif (blamed.surprise or 0) >= IMPOSSIBLE:
        cause = "misplaced"
    else:
        cause = "key" if excess(blamed.rows) > excess(blamed.data_bytes) / 2 else "row_size"
    names = {"replicaset": sizes.replicasets[place], "table": blamed.name, "cause": cause, "variant": cause}
    figures = {"held": skew.held, "fair": skew.fair, "rows": rows[place], "all_rows": sum(rows)}
    facts = {**names, **figures, "because": _CAUSES[cause], "cure": _CURES.get(cause)}
    if giant := _giant(tier, placement, held):
        replicaset, largest = giant
        about = {"largest": largest.name, "fullest": replicaset}
        return Measure(skew.ratio, {**facts, **about, "largest_bytes": largest.bytes}, fix=largest.fix)
    return Measure(skew.ratio, facts, fix=_AUDIT if cause == "misplaced" else "")


def _giant(tier: Tier, placement: Placed, held: Sequence[float]) -> tuple[str, LargestBucket] | None:
    """The largest bucket of the fullest replicaset, if it alone is behind most of the excess."""
    shares, counts = placement.shares, placement.sizes.buckets
    total = sum(size for size, share in zip(held, shares, strict=True) if share)
    excess = [size - total * share if share else 0.0 for size, share in zip(held, shares, strict=True)]
    place = excess.index(max(excess))
    replicaset = placement.sizes.replicasets[place]
    if (largest := tier.largest.get(replicaset)) is None:
        return None
    usual = (total - largest.bytes) / max(sum(filter(None, counts)) - 1, 1)
    return (replicaset, largest) if largest.bytes - usual >= excess[place] / 2 else None


@tracker(dict[str, tuple[Placed, Result]]())
def _tier_skews(
    last: dict[str, tuple[Placed, Result]], cluster: Cluster, history: History
) -> dict[str, tuple[Placed, Result]]:
    """By tier, worked out again only for new sizes."""
    now = {}
    for name, placement in history[placed].items():
        is_new = name not in last or last[name][0] is not placement
        now[name] = (placement, _tier_skew(cluster.tier_of(Subject(name)), placement)) if is_new else last[name]
    return now


def _skew_can_be_judged(tier: Tier, view: View) -> Unknown | NotApplicable | None:
    """A skew for want of a rebalance ends when the buckets move."""
    for_want_of_buckets = view.open.get(tier.subject, {}).get("cause") == "buckets"
    if for_want_of_buckets and view.history[movements][tier.name].changed:
        return NOT_APPLICABLE
    return sizes_can_be_judged(tier, view)


@check(
    "DataSkew",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.RATIO,
    metric="tier_data_skew_ratio",
    above=0.2,
    tier_condition=_skew_can_be_judged,
    caused_by=(Cause("RebalanceStuck"), Cause("RowsMisplaced")),
    summary="Data is spread unevenly",
    says=(
        "{replicaset} holds {held:bytes} where its share is {fair:bytes}, {value:percent} off, "
        "with {rows:count} of the {all_rows:count} rows in tier {tier}.",
        "The table most to blame is {table}. {because}",
        "Most of the excess on {fullest} is {largest}, of {largest_bytes:bytes}.",
        "The fullest replicaset will run out of room first, and sets the pace of every scan.",
    ),
    fix="{cure}",
)
def data_skew(tier: Tier, view: View) -> Result:
    """The largest distance of a replicaset's bytes from its fair share, as a ratio of that share."""
    _, result = view.history[_tier_skews][tier.name]
    return result


@check(
    "TableSkew",
    scope=TABLE,
    severity=Severity.INFO,
    hold=minutes(30),
    unit=Unit.RATIO,
    metric="table_skew_ratio",
    above=0.2,
    tier_condition=sizes_can_be_judged,
    caused_by=(Cause("RowsMisplaced"),),
    summary="A table is spread unevenly",
    says=("{replicaset} holds {held:bytes} of {table} where its buckets suggest {fair:bytes}, {value:percent} off.",),
    fix="Review the sharding key of {table} before it grows.",
)
def table_skew(subject: TierTable, view: View) -> Result:
    """The largest distance of a table's bytes on a replicaset from its bucket share, as a ratio of that share."""
    placement = view.history[placed][subject.tier.name]
    if (table := placement.tables.get(subject.table.name)) is None:
        return no_exact_sizes(subject.table)
    skew = table.skew
    if skew.ratio and subject.tier.dedicated:
        figures = next(each for each in placement.sizes.tables if each.table is subject.table)
        counts = zip(figures.buckets or placement.sizes.buckets, placement.shares, strict=True)
        skew = deviation(table.data_bytes, normalised(count if share else 0 for count, share in counts), table.rows)
    if not skew.ratio:
        return WELL
    replicaset = placement.sizes.replicasets[skew.place]
    return Measure(skew.ratio, {"held": skew.held, "fair": skew.fair, "replicaset": replicaset})
