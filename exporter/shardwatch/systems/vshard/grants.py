"""The Lua that sets up the monitoring user and the stored function."""

from importlib.resources import files
from string import Template


def grants(user: str) -> str:
    folder = files("shardwatch.systems.vshard")
    script = Template((folder / "setup.lua").read_text())
    return script.substitute(user=_lua_string(user), body=(folder / "facts.lua").read_text().rstrip())


def _lua_string(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return "'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\{b:03}" for b in data) + "'"
