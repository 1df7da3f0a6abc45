"""Real Tarantool servers on loopback: one alone, or a vshard cluster with a classic or a declarative config."""

import asyncio
import json
import os
import subprocess
import time
import uuid
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path

import pytest
import tarantool
import yaml

from programs import eventually, free_port, program, running
from shardwatch.addresses import Endpoint
from shardwatch.polling.observer import Observer
from shardwatch.settings import ClusterSettings, Password
from shardwatch.systems.vshard.grants import grants
from shardwatch.transports.sockets import Sockets

USER, PASSWORD = "monitor", "p@:/#?%=& '\"\\é-marker"

SCHEMA = """
    local space = box.schema.space.create('orders', {format = {{'id', 'unsigned'}, {'bucket_id', 'unsigned'}}})
    space:create_index('pk')
    space:create_index('bucket_id', {parts = {'bucket_id'}, unique = false})
"""
_GRANTED = """
    local user, func = box.space._user.index.name:get(...), box.space._func.index.name:get('exporter_facts')
    return user ~= nil and func ~= nil and box.space._priv:get({user.id, 'function', func.id}) ~= nil
"""


def need(module, why):
    """Tried away from here, as the servers run: a relative LUA_PATH would pass, and then fail them all."""
    # After an error in -e, Tarantool 2.6 does not exit.
    probe = [program("tarantool"), "-e", f"os.exit(pcall(require, '{module}') and 0 or 1)"]
    if subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, cwd="/").returncode:
        pytest.skip(why)


def need_vshard():
    need("vshard", "vshard is not installed: put it on LUA_PATH, by an absolute path")


def settings_for(*ports, **changes):
    seeds = tuple(Endpoint("127.0.0.1", port) for port in ports)
    defaults = {"user": USER, "password": Password(PASSWORD), "timeout": 10}
    return ClusterSettings("test", "tarantool", seeds, **(defaults | changes))


@asynccontextmanager
async def watching(*ports, **changes):
    settings = settings_for(*ports, **changes)
    network = Sockets(settings)
    try:
        yield Observer(settings, network)
    finally:
        await network.close()


def found(snapshot):
    return {finding.check.name for finding in snapshot.diagnosis.findings}


async def until(observer, condition, timeout=90):
    """Polls until a snapshot meets the condition, and returns that one."""
    deadline = time.monotonic() + timeout
    while not condition(snapshot := await observer.look()):
        assert time.monotonic() < deadline, ([f.message for f in snapshot.diagnosis.findings], snapshot.waiting_for)
        await asyncio.sleep(0.1)
    return snapshot


class Servers(ExitStack):
    """One plain server, named "alone"."""

    configured, reload = "return rawget(_G, 'configured')", "configure()"

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.config = {"instances": {"alone": {"port": free_port()}}}
        self.processes = {}

    def port(self, name):
        return self.config["instances"][name]["port"]

    def start(self, *names):
        self.spawn(*names)
        for name in names:
            eventually(lambda name=name: self._runs(name))

    def spawn(self, *names):
        self.save_config()
        for name in names:
            (home := self.folder / name).mkdir(exist_ok=True)
            command = [program("tarantool"), *self.arguments(name)]
            self.processes[name] = self.enter_context(running(command, home / "log", cwd=home))

    def arguments(self, name):
        return [Path(__file__).with_name("instance.lua"), name, self.folder / "config"]

    def kill(self, *names):
        for name in names:
            self.processes[name].kill()
            self.processes[name].wait()

    def save_config(self):
        (self.folder / "config.new").write_text(json.dumps(self.config))
        os.replace(self.folder / "config.new", self.folder / "config")

    def admin(self, name, code, *args):
        login = {"user": "admin", "password": "admin", "fetch_schema": False, "reconnect_max_attempts": 0}
        with closing(tarantool.Connection("127.0.0.1", self.port(name), socket_timeout=60, **login)) as connection:
            return connection.eval(code, *args).data

    def grant(self, name):
        self.admin(name, grants(USER).replace(f"'{USER}', ''", f"'{USER}', ..."), PASSWORD)

    def _runs(self, name):
        if self.processes[name].poll() is not None:
            raise RuntimeError(f"{name} has exited")
        try:
            return self.admin(name, self.configured) == [True]
        except tarantool.Error:
            return False


