"""Numbers and names as people read them."""

import shlex
import string
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice

from shardwatch.text.quoting import lua_text, sql_name, sql_text

_MOST_NAMES = 5


def _bytes(value: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if abs(value) < 1024 or unit == "TiB":
            break
        value /= 1024
    return f"{value:.0f} {unit}" if unit == "B" else f"{value:.1f} {unit}"


def _duration(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def _percent(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.095 or not ratio else f"{ratio * 100:.2g}%"


UNITS: Mapping[str, Callable[[float], str]] = {
    "count": lambda value: f"{value:,.0f}",
    "integer": lambda value: f"{value:.0f}",  # for a command
    "number": lambda value: f"{value:,.1f}",
    "percent": _percent,
    "bytes": _bytes,
    "duration": _duration,
}
# For a name inside a command that the reader will paste.
QUOTING: Mapping[str, Callable[[str], str]] = {
    "": str,
    "sql": sql_text,
    "name": sql_name,
    "lua": lua_text,
    "shell": shlex.quote,
}


@cache
def pieces(template: str) -> tuple[tuple[str, str, str], ...]:
    """The template as (literal text, field or "", unit or quoting)."""
    return tuple((text, name or "", spec or "") for text, name, spec, _ in string.Formatter().parse(template))


def fill(template: str, facts: Mapping[str, str | float | None]) -> str:
    """The template with its facts, or nothing if one is missing."""
    words = []
    for text, name, spec in pieces(template):
        words.append(text)
        if name:
            value = facts.get(name)
            if value is None or value == "":
                return ""
            words.append(QUOTING[spec](value) if isinstance(value, str) else UNITS[spec](value))
    return "".join(words)


def listing(names: Iterable[str], last: str = "and") -> str:
    """ "a, b and c", or the first few of a long list."""
    *first, final = list(islice(names, _MOST_NAMES + 1)) or [""]
    if len(first) == _MOST_NAMES:
        final = "others"
    return f"{', '.join(first)} {last} {final}" if first else final
