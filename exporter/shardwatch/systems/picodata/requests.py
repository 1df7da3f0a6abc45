"""Everything that is asked of Picodata, and what of each reply a recording may hold."""

import functools
import json
from dataclasses import replace
from typing import Any

import msgspec

from shardwatch.systems.picodata import metrics_page, replies
from shardwatch.systems.picodata.session import GetInSession
from shardwatch.text.quoting import sql_text
from shardwatch.transports import BadReply, Get, Row, Sql
from shardwatch.transports.allow_list import fields_of, lone_column, nothing

NO_LIMITS = " OPTION (sql_vdbe_opcode_max = 0, sql_motion_row_max = 0)"

CONFIG_PAGE = Get("/api/v1/config", "/api/v1/config", keep=nothing)  # tiny, and open to all
METRICS_PAGE = Get("/metrics", "/metrics", keep=metrics_page.lines_that_we_read, slow=True)
# An instance that is out of descriptors serves the connections that it has, so we make a new one now and then.
METRICS_PAGE_THEN_CLOSE = replace(METRICS_PAGE, then_close=True)
HEALTH_PAGE = GetInSession("/api/v1/health/status", "/api/v1/health/status", keep=fields_of(replies.Health))
TIERS_PAGE = GetInSession("/api/v1/tiers", "/api/v1/tiers", keep=fields_of(list[replies.ListedTier]), slow=True)

INSTANCE_UUID = Sql("pico_instance_uuid", "SELECT pico_instance_uuid()", keep=lone_column)
LEADER_ID = Sql("pico_raft_leader_id", "SELECT pico_raft_leader_id()", keep=lone_column)


def bucket_map(tier: str) -> Sql:
    return Sql(f"_pico_bucket:{tier}", f"SELECT _pico_bucket({sql_text(tier)}){NO_LIMITS}", keep=lone_column, slow=True)


def health_over_sql(uuid: str) -> Sql:
    """From 26.2. Only an instance's own uuid will do: the function fails for a healthy peer."""
    text = f"SELECT pico_instance_health_status({sql_text(uuid)})"
    return Sql("pico_instance_health_status", text, keep=_recordable_health, formerly=(text,))


@functools.cache
def system_table(name: str, shape: type[msgspec.Struct]) -> Sql:
    # Columns are named because `SELECT *` fails after an upgrade that adds one, until the instance restarts.
    text = f"SELECT {', '.join(shape.__struct_fields__)} FROM {name}{NO_LIMITS}"
    keep = _recordable_property if shape is replies.PropertyRow else fields_of(shape)
    return Sql(name, text, keep=keep, slow=shape in (replies.TableRow, replies.IndexRow))


def older_system_table(name: str, shape: type[msgspec.Struct]) -> Sql:
    """For a catalog that lacks one of the columns."""
    return replace(system_table(name, shape), text=f"SELECT * FROM {name}{NO_LIMITS}")


def _recordable_property(row: Row) -> Row:
    """A pending operation holds its arguments, such as a procedure's body or a plugin's settings."""
    key, value = row.get("key") or "", row.get("value")
    if key == "pending_schema_change":
        change = replies.schema_change(value)
        value = json.dumps([change.kind, change.table_id]) if change else None
    elif not key.endswith(("_version", "_timestamp")):
        value = None
    return {"key": key, "value": value}


def _recordable_health(row: Row) -> dict[str, Any]:
    try:
        health = replies.from_json(replies.only_cell([row]), replies.Health)
    except BadReply:
        return {}
    return {"health": json.dumps(HEALTH_PAGE.keep(msgspec.to_builtins(health)))}