class Cluster(Servers):
    """A router, and replicasets s1 and s2, each with a master "a" and a replica "b"."""

    masters = ("s1a", "s2a")

    def __init__(self, folder, bucket_count=300):
        super().__init__(folder)
        ports = set()
        while len(ports) < 5:  # a port that is free twice can be given twice
            ports.add(free_port())
        instances = {"router": {"port": ports.pop(), "options": {}}}
        self.config = {"instances": instances, "options": {"bucket_count": bucket_count}, "sharding": {}}
        for shard in ("s1", "s2"):
            replicas = {}
            for name in (f"{shard}a", f"{shard}b"):
                me = instances[name] = {"port": ports.pop(), "uuid": self.uuid(name), "options": {}}
                uri = f"storage:storage-secret@127.0.0.1:{me['port']}"
                replicas[me["uuid"]] = {"uri": uri, "name": name, "master": name in self.masters}
            self.config["sharding"][self.uuid(shard)] = {"replicas": replicas}

    @staticmethod
    def uuid(name):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))

    def shard(self, name):
        return self.config["sharding"][self.uuid(name)]

    def launch(self):
        self.start(*self.config["instances"])
        for name in self.masters:
            self.admin(name, SCHEMA)
        for name in ("router", *self.masters):
            self.grant(name)
        for name in self.masters:
            eventually(lambda name=name: self.admin(f"{name[:-1]}b", _GRANTED, USER) == [True])

    def bootstrap(self, rows_per_bucket=50):
        eventually(lambda: self.admin("router", "return (vshard.router.bootstrap({timeout = 10}))") == [True])
        fill = """
            box.begin()
            for _, bucket in box.space._bucket:pairs() do
                for row = 1, ... do box.space.orders:insert({bucket.id * 1000 + row, bucket.id}) end
            end
            box.commit()
        """
        for name in self.masters:
            self.admin(name, fill, rows_per_bucket)

    def reconfigure(self, *names):
        self.save_config()
        for name in names or self.config["instances"]:
            self.admin(name, self.reload)

    def hold_elections(self):
        """In s1, where only s1a stands."""
        for name, mode in (("s1a", "candidate"), ("s1b", "voter")):
            self.config["instances"][name]["options"] |= {"election_mode": mode, "replication_synchro_quorum": 2}
        self.reconfigure("s1b", "s1a")

    def first_bucket(self, name):
        return self.admin(name, "return box.space._bucket.index.status:min('active').id")[0]

    def lose(self, name, bucket):
        """vshard guards `_bucket`, so this lowers the guard for a moment on both members."""
        members, guard = (name, f"{name[:-1]}b"), "vshard.storage.internal.is_bucket_protected = ..."
        for member in members:
            self.admin(member, guard, False)
        self.admin(name, "box.space._bucket:delete(...)", bucket)
        eventually(lambda: self.admin(members[1], "return box.space._bucket:count(...)", bucket) == [0])
        for member in members:
            self.admin(member, guard, True)


class DeclarativeCluster(Cluster):
    """The same cluster, run from a Tarantool 3 config. Each instance has its own copy, as if on its own host."""

    configured = "local status = require('config'):info().status return status == 'ready' or status == 'check_warnings'"
    reload = "require('config'):reload()"

    def __init__(self, folder):
        need("config", "a declarative config needs Tarantool 3")
        super().__init__(folder)
        self.users = {
            "admin": {"password": "admin"},
            "storage": {"password": "storage-secret", "roles": ["sharding", "replication"]},
        }

    @staticmethod
    def uuid(name):
        return name

    def arguments(self, name):
        return ["--name", name, "--config", self.folder / f"{name}.yaml"]

    def save_config(self):
        storages = {name: self._replicaset(shard["replicas"]) for name, shard in self.config["sharding"].items()}
        for name, replicaset in storages.items():
            replicaset["sharding"] = {"weight": self.shard(name).get("weight", 1)}
        routers = {"routers": {"instances": {"router": self._instance("router")}}}
        for name, me in self.config["instances"].items():
            config = {
                "credentials": {"users": self.users},
                "iproto": {"advertise": {"peer": {"login": "storage"}, "sharding": {"login": "storage"}}},
                "sharding": {"bucket_count": (self.config["options"] | me["options"])["bucket_count"]},
                "memtx": {"memory": 64 * 2**20},
                "groups": {
                    "storages": {"sharding": {"roles": ["storage"]}, "replicasets": storages},
                    "routers": {"sharding": {"roles": ["router"]}, "replicasets": routers},
                },
            }
            # Tarantool takes an escaped character for one byte.
            (self.folder / f"{name}.yaml").write_bytes(yaml.safe_dump(config, allow_unicode=True).encode())

    def _replicaset(self, replicas):
        instances = {name: self._instance(name) for name in replicas}
        if any("replication" in instance for instance in instances.values()):
            return {"replication": {"failover": "election", "timeout": 0.25}, "instances": instances}
        leader = next(name for name, replica in replicas.items() if replica["master"])
        return {"replication": {"failover": "manual", "timeout": 0.25}, "leader": leader, "instances": instances}

    def _instance(self, name):
        mode = self.config["instances"][name]["options"].get("election_mode")
        listen = {"iproto": {"listen": [{"uri": f"127.0.0.1:{self.port(name)}"}]}}
        return listen | ({"replication": {"election_mode": mode}} if mode else {})
