"""The client's side of TLS."""

import ssl

from shardwatch.settings import Tls
from shardwatch.transports import Unsafe


def client_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise Unsafe(f"cannot load the TLS files: {error.strerror}") from None
    return context


def unverified_context() -> ssl.SSLContext:
    """Encryption without authentication, for a server that offers TLS when none was configured."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
