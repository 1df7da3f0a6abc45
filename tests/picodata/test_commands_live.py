"""Every command that we advise, run as printed on real Picodata, in the state in which we advise it.

The tests share one cluster, and each leaves it healthy, with every row that was ever acknowledged.
"""

import itertools
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest
import yaml

from live_picodata import ADMIN_PASSWORD, LivePicodata
from product import found, watching
from programs import eventually
from shardwatch.advice import Command
from shardwatch.systems.picodata import commands

TIERS = {
    "default": {"replication_factor": 2, "bucket_count": 60},
    "arbiter": {"replication_factor": 1, "bucket_count": 0},
}
PATIENCE = 60
ROUTER = "default_1_1"
# A table whose primary key begins with bucket_id has no index of that name.
TABLES = {"orders": "PRIMARY KEY (id)", "events": "PRIMARY KEY (bucket_id, id)"}
STORAGE = "require('vshard').storage"


class Scene:
    def __init__(self, cluster, poll):
        self.cluster, self._poll = cluster, poll
        self.acknowledged = {table: [] for table in TABLES}
        self._keys = itertools.count()

    def look(self):
        return self._poll(everything=True)

    def until(self, name, severity=None):
        def has_it():
            named = (each for each in self.look().findings if each.check.name == name)
            return next((each for each in named if severity in (None, each.check.severity)), None)

        return eventually(has_it, PATIENCE, 0.3)

    def write(self, rows=20, note="new"):
        """Returns the errors."""
        errors = []
        with self.cluster.connect(ROUTER) as connection:
            for table, key in itertools.product(TABLES, itertools.islice(self._keys, rows)):
                try:
                    connection.execute(f"INSERT INTO {table} (id, note) VALUES ({key}, '{note}')")
                    self.acknowledged[table].append(key)
                except psycopg.Error as error:
                    errors.append(str(error))
        return errors

    def follow(self, advice, on=None):
        """Runs the commands of a finding's next step, and returns what they print."""
        code = [passage.text for passage in advice.fix_passages if passage.is_code]
        assert code
        mode = "\\lua\n" if "Lua" in advice.fix else ""
        return "".join(self.cluster.paste(f"{mode}{text}\n", on) for text in code)

    def assert_mended(self, allowed=()):
        def calm():
            snapshot = self.look()
            assert found(snapshot) - {"InstanceFlapping", "RaftLeaderFlapping", *allowed} == set()
            assert snapshot.waiting_for == ()
            return True

        eventually(calm, PATIENCE, 0.5)
        assert self.write() == []
        for router in (ROUTER, self.members("default_1")[-1]):
            with self.cluster.connect(router) as connection:
                for table, keys in self.acknowledged.items():
                    lookup = f"SELECT id FROM {table} WHERE id = %s"
                    assert [key for key in keys if connection.execute(lookup, [key]).fetchall() != [(key,)]] == []

    def members(self, replicaset):
        """The master comes first."""
        query = "SELECT name, current_state FROM _pico_instance WHERE replicaset_name = %s"
        names = [name for name, (state, _) in self.cluster.sql(query, [replicaset]) if state != "Expelled"]
        master = self.master(replicaset)
        return sorted(names, key=lambda name: name != master)

    def master(self, replicaset):
        return self.cluster.sql("SELECT current_master_name FROM _pico_replicaset WHERE name = %s", [replicaset])[0][0]

    def expel(self, command, name):
        cluster = self.cluster
        (password_file := cluster.directory / "password").write_text(ADMIN_PASSWORD)
        [(uuid,)] = cluster.sql("SELECT uuid FROM _pico_instance WHERE name = %s", [name])
        peer = cluster.instances[ROUTER].address("iproto")
        cluster.run(command, uuid=uuid, iproto_address=peer, password_file=str(password_file))
        del cluster.instances[name]

    def lua(self, command, on, **facts):
        printed = self.cluster.run(command, on, **facts)
        return yaml.safe_load(printed[printed.index("---") :])[0]


