"""A YAML file as a tree of text. YAML guesses no type here, so 012345, 12:30 and `no` stay as they were written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from shardwatch.errors import UsageError

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_EXPANDED = 4 * MAX_BYTES  # characters of keys and values, with every alias written out

_GLUED_COMMENT = re.compile(r"[ \t]+#[^\s\0]")
_SYNTAX = (
    "this is not valid YAML. Indent evenly, with no tabs or no-break spaces, close every quote and bracket, "
    "and put 'single quotes' around a value that has \\ or ': ' in it or starts with a symbol"
)


@dataclass(frozen=True, slots=True)
class Node:
    kind: Literal["scalar", "list", "map"]
    line: int
    column: int
    text: str = ""
    children: tuple["Node", ...] = ()  # of a map: key, value, key, value
    plain: bool = False  # a scalar without quotes
    doubt: str = ""  # why the text may not be what its author meant
    size: int = 1
    depth: int = 0

    @property
    def null(self) -> bool:
        return self.plain and self.text in ("", "~", "null", "Null", "NULL")


def read_tree(path: Path) -> Node:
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
    """PyYAML's own composer has no limits, and lets an alias contain itself."""

    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = Node("scalar", 1, 1, plain=True)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 0)).null:
                if not root.null:
                    raise _refusal(self._path, event.start_mark, "a second document starts here: remove the ---")
                root = node
        return root

    def _node(self, event: Any, level: int) -> Node:
        mark = event.start_mark
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _refusal(self._path, mark, "* names no earlier &anchor: put quotes around a value like this")
            node = self._anchors[event.anchor]
        elif event.tag is not None:
            raise _refusal(self._path, mark, "YAML tags are not supported: put quotes around a value with a leading !")
        elif isinstance(event, yaml.ScalarEvent):
            node = _scalar(event)
        else:
            node = self._collection(event, level)
        if node.size > MAX_EXPANDED:
            raise _refusal(self._path, mark, f"aliases expand to over {MAX_EXPANDED >> 20} MiB, the limit")
        self._limit_depth(mark, level + node.depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, level: int) -> Node:
        self._limit_depth(start.start_mark, level + 1)
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, level + 1))
        return Node(
            "map" if isinstance(start, yaml.MappingStartEvent) else "list",
            start.start_mark.line + 1,
            start.start_mark.column + 1,
            children=tuple(children),
            size=1 + sum(child.size for child in children),
            depth=1 + max((child.depth for child in children), default=0),
        )

    def _limit_depth(self, mark: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _refusal(self._path, mark, f"this is nested over {MAX_DEPTH} levels deep, the limit")


def _scalar(event: Any) -> Node:
    start, end, plain = event.start_mark, event.end_mark, event.style is None
    doubt = ""
    if plain and start.line != end.line:
        doubt = "runs on into the next line: check the indentation there, or put quotes around the value"
    elif plain and _GLUED_COMMENT.match(end.buffer, end.pointer):
        doubt = "is cut short by a #: put quotes around the value, or a space after the # of a comment"
    size = 1 + len(event.value)
    return Node("scalar", start.line + 1, start.column + 1, event.value, plain=plain, doubt=doubt, size=size)
