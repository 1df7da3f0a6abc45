"""What a poll of a real, healthy server costs, and what makes it look closer."""

import asyncio
from contextlib import suppress

import psycopg
import pytest

from postgres.servers import PASSWORD, USER, servers
from programs import eventually
from shardwatch.memory import Notes
from shardwatch.settings import ClusterSettings, Password
from shardwatch.systems.postgres import Postgres, pulse
from shardwatch.transports.sockets import Sockets


class Stepped(Sockets):
    """Its clock moves only when it is told to, and it notes each round trip."""

    clock = 1e9

    def __init__(self, settings):
        super().__init__(settings)
        self.trips = []

    def now(self):
        return self.clock

    async def ask_all(self, at, requests):
        self.trips.append([request.name for request in requests])
        return await super().ask_all(at, requests)


class Quiet:
    def __init__(self, runner, server):
        settings = ClusterSettings("bank", "postgres", (server.at,), USER, Password(PASSWORD), timeout=10)
        self.network, self._run = Stepped(settings), runner.run
        self._source = Postgres(settings, self.network, Notes())

    def poll(self, *, everything=False):
        self.network.trips.clear()
        self._run(self._source.poll(everything=everything))

    def has_news(self, after=0):
        self.network.trips.clear()
        self.network.clock += after
        return self._run(self._source.has_news())

    def settle(self):
        self.network.clock += 100
        self.poll(everything=True)
        return not self.has_news()


@pytest.fixture(scope="module")
def server():
    with servers("shop") as (server,):
        server.create("max_connections = 20").grant()
        server.sql("CREATE TABLE orders (id int PRIMARY KEY)")
        yield server


@pytest.fixture
def quiet(server):
    with asyncio.Runner() as runner:
        quiet = Quiet(runner, server)
        eventually(quiet.settle)
        yield quiet
        runner.run(quiet.network.close())


def test_an_idle_server_gets_one_query_and_a_full_poll_once_a_minute(quiet):
    assert [quiet.has_news(after=5) for _ in range(11)] == [False] * 11
    assert quiet.network.trips == [["pulse"]]
    assert quiet.has_news(after=5)


def test_a_full_poll_is_one_round_trip_while_no_slow_read_is_due(quiet):
    quiet.poll()
    assert quiet.network.trips == [["instance", "load"]]


def test_a_server_that_writes_is_polled_every_15_seconds(server, quiet):
    server.sql("INSERT INTO orders VALUES (1)")
    assert [quiet.has_news(after=5) for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT 1 / 0",
        "SELECT pg_reload_conf()",
        "ALTER TABLE orders ADD note text",
        "ALTER DATABASE postgres CONNECTION LIMIT 15",
        "SELECT pg_create_physical_replication_slot('new')",
    ],
)
def test_an_error_or_a_change_is_news_at_once_and_for_a_while(server, quiet, statement):
    with suppress(psycopg.errors.DivisionByZero):
        server.sql(statement)
    eventually(quiet.has_news)
    quiet.poll()
    assert quiet.has_news(after=pulse._WATCHFUL_SECONDS - 5)


def test_a_server_that_fills_up_or_restarts_is_news(server, quiet):
    clients = [server.connect() for _ in range(13)]
    assert quiet.has_news()
    for client in clients:
        client.close()
    eventually(quiet.settle)
    server.restart()
    assert quiet.has_news()
