"""HTTP basic authentication against bcrypt hashes."""

import asyncio
import base64
import hmac
import secrets
from collections import OrderedDict
from collections.abc import Mapping

import bcrypt

_REMEMBERED = 256
_BCRYPT_BYTES = 72  # bcrypt reads no more of a password, and the library raises on a longer one


class Users:
    def __init__(self, hashes: Mapping[str, bytes]) -> None:
        self._hashes = {name.encode(): hashed for name, hashed in hashes.items()}
        # An unknown name costs as much as the dearest real one, so that timing does not tell them apart.
        self._dummy = max(hashes.values(), key=lambda hashed: hashed[4:6])
        self._key = secrets.token_bytes(32)
        # Kept apart, so that wrong guesses cannot push out a right password.
        self._verdicts: dict[bool, OrderedDict[bytes, None]] = {True: OrderedDict(), False: OrderedDict()}
        self._hashing = asyncio.Lock()

    async def admit(self, authorization: str) -> bool:
        scheme, _, encoded = authorization.partition(" ")
        try:
            credentials = base64.b64decode(encoded.strip(), validate=True)
        except ValueError:
            return False
        if scheme.lower() != "basic" or b":" not in credentials:
            return False
        digest = hmac.digest(self._key, credentials, "sha256")
        if (verdict := self._recall(digest)) is not None:
            return verdict
        async with self._hashing:  # a flood of guesses gets one core at most
            if (verdict := self._recall(digest)) is None:
                verdict = await asyncio.to_thread(self._verify, credentials)
                remembered = self._verdicts[verdict]
                remembered[digest] = None
                if len(remembered) > _REMEMBERED:
                    remembered.popitem(last=False)
        return verdict

    def _recall(self, digest: bytes) -> bool | None:
        return next((verdict for verdict, digests in self._verdicts.items() if digest in digests), None)

    def _verify(self, credentials: bytes) -> bool:
        name, _, password = credentials.partition(b":")
        return bcrypt.checkpw(password[:_BCRYPT_BYTES], self._hashes.get(name, self._dummy)) and name in self._hashes
