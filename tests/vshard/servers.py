"""Real Tarantool servers on loopback: one alone, or a vshard cluster with a classic or a declarative config."""

import asyncio
import itertools
import json
import os
import re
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
GRANTED = """
    local user, func = box.space._user.index.name:get(...), box.space._func.index.name:get('exporter_facts')
    return user ~= nil and func ~= nil and box.space._priv:get({user.id, 'function', func.id}) ~= nil
"""
ROUTER = "select(2, next(require('vshard').router.internal.routers))"
_WRITE = f"""
    local key, bucket, timeout = ...
    local router = {ROUTER}
    local called, row, err = pcall(function()
        return router:callrw(bucket, 'box.space.orders:insert', {{{{key, bucket}}}}, {{timeout = timeout}})
    end)
    return called and row ~= nil and '' or tostring(called and err or row)
"""
_MISSING = f"""
    local router, missing = {ROUTER}, {{}}
    for key, bucket in pairs((...)) do
        local stored = router:callrw(bucket, 'box.space.orders:get', {{key}}, {{timeout = 30}})
        if stored == nil then table.insert(missing, key) end
    end
    return missing
"""


MAKE_SYNCHRONOUS = "box.space._space:update(box.space.orders.id, {{'=', 6, {is_sync = true}}})"


def need(module, why):
    """Tried away from here, as the servers run: a relative LUA_PATH would pass, and then fail them all."""
    # After an error in -e, Tarantool 2.6 does not exit.
    probe = [program("tarantool"), "-e", f"os.exit(pcall(require, '{module}') and 0 or 1)"]
    if subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, cwd="/").returncode:
        pytest.skip(why)


def need_tarantool(major, minor):
    version = subprocess.run([program("tarantool"), "--version"], capture_output=True, text=True, timeout=60).stdout
    if tuple(map(int, re.search(r"(\d+)\.(\d+)", version).groups())) < (major, minor):
        pytest.skip(f"this needs Tarantool {major}.{minor} on PATH")


def need_vshard():
    need("vshard", "vshard is not installed: put it on LUA_PATH, by an absolute path")


def settings_for(*ports, **changes):
    seeds = tuple(Endpoint("127.0.0.1", port) for port in ports)
    defaults = {"user": USER, "password": Password(PASSWORD), "timeout": 10}
    return ClusterSettings("test", "tarantool", seeds, **(defaults | changes))


class Hurried(Sockets):
    """Real sockets, on a clock that a test can put forward."""

    ahead = 0

    def now(self):
        return super().now() + self.ahead


@asynccontextmanager
async def watching(*ports, notes=None, **changes):
    settings = settings_for(*ports, **changes)
    network = Hurried(settings)
    try:
        yield Observer(settings, network, notes)
    finally:
        await network.close()


def found(snapshot):
    return {finding.check.name for finding in snapshot.findings}


def finding(snapshot, check):
    return next(finding for finding in snapshot.findings if finding.check.name == check)


def is_well(snapshot):
    return snapshot.ready and not found(snapshot)


def shows(*checks):
    """Exactly these, besides those that the load of the test itself can cause."""
    return lambda snapshot: found(snapshot) - {"InstanceStalling", "LoadSkew"} == {*checks}


def includes(check):
    return lambda snapshot: check in found(snapshot)


async def until(observer, condition, timeout=40, everything=False):
    """Polls until a snapshot meets the condition, and returns that one."""
    deadline = time.monotonic() + timeout
    while not condition(snapshot := await observer.look(everything=everything)):
        assert time.monotonic() < deadline, ([f.message for f in snapshot.findings], snapshot.waiting_for)
        await asyncio.sleep(0.2)
    return snapshot


class Servers(ExitStack):
    """One plain server, named "alone"."""

    configured, reload = "return rawget(_G, 'configured')", "configure()"
    admin_password = "admin"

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
        login = {"user": "admin", "password": self.admin_password, "fetch_schema": False, "reconnect_max_attempts": 0}
        with closing(tarantool.Connection("127.0.0.1", self.port(name), socket_timeout=60, **login)) as connection:
            return connection.eval(code, *args).data

    def run(self, name, command, **facts):
        """Types a command into the instance's console, and returns what the console shows."""
        (shown,) = self.admin(name, "return require('console').eval(...)", command.text(**facts))
        return yaml.load(shown, yaml.BaseLoader) or []

    def follow(self, name, command, **facts):
        """The same, for a command that must succeed."""
        shown = self.run(name, command, **facts)
        assert not any(isinstance(value, dict) and "error" in value for value in shown), shown
        return shown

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
    """Routers, and replicasets such as s1, whose master is s1a and whose replicas are s1b and so on.

    `router` has settings of instance.lua for each router, and `options` go into every instance's vshard config.
    """

    def __init__(
        self, folder, bucket_count=300, *, shards=("s1", "s2"), members=2, routers=("router",), router=(), **options
    ):
        super().__init__(folder)
        self.routers, self.masters = routers, ()
        self.acknowledged, self._keys = {}, itertools.count(10**9)
        instances = {name: {"port": free_port(), "options": {}, **dict(router)} for name in routers}
        self.config = {"instances": instances, "options": {"bucket_count": bucket_count, **options}, "sharding": {}}
        for shard in shards:
            self.declare(shard, members)

    def declare(self, shard, members=1):
        replicas = {}
        for name in (shard + letter for letter in "abc"[:members]):
            me = self.config["instances"][name] = {"port": free_port(), "uuid": self.uuid(name), "options": {}}
            uri = f"storage:storage-secret@127.0.0.1:{me['port']}"
            replicas[me["uuid"]] = {"uri": uri, "name": name, "master": not replicas}
        self.config["sharding"][self.uuid(shard)] = {"replicas": replicas}
        self.masters += (f"{shard}a",)

    @staticmethod
    def uuid(name):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))

    def shard(self, name):
        return self.config["sharding"][self.uuid(name)]

    def launch(self):
        self.start(*self.config["instances"])
        for name in self.masters:
            self.admin(name, SCHEMA)
        for name in (*self.routers, *self.masters):
            self.grant(name)
        for name in self.config["instances"]:
            eventually(lambda name=name: self.admin(name, GRANTED, USER) == [True])

    def bootstrap(self, rows_per_bucket=50):
        eventually(lambda: self.admin(self.routers[0], f"return ({ROUTER}:bootstrap({{timeout = 10}}))") == [True])
        self.fill(rows_per_bucket)

    def fill(self, rows_per_bucket):
        fill = """
            box.begin()
            for _, bucket in box.space._bucket:pairs() do
                for row = 1, ... do box.space.orders:insert({bucket.id * 1000 + row, bucket.id}) end
            end
            box.commit()
        """
        for name in self.masters:
            self.admin(name, fill, rows_per_bucket)

    def write(self, bucket, timeout=1, router=None):
        """Inserts a new row through a router, as an application does. Gives the error, or "" if it was acknowledged."""
        key = next(self._keys)
        (error,) = self.admin(router or self.routers[0], _WRITE, key, bucket, timeout)
        if not error:
            self.acknowledged[key] = bucket
        return error

    def write_everywhere(self):
        """Some rows on each master, to look for afterwards."""
        for name in self.masters:
            for bucket, *_ in self.admin(name, "return box.space._bucket:select({}, {limit = 3})")[0]:
                eventually(lambda bucket=bucket: not self.write(bucket))

    def lost_writes(self):
        """The acknowledged rows that the router does not find."""
        assert self.acknowledged
        return self.admin(self.routers[0], _MISSING, [self.acknowledged])[0]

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
