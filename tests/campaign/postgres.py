"""Two PostgreSQL shards with a standby each, between which the application chooses by itself."""

import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg

from campaign import anywhere
from campaign.trials import Scenarios
from campaign.workload import SqlConnection
from postgres.servers import PASSWORD, USER, servers
from programs import program

SCENARIOS = Scenarios(anywhere.SCENARIOS)
fault, routine = SCENARIOS.fault, SCENARIOS.routine

SETTINGS = "max_connections = 60\nautovacuum = on\nwal_keep_size = 64MB\n"
TABLE = "CREATE TABLE orders (id bigint PRIMARY KEY, note text)"


class Client:
    def __init__(self, dsns):
        self._shards = [SqlConnection(dsn) for dsn in dsns]

    def _of(self, key):
        return self._shards[key % len(self._shards)]

    def insert(self, key):
        self._of(key).run(f"INSERT INTO orders (id, note) VALUES ({key}, 'new')")

    def has(self, key):
        return self._of(key).run(f"SELECT id FROM orders WHERE id = {key}") is not None

    def count(self):
        return sum(int(shard.run("SELECT count(*) FROM orders")) for shard in self._shards)

    def close(self):
        for shard in self._shards:
            shard.close()


class Lab(ExitStack):
    shards, rows, password, scenarios = (0, 1), 2000, PASSWORD, SCENARIOS

    def __enter__(self):
        with ExitStack() as stack:
            self.servers = stack.enter_context(servers("a1", "b1", "a2", "b2", "coordinator"))
            self.create()
            for shard in self.shards:
                self.replica(shard).follow(self.master(shard))
            self.push(stack.pop_all())
        return self

    def create(self):
        self.entrances = [self.master(shard) for shard in self.shards]
        for shard, server in enumerate(self.entrances):
            server.create(SETTINGS).grant()
            fill = f"INSERT INTO orders SELECT generate_series({shard}, {self.rows - 1}, 2)"
            server.sql(TABLE, fill, "CREATE ROLE app LOGIN", "GRANT ALL ON orders TO app")

    @property
    def address(self):
        return f"postgres://{USER}@{','.join(server.address for server in self.servers if server.process)}/postgres"

    def client(self):
        return Client([server.dsn() + " user=app" for server in self.entrances])

    def keys(self, least):
        return {key for each in self.entrances for (key,) in each.sql(f"SELECT id FROM orders WHERE id >= {least}")}

    def everywhere(self, *statements):
        for server in self.entrances:
            server.sql(*statements)

    def master(self, shard):
        return self.servers[shard]

    def replica(self, shard):
        return self.servers[shard + 2]

    def name(self, server):
        return server.address

    def places(self, shard):
        return [self.master(shard).address, self.replica(shard).address]

    def pids(self, server):
        pid = server.process.pid
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def kill(self, *members):
        for server in members:
            server.crash()

    def stop(self, *members):
        for server in members:
            server.process.send_signal(signal.SIGINT)
            server.process.wait(60)

    def start(self, *members):
        for server in members:
            server.start()


@contextmanager
def setting(server, name, value):
    server.set(name, value)
    yield
    server.sql("SET default_transaction_read_only = off", f"ALTER SYSTEM RESET {name}", "SELECT pg_reload_conf()")


@contextmanager
def rejecting(server, role):
    """New logins of the role are refused, and its sessions are ended."""
    access = server.data / "pg_hba.conf"
    before = access.read_text()
    access.write_text(f"host all {role} 127.0.0.1/32 reject\n{before}")
    server.sql("SELECT pg_reload_conf()", "SELECT pg_sleep(0.3)", end_sessions(role))
    yield
    access.write_text(before)
    server.process.send_signal(signal.SIGHUP)


def end_sessions(role):
    return f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'"


def tables_on(server):
    """The table, or under Citus its shards."""
    listed = "SELECT relname FROM pg_class WHERE relname ~ '^orders(_[0-9]+)?$' AND relkind = 'r' ORDER BY 1 DESC"
    return [name for (name,) in server.sql("SET citus.override_table_visibility = off", listed)]


