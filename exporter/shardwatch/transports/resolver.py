"""Host names. Each lookup has a thread of its own: in a shared pool, names that hang would hold up all others."""

import asyncio
import concurrent.futures
import contextlib
import ipaddress
import socket
import threading
import time

from shardwatch.addresses import Endpoint
from shardwatch.transports.errors import NoAnswer, OwnTrouble, RequestError
from shardwatch.transports.socket_errors import from_exception

_FRESH_SECONDS = 30.0  # for the result of a lookup that outlasted its caller
_NEXT_ADDRESS_AFTER = 0.25


class _Lookup:
    def __init__(self, host: str) -> None:
        self.result: concurrent.futures.Future[list[str]] = concurrent.futures.Future()
        self.result.set_running_or_notify_cancel()  # so that a caller who gives up does not cancel it
        self.finished = float("inf")
        try:
            threading.Thread(target=self._run, args=[host], name="resolver", daemon=True).start()
        except RuntimeError:
            raise OwnTrouble("shardwatch cannot start a thread to look up the host name") from None

    def _run(self, host: str) -> None:
        addresses = []
        with contextlib.suppress(OSError, UnicodeError):
            addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
        self.finished = time.monotonic()
        self.result.set_result(list(dict.fromkeys(addresses)))


class Resolver:
    def __init__(self) -> None:
        self._lookups: dict[str, _Lookup] = {}  # whose result nobody has taken yet

    def is_looking_up(self, host: str) -> bool:
        return host in self._lookups and not self._lookups[host].result.done()

    async def addresses(self, host: str) -> list[str]:
        with contextlib.suppress(ValueError):
            return [str(ipaddress.ip_address(host))]
        lookup = self._lookups.get(host)
        if lookup is None or time.monotonic() > lookup.finished + _FRESH_SECONDS:
            lookup = self._lookups[host] = _Lookup(host)
        addresses = await asyncio.wrap_future(lookup.result)
        self._lookups.pop(host, None)
        if not addresses:
            raise OwnTrouble("the host name does not resolve")
        return addresses

    async def address(self, at: Endpoint) -> str:
        """Of several, the first that takes a connection. libpq would repeat a refused login on each of them."""
        addresses = await self.addresses(at.host)
        if len(addresses) == 1:
            return addresses[0]
        trials = [
            asyncio.create_task(_try(address, at.port, place * _NEXT_ADDRESS_AFTER))
            for place, address in enumerate(addresses)
        ]
        errors = []
        try:
            for trial in asyncio.as_completed(trials):
                if isinstance(outcome := await trial, str):
                    return outcome
                errors.append(outcome)
        finally:
            for task in trials:
                task.cancel()
        # That this machine lacks IPv6 matters less than what the other address says.
        raise max(errors, key=lambda error: isinstance(error, NoAnswer))


def lookup_too_slow() -> OwnTrouble:
    return OwnTrouble("the host name does not resolve in time")


async def _try(address: str, port: int, delay: float) -> str | RequestError:
    await asyncio.sleep(delay)
    try:
        _, writer = await asyncio.open_connection(address, port)
    except OSError as error:
        return from_exception(error)
    writer.transport.abort()
    return address
