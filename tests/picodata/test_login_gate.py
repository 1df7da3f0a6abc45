import asyncio

from shardwatch.addresses import Endpoint
from shardwatch.settings import Password
from shardwatch.transports import logins


async def test_logins_take_turns_but_silent_servers_do_not_hold_the_line_for_good(monkeypatch):
    gate, begun, release = logins.Logins(Password("secret")), [], asyncio.Event()

    async def hang(password):
        begun.append(password)
        if len(begun) == 50:
            release.set()
        await release.wait()

    monkeypatch.setattr(logins, "LONGEST_LINE", 0.05)
    everyone = asyncio.gather(*(gate.attempt(Endpoint("db", port), hang) for port in range(1, 51)))
    await asyncio.sleep(0)
    assert len(begun) == 1
    await asyncio.wait_for(everyone, 60)
    assert gate.proven
