"""The product against real Picodata clusters. Skipped unless `picodata` is on PATH."""

import json
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import psycopg
import pytest

from live_picodata import ADMIN_PASSWORD, PATIENCE, LivePicodata
from product import COMMAND, environment, shardwatch, watching
from programs import eventually, running

METHODS = ["md5", "scram-sha256"]
ENGINES = ["memtx", "vinyl"]  # each has a table of that name
ROWS = 6000
OWNED = "return box.space._bucket and {box.space._bucket.index.status:count('active'), box.space._bucket:len()}"


def run(cluster, command, *arguments):
    return shardwatch(command, cluster.address, *arguments, password=cluster.password)


def report(cluster, command, *arguments):
    result = run(cluster, command, *arguments, "--format", "json")
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def create_tables(cluster):
    for engine in ENGINES:
        cluster.sql(f"CREATE TABLE {engine} (id INT PRIMARY KEY, note TEXT) USING {engine} DISTRIBUTED BY (id)")


def load(cluster, *routers):
    for number, first in enumerate(range(0, ROWS, 500)):
        values = ", ".join(f"({key}, 'row {key}')" for key in range(first, first + 500))
        for table in ENGINES:
            cluster.sql(f"INSERT INTO {table} VALUES {values}", on=routers[number % len(routers)])


def masters(cluster):
    return dict(cluster.sql("SELECT name, current_master_name FROM _pico_replicaset"))


def truth(cluster, table):
    """[rows, misplaced rows] by replicaset, from each master's own storage."""
    count = f"""
        local rows, misplaced = 0, 0
        for _, row in box.space.{table}:pairs() do
            rows, misplaced = rows + 1, misplaced + (box.space._bucket:get(row.bucket_id) and 0 or 1)
        end
        return {{rows, misplaced}}"""
    return {replicaset: cluster.lua(count, on=master) for replicaset, master in masters(cluster).items()}


def counted(audit, table):
    [entry] = [each for each in audit["tables"] if each["table"] == table]
    return {each["name"]: [each["rows"], each["misplaced_rows"]] for each in entry["replicasets"]}


def grants(user, password, method="md5"):
    return (
        shardwatch("grants", "picodata", "--user", user).stdout.replace("<password>", password).replace("md5", method)
    )


