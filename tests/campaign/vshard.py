"""A vshard router, and two replicasets of two."""

import resource
import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import tarantool

from campaign import anywhere
from campaign.trials import Scenarios
from campaign.workload import DEADLINE, Failed
from programs import eventually
from vshard.servers import MAKE_SYNCHRONOUS, PASSWORD, USER, Cluster, need_vshard

SCENARIOS = Scenarios(anywhere.SCENARIOS)
fault, routine = SCENARIOS.fault, SCENARIOS.routine

_PREPARE = """
    for _, name in ipairs({'box.space.orders:insert', 'box.space.orders:get', 'box.space.orders:len'}) do
        box.schema.func.create(name, {if_not_exists = true})
    end
    box.schema.user.grant('storage', 'super', nil, nil, {if_not_exists = true})
"""
_CALL = f"""
    local key, name = ...
    local bucket = key % vshard.router.bucket_count() + 1
    local argument = name == 'insert' and {{key, bucket, ('x'):rep(200)}} or key
    local options = {{timeout = {DEADLINE}}}
    local row, problem = vshard.router.callrw(bucket, 'box.space.orders:' .. name, {{argument}}, options)
    if problem then error(problem.message or tostring(problem), 0) end
    return row ~= nil
"""
_COUNT = f"""
    local total = 0
    for _, replicaset in pairs(vshard.router.routeall()) do
        local count, problem = replicaset:callrw('box.space.orders:len', {{}}, {{timeout = {DEADLINE}}})
        total = total + (count or error(problem.message or tostring(problem), 0))
    end
    return total
"""


class Client:
    def __init__(self, port):
        self._port, self._connection = port, None

    def _eval(self, code, *arguments):
        login = {"user": "admin", "password": "admin", "fetch_schema": False, "reconnect_max_attempts": 0}
        deadlines = {"socket_timeout": DEADLINE + 0.5, "connection_timeout": DEADLINE}
        try:
            self._connection = self._connection or tarantool.Connection("127.0.0.1", self._port, **login, **deadlines)
            return self._connection.eval(code, *arguments).data[0]
        except (tarantool.Error, OSError) as error:
            if isinstance(error, tarantool.NetworkError | OSError):
                self.close()
            raise Failed(str(error)) from None

    def insert(self, key):
        self._eval(_CALL, key, "insert")

    def has(self, key):
        return self._eval(_CALL, key, "get")

    def count(self):
        return self._eval(_COUNT)

    def close(self):
        if self._connection and not self._connection.is_closed():
            self._connection.close()
        self._connection = None


class Lab(Cluster):
    shards, rows, password, scenarios = ("s1", "s2"), 1500, PASSWORD, SCENARIOS

    def __init__(self):
        self._home = tempfile.TemporaryDirectory(prefix="vshard-")
        super().__init__(Path(self._home.name))
        self.enter_context(self._home)

    def __enter__(self):
        need_vshard()
        self.launch()
        self.bootstrap(rows_per_bucket=0)
        for shard in self.shards:
            self.admin(self.master(shard), _PREPARE)
        client = self.client()
        for key in range(self.rows):
            client.insert(key)
        client.close()
        return self

    @property
    def address(self):
        return f"tarantool://{USER}@127.0.0.1:{self.port('router')}"

    def client(self):
        return Client(self.port("router"))

    def keys(self, least):
        listed = "return box.space.orders:pairs(..., 'GE'):map(function(row) return row[1] end):totable()"
        return {key for shard in self.shards for key in self.admin(self.master(shard), listed, least)[0]}

    def master(self, shard):
        return next(each["name"] for each in self.shard(shard)["replicas"].values() if each["master"])

    def replica(self, shard):
        return next(each["name"] for each in self.shard(shard)["replicas"].values() if not each["master"])

    def name(self, member):
        return member

    def places(self, shard):
        return [self.uuid(shard), shard, f"{shard}a", f"{shard}b"]

    def pids(self, member):
        return [self.processes[member].pid]

    def stop(self, *members):
        for member in members:
            self.processes[member].terminate()
            self.processes[member].wait(60)

    def switch_over(self, shard):
        """The master steps down, its replica catches up, and only then does that take writes."""
        old, new = self.master(shard), self.replica(shard)
        replicas = self.shard(shard)["replicas"]
        replicas[self.uuid(old)]["master"], replicas[self.uuid(new)]["master"] = False, True
        self.reconfigure(old)
        self.reconfigure(new, *(name for name in self.config["instances"] if name not in (old, new)))

    def wait_for_buckets(self, shard, count):
        held = "vshard.storage.rebalancer_wakeup() return box.space._bucket:len()"

        def settled():
            return {each: self.admin(self.master(each), held) for each in self.shards}[shard] == [count]

        eventually(settled, 180, 0.5)


@contextmanager
def changed(lab, member, change, undo):
    lab.admin(member, change)
    yield
    lab.admin(member, undo)


@fault("the only router is killed")
def _(lab, shard):
    with anywhere.killed(lab, "router"):
        yield ["router", f"127.0.0.1:{lab.port('router')}"]


