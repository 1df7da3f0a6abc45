"""The steps that bring misplaced rows home. The live tests run these very commands."""

from collections.abc import Iterator, Mapping

from shardwatch.audit.ownership import Ownership
from shardwatch.audit.survey import Survey
from shardwatch.audit.tally import Tally
from shardwatch.systems.picodata.catalog import NO_LIMITS
from shardwatch.text.quoting import lua_text, sql_name, sql_text
from shardwatch.text.wording import listing

Step = tuple[str, list[str]]  # what to do, and its commands

_CONSOLE = "in `picodata admin`, after \\lua"


def repair(survey: Survey, tallies: Mapping[str, Tally]) -> list[Step]:
    faulty = {name: tally for name, tally in tallies.items() if tally.misplaced and not tally.problem}
    if not faulty:
        return []
    tiers = [survey.tiers[tier] for tier in sorted({tally.ownership.tier for tally in faulty.values()})]
    steps = [
        ("Take a backup and stop all writes. Do not add or remove instances first: a move can delete these rows.", []),
        (
            f"Refresh the routers: on every instance, {_CONSOLE}:",
            [f"pico.router[{lua_text(tier.tier)}]:_route_map_clear()" for tier in tiers],
        ),
        (
            "Read the misplaced rows and save them. On a large table, take a few buckets at a time:",
            [query for name, tally in faulty.items() for query in _reads(name, tally)],
        ),
        (
            "Write them back, without their first column. A row that is not inserted has a twin with the same key, "
            "and you must choose between them. INSERT ... SELECT does not move a row.",
            [f"INSERT INTO {sql_name(name)} VALUES (...) ON CONFLICT DO NOTHING" for name in faulty],
        ),
    ]
    steps += (_drop(tier, survey, tallies) for tier in tiers)
    steps.append(("Audit again. Updates and deletes that missed these rows in the meantime are lost.", []))
    # The console runs nothing, not even Lua, until it sees a semicolon.
    return [(text, [f"{command};" for command in commands]) for text, commands in steps]


def _reads(table: str, tally: Tally) -> Iterator[str]:
    members: dict[str, list[str]] = {}
    for uuid, replicaset in tally.ownership.homes.items():
        members.setdefault(replicaset, []).append(sql_text(uuid))
    for (_, _, owner), (first, last) in sorted(tally.astray.items()):
        yield (
            f"SELECT * FROM (SELECT pico_instance_uuid() stored_on_instance, * FROM {sql_name(table)} "
            f"WHERE bucket_id BETWEEN {first} AND {last}) "
            f"WHERE stored_on_instance NOT IN ({', '.join(members[owner])}){NO_LIMITS}"
        )


def _drop(tier: Ownership, survey: Survey, tallies: Mapping[str, Tally]) -> Step:
    own = {name: tally for name, tally in tallies.items() if tally.ownership.tier == tier.tier}
    masters = sorted({tier.masters[holder] for tally in own.values() for holder in tally.misplaced})
    text = f"Drop the old copies: on {', '.join(masters)}, {_CONSOLE}. Do not use SQL DELETE, which can take both."
    if unchecked := [*survey.left_out[tier.tier], *(name for name, tally in own.items() if tally.problem)]:
        text = (
            f"STOP: this step deletes the misplaced rows of EVERY table in tier {tier.tier}, and this audit did not "
            f"count {listing(unchecked)}. Audit every table, and write its rows back, first. Then: {text}"
        )
    command = (
        f"for b = 1, {tier.bucket_count} do if not box.space._bucket:get(b) then "
        "require('vshard').storage.bucket_delete_garbage(b, {force = true}) end end"
    )
    return text, [command]
