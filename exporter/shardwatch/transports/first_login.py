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
from shardwatch.settings import ClusterSettings
from shardwatch.transports.login_failures import refusal
from shardwatch.transports.pg_startup import error_field, wire_to

_OFFER_CLEARTEXT, _OFFER_SASL, _CHALLENGE = (struct.pack("!i", code) for code in (3, 10, 11))
_MOCK_SALT_BYTES = 32  # Picodata 25.5 to 26.2; a real user's salt has 16
_MOST_ITERATIONS = 1_000_000
LONGEST_SCRAM_LOGIN = 60.0


async def try_login(
    at: Endpoint, settings: ClusterSettings, database: str, password: str
) -> Literal["scram", "cleartext", "other"]:
    """What the server offers. Raises `LoginRefused` if it refuses SCRAM; leaving after another offer costs nothing."""
    async with asyncio.timeout(settings.timeout) as deadline, wire_to(at, settings.tls) as wire:
        # From the moment that the server has the user's name, leaving may count as a refusal.
        deadline.reschedule(asyncio.get_running_loop().time() + LONGEST_SCRAM_LOGIN)
        kind, offer = await wire.introduce(settings.user, database)
        if kind != b"R" or not offer.startswith(_OFFER_SASL):
            return "cleartext" if (kind, offer) == (b"R", _OFFER_CLEARTEXT) else "other"
        first = f"n=,r={secrets.token_hex(12)}".encode()
        choice = b"SCRAM-SHA-256\0" + struct.pack("!i", len(first) + 3) + b"n,," + first
        kind, challenge = await wire.exchange(b"p", choice)
        if kind != b"R" or not challenge.startswith(_CHALLENGE):
            raise refusal(error_field(challenge, b"M"))
        salt, proof = await asyncio.to_thread(_prove, password, first, challenge[4:])
        kind, verdict = await wire.exchange(b"p", proof)
        if kind == b"E":
            raise refusal(error_field(verdict, b"M"), user_exists=len(salt) != _MOCK_SALT_BYTES)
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
