"""Readers of single values. The declared type decides what the text means."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from shardwatch.config.fields import Field, Reader, suggestion
from shardwatch.errors import UsageError
from shardwatch.text.durations import parse_duration

T = TypeVar("T")

_DIGITS = r"[0-9](?:_?[0-9]){0,17}"
_NUMBER = re.compile(rf"(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{{1,2}})?")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def scalar(field: Field) -> str:
    if field.node.kind != "scalar":
        raise UsageError("must be a single value: put quotes around one that starts with [ or { or has ': ' in it")
    if field.node.null:
        raise UsageError("has no value: give one, or remove the key")
    return field.node.text


def passage(field: Field) -> str:
    """Text that may be empty or span lines."""
    value = scalar(field)
    if field.node.doubt:
        raise UsageError(field.node.doubt)
    return value


def text(field: Field) -> str:
    value = passage(field)
    if not value.strip():
        raise UsageError("is empty: give a value, or remove the key")
    if not value.isprintable():
        raise UsageError("has a line break or an invisible character; a \\ is safe only in 'single quotes'")
    return value


def flag(field: Field) -> bool:
    value = _FLAGS.get(scalar(field).lower())
    if value is None:
        raise UsageError("must be true or false")
    return value


def number(field: Field) -> float:
    if not _NUMBER.fullmatch(value := scalar(field)):
        raise UsageError("must be a number from 0 up, such as 2 or 0.85, with no unit, comma or percent sign")
    return float(value)


def count(field: Field) -> int:
    if not re.fullmatch(_DIGITS, value := scalar(field)) or not int(value):
        raise UsageError("must be a whole number from 1 up, such as 25000")
    return int(value)


def duration(field: Field) -> float:
    return parse_duration(scalar(field))


def period(field: Field) -> float:
    if not (seconds := duration(field)):
        raise UsageError("must be longer than 0")
    return seconds


def path(field: Field) -> Path:
    # Links are not resolved: Kubernetes replaces a secret by pointing its link elsewhere.
    return field.file.absolute().parent / text(field)


def readable_path(field: Field) -> Path:
    file = path(field)
    try:
        file.open("rb").close()
    except OSError as error:
        raise UsageError(f"cannot read this file: {error.strerror}") from None
    return file


def choice(options: Mapping[str, T]) -> Reader[T]:
    def read(field: Field) -> T:
        if (value := scalar(field)) not in options:
            raise UsageError(f"is not a supported value; {suggestion(value, options)}")
        return options[value]

    return read
