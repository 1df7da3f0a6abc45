"""The addresses of one cluster, in any form that a system takes, read as one."""

import re
from collections.abc import Iterable, Sequence

from shardwatch.addresses import Address, parse_address
from shardwatch.errors import UsageError
from shardwatch.systems import registry
from shardwatch.transports.connection_strings import is_connection_string, parse_connection_string

_BETWEEN_URLS = re.compile(r"[,\s]+(?=(?:jdbc:)?\w+://)")


def read_address(text: str) -> Address:
    """One text, which may hold several URLs."""
    text = text.strip()
    parts = _BETWEEN_URLS.split(text) if re.match(r"(jdbc:)?\w+://", text) else [text]
    return merged([_read_one(part) for part in parts])


def merged(addresses: Sequence[Address]) -> Address:
    """What one of them leaves out, it takes from the others. Where they differ, we do not guess."""
    names = dict.fromkeys(name for address in addresses for name in address.libpq)
    return Address(
        scheme=_agreed("scheme", (address.scheme for address in addresses)) or "",
        endpoints=tuple(dict.fromkeys(at for address in addresses for at in address.endpoints)),
        user=_agreed("user", (address.user for address in addresses)) or "",
        password=_agreed("password", (address.password for address in addresses)),
        database=_agreed("database", (address.database for address in addresses)) or "",
        libpq={name: _agreed(name, (address.libpq.get(name) for address in addresses)) or "" for name in names},
    )


def _read_one(text: str) -> Address:
    return parse_connection_string(text) if is_connection_string(text) else parse_address(text, registry.schemes())


def _agreed(part: str, values: Iterable[str | None]) -> str | None:
    stated = set(filter(None, values))
    if len(stated) > 1:
        raise UsageError(f"the addresses of one cluster must not differ in their {part}")
    return next(iter(stated), None)
