"""SQL against a real PostgreSQL: batches, databases, and what each kind of failure is taken to prove."""

import asyncio
import contextlib
import os
import signal
import socket
import threading

import pytest

from postgres.servers import PASSWORD, USER, servers
from programs import eventually, free_port
from shardwatch import transports
from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.settings import Password
from shardwatch.transports.logins import Logins
from transports import ports
from transports.ports import ONE, Relay, listening, sql

ANSWER = [{"one": "1"}]
BACKEND = sql("SELECT pg_backend_pid() AS pid")


@pytest.fixture(scope="module")
def server():
    with servers("alone") as [server]:
        server.create().grant()
        server.sql("CREATE DATABASE second")
        yield server


def network(*seeds, **changes):
    return ports.network(*seeds, **{"user": USER, "password": Password(PASSWORD), **changes})


def sessions(server, database):
    query = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{USER}' AND datname = '{database}'"
    return server.sql(query)[0][0]


async def test_a_batch_is_one_message(server):
    when = sql("SET LOCAL work_mem = '5MB'; SELECT statement_timestamp() AS at")
    async with network(server.at) as net:
        first, empty, second = await net.ask_all(server.at, [when, sql("SELECT 1 WHERE false -- none"), when])
    assert (first, empty) == (second, [])


@pytest.mark.parametrize(("bad", "code"), [("SELECT 1 / 0", "22012"), ("SELEC", "42601"), ("SELECT no()", "42883")])
async def test_a_statement_that_fails_costs_only_itself(server, bad, code):
    async with network(server.at) as net:
        before, error, after = await net.ask_all(server.at, [ONE, sql(bad), ONE])
    assert (before, error.code, after) == (ANSWER, code, ANSWER)
    assert isinstance(error, transports.Unsupported) == (code == "42883")


async def test_parameters_stay_text_and_nothing_can_be_written(server):
    odd = "a'\\%s;é"
    async with network(server.at) as net:
        rows = await net.ask(server.at, sql("SELECT %s AS one, (%s::text[])[2] AS two, NULL AS no", odd, ["x", odd]))
        [refusal] = await net.ask_all(server.at, [sql("CREATE TEMP TABLE t ()")])
    assert (rows, refusal.code) == ([{"one": odd, "two": odd, "no": None}], "25006")


async def test_a_query_that_is_larger_than_the_sockets_buffer(server):
    async with network(server.at) as net:
        assert await net.ask(server.at, sql("SELECT length(%s) AS n", "x" * 8_000_000)) == [{"n": "8000000"}]


async def test_notices_come_with_the_statement_that_raised_them(server):
    warns = sql("DO $$ BEGIN RAISE WARNING 'link: \"refused\"'; END $$; SELECT 1 AS one", notices=True)
    async with network(server.at) as net:
        results = await net.ask_all(server.at, [warns, sql("SELECT 1 AS one", notices=True)])
    assert [rows[0]["notices"] for rows in results] == ['link: "refused"', ""]


async def test_a_second_database_is_left_at_the_end_of_the_poll(server):
    async with network(server.at) as net:
        first = await net.ask(server.at, BACKEND)
        rows = await net.ask(server.at, sql("SELECT current_database() AS name", database="second"))
        [missing] = await net.ask_all(server.at, [sql("SELECT 1", database="third")])
        await net.retain({server.at})
        await asyncio.to_thread(eventually, lambda: sessions(server, "second") == 0)
        assert await net.ask(server.at, BACKEND) == first
    assert (rows, type(missing)) == ([{"name": "second"}], transports.WrongDatabase)


async def test_no_connection_to_spare_is_not_a_wrong_password(server):
    server.sql(f"ALTER ROLE {USER} CONNECTION LIMIT 0")
    try:
        async with network(server.at) as net:
            with pytest.raises(transports.TooManyConnections, match="for role"):
                await net.ask(server.at, ONE)
    finally:
        server.sql(f"ALTER ROLE {USER} CONNECTION LIMIT -1")


