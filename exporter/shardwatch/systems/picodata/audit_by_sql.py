"""Counts one page of a Picodata table through SQL, which takes no more than READ on it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.systems.audits import Aspect, AuditedTable, CannotJudge, Page, PageCount, Step, Uncountable
from shardwatch.systems.picodata.catalog import is_denial
from shardwatch.systems.picodata.replies import from_json, from_rows, only_cell
from shardwatch.systems.picodata.requests import NO_LIMITS
from shardwatch.systems.tarantool.ownership import Ownership
from shardwatch.text.quoting import sql_name
from shardwatch.transports import BadReply, Network, Row, ServerError, Sql
from shardwatch.transports.allow_list import nothing

R = TypeVar("R", bound=msgspec.Struct)

# The server stops a page that turns out far heavier than it was meant to be, and we cut it smaller.
_OPCODES_A_ROW = 16
_MOST_TIMES_HEAVIER = 12
_LEAST_OPCODE_LIMIT = 1_000_000


async def select(network: Network, at: Endpoint, table: str, shape: type[R], where: str = "") -> list[R]:
    text = f"SELECT {', '.join(shape.__struct_fields__)} FROM {table}{where and ' WHERE '}{where}{NO_LIMITS}"
    return from_rows(await network.ask(at, Sql(table, text, keep=nothing, slow=True)), shape)


class _TableRow(msgspec.Struct):
    id: int
    name: str


class _IndexRow(msgspec.Struct):
    table_id: int
    id: int
    parts: str


@dataclass(frozen=True)
class RoutedTier:
    ownership: Ownership
    routers: Sequence[Endpoint]  # whose map is current
    replicaset_of: Mapping[str, str]  # by the uuid of an instance
    has_read_preference: bool  # from 26.1, a setting can send reads to replicas

    def options(self, opcode_limit: int) -> str:
        preference = ", read_preference = leader" if self.has_read_preference else ""
        return f"OPTION (sql_vdbe_opcode_max = {opcode_limit}, sql_motion_row_max = 0{preference})"


class SqlReader:
    def __init__(self, tier_of: Mapping[str, RoutedTier], user: str, why_no_lua: str) -> None:
        self._tier_of = tier_of  # by table
        self._user = user
        self._primary_keys: Mapping[str, Sequence[str]] | None = None
        self._why_no_lua = why_no_lua

    def owner(self, table: AuditedTable, bucket: int) -> str:
        return self._tier_of[table.name].ownership.owner(bucket)

    def repair_sql(self, table: str, faulty_shards: Collection[int]) -> list[Step]:
        return []

    async def count(self, network: Network, page: Page, turn: int) -> PageCount:
        tier = self._tier_of[page.table]
        at = tier.routers[turn % len(tier.routers)]
        try:
            reply = await network.ask(at, _count_rows(page, tier))
        except ServerError as error:
            self._raise_if_hopeless(page.table, error)
            raise
        result = tier.ownership.judge(page, (_stored(row, page, tier) for row in reply))
        if len(tier.replicaset_of) > len(tier.ownership.buckets):
            result.unchecked[Aspect.COPIES] = self._why_no_lua
        if result.misplaced:
            try:
                result.twins = await self._count_twins(network, at, page)
            except (ServerError, BadReply) as error:
                result.unchecked[Aspect.TWINS] = f"the query for them failed ({error})"
        return result

    def _raise_if_hopeless(self, table: str, error: ServerError) -> None:
        if '"' in table and (is_denial(error) or "table with name" in str(error)):
            raise Uncountable(
                "Picodata's SQL cannot read a table with a double quote in its name. Run it with --user admin."
            )
        if is_denial(error):
            grant = f"GRANT READ ON TABLE {sql_name(table)} TO {sql_name(self._user)};"
            raise Uncountable(f"The user may not read it. As admin: {grant}")

    async def _count_twins(self, network: Network, at: Endpoint, page: Page) -> int:
        if self._primary_keys is None:
            self._primary_keys = await _primary_keys(network, at)
        if not (key := self._primary_keys.get(page.table)):
            raise BadReply("_pico_index does not show its primary key")
        cell = only_cell(await network.ask(at, _count_twins(page, key, self._tier_of[page.table])))
        return from_json(cell, int)


async def _primary_keys(network: Network, at: Endpoint) -> dict[str, list[str]]:
    names = {row.id: row.name for row in await select(network, at, "_pico_table", _TableRow)}
    return {
        names[index.table_id]: [str(part[0]) for part in from_json(index.parts, list[list[Any]]) if part]
        for index in await select(network, at, "_pico_index", _IndexRow)
        if index.id == 0 and index.table_id in names
    }


def _in_page(page: Page) -> str:
    # `bucket_id = N` may be sent to the owner alone.
    return f"{sql_name(page.table)} WHERE bucket_id BETWEEN {page.first} AND {page.last}"


def _count_rows(page: Page, tier: RoutedTier) -> Sql:
    # One bucket cannot be cut smaller, so it gets no limit, however heavy it is.
    limit = max(page.rows * _OPCODES_A_ROW * _MOST_TIMES_HEAVIER, _LEAST_OPCODE_LIMIT) if page.width > 1 else 0
    # The function is refused in GROUP BY, hence the subquery.
    text = (
        f"SELECT u, bucket_id, count(*) FROM (SELECT pico_instance_uuid() u, bucket_id FROM {_in_page(page)}) "
        f"GROUP BY u, bucket_id {tier.options(limit)}"
    )
    return Sql("audit_page", text, keep=nothing, slow=True)


def _count_twins(page: Page, key: Sequence[str], tier: RoutedTier) -> Sql:
    # Grouped by the sharding key itself, each storage would count alone. CASE hides the key from the planner.
    hidden = ", ".join(f"CASE WHEN true THEN {sql_name(column)} END k{place}" for place, column in enumerate(key))
    columns = ", ".join(f"k{place}" for place in range(len(key)))
    text = (
        f"SELECT count(*) FROM (SELECT count(*) copies FROM (SELECT {hidden} FROM {_in_page(page)}) "
        f"GROUP BY {columns}) WHERE copies > 1 {tier.options(0)}"
    )
    return Sql("audit_twins", text, keep=nothing, slow=True)


def _stored(row: Row, page: Page, tier: RoutedTier) -> tuple[str, int, int]:
    try:
        instance, bucket_cell, count_cell = row.values()
        bucket, count = int(bucket_cell or ""), int(count_cell or "")
    except ValueError:
        raise BadReply("the rows are not those that Picodata sends") from None
    if not page.first <= bucket <= page.last or count < 0:
        raise BadReply("the reply is not for the buckets that were asked for")
    if not instance or instance not in tier.replicaset_of:
        raise CannotJudge("An instance joined during the count. Run it again once the cluster has settled.")
    return tier.replicaset_of[instance], bucket, count
