"""The file of --web.config.file, in the format of Prometheus's exporter-toolkit."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shardwatch.config import values
from shardwatch.config.clusters import load_certificates
from shardwatch.config.fields import Field, Reader, read_file
from shardwatch.errors import UsageError

_CLIENT_AUTH = {
    "NoClientCert": ssl.CERT_NONE,
    "VerifyClientCertIfGiven": ssl.CERT_OPTIONAL,
    "RequireAndVerifyClientCert": ssl.CERT_REQUIRED,
}
_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}
_UNSUPPORTED = "shardwatch does not support this key of exporter-toolkit"
_REFUSED_IN_TLS = {
    **{key: f"{_UNSUPPORTED}: use {key}_file" for key in ("cert", "key", "client_ca")},
    **dict.fromkeys(("cipher_suites", "curve_preferences"), _UNSUPPORTED),
}
_HEADERS = (
    "Content-Security-Policy",
    "Strict-Transport-Security",
    "X-Content-Type-Options",
    "X-Frame-Options",
    "X-XSS-Protection",
)
# The salt's last character holds only two bits, and the bcrypt library refuses one that has others set.
_BCRYPT = re.compile(r"\$2[aby]\$(0[4-9]|[12][0-9]|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")


@dataclass(frozen=True)
class ServerTls:
    context: ssl.SSLContext
    files: tuple[Path, ...]
    allowed_names: frozenset[str]


@dataclass(frozen=True)
class WebConfig:
    tls: ServerTls | None = None
    users: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # bcrypt hashes by name
    headers: Mapping[str, str] = field(default_factory=dict)
    blank: bool = False


def read_web_config(path: Path) -> WebConfig:
    return read_file(path, _web_config)


def _web_config(root: Field) -> WebConfig:
    readers: dict[str, Reader[Any]] = {
        "tls_server_config": _tls,
        "http_server_config": _http,
        "basic_auth_users": _users,
    }
    given = root.section(readers, {"rate_limit": _UNSUPPORTED}).values
    return WebConfig(
        given.get("tls_server_config"),
        given.get("basic_auth_users", {}),
        given.get("http_server_config", {}),
        blank=root.node.null,
    )


def _tls(field: Field) -> ServerTls | None:
    readers: dict[str, Reader[Any]] = {
        "cert_file": values.readable_path,
        "key_file": values.readable_path,
        "client_ca_file": values.readable_path,
        "client_auth_type": values.choice(_CLIENT_AUTH),
        "client_allowed_sans": _allowed_names,
        "min_version": values.choice(_VERSIONS),
        "max_version": values.choice(_VERSIONS),
        "prefer_server_cipher_suites": values.flag,
    }
    section = field.section(readers, _REFUSED_IN_TLS)
    given, fields = section.values, section.fields
    if not fields:
        return None
    for key in ("cert_file", "key_file"):
        if key not in fields:
            field.complain(f"needs {key}")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = given.get("min_version", _VERSIONS["TLS12"])
    context.maximum_version = given.get("max_version", _VERSIONS["TLS13"])
    if context.minimum_version > context.maximum_version:
        fields["max_version"].complain("is below min_version")
    if not given.get("prefer_server_cipher_suites", True):
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    load_certificates(context, section, "client_ca_file")

    context.verify_mode = given.get("client_auth_type", ssl.CERT_NONE)
    if ("client_auth_type" in given) == ("client_auth_type" in fields):
        if context.verify_mode != ssl.CERT_NONE and "client_ca_file" not in fields:
            fields["client_auth_type"].complain("needs client_ca_file")
        if context.verify_mode == ssl.CERT_NONE and "client_ca_file" in fields:
            fields["client_ca_file"].complain("has no effect without client_auth_type: RequireAndVerifyClientCert")
        if context.verify_mode != ssl.CERT_REQUIRED and "client_allowed_sans" in fields:
            fields["client_allowed_sans"].complain("needs client_auth_type: RequireAndVerifyClientCert")
    files = tuple(value for value in given.values() if isinstance(value, Path))
    return ServerTls(context, files, given.get("client_allowed_sans", frozenset()))


def _allowed_names(field: Field) -> frozenset[str]:
    if not field.node.children and (field.node.null or field.node.kind == "list"):
        raise UsageError("is empty: list the names, or remove the key to admit every client of the authority")
    return frozenset(field.items(values.text))


def _http(field: Field) -> dict[str, str]:
    readers: dict[str, Reader[Any]] = {"http2": _http2, "headers": _headers}
    headers: dict[str, str] = field.section(readers).values.get("headers", {})
    return headers


def _http2(field: Field) -> None:
    if values.flag(field):
        raise UsageError("shardwatch speaks only HTTP/1.1: write false, or remove the key")


def _headers(field: Field) -> dict[str, str]:
    def unless_blank(header: Field) -> str | None:
        return values.text(header) if header.node.text or header.node.children else None

    return field.section(dict.fromkeys(_HEADERS, unless_blank)).values


def _users(field: Field) -> dict[str, bytes]:
    hashes = {name: entry.read(_bcrypt_hash) for name, entry in field.entries().items()}
    return {name: hashed for name, hashed in hashes.items() if hashed}


def _bcrypt_hash(field: Field) -> bytes:
    if ":" in field.place.text:
        raise UsageError("a user's name cannot hold a colon: write 'name: hash', with a space")
    if not _BCRYPT.fullmatch(hashed := values.scalar(field)):
        raise UsageError("must be a bcrypt hash, as made by htpasswd -nBC 10 NAME, and not the password itself")
    return hashed.encode()