@pytest.fixture(scope="module")
def scene():
    with LivePicodata(instances=0, tiers=TIERS) as cluster:
        for _ in range(4):
            cluster.add(memtx={"memory": "64M"})
        cluster.add("arbiter", http={"enabled": False})
        cluster.wait_for_buckets()
        cluster.create_monitor()
        for table, key in TABLES.items():
            cluster.sql(f"CREATE TABLE {table} (id INT NOT NULL, note TEXT, {key}) DISTRIBUTED BY (id)")
        seeds = SimpleNamespace(address=cluster.address_of(*cluster.instances), password=cluster.password, cluster=None)
        with watching(seeds, routers_are_warm=True) as poll:
            scene = Scene(cluster, poll)
            scene.write(300)
            scene.assert_mended()
            yield scene


def test_every_command_is_run_by_a_test_here():
    with open(__file__) as source:
        text = source.read()
    declared = [name for name, value in vars(commands).items() if isinstance(value, Command)]
    assert [name for name in declared if f"commands.{name}" not in text] == []


def test_the_commands_that_only_look(scene):
    run, (master, replica) = scene.cluster.run, scene.members("default_2")
    assert replica in run(commands.SHOW_MEMBERS, replicaset="default_2")
    assert master in run(commands.SHOW_REPLICASETS)
    assert "status_description" in run(commands.SHOW_UPGRADE_STEPS)
    assert sorted(scene.lua(commands.SHOW_VOTERS, master)) == sorted(scene.cluster.instances)
    assert "downstream" in run(commands.SHOW_LINKS, master)
    assert scene.lua(commands.SHOW_MEMORY, master).keys() >= {"items_size", "items_used"}


@pytest.mark.parametrize(("member", "name"), [(0, "ReplicasetReadOnly"), (1, "MultipleMasters")])
def test_a_read_only_master_and_a_writable_replica(scene, member, name):
    scene.cluster.lua("box.cfg{read_only = not box.cfg.read_only}", on=scene.members("default_2")[member])
    advice = scene.until(name)
    assert commands.RECONFIGURE_REPLICASET.text(replicaset="default_2") in advice.fix
    scene.follow(advice)
    scene.assert_mended()


def test_a_stale_router(scene):
    scene.cluster.lua(
        """local router = pico.router.default
        router:discovery_set('off')
        for bucket = 1, 60 do router.route_map[bucket] = router:route(1) end""",
        on="default_1_2",
    )
    advice = scene.until("RouterStale")
    assert commands.CLEAR_ROUTES.text(tier="default") in advice.fix
    scene.follow(advice, on="default_1_2")
    scene.assert_mended()
    scene.cluster.lua("pico.router.default:discovery_set('on')", on="default_1_2")


def ids_on(scene, master):
    ranges = yaml.safe_load(scene.lua(commands.LIST_BUCKETS, master))
    return {bucket for first, last in ranges for bucket in range(first, last + 1)}


def drop_bucket(scene, replicaset, bucket):
    members = scene.members(replicaset)
    for member in members:
        scene.cluster.run(commands.UNPROTECT_BUCKETS, member)
    scene.cluster.run(commands.DROP_BUCKET, members[0], bucket=bucket)
    for member in members:
        scene.cluster.run(commands.PROTECT_BUCKETS, member)


def test_a_lost_bucket(scene):
    masters = [scene.master("default_1"), scene.master("default_2")]
    drop_bucket(scene, "default_2", max(ids_on(scene, masters[1])))
    scene.until("BucketsMissing")
    [bucket] = set(range(1, 61)).difference(*(ids_on(scene, master) for master in masters))
    rows = {master: scene.lua(commands.COUNT_BUCKET_ROWS, master, bucket=bucket) for master in masters}
    assert rows[masters[0]] == {"orders": 0, "events": 0}
    assert rows[masters[1]]["events"] == rows[masters[1]]["orders"] > 0
    scene.cluster.run(commands.CREATE_BUCKET, masters[1], bucket=bucket)
    scene.assert_mended()


def test_a_doubled_bucket(scene):
    first, second = scene.master("default_1"), scene.master("default_2")
    scene.cluster.run(commands.CREATE_BUCKET, first, bucket=max(ids_on(scene, second)))
    scene.until("BucketsDuplicated")
    [bucket] = ids_on(scene, first) & ids_on(scene, second)
    assert not any(scene.lua(commands.COUNT_BUCKET_ROWS, first, bucket=bucket).values())
    drop_bucket(scene, "default_1", bucket)
    for name in scene.members("default_1") + scene.members("default_2"):
        scene.cluster.run(commands.CLEAR_ROUTES, name, tier="default")
    scene.assert_mended()


