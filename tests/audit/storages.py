"""Two replicasets of two members each, on plain Tarantool, vshard or Picodata, behind one interface."""

import asyncio
import base64
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgpack

from live_picodata import ADMIN_PASSWORD, LivePicodata
from programs import eventually, free_port
from shardwatch.addresses import Endpoint
from shardwatch.jobs.repair.journal import journal_at
from shardwatch.jobs.repair.ledger import Ledger
from shardwatch.jobs.repair.moves import Moves
from shardwatch.settings import ClusterSettings, Password
from shardwatch.systems.tarantool.audit import describe
from shardwatch.systems.tarantool.storages import Member, Storage
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.lua import Eval, EvalWithMd5
from shardwatch.transports.sockets import Sockets
from vshard.servers import Cluster, Servers, need_vshard

BUCKETS = 100

_CREATE = """
    local name, engine = ...
    local format = {{'id', 'unsigned'}, {'bucket_id', 'unsigned'}, {'note', 'string'}}
    local space = box.schema.space.create(name, {engine = engine, format = format})
    space:create_index('pk')
    space:create_index('bucket_id', {parts = {'bucket_id'}, unique = false})
"""
_INSERT = """
    local name, rows = ...
    box.atomic(function() for _, row in ipairs(rows) do box.space[name]:insert(row) end end)
"""
_REACHED = "local id, lsn = ... return (box.info.vclock[id] or 0) >= lsn"
_STORED = """
    local rows = {}
    for _, row in box.space[...]:pairs() do table.insert(rows, require('msgpack').encode(row):hex()) end
    return rows
"""


class Storages:
    """`members` lists each replicaset's master first. Tables have the fields id, bucket_id and note."""

    request, password = Eval, "admin"

    def __init__(self, members, ports):
        self.members = members
        self._at = {name: Endpoint("127.0.0.1", port) for name, port in ports.items()}
        self._runner = asyncio.Runner()
        self.run = self._runner.run
        self._application = self.connect()
        self.owners = {
            bucket: replicaset
            for replicaset in members
            for bucket, *_ in self.on(replicaset, "return box.space._bucket:select()")
        }

    def close(self):
        self.run(self._application.close())
        self._runner.close()

    def connect(self):
        seeds = tuple(self._at.values())
        return Sockets(ClusterSettings("test", "tarantool", seeds, "admin", Password(self.password), sizes_timeout=90))

    async def lua(self, name, code, *arguments):
        """On a member, or on the master of a replicaset. Gives the first value that the code returns."""
        at = self._at[self.members[name][0] if name in self.members else name]
        values = await self._application.ask(at, self.request("test", code, arguments, keep=nothing, slow=True))
        return values[0] if values else None

    def on(self, name, code, *arguments):
        return self.run(self.lua(name, code, *arguments))

    def create(self, table, engine="memtx"):
        for replicaset in self.members:
            self.on(replicaset, _CREATE, table, engine)

    def truncate(self, table):
        for replicaset in self.members:
            self.on(replicaset, "box.space[...]:truncate()", table)

    def other(self, replicaset):
        return next(name for name in self.members if name != replicaset)

    def bucket_of(self, replicaset):
        return min(bucket for bucket, owner in self.owners.items() if owner == replicaset)

    def insert(self, replicaset, table, rows):
        self.on(replicaset, _INSERT, table, rows)

    def stored_bytes(self, name, table):
        return [bytes.fromhex(row) for row in self.on(name, _STORED, table)]

    def stored(self, name, table):
        """The notes by id."""
        return {row[0]: row[2] for row in map(msgpack.unpackb, self.stored_bytes(name, table))}

    def wait_for_replicas(self):
        for master, replica in self.members.values():
            position = self.on(master, "return {box.info.id, box.info.lsn}")
            eventually(lambda replica=replica, position=position: self.on(replica, _REACHED, *position), interval=0.005)

    def receipts(self):
        keys = (row[0] for name in self.members for row in self.on(name, "return box.space._schema:select()"))
        return [key for key in keys if key.startswith("shardwatch")]

    async def describe(self, *tables):
        storages = {}
        for replicaset, names in self.members.items():
            master, *replicas = (Member(name, self._at[name], self.request) for name in names)
            storages[replicaset] = Storage(replicaset, master, replicas)
        return await describe(self._application, "default", len(self.owners), storages, tables)

    async def repair(self, table, journal=None, keep="", through=lambda network: network, workers=2):
        """Without a journal it is a dry run. Returns the ledger, and the rows that it lists."""
        networks = [self.connect() for _ in range(1 + workers)]
        holding, *working = map(through, networks)
        with tempfile.TemporaryFile() as spool:
            ledger = Ledger(spool)
            moves = Moves({table: await self.describe(table)}, working, ledger, keep, lambda *_: None)
            try:
                if journal is None:
                    await moves.foresee()
                else:
                    with journal_at(journal) as opened:
                        await opened.begin("test", moves.uuids.values())
                        await moves.apply(opened, holding)
            finally:
                await asyncio.gather(*(network.close() for network in networks))
            return ledger, sorted(ledger.listed(), key=lambda row: row.key)


