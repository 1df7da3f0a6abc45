"""A real server that runs, and turns requests away. Each test follows our advice to the letter."""

import threading
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest

from postgres.advice import Ledger, follow, run
from postgres.servers import USER, servers, watching
from programs import eventually
from shardwatch.checks import Severity
from shardwatch.settings import TableFilter, Tuning
from shardwatch.systems.postgres import commands

QUICK = {
    "LockQueue": Tuning(threshold=0.3),
    "LockQueue.critical": Tuning(threshold=0.5),
    "InDoubtTransactions": Tuning(enabled=False),
    "RequestsFailing": Tuning(enabled=False),
}


@pytest.fixture(scope="module")
def server():
    with servers("shop") as (server,):
        server.create("max_connections = 20\nmax_prepared_transactions = 2").grant()
        server.sql("CREATE ROLE shop LOGIN")
        yield server


@pytest.fixture
def watch(server):
    ledger = Ledger(server)
    with watching(server, checks=QUICK) as watch:
        watch.sees()
        yield watch
        watch.sees()
    assert ledger.is_whole_on(server)


def as_application(server):
    return psycopg.connect(server.dsn() + " user=shop", autocommit=True)


@contextmanager
def in_background(server, *statements):
    """Each statement in a session of its own, once the one before it waits for a lock."""
    threads, waiting = [], "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND usename = user"
    for statement in statements:
        threads.append(threading.Thread(target=server.sql, args=[statement]))
        threads[-1].start()
        eventually(lambda: server.sql(waiting) == [(len(threads),)])
    yield
    for thread in threads:
        thread.join()


def critical(watch, name):
    return eventually(lambda: (found := watch.sees(name)[name]).check.severity is Severity.CRITICAL and found)


def test_read_only_by_alter_system(server, watch):
    server.set("default_transaction_read_only", "on")
    eventually(lambda: watch.look(everything=False).findings)
    finding = watch.sees("WritesRefused")["WritesRefused"]
    assert not watch.snapshot.ready
    assert "postgresql.auto.conf" in run(commands.SHOW_READ_ONLY, server)
    follow(finding, commands.ALLOW_WRITES, server)
    follow(finding, commands.RELOAD, server)


@pytest.mark.parametrize("connected", ["before", "after"])
def test_read_only_by_alter_database(server, watch, connected):
    server.sql("ALTER DATABASE postgres SET default_transaction_read_only = on")
    if connected == "after":
        server.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{USER}'")
    follow(watch.sees("WritesRefused")["WritesRefused"], commands.ALLOW_WRITES_IN_DATABASE, server)
    watch.sees()
    server.set("default_transaction_read_only", "on")
    watch.sees("WritesRefused")
    server.sql("ALTER SYSTEM RESET default_transaction_read_only", "SELECT pg_reload_conf()")


def test_our_own_role_may_be_read_only(server):
    server.sql(f"ALTER ROLE {USER} SET default_transaction_read_only = on")
    with watching(server) as watch:
        watch.sees()
    server.sql(f"ALTER ROLE {USER} RESET ALL")


@pytest.mark.parametrize(
    ("limit", "whose", "severity"),
    [
        ("", "17 that it allows", Severity.CRITICAL),
        ("DATABASE postgres", "4 that its database allows", Severity.CRITICAL),
        ("ROLE shop", "4 connections that the role shop may have", Severity.WARNING),
    ],
)
def test_connections_run_out(server, watch, limit, whose, severity):
    if limit:
        server.sql(f"ALTER {limit} CONNECTION LIMIT 4")
    with ExitStack() as pool:

        def refused():
            with suppress(psycopg.OperationalError):
                for _ in range(20):
                    pool.callback(as_application(server).close)
            finding = watch.sees("ConnectionsExhausted")["ConnectionsExhausted"]
            assert (finding.check.severity, whose in finding.message) == (severity, True), finding.message
            return finding

        assert follow(eventually(refused), commands.SHOW_CLIENTS, server).startswith("shop|")
        run(commands.END_IDLE_SESSIONS, server, role="shop")
        watch.sees()
        as_application(server).close()
    if limit:
        server.sql(f"ALTER {limit} CONNECTION LIMIT -1")


def test_an_idle_transaction_blocks_an_alter_and_all_behind_it(server, watch):
    with server.connect() as holder:
        holder.execute("BEGIN; SELECT FROM ledger")
        with in_background(server, "ALTER TABLE ledger ADD note text", "SELECT FROM ledger", "SELECT FROM ledger"):
            finding = critical(watch, "LockQueue")
            assert (
                f"3 wait now. They want the table ledger. At the head of the queue is pid {holder.info.backend_pid},"
                in (finding.message)
            )
            assert "idle in transaction" in follow(finding, commands.SHOW_SESSION, server)
            assert follow(finding, commands.END_IDLE_TRANSACTION, server) == "t"
        holder.close()


