"""The transport, against a real Tarantool and against mocks that misbehave."""

import asyncio
import base64
import contextlib
import os
import signal
import ssl
import struct
import threading

import msgpack
import pytest
import trustme

from programs import free_port
from shardwatch.addresses import Endpoint
from shardwatch.settings import Password, Tls
from shardwatch.transports import (
    BadReply,
    Call,
    LoginRefused,
    NoAnswer,
    PortClosed,
    Scan,
    ServerError,
    TlsFailed,
    TooSlow,
    Unsafe,
)
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.sockets import Sockets
from vshard.servers import PASSWORD, USER, Servers, settings_for

GREETING = b"Tarantool 3.3.0 (Binary) 5dd7c42a".ljust(63) + b"\n" + base64.b64encode(b"s" * 32).ljust(63) + b"\n"
CALL, AUTH, HELLO = 10, 7, 73


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("iproto")) as servers:
        servers.start("alone")
        servers.grant("alone")
        servers.admin(
            "alone",
            r"""
            local notes = box.schema.space.create('notes', {id = 600})
            notes:create_index('pk')
            for id = 1, 3 do notes:insert({id, 'private row'}) end
            box.schema.user.grant(..., 'read', 'space', 'notes')
            for name, body in pairs({
                echo = 'function(...) return ... end',
                odd = [[function() return {[7] = '\255', nan = 0/0, id = require('uuid').new()} end]],
                quote = "function() error('conflict with ' .. tostring(box.space.notes:get(1)), 0) end",
            }) do
                box.schema.func.create(name, {body = body})
                box.schema.user.grant(..., 'execute', 'function', name)
            end
            """,
            USER,
        )
        yield servers


@pytest.fixture
def at(server):
    return local(server.port("alone"))


def call(net, at, function, args=(), slow=False):
    return net.ask(at, Call(function, function, args, keep=nothing, slow=slow))


def local(port):
    return Endpoint("127.0.0.1", port)


def network(**changes):
    return contextlib.aclosing(_Closing(settings_for(**changes)))


class _Closing(Sockets):
    aclose = Sockets.close


@contextlib.asynccontextmanager
async def listening(handle, **options):
    tasks = set()

    async def serve(reader, writer):
        tasks.add(asyncio.current_task())
        try:
            with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
                await handle(reader, writer)
        finally:
            if not writer.is_closing():  # Python 3.11.2 cannot abort a TLS stream that both ends have closed
                writer.transport.abort()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, **options) as listener:
        try:
            yield local(listener.sockets[0].getsockname()[1])
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks)


def packet(sync, body, code=0):
    payload = msgpack.packb({0: code, 1: sync}) + body
    return struct.pack("!BI", 0xCE, len(payload)) + payload


def mock(answer, hello=None, heard=None):
    """A server that takes any login, and sends `answer(sync)` for a call: bytes, or a list of them to drip."""

    async def handle(reader, writer):
        writer.write(GREETING)
        unpacker, values = msgpack.Unpacker(strict_map_key=False, unicode_errors="replace"), []
        while data := await reader.read(4096):
            unpacker.feed(data)
            values += unpacker
            if len(values) < 3:
                continue
            (_, header, body), values = values, []
            if heard is not None:
                heard.append((header[0], body))
            reply = packet(header[1], msgpack.packb(hello or {})) if header[0] != CALL else answer(header[1])
            for piece in reply if isinstance(reply, list) else [reply]:
                writer.write(piece)
                await asyncio.sleep(0.05 if isinstance(reply, list) else 0)

    return handle


def tls_for(folder):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("storage.test").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return context, Tls(ca_file=folder / "ca.pem", server_name="storage.test")


async def test_values_arrive_as_json_would_give_them(at):
    async with network() as net:
        assert await call(net, at, "echo", [1, "заказы", {"a": [True]}]) == [1, "заказы", {"a": [True]}]
        assert await call(net, at, "echo") == []
        assert await call(net, at, "odd") == [{"7": "\\xff", "nan": None, "id": None}]
        assert [row[0] for row in await net.ask(at, Scan("notes", 600, keep=nothing))] == [1, 2, 3]
        assert [row[0] for row in await net.ask(at, Scan("notes", 600, 2, keep=nothing))] == [2, 3]


async def test_an_error_has_its_code_and_no_row(at):
    async with network() as net:
        with pytest.raises(ServerError) as denied:
            await call(net, at, "os.time")
        with pytest.raises(ServerError, match="conflict with") as quoting:
            await call(net, at, "quote")
        assert denied.value.code == "42"
        assert "private" not in str(quoting.value)
        assert await call(net, at, "echo", [1]) == [1]


@pytest.mark.parametrize("login", [{"password": Password("wrong-marker")}, {"user": "nobody"}])
async def test_a_refused_login_does_not_show_the_password(at, login):
    async with network(**login) as net:
        with pytest.raises(LoginRefused) as refused:
            await call(net, at, "box.info")
    assert "marker" not in repr(refused.value)


async def test_a_frozen_server_is_given_up_on_and_its_late_reply_answers_nothing(server, at):
    async with network(timeout=0.3) as net:
        await call(net, at, "echo", slow=True)
        server.processes["alone"].send_signal(signal.SIGSTOP)
        try:
            for _ in ("on the open connection", "on a new one"):
                with pytest.raises(NoAnswer, match=r"no answer in 0\.3 s"):
                    await call(net, at, "echo", ["late"])
        finally:
            server.processes["alone"].send_signal(signal.SIGCONT)
        assert await call(net, at, "echo", ["fresh"], slow=True) == ["fresh"]


