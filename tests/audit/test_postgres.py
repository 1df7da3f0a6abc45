"""The audit of real postgres_fdw and Citus clusters, and the SQL that it prints, run as printed."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from postgres.citus_servers import BY_HAND, SETTINGS, has_citus
from postgres.servers import servers
from product import COMMAND, environment, shardwatch
from programs import eventually, program, running

ROWS = 6000
ODD = '"Sales; %s"."O\'r""ders"'


def audit(cluster, *arguments, user="postgres"):
    address = f"postgres://{user}@{cluster.coordinator.address}/postgres"
    done = shardwatch("audit", address, "--format", "json", "--page-rows", "500", *arguments)
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"status": done.returncode}


def figures(result):
    return result["status"], result["rows"], result["misplaced_rows"], result["twins"]


def follow(cluster, result):
    """Pastes each command into psql, on the server that its step names. Returns what the last step shows."""
    server = cluster.coordinator
    for step in result["repair"]:
        if named := re.search(r"on (127\.0\.0\.1:\d+)", step["step"]):
            server = next(each for each in vars(cluster).values() if each.address == named[1])
        psql = [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", server.dsn()]
        done = subprocess.run(psql, input="\n".join(step["commands"]), capture_output=True, text=True)
        assert not done.returncode, done.stderr
    return done.stdout.splitlines()


@pytest.fixture(scope="module")
def fdw():
    with servers("coordinator", "one", "two") as (coordinator, one, two):
        coordinator.create().sql("CREATE EXTENSION postgres_fdw", "CREATE ROLE reader LOGIN IN ROLE pg_monitor")
        for shard in (one, two):
            shard.create().sql("CREATE ROLE reader LOGIN IN ROLE pg_monitor")
            options = f"host '127.0.0.1', port '{shard.port}', dbname 'postgres'"
            coordinator.sql(
                f"CREATE SERVER {shard.name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options})",
                f"CREATE USER MAPPING FOR postgres SERVER {shard.name} OPTIONS (user 'postgres')",
            )
        yield SimpleNamespace(coordinator=coordinator, one=one, two=two)


def partition(fdw, table, method, bounds, key="PRIMARY KEY"):
    fdw.coordinator.sql(f"CREATE TABLE {table} (id int, note text) PARTITION BY {method} (id)")
    for shard, bound in zip((fdw.one, fdw.two), bounds, strict=True):
        shard.sql(f"CREATE TABLE {table}_rows (id int {key}, note text)")
        place = f"SERVER {shard.name} OPTIONS (table_name '{table}_rows')"
        fdw.coordinator.sql(f"CREATE FOREIGN TABLE {table}_{shard.name} PARTITION OF {table} {bound} {place}")
    fdw.coordinator.sql(f"INSERT INTO {table} SELECT n, 'first' FROM generate_series(1, {ROWS}) n")


def misplace(fdw, table):
    """Moves 40 rows from one shard to the other, and gives one more a twin there. Returns the ids."""
    ids = [id for (id,) in fdw.one.sql(f"SELECT id FROM {table}_rows ORDER BY id LIMIT 41")]
    fdw.one.sql(f"DELETE FROM {table}_rows WHERE id = ANY(ARRAY{ids[1:]})")
    fdw.two.sql(f"INSERT INTO {table}_rows SELECT unnest(ARRAY{ids}), 'second'")
    return ids


@pytest.mark.parametrize(
    ("method", "bounds"),
    [
        ("hash", [f"FOR VALUES WITH (modulus 2, remainder {remainder})" for remainder in (0, 1)]),
        ("range", ["FOR VALUES FROM (MINVALUE) TO (3000)", "DEFAULT"]),
        ("list", [f"FOR VALUES IN {tuple(range(100))}", "DEFAULT"]),
    ],
)
def test_rows_outside_their_partition_are_found_and_moved(fdw, method, bounds):
    partition(fdw, table := f"by_{method}", method, bounds)
    clean = audit(fdw, "--table", table)
    assert (figures(clean), clean["checked"]) == ((0, ROWS, 0, 0), ["misplaced_rows", "twins"])
    twin, *moved = misplace(fdw, table)
    found = audit(fdw, "--table", table)
    assert figures(found) == (2, ROWS + 1, 41, 1)
    assert follow(fdw, found) == [f"{twin}|second"]
    assert figures(audit(fdw, "--table", table)) == (2, ROWS + 1, 1, 1)
    assert [fdw.coordinator.sql(f"SELECT note FROM {table} WHERE id = {id}") for id in (twin, moved[0])] == [
        [("first",)],
        [("second",)],
    ]


def test_rows_without_a_primary_key_all_move(fdw):
    partition(fdw, "keyless", "range", ["FOR VALUES FROM (MINVALUE) TO (3000)", "DEFAULT"], key="")
    misplace(fdw, "keyless")
    found = audit(fdw, "--table", "keyless")
    assert found["tables"][0]["not_checked"] == {"twins": "no primary key was found"}
    assert follow(fdw, found) == []
    assert figures(audit(fdw, "--table", "keyless")) == (0, ROWS + 1, 0, 0)


def test_no_move_is_printed_that_could_delete_other_rows(fdw):
    partition(fdw, "referenced", "range", ["FOR VALUES FROM (MINVALUE) TO (3000)", "DEFAULT"])
    fdw.two.sql("CREATE TABLE children (parent int REFERENCES referenced_rows ON DELETE CASCADE)")
    misplace(fdw, "referenced")
    found = audit(fdw, "--table", "referenced")
    assert len(follow(fdw, found)) == 41
    assert "DELETE" not in json.dumps(found["repair"])


def test_missing_rights_are_named(fdw):
    partition(fdw, "private", "range", ["FOR VALUES FROM (MINVALUE) TO (3000)", "DEFAULT"])
    for why in ("pg_read_all_data", "user mapping"):
        result = audit(fdw, "--table", "private", user="reader")
        assert (result["status"], result["checked"], why in result["not_counted"][0]["why"]) == (3, [], True)
        fdw.coordinator.sql("GRANT pg_read_all_data TO reader")
    refused = shardwatch("repair", f"postgres://postgres@{fdw.coordinator.address}/postgres")
    assert (refused.returncode, "prints the SQL" in refused.stderr) == (3, True)


@pytest.fixture(scope="module")
def citus():
    if not has_citus():
        pytest.skip("the citus extension is not installed")
    with servers("coordinator", "one", "two") as (coordinator, one, two):
        for server, zone in ((coordinator, "UTC"), (one, "Asia/Tokyo"), (two, "Europe/Paris")):
            server.create(f"{SETTINGS}\ntimezone = '{zone}'").sql("CREATE EXTENSION citus")
        coordinator.sql(
            f"SELECT citus_set_coordinator_host('127.0.0.1', {coordinator.port})",
            *(f"SELECT citus_add_node('127.0.0.1', {worker.port})" for worker in (one, two)),
            'CREATE SCHEMA "Sales; %s"',
        )
        yield SimpleNamespace(coordinator=coordinator, one=one, two=two)


def text(name):
    return "'" + name.replace("'", "''") + "'"


@pytest.mark.parametrize(
    ("table", "definition", "leaf"),
    [
        (ODD, "(id int PRIMARY KEY, note text, twice int GENERATED ALWAYS AS (id * 2) STORED)", ODD),
        ("keyless", "(id int, note text)", "keyless"),
        ("parted", "(id int PRIMARY KEY, note text) PARTITION BY RANGE (id)", "parted_all"),
    ],
)
def test_rows_in_the_wrong_shard_are_found_and_moved(citus, table, definition, leaf):
    coordinator, name = citus.coordinator, {ODD: 'Sales; %s."O\'r""ders"'}.get(table, table)
    coordinator.sql(f"CREATE TABLE {table} {definition}", f"SELECT create_distributed_table({text(table)}, 'id')")
    if leaf != table:
        coordinator.sql(f"CREATE TABLE {leaf} PARTITION OF {table} DEFAULT")
    coordinator.sql(f"INSERT INTO {table} SELECT n, 'first' FROM generate_series(1, {ROWS}) n")
    assert figures(audit(citus, "--table", name)) == (0, ROWS, 0, 0)

    on_one = f"table_name = {text(leaf)}::regclass AND nodeport = {citus.one.port}"
    (shard, number), *_ = coordinator.sql(f"SELECT shard_name, shardid FROM citus_shards WHERE {on_one}")
    elsewhere = f"get_shard_id_for_distribution_column({text(leaf)}, n) <> {number}"
    ids = [
        id for (id,) in coordinator.sql(f"SELECT n FROM generate_series({ROWS - 9}, {ROWS + 50}) n WHERE {elsewhere}")
    ]
    citus.one.sql(BY_HAND, f"INSERT INTO {shard} SELECT unnest(ARRAY{ids}), 'second'")
    twins = [id for id in ids if id <= ROWS and table != "keyless"]
    found = audit(citus, "--table", name)
    assert figures(found) == (2, ROWS + len(ids), len(ids), len(twins))
    assert [int(line.partition("|")[0]) for line in follow(citus, found)] == twins
    assert figures(audit(citus, "--table", name))[1:] == (ROWS + len(ids), len(twins), len(twins))
    assert coordinator.sql(f"SELECT note FROM {table} WHERE id = {ids[-1]}") == [("second",)]


def test_a_copy_of_a_reference_table_that_differs_is_named_and_alerts_until_it_is_dropped(citus, tmp_path):
    citus.coordinator.sql(
        "CREATE TABLE rates (code int PRIMARY KEY, since timestamptz)",
        "SELECT create_reference_table('rates')",
        "INSERT INTO rates SELECT n, '2020-01-01' FROM generate_series(1, 100) n",
    )
    assert audit(citus, "--table", "rates")["verdict"] == "ok"
    [(shard,)] = citus.coordinator.sql("SELECT DISTINCT shard_name FROM citus_shards WHERE shard_name ~ 'rates'")
    citus.two.sql(BY_HAND, f"UPDATE {shard} SET since = NULL WHERE code = 7")
    result = audit(citus, "--table", "rates", "--state.dir", tmp_path)
    assert (result["status"], result["reference_tables"][0]["differing_copies"]) == (2, [citus.two.address])

    def check():
        address = f"postgres://postgres@{citus.coordinator.address}/postgres"
        return " ".join(shardwatch("check", address, "--state.dir", tmp_path).stdout.split())

    assert "An audit found copies that differ in rates." in check()
    citus.coordinator.sql("DROP TABLE rates")
    audit(citus, "--state.dir", tmp_path)
    assert "RowsInconsistent" not in check()


def test_an_audit_is_refused_if_its_table_is_truncated_under_it(fdw, tmp_path):
    partition(fdw, "emptied", "range", ["FOR VALUES FROM (MINVALUE) TO (3000)", "DEFAULT"])
    # The second shard is made a view that waits for a lock, so the audit stops once it has counted the first.
    fdw.two.sql("CREATE VIEW waiting AS SELECT r.* FROM emptied_rows r, pg_advisory_xact_lock_shared(1)")
    fdw.coordinator.sql("ALTER FOREIGN TABLE emptied_two OPTIONS (SET table_name 'waiting')")
    command = [*COMMAND, "audit", f"postgres://postgres@{fdw.coordinator.address}/postgres", "--table", "emptied"]
    with fdw.two.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        with running(command, tmp_path / "log", env=environment("")) as process:
            eventually(lambda: process.poll() or fdw.two.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            fdw.one.sql("TRUNCATE emptied_rows")
            holder.execute("SELECT pg_advisory_unlock(1)")
            assert process.wait(120) == 3
    assert "altered or truncated" in (tmp_path / "log").read_text()
