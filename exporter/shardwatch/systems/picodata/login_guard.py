"""Never lock the user out. Picodata does that on an instance after a few refusals in a row, and has no timer.

Three rules keep us from it. A password that no instance has accepted is tried on one instance at a time, and after
one refusal on none. An attempt is written down before it is made, in case the process is killed in the middle. And
no instance is brought to its last attempt. Until a server shows that it is PostgreSQL, it is taken to be Picodata.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from shardwatch.addresses import Endpoint
from shardwatch.advice import Command
from shardwatch.memory import Notes
from shardwatch.settings import ClusterSettings
from shardwatch.systems.picodata.commands import UNLOCK_USER
from shardwatch.systems.picodata.login_refusals import Refusals, RefusedPassword, digest, new_salt, note_key
from shardwatch.systems.picodata.login_scram import is_picodatas, try_scram
from shardwatch.transports import LoginRefused, RequestError
from shardwatch.transports.logins import Login, Logins
from shardwatch.transports.pg_connection import PgConnection
from shardwatch.transports.pg_startup import Wire, optional_wire

T = TypeVar("T")

FORGET = Command("FORGET", "shell", "shardwatch forget-logins {address:shell}")

LONGEST_LINE = 10.0  # that a login waits behind a server that has stalled in the middle of another
JUST_ACCEPTED = 60.0  # for this long a password that an instance accepted is taken to be right
_OTHER_PROCESS_SECONDS = 1.5  # that we wait for the outcome of another process's login
_STEP_BACK_SECONDS = 0.2  # for each refusal, so that an instance with fewer is tried first


@dataclass
class _Attempt:
    login: Login
    password: str
    began: float | None = None  # if it is written down


class LoginGuard(Logins):
    may_lock_out = True

    def __init__(self, settings: ClusterSettings, notes: Notes) -> None:
        super().__init__(settings)
        self._notes = notes
        self._one_at_a_time = asyncio.Lock()
        self._accepted: dict[str, float] = {}  # when each password last was
        self._digests: dict[tuple[str, bytes], bytes] = {}
        self._uses_scram = True  # Picodata counts a SCRAM login that is left unfinished
        self.last_refusal: LoginRefused | None = None  # that counted, since the last login that was accepted

    def just_accepted(self) -> str | None:
        """The password, if it is safe to use on any instance and by any protocol."""
        password = max(self._accepted, key=self._accepted.__getitem__, default=None)
        return password if password is not None and self._is_right(password) else None

    def require_new_login(self) -> None:
        """Something suggests that the user has changed, so only a new login can show the password to be right."""
        self._accepted = dict.fromkeys(self._accepted, 0.0)

    async def try_password(self, login: Login, log_in: Callable[[str], Awaitable[T]], password: str) -> T:
        attempt = _Attempt(login, password)
        await self._stop_if_refused_before(attempt)
        if not password or not self._needs_care(login.at):
            return await self._note_outcome(attempt, log_in(password))
        try:
            return await self._try_with_care(attempt, log_in)
        except ConnectionRefusedError:
            if self._refusals(login.at).unfinished:  # they were cut off by its end, and its count has ended with it
                await self._change(login.at, lambda refusals: replace(refusals, unfinished=()))
            raise

    async def _try_with_care(self, attempt: _Attempt, log_in: Callable[[str], Awaitable[T]]) -> T:
        password = attempt.password
        # The server answers something first, so that a silent one holds up no other, and queues no login of ours.
        async with optional_wire(attempt.login, self.settings) as wire, self._turn(attempt):
            if self._uses_scram or password not in self._accepted:
                await self._write_down(attempt)
            if not self._needs_care(attempt.login.at):
                return await self._note_outcome(attempt, log_in(password))
            return await self._note_outcome(attempt, self._probe_and_log_in(attempt, wire, log_in))

    async def _probe_and_log_in(self, attempt: _Attempt, wire: Wire | None, log_in: Callable[[str], Awaitable[T]]) -> T:
        if wire:
            outcome = await try_scram(wire, self.settings.user, attempt.password)
            wire.close()
            if outcome == "no_such_user":
                # Picodata does not count this, so it is tried again: the user may be about to be created.
                raise LoginRefused(f"there is no user '{self.settings.user}' yet")
            self._uses_scram = outcome == "accepted"
        return await log_in(attempt.password)

    @contextlib.asynccontextmanager
    async def _turn(self, attempt: _Attempt) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            if attempt.password not in self._accepted:
                attempt.login.held_up_by = "the password is being tried on another server first"
                await asyncio.sleep(_STEP_BACK_SECONDS * min(self._refusals(attempt.login.at).most_counted, 5))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(LONGEST_LINE):
                        await stack.enter_async_context(self._one_at_a_time)
                attempt.login.held_up_by = ""
                if attempt.password in self._accepted or not self.may_lock_out:
                    await stack.aclose()
                await self._stop_if_refused_before(attempt)
            yield

    async def _stop_if_refused_before(self, attempt: _Attempt) -> None:
        if self._is_right(attempt.password):
            return
        here = attempt.login.at
        places = [here] if attempt.password in self._accepted else dict.fromkeys([here, *self.settings.seeds])
        for at in places:
            if any(at == here or each.everywhere for each in await self._refusals_of(attempt.password, at)):
                raise self._refusal(at, f"authentication failed for user '{self.settings.user}'")

    async def _write_down(self, attempt: _Attempt) -> None:
        """Raises if the attempt could be the one that locks the user."""
        at, is_right = attempt.login.at, self._is_right(attempt.password)
        most = max(self.settings.auth_login_attempt_max - 1, 1)

        def begin(refusals: Refusals) -> Refusals:
            has_room = refusals.most_counted < most or (is_right and not refusals.unfinished)
            return refusals.begin(now) if has_room and not _is_under_way(refusals, now) else refusals

        while self._needs_care(at):
            now = time.time()
            attempt.login.held_up_by = "the state folder is slow to take a note of the login"
            refusals = await self._change(at, begin)
            if now in refusals.unfinished:
                attempt.began = now
                break
            if not _is_under_way(refusals, now):
                raise self._refusal(at, f"{refusals.most_counted} logins have failed, and more could lock the user")
            attempt.login.held_up_by = "another shardwatch is logging in there"
            await asyncio.sleep(_STEP_BACK_SECONDS)
        attempt.login.held_up_by = ""
        try:
            await self._stop_if_refused_before(attempt)  # another process may have just tried the same password
        except LoginRefused:
            await self._not_counted(attempt)
            raise

    async def _note_outcome(self, attempt: _Attempt, logging_in: Awaitable[T]) -> T:
        at, began, steps = attempt.login.at, attempt.began, attempt.login.steps
        try:
            session = await logging_in
        except (OSError, EOFError, ValueError):
            if attempt.login.steps == steps:  # it hung up before it had offered a way to log in
                await self._not_counted(attempt)
            raise
        except RequestError as error:
            if isinstance(error, LoginRefused) and is_picodatas(str(error)):
                raise await self._note_refusal(attempt, str(error)) from None
            await self._not_counted(attempt)
            raise
        self._accepted[attempt.password], self.last_refusal = time.time(), None
        self.may_lock_out = not (isinstance(session, PgConnection) and session.is_postgresql)
        if began is not None or self._refusals(at) not in (Refusals(), Refusals(is_postgresql=not self.may_lock_out)):
            await self._note_success(attempt, session)
        return session

    async def _note_success(self, attempt: _Attempt, session: object) -> None:
        is_postgresql = not self.may_lock_out
        try:
            proved_right = await self._refusals_of(attempt.password, attempt.login.at)
            await self._change(
                attempt.login.at, lambda refusals: refusals.accepted(proved_right, is_postgresql=is_postgresql)
            )
        except asyncio.CancelledError:
            if isinstance(session, PgConnection):
                session.close()
            raise

    async def _note_refusal(self, attempt: _Attempt, message: str) -> LoginRefused:
        salt, at = new_salt(), attempt.login.at
        self.may_lock_out = True
        self.last_refusal = refusal = self._refusal(at, message)
        everywhere = attempt.password not in self._accepted
        refused = RefusedPassword(salt, await self._digest(attempt.password, salt), time.time(), everywhere)
        await self._change(at, lambda refusals: refusals.refused(attempt.began, refused))
        return refusal

    async def _not_counted(self, attempt: _Attempt) -> None:
        if attempt.began is not None:
            await self._change(attempt.login.at, lambda refusals: refusals.not_counted(attempt.began))

    def _needs_care(self, at: Endpoint) -> bool:
        return self.may_lock_out and not self._refusals(at).is_postgresql

    def _is_right(self, password: str) -> bool:
        return self.last_refusal is None and time.time() - self._accepted.get(password, 0.0) < JUST_ACCEPTED

    def _refusals(self, at: Endpoint) -> Refusals:
        return self._notes.read_shared(note_key(self.settings.user, at), Refusals) or Refusals()

    async def _refusals_of(self, password: str, at: Endpoint) -> list[RefusedPassword]:
        return [each for each in self._refusals(at).passwords if await self._digest(password, each.salt) == each.digest]

    async def _change(self, at: Endpoint, change: Callable[[Refusals], Refusals]) -> Refusals:
        key = note_key(self.settings.user, at)
        return await self._notes.update_shared(key, Refusals, lambda old: change(old or Refusals()))

    async def _digest(self, password: str, salt: bytes) -> bytes:
        if (password, salt) not in self._digests:
            self._digests[password, salt] = await asyncio.to_thread(digest, password, salt)
        return self._digests[password, salt]

    def _refusal(self, at: Endpoint, message: str) -> LoginRefused:
        return LoginRefused(message, fix=how_to_recover(self.settings, at))


def how_to_recover(settings: ClusterSettings, at: Endpoint) -> str:
    places = ",".join(map(str, dict.fromkeys([at, *settings.seeds])))
    unlock = UNLOCK_USER.text(user=settings.user)
    forget = FORGET.text(address=f"postgres://{quote(settings.user, safe='')}@{places}")
    return (
        "Correct the password: shardwatch does not send this one again, because refusals lock a Picodata user. "
        f"If it is right, the user may be locked: run `{unlock}` as admin, and then `{forget}` where shardwatch runs."
    )


def _is_under_way(refusals: Refusals, now: float) -> bool:
    return any(abs(now - began) < _OTHER_PROCESS_SECONDS for began in refusals.unfinished)
