"""What a socket error says about the server, in a few plain words. Libraries' own texts can hold a URL or a header."""

import errno
import os
import ssl

from shardwatch.transports.errors import NoAnswer, OwnTrouble, PortClosed, RequestError, Silence, TlsFailed

# This machine has run out of something, has no network, or forbids the connection itself.
OWN_ERRNOS = (
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOBUFS,
    errno.ENOMEM,
    errno.EADDRNOTAVAIL,
    errno.EAFNOSUPPORT,
    errno.ENETDOWN,
    errno.ENETUNREACH,
    errno.EACCES,
    errno.EPERM,
)
SERVER_ERRNOS = (errno.ECONNREFUSED, errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ECONNRESET)


def from_errno(number: int) -> RequestError:
    words = os.strerror(number).lower()
    if number in OWN_ERRNOS:
        return OwnTrouble(f"shardwatch cannot open a connection: {words}")
    if number == errno.ECONNREFUSED:
        return PortClosed(words)
    return Silence(words) if number == errno.ETIMEDOUT else NoAnswer(words)


def from_exception(error: BaseException) -> RequestError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return TlsFailed(f"its certificate is not trusted ({error.verify_message}): see tls in the config")
    if isinstance(error, ssl.SSLError):
        return TlsFailed(f"TLS failed ({error.reason})")
    if isinstance(error, OSError) and error.errno:
        return from_errno(error.errno)
    return NoAnswer("the connection was lost")
