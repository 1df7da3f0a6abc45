"""A login made so as to learn whether a refusal counts towards a lock-out.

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

from shardwatch.transports import LoginRefused, scrub
from shardwatch.transports.pg_startup import Wire, error_field

_OFFER_SASL, _CHALLENGE = (struct.pack("!i", code) for code in (10, 11))
_MOCK_SALT_BYTES = 32  # Picodata 25.5 to 26.2; a real user's salt has 16
_MOST_ITERATIONS = 1_000_000

Outcome = Literal["accepted", "no_such_user", "not_scram"]


def is_picodatas(refusal: str) -> bool:
    """PostgreSQL has double quotes in its place, and locks nobody."""
    return "authentication failed for user '" in refusal


async def try_scram(wire: Wire, user: str, password: str) -> Outcome:
    """Raises `LoginRefused` if Picodata refuses a user that it knows. Leaving after another offer costs nothing."""
    kind, reply = await wire.introduce(user, wire.login.database)
    salt = b""
    if kind == b"R" and reply.startswith(_OFFER_SASL):
        first = f"n=,r={secrets.token_hex(12)}".encode()
        choice = b"SCRAM-SHA-256\0" + struct.pack("!i", len(first) + 3) + b"n,," + first
        kind, reply = await wire.exchange(b"p", choice)
        if kind == b"R" and reply.startswith(_CHALLENGE):
            salt, proof = await asyncio.to_thread(_prove, password, first, reply[4:])
            kind, reply = await wire.exchange(b"p", proof)
            if kind == b"R":
                return "accepted"
    if kind != b"E" or not is_picodatas(message := error_field(reply, b"M")):
        return "not_scram"  # or not Picodata: libpq can tell the rest
    if len(salt) == _MOCK_SALT_BYTES:
        return "no_such_user"
    raise LoginRefused(scrub(message))


def _prove(password: str, first: bytes, challenge: bytes) -> tuple[bytes, bytes]:
    """The salt, and the client's final message of RFC 5802."""
    fields = {part[:1]: part[2:] for part in challenge.split(b",")}
    salt, iterations = base64.b64decode(fields[b"s"]), int(fields[b"i"])
    if iterations > _MOST_ITERATIONS:
        raise ValueError
    salted = hashlib.pbkdf2_hmac(
        "sha256", unicodedata.normalize("NFKC", password).encode(errors="surrogateescape"), salt, iterations
    )
    key = hmac.digest(salted, b"Client Key", "sha256")
    final = b"c=biws,r=" + fields[b"r"]
    signature = hmac.digest(hashlib.sha256(key).digest(), b",".join([first, challenge, final]), "sha256")
    return salt, final + b",p=" + base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))
