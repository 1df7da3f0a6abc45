"""Is every row on the replicaset that owns its bucket, and will it move with it?

Row counts that chance cannot explain are only a suspicion: writes that one replicaset refused leave the same counts.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shardwatch.advice import Facts
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.placement import TablePlacement, common_part, gaps_from_shares, surprise
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import TABLE, TierTable
from shardwatch.checks.sizes import SizeReads, no_exact_sizes, placed, size_reads, sizes_can_be_judged
from shardwatch.checks.traffic import unsafe_writes
from shardwatch.memory.audits import TableAudit, latest_audits
from shardwatch.model import Cluster, Feature, Sizes, Subject, Tier

IMPOSSIBLE = 20  # a surprise that chance reaches less than 4 times in a billion

_COST = "Scans see such rows, but lookups, updates and deletes by key do not, and their keys can be inserted twice."
_PROOFS = {
    "audit": "An audit counted them.",
    "probe": "A master has rows in buckets that it does not own.",
    "no_buckets": "A replicaset that owns no buckets has rows.",
    "stale_writes": "Its row counts cannot be chance, and we saw writes while a router was stale.",
}


class _Sightings(NamedTuple):
    """What a tier's masters show directly, by table. 0 means that they all looked, and found none."""

    sizes: Sizes
    by_probe: Mapping[str, float]
    without_buckets: Mapping[str, float]


@tracker(dict[tuple[str, str], TableAudit]())
def audits(_: object, cluster: Cluster, history: History) -> dict[tuple[str, str], TableAudit]:
    """By tier and table."""
    return dict(latest_audits(history.notes, cluster.identity))


@tracker(dict[str, _Sightings]())
def _sightings(last: dict[str, _Sightings], cluster: Cluster, history: History) -> dict[str, _Sightings]:
    """By tier, worked out again only for new sizes."""
    now = {}
    for tier in cluster.tiers:
        if (reads := history[size_reads].get(tier.name)) is None:
            continue
        if (old := last.get(tier.name)) and old.sizes is reads.latest:
            now[tier.name] = old
            continue
        counts_are_exact = Feature.TRUSTING_STORAGE in cluster.features and not tier.counted_by_routers
        without_buckets = dict(_rows_without_buckets(tier, reads)) if counts_are_exact else {}
        now[tier.name] = _Sightings(reads.latest, dict(_probed(tier, reads.latest)), without_buckets)
    return now


def _probed(tier: Tier, sizes: Sizes) -> Iterator[tuple[str, float]]:
    all_read = len(sizes.replicasets) == len(tier.storages)
    for table in sizes.tables:
        if table.misplaced is not None:
            found = sum(filter(None, table.misplaced))
            if found or (all_read and None not in table.misplaced):
                yield table.table.name, found


def _rows_without_buckets(tier: Tier, reads: SizeReads) -> Iterator[tuple[str, float]]:
    """The rows of a bucket that has just left are still there, so they must be there in both reads."""
    latest, earlier = reads
    if earlier is None or not (latest.settled and earlier.settled) or 0 not in latest.buckets:
        return
    same_places = (earlier.replicasets, earlier.buckets) == (latest.replicasets, latest.buckets)
    if not same_places or sum(filter(None, latest.buckets)) != tier.bucket_count:
        return
    empty = [place for place, buckets in enumerate(latest.buckets) if buckets == 0]
    before = {table.table.name: table.rows for table in earlier.tables}
    for table in latest.tables:
        if rows_before := before.get(table.table.name):
            now, then = (sum(rows[place] or 0 for place in empty) for rows in (table.rows, rows_before))
            if not now or now >= then > 0:
                yield table.table.name, now


def _number(facts: Facts, name: str) -> float:
    value = facts.get(name)
    return value if isinstance(value, float | int) else 0.0


def _still_open(subject: TierTable, view: View) -> Facts | None:
    """The facts of the check's open finding, unless a clean audit has come since."""
    facts = view.open.get(Subject(subject.tier.name, table=subject.table.name))
    audit = view.history[audits].get((subject.tier.name, subject.table.name))
    if facts and audit and not audit.misplaced_rows and audit.at >= _number(facts, "seen_at"):
        return None
    return facts


def _unexplained_gaps(table: TablePlacement, sizes: Sizes, audit: TableAudit | None) -> list[float]:
    """A clean audit excuses the gaps that it saw, for as long as the buckets stay where they were."""
    if (
        audit is None
        or audit.misplaced_rows
        or audit.buckets != dict(zip(sizes.replicasets, sizes.buckets, strict=True))
    ):
        return list(table.gaps)
    audited = gaps_from_shares([audit.rows.get(name, 0) for name in sizes.replicasets], table.shares)
    return [gap - common_part(gap, excused) for gap, excused in zip(table.gaps, audited, strict=True)]


def _has_evened_out(table: TablePlacement, strays: float) -> bool:
    """Whether the counts now rule out that many misplaced rows. In a table that has grown much, they cannot."""
    excess = sum(max(gap, 0) for gap in gaps_from_shares(table.rows, table.shares))
    total = sum(table.rows)
    chance = 3 * max(math.sqrt(total * share * (1 - share)) for share in table.shares)
    return excess + chance < strays