def test_a_long_query_blocks_a_row_and_the_command_spares_its_next_transaction(server, watch):
    with server.connect() as holder:

        def hold():
            with suppress(psycopg.errors.QueryCanceled):
                holder.execute("SELECT FROM ledger FOR UPDATE; SELECT pg_sleep(50)")

        (thread := threading.Thread(target=hold)).start()
        eventually(lambda: server.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        with in_background(server, "SELECT FROM ledger FOR UPDATE"):
            finding = watch.sees("LockQueue")["LockQueue"]
            assert finding.check.severity is Severity.WARNING
            assert follow(finding, commands.CANCEL_QUERY, server) == "t"
        thread.join()
        holder.execute("BEGIN")
        assert follow(finding, commands.CANCEL_QUERY, server) == ""


def test_a_queue_whose_clients_keep_timing_out_grows_older(server, watch):
    with server.connect() as holder:
        holder.execute("BEGIN; LOCK ledger")
        done = threading.Event()

        def retry():
            with server.connect() as client:
                client.execute("SET lock_timeout = 200")
                for _ in range(500):
                    with suppress(psycopg.errors.LockNotAvailable):
                        if not done.is_set():
                            client.execute("SELECT FROM ledger")

        (thread := threading.Thread(target=retry)).start()
        critical(watch, "LockQueue")
        done.set()
        holder.execute("ROLLBACK")
        thread.join()


def test_waits_that_are_intended_are_no_queue(server, watch):
    with server.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        with in_background(server, "SELECT pg_advisory_lock(1)"):
            assert watch.look().cluster.instances[0].sessions.lock_queues == ()
            holder.execute("SELECT pg_advisory_unlock(1)")


def test_prepared_transactions_fill_up_and_one_holds_a_lock(server, watch):
    server.sql("BEGIN", "CREATE TABLE paid ()", "PREPARE TRANSACTION 'pay''ment'")
    server.sql("BEGIN", "LOCK ledger", "PREPARE TRANSACTION 'mistake'")
    watch.sees("PreparedTransactionsExhausted")
    with in_background(server, "SELECT FROM ledger"):
        finding = watch.sees("PreparedTransactionsExhausted", "LockQueue")["LockQueue"]
        assert "mistake" in follow(finding, commands.SHOW_PREPARED, server)
        run(commands.ROLLBACK_PREPARED, server, gid="mistake")
    run(commands.COMMIT_PREPARED, server, gid="pay'ment")
    server.sql("DROP TABLE paid")


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE TABLE orders (id serial)",
        "CREATE TABLE orders (id int); CREATE SEQUENCE orders_id_seq OWNED BY orders.id; "
        "ALTER TABLE orders ALTER id SET DEFAULT nextval('orders_id_seq')",
    ],
    ids=["a narrow sequence", "a wide sequence in a narrow column"],
)
def test_a_sequence_runs_out(server, watch, definition):
    server.sql(definition, "CREATE SEQUENCE wheel MAXVALUE 10 CYCLE", "SELECT setval('wheel', 10)")
    server.sql("SELECT setval('orders_id_seq', 2147483000)")
    assert "orders_id_seq on" in (message := watch.sees("SequenceRunningOut")["SequenceRunningOut"].message)
    assert "647 values left" in message
    server.sql("INSERT INTO orders SELECT FROM generate_series(1, 647)")
    critical(watch, "SequenceRunningOut")
    run(commands.WIDEN_COLUMN, server, table="orders", column="id")
    run(commands.WIDEN_SEQUENCE, server, sequence="orders_id_seq")
    watch.sees()
    assert server.sql("INSERT INTO orders DEFAULT VALUES", "SELECT count(*) FROM orders") == [(648,)]
    server.sql("DROP TABLE orders", "DROP SEQUENCE wheel")


def test_sequences_that_an_older_grant_does_not_show_are_unknown_until_the_grants_are_run_again(server, watch):
    server.sql(f"REVOKE ALL ON ALL SEQUENCES IN SCHEMA public FROM {USER}")
    watch.sees()
    assert [check.key for check, _ in watch.snapshot.diagnosis.unknown].count("SequenceRunningOut") == 1
    server.grant()
    assert "SequenceRunningOut" not in [check.key for check, _ in watch.look().diagnosis.unknown]


def test_the_last_partition(server, watch):
    def add(name, start, end):
        [bounds] = server.sql(f"SELECT (now() + '{start}')::text, (now() + '{end}')::text")
        run(commands.ADD_PARTITION, server, new_partition=name, table="events", start=bounds[0], end=bounds[1])

    server.sql(
        "CREATE TABLE events (at timestamptz) PARTITION BY RANGE (at)",
        "CREATE TABLE endless (day date) PARTITION BY RANGE (day)",
        "CREATE TABLE endless_1 PARTITION OF endless FOR VALUES FROM (MINVALUE) TO (MAXVALUE)",
        "CREATE TABLE caught (day date) PARTITION BY RANGE (day)",
        "CREATE TABLE caught_1 PARTITION OF caught FOR VALUES FROM ('2001-01-01') TO ('2002-01-01')",
        "CREATE TABLE caught_2 PARTITION OF caught DEFAULT",
    )
    add("past", "-60 days", "-30 days")
    add("after_a_gap", "30 days", "60 days")
    assert "No partition of events on" in watch.sees("PartitionMissing")["PartitionMissing"].message
    with watching(server, tables=TableFilter(exclude=("events",))) as without:
        without.sees()
    add("present", "-29 days", "1 hour")
    server.sql("INSERT INTO events VALUES (now())")
    watch.sees("PartitionsRunningOut")
    [(end,)] = server.sql(
        "SELECT split_part(pg_get_expr(relpartbound, 0), '''', 4) FROM pg_class WHERE relname = 'present'"
    )
    [(later,)] = server.sql("SELECT (now() + '20 days')::text")
    run(commands.ADD_PARTITION, server, new_partition="next", table="events", start=end, end=later)
    watch.sees()
    server.sql("DROP TABLE events, endless, caught")


