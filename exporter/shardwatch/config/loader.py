"""Fills typed sections from a YAML file, and lists every mistake with its line.

A section is a dataclass whose fields are its keys. A field's type says how it is read:

    Annotated[T, parse]               a single value; `parse` takes its text, and may raise UsageError
    tuple[T, ...]                     a list, or one value alone
    Mapping[K, T]                     a map with any keys
    Annotated[Mapping, {key: type}]   a map with these keys only
    a Section
    T | M                             M if a map is written, else T

No message quotes a value, since a password can be typed in any place.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, TypeVar, Union, get_args, get_origin

from shardwatch.config.values import suggestion
from shardwatch.config.yaml_file import YamlNode, read_yaml
from shardwatch.errors import UsageError

MAX_MISTAKES = 100

_WORD = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)


class _TooManyMistakes(Exception):
    pass


@dataclass(frozen=True)
class Place:
    """Where a value stands in its file."""

    file: Path
    mistakes: dict[tuple[int, int, str], str]  # by line, column and problem, so that an alias repeats none
    node: YamlNode
    name: str = ""

    def __contains__(self, key: str) -> bool:
        return isinstance(self.node.value, dict) and key in self.node.value

    def at(self, key: str, *, known: bool = True) -> "Place":
        assert isinstance(self.node.value, dict)
        node = self.node.value[key]
        # A stray piece of a password parses as a key without a value, so such a key is not repeated.
        if not known and (node.value is None or not _WORD.fullmatch(key)):
            key = f"(key at column {node.column})"
        return Place(self.file, self.mistakes, node, f"{self.name}.{key}".removeprefix("."))

    def complain(self, problem: str) -> None:
        self.mistakes.setdefault((self.node.line, self.node.column, problem), self.name or "the file")
        if len(self.mistakes) >= MAX_MISTAKES:
            raise _TooManyMistakes

    @contextlib.contextmanager
    def noting_mistakes(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.complain(str(error))


@dataclass(kw_only=True)
class Section:
    """A key whose value is wrong keeps its default. `key in section.place` tells whether it was written."""

    place: Place = field(repr=False)
    refused: ClassVar[Mapping[str, str]] = {}  # what to say of keys that people may expect
    ignored_prefix: ClassVar[tuple[str, ...]] = ()

    def complain(self, key: str, problem: str) -> None:
        self.place.at(key).complain(problem)

    def given(self, *keys: str) -> dict[str, Any]:
        """Those of these keys that have a value."""
        return {key: value for key in keys if (value := getattr(self, key)) is not None}

    def file(self, key: str, *, must_exist: bool = True) -> Path | None:
        """The file that a key names. Links are not resolved: Kubernetes replaces a secret by moving its link."""
        if not (name := getattr(self, key)):
            return None
        path: Path = self.place.file.absolute().parent / name
        try:
            if must_exist:
                path.open("rb").close()
        except OSError as error:
            self.complain(key, f"cannot read this file: {error.strerror}")
            return None
        return path


S = TypeVar("S", bound=Section)
T = TypeVar("T")


def load_file(path: Path, kind: type[S], build: Callable[[S], T]) -> T:
    """What `build` makes of the file, or one UsageError with a line for each mistake. `build` may add more."""
    root = Place(path, {}, read_yaml(path))
    ending = []
    try:
        built = build(_read(root, kind) or kind(place=root))
        if not root.mistakes:
            return built
    except _TooManyMistakes:
        ending = [f"{path}: stopped after {MAX_MISTAKES} mistakes"]
    lines = [f"{path}:{line}: {name}: {problem}" for (line, _, problem), name in sorted(root.mistakes.items())]
    raise UsageError("\n".join(lines + ending))


def _read(place: Place, kind: Any) -> Any:
    """None if it is wrong, which is noted."""
    origin, arguments = get_origin(kind), get_args(kind)
    with place.noting_mistakes():
        if origin in (Union, UnionType):
            choices = [each for each in arguments if each is not type(None)]
            return _read(place, choices[-1 if isinstance(place.node.value, dict) else 0])
        if origin is Annotated and callable(arguments[1]):
            return arguments[1](_text(place.node))
        if origin is Annotated:
            return _known_keys(place, arguments[1], Section)
        if origin is tuple:
            return _list(place, arguments[0])
        if origin is Mapping:
            return _map(place, *arguments)
        types = {each.name: each.type for each in fields(kind) if each.name != "place"}
        return kind(place=place, **_known_keys(place, types, kind))
    return None


def _text(node: YamlNode) -> str:
    if node.value is None:
        raise UsageError("has no value: give one, or remove the key")
    if not isinstance(node.value, str):
        raise UsageError("must be a single value: put quotes around one that starts with [ or { or has ': ' in it")
    if node.problem:
        raise UsageError(node.problem)
    return node.value


def _list(place: Place, kind: Any) -> tuple[Any, ...]:
    written = place.node.value
    if isinstance(written, dict):
        raise UsageError("must be a list, with a '- ' before each item")
    if isinstance(written, str):
        places = [place]
    else:
        places = [Place(place.file, place.mistakes, node, f"{place.name}[{n}]") for n, node in enumerate(written or ())]
    return tuple(value for each in places if (value := _read(each, kind)) is not None)


def _keys(place: Place) -> list[str]:
    if not isinstance(place.node.value, dict | None):
        raise UsageError("must be a map of 'key: value' lines, with a space after each colon")
    return list(place.node.value or ())


def _map(place: Place, key_kind: Any, kind: Any) -> dict[Any, Any]:
    values = {}
    for key in _keys(place):
        entry = place.at(key, known=False)
        with entry.noting_mistakes():
            parsed_key = key if key_kind is str else get_args(key_kind)[1](key)
            if (value := _read(entry, kind)) is not None:
                values[parsed_key] = value
    return values


def _known_keys(place: Place, types: Mapping[str, Any], section: type[Section]) -> dict[str, Any]:
    values = {}
    for key in _keys(place):
        if key in types:
            values[key] = _read(place.at(key), types[key])
        elif not key.startswith(section.ignored_prefix):
            place.at(key, known=False).complain(section.refused.get(key) or f"unknown key; {suggestion(key, types)}")
    return {key: value for key, value in values.items() if value is not None}
