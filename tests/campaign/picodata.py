"""Four Picodata instances, in two replicasets."""

import random
import resource
import subprocess
import time
from contextlib import suppress

from campaign import anywhere
from campaign.trials import Scenarios
from campaign.workload import Failed, SqlConnection
from live_picodata import ADMIN_PASSWORD, LivePicodata
from programs import eventually
from shardwatch.systems.picodata import commands

SCENARIOS = Scenarios(anywhere.SCENARIOS)
fault, routine = SCENARIOS.fault, SCENARIOS.routine

_NO_LIMITS = "OPTION (sql_vdbe_opcode_max = 0, sql_motion_row_max = 0)"


class Client:
    """Any instance can route a request, so it moves on to another when its own does not answer."""

    def __init__(self, lab):
        self._lab, self._connection = lab, None

    def _run(self, query):
        if self._connection is None:
            running = [each for each in self._lab.instances.values() if each.process.poll() is None]
            address = random.choice(running or [*self._lab.instances.values()]).address("pgproto")
            self._connection = SqlConnection(f"postgres://admin:{ADMIN_PASSWORD}@{address}?sslmode=disable")
        try:
            return self._connection.run(query)
        except Failed as failure:
            if not str(failure).startswith("ERROR"):
                self.close()
            raise

    def insert(self, key):
        self._run(f"INSERT INTO orders VALUES ({key}, '{'x' * 200}')")

    def has(self, key):
        return self._run(f"SELECT id FROM orders WHERE id = {key}") is not None

    def count(self):
        return int(self._run(f"SELECT count(*) FROM orders {_NO_LIMITS}"))

    def close(self):
        if self._connection:
            self._connection.close()
        self._connection = None


class Lab(LivePicodata):
    shards, rows, scenarios = ("default_1", "default_2"), 1000, SCENARIOS

    def __init__(self):
        super().__init__(instances=4, factor=2, bucket_count=300)

    def __enter__(self):
        super().__enter__()
        self.sql("CREATE TABLE orders (id INT PRIMARY KEY, note TEXT)")
        self.create_monitor(tables=["orders"])
        self.wait_for_buckets()
        self.sql(f"INSERT INTO orders VALUES {', '.join(f'({key}, NULL)' for key in range(self.rows))} {_NO_LIMITS}")
        return self

    @property
    def address(self):
        return self.address_of(*self.instances)

    def client(self):
        return Client(self)

    def keys(self, least):
        """By the masters' own word, and only rows that a lookup would find."""
        listed = f"""
            local keys = {{}}
            for _, row in box.space.orders:pairs({least}, 'GE') do
                if box.space._bucket:get(row.bucket_id) then table.insert(keys, row.id) end
            end
            return keys"""
        return {key for shard in self.shards for key in self.lua(listed, on=self.master(shard))}

    def master(self, shard):
        return self.sql("SELECT current_master_name FROM _pico_replicaset WHERE name = %s", [shard], on=self._asked())[
            0
        ][0]

    def _asked(self):
        """An instance that runs and is not frozen."""
        for name, instance in self.instances.items():
            with suppress(OSError), open(f"/proc/{instance.process.pid}/stat") as status:
                if status.read().rpartition(")")[2].split()[0] not in "TZ":
                    return name
        raise RuntimeError("no instance runs")

    def replica(self, shard):
        master = self.master(shard)
        return next(name for name in self.instances if name.startswith(shard) and name != master)

    def name(self, member):
        return member

    def places(self, shard):
        return [shard]

    def pids(self, member):
        return [self.instances[member].process.pid]


@fault("a replicaset is stopped, so scans lose rows")
def _(lab, shard):
    members = lab.replica("default_2"), lab.master("default_2")
    lab.stop(*members)
    yield lab.places("default_2")
    lab.start(*members)


@fault("a master's disk is full", spoils=True)
def _(lab, shard):
    master = lab.master(shard)
    [pid] = lab.pids(master)
    lab.lua("require('ffi').cdef('void *signal(int, size_t);') require('ffi').C.signal(25, 1)", on=master)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield lab.places(shard)
    if lab.instances[master].process.poll() is None:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    else:
        lab.start(master)


