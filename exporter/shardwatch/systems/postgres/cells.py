"""Text cells as values. One that is NULL, absent or garbled is None."""

import math
import re

from shardwatch.addresses import Endpoint, parse_endpoint
from shardwatch.transports import Row

_LARGEST = 2.0**64
_IDENTIFIER = re.compile(r'"((?:[^"]|"")*)"|([^."]+)')


def number(row: Row, column: str) -> float | None:
    try:
        value = float(row.get(column) or math.nan)
    except ValueError:
        return None
    return value if abs(value) <= _LARGEST else None


def integer(row: Row, column: str) -> int | None:
    cell = row.get(column) or ""
    return int(cell) if len(cell) <= 20 and cell.removeprefix("-").isdecimal() else None


def flag(row: Row, column: str) -> bool | None:
    return {"t": True, "f": False}.get(row.get(column) or "")


def text(row: Row, column: str) -> str:
    return row.get(column) or ""


def endpoint(host: str, port: str) -> Endpoint | None:
    return parse_endpoint(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")


def identifiers(quoted: str) -> list[str]:
    """The parts of a name that the server has quoted and qualified, as in `sales."Q1.orders"`."""
    return [plain or inner.replace('""', '"') for inner, plain in _IDENTIFIER.findall(quoted)]


def table_name(*parts: str) -> str:
    """A table's label, from its schema and name. Quotes are kept only where two tables could share a label."""
    shown = parts[1:] if len(parts) > 1 and parts[0] == "public" else parts
    return ".".join('"' + part.replace('"', '""') + '"' if "." in part or '"' in part else part for part in shown)
