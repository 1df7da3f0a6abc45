"""The result of an audit, for a terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shardwatch.outputs.report import Json
from shardwatch.outputs.terminal import paint, printable
from shardwatch.systems.audits import Aspect
from shardwatch.text.wording import listing

_WIDEST = 110
_HEAVIEST_SHOWN = 3
_COMMANDS_SHOWN = 20
_COLOURS = {"ok": "ok", "misplaced": "critical", "inconsistent": "critical", "incomplete": "warning"}
_ASPECTS = {
    "misplaced_rows": "misplaced rows",
    Aspect.BUCKET_ID: "wrong bucket ids",
    Aspect.TWINS: "keys that exist twice",
    Aspect.COPIES: "copies that differ",
}


def many(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def wrap(text: str, width: int, first: str = "") -> str:
    indent = " " * len(first)
    wrapper = textwrap.TextWrapper(min(width, _WIDEST), first, indent, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(printable(text))


def headline(result: Json) -> str:
    verdict = result["verdict"]
    return f"{paint(verdict.upper(), _COLOURS[verdict])} {printable(result['name'])}: {_summary(result)}"


def lines(result: Json, width: int) -> Iterator[str]:
    yield headline(result)
    if result["misplaced_rows"]:
        yield wrap("Scans see them, but lookups by key do not, and their keys can be inserted again.", width)
    for table in result["tables"]:
        yield ""
        yield from map(printable, _table_lines(table))
    for table in result["reference_tables"]:
        if table[Aspect.COPIES]:
            yield ""
            yield printable(f"{table['table']} (reference table): {_differing(table)}")
    yield ""
    yield from (wrap(line, width) for line in _coverage(result))
    if result["not_counted"]:
        yield "Not counted"
        yield from (printable(f"  {each['table']}: {each['why']}") for each in result["not_counted"])
    yield from _repair_lines(result["repair"], width)


def _summary(result: Json) -> str:
    counted, uncounted = len(result["tables"]), len(result["not_counted"])
    sentences = []
    if counted:
        rows = f"{'' if result['exact'] else 'about '}{many(result['rows'], 'row')} in {many(counted, 'table')}"
        misplaced = result["misplaced_rows"]
        sentences.append(f"{misplaced:,} of {rows} misplaced." if misplaced else f"{rows}, none misplaced.")
    elif not uncounted:
        sentences.append("no sharded table was counted.")
    if wrong := result[Aspect.BUCKET_ID]:
        sentences.append(f"{many(wrong, 'row has', 'rows have')} the wrong bucket_id.")
    if differing := result[Aspect.COPIES]:
        sentences.append(f"{many(differing, 'copy of a table differs', 'copies of tables differ')}.")
    if uncounted:
        sentences.append(f"{many(uncounted, 'table')} could not be counted.")
    return " ".join(sentences)


def _table_lines(table: Json) -> Iterator[str]:
    yield f"{table['table']} ({table['engine']}, tier {table['tier']}): {many(table['rows'], 'row')}"
    if table["rows"]:
        yield from _by_replicaset(table["replicasets"])
    if heaviest := table["heaviest_buckets"][:_HEAVIEST_SHOWN]:
        shown = ", ".join(f"{each['bucket']} ({many(each['rows'], 'row')})" for each in heaviest)
        mean = table["rows"] / sum(each["buckets"] for each in table["replicasets"])
        yield f"  Heaviest buckets: {shown}. The mean is {mean:,.1f}."
    if wrong := table[Aspect.BUCKET_ID]:
        yield f"  {many(wrong, 'row has', 'rows have')} a bucket_id that the sharding key does not give."
    if twins := table[Aspect.TWINS]:
        yield f"  {many(twins, 'key exists', 'keys exist')} twice."
    if table[Aspect.COPIES]:
        yield f"  {_differing(table)}"
    if table["changed"]:
        yield f"  {table['changed']} The count is of no single moment."


def _differing(table: Json) -> str:
    return f"Its rows on {listing(table[Aspect.COPIES])} differ from those of the other copies."


def _by_replicaset(replicasets: Sequence[Json]) -> Iterator[str]:
    rows = [["replicaset", "buckets", "rows", "misplaced"]]
    rows += (
        [each["name"], *(f"{each[key]:,}" for key in ("buckets", "rows", "misplaced_rows"))] for each in replicasets
    )
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "  " + "  ".join([name.ljust(name_width), *map(str.rjust, figures, widths)])


def _coverage(result: Json) -> Iterator[str]:
    if result["checked"]:
        yield f"Looked for {listing(_ASPECTS[aspect] for aspect in result['checked'])}."
    tables_by_reason: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for table in [*result["tables"], *result["reference_tables"]]:
        for aspect, why in table["not_checked"].items():
            tables_by_reason[aspect, why].append(table["table"])
    for (aspect, why), tables in tables_by_reason.items():
        yield f"Could not rule out {_ASPECTS[aspect]} in {listing(tables)}: {why}."
    if result["tables"] and not result["cluster_was_quiet"]:
        yield "Rows may have been written since the audit began. Those in a part already counted were not looked at."


def _repair_lines(steps: Sequence[Json], width: int) -> Iterator[str]:
    if steps:
        yield "\nRepair"
    for number, step in enumerate(steps, 1):
        yield wrap(step["step"], width, f"  {number}. ")
        commands = step["commands"]
        yield from (f"       {printable(command)}" for command in commands[:_COMMANDS_SHOWN])  # unwrapped, to be pasted
        if len(commands) > _COMMANDS_SHOWN:
            yield f"     --format json has {len(commands) - _COMMANDS_SHOWN:,} more."
