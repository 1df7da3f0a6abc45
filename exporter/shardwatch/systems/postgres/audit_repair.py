"""The SQL that brings misplaced rows home on Citus and postgres_fdw. Live tests run it as it is printed."""

from collections.abc import Sequence
from itertools import groupby

from shardwatch.advice import Command
from shardwatch.systems.audits import Step
from shardwatch.systems.postgres.audit import Shard
from shardwatch.text.quoting import sql_name

# The facts are pieces of SQL, which the server has quoted.
LIST = Command("list misplaced rows", "sql", "SELECT * FROM {shard} WHERE {misplaced};")
SAVE = Command("save misplaced rows", "sql", "CREATE TABLE {copy} AS SELECT * FROM {shard} WHERE {misplaced};")
# A row is deleted only if it was inserted, so a twin stays where it is. Citus refuses this as a single statement.
MOVE_BY_KEY = Command(
    "move misplaced rows that have no twin",
    "sql",
    "CREATE TEMP TABLE moved ON COMMIT DROP AS WITH inserted AS (INSERT INTO {table} ({columns}) OVERRIDING SYSTEM "
    "VALUE SELECT {columns} FROM {shard} WHERE {misplaced} ON CONFLICT DO NOTHING RETURNING {key}) "
    "SELECT * FROM inserted; DELETE FROM {shard} WHERE {misplaced} AND ({key}) IN (SELECT * FROM moved);",
)
# It fails whole if a unique index objects.
MOVE_ALL = Command(
    "move all misplaced rows",
    "sql",
    "WITH moved AS (DELETE FROM {shard} WHERE {misplaced} RETURNING {columns}) "
    "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT * FROM moved;",
)
ON_A_WORKER = Command(
    "change a shard of Citus",
    "sql",
    "BEGIN; SET LOCAL citus.enable_manual_changes_to_shards = on; LOCK TABLE {shard} IN EXCLUSIVE MODE; {move} COMMIT;",
)
# In one transaction, postgres_fdw sees one snapshot of a shard, and fails if a row that it deletes has changed.
ON_THE_COORDINATOR = Command("change foreign partitions", "sql", "BEGIN; {move} COMMIT;")

_TWINS = "A row whose key its owner already has stays where it is, for you to choose."
_BY_HAND = (
    "Move them by hand. A foreign key or a trigger could change other rows, or the shard is not a plain table that "
    "could be inspected. This lists them"
)
_LONGEST_NAME = 63


def for_citus(table: str, on_nodes: Sequence[tuple[str, Shard]]) -> list[Step]:
    steps = []
    ordered = sorted(on_nodes, key=lambda each: (each[0], each[1].read_from.name))
    for node, pairs in groupby(ordered, key=lambda each: each[0]):
        shards = [shard for _, shard in pairs]
        if not all(map(_can_be_moved, shards)):
            steps.append(Step(f"{table}: {_BY_HAND}, on {node}:", [_text(LIST, shard) for shard in shards]))
            continue
        moves = [_text(ON_A_WORKER, shard, move=_move(shard)) for shard in shards]
        what = f"Move the rows of {table}, on {node}, as a superuser. Writes to a shard wait while its line runs."
        steps.append(Step(f"{what} {_TWINS}", moves))
        steps.append(Step("List the twins that are left there:", [_text(LIST, shard) for shard in shards]))
    return steps


def for_fdw(table: str, shards: Sequence[Shard]) -> list[Step]:
    lists = [_text(LIST, shard) for shard in shards]
    if not all(map(_can_be_moved, shards)):
        return [Step(f"{table}: {_BY_HAND}, on the coordinator:", lists)]
    return [
        Step(
            f"Save the misplaced rows of {table}, on the coordinator. postgres_fdw commits on one shard after another, "
            "so a crash in the next step could lose them. Drop the copies once a new audit is clean.",
            [_text(SAVE, shard, copy=_name_of_the_copy(shard)) for shard in shards],
        ),
        Step(f"Move them. {_TWINS}", [ON_THE_COORDINATOR.text(move=_move(shard)) for shard in shards]),
        Step("List the twins that are left:", lists),
    ]


def _can_be_moved(shard: Shard) -> bool:
    return shard.stored.is_table and not shard.stored.has_side_effects


def _move(shard: Shard) -> str:
    # A NULL in the key would be inserted and never matched.
    by_key = shard.key and set(shard.key) == set(shard.stored.primary_key)
    return _text(MOVE_BY_KEY if by_key else MOVE_ALL, shard, key=", ".join(shard.key))


def _name_of_the_copy(shard: Shard) -> str:
    name = f"misplaced_{shard.read_from.name}".encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{sql_name(shard.read_from.schema)}.{sql_name(name)}"


def _text(command: Command, shard: Shard, **more: str) -> str:
    facts = {"table": shard.table, "shard": shard.read_from.relation, "columns": ", ".join(shard.columns)}
    return command.text(**facts, misplaced=shard.is_misplaced, **more)
