"""The result of a repair. The rows that it lists are streamed, as there may be millions."""

import json
from collections.abc import Iterable, Iterator

import msgspec

from shardwatch.jobs.audit import text as audit_text
from shardwatch.jobs.audit.text import many, wrap
from shardwatch.jobs.repair.ledger import Ledger, Listed
from shardwatch.outputs.report import Json
from shardwatch.outputs.terminal import printable
from shardwatch.systems.tarantool.finding_rows import Outcome

_DIFFERING = (Outcome.DIFFERS, Outcome.DELETED, Outcome.OWNER_KEPT, Outcome.REPLACED)


def report(ledger: Ledger, audit: Json, *, applied: bool) -> Json:
    met = ledger.settled + ledger.left
    identical, differing = met[Outcome.IDENTICAL], sum(met[outcome] for outcome in _DIFFERING)
    return {
        "name": audit["name"],
        "applied": applied,
        "moved_rows": ledger.moved.total() if applied else 0,
        "movable_rows": 0 if applied else ledger.moved.total(),
        "twins": identical + differing,
        "identical_twins": identical,
        "undecided_twins": ledger.left[Outcome.DIFFERS] + ledger.left[Outcome.DELETED],
        "blocked_rows": ledger.left[Outcome.BLOCKED],
        "remaining_rows": audit["misplaced_rows"],
        "other_rows": max(audit["misplaced_rows"] - (ledger.left if applied else met).total(), 0),
        "longest_step_seconds": round(ledger.longest_step, 4),
        "moves": [
            {"table": table, "from": holder, "to": owner, "rows": rows}
            for (table, holder, owner), rows in sorted(ledger.moved.items())
        ],
        "audit": audit,
    }


def json_lines(result: Json, listed: Iterable[Listed]) -> Iterator[str]:
    yield json.dumps(result, indent=2).removesuffix("\n}") + ',\n  "conflicts": ['
    separator = " "
    for row in listed:
        yield f"   {separator}{json.dumps(msgspec.to_builtins(row))}"
        separator = ","
    yield "  ]\n}"


def text_lines(result: Json, listed: Iterable[Listed], apply_command: str, width: int) -> Iterator[str]:
    for row in listed:
        yield printable(f"{row.table} {row.key} on {row.stored_on}: {row.why}.")
        if row.kind != "identical_twin":
            yield printable(f"  misplaced, on {row.stored_on}: {row.misplaced_copy}")
        if row.kind != "identical_twin" and row.owners_copy:
            yield printable(f"  in place, on {row.owner}: {row.owners_copy}")
    verb = "Moved" if result["applied"] else "Would move"
    for move in result["moves"]:
        yield printable(f"{verb} {many(move['rows'], 'row')} of {move['table']} from {move['from']} to {move['to']}.")
    yield from (wrap(sentence, width) for sentence in _sentences(result))
    yield audit_text.headline(result["audit"])
    yield from (printable(f"  {each['table']}: {each['why']}") for each in result["audit"]["not_counted"])
    if not result["applied"] and result["remaining_rows"]:
        yield "This was a dry run, and changed nothing. To move the rows:"
        yield f"  {printable(apply_command)}"


def _sentences(result: Json) -> Iterator[str]:
    verb = "Dropped" if result["applied"] else "Would drop"
    identical, undecided, blocked = result["identical_twins"], result["undecided_twins"], result["blocked_rows"]
    if identical:
        yield f"{verb} {many(identical, 'misplaced copy', 'misplaced copies')} of rows that their owner already has."
    if chosen := result["twins"] - identical - undecided:
        yield f"{verb} one copy of {many(chosen, 'twin')}, as --twins says."
    if undecided:
        yield (
            f"{many(undecided, 'twin differs', 'twins differ')} from the owner's copy. Either may be the newer write. "
            "Choose with --twins keep-owner or --twins keep-misplaced: the journal keeps the other copy."
        )
    if blocked:
        yield f"{many(blocked, 'row')} cannot go to the owner. Change or delete what is in the way, and run it again."
    if unexplained := result["other_rows"]:
        yield (
            f"{many(unexplained, 'other row is', 'other rows are')} misplaced: written during this run, or with a "
            "bucket_id that is no bucket of the cluster."
        )
    if result["audit"]["verdict"] == "inconsistent":
        yield "The audit found faults that a repair cannot mend. `shardwatch audit` shows them."