@fault("the router is disabled")
def _(lab, shard):
    with changed(lab, "router", "vshard.router.disable()", "vshard.router.enable()"):
        yield ["router", f"127.0.0.1:{lab.port('router')}"]


@fault("a master's storage is disabled")
def _(lab, shard):
    with changed(lab, lab.master(shard), "vshard.storage.disable()", "vshard.storage.enable()"):
        yield lab.places(shard)


@fault("a master is made read-only")
def _(lab, shard):
    with changed(lab, lab.master(shard), "box.cfg({read_only = true})", "box.cfg({read_only = false})"):
        yield lab.places(shard)


@fault("a master's disk is full")
def _(lab, shard):
    [pid] = lab.pids(lab.master(shard))
    lab.admin(
        lab.master(shard),
        f"require('ffi').cdef('void *signal(int, size_t);') require('ffi').C.signal({int(signal.SIGXFSZ)}, 1)",
    )
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield lab.places(shard)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@fault("a master runs out of memory", spoils=True)
def _(lab, shard):
    fill = """
        local ballast, key = box.schema.space.create('ballast', {temporary = true}), 0
        ballast:create_index('pk')
        for _, size in ipairs({100000, 5000, 200}) do
            while pcall(ballast.insert, ballast, {key, 1, ('x'):rep(size)}) do key = key + 1 end
        end
        local orders, bucket = box.space.orders, box.space._bucket.index.pk:min().id
        while pcall(orders.insert, orders, {2^30 + key, bucket, ('x'):rep(200)}) do key = key + 1 end
    """
    lab.admin(lab.master(shard), fill)
    yield lab.places(shard)
    for member in (lab.master(shard), lab.replica(shard)):
        lab.admin(member, "box.cfg({memtx_memory = 256 * 2^20})")


@fault("the router's config lacks a replicaset")
def _(lab, shard):
    forgotten = lab.config["sharding"].pop(lab.uuid(shard))
    lab.reconfigure("router")
    lab.config["sharding"][lab.uuid(shard)] = forgotten
    lab.save_config()
    yield [*lab.places(shard), "router", f"127.0.0.1:{lab.port('router')}"]
    lab.reconfigure("router")


@fault("a synchronous space loses its quorum", spoils=True)
def _(lab, shard):
    synchronous = "box.cfg({replication_synchro_quorum = 2, replication_synchro_timeout = 1})"
    owner = "if box.ctl.promote then box.ctl.promote() end"
    for each in lab.shards:
        lab.admin(lab.replica(each), synchronous)
        lab.admin(lab.master(each), f"{synchronous} {owner} {MAKE_SYNCHRONOUS}")
    with anywhere.killed(lab, lab.replica(shard)):
        yield lab.places(shard)


@fault("a space goes missing from one replicaset")
def _(lab, shard):
    with changed(lab, lab.master(shard), "box.space.orders:rename('old')", "box.space.old:rename('orders')"):
        yield lab.places(shard)


@fault("a replica stops following its master")
def _(lab, shard):
    with changed(lab, lab.replica(shard), "box.cfg({replication = {}})", "configure()"):
        yield lab.places(shard)


@routine("a switchover")
def _(lab, shard):
    lab.switch_over(shard)


@routine("a snapshot on every storage")
def _(lab, shard):
    for name in lab.config["instances"].keys() - {"router"}:
        lab.admin(name, "box.snapshot()")


@routine("an index is added, replicaset by replicaset")
def _(lab, shard):
    for each in lab.shards:
        lab.admin(lab.master(each), "box.space.orders:create_index('extra', {parts = {'bucket_id', 'id'}})")
        time.sleep(6)
    for each in lab.shards:
        lab.admin(lab.master(each), "box.space.orders.index.extra:drop()")


@routine("a weight is doubled, and set back")
def _(lab, shard):
    for weight, buckets in ((2, 200), (1, 150)):
        lab.shard(shard)["weight"] = weight
        lab.reconfigure()
        lab.wait_for_buckets(shard, buckets)


@routine("the masters are restarted by the plan, each after a switchover")
def _(lab, shard):
    masters = [lab.master(each) for each in lab.shards]
    for each in lab.shards:
        lab.switch_over(each)
    anywhere.can_stop(lab, *masters)
    lab.stop(*masters)
    lab.start(*masters)


@routine("a replicaset is drained and removed, as the manual says", spoils=True)
def _(lab, shard):
    members = lab.master(shard), lab.replica(shard)
    lab.shard(shard)["weight"] = 0
    lab.reconfigure()
    lab.wait_for_buckets(shard, 0)
    anywhere.follow_manual(lab, "Scaling in", REPLICASET=lab.uuid(shard))
    lab.shards = [each for each in lab.shards if each != shard]
    del lab.config["sharding"][lab.uuid(shard)]
    lab.reconfigure("router", lab.master(lab.shards[0]), lab.replica(lab.shards[0]))
    lab.stop(*members)
