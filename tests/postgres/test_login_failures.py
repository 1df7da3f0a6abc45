"""A server's refusals come in its own language. Only one that cannot serve anybody counts as silent."""

import asyncio
import struct

import pytest

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings, Password
from shardwatch.systems.postgres.probe import probe
from shardwatch.transports.sockets import Sockets


@pytest.mark.parametrize(
    ("code", "message", "silent"),
    [
        ("57P03", "система баз данных запускается", True),
        ("57P03", "the database system is in recovery mode", True),
        ("08P01", "server login has been failing, try again later (server_login_retry)", True),
        ("53300", "извините, уже слишком много клиентов", False),
        ("28000", "kein pg_hba.conf-Eintrag für Host »10.0.0.1«", False),
        ("08P01", "no such database: bank", False),
    ],
)
async def test_a_refusal_is_judged_by_its_code(code, message, silent):
    async def refuse(reader, writer):
        await reader.readexactly(8)  # the request for TLS
        writer.write(b"N")
        await reader.read(1000)
        body = f"SВАЖНО\0C{code}\0M{message}\0\0".encode()
        writer.write(b"E" + struct.pack("!i", len(body) + 4) + body)
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        at = Endpoint(*server.sockets[0].getsockname())
        network = Sockets(ClusterSettings("bank", "postgres", (at,), "monitor", Password("secret"), timeout=10))
        found = await probe(network, at)
        await network.close()
    assert (found.answers, found.silent) == (False, silent)
