"""The result of an audit, as JSON."""

from collections.abc import Iterator, Sequence

from shardwatch.jobs.audit.job import Audit
from shardwatch.outputs.report import Json
from shardwatch.systems.audits import Aspect, AuditedTable, Step


def report(name: str, audit: Audit, repair_command: str) -> Json:
    """`repair_command` is the dry run for this cluster, as a shell takes it."""
    planned = sorted(audit.plan.tables, key=lambda table: table.name)
    counted = [table for table in planned if not audit.tallies[table.name].problem]
    tables = [_table(table, audit) for table in counted if not table.is_reference]
    references = [{"table": table.name, **_copies(table, audit)} for table in counted if table.is_reference]
    problems = {table.name: audit.tallies[table.name].problem for table in planned}
    totals = {key: sum(table[key] for table in tables) for key in ("misplaced_rows", Aspect.BUCKET_ID, Aspect.TWINS)}
    totals[Aspect.COPIES] = sum(len(table[Aspect.COPIES]) for table in [*tables, *references])
    return {
        "name": name,
        "verdict": _verdict(totals, complete=not any(problems.values())),
        "rows": sum(table["rows"] for table in tables),
        **totals,
        "exact": not any(table["changed"] for table in tables),
        "cluster_was_quiet": audit.quiet,
        "checked": ["misplaced_rows", *_checked(audit, [*tables, *references])] if counted else [],
        "tables": tables,
        "reference_tables": references,
        "not_counted": [{"table": table, "why": why} for table, why in problems.items() if why],
        "repair": [{"step": text, "commands": list(commands)} for text, commands in _steps(audit, repair_command)],
    }


def _verdict(totals: Json, *, complete: bool) -> str:
    if totals["misplaced_rows"]:
        return "misplaced"
    if any(totals.values()):
        return "inconsistent"
    return "ok" if complete else "incomplete"


def _checked(audit: Audit, tables: Sequence[Json]) -> list[Aspect]:
    return [aspect for aspect in audit.plan.aspects if not any(aspect in table["not_checked"] for table in tables)]


def _copies(table: AuditedTable, audit: Audit) -> Json:
    tally = audit.tallies[table.name]
    unchecked = {aspect: why for aspect, why in tally.unchecked.items() if aspect in audit.plan.aspects}
    return {Aspect.COPIES: sorted(tally.differing_copies), "not_checked": unchecked}


def _table(table: AuditedTable, audit: Audit) -> Json:
    tally = audit.tallies[table.name]
    return {
        "table": table.name,
        "tier": table.tier,
        "engine": table.engine,
        "rows": tally.rows.total(),
        "misplaced_rows": tally.misplaced.total(),
        Aspect.BUCKET_ID: tally.wrong_bucket_rows,
        Aspect.TWINS: tally.twins,
        **_copies(table, audit),
        "changed": audit.inexact[table.name],
        "replicasets": [
            {"name": name, "buckets": buckets, "rows": tally.rows[name], "misplaced_rows": tally.misplaced[name]}
            for name, buckets in sorted(table.buckets.items())
        ],
        "heaviest_buckets": [
            {"bucket": bucket, "rows": rows, "owner": audit.plan.reader.owner(table, bucket)}
            for bucket, rows in tally.heaviest
        ],
    }


def _steps(audit: Audit, repair_command: str) -> Iterator[Step]:
    tallies = {name: tally for name, tally in sorted(audit.tallies.items()) if not tally.problem}
    faulty = {name: tally for name, tally in tallies.items() if tally.misplaced}
    by_sql = [
        step for name, tally in faulty.items() for step in audit.plan.reader.repair_sql(name, tally.faulty_shards)
    ]
    yield from by_sql
    if faulty and not by_sql:
        yield Step(
            "Do not add or remove instances yet: a bucket that moves onto its misplaced rows can delete them. "
            "See what a repair would do, with admin's password in SHARDWATCH_PASSWORD. This changes nothing:",
            [repair_command],
        )
    if any(tally.wrong_bucket_rows for tally in tallies.values()):
        yield Step(
            "Find the code that computes another bucket_id than the registered sharding key gives, such as a router "
            "with another bucket_count. Only the application can write those rows again: `repair` never alters a row."
        )
    if any(tally.differing_copies for tally in tallies.values()):
        yield Step(
            "Keep reads and failovers away from the copies that differ. Either side may hold the only copy of a "
            "write, so compare them before you rebuild one."
        )
