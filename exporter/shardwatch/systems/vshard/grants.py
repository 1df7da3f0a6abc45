"""The Lua that sets up the monitoring user and the stored function."""

from importlib.resources import files
from string import Template

# The function's body is these files, in one closure that keeps their local variables between calls.
_PARTS = ("common", "config", "state", "schema", "sizes", "facts")


def grants(user: str) -> str:
    return Template(_lua("setup")).substitute(user=_lua_string(user), parts="\n".join(map(_lua, _PARTS)))


def _lua(name: str) -> str:
    return (files("shardwatch.systems.vshard") / "lua" / f"{name}.lua").read_text()


def _lua_string(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return "'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\{b:03}" for b in data) + "'"
