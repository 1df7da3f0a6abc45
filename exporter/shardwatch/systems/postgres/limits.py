"""What a primary is running out of, and whether it refuses writes."""

from collections.abc import Iterator

from shardwatch.model.instance import WriteRefusal
from shardwatch.model.limits import IdSpace, LastPartition, Limits, Sequence
from shardwatch.settings import TableFilter
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, identifiers, integer, number, table_name, text
from shardwatch.systems.postgres.probe import Probe
from shardwatch.transports import Row

_ID_SPACE = 2**31 - 1
_FIRST_WITH_WIDE_MARGIN = 140000
# By pg_settings.source. A default of our own role or connection says nothing of the application's sessions.
_READ_ONLY_SOURCES = {
    "ALTER SYSTEM": ("read_only_setting", "by ALTER SYSTEM"),
    "configuration file": ("read_only_config", "in its configuration file"),
    "command line": ("read_only_config", "on its command line"),
    "global": ("read_only_config", "for all roles, by ALTER ROLE ALL"),
}


def read_limits(primary: Probe, tables: TableFilter, *, with_partitions: bool) -> Limits:
    sequences = primary.slow_replies.get(queries.SEQUENCES.key)
    partitions = primary.slow_replies.get(queries.PARTITION_ENDS.key) if with_partitions else []
    return Limits(
        ids=tuple(_id_spaces(primary.slow_row(queries.IDS), primary.version)) or None,
        sequences=None if sequences is None else tuple(_sequences(sequences)),
        unreadable_sequences=integer(primary.slow_row(queries.SEQUENCES), "unreadable") or 0,
        partitions=None if partitions is None else tuple(_partitions(partitions, tables)),
    )


def write_refusal(primary: Probe, limits: Limits) -> WriteRefusal | None:
    load, facts = primary.row(queries.LOAD), primary.facts
    of_database = flag(load, "database_read_only")
    if of_database:
        return WriteRefusal("read_only_database", "default_transaction_read_only is on, set by ALTER DATABASE")
    if of_database is None and facts.read_only_source in _READ_ONLY_SOURCES:
        reason, where = _READ_ONLY_SOURCES[facts.read_only_source]
        return WriteRefusal(reason, f"default_transaction_read_only is on, set {where}")
    for ids in limits.ids or ():
        if ids.kind == "transaction" and ids.left <= 0:
            return WriteRefusal("transaction_ids", f"its transaction ids have run out in database {ids.database}")
    return None


def keeps_a_stale_default(server: Probe) -> bool:
    """Whether our session still has a read-only default that new sessions may no longer get, and that hides others."""
    source = server.facts.read_only_source
    return source == "global" or (source == "database" and not flag(server.row(queries.LOAD), "database_read_only"))


def _id_spaces(row: Row, version: int) -> Iterator[IdSpace]:
    """The server stops assigning ids a margin short of the end."""
    wide_margin = version >= _FIRST_WITH_WIDE_MARGIN
    if (age := number(row, "xid_age")) is not None:
        holds_back = (number(row, "holder_age") or 0) > age / 2
        held_by = f"the {text(row, 'holder_kind')} {text(row, 'holder')}" if holds_back else ""
        left = _ID_SPACE - (3_000_000 if wide_margin else 1_000_000) - age
        yield IdSpace("transaction", text(row, "xid_database"), age, max(left, 0), held_by)
    if (age := number(row, "multixact_age")) is not None:
        left = _ID_SPACE - (3_000_000 if wide_margin else 100) - age
        yield IdSpace("multixact", text(row, "multixact_database"), age, max(left, 0))


def _sequences(rows: list[Row]) -> Iterator[Sequence]:
    for row in rows:
        ratio, left = number(row, "used_ratio"), number(row, "values_left")
        if ratio is not None and left is not None:
            yield Sequence(_name(row), min(ratio, 1.0), max(left, 0))


def _partitions(rows: list[Row], tables: TableFilter) -> Iterator[LastPartition]:
    """A table whose last partition has no end gives no number."""
    for row in rows:
        if (left := number(row, "seconds_left")) is not None and tables.admits(_name(row)):
            width, lapsed_seconds = number(row, "width") or 0.0, number(row, "lapsed_seconds") or 0.0
            yield LastPartition(_name(row), max(left, 0), width, lapsed_seconds)


def _name(row: Row) -> str:
    return table_name(*identifiers(text(row, "name")))
