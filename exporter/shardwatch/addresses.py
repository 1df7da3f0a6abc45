"""Addresses as users type them and as clusters advertise them."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from shardwatch.errors import UsageError

Scheme = str  # the registry of systems has those that are known

_ENDPOINT = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|(\w[\w.-]{0,252})):([0-9]{1,5})", re.ASCII)
_FORM = "write postgres://user@host:port or tarantool://user@host:port"
# The last @ ends the credentials, so they may hold most characters bare. These would read as well another way: as a
# second address, as a host that has credentials of its own, or as a host with an @ in its database or a parameter.
_AMBIGUOUS = re.compile(r"://|@[\w.:\[\]-]+,|(^|@)[\w.\[\]-]+:\d+[/,]|\?\w+=")


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    port: int
    instance: str = field(default="", compare=False)  # whose port this is, once known
    database: str = field(default="", compare=False)  # the usual one there, where it is not the cluster's own

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Address:
    scheme: Scheme
    endpoints: tuple[Endpoint, ...]
    user: str = ""
    password: str | None = field(default=None, repr=False)
    database: str = ""
    libpq: Mapping[str, str] = field(default_factory=dict, repr=False)  # other parameters, such as sslmode


@dataclass(frozen=True, slots=True, repr=False)
class Url:
    scheme: Scheme
    user: str
    password: str | None
    hosts: list[str]  # each with its port, if it has one
    database: str
    query: str  # still escaped


def parse_endpoint(text: str, instance: str = "") -> Endpoint | None:
    """`host:port` or `[::1]:port`; None for anything else."""
    match = _ENDPOINT.fullmatch(text)
    if not match or not 0 < int(match[3]) < 65536:
        return None
    return Endpoint(match[1] or match[2], int(match[3]), instance)


def split_url(text: str, schemes: Collection[str]) -> Url:
    """Errors quote no part of the text: a mistyped address can have its password anywhere."""
    prefix, separator, rest = text.strip().partition("://")
    scheme = "postgres" if prefix.lower() == "postgresql" else prefix.lower()
    if not separator or scheme not in schemes:
        raise UsageError(f"the address has no known scheme: {_FORM}")
    if re.match(r"\w+://", rest):
        raise UsageError(f"the address has its scheme twice: {_FORM}")
    credentials, _, location = rest.rpartition("@")
    if _AMBIGUOUS.search(credentials):
        raise UsageError(
            "the address can be read in two ways: write a second @ as %40, and / as %2F and ? as %3F in a password"
        )
    if re.search(r"%(?![0-9A-Fa-f]{2})|%00|\x00", rest):
        raise UsageError("the address has a bad % escape: write % as %25, or use SHARDWATCH_PASSWORD")
    location, _, query = location.partition("?")
    hosts, _, database = location.partition("/")
    user, colon, password = credentials.partition(":")
    parts = [part.strip() for part in hosts.split(",")] if hosts else []
    return Url(scheme, unquote(user), unquote(password) if colon else None, parts, unquote(database), query)


def endpoints_of(hosts: Collection[str]) -> tuple[Endpoint, ...]:
    endpoints = [parse_endpoint(host) for host in hosts]
    if not endpoints or None in endpoints:
        raise UsageError(f"the address needs a host and a port from 1 to 65535: {_FORM}")
    return tuple(dict.fromkeys(filter(None, endpoints)))


def parse_address(text: str, schemes: Collection[str] = ("postgres", "tarantool")) -> Address:
    """The plain form, `scheme://user:password@host:port,host:port/database`. `systems.addresses` reads all others."""
    url = split_url(text, schemes)
    if url.query:
        raise UsageError("the address has ?parameters, which only a postgres:// address takes")
    return Address(url.scheme, endpoints_of(url.hosts), url.user, url.password, url.database)


def is_local(host: str) -> bool:
    """Whether the host means "this machine", and so says nothing to a client elsewhere."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback or address.is_unspecified


def dial(advertised: Endpoint, reached_at: str, address_map: Mapping[str, str]) -> Endpoint:
    """Where to call an advertised address. `reached_at` stands in for a wildcard or loopback host."""
    name = advertised.instance
    if mapped := address_map.get(str(advertised)) or address_map.get(advertised.host):
        return parse_endpoint(mapped, name) or Endpoint(mapped.strip("[]"), advertised.port, name)
    wildcard = advertised.host in ("0.0.0.0", "::")
    if wildcard or (is_local(advertised.host) and not is_local(reached_at)):
        return Endpoint(reached_at, advertised.port, name)
    return advertised