def test_a_weight_that_was_not_applied_and_a_rebalancer_that_was_turned_off(scene):
    cluster, masters = scene.cluster, [scene.master("default_1"), scene.master("default_2")]
    cluster.run(commands.SET_WEIGHT, replicaset="default_2", weight=2)
    unapplied = scene.until("OperationStuck")
    assert commands.APPLY_WEIGHTS.text() in unapplied.fix
    for master in masters:
        cluster.lua(f"{STORAGE}.rebalancer_disable()", on=master)
    scene.follow(unapplied)
    stuck = scene.until("RebalanceStuck")
    assert commands.SHOW_REBALANCER.text() in stuck.fix
    states = {master: scene.lua(commands.SHOW_REBALANCER, master) for master in masters}
    assert sorted((state["runs_here"], state["enabled"]) for state in states.values()) == [
        (False, False),
        (True, False),
    ]
    for master in masters:
        cluster.run(commands.ENABLE_REBALANCER, master)
    scene.assert_mended()
    assert len(ids_on(scene, masters[1])) == 40


def test_a_drain_and_its_undoing(scene):
    cluster, masters = scene.cluster, [scene.master("default_1"), scene.master("default_2")]
    cluster.run(commands.ZERO_WEIGHT, replicaset="default_2")
    cluster.run(commands.APPLY_WEIGHTS)
    scene.assert_mended(allowed={"ReplicasetZeroWeight"})
    assert ids_on(scene, masters[1]) == set()
    cluster.run(commands.SET_WEIGHT, replicaset="default_2", weight=1)
    cluster.run(commands.APPLY_WEIGHTS)
    for master in masters:
        cluster.run(commands.WAKE_REBALANCER, master)
    scene.assert_mended()


