"""Pages without credentials: TLS where it is required, and what a failure proves."""

import asyncio
import time

import pytest

from shardwatch.settings import Tls
from shardwatch.transports import Get, OwnTrouble, PlainHttp, ServerError, Silence, TooSlow
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.deadline import Deadline
from transports.ports import Relay, listening, network

PAGE = Get("page", "/cluster", keep=nothing)


class Site:
    def __init__(self, reply=b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"):
        self.reply, self.requests = reply, []

    async def __call__(self, reader, writer):
        while (request := await reader.read(4096)).startswith(b"GET"):
            self.requests.append(request)
            writer.write(self.reply)


async def test_a_status_is_an_error_unless_the_request_expects_it():
    site = Site(b"HTTP/1.1 503 Unavailable\r\nContent-Length: 2\r\n\r\n{}")
    async with listening(site) as at, network(at) as net:
        with pytest.raises(ServerError, match="503"):
            await net.ask(at, PAGE)
        assert await net.ask(at, Get("page", "/", statuses=(200, 503), keep=nothing)) == (b"{}", 503, "http")
    assert not any(b"authorization" in request.lower() for request in site.requests)


@pytest.mark.parametrize("source", ["tls", "sslmode", "PGSSLMODE"])
async def test_where_tls_is_required_nothing_is_read_in_clear_without_consent(source, monkeypatch):
    if source == "PGSSLMODE":
        monkeypatch.setenv(source, "verify-full")
    settings = {"tls": {"tls": Tls()}, "sslmode": {"libpq": {"sslmode": "require"}}}.get(source, {})
    async with listening(site := Site()) as at:
        async with network(at, **settings) as net:
            with pytest.raises(PlainHttp):
                await net.ask(at, PAGE)
        assert site.requests == []
        async with network(at, allow_plain_http=True, **settings) as net:
            assert (await net.ask(at, PAGE)).body == b"ok"


async def test_sslmode_says_nothing_of_another_programs_port():
    async with listening(Site()) as at, network(at, libpq={"sslmode": "require"}) as net:
        assert (await net.ask(at, Get("patroni", "/", follows_sslmode=False, keep=nothing))).body == b"ok"


async def test_a_half_open_connection_is_replaced_within_the_request():
    async with listening(Site()) as site, listening(relay := Relay(site)) as at, network(at, timeout=1) as net:
        await net.ask(at, PAGE)
        relay.forget_connections()
        assert (await net.ask(at, PAGE)).body == b"ok"


@pytest.mark.parametrize(("reply", "kind"), [(b"", Silence), (b"HTTP/1.1 200 OK\r\n\r\nunfinished", TooSlow)])
async def test_a_server_that_began_its_reply_is_not_silent(reply, kind):
    async with listening(Site(reply)) as at, network(at, timeout=1) as net:
        with pytest.raises(kind):
            await net.ask(at, PAGE)


async def test_a_deadline_that_we_ourselves_kept_missing_blames_no_server():
    with pytest.raises(OwnTrouble, match="too busy"):  # noqa: PT012
        async with Deadline(0.01):
            for _ in range(50):
                time.sleep(0.15)  # as a huge poll of another cluster does
                await asyncio.sleep(0)