async def test_a_wrong_password_is_tried_again_since_postgresql_locks_nobody(server):
    async with network(server.at, password=Password("wrong")) as net:
        [error] = await net.ask_all(server.at, [ONE])
    assert (type(error), error.fix) == (transports.LoginRefused, "")


async def test_many_clusters_on_one_server_do_not_wait_for_each_others_first_login(server):
    notes = Notes()

    async def first_request():
        async with network(server.at, notes=notes) as net:
            return await net.ask(server.at, ONE)

    assert await asyncio.gather(*(first_request() for _ in range(20))) == [ANSWER] * 20
    async with listening(relay := Relay(server.at)) as at:
        for expected in (2, 3):  # only the first has to find out that this is not Picodata
            async with network(at, notes=notes) as net:
                await net.ask(at, ONE)
            assert relay.connections == expected


async def test_a_login_that_waits_for_our_own_notes_is_no_silence_of_the_server(server):
    may_write = asyncio.Event()

    class BusyNotes(Notes):
        async def update_shared(self, *arguments):
            await may_write.wait()
            return await super().update_shared(*arguments)

    async with network(server.at, notes=BusyNotes(), timeout=0.5) as net:
        try:
            with pytest.raises(transports.OwnTrouble, match="state folder"):
                await net.ask(server.at, ONE)
        finally:
            may_write.set()
        assert await net.ask(server.at, ONE) == ANSWER


async def test_a_closed_port_and_a_silent_one_differ(server):
    closed = Endpoint("127.0.0.1", free_port())
    async with listening(lambda reader, writer: reader.read()) as silent, network(closed, timeout=0.3) as net:
        assert [type(e) for at in (closed, silent) for e in await net.ask_all(at, [ONE])] == [
            transports.PortClosed,
            transports.Silence,
        ]


async def test_a_distant_server_is_never_taken_for_a_dead_one(server):
    relay = Relay(server.at)
    relay.delay = 0.2
    async with listening(relay) as far, network(far, timeout=0.5) as net, asyncio.timeout(60):
        while (results := await net.ask_all(far, [ONE])) != [ANSWER]:
            assert results[0].server_is_up is not False


async def test_a_half_open_connection_is_replaced_within_the_request(server):
    async with listening(relay := Relay(server.at)) as at, network(at, timeout=1.5) as net:
        before = await net.ask(at, BACKEND)
        relay.forget_connections()
        assert await net.ask(at, BACKEND) != before


async def test_a_request_that_may_not_be_repeated_is_not(server):
    async with listening(relay := Relay(server.at)) as at, network(at, timeout=1) as net:
        await net.ask(at, ONE)
        relay.forget_connections()
        connections = relay.connections
        with pytest.raises(transports.Silence):
            await net.ask(at, sql("SELECT 1", repeatable=False))
        assert relay.connections == connections


async def test_a_frozen_server_is_silent(server):
    async with network(server.at, timeout=1) as net:
        frozen = [int((await net.ask(server.at, BACKEND))[0]["pid"]), server.process.pid]
        for process in frozen:
            os.kill(process, signal.SIGSTOP)
        try:
            with pytest.raises(transports.Silence):
                await net.ask(server.at, ONE)
        finally:
            for process in frozen:
                os.kill(process, signal.SIGCONT)


async def test_a_slow_query_is_stopped_by_the_server(server):
    async with network(server.at, timeout=1) as net:
        [error] = await net.ask_all(server.at, [sql("SELECT pg_sleep(600)")])
    assert error.server_is_up
    await asyncio.to_thread(eventually, lambda: sessions(server, "postgres") == 0)


async def test_a_connection_that_the_server_ends_is_news_and_one_that_we_end_is_not(server):
    async with network(server.at) as net:
        await net.ask(server.at, ONE)
        await net.retain(set())
        [row] = await net.ask(server.at, BACKEND)
        assert not net.connection_lost.is_set()
        server.sql(f"SELECT pg_terminate_backend({row['pid']})")
        await asyncio.wait_for(net.connection_lost.wait(), 60)
        assert await net.ask(server.at, ONE) == ANSWER


