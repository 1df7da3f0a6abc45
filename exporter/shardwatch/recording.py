"""The file in which a cluster's answers are kept. docs/recordings.md describes the format."""

import gzip
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from shardwatch.errors import UsageError
from shardwatch.settings import TableFilter, Tuning

FORMAT = 1
MAX_BYTES = 1024 * 2**20

_OPTION = re.compile(r" OPTION \([^()]*\)$")
_NAMED_COLUMNS = re.compile(r"SELECT (\w+(?:, \w+)*) FROM (\w+)")


class Server(msgspec.Struct, omit_defaults=True):
    """What one instance answered in one frame, by protocol."""

    addresses: dict[str, str]
    name: str = ""
    sql: dict[str, Any] = {}
    http: dict[str, Any] = {}
    iproto: dict[str, Any] = {}


class Frame(msgspec.Struct):
    at: float
    instances: Annotated[list[Server], msgspec.Meta(min_length=1)]
    event: str = ""


class Viewpoint(msgspec.Struct):
    """The settings that a replay needs to see what the recorder saw."""

    name: str
    seeds: list[str]
    http_address: str | None
    address_map: dict[str, str]
    weights: dict[str, float]
    tables: TableFilter
    checks: dict[str, Tuning]
    database: str = ""
    replicasets: dict[str, str] = {}  # by address


class Recording(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    system: str
    story: str = ""
    viewpoint: Viewpoint | None = None
    frames: Annotated[list[Frame], msgspec.Meta(min_length=1)]


class _Header(msgspec.Struct):
    format: int = FORMAT


def load(path: Path) -> Recording:
    try:
        with gzip.open(path) as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise UsageError(f"{path} unpacks to over {MAX_BYTES >> 20} MiB, the limit for a recording")
        if (version := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise UsageError(f"{path} is in format {version}, and this shardwatch reads up to {FORMAT}: upgrade it")
        return msgspec.json.decode(text, type=Recording)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{path} is not a whole gzip file: a recording is gzipped JSON") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a recording: {error}") from None


def query_key(query: str) -> str:
    return _OPTION.sub("", query)


def recorded_answer(sql: Mapping[str, Any], query: str) -> dict[str, Any]:
    """The answer to a query. One that names columns can be answered from a recorded `SELECT *`."""
    key = query_key(query)
    answer: dict[str, Any] | None = sql.get(key)
    if answer is None and (named := _NAMED_COLUMNS.fullmatch(key)):
        answer = sql.get(f"SELECT * FROM {named[2]}")
        if answer is not None and "rows" in answer:
            answer = _project(answer, named[1].split(", "))
    return answer or _error("this query was not recorded")


def _project(answer: Mapping[str, Any], wanted: list[str]) -> dict[str, Any]:
    names = [name for name, _ in answer["columns"]]
    if missing := [name for name in wanted if name not in names]:
        return _error(f"column with name {missing[0]} not found")
    places = [names.index(name) for name in wanted]
    rows = [[row[place] for place in places] for row in answer["rows"]]
    return {"columns": [answer["columns"][place] for place in places], "rows": rows}


def _error(message: str) -> dict[str, Any]:
    return {"error": {"sqlstate": "XX000", "message": message}}