@contextmanager
def waiting(cluster, user, log):
    address = cluster.address.replace(cluster.user, user)
    with running([*COMMAND, "wait", address, "--timeout", "5m"], log, env=environment(cluster.password)) as process:
        eventually(lambda: "authentication failed" in log.read_text())
        yield process


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A deployment: `wait` starts first, the cluster grows, the users appear, and the load follows `wait` at once."""
    logs = tmp_path_factory.mktemp("wait")
    users = {"md5": "monitor", "scram-sha256": "scrambled"}
    with LivePicodata(instances=2) as cluster, ExitStack() as stack:
        waits = {how: stack.enter_context(waiting(cluster, user, logs / user)) for how, user in users.items()}
        create_tables(cluster)
        cluster.sql("SELECT _pico_bucket('default')")  # a full map, which is the slowest to be put right
        cluster.add()
        cluster.add()
        for method, user in users.items():
            cluster.paste(grants(user, cluster.password, method))
        statuses = {"md5": waits["md5"].wait(2 * PATIENCE)}
        load(cluster, *cluster.instances)
        statuses["scram-sha256"] = waits["scram-sha256"].wait(2 * PATIENCE)
        for table in ENGINES:
            cluster.sql(f"GRANT READ ON TABLE {table} TO monitor")
        yield SimpleNamespace(cluster=cluster, statuses=statuses)


@pytest.fixture
def cluster(started):
    return started.cluster


@pytest.mark.parametrize("method", METHODS)
def test_wait_gets_in_once_its_user_exists(started, method):
    assert started.statuses[method] == 0


@pytest.mark.parametrize("table", ENGINES)
def test_a_load_straight_after_wait_misplaces_no_row(cluster, table):
    stored = truth(cluster, table)
    assert [sum(column) for column in zip(*stored.values(), strict=True)] == [ROWS, 0]
    assert all(rows > ROWS / 3 for rows, _ in stored.values())
    status, audit = report(cluster, "audit", "--table", table)
    assert (status, counted(audit, table)) == (0, stored)


def test_the_printed_grants_are_enough_to_check_and_the_audit_names_its_own(cluster):
    user = "Night watch"
    cluster.paste(grants(user, cluster.password))
    address = cluster.address.replace(cluster.user, "Night%20watch")
    result = shardwatch("check", address, "--format", "json", password=cluster.password)
    [seen] = json.loads(result.stdout)["clusters"]
    assert (result.returncode, seen["findings"], seen["ready"]) == (0, [], True)
    assert [each["buckets"] for each in seen["tiers"][0]["replicasets"]] == [1500, 1500]

    denied = shardwatch("audit", address, "--table", "memtx", password=cluster.password)
    assert denied.returncode == 3
    cluster.paste(denied.stdout.partition("As admin: ")[2])
    assert shardwatch("audit", address, "--table", "memtx", password=cluster.password).returncode == 0


@pytest.mark.parametrize("method", METHODS)
def test_a_wrong_password_never_locks_the_user(cluster, method):
    user = f"forgetful_{method[:3]}"
    cluster.paste(grants(user, cluster.password, method))
    address = cluster.address_of(*cluster.instances).replace(cluster.user, user)
    with watching(SimpleNamespace(address=address, password="Wr0ng-password", cluster=None)) as poll:
        for _ in range(10):
            assert poll().cluster.failure.reason == "login_refused"
    for name in cluster.instances:
        with psycopg.connect(
            cluster.address_of(name), user=user, password=cluster.password, autocommit=True
        ) as session:
            assert session.execute("SELECT 1").fetchall() == [(1,)]


def test_awkward_tables_are_counted_or_named(cluster):
    names = ['"a""b"', '"x y;--\'"', '"Заказы %s"', "heavy"]
    for name in names:
        cluster.sql(f"CREATE TABLE {name} (id INT PRIMARY KEY, tenant INT) DISTRIBUTED BY (tenant)")
        cluster.sql(f"GRANT READ ON TABLE {name} TO monitor")
        cluster.sql(f"INSERT INTO {name} VALUES (0, 7)")
    # One tenant, and so one bucket, with more rows than the fuse of a page allows.
    grow = """local row = box.space.heavy:select()[1]
        for batch = 0, row and 99 or -1 do box.atomic(function()
            for id = batch * 1000 + 1, batch * 1000 + 1000 do box.space.heavy:insert(row:update{{'=', 'id', id}}) end
        end) end"""
    for master in masters(cluster).values():
        cluster.lua(grow, on=master)
    status, audit = report(cluster, "audit")
    rows = {each["table"]: each["rows"] for each in audit["tables"]}
    assert rows == {"memtx": ROWS, "vinyl": ROWS, "x y;--'": 1, "Заказы %s": 1, "heavy": 100_001}
    assert (status, [each["table"] for each in audit["not_counted"]]) == (3, ['a""b'])
    for name in names:
        cluster.sql(f"DROP TABLE {name}")


def test_a_load_that_did_not_wait_is_counted_exactly_and_repaired(tmp_path):
    with LivePicodata(instances=1, factor=1) as cluster:
        [router] = cluster.instances
        cluster.wait_for_buckets()
        create_tables(cluster)
        cluster.create_monitor(tables=ENGINES)
        newcomer = cluster.add()
        eventually(lambda: cluster.lua(OWNED, on=newcomer) not in (None, [0, 0]), PATIENCE)
        # A router trails a rebalance by seconds. Holding it there keeps the outcome from resting on a race.
        cluster.lua("pico.router.default:discovery_set('off')", on=router)
        eventually(
            lambda: all(cluster.lua(OWNED, on=name) == [1500, 1500] for name in cluster.instances), PATIENCE, 0.5
        )
        load(cluster, router)
        cluster.lua("pico.router.default:discovery_set('on')", on=router)
        assert run(cluster, "wait").returncode == 0

        status, audit = report(cluster, "audit")
        assert status == 2
        for table in ENGINES:
            assert counted(audit, table) == truth(cluster, table)
        assert all(each["misplaced_rows"] > 0 for each in audit["tables"])

        repair = ["repair", cluster.address, "--user", "admin", "--apply", "--journal", tmp_path / "journal"]
        assert shardwatch(*repair, password=ADMIN_PASSWORD).returncode == 0

        status, audit = report(cluster, "audit")
        assert (status, audit["rows"], audit["misplaced_rows"]) == (0, 2 * ROWS, 0)
        for key in range(0, ROWS, 200):
            assert cluster.sql("SELECT note FROM memtx WHERE id = %s", [key]) == [(f"row {key}",)]


def test_a_stopped_replicaset(cluster, tmp_path):
    """Last, as the cluster stays broken. A fifth instance keeps the quorum."""
    cluster.add()
    cluster.stop("default_2_2", "default_2_1")

    def offline():
        status, checked = report(cluster, "check")
        findings = checked["clusters"][0]["findings"]
        assert (status, findings[0]["check"], findings[0]["labels"].get("replicaset")) == (
            2,
            "ReplicasetOffline",
            "default_2",
        )
        return findings

    findings = eventually(offline, PATIENCE)
    refused = run(cluster, "audit")
    assert (refused.returncode, refused.stdout) == (3, "")
    assert "default_2 is offline" in refused.stderr

    assert run(cluster, "record", "-o", tmp_path / "bug.json.gz").returncode == 0
    replayed = shardwatch("check", "--recording", tmp_path / "bug.json.gz", "--format", "json")
    assert json.loads(replayed.stdout)["clusters"][0]["findings"] == findings
