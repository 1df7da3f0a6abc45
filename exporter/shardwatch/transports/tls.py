"""The client's side of TLS."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path

from shardwatch.settings import Tls
from shardwatch.transports.errors import OwnTrouble


def requires_tls(libpq_options: Mapping[str, str]) -> bool:
    return libpq_options.get("sslmode") in ("require", "verify-ca", "verify-full")


def files_of(libpq_options: Mapping[str, str]) -> Tls:
    names = (libpq_options.get(key, "") for key in ("sslrootcert", "sslcert", "sslkey"))
    ca_file, cert_file, key_file = (None if name in ("", "system") else Path(name) for name in names)
    if "sslrootcert" not in libpq_options and os.path.exists(usual := os.path.expanduser("~/.postgresql/root.crt")):
        ca_file = Path(usual)
    return Tls(ca_file, cert_file, key_file)


def client_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise OwnTrouble(f"cannot load the TLS files: {error.strerror}") from None
    return _with_certificate(context, tls)


def context_like_libpq(options: Mapping[str, str]) -> ssl.SSLContext:
    """It verifies what libpq would: the issuer whenever an authority is named, and the host with `verify-full`."""
    files, mode = files_of(options), options.get("sslmode", "")
    if files.ca_file or mode.startswith("verify-"):
        context = client_context(files)
        context.check_hostname = mode == "verify-full"
        return context
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return _with_certificate(context, files)


def _with_certificate(context: ssl.SSLContext, tls: Tls) -> ssl.SSLContext:
    try:
        if tls.cert_file:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise OwnTrouble(f"cannot load the TLS files: {error.strerror}") from None
    return context
