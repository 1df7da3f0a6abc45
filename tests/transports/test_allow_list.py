"""What a request does not name is not recorded."""

import json
from typing import Any

import msgspec

from shardwatch.transports import Get, HttpReply, Scan, Sql
from shardwatch.transports.allow_list import fields_of, message, nothing, only

PRIVATE = "customer@example.com"
CONFLICT = f'Duplicate key exists in unique index "pk" with old tuple - [1, "{PRIVATE}"]'


class Link(msgspec.Struct):
    peer: str
    message: str


class Info(msgspec.Struct, rename="camel"):
    read_only: bool
    links: dict[str, Link] | tuple[()]
    alerts: list[list[str]]
    options: Any


class Space(msgspec.Struct, array_like=True):
    id: int
    name: str


def test_only_named_columns_are_kept():
    request = Sql("slots", "", keep=only("name absent", error=message))
    [row] = request.to_record([{"name": "a", "bound": PRIVATE, "error": CONFLICT}])
    assert row == {"name": "a", "error": 'Duplicate key exists in unique index "pk" with old tuple - ...'}


def test_a_type_keeps_its_fields_without_rows_or_credentials():
    reply = {
        "readOnly": True,
        "links": {"2": {"peer": "storage:secret@db2:3301?ssl_password=secret", "message": CONFLICT, "new": PRIVATE}},
        "alerts": [["UNREACHABLE_MASTER", "Master storage:secret@db2:3301 is unreachable"]],
        "options": {"default": PRIVATE},
        "added_by_a_plugin": PRIVATE,
    }
    kept = fields_of(Info)(reply)
    assert [word for word in ("secret", PRIVATE) if word in json.dumps(kept)] == []
    assert msgspec.convert(kept, Info).links["2"].peer == "db2:3301"
    assert fields_of(Info, links=nothing)(reply)["links"] is None


def test_tuples_lose_the_fields_that_are_not_read_and_runs_read_back():
    request = Scan("_vspace", 281, keep=fields_of(Space))
    recorded = request.to_record([[key, "same", PRIVATE] for key in (1, 2, 3, 7)])
    assert recorded == {"runs": [[1, 3, ["same"]], [7, 7, ["same"]]]}
    assert request.from_record(recorded) == [[key, "same"] for key in (1, 2, 3, 7)]


def test_a_page_that_is_not_the_expected_json_is_lost():
    request = Get("health", "/", keep=fields_of(Info))
    assert request.to_record(HttpReply(f"<p>{PRIVATE}</p>".encode()))["body"] == ""