async def test_the_first_call_after_a_restart_succeeds(server, at):
    async with network() as net:
        (before,) = await call(net, at, "box.info")
        server.kill("alone")
        await asyncio.to_thread(server.start, "alone")
        (after,) = await call(net, at, "box.info")
    assert after["pid"] != before["pid"]


async def test_a_batch_keeps_its_order_and_an_error_costs_only_its_own_request(at):
    requests = [Call(name, name, args, keep=nothing) for name, args in (("echo", [1]), ("os.time", []), ("echo", [3]))]
    async with network() as net:
        first, denied, third = await net.ask_all(at, requests)
    assert (first, denied.code, third) == ([1], "42", [3])


async def test_a_server_that_dies_between_requests_is_news(server, at):
    async with network() as net:
        await call(net, at, "echo")
        assert not net.connection_lost.is_set()
        server.kill("alone")
        try:
            await asyncio.wait_for(net.connection_lost.wait(), 60)
        finally:
            await asyncio.to_thread(server.start, "alone")


async def test_hung_servers_do_not_keep_a_healthy_one_waiting(at):
    async def greet_and_hang(reader, writer):
        writer.write(GREETING)
        await asyncio.Event().wait()

    async with contextlib.AsyncExitStack() as stack:
        hung = [await stack.enter_async_context(listening(greet_and_hang)) for _ in range(150)]
        net = await stack.enter_async_context(network(timeout=600))
        waiting = [asyncio.ensure_future(call(net, one, "box.info")) for one in hung]
        assert await asyncio.wait_for(call(net, at, "echo", [1]), 60) == [1]
        assert not any(each.done() for each in waiting)
        for each in waiting:
            each.cancel()
        await asyncio.wait(waiting)


async def test_no_descriptor_or_thread_is_left_behind(at):
    def in_use():
        return len(os.listdir("/dev/fd")), threading.active_count()

    before, closed = in_use(), local(free_port())
    for _ in range(50):
        async with network() as good, network(password=Password("wrong")) as bad:
            cut_short = asyncio.wait_for(call(good, at, "echo"), 0.0001)
            calls = (call(good, at, "echo"), call(good, at, "quote"), call(good, closed, "echo"), call(bad, at, "echo"))
            results = await asyncio.gather(cut_short, *calls, return_exceptions=True)
            assert [type(result) for result in results[1:]] == [list, ServerError, PortClosed, LoginRefused]
    assert all(now <= then for now, then in zip(in_use(), before, strict=True))


async def test_a_dripping_reply_ends_at_the_deadline():
    def drip(sync):
        return [bytes([byte]) for byte in packet(sync, msgpack.packb({0x30: ["x" * 10_000]}))]

    async with listening(mock(drip)) as at, network(timeout=0.5) as net:
        with pytest.raises(TooSlow, match="did not finish"):
            await call(net, at, "box.info")


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (lambda sync: struct.pack("!BI", 0xCE, 2**31), "over the limit of 64 MiB"),
        (lambda sync: packet(sync, b"\x81\x30" + b"\x91" * 100_000 + b"\x00"), "malformed"),
        (lambda sync: packet(sync, msgpack.packb({0x30: [[[]] * 1_100_000] * 2})), "arrays and maps"),
        (lambda sync: packet(sync, b"\x81\x30\x91\x81\xc0\x00"), "malformed"),
        (lambda sync: packet(sync, b"\xc1"), "malformed"),
        (lambda sync: packet(sync, b"\x81\x30\x92\x00"), "malformed"),
        (lambda sync: packet(sync + 1, b"\x80"), "does not answer the request"),
        (lambda sync: b"HTTP/1.1 400 Bad Request\r\n", "check the port"),
    ],
)
async def test_a_bad_reply_is_refused(answer, why):
    async with listening(mock(answer)) as at, network() as net:
        with pytest.raises(BadReply, match=why):
            await call(net, at, "box.info")


async def test_the_admin_console_is_not_taken_for_the_binary_port(capsys):
    async def console(reader, writer):
        writer.write(b"Tarantool 2.11.5 (Lua console)".ljust(63) + b"\n" + b"type 'help'".ljust(63) + b"\n")
        await reader.read()

    async with listening(console) as at, network() as net:
        with pytest.raises(BadReply, match="check the port"):
            await call(net, at, "box.info")
    assert capsys.readouterr().out == ""


async def test_tls_verifies_the_server_and_never_falls_back(at, tmp_path):
    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(at.host, at.port)
        with contextlib.closing(inner_writer):
            await asyncio.gather(pipe(reader, inner_writer), pipe(inner_reader, writer))

    context, tls = tls_for(tmp_path)
    async with listening(relay, ssl=context) as secured:
        async with network(tls=tls) as net:
            assert await call(net, secured, "echo", [1]) == [1]
            with pytest.raises(TlsFailed):
                await call(net, at, "echo")
        for doubtful in (Tls(server_name="storage.test"), Tls(ca_file=tls.ca_file, server_name="other.test")):
            async with network(tls=doubtful) as net:
                with pytest.raises(TlsFailed, match="certificate is not trusted"):
                    await call(net, secured, "echo")


async def test_the_password_itself_is_sent_only_over_tls(tmp_path):
    heard = []
    handle = mock(lambda sync: packet(sync, msgpack.packb({0x30: [1]})), {0x5B: "pap-sha256"}, heard)
    async with listening(handle) as at, network() as net:
        with pytest.raises(Unsafe, match="only over TLS"):
            await call(net, at, "box.info")
    assert [kind for kind, _ in heard] == [HELLO]

    context, tls = tls_for(tmp_path)
    async with listening(handle, ssl=context) as at, network(tls=tls) as net:
        assert await call(net, at, "box.info") == [1]
    assert dict(heard)[AUTH] == {0x23: USER, 0x21: ["pap-sha256", PASSWORD]}