@fault("a master runs out of memory", spoils=True)
def _(lab, shard):
    fill = """
        local ballast, key = box.schema.space.create('ballast', {temporary = true, id = 90000}), 0
        ballast:create_index('pk')
        for _, size in ipairs({100000, 5000, 200, 205, 210}) do
            while pcall(ballast.insert, ballast, {key, 1, ('x'):rep(size)}) do key = key + 1 end
        end"""
    master = lab.master(shard)
    lab.lua(fill, on=master)
    yield lab.places(shard)
    lab.lua("box.cfg({memtx_memory = box.cfg.memtx_memory * 4})", on=master)


@fault("a master is made read-only")
def _(lab, shard):
    master = lab.master(shard)
    lab.lua("box.cfg({read_only = true})", on=master)
    yield lab.places(shard)
    lab.lua("box.cfg({read_only = false})", on=master)


@fault("a replica is made writable", endangers_data=True)
def _(lab, shard):
    replica = lab.replica(shard)
    lab.lua("box.cfg({read_only = false})", on=replica)
    yield lab.places(shard)
    lab.lua("box.cfg({read_only = true})", on=replica)


@fault("a trigger on one master refuses every row")
def _(lab, shard):
    master = lab.master(shard)
    lab.lua(
        "rawset(_G, 'refuse', box.space.orders:before_replace(function() box.error(box.error.WAL_IO) end))", on=master
    )
    yield lab.places(shard)
    lab.lua("box.space.orders:before_replace(nil, refuse)", on=master)


@routine("a switchover")
def _(lab, shard):
    replica = lab.replica(shard)
    lab.sql(f"UPDATE _pico_replicaset SET target_master_name = '{replica}' WHERE name = '{shard}'")
    eventually(lambda: lab.master(shard) == replica)


@routine("a table and an index are created and dropped")
def _(lab, shard):
    for statement in (
        "CREATE TABLE extra (id INT PRIMARY KEY, n INT)",
        "CREATE INDEX by_n ON extra (n)",
        "DROP TABLE extra",
    ):
        lab.sql(statement)
        time.sleep(3)


@routine("a bulk load")
def _(lab, shard):
    lab.sql("CREATE TABLE IF NOT EXISTS bulk (id INT PRIMARY KEY)")
    for start in range(0, 20_000, 1000):
        lab.sql(f"INSERT INTO bulk VALUES {', '.join(f'({key})' for key in range(start, start + 1000))} {_NO_LIMITS}")


@routine("a snapshot on every instance")
def _(lab, shard):
    for name in lab.instances:
        lab.lua("box.snapshot()", on=name)


@routine("a rolling restart by the plan")
def _(lab, shard):
    anywhere.follow_manual(lab, "A rolling restart or upgrade")


@routine("a replicaset is added, as the manual says", spoils=True)
def _(lab, shard):
    lab.workload.pause()
    lab.add(), lab.add()
    lab.shards = (*lab.shards, "default_3")
    anywhere.follow_manual(lab, "Scaling out", TOTAL="6")
    lab.workload.resume()


@routine("a replicaset is drained and removed, as the manual says", spoils=True)
def _(lab, shard):
    lab.workload.pause()
    lab.sql(commands.ZERO_WEIGHT.text(replicaset="default_2"))
    lab.sql(commands.APPLY_WEIGHTS.text())
    anywhere.follow_manual(lab, "Scaling in", REPLICASET="default_2")
    members, lab.shards = (lab.replica("default_2"), lab.master("default_2")), ("default_1",)
    lab.workload.resume()
    (password_file := lab.directory / "admin").write_text(ADMIN_PASSWORD)
    peer = "admin@" + lab.instances["default_1_1"].address("iproto")
    for name in members:
        [(uuid,)] = lab.sql("SELECT uuid FROM _pico_instance WHERE name = %s", [name])
        expel = [lab.binary, "expel", "--force", uuid, "--peer", peer, "--password-file", password_file]
        subprocess.run(expel, check=True, capture_output=True, timeout=120)
