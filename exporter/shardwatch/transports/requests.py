"""The requests of the three protocols that come with shardwatch: PostgreSQL's, HTTP and Tarantool's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shardwatch.transports.network import Request

Row = dict[str, str | None]  # cells in PostgreSQL's text format

_MOST_TUPLES = 2_000_000  # that the runs of one recorded reply may stand for


@dataclass(frozen=True)
class Sql(Request[list[Row]]):
    """One statement. `keep` is given each row. Read cells with `row.get`: an older recording may lack a column."""

    text: str
    params: Sequence[Any] = ()  # for each %s in the text
    database: str = field(default="", kw_only=True)  # where it is not the server's usual one
    notices: bool = field(default=False, kw_only=True)  # add a column `notices`: the server's warnings, one a line

    protocol = "pgproto"
    transport = "shardwatch.transports.pgproto:Pgproto"

    @property
    def key(self) -> str:
        return f"{self.name}@{self.database}" if self.database else self.name

    def to_record(self, reply: list[Row]) -> Any:
        return [self.keep(row) for row in reply]

    def from_record(self, recorded: Any) -> list[Row]:
        return [dict(row) for row in recorded]


class HttpReply(NamedTuple):
    body: bytes
    status: int = 200
    scheme: str = "http"  # that the port turned out to speak


@dataclass(frozen=True)
class Get(Request[HttpReply]):
    """A page that needs no credentials. `keep` is given its JSON value, or its text if it is not JSON."""

    path: str
    statuses: tuple[int, ...] = field(default=(200,), kw_only=True)  # any other is a `ServerError`
    follows_sslmode: bool = field(default=True, kw_only=True)  # False if the port is not the database's own
    then_close: bool = field(default=False, kw_only=True)  # so that the next request shows if a client can connect

    protocol = "http"
    transport = "shardwatch.transports.http:Http"
    unsupported_code = "404"

    def to_record(self, reply: HttpReply) -> Any:
        text = reply.body.decode(errors="backslashreplace")
        try:
            body = json.dumps(self.keep(json.loads(text)), separators=(",", ":"))
        except (ValueError, RecursionError):
            kept = self.keep(text)
            body = kept if isinstance(kept, str) else ""
        return {"body": body, "status": reply.status, "scheme": reply.scheme}

    def from_record(self, recorded: Any) -> HttpReply:
        body = recorded["body"].encode(errors="backslashreplace")
        return HttpReply(body, int(recorded.get("status", 200)), str(recorded.get("scheme", "http")))


@dataclass(frozen=True)
class Call(Request[list[Any]]):
    """A Tarantool function. The reply lists its return values, with text for map keys. `keep` is given each value."""

    function: str
    args: Sequence[Any] = ()

    protocol = "iproto"
    transport = "shardwatch.transports.iproto:Iproto"
    unsupported_code = "33"

    def to_record(self, reply: list[Any]) -> Any:
        return [self.keep(value) for value in reply]

    def from_record(self, recorded: Any) -> list[Any]:
        return list(recorded)


@dataclass(frozen=True)
class Scan(Request[list[Any]]):
    """All tuples of a Tarantool space, or those from the key `start` on. `keep` is given each tuple."""

    space_id: int
    start: int | None = None

    protocol = "iproto"
    transport = "shardwatch.transports.iproto:Iproto"
    unsupported_code = "36"

    def to_record(self, reply: list[Any]) -> Any:
        """Tuples that differ only in a key that counts up, as most of `_bucket` does, are kept as one run."""
        tuples = [self.keep(each) for each in reply]
        runs: list[list[Any]] = []
        for each in tuples:
            if not (isinstance(each, list) and each and isinstance(each[0], int)):
                return tuples
            key, fields = each[0], each[1:]
            if runs and runs[-1][1:] == [key - 1, fields]:
                runs[-1][1] = key
            else:
                runs.append([key, key, fields])
        return {"runs": runs} if len(runs) < len(tuples) else tuples

    def from_record(self, recorded: Any) -> list[Any]:
        if isinstance(recorded, list):
            return list(recorded)
        runs = recorded["runs"]
        if sum(max(last - first + 1, 0) * (1 + len(fields) // 4) for first, last, fields in runs) > _MOST_TUPLES:
            raise ValueError(f"over {_MOST_TUPLES} tuples")
        return [[key, *fields] for first, last, fields in runs for key in range(first, last + 1)]
