"""Real PostgreSQL servers on loopback, and shardwatch watching them."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from programs import eventually, free_port, program
from shardwatch.addresses import Endpoint
from shardwatch.checks import Severity
from shardwatch.gates.stopping import can_stop
from shardwatch.polling.observer import Observer
from shardwatch.settings import ClusterSettings, Password, Tuning
from shardwatch.systems.postgres.grants import grants
from shardwatch.transports import Sql
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.sockets import Sockets

USER, PASSWORD = "shardwatch", "p@:/#?%=& '\"\\é"
# The checks that wait ten seconds by default wait one.
IMPATIENT = {"InDoubtTransactions": Tuning(threshold=1), "ArchiveFailing": Tuning(threshold=1)}

_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 16MB
fsync = off
password_encryption = 'scram-sha-256'
autovacuum = off
max_prepared_transactions = 20
wal_retrieve_retry_interval = 100ms
wal_receiver_status_interval = 1s
"""
_ACCESS = f"""
host all {USER} 127.0.0.1/32 scram-sha-256
host all all 127.0.0.1/32 trust
host replication all 127.0.0.1/32 trust
"""


def owner():
    """PostgreSQL refuses to run as root."""
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


class Server:
    def __init__(self, name, home):
        self.name, self.home, self.data = name, home, home / name
        self.port = free_port()
        self.at = Endpoint("127.0.0.1", self.port)
        self.address = str(self.at)
        self.process = None
        self.environment = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "postgres"}
        self._surroundings = {"cwd": home, "env": {**os.environ, "HOME": str(home)}, **owner()}

    def run(self, name, *arguments):
        command = [program(name), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, **self._surroundings)
        assert not done.returncode, done.stderr

    def create(self, settings="", *, checksums=False):
        options = ["-E", "UTF8", "--no-locale", "-N", "--wal-segsize=1", *(["--data-checksums"] if checksums else [])]
        self.run("initdb", "-D", self.data, "-U", "postgres", *options)
        with open(self.data / "postgresql.conf", "a") as file:
            file.write(_SETTINGS + settings)
        (self.data / "pg_hba.conf").write_text(_ACCESS)
        return self.start()

    def follow(self, primary, *, slot=True):
        """Becomes a fresh standby, whatever it was."""
        self.crash()
        shutil.rmtree(self.data, ignore_errors=True)
        if slot:
            exists = f"SELECT FROM pg_replication_slots WHERE slot_name = '{self.name}'"
            primary.sql(f"SELECT pg_create_physical_replication_slot('{self.name}') WHERE NOT EXISTS ({exists})")
        options = ["-R", "-N", "-c", "fast", *(["-S", self.name] if slot else [])]
        self.run("pg_basebackup", "-d", primary.dsn(), "-D", self.data, *options)
        return self.start()

    def start(self):
        command = [program("postgres"), "-D", self.data, "-p", str(self.port), "-c", f"cluster_name={self.name}"]
        with open(self.home / f"{self.name}.log", "ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._surroundings)
        eventually(self._accepts)
        return self

    def _accepts(self):
        if self.process.poll() is not None:
            raise RuntimeError((self.home / f"{self.name}.log").read_text()[-2000:])
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def crash(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def adopt(self, folder):
        """Starts from a folder that the tests' own user has made."""
        self.data = folder
        if account := owner():
            for path in (folder, *folder.rglob("*")):
                os.chown(path, account["user"], account["group"])
        return self.start()

    def restart(self):
        self.crash()
        self.start()

    def dsn(self, database="postgres"):
        return f"host=127.0.0.1 port={self.port} user=postgres dbname={database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.dsn(database), autocommit=True, options="-c statement_timeout=60s")

    def sql(self, *statements, database="postgres"):
        with self.connect(database) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def set(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'", "SELECT pg_reload_conf()")

    def grant(self):
        """Runs what `shardwatch grants postgres` prints. Without a terminal, psql reads the password from its input."""
        script = self.home / "grants.sql"
        script.write_text(grants(USER))
        command = [program("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", script, self.dsn() + " client_encoding=UTF8"]
        typed = f"{PASSWORD}\n{PASSWORD}\n".encode()
        subprocess.run(command, input=typed, start_new_session=True, capture_output=True, check=True, timeout=60)


@contextmanager
def servers(*names):
    """Servers that are yet to be created. Their home is not pytest's, which another user could not enter."""
    with tempfile.TemporaryDirectory(prefix="shardwatch-postgres-") as home:
        if account := owner():
            os.chown(home, account["user"], account["group"])
        made = [Server(name, Path(home)) for name in names]
        try:
            yield made
        finally:
            for server in made:
                server.crash()


class Watch:
    def __init__(self, runner, settings, notes=None):
        self._runner = runner
        self.network = Sockets(settings)
        self._observer = Observer(settings, self.network, notes)

    def look(self, everything=True):
        self.snapshot = self._runner.run(self._observer.look(everything=everything))
        return self.snapshot

    def sees(self, *expected):
        """Waits for exactly these findings above info, and returns them by check. With none, waits to be ready."""

        def findings():
            snapshot = self.look()
            found = {f.check.name: f for f in snapshot.findings if f.check.severity is not Severity.INFO}
            assert found.keys() == set(expected), [finding.message for finding in found.values()]
            assert expected or snapshot.ready, snapshot.waiting_for
            return [found]

        return eventually(findings, interval=0.2)[0]

    def ask(self, at, query):
        return self._runner.run(self.network.ask(at, Sql("test", query, keep=nothing)))

    def step_before_stopping(self, server):
        answer = can_stop(self.look().cluster, [self.instance(server.address)])
        return " ".join(obstacle.step for obstacle in answer.obstacles)

    def instance(self, name):
        return next(instance for instance in self.snapshot.cluster.instances if instance.name == name)


@contextmanager
def watching(*seeds, notes=None, **settings):
    """Each seed is a server or an endpoint."""
    endpoints = tuple(seed if isinstance(seed, Endpoint) else seed.at for seed in seeds)
    settings = {"user": USER, "password": Password(PASSWORD), "timeout": 10, "checks": IMPATIENT, **settings}
    settings = ClusterSettings("bank", "postgres", endpoints, **settings)
    with asyncio.Runner() as runner:
        watch = Watch(runner, settings, notes)
        try:
            yield watch
        finally:
            runner.run(watch.network.close())
