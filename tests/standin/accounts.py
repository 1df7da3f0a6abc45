"""The monitoring user: its password, grants and tokens, which every instance shares."""

import base64
import hashlib
import hmac
import json
import os
import time

SCRAM_ITERATIONS = 4096
OPEN_TABLES = {"_pico_instance", "_pico_peer_address"}


def unpadded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Account:
    def __init__(self, user, password, method, exists):
        self.user, self.password, self.method, self.exists = user, password, method, exists
        self.salt, self.jwt_secret = os.urandom(16), os.urandom(16)
        self.may_log_in = True
        self.granted, self.revoked, self.reads_everything = set(), set(), False
        self.lifetimes = {"auth": 24 * 3600, "refresh": 365 * 24 * 3600}
        self.issued, self.expired_up_to = 0, {"auth": 0, "refresh": 0}

    def knows(self, user):
        return self.exists and user == self.user

    def may_read(self, table):
        if table in self.revoked:
            return table in OPEN_TABLES
        return self.reads_everything or table in self.granted or table.startswith("_pico_")

    def md5_response(self, salt):
        stored = hashlib.md5((self.password + self.user).encode()).hexdigest()
        return "md5" + hashlib.md5(stored.encode() + salt).hexdigest()

    def scram_signature(self, conversation, proof):
        """The server's signature if the client's proof is right, else None (RFC 5802, section 3)."""
        salted = hashlib.pbkdf2_hmac("sha256", self.password.encode(), self.salt, SCRAM_ITERATIONS)
        client_key = hmac.digest(salted, b"Client Key", "sha256")
        signature = hmac.digest(hashlib.sha256(client_key).digest(), conversation, "sha256")
        if proof != bytes(a ^ b for a, b in zip(client_key, signature, strict=True)):
            return None
        return hmac.digest(hmac.digest(salted, b"Server Key", "sha256"), conversation, "sha256")

    def _signature(self, text):
        return unpadded(hmac.digest(self.jwt_secret, text.encode(), "sha256"))

    def new_tokens(self):
        self.issued += 1
        tokens = {}
        for kind, lifetime in self.lifetimes.items():
            claims = {"sub": self.user, "typ": kind, "exp": int(time.time() + lifetime), "jti": self.issued}
            text = ".".join(unpadded(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
            tokens[kind] = f"{text}.{self._signature(text)}"
        return tokens

    def token_error(self, authorization, kind):
        """(error, errorMessage) as Picodata words them, or None for a good token."""
        if not authorization.startswith("Bearer "):
            return "authError", "invalid authorization header"
        parts = authorization.removeprefix("Bearer ").split(".")
        if len(parts) != 3:
            return "authError", "failed to decode jwt: invalid token structure"
        if parts[2] != self._signature(".".join(parts[:2])):
            return "authError", "invalid jwt: signature has failed verification"
        claims = json.loads(base64.urlsafe_b64decode(parts[1] + "=="))
        if claims["exp"] <= time.time() or claims["jti"] <= self.expired_up_to[claims["typ"]]:
            return "sessionExpired", "invalid jwt: token has expired"
        return None if claims["typ"] == kind else ("authError", "invalid token type")