def test_an_archive_is_no_fault_and_a_table_whose_job_has_stopped_stays_one(server, watch):
    def add(name, table, start, end):
        [bounds] = server.sql(f"SELECT (now() + '{start}')::text, (now() + '{end}')::text")
        run(commands.ADD_PARTITION, server, new_partition=name, table=table, start=bounds[0], end=bounds[1])

    server.sql(*(f"CREATE TABLE {name} (at timestamptz) PARTITION BY RANGE (at)" for name in ("days", "era", "visits")))
    add("old_day", "days", "-11 days", "-10 days")
    add("decade", "era", "-11 years", "-1 year")
    watch.sees()

    add("last_month", "visits", "-33 days", "-3 days")
    finding = watch.sees("PartitionMissing")["PartitionMissing"]
    assert (finding.value, finding.facts["partitioned"], watch.snapshot.ready) == (1, "visits", False)

    add("last_year", "visits", "-13 months", "-12 months")
    server.sql("DROP TABLE last_month")  # as if a year had passed
    assert watch.sees("PartitionMissing")["PartitionMissing"].since == finding.since
    add("this_month", "visits", "-1 day", "29 days")
    watch.sees()
    server.sql("DROP TABLE days, era, visits")


def test_a_vacuum_is_no_load(server, watch):
    server.sql(*(f"CREATE TABLE t{n} ()" for n in range(200)))

    def transactions():
        instance = watch.look().cluster.instances[0]
        return instance.requests.answered, instance.load.requests

    eventually(
        lambda: server.sql("SELECT count(*) FROM pg_stat_activity WHERE usename = user AND datname > ''") == [(1,)]
    )
    before = transactions()
    server.sql("VACUUM FREEZE ANALYZE")
    total, load = eventually(lambda: (now := transactions())[0] > before[0] + 400 and now)
    assert total - before[0] - (load - before[1]) >= 400
    server.sql(*(f"DROP TABLE t{n}" for n in range(200)))


def test_a_backend_s_crash_shows_as_a_restart(server, watch):
    def recovered_at():
        cluster = watch.look().cluster
        return cluster.instances[0].uptime and cluster.at - cluster.instances[0].uptime

    crashed = watch.network.now()
    with suppress(psycopg.OperationalError):
        server.sql("COPY (SELECT) TO PROGRAM 'kill -9 $PPID'")
    eventually(lambda: (recovered_at() or 0) > crashed - 1)


def test_a_host_that_refuses_the_wal_functions_is_still_read(server):
    """As Aurora does."""
    functions = "FUNCTION pg_current_wal_lsn(), pg_walfile_name(pg_lsn), pg_control_system()"
    server.sql(f"REVOKE EXECUTE ON {functions} FROM public")
    with watching(server) as watch:
        watch.sees()
        assert watch.snapshot.cluster.instances[0].read_only is False
    server.sql(f"GRANT EXECUTE ON {functions} TO public")


def test_transaction_ids_run_out():
    with servers("old") as (server,):
        server.create("wal_level = logical").grant()
        ledger = Ledger(server)
        server.sql("SELECT pg_create_logical_replication_slot('forgotten', 'pgoutput')")

        def skip_to(xid):
            server.stop()
            page_of_statuses = server.data / f"pg_xact/{xid // 2**20:04X}"
            page_of_statuses.write_bytes(bytes(2**18))
            server.run("pg_resetwal", "-x", xid, "--wal-segsize=1", server.data)
            server.adopt(server.data)

        with watching(server, checks={**QUICK, "SlotRetainsWal": Tuning(enabled=False)}) as watch:
            skip_to(2**31 - 55_000_000)
            finding = watch.sees("TransactionIdsRunningOut")["TransactionIdsRunningOut"]
            assert "held back by the slot forgotten" in finding.message
            skip_to(2**31 - 900_000)
            with pytest.raises(psycopg.errors.ProgramLimitExceeded):
                ledger.write(server)
            finding = watch.sees("TransactionIdsRunningOut", "WritesRefused")["WritesRefused"]
            assert follow(finding, commands.SHOW_ID_HOLDERS, server).startswith("slot|forgotten")
            run(commands.DROP_SLOT, server, slot="forgotten")
            follow(finding, commands.VACUUM, server)
            watch.sees()
        assert ledger.is_whole_on(server)