def _suspicion(subject: TierTable, view: View) -> Facts | Unknown | None:
    """For a tier whose sizes can be judged. New rows thin out a score, so an open finding keeps its highest."""
    in_tier = view.history[placed][subject.tier.name]
    if (table := in_tier.tables.get(subject.table.name)) is None:
        return no_exact_sizes(subject.table)
    if table.surprise is None:
        return Unknown("its row counts have not been read twice")
    kept = _still_open(subject, view) if view.open else None
    if kept and _has_evened_out(table, _number(kept, "strays")):
        kept = None
    if not table.surprise:
        return kept
    audit = view.history[audits].get((subject.tier.name, subject.table.name))
    gaps, total = _unexplained_gaps(table, in_tier.sizes, audit), sum(table.rows)
    score = surprise(total, table.shares, gaps)
    if kept and _number(kept, "score") >= score:
        return kept
    return {"score": score, "strays": sum(max(gap, 0) for gap in gaps), "rows": total, "seen_at": in_tier.sizes.at}


@check(
    "RowsMisplaced",
    scope=TABLE,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.SCORE,
    metric="table_misplacement_score",
    above=IMPOSSIBLE,
    needs=Feature.TRUSTING_STORAGE,
    tier_condition=sizes_can_be_judged,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(Cause("RowsMisplaced", severity=Severity.CRITICAL),),
    summary="Rows may be stored on the wrong replicaset",
    says=(
        "The row counts of {table} are about {strays:count} of {rows:count} off its buckets, which cannot be chance.",
        "Either rows are on the wrong replicaset, or one replicaset refused writes for a while.",
        _COST,
    ),
    fix="Run `shardwatch audit {cluster_address:shell} --table={table:shell}`, which settles it either way.",
)
def suspected_rows(subject: TierTable, view: View) -> Result:
    """How unlikely the row counts are for a unique sharding key: chance is at most 2 / e**score."""
    if not subject.table.unique_key:
        return NOT_APPLICABLE
    suspicion = _suspicion(subject, view)
    if suspicion is None or isinstance(suspicion, Unknown):
        return suspicion or WELL
    return Measure(_number(suspicion, "score"), suspicion)


def _proved(proof: str, facts: Facts) -> Measure:
    return Measure(max(_number(facts, "strays"), 1), {**facts, "reason": proof, "proof": _PROOFS[proof]})


def _after_stale_writes(subject: TierTable, view: View, opened: Facts | None) -> Result | None:
    """None if no such writes were seen since the last audit."""
    writes = view.history[unsafe_writes].get(subject.tier.name)
    audit = view.history[audits].get((subject.tier.name, subject.table.name))
    seen = writes is not None and (audit is None or audit.at < writes.last_at)
    was_proved = opened is not None and opened.get("reason") == "stale_writes"
    if not subject.table.unique_key or not (seen or was_proved) or sizes_can_be_judged(subject.tier, view):
        return None
    suspicion = _suspicion(subject, view)
    if isinstance(suspicion, Unknown):
        return None
    if suspicion and _number(suspicion, "score") > IMPOSSIBLE:
        return _proved("stale_writes", suspicion)
    return WELL if was_proved else None


@check(
    "RowsMisplaced",
    key="RowsMisplaced.critical",
    scope=TABLE,
    severity=Severity.CRITICAL,
    hold=minutes(2),
    unit=Unit.COUNT,
    metric="table_misplaced_rows",
    blocks_load=BlocksLoad.IF_FOUND,
    summary="Rows are stored on the wrong replicaset",
    says=("{value:count} or more rows of {table} are not where their bucket is.", "{proof}", _COST),
    fix="Do not resize the cluster. Run `shardwatch audit {cluster_address:shell} --table={table:shell}`, which "
    "shows them and how to repair them.",
)
def misplaced_rows(subject: TierTable, view: View) -> Result:
    """The fewest rows that are proved to be outside their bucket's replicaset."""
    name = subject.table.name
    audit, seen = view.history[audits].get((subject.tier.name, name)), view.history[_sightings].get(subject.tier.name)
    if audit and audit.misplaced_rows:
        return _proved("audit", {"strays": audit.misplaced_rows, "seen_at": audit.at})
    opened = _still_open(subject, view) if view.open else None
    if seen and not (audit and audit.at >= seen.sizes.at):
        for proof, found in (("probe", seen.by_probe.get(name)), ("no_buckets", seen.without_buckets.get(name))):
            if found:
                return _proved(proof, {"strays": found, "seen_at": seen.sizes.at})
            if found == 0 and opened and opened.get("reason") == proof:
                return WELL
    if (result := _after_stale_writes(subject, view, opened)) is not None:
        return result
    # Rows do not come home by themselves, so the finding stands when its proof is out of sight.
    return Measure(_number(opened, "value"), opened) if opened else NOT_APPLICABLE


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
