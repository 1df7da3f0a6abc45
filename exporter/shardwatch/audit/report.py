"""The result of an audit, as JSON and as text."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from shardwatch.audit.repair import repair
from shardwatch.audit.survey import AuditedTable, Survey
from shardwatch.audit.tally import Tally
from shardwatch.outputs.report import Json
from shardwatch.outputs.terminal import paint, printable

_HEAVIEST_SHOWN = 3
_COLOURS = {"ok": "ok", "misplaced": "critical", "incomplete": "warning"}


def report(name: str, survey: Survey, tallies: Mapping[str, Tally]) -> Json:
    tables = [_table(table, tallies[table.name]) for table in survey.tables if not tallies[table.name].problem]
    uncounted = [{"table": table, "why": tally.problem} for table, tally in tallies.items() if tally.problem]
    misplaced = sum(table["misplaced_rows"] for table in tables)
    return {
        "name": name,
        "verdict": "misplaced" if misplaced else "incomplete" if uncounted else "ok",
        "rows": sum(table["rows"] for table in tables),
        "misplaced_rows": misplaced,
        "tables": tables,
        "not_counted": uncounted,
        "repair": [{"step": step, "commands": commands} for step, commands in repair(survey, tallies)],
    }


def _table(table: AuditedTable, tally: Tally) -> Json:
    ownership = tally.ownership
    return {
        "table": table.name,
        "tier": table.tier,
        "engine": table.engine,
        "rows": tally.rows.total(),
        "misplaced_rows": tally.misplaced.total(),
        "replicasets": [
            {"name": name, "buckets": buckets, "rows": tally.rows[name], "misplaced_rows": tally.misplaced[name]}
            for name, buckets in sorted(ownership.buckets.items())
        ],
        "heaviest_buckets": [
            {"bucket": bucket, "rows": rows, "owner": ownership.span_of(bucket)[2]} for bucket, rows in tally.heaviest
        ],
    }


def lines(result: Json, width: int) -> Iterator[str]:
    def wrap(text: str, first: str = "") -> str:
        wrapper = textwrap.TextWrapper(min(width, 110), first, " " * len(first), break_long_words=False)
        return wrapper.fill(printable(text))

    verdict = result["verdict"]
    yield f"{paint(verdict.upper(), _COLOURS[verdict])} {printable(result['name'])}: {_summary(result)}"
    if result["misplaced_rows"]:
        yield wrap("Scans see them, but SELECT, UPDATE and DELETE by key do not, and their keys can be inserted again.")
    for table in result["tables"]:
        yield ""
        yield from map(printable, _table_lines(table))
    if result["not_counted"]:
        yield "\nNot counted"
        yield from (printable(f"  {each['table']}: {each['why']}") for each in result["not_counted"])
    if result["repair"]:
        yield "\nRepair"
    for number, step in enumerate(result["repair"], 1):
        yield wrap(step["step"], f"  {number}. ")
        yield from (f"       {printable(command)}" for command in step["commands"])  # unwrapped, to be pasted


def _summary(result: Json) -> str:
    if not result["tables"] and not result["not_counted"]:
        return "there is no sharded table to count."
    counted, uncounted = len(result["tables"]), len(result["not_counted"])
    skipped = f"{_many(uncounted, 'table')} could not be counted."
    if not counted:
        return skipped
    rows = f"{_many(result['rows'], 'row')} in {_many(counted, 'table')}"
    found = (
        f"{result['misplaced_rows']:,} of {rows} misplaced." if result["misplaced_rows"] else f"{rows}, none misplaced."
    )
    return f"{found} {skipped}" if uncounted else found


def _table_lines(table: Json) -> Iterator[str]:
    yield f"{table['table']} ({table['engine']}, tier {table['tier']}): {_many(table['rows'], 'row')}"
    if not table["rows"]:
        return
    rows: list[Sequence[str]] = [("replicaset", "buckets", "rows", "misplaced")]
    rows += (
        (each["name"], *(f"{each[key]:,}" for key in ("buckets", "rows", "misplaced_rows")))
        for each in table["replicasets"]
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    heaviest = (
        f"{each['bucket']} ({_many(each['rows'], 'row')})" for each in table["heaviest_buckets"][:_HEAVIEST_SHOWN]
    )
    mean = table["rows"] / sum(each["buckets"] for each in table["replicasets"])
    yield f"  Heaviest buckets: {', '.join(heaviest)}. The mean is {mean:,.1f}."


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
