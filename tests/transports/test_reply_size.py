"""A reply that is endless or huge is stopped while it is being read, and costs no other."""

import asyncio
import struct

import pytest

from shardwatch.transports import BadReply, Get, OwnTrouble, reply_size
from shardwatch.transports.allow_list import nothing
from transports.ports import ONE, listening, network, pg_message, pg_start

MIB = 2**20
MOST_SENT = 64 * MIB  # far over the limits below, and over what sockets can buffer
PAGE = Get("page", "/", keep=nothing)
COLUMNS = pg_message(b"T", struct.pack("!h", 1) + b"one\0" + struct.pack("!ihihih", 0, 0, 25, -1, -1, 0))


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(reply_size, "MAX_REPLY_BYTES", 4 * MIB)
    monkeypatch.setattr(reply_size, "MAX_BYTES_IN_FLIGHT", 8 * MIB)


class Flood:
    def __init__(self, head, piece):
        self.head, self.piece, self.sent = head, piece * (2**16 // len(piece)), 0

    async def http(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        await self._send(writer)

    async def sql(self, reader, writer):
        await pg_start(reader, writer)
        writer.write(pg_message(b"R", bytes(4)) + pg_message(b"Z", b"I"))
        if await reader.read(1000):
            await self._send(writer)

    async def _send(self, writer):
        writer.write(self.head)
        while self.sent < MOST_SENT:
            writer.write(self.piece)
            self.sent += len(self.piece)
            await writer.drain()
            await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("head", "piece"),
    [
        (COLUMNS + b"D" + struct.pack("!ihi", 2**29 + 10, 1, 2**29), b"x"),
        (COLUMNS, pg_message(b"D", struct.pack("!hi", 1, 1) + b"x")),
        (COLUMNS, pg_message(b"N", b"SWARNING\0Magain\0\0")),
    ],
    ids=["one row", "many rows", "notices"],
)
async def test_sql(head, piece):
    flood = Flood(head, piece)
    async with listening(flood.sql) as at, network(at) as net:
        with pytest.raises((BadReply, OwnTrouble), match="MiB"):
            await net.ask(at, ONE)
    assert flood.sent < MOST_SENT


async def test_many_floods_together_stay_within_one_limit_and_spare_a_small_reply():
    async def small(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    flood = Flood(b"HTTP/1.1 200 OK\r\n\r\n", b"x")
    async with listening(flood.http) as loud, listening(small) as quiet, network(loud) as one, network(quiet) as other:
        floods = asyncio.gather(*(one.ask_all(loud, [PAGE]) for _ in range(6)))
        while not floods.done():
            assert (await other.ask(quiet, PAGE)).body == b"ok"
    assert {type(error) for [error] in floods.result()} == {OwnTrouble, BadReply}
