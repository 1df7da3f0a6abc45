"""What of a reply may be recorded. Each request names its `keep` with these, and all that it does not name is lost."""

import functools
import re
from typing import Any

from msgspec import inspect

from shardwatch.transports.errors import scrub
from shardwatch.transports.network import Keep

_PROSE = re.compile(r"message|error|reason|issues|alerts|activity|status", re.IGNORECASE)
_ADDRESS = re.compile(r"(uri|url|peer|listen|address)$", re.IGNORECASE)
_OBJECTS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)


def nothing(value: Any) -> None:
    """For a reply that holds users' rows, or whose content does not matter."""


def plain(value: Any) -> Any:
    """A number, a flag or a name, or a list of those."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, dict) else value


def message(value: Any) -> Any:
    """A server's own words, up to anything that could be a row, and less the credentials of any address in them."""
    if isinstance(value, list | tuple):
        return [message(each) for each in value]
    return re.sub(r"\S*@", "", scrub(value)) if isinstance(value, str) else plain(value)


def address(value: Any) -> Any:
    """An address without its user, password and parameters."""
    if not isinstance(value, str):
        return plain(value)
    scheme = re.match(r"\w+://|", value)
    assert scheme is not None
    return scheme[0] + value[scheme.end() :].rpartition("@")[2].partition("?")[0]


def only(names: str = "", /, **rules: Keep) -> Keep:
    """These columns or keys: `only("name state", error=message)`. Those in `names` are `plain`."""
    by_name = dict.fromkeys(names.split(), plain) | rules

    def keep(value: Any) -> Any:
        if isinstance(value, list):
            return [keep(each) for each in value]
        if not isinstance(value, dict):
            return None
        return {name: by_name[name](each) for name, each in value.items() if name in by_name}

    return keep


def lone_column(row: Any) -> Any:
    """A row of one cell, under whatever name the server gives to `SELECT f()`."""
    return dict(row) if len(row) == 1 else {}


def fields_of(shape: Any, /, **rules: Keep) -> Keep:
    """The fields of the msgspec type that the reply is parsed into, so that what is not read is not recorded.

    Text under a name such as `error` or `uri` is kept as a `message` or an `address`, and a field of type `Any` as
    `plain`. `rules` overrule that for the fields of their names, at any depth.
    """
    described = functools.cache(lambda: inspect.type_info(shape))  # only `record` pays for it
    return lambda value: _prune(value, described(), "", rules)


def _prune(value: Any, shape: inspect.Type, name: str, rules: dict[str, Keep]) -> Any:
    if name in rules:
        return rules[name](value)
    choices = shape.types if isinstance(shape, inspect.UnionType) else (shape,)
    if isinstance(value, dict):
        return _prune_map(value, choices, name, rules)
    if isinstance(value, list):
        return _prune_list(value, choices, name, rules)
    if isinstance(value, str) and all(isinstance(each, (*_OBJECTS, inspect.CollectionType)) for each in choices):
        return None  # such as an error page in the place of JSON
    return address(value) if _ADDRESS.search(name) else message(value) if _PROSE.search(name) else value


def _prune_map(value: dict[str, Any], choices: tuple[inspect.Type, ...], name: str, rules: dict[str, Keep]) -> Any:
    for shape in choices:
        if isinstance(shape, _OBJECTS):
            fields = {field.encode_name: field.type for field in shape.fields}
            return {key: _prune(each, fields[key], key, rules) for key, each in value.items() if key in fields}
        if isinstance(shape, inspect.DictType):
            return {key: _prune(each, shape.value_type, name, rules) for key, each in value.items()}
    return None


def _prune_list(value: list[Any], choices: tuple[inspect.Type, ...], name: str, rules: dict[str, Keep]) -> Any:
    for shape in choices:
        if isinstance(shape, inspect.StructType) and shape.array_like:
            pairs = zip(value, shape.fields, strict=False)
            return [_prune(each, field.type, field.name, rules) for each, field in pairs]
        if isinstance(shape, inspect.TupleType):
            return [_prune(each, item, name, rules) for each, item in zip(value, shape.item_types, strict=False)]
        if isinstance(shape, inspect.CollectionType):
            return [_prune(each, shape.item_type, name, rules) for each in value]
        if isinstance(shape, inspect.AnyType):
            return [_prune(each, shape, name, rules) for each in value]
    return None
