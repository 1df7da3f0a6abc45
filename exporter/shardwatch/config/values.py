"""The kinds of single value. An error is a phrase that follows the key's name."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, TypeVar

from shardwatch.addresses import Endpoint, parse_endpoint
from shardwatch.errors import UsageError
from shardwatch.text.durations import parse_duration

T = TypeVar("T")

_DIGITS = r"[0-9](?:_?[0-9]){0,17}"
_NUMBER = re.compile(rf"(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{{1,2}})?")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MOST_CHOICES = 16  # a longer list is no help in an error


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word[:100].lower(), known, n=1):
        return f"did you mean {known[close[0]]}?"
    return f"use one of {', '.join(known.values())}" if len(known) <= _MOST_CHOICES else "the manual lists them all"


def text(value: str) -> str:
    if not value.strip():
        raise UsageError("is empty: give a value, or remove the key")
    if not value.isprintable():
        raise UsageError("has a line break or an invisible character; a \\ is safe only in 'single quotes'")
    return value


def flag(value: str) -> bool:
    if value.lower() not in _FLAGS:
        raise UsageError("must be true or false")
    return _FLAGS[value.lower()]


def number(value: str) -> float:
    if not _NUMBER.fullmatch(value):
        raise UsageError("must be a number from 0 up, such as 2 or 0.85, with no unit, comma or percent sign")
    return float(value)


def whole_number(least: int, example: int) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not re.fullmatch(_DIGITS, value) or int(value) < least:
            raise UsageError(f"must be a whole number from {least} up, such as {example}")
        return int(value)

    return parse


def one_of(options: Mapping[str, T]) -> Callable[[str], T]:
    def parse(value: str) -> T:
        if value not in options:
            raise UsageError(f"is not a supported value; {suggestion(value, options)}")
        return options[value]

    return parse


def _period(value: str) -> float:
    if not (seconds := parse_duration(value)):
        raise UsageError("must be longer than 0")
    return seconds


def _endpoint(value: str) -> Endpoint:
    if not (endpoint := parse_endpoint(value)):
        raise UsageError("must be host:port, with no scheme or path")
    return endpoint


Text = Annotated[str, text]
Flag = Annotated[bool, flag]
Number = Annotated[float, number]
Duration = Annotated[float, parse_duration]
Period = Annotated[float, _period]
HostAndPort = Annotated[Endpoint, _endpoint]
