"""A YAML file as a tree of text. YAML guesses no type here, so 012345, 12:30 and `no` stay as they were written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from shardwatch.errors import UsageError

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_EXPANDED = 4 * MAX_BYTES  # characters of keys and values, with every alias written out

_NULLS = ("", "~", "null", "Null", "NULL")
_GLUED_COMMENT = re.compile(r"[ \t]+#[^\s\0]")
_SYNTAX = (
    "this is not valid YAML. Indent evenly, with no tabs or no-break spaces, close every quote and bracket, "
    "and put 'single quotes' around a value that has \\ or ': ' in it or starts with a symbol"
)


@dataclass(frozen=True, slots=True)
class YamlNode:
    value: "str | list[YamlNode] | dict[str, YamlNode] | None"
    line: int = 1  # of its key, if it has one
    column: int = 1
    size: int = 1
    problem: str = ""  # why the text may not be what its author meant


def read_yaml(path: Path) -> YamlNode:
    """Errors give only a place: PyYAML's own would quote the text there, which can be a password."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a config file")
    try:
        return _Composer(path, yaml.parse(content, yaml.SafeLoader)).document()
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: this is not plain text in UTF-8: save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        # An open quote or a key without its colon is noticed only further down.
        scanning = isinstance(error, yaml.scanner.ScannerError)
        raise _refusal(path, (scanning and error.context_mark) or error.problem_mark, _SYNTAX) from None
    except (ValueError, OverflowError):  # from chr() and int() in PyYAML's scanner
        raise UsageError(f"{path}: an escape or a directive is out of range: write \\ in 'single quotes'") from None


def _refusal(path: Path, mark: Any, problem: str) -> UsageError:
    return UsageError(f"{path}:{mark.line + 1}: column {mark.column + 1}: {problem}")


class _Composer:
    """PyYAML's own has no limits, lets an alias contain itself, and lets the later of two equal keys win."""

    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, YamlNode] = {}

    def document(self) -> YamlNode:
        root = YamlNode(None)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 0)).value is not None:
                if root.value is not None:
                    raise self._refuse(event, "a second document starts here: remove the ---")
                root = node
        return root

    def _refuse(self, event: Any, problem: str) -> UsageError:
        return _refusal(self._path, event.start_mark, problem)

    def _node(self, event: Any, depth: int) -> YamlNode:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(event, "* names no earlier &anchor: put quotes around a value like this")
            return self._anchors[event.anchor]
        if event.tag is not None:
            raise self._refuse(event, "YAML tags are not supported: put quotes around a value with a leading !")
        node = _scalar(event) if isinstance(event, yaml.ScalarEvent) else self._collection(event, depth + 1)
        if node.size > MAX_EXPANDED:
            raise self._refuse(event, f"aliases expand to over {MAX_EXPANDED >> 20} MiB, the limit")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, depth: int) -> YamlNode:
        if depth > MAX_DEPTH:
            raise self._refuse(start, f"this is nested over {MAX_DEPTH} levels deep, the limit")
        events, nodes = [], []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            events.append(event)
            nodes.append(self._node(event, depth))
        size = 1 + sum(node.size for node in nodes)
        is_map = isinstance(start, yaml.MappingStartEvent) and size <= MAX_EXPANDED
        value = self._map(events[::2], nodes[1::2]) if is_map else nodes
        return YamlNode(value, start.start_mark.line + 1, start.start_mark.column + 1, size)

    def _map(self, keys: list[Any], values: list[YamlNode]) -> dict[str, YamlNode]:
        own: dict[str, YamlNode] = {}
        for key, node in zip(keys, values, strict=True):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refuse(key, "a key must be text: put quotes around one that starts with [, { or *")
            if key.value in own:
                raise self._refuse(key, f"this key is given twice, first on line {own[key.value].line}")
            mark: Any = key.start_mark
            own[key.value] = replace(node, line=mark.line + 1, column=mark.column + 1)
        merged: dict[str, YamlNode] = {}
        if merge := next((key for key in keys if key.value == "<<" and key.style is None), None):
            sources = own.pop("<<")
            for source in reversed(sources.value) if isinstance(sources.value, list) else [sources]:
                if not isinstance(source.value, dict):
                    raise self._refuse(merge, "<< takes a map or a list of maps, as in '<<: *defaults'")
                merged |= source.value
        return merged | own


def _scalar(event: Any) -> YamlNode:
    start, end, unquoted = event.start_mark, event.end_mark, event.style is None
    problem = ""
    if unquoted and start.line != end.line:
        problem = "runs on into the next line: check the indentation there, or put quotes around the value"
    elif unquoted and _GLUED_COMMENT.match(end.buffer, end.pointer):
        problem = "is cut short by a #: put quotes around the value, or a space after the # of a comment"
    value = None if unquoted and event.value in _NULLS else event.value
    return YamlNode(value, start.line + 1, start.column + 1, 1 + len(event.value), problem)
