"""The `clusters` section."""

import os
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from shardwatch.addresses import Address, Endpoint, parse_endpoint
from shardwatch.config.alerting import Checks, tunings
from shardwatch.config.certificates import CertificateSection
from shardwatch.config.loader import Section
from shardwatch.config.values import Flag, HostAndPort, Number, Period, Text, text, whole_number
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings, Password, TableFilter, Tls, Tunings
from shardwatch.systems.addresses import merged, read_address


def _host_or_endpoint(value: str) -> str:
    """Spelt as `addresses.dial` looks it up."""
    if endpoint := parse_endpoint(value):
        return str(endpoint)
    ipv6 = value.count(":") > 1 and not value.startswith("[")
    if endpoint := parse_endpoint(f"[{value}]:1" if ipv6 else f"{value}:1"):
        return endpoint.host
    raise UsageError("each side must be a host or a host:port, as in 'db-0.svc:4327: 10.0.0.5:30432'")


_HostOrEndpoint = Annotated[str, _host_or_endpoint]
_Standbys = Annotated[int, whole_number(0, example=1)]


@dataclass
class _TlsSection(CertificateSection):
    ca_file: Text | None = None
    server_name: Text | None = None

    refused: ClassVar = {
        "insecure_skip_verify": "certificates are always verified: give ca_file and server_name instead"
    }


@dataclass
class _TablesSection(Section):
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()


@dataclass
class ClusterSection(Section):
    """None leaves the default of `ClusterSettings`."""

    name: Text | None = None
    addresses: tuple[Annotated[Address, lambda value: read_address(text(value))], ...] = field(default=(), repr=False)
    user: Text | None = None
    password_file: Text | None = None
    password_env: Text | None = None
    tls: Flag | _TlsSection = False
    http_address: HostAndPort | None = None
    allow_plain_http: Flag | None = None
    auth_login_attempt_max: Annotated[int, whole_number(1, example=4)] | None = None
    address_map: Mapping[_HostOrEndpoint, _HostOrEndpoint] = field(default_factory=dict)
    weights: Mapping[str, Number] | None = None
    replicasets: Mapping[str, tuple[HostAndPort, ...]] = field(default_factory=dict)
    standbys: _Standbys | Mapping[str, _Standbys] | None = None
    patroni: tuple[HostAndPort, ...] | None = None
    interval: Period | None = None
    sizes_interval: Period | None = None
    timeout: Period | None = None
    sizes_timeout: Period | None = None
    tables: _TablesSection | None = None
    max_series: Annotated[int, whole_number(1, example=25000)] | None = None
    checks: Checks = field(default_factory=dict)

    refused: ClassVar = {
        "password": "a password does not belong in this file: use password_file or password_env",
        "database": "the database goes in the address, as in postgres://user@host:port/database",
    }


def cluster_settings(
    sections: Sequence[ClusterSection], checks: Tunings, *, secrets: bool
) -> tuple[ClusterSettings, ...]:
    """`secrets` says whether to look at the files and variables that are named."""
    clusters = []
    first_lines: dict[str, int] = {}
    for section in sections:
        address = _address(section)
        settings = _settings(section, address or Address("postgres", ()), checks, secrets)
        if settings.name in first_lines:
            place = section.place.at("name") if section.name else section.place
            place.complain(f"the cluster on line {first_lines[settings.name]} has the same name: give each its own")
        elif settings.name:
            first_lines[settings.name] = section.place.node.line
        clusters.append(settings)
    return tuple(clusters)


def _settings(section: ClusterSection, address: Address, checks: Tunings, secrets: bool) -> ClusterSettings:
    replicasets = _replicasets(section)
    return ClusterSettings(
        name=section.name or next(map(str, address.endpoints), ""),
        scheme=address.scheme,
        seeds=tuple(dict.fromkeys([*address.endpoints, *replicasets])),
        user=section.user or address.user,
        password=_password(section, address, secrets),
        database=address.database,
        libpq=address.libpq,
        tls=_tls(section.tls, secrets),
        address_map=_address_map(section),
        replicasets=replicasets,
        tables=TableFilter(section.tables.include, section.tables.exclude) if section.tables else TableFilter(),
        checks=tunings(section.checks, checks),
        **section.given("http_address", "allow_plain_http", "weights", "standbys", "patroni", "max_series"),
        **section.given("interval", "sizes_interval", "timeout", "sizes_timeout", "auth_login_attempt_max"),
    )


def _address(section: ClusterSection) -> Address | None:
    """The addresses as one."""
    if "addresses" not in section.place:
        section.place.complain("needs addresses, such as postgres://user@host:port")
    elif not section.place.at("addresses").node.value:
        section.complain("addresses", "needs at least one address, such as postgres://user@host:port")
    if not section.addresses:
        return None
    with section.place.at("addresses").noting_mistakes():
        address = merged(section.addresses)
        _check_against(address, section)
        return address
    return None


def _check_against(address: Address, section: ClusterSection) -> None:
    if not address.user and "user" not in section.place:
        section.place.complain("needs a user, in the addresses or under the key user")
    # An address without a user has taken $PGUSER, which the key outranks.
    if section.user and address.user not in ("", section.user, os.environ.get("PGUSER")):
        section.complain("user", "differs from the user in the addresses: keep one of them")
    if address.scheme != "postgres":
        for key in section.given("standbys", "patroni"):
            section.complain(key, "is for PostgreSQL only")


def _password(section: ClusterSection, address: Address, secrets: bool) -> Password:
    keys = list(section.given("password_file", "password_env"))
    if len(keys) > 1:
        section.complain("password_env", "cannot be used together with password_file")
    if address.password is not None:
        if keys:
            section.complain(keys[0], "the addresses hold a password too: keep one of them")
        return Password(address.password)
    if file := section.file("password_file", must_exist=secrets):
        if secrets:
            with section.place.at("password_file").noting_mistakes():
                Password(file=file).read()
        return Password(file=file)
    if secrets and section.password_env and section.password_env not in os.environ:
        problem = "no environment variable of this name is set; write the bare name, without a $"
        section.complain("password_env", problem)
    return Password(os.environ.get(section.password_env or "SHARDWATCH_PASSWORD", ""))


def _tls(section: bool | _TlsSection, secrets: bool) -> Tls | None:
    if isinstance(section, bool):
        return Tls() if section else None
    if "key_file" in section.place and "cert_file" not in section.place:
        section.complain("key_file", "needs a cert_file")
    if secrets:
        section.load_into(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "ca_file")
    files = {key: section.file(key, must_exist=False) for key in ("ca_file", "cert_file", "key_file")}
    return Tls(**files, server_name=section.server_name)


def _address_map(section: ClusterSection) -> Mapping[str, str]:
    for advertised, reachable in section.address_map.items():
        if parse_endpoint(reachable) and not parse_endpoint(advertised):
            problem = "sends every port of a host to one port: give a port on both sides, or on neither"
            section.complain("address_map", problem)
    return section.address_map


def _replicasets(section: ClusterSection) -> dict[Endpoint, str]:
    names: dict[Endpoint, str] = {}
    for name, members in section.replicasets.items():
        if any(names.get(member, name) != name for member in members):
            section.place.at("replicasets").at(name, known=False).complain(
                "has a server that an earlier replicaset has too"
            )
        names |= dict.fromkeys(members, name)
    return names
