"""The first login with a password, made so as to learn whether a refusal counts towards a lock-out.

Picodata offers SCRAM to a user who does not exist, and a real SCRAM user loses one of four attempts to any
connection that does not log in. So we may keep trying for the first and must stop for the second, and libpq reports
both alike. They differ in the salt, which only a client that speaks the exchange itself can see.
"""

import asyncio
import base64
import hashlib
import hmac
import secrets
import struct
import unicodedata
from typing import Literal

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings, Tls
from shardwatch.transports import BadReply, LoginRefused, NoAnswer, scrub
from shardwatch.transports.tls import client_context, unverified_context

_TLS_REQUEST = struct.pack("!ii", 8, 80877103)
_PROTOCOL_3 = struct.pack("!i", 196608)
_OFFER_CLEARTEXT, _OFFER_SASL, _CHALLENGE = (struct.pack("!i", code) for code in (3, 10, 11))
_MOCK_SALT_BYTES = 32  # Picodata 25.5 to 26.2; a real user's salt has 16
_MOST_ITERATIONS = 1_000_000
_LONGEST_MESSAGE = 10_000
LONGEST_SCRAM_LOGIN = 60.0


def refusal(message: str, *, user_exists: bool = True) -> LoginRefused:
    # PostgreSQL says 'password authentication failed for user "name"', and locks nobody.
    is_picodata = "authentication failed for user '" in message
    return LoginRefused(scrub(message), counted=is_picodata and user_exists)


async def try_login(
    at: Endpoint, settings: ClusterSettings, database: str, password: str
) -> Literal["scram", "cleartext", "other"]:
    """What the server offers. Raises `LoginRefused` if it refuses SCRAM; leaving after another offer costs nothing."""
    async with asyncio.timeout(settings.timeout) as deadline:
        return await _try_login(at, settings.user, database, password, settings.tls, deadline)


async def _try_login(
    at: Endpoint, user: str, database: str, password: str, tls: Tls | None, deadline: asyncio.Timeout
) -> Literal["scram", "cleartext", "other"]:
    reader, writer = await asyncio.open_connection(at.host, at.port)

    async def exchange(kind: bytes, body: bytes) -> tuple[bytes, bytes]:
        writer.write(kind + struct.pack("!i", len(body) + 4) + body)
        reply_kind, length = struct.unpack("!ci", await reader.readexactly(5))
        if not 4 <= length <= _LONGEST_MESSAGE:
            raise ValueError
        return reply_kind, await reader.readexactly(length - 4)

    try:
        writer.write(_TLS_REQUEST)
        match await reader.readexactly(1):
            case b"S":
                context = client_context(tls) if tls else unverified_context()
                await writer.start_tls(context, server_hostname=(tls and tls.server_name) or at.host)
            case b"N" if tls:
                raise NoAnswer("the server does not offer TLS, which the config requires")
            case b"N":
                pass
            case _:
                raise ValueError
        # From the moment that the server has the user's name, leaving may count as a refusal.
        deadline.reschedule(asyncio.get_running_loop().time() + LONGEST_SCRAM_LOGIN)
        kind, offer = await exchange(b"", _PROTOCOL_3 + f"user\0{user}\0database\0{database}\0\0".encode())
        if kind != b"R" or not offer.startswith(_OFFER_SASL):
            return "cleartext" if (kind, offer) == (b"R", _OFFER_CLEARTEXT) else "other"
        first = f"n=,r={secrets.token_hex(12)}".encode()
        kind, challenge = await exchange(b"p", b"SCRAM-SHA-256\0" + struct.pack("!i", len(first) + 3) + b"n,," + first)
        if kind != b"R" or not challenge.startswith(_CHALLENGE):
            raise refusal(_error_text(challenge))
        salt, proof = await asyncio.to_thread(_prove, password, first, challenge[4:])
        kind, verdict = await exchange(b"p", proof)
        if kind == b"E":
            raise refusal(_error_text(verdict), user_exists=len(salt) != _MOCK_SALT_BYTES)
    except (ValueError, KeyError) as error:
        if isinstance(error, OSError):  # a certificate error is both
            raise
        raise BadReply("it does not speak the PostgreSQL protocol: check the port") from None
    finally:
        writer.transport.abort()
    return "scram"


def _prove(password: str, first: bytes, challenge: bytes) -> tuple[bytes, bytes]:
    """The salt, and the client's final message of RFC 5802."""
    fields = {part[:1]: part[2:] for part in challenge.split(b",")}
    salt, iterations = base64.b64decode(fields[b"s"]), int(fields[b"i"])
    if iterations > _MOST_ITERATIONS:
        raise ValueError
    salted = hashlib.pbkdf2_hmac("sha256", unicodedata.normalize("NFKC", password).encode(), salt, iterations)
    key = hmac.digest(salted, b"Client Key", "sha256")
    final = b"c=biws,r=" + fields[b"r"]
    signature = hmac.digest(hashlib.sha256(key).digest(), b",".join([first, challenge, final]), "sha256")
    return salt, final + b",p=" + base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))


def _error_text(body: bytes) -> str:
    fields = {part[:1]: part[1:] for part in body.split(b"\0")}
    return fields.get(b"M", b"the login was refused").decode(errors="replace")