@fault("a primary is set to read-only")
def _(lab, shard):
    with setting(lab.master(shard), "default_transaction_read_only", "on"):
        yield lab.places(shard)


@fault("the only synchronous standby dies", spoils=True)
def _(lab, shard):
    lab.master(shard).set("synchronous_standby_names", "*")
    with anywhere.killed(lab, lab.replica(shard)):
        yield lab.places(shard)


@fault("a primary runs out of connections")
def _(lab, shard):
    server = lab.master(shard)
    with server.connect() as admin, ExitStack() as sessions:
        for _ in range(3):
            admin.execute(end_sessions("app") + " AND application_name <> 'leak'")
            with suppress(psycopg.OperationalError):
                for _ in range(60):
                    sessions.enter_context(psycopg.connect(server.dsn() + " user=app application_name=leak"))
        yield lab.places(shard)


@fault("requests queue behind an idle transaction that holds a lock")
def _(lab, shard):
    server = lab.master(shard)
    with server.connect() as session:
        session.execute("SET citus.enable_manual_changes_to_shards = on")
        session.execute(f"BEGIN; LOCK TABLE {tables_on(server)[0]}")
        yield lab.places(shard)
        session.execute("ROLLBACK")


@fault("a forgotten prepared transaction holds a lock")
def _(lab, shard):
    server = lab.master(shard)
    lock = f"LOCK TABLE {tables_on(server)[0]} IN SHARE MODE"
    server.sql("SET citus.enable_manual_changes_to_shards = on", "BEGIN", lock, "PREPARE TRANSACTION 'forgotten'")
    yield lab.places(shard)
    server.sql("ROLLBACK PREPARED 'forgotten'")


@fault("a primary's disk is full")
def _(lab, shard):
    server = lab.master(shard)
    owner = server.data.stat()
    for pid in lab.pids(server):
        limit = ["prlimit", "--fsize=1", f"--pid={pid}"]
        subprocess.run(limit, user=owner.st_uid, group=owner.st_gid, capture_output=True)
    yield lab.places(shard)
    server.restart()


@fault("a standby stops replaying")
def _(lab, shard):
    lab.replica(shard).sql("SELECT pg_wal_replay_pause()")
    yield lab.places(shard)
    lab.replica(shard).sql("SELECT pg_wal_replay_resume()")


@fault("a standby is promoted beside its primary", endangers_data=True, spoils=True)
def _(lab, shard):
    lab.replica(shard).sql("SELECT pg_promote()")
    yield lab.places(shard)
    lab.replica(shard).follow(lab.master(shard))


@routine("a bulk load")
def _(lab, shard):
    lab.everywhere("INSERT INTO orders SELECT -n, repeat('x', 100) FROM generate_series(1, 60000) n")
    time.sleep(6)
    lab.everywhere("DELETE FROM orders WHERE id < 0")


@routine("a column and an index are added, shard by shard")
def _(lab, shard):
    for server in lab.entrances:
        server.sql("ALTER TABLE orders ADD COLUMN paid bool", "CREATE INDEX CONCURRENTLY ON orders (paid)")
        time.sleep(6)
    lab.everywhere("ALTER TABLE orders DROP COLUMN paid")


@routine("a freezing vacuum and a checkpoint")
def _(lab, shard):
    lab.master(shard).sql("VACUUM (FREEZE, ANALYZE)", "CHECKPOINT")


@routine("a base backup")
def _(lab, shard):
    server = lab.master(shard)
    backup = [program("pg_basebackup"), "-d", server.dsn(), "-D", server.home / f"backup-{time.time()}"]
    subprocess.run([*backup, "-c", "fast", "--max-rate=3M"], check=True, timeout=120)


@routine("a long report holds a snapshot")
def _(lab, shard):
    lab.entrances[0].sql("BEGIN ISOLATION LEVEL REPEATABLE READ", "TABLE orders", "SELECT pg_sleep(20)", "COMMIT")


@routine("a primary is restarted")
def _(lab, shard):
    lab.stop(lab.master(shard))
    lab.start(lab.master(shard))
