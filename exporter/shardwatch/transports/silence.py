"""Socket errors in a few plain words. Libraries' own texts can be empty, or hold a URL or a header."""

import os
import socket
import ssl

from shardwatch.transports import NoAnswer, PortClosed, Silence


def silence(error: BaseException, timeout: float) -> NoAnswer:
    if isinstance(error, TimeoutError):
        return Silence(f"no answer in {timeout:g} s")
    if isinstance(error, ssl.SSLCertVerificationError):
        return NoAnswer(f"its certificate is not trusted ({error.verify_message}): see tls in the config")
    if isinstance(error, ssl.SSLError):
        return NoAnswer(f"TLS failed ({error.reason})")
    if isinstance(error, socket.gaierror | UnicodeError):
        return NoAnswer("the host name does not resolve")
    if isinstance(error, ConnectionRefusedError):
        return PortClosed("connection refused")
    if isinstance(error, OSError) and error.errno:
        return NoAnswer(os.strerror(error.errno).lower())
    return NoAnswer("the connection was refused or lost")
