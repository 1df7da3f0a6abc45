"""Real Patroni and etcd on loopback."""

import http.client
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from postgres.servers import USER, Server, owner, servers
from programs import eventually, free_port, program
from shardwatch.addresses import Endpoint

_PATRONI = shutil.which("patroni", path=Path(sys.executable).parent) or shutil.which("patroni")
_PROGRAMS = ["initdb", "pg_basebackup", "pg_controldata", "pg_ctl", "pg_isready", "pg_rewind", "postgres"]
# Neither a proxy nor the settings of a real Patroni or etcd may reach these.
_ENV = {
    k: v for k, v in os.environ.items() if not k.upper().endswith("_PROXY") and not k.startswith(("PATRONI", "ETCD"))
}


class Etcd:
    def __init__(self, home):
        self.home, self.port, self._peer_port = home, free_port(), free_port()
        self._process = None

    def start(self):
        client, peer = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self._peer_port}"
        flags = {"data-dir": self.home / "etcd", "initial-cluster": f"default={peer}"}
        flags |= {"listen-client-urls": client, "advertise-client-urls": client}
        flags |= {"listen-peer-urls": peer, "initial-advertise-peer-urls": peer}
        command = [program("etcd"), *(f"--{name}={value}" for name, value in flags.items())]
        with open(self.home / "etcd.log", "ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env=_ENV)
        eventually(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None)

    def crash(self):
        self._process.kill()
        self._process.wait()


class Member(Server):
    """A server that Patroni runs."""

    def __init__(self, name, scope, etcd, citus_group=None):
        super().__init__(name, etcd.home)
        self.api = Endpoint("127.0.0.1", free_port())
        self._config = self.home / f"{name}.yml"
        self.environment["PATRONICTL_CONFIG_FILE"] = str(self._config)
        shared = {"ttl": 20, "loop_wait": 1, "retry_timeout": 5, "member_slots_ttl": 0}
        postgresql = {
            "listen": self.address,
            "connect_address": self.address,
            "data_dir": str(self.data),
            "bin_dir": str(self._programs()),
            "pgpass": str(self.home / f"{name}.pgpass"),
            "basebackup": ["no-sync", {"checkpoint": "fast"}],
            "authentication": {"superuser": {"username": "postgres"}, "replication": {"username": "replicator"}},
            "parameters": {"unix_socket_directories": "", "shared_buffers": "16MB", "fsync": "off"},
            "pg_hba": [f"host all {USER} 127.0.0.1/32 scram-sha-256", "host all,replication all 127.0.0.1/32 trust"],
        }
        config = {
            "scope": scope,
            "name": name,
            "etcd3": {"host": f"127.0.0.1:{etcd.port}"},
            "restapi": {"listen": str(self.api), "connect_address": str(self.api)},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": shared,
                "initdb": ["no-sync", "no-locale", {"encoding": "UTF8"}, {"wal-segsize": "1"}],
            },
            "postgresql": postgresql,
        }
        if citus_group is not None:
            config["citus"] = {"group": citus_group, "database": "postgres"}
            postgresql["parameters"]["citus.local_hostname"] = "127.0.0.1"
        self._config.write_text(json.dumps(config))

    def _programs(self):
        """Under root, Patroni stays root, since others may not be able to read its Python. PostgreSQL must not."""
        folder, hand_over, as_owner = self.home / f"{self.name}-programs", "", []
        if account := owner():
            user, group = account["user"], account["group"]
            # Patroni also writes into the leader's folder, which a base backup must be able to read.
            folders = f"{shlex.quote(str(self.data))} {shlex.quote(str(self.home))}/*/patroni.dynamic.json"
            hand_over = f"chown -Rf {user}:{group} {folders}"
            as_owner = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        folder.mkdir()
        for name in _PROGRAMS:
            command = shlex.join([*as_owner, str(program(name))])
            (folder / name).write_text(f'#!/bin/sh\n{hand_over}\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)
        return folder

    def start(self):
        command, env = [_PATRONI, self._config], {**_ENV, "HOME": str(self.home)}
        with open(self.home / f"{self.name}.log", "ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=self.home)
        eventually(self._accepts, timeout=120, interval=0.3)
        return self

    def _accepts(self):
        if self.process.poll() is not None:
            raise RuntimeError((self.home / f"{self.name}.log").read_text()[-2000:])
        return self.answer("SELECT true")

    def answer(self, query):
        """The one value, or None while the server is down."""
        with suppress(psycopg.OperationalError):
            return next((row[0] for row in self.sql(query)), None)

    def api_page(self, name):
        with closing(http.client.HTTPConnection(self.api.host, self.api.port, timeout=30)) as connection:
            connection.request("GET", f"/{name}")
            return connection.getresponse().read().decode()

    def leads(self):
        return self.answer("SELECT NOT pg_is_in_recovery()")

    def streams(self):
        return self.answer("SELECT status FROM pg_stat_wal_receiver") == "streaming"

    def kill_patroni(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def crash(self):
        """Patroni and its server at once, as when their host is lost."""
        self.kill_patroni()
        lock = self.data / "postmaster.pid"
        with suppress(OSError, ValueError, IndexError):
            os.kill(int(lock.read_text().split()[0]), signal.SIGQUIT)
            eventually(lambda: not lock.exists())


@contextmanager
def patroni_cluster(scope, **citus_groups):
    """etcd, and a running member for each name. The first of each group leads, and the very first has our role."""
    if not _PATRONI:
        pytest.skip("patroni is not installed; scripts/test installs it")
    with servers("unused") as (unused,), ExitStack() as stack:
        etcd = Etcd(unused.home)
        etcd.start()
        stack.callback(etcd.crash)
        members, led = [], set()
        for name, group in citus_groups.items():
            members.append(member := Member(name, scope, etcd, group))
            stack.callback(member.crash)
            member.start()
            eventually(member.streams if group in led else member.leads)
            eventually(lambda member=member: member.answer("SELECT true FROM pg_roles WHERE rolname = 'replicator'"))
            led.add(group)
        members[0].grant()
        try:
            yield etcd, *members
        finally:
            for member in members:  # pytest shows this if a test has failed
                print(f"--- {member.name}\n{(member.home / f'{member.name}.log').read_text()[-4000:]}")