def journaled(path):
    """(table, replicaset, copy, the row's bytes), read as docs/audit.md describes the file."""
    header, *entries = map(json.loads, path.read_text().splitlines())
    assert header["shardwatch_journal"] == 1
    return [(e["table"], e["replicaset"], e["copy"], base64.b64decode(row)) for e in entries for row in e["rows"]]


class _PlainServers(Servers):
    def arguments(self, name):
        return [Path(__file__).with_name("plain_storage.lua"), name, self.folder / "config"]


class Plain(Storages):
    def __init__(self, servers):
        self.servers = servers
        members = {"s1": ["s1a", "s1b"], "s2": ["s2a", "s2b"]}
        ports = {name: free_port() for names in members.values() for name in names}
        servers.config = {"instances": {}}
        for first, names in zip((1, BUCKETS // 2 + 1), members.values(), strict=True):
            shared = {"peers": [f"admin:admin@127.0.0.1:{ports[name]}" for name in names]}
            shared["buckets"] = [first, first + BUCKETS // 2 - 1]
            for name in names:
                servers.config["instances"][name] = {"port": ports[name], "read_only": name != names[0], **shared}
        servers.start("s1a", "s2a")
        servers.start("s1b", "s2b")
        super().__init__(members, ports)

    async def fail_over(self, replicaset):
        """The master is killed, and comes back as the replica."""
        old, new = self.members[replicaset]
        position = await self.lua(old, "return {box.info.id, box.info.lsn}")
        catch_up = "local id, lsn = ... while (box.info.vclock[id] or 0) < lsn do require('fiber').sleep(0.001) end"
        await self.lua(new, catch_up, *position)
        self.servers.kill(old)
        self.members[replicaset].reverse()
        await self.lua(new, "box.cfg({read_only = false})")
        for name in (old, new):
            self.servers.config["instances"][name]["read_only"] = name == old
        self.servers.start(old)


class Vshard(Storages):
    def __init__(self, cluster):
        self.cluster = cluster
        cluster.launch()
        cluster.bootstrap(rows_per_bucket=0)
        members = {"s1": ["s1a", "s1b"], "s2": ["s2a", "s2b"]}
        super().__init__(members, {name: cluster.port(name) for name in cluster.config["instances"]})
        self.address = f"tarantool://admin@127.0.0.1:{cluster.port('router')}"

    async def fail_over(self, replicaset):
        old, new = self.members[replicaset]
        await self.lua(old, "vshard.storage.sync(30)")
        for replica in self.cluster.shard(replicaset)["replicas"].values():
            replica["master"] = replica["name"] == new
        self.cluster.reconfigure(old, new, *self.members[self.other(replicaset)], "router")
        self.members[replicaset].reverse()


class Picodata(Storages):
    request, password = EvalWithMd5, ADMIN_PASSWORD

    def __init__(self, cluster):
        self.cluster = cluster
        cluster.wait_for_buckets()
        masters = dict(cluster.sql("SELECT name, current_master_name FROM _pico_replicaset"))
        members = {name: [master] for name, master in masters.items()}
        for name, replicaset in cluster.sql("SELECT name, replicaset_name FROM _pico_instance"):
            members[replicaset] += [name] if name != masters[replicaset] else []
        super().__init__(members, {name: each.ports["iproto"] for name, each in cluster.instances.items()})
        self.address = cluster.address.replace(cluster.user, "admin")

    def create(self, table, engine="memtx"):
        self.cluster.sql(
            f"CREATE TABLE {table} (id INT PRIMARY KEY, note TEXT NOT NULL) USING {engine} DISTRIBUTED BY (id)"
        )

    def truncate(self, table):
        self.cluster.sql(f"TRUNCATE TABLE {table}")

    async def fail_over(self, replicaset):
        """A switchover, which the governor carries out while the repair's other requests go on."""
        new = self.members[replicaset][1]
        switch = f"UPDATE _pico_replicaset SET target_master_name = '{new}' WHERE name = '{replicaset}'"
        await asyncio.to_thread(self.cluster.sql, switch)
        masters = "SELECT current_master_name FROM _pico_replicaset"
        await asyncio.to_thread(eventually, lambda: (new,) in self.cluster.sql(masters))
        await self.lua(new, "box.ctl.wait_rw(60)")
        self.members[replicaset].reverse()


@contextmanager
def started(system, folder, bucket_count=BUCKETS):
    if system == "vshard":
        need_vshard()
    kind, servers = {
        "plain": (Plain, lambda: _PlainServers(folder)),
        "vshard": (Vshard, lambda: Cluster(folder, bucket_count)),
        "picodata": (Picodata, lambda: LivePicodata(instances=4, factor=2, bucket_count=bucket_count)),
    }[system]
    with servers() as running:
        storages = kind(running)
        try:
            yield storages
        finally:
            storages.close()
