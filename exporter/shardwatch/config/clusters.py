"""The `clusters` section."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardwatch.addresses import Address, Endpoint, parse_address, parse_endpoint
from shardwatch.config import values
from shardwatch.config.alerting import tunings
from shardwatch.config.fields import Field, Reader, Section
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings, Password, TableFilter, Tls

_REFUSED = {
    "password": "a password does not belong in this file: use password_file or password_env",
    "database": "the database goes in the address, as in postgres://user@host:port/database",
}
_REFUSED_IN_TLS = {"insecure_skip_verify": "certificates are always verified: give ca_file and server_name instead"}


def clusters(field: Field, *, secrets: bool) -> list[ClusterSettings]:
    return field.items(_Clusters(secrets, {}).read)


@dataclass
class _Clusters:
    secrets: bool  # whether to look at the files and variables that are named
    lines: dict[str, int]  # where each name was first used

    def read(self, field: Field) -> ClusterSettings | None:
        readers: dict[str, Reader[Any]] = {
            "name": values.text,
            "addresses": _addresses,
            "user": values.text,
            "password_file": self._password_file,
            "password_env": self._password_env,
            "tls": self._tls,
            "http_address": _endpoint,
            "allow_plain_http": values.flag,
            "address_map": _address_map,
            "weights": _weights,
            "replicasets": _replicasets,
            "interval": values.period,
            "sizes_interval": values.period,
            "timeout": values.period,
            "sizes_timeout": values.period,
            "tables": _tables,
            "max_series": values.count,
            "checks": tunings,
        }
        section = field.section(readers, _REFUSED)
        given = section.values
        if "addresses" not in section.fields:
            field.complain("needs addresses, such as postgres://user@host:port")
        address: Address | None = given.pop("addresses", None)
        given["password"] = _password(section, address)
        if address and not address.user and "user" not in section.fields:
            field.complain("needs a user, in the addresses or under the key user")
        if address and "name" not in section.fields:
            given["name"] = str(address.endpoints[0])
        if "name" in given:
            self._claim(given["name"], section.fields.get("name", field), field)
        if address is None or "name" not in given:
            return None
        if given.setdefault("user", address.user) != address.user and address.user:
            section.fields["user"].complain("differs from the user in the addresses: keep one of them")
        seeds = tuple(dict.fromkeys([*address.endpoints, *given.get("replicasets", ())]))
        return ClusterSettings(scheme=address.scheme, seeds=seeds, database=address.database, **given)

    def _claim(self, name: str, place: Field, cluster: Field) -> None:
        if name in self.lines:
            place.complain(f"the cluster on line {self.lines[name]} has the same name: give each its own")
        self.lines.setdefault(name, cluster.place.line)

    def _path(self, field: Field) -> Path:
        return values.readable_path(field) if self.secrets else values.path(field)

    def _password_file(self, field: Field) -> Password:
        password = Password(file=self._path(field))
        if self.secrets:
            password.read()
        return password

    def _password_env(self, field: Field) -> Password:
        variable = values.text(field)
        if self.secrets and variable not in os.environ:
            raise UsageError("no environment variable of this name is set; write the bare name, without a $")
        return Password(os.environ.get(variable, ""))

    def _tls(self, field: Field) -> Tls | None:
        if field.node.null:
            raise UsageError("has no value: write true, false, or settings such as ca_file")
        if field.node.kind == "scalar":
            return Tls() if values.flag(field) else None
        readers: dict[str, Reader[Any]] = {
            "ca_file": self._path,
            "cert_file": self._path,
            "key_file": self._path,
            "server_name": values.text,
        }
        section = field.section(readers, _REFUSED_IN_TLS)
        if "key_file" in section.fields and "cert_file" not in section.fields:
            section.fields["key_file"].complain("needs a cert_file")
        if self.secrets:
            load_certificates(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), section, "ca_file")
        return Tls(**section.values)


def load_certificates(context: ssl.SSLContext, section: Section, authority: str) -> None:
    """Loads `cert_file`, `key_file` and the file under the key `authority`, and notes those that are unusable."""
    files = section.values
    try:
        if authority in files:
            context.load_verify_locations(files[authority])
    except OSError:
        section.fields[authority].complain("this file holds no certificate in PEM format")
    try:
        if "cert_file" in files and ("key_file" in files) == ("key_file" in section.fields):
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(files["cert_file"], files.get("key_file"), password="")
    except OSError:
        section.fields["cert_file"].complain("must be a PEM certificate, and key_file its key without a passphrase")


def _password(section: Section, address: Address | None) -> Password:
    keys = [key for key in ("password_file", "password_env") if key in section.fields]
    passwords: list[Password] = [section.values.pop(key) for key in keys if key in section.values]
    if len(keys) > 1:
        section.fields["password_env"].complain("cannot be used together with password_file")
    if address and address.password is not None:
        if keys:
            section.fields[keys[0]].complain("the addresses hold a password too: keep one of them")
        return Password(address.password)
    return passwords[0] if passwords else Password(os.environ.get("SHARDWATCH_PASSWORD", ""))


def _addresses(field: Field) -> Address | None:
    if field.node.null or (field.node.kind == "list" and not field.node.children):
        raise UsageError("needs at least one address, such as postgres://user@host:port")
    addresses = field.items(lambda item: parse_address(values.text(item)))
    if not addresses:
        return None
    shared: dict[str, Any] = {}
    for part in ("scheme", "user", "password", "database"):
        stated = {getattr(address, part) for address in addresses} - {"", None}
        if len(stated) > 1:
            field.complain(f"the addresses of one cluster must not differ in their {part}")
        if stated:
            shared[part] = min(stated)
    return Address(endpoints=tuple(dict.fromkeys(at for each in addresses for at in each.endpoints)), **shared)


def _endpoint(field: Field) -> Endpoint:
    endpoint = parse_endpoint(values.text(field))
    if endpoint is None:
        raise UsageError("must be host:port, with no scheme or path")
    return endpoint


def _place(text: str) -> str:
    """A host or a host:port, spelt as `addresses.dial` looks it up."""
    if endpoint := parse_endpoint(text):
        return str(endpoint)
    ipv6 = text.count(":") > 1 and not text.startswith("[")
    if endpoint := parse_endpoint(f"[{text}]:1" if ipv6 else f"{text}:1"):
        return endpoint.host
    raise UsageError("each side must be a host or a host:port, as in 'db-0.svc:4327: 10.0.0.5:30432'")


def _address_map(field: Field) -> dict[str, str]:
    def pair(entry: Field) -> tuple[str, str]:
        advertised, reachable = _place(entry.place.text), _place(values.text(entry))
        if parse_endpoint(reachable) and not parse_endpoint(advertised):
            raise UsageError("sends every port of a host to one port: give a port on both sides, or on neither")
        return advertised, reachable

    return dict(filter(None, (entry.read(pair) for entry in field.entries().values())))


def _weights(field: Field) -> dict[str, float]:
    weights = {name: entry.read(values.number) for name, entry in field.entries().items()}
    return {name: weight for name, weight in weights.items() if weight is not None}


def _replicasets(field: Field) -> dict[Endpoint, str]:
    homes: dict[Endpoint, str] = {}
    for name, entry in field.entries().items():
        for at in entry.items(_endpoint):
            if homes.setdefault(at, name) != name:
                entry.complain("has a server that an earlier replicaset has too")
    return homes


def _tables(field: Field) -> TableFilter:
    def patterns(each: Field) -> tuple[str, ...]:
        return tuple(each.items(values.text))

    return TableFilter(**field.section({"include": patterns, "exclude": patterns}).values)
