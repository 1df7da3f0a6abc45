"""Is every row on the replicaset that owns its bucket, and will it move with it?"""

from shardwatch.checks.catalogue import Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import TABLE, TierTable
from shardwatch.checks.sizes import NO_EXACT_SIZES, placed, sizes_can_be_judged
from shardwatch.model import Feature

IMPOSSIBLE = 20  # a surprise that chance reaches less than 4 times in a billion


@check(
    "RowsMisplaced",
    scope=TABLE,
    severity=Severity.CRITICAL,
    hold=minutes(10),
    unit=Unit.SCORE,
    metric="table_misplacement_score",
    above=IMPOSSIBLE,
    needs=Feature.TRUSTING_STORAGE,
    tier_condition=sizes_can_be_judged,
    summary="Rows are stored on the wrong replicaset",
    says=(
        "About {strays:count} or more of the {rows:count} rows of {table} are on a replicaset "
        "that does not own their bucket.",
        "Scans see them, but lookups, updates and deletes by key do not, and their keys can be inserted twice.",
    ),
    fix="Run `shardwatch audit --table={table:shell}`, which counts them and prints the repair. Do not resize first.",
)
def misplaced_rows(subject: TierTable, view: View) -> Result:
    """How unlikely the row counts are for a unique sharding key: chance is at most 2 / e**score."""
    if not subject.table.unique_key:
        return NOT_APPLICABLE
    if (table := view.history[placed][subject.tier.name].tables.get(subject.table.name)) is None:
        return NO_EXACT_SIZES
    if table.surprise is None:
        return Unknown("its row counts have not been read twice")
    return Measure(table.surprise, {"strays": table.strays, "rows": sum(table.rows)}) if table.surprise else WELL


@check(
    "ShardIndexMissing",
    scope=TABLE,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.FLAG,
    metric="table_shard_index_missing",
    needs=Feature.SHARD_INDEX,
    summary="A table looks sharded but has no shard index",
    says=("{table} looks sharded, but has no shard index.", "Its rows stay behind when their buckets move."),
    fix="Index the bucket id of {table} on every master, under the shard index's name, before the next rebalance.",
)
def shard_index_missing(subject: TierTable, _: View) -> Result:
    """1 if the table has a bucket id or a sharding key, but not the index by which its rows are moved."""
    return WELL if subject.table.has_shard_index else Measure(1)
