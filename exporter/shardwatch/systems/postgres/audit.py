"""What the audits of Citus and postgres_fdw share. A table is a list of shards, and a page is a range of blocks."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import msgspec

from shardwatch.addresses import Endpoint, parse_endpoint
from shardwatch.model import Purpose, Replicaset, Tier
from shardwatch.systems.audits import Aspect, AuditedTable, CannotJudge, Page, PageCount, TableState, Uncountable
from shardwatch.text.quoting import sql_name
from shardwatch.transports import BadReply, Network, ServerError, Sql
from shardwatch.transports.allow_list import nothing

T = TypeVar("T")

_PAGE_ROWS = 250_000  # a query keeps no other waiting, so the size only bounds its snapshot and its locks
_BLOCKS_A_SHARD = 2**32  # the most that PostgreSQL allows. Block b of shard s is position s * 2**32 + b.
_RELATIONS_A_QUERY = 2000
_KEYS_A_QUERY = 5000
_NO_RIGHT, _NO_USER_MAPPING, _MAPPING_LACKS_PASSWORD = "42501", "42704", "2F003"

# The columns that an INSERT can be given, for the table `c`.
COLUMNS = """(SELECT json_agg(json_build_array(quote_ident(attname), format_type(atttypid, atttypmod)) ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')"""
# Before 14, a range of ctid is found by reading the whole table.
_STORED = """
SELECT c.relkind = 'r' AS is_table, pg_relation_filenode(c.oid)::bigint AS file,
    pg_relation_size(c.oid) / current_setting('block_size')::int AS blocks,
    coalesce(m.amname = 'heap', false) AND current_setting('server_version_num')::int >= 140000 AS can_be_paged,
    greatest(c.reltuples, 0) AS estimated_rows, row_security_active(c.oid) AS hides_rows,
    pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid)
        + pg_stat_get_tuples_deleted(c.oid) AS writes,
    EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid) OR EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgtype & 12 <> 0) AS has_side_effects,
    ARRAY(SELECT quote_ident(attname) FROM pg_constraint k
        JOIN pg_attribute ON attrelid = c.oid AND attnum = ANY(conkey)
        WHERE k.conrelid = c.oid AND k.contype = 'p' ORDER BY attnum) AS primary_key,
    n.nspname AS schema, c.relname AS name
FROM json_to_recordset({names}) wanted(schema name, name name) JOIN pg_namespace n ON n.nspname = wanted.schema
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name LEFT JOIN pg_am m ON m.oid = c.relam"""


class Server(NamedTuple):
    at: Endpoint
    database: str = ""  # if it is not the one in the address

    async def rows(self, network: Network, query: str, shape: type[T]) -> list[T]:
        """As JSON, which gives every cell its type."""
        text = f"SELECT to_json(q.*) AS json FROM ({query}) q"
        reply = await network.ask(self.at, Sql("audit", text, keep=nothing, slow=True, database=self.database))
        try:
            return [msgspec.json.decode(row.get("json") or "", type=shape) for row in reply]
        except ValueError:
            raise BadReply("the rows are not those that PostgreSQL sends") from None

    async def row(self, network: Network, query: str, shape: type[T]) -> T:
        rows = await self.rows(network, query, shape)
        if len(rows) != 1:
            raise BadReply("the reply is not the single row that PostgreSQL sends")
        return rows[0]


class Location(NamedTuple):
    """A table on one server."""

    server: Server
    schema: str
    name: str

    @property
    def relation(self) -> str:
        return f"{sql_name(self.schema)}.{sql_name(self.name)}"


class Stored(msgspec.Struct, frozen=True):
    """What its own server says of a shard. The defaults are for one that could not be asked."""

    schema: str = ""
    name: str = ""
    is_table: bool = False  # and not a view or a partitioned table, whose rows can share a ctid
    file: int | None = None  # TRUNCATE and VACUUM FULL change it
    blocks: int | None = None
    can_be_paged: bool = False
    estimated_rows: float = 0
    hides_rows: bool = False
    writes: int = 0
    has_side_effects: bool = False  # a foreign key points at it, or an INSERT or DELETE fires a trigger
    primary_key: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shard:
    table: str  # that the application writes to, as SQL names it
    replicaset: str
    read_from: Location
    stored_at: Location | None  # None if that server cannot be asked
    sharding_key: Sequence[str]  # quoted names
    is_misplaced: str  # an SQL condition on a row
    columns: Mapping[str, str]  # their types, by their quoted names
    stored: Stored = field(default_factory=Stored)

    @property
    def key(self) -> dict[str, str]:
        """The columns that tell one row of the table from all others, with their types. It may have none."""
        names = list(dict.fromkeys([*self.stored.primary_key, *self.sharding_key]))
        usable = self.stored.primary_key and all(name in self.columns for name in names)
        return {name: self.columns[name] for name in names} if usable else {}

    def rows_of(self, page: Page) -> str:
        """An SQL condition."""
        if not self.stored.can_be_paged:
            return "true"
        return f"ctid >= '({page.first % _BLOCKS_A_SHARD},0)' AND ctid < '({page.last % _BLOCKS_A_SHARD + 1},0)'"


class _Count(msgspec.Struct):
    rows: int
    misplaced: int = 0


class MisplacedKey(msgspec.Struct):
    hash: int | None
    key: msgspec.Raw  # a JSON object


class _Snapshot(msgspec.Struct):
    snapshot: str


def literal(text: str) -> str:
    """The same whatever standard_conforming_strings says."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def primary_of(replicaset: Replicaset) -> Endpoint | None:
    return parse_endpoint(replicaset.routed_to.address) if replicaset.routed_to else None


def required_primary(replicaset: Replicaset) -> Endpoint:
    if not (at := primary_of(replicaset)):
        raise CannotJudge(f"The primary of {replicaset.name} is not known. `shardwatch check` says more.")
    return at


def coordinator_of(tier: Tier) -> Server:
    for replicaset in tier.replicasets:
        if replicaset.purpose is Purpose.COORDINATOR:
            return Server(required_primary(replicaset))
    raise CannotJudge("The coordinator is not known. Give its address.")


def shard_number(page: Page) -> int:
    return page.first // _BLOCKS_A_SHARD


async def inspected(network: Network, tables: Mapping[str, Sequence[Shard]]) -> tuple[dict[str, list[Shard]], str]:
    """The shards with what their servers say of them, and a text that changes with any write on those servers."""
    by_server: defaultdict[Server, list[Location]] = defaultdict(list)
    for location in (shard.stored_at for shards in tables.values() for shard in shards):
        if location:
            by_server[location.server].append(location)
    replies = await asyncio.gather(*(_inspect(network, server, wanted) for server, wanted in by_server.items()))
    found = {location: stored for _, by_location in replies for location, stored in by_location.items()}
    known = {
        name: [replace(shard, stored=found[shard.stored_at]) if shard.stored_at in found else shard for shard in shards]
        for name, shards in tables.items()
    }
    all_seen = all(shard.stored.is_table for shards in known.values() for shard in shards)
    return known, " ".join(snapshot for snapshot, _ in replies) if all_seen else ""


async def _inspect(network: Network, server: Server, wanted: Sequence[Location]) -> tuple[str, dict[Location, Stored]]:
    now = await server.row(network, "SELECT txid_current_snapshot()::text AS snapshot", _Snapshot)
    found = {}
    for first in range(0, len(wanted), _RELATIONS_A_QUERY):
        names = [{"schema": each.schema, "name": each.name} for each in wanted[first : first + _RELATIONS_A_QUERY]]
        for stored in await server.rows(network, _STORED.format(names=literal(json.dumps(names))), Stored):
            found[Location(server, stored.schema, stored.name)] = stored
    return now.snapshot, found


def audited(name: str, tier: str, shards: Sequence[Shard]) -> AuditedTable:
    extents = []
    for number, shard in enumerate(shards):
        if positions := shard.stored.blocks if shard.stored.can_be_paged else 1:
            extents.append((number * _BLOCKS_A_SHARD, number * _BLOCKS_A_SHARD + positions - 1))
    hidden = any(shard.stored.hides_rows and shard.stored_at == shard.read_from for shard in shards)
    return AuditedTable(
        name,
        tier,
        "table",
        version=str([shard.stored.file for shard in shards]),
        extents=extents,
        buckets=Counter(shard.replicaset for shard in shards),
        page_rows=_PAGE_ROWS,
        state=TableState(mark=str([sum(s.stored.blocks or 0 for s in shards), sum(s.stored.writes for s in shards)])),
        expected_rows=sum(shard.stored.estimated_rows for shard in shards),
        problem="Row security hides some of its rows. Run it as a role with BYPASSRLS." if hidden else "",
    )


def raise_if_denied(error: ServerError) -> None:
    if error.code == _NO_RIGHT:
        raise Uncountable("The user may not read it. Run it as a role that has pg_read_all_data.")
    if error.code in (_NO_USER_MAPPING, _MAPPING_LACKS_PASSWORD) and (
        "mapping" in str(error) or "password" in str(error)
    ):
        raise Uncountable("The user needs a user mapping, with a password, for each of its foreign servers.")


async def count_present(
    network: Network, table: Location, key: Mapping[str, str], keys: Sequence[msgspec.Raw], condition: str = "true"
) -> int:
    """How many rows of the table have one of these keys, each a JSON object. `key` has its columns' types."""
    first_column, definitions = next(iter(key)), ", ".join(f"{name} {kind}" for name, kind in key.items())
    present = 0
    for start in range(0, len(keys), _KEYS_A_QUERY):
        wanted = literal(msgspec.json.encode(keys[start : start + _KEYS_A_QUERY]).decode())
        # The condition on the first column is one that postgres_fdw sends to the shards.
        query = (
            f"WITH wanted AS (SELECT * FROM json_to_recordset({wanted}) w({definitions})) "
            f"SELECT count(*) AS rows FROM {table.relation} t JOIN wanted USING ({', '.join(key)}) "
            f"WHERE t.{first_column} = ANY(ARRAY(SELECT {first_column} FROM wanted)) AND {condition}"
        )
        present += (await table.server.row(network, query, _Count)).rows
    return present


async def misplaced_keys(network: Network, shard: Shard, page: Page, hashed: str = "NULL") -> list[MisplacedKey]:
    query = (
        f"SELECT {hashed} AS hash, (SELECT to_json(k.*) FROM (SELECT {', '.join(shard.key)}) k) AS key "
        f"FROM {shard.read_from.relation} WHERE {shard.rows_of(page)} AND {shard.is_misplaced}"
    )
    return await shard.read_from.server.rows(network, query, MisplacedKey)


async def count_page(
    network: Network, shard: Shard, page: Page, count_twins: Callable[[], Awaitable[int]]
) -> PageCount:
    query = (
        f"SELECT count(*) AS rows, count(*) FILTER (WHERE {shard.is_misplaced}) AS misplaced "
        f"FROM {shard.read_from.relation} WHERE {shard.rows_of(page)}"
    )
    try:
        count = await shard.read_from.server.row(network, query, _Count)
    except ServerError as error:
        raise_if_denied(error)
        raise
    result = PageCount(page.table, page.first, page.last, {shard.replicaset: count.rows})
    if count.misplaced:
        result.misplaced, result.faulty_shards = {shard.replicaset: count.misplaced}, [shard_number(page)]
    if count.misplaced and not shard.key:
        result.unchecked[Aspect.TWINS] = "no primary key was found"
    elif count.misplaced:
        try:
            result.twins = await count_twins()
        except (ServerError, BadReply) as error:
            result.unchecked[Aspect.TWINS] = f"the query for them failed ({error})"
    return result
