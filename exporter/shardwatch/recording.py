"""The file in which a cluster's answers are kept. docs/recordings.md describes the format."""

import gzip
import importlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

recording_file = importlib.import_module("shardwatch.transports.recording_file")
_old = recording_file.format_1
Recording: TypeAlias = Any
Frame, Server = _old.Frame, _old.Instance
globals()["Recording"] = _old.Recording

__all__ = ["Frame", "Recording", "Server", "load", "recorded_answer"]

_OPTION = re.compile(r" OPTION \([^()]*\)$")
_NAMED_COLUMNS = re.compile(r"SELECT (\w+(?:, \w+)*) FROM (\w+)")


def load(path: Path) -> Any:
    """Kept only until its callers have moved to `transports.recording_file.load`."""
    loaded = recording_file.load(path)
    text = gzip.decompress(path.read_bytes())
    return loaded if text.startswith(b'{"format":2') else msgspec.json.decode(text, type=Recording)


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