async def test_closing_under_a_query_ends_it_and_blames_nobody(server):
    descriptors = len(os.listdir("/dev/fd"))
    for turns in range(0, 200, 10):
        async with network(server.at) as net:
            asked = asyncio.create_task(net.ask_all(server.at, [sql("SELECT pg_sleep(0.5)")]))
            await asyncio.sleep(turns / 2000)
        assert [type(error) for error in await asked] == [transports.OwnTrouble]
    assert len(os.listdir("/dev/fd")) <= descriptors


async def test_a_login_that_ends_well_after_it_was_cancelled_leaves_no_session(server):
    logged_in = asyncio.Event()

    class Stubborn(Logins):
        async def try_password(self, login, log_in, password):
            connection = await log_in(password)
            logged_in.set()
            with contextlib.suppress(asyncio.CancelledError):  # as `asyncio.wait_for` can
                await asyncio.Event().wait()
            return connection

    async with network(server.at) as net:
        net.logins = Stubborn(net.settings)
        asked = asyncio.create_task(net.ask_all(server.at, [ONE]))
        await logged_in.wait()
    await asked
    await asyncio.to_thread(eventually, lambda: sessions(server, "postgres") == 0)


async def test_variables_of_libpq_are_not_blamed_on_the_server(server, monkeypatch):
    monkeypatch.setenv("PGTARGETSESSIONATTRS", "standby")
    monkeypatch.setenv("PGHOSTADDR", "127.0.0.2")
    async with network(server.at) as net:
        assert await net.ask(server.at, ONE) == ANSWER
    monkeypatch.setenv("PGSSLMODE", "sometimes")
    async with network(server.at) as net:
        with pytest.raises(transports.OwnTrouble, match="sslmode"):
            await net.ask(server.at, ONE)


@pytest.mark.parametrize("source", ["address", "variable"])
async def test_sslmode_is_obeyed(server, monkeypatch, source):
    if source == "variable":
        monkeypatch.setenv("PGSSLMODE", "verify-full")
    async with network(server.at, libpq={"sslmode": "require"} if source == "address" else {}) as net:
        with pytest.raises(transports.TlsFailed, match="does not offer TLS"):
            await net.ask(server.at, ONE)


@pytest.mark.parametrize("source", ["PGPASSWORD", "PGPASSFILE", "PGSERVICEFILE"])
async def test_the_password_is_found_where_psql_finds_it(server, monkeypatch, tmp_path, source):
    escaped = PASSWORD.replace("\\", "\\\\").replace(":", "\\:")
    texts = {"PGPASSFILE": f"*:1:*:*:wrong\n*:{server.port}:*:{USER}:{escaped}\n"}
    (file := tmp_path / "file").write_text(texts.get(source, f"[bank]\npassword={PASSWORD}\n"))
    file.chmod(0o600)
    monkeypatch.setenv(source, PASSWORD if source == "PGPASSWORD" else str(file))
    libpq = {"service": "bank"} if source == "PGSERVICEFILE" else {}
    async with network(server.at, password=Password(), libpq=libpq) as net:
        assert await net.ask(server.at, ONE) == ANSWER


async def test_names_that_hang_or_fail_are_our_trouble_and_hold_up_no_other(server, monkeypatch):
    real, release = socket.getaddrinfo, threading.Event()

    def look_up(host, *more, **options):
        if host.startswith("hangs"):
            release.wait(60)
        if host == "bank.test":
            return real("127.0.0.2", *more, **options) + real("127.0.0.1", *more, **options)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    bad = [Endpoint(name, server.port) for name in ("missing.test", *(f"hangs{n}.test" for n in range(50)))]
    good = Endpoint("bank.test", server.port)
    async with network(*bad, timeout=0.3) as troubled, network(good) as neighbour:
        results = await asyncio.gather(*(troubled.ask_all(at, [ONE]) for at in bad))
        assert await neighbour.ask(good, ONE) == ANSWER
        release.set()
    assert {(type(error), "does not resolve" in str(error)) for [error] in results} == {(transports.OwnTrouble, True)}
