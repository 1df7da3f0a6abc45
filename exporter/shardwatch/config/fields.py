"""Walking a YAML file by its declared shape, and collecting every mistake on the way.

A reader takes a `Field` and returns its value, or raises UsageError with a phrase that follows the field's name.
No message quotes a value: a password can be typed in any place.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from shardwatch.config.nodes import Node, read_tree
from shardwatch.errors import UsageError

MAX_MISTAKES = 100

T = TypeVar("T")
Reader = Callable[["Field"], T]

_WORD = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_MOST_CHOICES = 16  # a longer list is no help in an error


class _TooManyMistakes(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Field:
    """A value, with where it stands in its file."""

    file: Path
    mistakes: dict[tuple[int, int, str], str]  # by line, column and problem: an alias repeats none
    node: Node
    place: Node  # its key, or else the value itself
    name: str = ""

    def complain(self, problem: str) -> None:
        self.mistakes.setdefault((self.place.line, self.place.column, problem), self.name or "the file")
        if len(self.mistakes) >= MAX_MISTAKES:
            raise _TooManyMistakes

    def read(self, reader: Reader[T]) -> T | None:
        """None if it is wrong, which is noted."""
        try:
            return reader(self)
        except UsageError as error:
            self.complain(str(error))
            return None

    def items(self, reader: Reader[T | None]) -> list[T]:
        """The sound items of a list. A lone value stands for a list of one."""
        if self.node.null:
            return []
        if self.node.kind == "map":
            raise UsageError("must be a list, with a '- ' before each item")
        if self.node.kind == "scalar":
            return [] if (value := reader(self)) is None else [value]
        fields = (
            Field(self.file, self.mistakes, node, node, f"{self.name}[{index}]")
            for index, node in enumerate(self.node.children)
        )
        return [value for field in fields if (value := field.read(reader)) is not None]

    def entries(self) -> dict[str, "Field"]:
        """The fields of a map, with those that `<<` merges in."""
        return {} if self.node.null else self._entries(self.node)

    def section(self, readers: Mapping[str, Reader[Any]], refused: Mapping[str, str] | None = None) -> "Section":
        """A map with known keys. `refused` explains keys that people may expect."""
        section = Section(self.entries(), {})
        for key, field in section.fields.items():
            if key not in readers:
                field.complain((refused or {}).get(key) or f"unknown key; {suggestion(key, readers)}")
                continue
            section.fields[key] = field = replace(field, name=self._within(key))
            if (value := field.read(readers[key])) is not None:
                section.values[key] = value
        return section

    def _entries(self, node: Node) -> dict[str, "Field"]:
        if node.kind != "map":
            raise UsageError("must be a map of 'key: value' lines, with a space after each colon")
        own: dict[str, Field] = {}
        merged: dict[str, Field] = {}
        for key, value in zip(node.children[::2], node.children[1::2], strict=True):
            field = Field(self.file, self.mistakes, value, key, self._name_of(key, value))
            if key.kind != "scalar":
                field.complain("a key must be text: put quotes around one that starts with [ or {")
            elif first := own.get(key.text):
                field.complain(f"is given twice, first on line {first.place.line}")
            elif key.plain and key.text == "<<":
                for source in value.children if value.kind == "list" else (value,):
                    if source.kind != "map":
                        field.complain("<< takes a map or a list of maps, as in '<<: *defaults'")
                        continue
                    for name, inherited in self._entries(source).items():
                        merged.setdefault(name, inherited)
                own[key.text] = field
            else:
                own[key.text] = field
        return {name: field for name, field in (merged | own).items() if not (name == "<<" and field.place.plain)}

    def _name_of(self, key: Node, value: Node) -> str:
        # A stray piece of a password parses as a key without a value, so such a key is not repeated.
        safe = _WORD.fullmatch(key.text) and not value.null
        return self._within(key.text if safe else f"(key at column {key.column})")

    def _within(self, key: str) -> str:
        return f"{self.name}.{key}" if self.name else key


@dataclass(frozen=True, slots=True)
class Section:
    fields: dict[str, Field]  # all that were given
    values: dict[str, Any]  # those that are sound


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word[:100].lower(), known, n=1):
        return f"did you mean {known[close[0]]}?"
    return f"use one of {', '.join(known.values())}" if len(known) <= _MOST_CHOICES else "the manual lists them all"


def read_file(path: Path, reader: Reader[T]) -> T:
    """What the file says, or one UsageError with a line for each mistake."""
    tree = read_tree(path)
    root = Field(path, {}, tree, tree)
    value, ending = None, []
    try:
        value = root.read(reader)
    except _TooManyMistakes:
        ending = [f"{path}: stopped after {MAX_MISTAKES} mistakes"]
    if value is None or root.mistakes:
        lines = [f"{path}:{line}: {name}: {problem}" for (line, _, problem), name in sorted(root.mistakes.items())]
        raise UsageError("\n".join(lines + ending))
    return value