def test_a_full_disk(scene):
    """A limit on the size of files stands in for it."""
    master = scene.cluster.instances[scene.master("default_2")]
    scene.write(100, os.urandom(4000).hex())  # so that the log of writes is the longest file
    size = max(master.directory.glob("*.xlog")).stat().st_size
    resource.prlimit(master.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    for _ in range(3):
        scene.look()
        assert "Failed to write to disk" in scene.write(30)[0]
    refused = scene.until("WritesRefused", "critical")
    assert (refused.subject.replicaset, refused.labels["reason"]) == ("default_2", "storage")
    resource.prlimit(master.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert scene.write(30) == []
    scene.assert_mended()


def test_an_instance_that_is_out_of_descriptors_is_named_although_our_connections_work(scene):
    replica = scene.members("default_2")[1]
    pid = scene.cluster.instances[replica].process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (16, usual[1]))
    try:
        gap = scene.until("MonitoringIncomplete")
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    assert replica in gap.message
    assert "file descriptors" in gap.fix
    scene.assert_mended()


def test_writes_that_hang_on_a_master(scene):
    master = scene.master("default_2")
    hold = """rawset(_G, 'held', true)
        box.space.orders:before_replace(function() while held do require('fiber').sleep(0.1) end end)"""
    scene.cluster.lua(hold, on=master)
    with ThreadPoolExecutor(3) as writers:
        try:
            for _ in range(3):
                writers.submit(scene.write)
            assert scene.until("RequestsHanging").subject.instance_name == master
        finally:
            scene.cluster.lua(
                "held = false local s = box.space.orders s:before_replace(nil, s:before_replace()[1])", master
            )
    scene.assert_mended()


def test_memory_that_is_full(scene):
    members = scene.members("default_2")
    scene.cluster.sql("CREATE TABLE ballast (id INT PRIMARY KEY, note TEXT) DISTRIBUTED BY (id)")
    fill = """local bucket, id = box.space._bucket.index.pk:min().id, 0
        local function insert(size) id = id + 1 box.space.ballast:insert{id, bucket, string.rep('x', size)} end
        for _, size in ipairs{30000, 3000} do while pcall(insert, size) do end end"""
    scene.cluster.lua(fill, on=members[0])
    assert "Failed to allocate" in scene.write(30, "y" * 3000)[0]
    [advice, *_] = [each for each in scene.look().findings if each.check.key == "MemoryHigh.critical"]
    assert commands.RAISE_MEMORY.text() in advice.fix
    for member in reversed(members):
        scene.follow(advice, on=member)
        scene.cluster.configure(member, memtx={"memory": "96M"})
    assert scene.write(30, "y" * 3000) == []
    assert "MemoryHigh" not in found(scene.look())
    scene.cluster.lua("box.space.ballast:truncate()", on=members[0])
    scene.assert_mended()


def test_a_replica_whose_link_broke_is_restarted(scene):
    master, replica = scene.members("default_2")
    scene.cluster.lua("box.space.orders:before_replace(function() error('passing trouble') end)", on=replica)
    assert scene.write() == []
    assert scene.until("ReplicationBroken").fix.startswith("Restart the replica")
    scene.cluster.stop(replica)
    scene.cluster.start(replica)
    scene.assert_mended()
    count = "return box.space.orders:len()"
    eventually(lambda: scene.cluster.lua(count, on=replica) == scene.cluster.lua(count, on=master))


def test_a_truncate_completes_when_the_replicaset_is_back(scene):
    cluster, members = scene.cluster, scene.members("default_2")
    cluster.sql("CREATE TABLE scratch (id INT PRIMARY KEY)")
    cluster.stop(*reversed(members))
    with pytest.raises(psycopg.Error, match="timeout"):
        cluster.sql("TRUNCATE TABLE scratch OPTION (TIMEOUT = 1)")
    assert "TRUNCATE scratch" in scene.until("OperationStuck").message
    assert "truncate_table" in cluster.run(commands.SHOW_PENDING)
    cluster.start(*members)
    scene.assert_mended()


def test_a_replica_that_is_gone_is_replaced_and_a_master_cannot_be_expelled(scene):
    cluster, (master, replica) = scene.cluster, scene.members("default_2")

    cluster.stop(replica, master)
    with pytest.raises(RuntimeError, match="attempt to expel replicaset master"):
        scene.expel(commands.EXPEL, master)
    cluster.start(master)
    eventually(lambda: "ReplicasetOffline" not in found(scene.look()), PATIENCE)
    assert scene.until("InstanceOffline").subject.instance_name == replica
    scene.expel(commands.EXPEL, replica)
    scene.until("InstanceCountNotMultiple")
    cluster.add()
    scene.assert_mended()


def test_a_locked_user_is_unlocked(scene):
    cluster = scene.cluster
    cluster.sql(f"CREATE USER \"Night watch\" WITH PASSWORD '{cluster.password}' USING md5")

    def logs_in(password):
        try:
            psycopg.connect(cluster.address_of(ROUTER), user="Night watch", password=password).close()
        except psycopg.OperationalError:
            return False
        return True

    assert not any(map(logs_in, [*["wrong"] * 4, cluster.password]))
    cluster.run(commands.UNLOCK_USER, user="Night watch")
    assert logs_in(cluster.password)


def test_the_last_member_that_was_expelled_by_force_hands_over_its_data_when_it_is_started(scene):
    cluster = scene.cluster
    members = [cluster.add(), cluster.add()]
    scene.assert_mended()
    master, replica = scene.members("default_3")
    assert {master, replica} == set(members)
    cluster.stop(replica, master)
    scene.expel(commands.EXPEL, replica)
    hurried = Command("hurried", "shell", f"{commands.EXPEL_BY_FORCE.template} --timeout 1")
    with pytest.raises(RuntimeError, match="didn't arrive in time"):
        scene.expel(hurried, master)
    assert scene.until("PartialResults").value == pytest.approx(1 / 3)
    assert scene.until("ReplicasetOffline").fix.startswith(f"Start {master} on its own instance_dir, which")
    cluster.launch(master)
    cluster.instances.pop(master).process.wait(PATIENCE)
    scene.assert_mended()


def test_a_drained_replicaset_is_removed(scene):
    """Last, as the cluster stays smaller."""
    scene.cluster.run(commands.ZERO_WEIGHT, replicaset="default_2")
    scene.cluster.run(commands.APPLY_WEIGHTS)
    scene.assert_mended(allowed={"ReplicasetZeroWeight"})
    for member in reversed(scene.members("default_2")):
        scene.expel(commands.EXPEL_BY_FORCE, member)
    scene.assert_mended()
