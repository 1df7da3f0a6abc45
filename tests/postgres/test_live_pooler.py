"""A real PgBouncer in front of one of two shards. It has one server connection, which all its clients share."""

import os
from types import SimpleNamespace

import psycopg
import pytest
from psycopg import sql

from postgres.servers import PASSWORD, USER, servers, watching
from programs import free_port, program, running
from shardwatch.addresses import Endpoint

CONFIG = """
[databases]
postgres = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {home}/users
pool_mode = transaction
default_pool_size = 1
server_login_retry = 0.2
"""


@pytest.fixture(scope="module")
def pooled():
    with servers("direct", "behind") as (direct, behind):
        direct.create().grant()
        behind.create()
        port, home = free_port(), behind.home
        (home / "pooler.ini").write_text(CONFIG.format(server=behind.port, port=port, home=home))
        quoted = PASSWORD.replace('"', '""')
        (home / "users").write_text(f'"{USER}" "{quoted}"\n"app" "app"\n')
        unprivileged = ["--user", "nobody"] if os.geteuid() == 0 else []
        with running([program("pgbouncer"), *unprivileged, home / "pooler.ini"], home / "pooler.log"):
            yield SimpleNamespace(direct=direct, behind=behind, at=Endpoint("127.0.0.1", port))


def application(pooled):
    return psycopg.connect(
        f"host=127.0.0.1 port={pooled.at.port} user=app password=app dbname=postgres", autocommit=True
    )


def test_our_limits_never_reach_the_application(pooled):
    with watching(pooled.direct, pooled.at) as watch:
        watch.sees()
        with application(pooled) as session:
            changed = session.execute("SELECT name FROM pg_settings WHERE source = 'session'").fetchall()
            assert changed == [("application_name",)]  # which the pooler sets for each client
            session.execute("CREATE TABLE orders (id int); INSERT INTO orders VALUES (1)")
        watch.sees()


def test_our_limits_hold_on_a_connection_that_others_have_used(pooled):
    shown = "SELECT current_setting('lock_timeout') AS wait, current_setting('transaction_read_only') AS read_only"
    with watching(pooled.at) as watch:
        watch.sees()
        with application(pooled) as session:
            session.execute("RESET ALL")
        assert watch.ask(pooled.at, shown) == [{"wait": "500ms", "read_only": "on"}]


def test_a_shard_is_offline_although_its_pooler_answers(pooled):
    with watching(pooled.direct, pooled.at, timeout=1) as watch:
        watch.sees()
        pooled.behind.crash()
        watch.sees("ReplicasetOffline", "InstanceOffline")
        for _ in range(3):
            assert "ReplicasetOffline" in {finding.check.name for finding in watch.look().diagnosis.findings}
        pooled.behind.start()
        watch.sees()


def test_a_pooler_that_does_not_know_our_user_is_not_offline(pooled):
    pooled.direct.sql(sql.SQL("CREATE ROLE stranger LOGIN PASSWORD {} IN ROLE pg_monitor").format(PASSWORD))
    with watching(pooled.direct, pooled.at, user="stranger") as watch:
        watch.sees("MonitoringIncomplete", "InstanceUnreachable")
