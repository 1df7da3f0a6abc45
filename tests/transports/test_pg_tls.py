"""SQL over TLS: libpq's own settings, and replies that do not end where a TLS record does."""

import asyncio
import ssl
import struct

import pytest
import trustme

from shardwatch.addresses import Endpoint
from shardwatch.transports import TlsFailed
from transports.ports import listening, network, pg_message, sql

COLUMNS = pg_message(b"T", struct.pack("!h", 1) + b"one\0" + struct.pack("!ihihih", 0, 0, 25, -1, -1, 0))
READY = pg_message(b"Z", b"I")


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def server(authority):
    """It answers a query, which is a number, with that many rows of 100 bytes."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    row = pg_message(b"D", struct.pack("!hi", 1, 89) + b"x" * 89)

    async def serve(reader, writer):
        await reader.readexactly(8)
        writer.write(b"S")
        await writer.start_tls(context)
        if await reader.read(1000):
            writer.write(pg_message(b"R", bytes(4)) + READY)
        while (query := await reader.read(1000)).startswith(b"Q"):
            writer.write(COLUMNS + row * int(query[5:-1]) + pg_message(b"C", b"SELECT\0") + READY)

    return serve


async def test_no_reply_is_left_waiting_in_the_tls_library(server):
    async with listening(server) as at, network(at, timeout=5) as net:
        for count in range(150, 700, 7):
            assert len(await net.ask(at, sql(str(count), repeatable=False))) == count
            await asyncio.sleep(0)


async def test_sslrootcert_and_the_host_name_are_verified(server, authority, tmp_path):
    authority.cert_pem.write_to_path(file := tmp_path / "root.crt")
    libpq = {"sslmode": "verify-full", "sslrootcert": str(file)}
    async with listening(server) as at, network(at, libpq=libpq) as net:
        assert len(await net.ask(Endpoint("localhost", at.port), sql("1"))) == 1
        with pytest.raises(TlsFailed, match="not trusted"):
            await net.ask(at, sql("1"))
