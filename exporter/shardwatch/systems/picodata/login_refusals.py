"""What is remembered of refused logins: for each user and address, by every process that shares a state folder."""

import hashlib
import secrets

import msgspec
from msgspec.structs import replace

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes

_MOST_PASSWORDS = 8
# Many passwords share so short a digest, so it cannot confirm a guess. One in 16 million is taken for another.
_DIGEST_BYTES = 3


class RefusedPassword(msgspec.Struct, frozen=True):
    salt: bytes
    digest: bytes
    at: float  # Unix time
    everywhere: bool  # no instance had accepted it, so it is wrong for the whole cluster


class Refusals(msgspec.Struct, frozen=True, omit_defaults=True):
    count: int = 0  # since our last login there
    unfinished: tuple[float, ...] = ()  # when each began; one whose process was killed may have counted too
    passwords: tuple[RefusedPassword, ...] = ()
    is_postgresql: bool = False  # at the last login, so the next needs no care

    @property
    def most_counted(self) -> int:
        return self.count + len(self.unfinished)

    def begin(self, began: float) -> "Refusals":
        return replace(self, unfinished=(*self.unfinished, began))

    def not_counted(self, began: float | None) -> "Refusals":
        return replace(self, unfinished=tuple(each for each in self.unfinished if each != began))

    def refused(self, began: float | None, password: RefusedPassword) -> "Refusals":
        passwords = (*self.passwords, password)[-_MOST_PASSWORDS:]
        return replace(self.not_counted(began), count=self.count + 1, passwords=passwords, is_postgresql=False)

    def accepted(self, proved_right: list[RefusedPassword], *, is_postgresql: bool) -> "Refusals":
        """Picodata starts its count again. The other passwords are as wrong as they were."""
        still_wrong = tuple(each for each in self.passwords if each not in proved_right)
        return Refusals(passwords=still_wrong, is_postgresql=is_postgresql)


def note_key(user: str, at: Endpoint) -> str:
    return f"refused_logins.1:{user}@{str(at).lower()}"


async def forget(notes: Notes, user: str, at: Endpoint) -> bool:
    """Whether there was anything to forget."""
    refusals = notes.read_shared(note_key(user, at), Refusals) or Refusals()
    if not (refusals.most_counted or refusals.passwords):
        return False
    await notes.update_shared(note_key(user, at), Refusals, lambda _: Refusals())
    return True


def new_salt() -> bytes:
    return secrets.token_bytes(16)


def digest(password: str, salt: bytes) -> bytes:
    """Slow on purpose."""
    return hashlib.scrypt(password.encode(errors="surrogateescape"), salt=salt, n=2**14, r=8, p=2, dklen=_DIGEST_BYTES)
