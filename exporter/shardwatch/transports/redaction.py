"""What is taken out of a reply before it is recorded: credentials, and any text that could quote a row."""

import json
import re
from collections.abc import Iterable
from typing import Any

from shardwatch.transports import Row, scrub

_SECRET = re.compile(r"password|secret|token|jwt|^auth$|^refresh$|^default$", re.IGNORECASE)  # a field's default too
_PROSE = re.compile(r"message|error|reason|issues|alerts|activity|status", re.IGNORECASE)
_ADDRESS = re.compile(r"(uri|peer|listen|address)$", re.IGNORECASE)
# Columns of free text, which only the `SELECT *` of an older Picodata catalog brings.
_FREE_TEXT = frozenset({"op", "status_description", "description", "format"})
_OWN_METRICS = ("tnt_", "pico_")  # a plugin may put anything on the page
_WHOLE_CLUSTER = "pico_instance_state{"  # the topology again, on every page


def rows(query: str, reply: Iterable[Row]) -> list[Row]:
    if " FROM _pico_" not in query:
        return list(reply)
    return [{column: _cell(row, column) for column in row} for row in reply]


def _cell(row: Row, column: str) -> str | None:
    # A pending operation in _pico_property holds its arguments: a password's hash, or a plugin's settings.
    if column in _FREE_TEXT or (column == "value" and not (row.get("key") or "").endswith("_version")):
        return None
    cell = row[column]
    return cell and _text(column, cell)


def page(path: str, body: bytes) -> str:
    text = body.decode(errors="backslashreplace")
    if path == "/metrics":
        own = (line for line in text.split("\n") if line.startswith(_OWN_METRICS))
        return "".join(f"{line}\n" for line in own if not line.startswith(_WHOLE_CLUSTER))
    try:
        return json.dumps(document(json.loads(text)), separators=(",", ":"))
    except (ValueError, RecursionError):
        return ""


def document(value: Any, key: str = "") -> Any:
    """A copy of a JSON value, each text treated as the key that it stands under requires."""
    if isinstance(value, dict):
        return {name: document(each, str(name)) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [document(each, key) for each in value]
    return _text(key, value) if isinstance(value, str) else value


def _text(key: str, text: str) -> str:
    if _SECRET.search(key):
        return ""
    if _ADDRESS.search(key):
        return text.rpartition("@")[2].partition("?")[0]
    return re.sub(r"\S*@", "", scrub(text)) if _PROSE.search(key) else text
