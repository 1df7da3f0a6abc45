"""The file of --web.config.file, in the format of Prometheus's exporter-toolkit."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar

from shardwatch.config.certificates import CertificateSection
from shardwatch.config.loader import Section, load_file
from shardwatch.config.values import Flag, Text, one_of, text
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


def _user_name(name: str) -> str:
    if ":" in name:
        raise UsageError("a user's name cannot hold a colon: write 'name: hash', with a space")
    return name


def _bcrypt_hash(value: str) -> bytes:
    if not _BCRYPT.fullmatch(value):
        raise UsageError("must be a bcrypt hash, as made by htpasswd -nBC 10 NAME, and not the password itself")
    return value.encode()


_Version = Annotated[ssl.TLSVersion, one_of(_VERSIONS)]
_HeaderValue = Annotated[str, lambda value: text(value) if value else ""]  # an empty one is not sent


@dataclass
class _TlsSection(CertificateSection):
    client_ca_file: Text | None = None
    client_auth_type: Annotated[ssl.VerifyMode, one_of(_CLIENT_AUTH)] | None = None
    client_allowed_sans: tuple[Text, ...] = ()
    min_version: _Version = ssl.TLSVersion.TLSv1_2
    max_version: _Version = ssl.TLSVersion.TLSv1_3
    prefer_server_cipher_suites: Flag = True

    refused: ClassVar = _REFUSED_IN_TLS


@dataclass
class _HttpSection(Section):
    http2: Flag = False
    headers: Annotated[Mapping[str, str], dict.fromkeys(_HEADERS, _HeaderValue)] = field(default_factory=dict)


@dataclass
class _File(Section):
    tls_server_config: _TlsSection | None = None
    http_server_config: _HttpSection | None = None
    basic_auth_users: Mapping[Annotated[str, _user_name], Annotated[bytes, _bcrypt_hash]] = field(default_factory=dict)

    refused: ClassVar = {"rate_limit": _UNSUPPORTED}


def read_web_config(path: Path) -> WebConfig:
    return load_file(path, _File, _web_config)


def _web_config(file: _File) -> WebConfig:
    tls, http = file.tls_server_config, file.http_server_config
    if http and http.http2:
        http.complain("http2", "shardwatch speaks only HTTP/1.1: write false, or remove the key")
    return WebConfig(
        tls=_server_tls(tls) if tls and tls.place.node.value else None,
        users=file.basic_auth_users,
        headers={name: value for name, value in http.headers.items() if value} if http else {},
        blank=file.place.node.value is None,
    )


def _server_tls(section: _TlsSection) -> ServerTls:
    for key in ("cert_file", "key_file"):
        if key not in section.place:
            section.place.complain(f"needs {key}")
    if section.min_version > section.max_version:
        section.complain("max_version", "is below min_version")
    _check_client_keys(section)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.maximum_version = section.min_version, section.max_version
    context.verify_mode = section.client_auth_type or ssl.CERT_NONE
    if not section.prefer_server_cipher_suites:
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    section.load_into(context, "client_ca_file")
    files = filter(None, map(section.file, ("cert_file", "key_file", "client_ca_file")))
    return ServerTls(context, tuple(files), frozenset(section.client_allowed_sans))


def _check_client_keys(section: _TlsSection) -> None:
    written, mode = section.place, section.client_auth_type
    if mode is None and "client_auth_type" in written:
        return  # it is wrong, and that is noted
    if mode and "client_ca_file" not in written:
        section.complain("client_auth_type", "needs client_ca_file")
    if not mode and "client_ca_file" in written:
        section.complain("client_ca_file", "has no effect without client_auth_type: RequireAndVerifyClientCert")
    if "client_allowed_sans" not in written:
        return
    if mode != ssl.CERT_REQUIRED:
        section.complain("client_allowed_sans", "needs client_auth_type: RequireAndVerifyClientCert")
    elif not written.at("client_allowed_sans").node.value:
        problem = "is empty: list the names, or remove the key to admit every client of the authority"
        section.complain("client_allowed_sans", problem)
