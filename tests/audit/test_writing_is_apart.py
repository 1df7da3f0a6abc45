"""Only `repair` can reach the code that writes, and only it and `audit` can send Lua."""

import ast
import re

import pytest

from product import ROOT
from shardwatch.cli import COMMANDS

SOURCE = ROOT / "exporter"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
WRITES = "shardwatch.systems.tarantool.moving_rows"
SENDS_LUA = "shardwatch.transports.lua"


def named_in(module):
    """What it imports anywhere in its text, or names in a string to be imported later."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value.partition(":")[0]
    yield module.rpartition(".")[0]


IMPORTS = {module: set(named_in(module)) & MODULES.keys() for module in MODULES}


def reachable(*modules):
    seen, waiting = set(), set(modules)
    while waiting:
        seen |= waiting
        waiting = set().union(*map(IMPORTS.get, waiting)) - seen
    return seen


@pytest.mark.parametrize("command", COMMANDS)
def test_what_each_command_can_reach(command):
    # These two packages load their modules by listing them.
    listed = [module for module in MODULES if module.startswith(("shardwatch.checks.", "shardwatch.outputs."))]
    modules = reachable(f"shardwatch.cli.{command.replace('-', '_')}", *listed)
    assert (WRITES in modules, SENDS_LUA in modules) == (command == "repair", command in ("audit", "repair"))


def test_the_lua_that_writes_is_in_one_file_which_one_module_reads():
    writes = re.compile(r":(insert|replace|update|upsert|delete|truncate)\(|box\.(atomic|begin)")
    scripts = (SOURCE / "shardwatch/systems/tarantool").glob("*.lua")
    assert [script.name for script in scripts if writes.search(script.read_text())] == ["moving_rows.lua"]
    assert [module for module, path in MODULES.items() if '"moving_rows.lua"' in path.read_text()] == [WRITES]
