"""Addresses as users type them and as clusters advertise them."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from shardwatch.errors import UsageError

Scheme = str

_ENDPOINT = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|(\w[\w.-]{0,252})):([0-9]{1,5})", re.ASCII)
_FORM = "write postgres://user@host:port or tarantool://user@host:port"


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    port: int
    # Whose port this is, once known. Picodata counts refused logins per instance, over all of its ports.
    instance: str = field(default="", compare=False)
    database: str = field(default="", compare=False)  # where it is not the cluster's own

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Address:
    scheme: Scheme
    endpoints: tuple[Endpoint, ...]
    user: str = ""
    password: str | None = field(default=None, repr=False)
    database: str = ""


def parse_endpoint(text: str, instance: str = "") -> Endpoint | None:
    """`host:port` or `[::1]:port`; None for anything else."""
    match = _ENDPOINT.fullmatch(text)
    if not match or not 0 < int(match[3]) < 65536:
        return None
    return Endpoint(match[1] or match[2], int(match[3]), instance)


def parse_address(text: str, schemes: Collection[str] = ("postgres", "tarantool")) -> Address:
    """Errors quote no part of the text: a mistyped address can have its password anywhere."""
    prefix, separator, rest = text.strip().partition("://")
    scheme = prefix.lower().replace("postgresql", "postgres")
    if not separator or scheme not in schemes:
        raise UsageError(f"the address has no known scheme: {_FORM}")
    if re.match(r"\w+://", rest):
        raise UsageError(f"the address has its scheme twice: {_FORM}")
    # The last @ ends the credentials, so a password may hold any character but a bare %.
    credentials, _, location = rest.rpartition("@")
    hosts, _, database = location.partition("/")
    if "?" in location:
        raise UsageError("the address has ?parameters, which are not supported: set TLS in the config file")
    endpoints = [parse_endpoint(part.strip()) for part in hosts.split(",")]
    if None in endpoints:
        raise UsageError(f"the address needs a host and a port from 1 to 65535: {_FORM}")
    if re.search(r"%(?![0-9A-Fa-f]{2})|%00", credentials + database):
        raise UsageError("the address has a bad % escape: write % as %25, or use SHARDWATCH_PASSWORD")
    user, colon, password = credentials.partition(":")
    unique = tuple(dict.fromkeys(filter(None, endpoints)))
    return Address(scheme, unique, unquote(user), unquote(password) if colon else None, unquote(database))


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
