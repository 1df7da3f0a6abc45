"""`audit` and `repair` as an operator runs them, where vshard and Picodata are installed."""

import base64
import json
import re
import shlex
import subprocess

import pytest

from audit.storages import BUCKETS, journaled, started
from product import COMMAND, ROOT, environment, shardwatch
from programs import eventually, running
from vshard.servers import PASSWORD, USER

FILL = """
    local name, first, count, bucket = ...
    for start = first, first + count - 1, 1000 do box.atomic(function()
        for id = start, math.min(start + 999, first + count - 1) do box.space[name]:insert({id, bucket, 'note'}) end
    end) end"""
HANG_AT_A_DELETE = """
    rawset(_G, 'hang', box.space.killed:on_replace(function()
        rawset(_G, 'hanging', true)
        while hanging do require('fiber').sleep(0.01) end
        error('too late')
    end))"""
# Of the steps of an audit, only a page's count looks at the registered sharding key.
PAUSE_AT_A_PAGE = """
    box.space._ddl_sharding_key = {get = function()
        box.space._ddl_sharding_key = nil
        rawset(_G, 'paused', true)
        while paused do require('fiber').sleep(0.01) end
    end}"""
CAN_MOVE_A_BUCKET = """
    local scheduler = require('vshard.storage.sched')
    local started = scheduler.move_start(0.1)
    if started then scheduler.move_end(1) end
    return started"""


@pytest.fixture(scope="module", params=["vshard", "picodata"])
def storages(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp(request.param)) as storages:
        storages.system = request.param
        storages.owner, storages.holder = storages.members
        storages.home = storages.bucket_of(storages.owner)
        if request.param == "picodata":  # its routers are not asked in their first half minute
            for name in storages.cluster.instances:
                eventually(lambda name=name: storages.on(name, "return box.info.uptime > 40"), interval=1)
        eventually(lambda: run(storages, "repair").returncode == 0, interval=1)
        yield storages


def only(storages, system):
    if storages.system != system:
        pytest.skip(f"it is about {system}")


def run(storages, command, *arguments):
    return shardwatch(command, storages.address, *arguments, password=storages.password)


def result_of(done):
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"status": done.returncode}


def as_printed(storages, text, folder):
    """Runs the one command in this output."""
    [line] = re.findall(r"^ +shardwatch (.*)$", text, re.MULTILINE)
    words = [*COMMAND, *shlex.split(line)]
    return subprocess.run(words, capture_output=True, text=True, cwd=folder, env=environment(storages.password))


def misplace(storages, table, rows, engine="memtx"):
    storages.create(table, engine)
    storages.on(storages.holder, FILL, table, 1, rows, storages.home)


def test_the_printed_commands_lead_from_the_audit_to_a_clean_cluster(storages, tmp_path):
    misplace(storages, "printed", 300)
    storages.insert(storages.owner, "printed", [[1, storages.home, "note"]])
    audit = run(storages, "audit", "--table", "printed")
    assert (audit.returncode, "300 of 301 rows" in audit.stdout, "1 key exists twice" in audit.stdout) == (2, 1, 1)
    dry = as_printed(storages, audit.stdout, tmp_path)
    assert (dry.returncode, "Would move 299 rows" in dry.stdout, list(tmp_path.iterdir())) == (2, True, [])
    done = as_printed(storages, dry.stdout, tmp_path)
    assert (done.returncode, "300 rows in 1 table, none misplaced" in done.stdout) == (0, True)
    assert len(storages.stored(storages.owner, "printed")) == 300


def test_the_examples_in_the_manual_and_the_help_run_as_printed(storages, tmp_path):
    def examples(text):
        return re.findall(r"^ *shardwatch repair postgres://\S+(.*)$", text, re.MULTILINE)

    dry, applying = shown = examples((ROOT / "docs/audit.md").read_text())
    assert examples(shardwatch("repair", "--help").stdout) == shown
    misplace(storages, "shown", 3)
    assert as_printed(storages, f" shardwatch repair {storages.address}{dry}", tmp_path).returncode == 2
    assert as_printed(storages, f" shardwatch repair {storages.address}{applying}", tmp_path).returncode == 0
    assert len(storages.stored(storages.owner, "shown")) == 3


def test_a_table_that_is_truncated_during_an_audit_gets_no_exact_total(storages, tmp_path):
    storages.create("emptied")
    storages.on(storages.owner, FILL, "emptied", 1, 2000, storages.home)
    storages.wait_for_replicas()
    storages.on(storages.holder, PAUSE_AT_A_PAGE)
    command = [*COMMAND, "audit", storages.address, "--table", "emptied", "--in-flight", "1"]
    with running(command, tmp_path / "log", env=environment(storages.password)) as process:
        eventually(lambda: process.poll() or storages.on(storages.holder, "return rawget(_G, 'paused')"))
        storages.truncate("emptied")
        storages.on(storages.holder, "rawset(_G, 'paused', false)")
        status, said = process.wait(120), " ".join((tmp_path / "log").read_text().split())
    if storages.system == "picodata":  # where a TRUNCATE leaves the table's version as it was
        assert (status, "it had 2,000 rows at the start and 0 at the end" in said) == (0, True), said
    else:
        assert (status, "altered or truncated" in said) == (3, True), said


def test_buckets_stay_put_and_a_killed_repair_is_finished_by_the_next(storages, tmp_path):
    misplace(storages, "killed", 2000, "vinyl")
    storages.on(storages.holder, HANG_AT_A_DELETE)
    arguments = ["--table", "killed", "--apply", "--journal", tmp_path / "journal", "--format", "json"]
    command = [*COMMAND, "repair", storages.address, *arguments]
    with running(command, tmp_path / "log", env=environment(storages.password)) as process:
        eventually(lambda: process.poll() or storages.on(storages.holder, "return rawget(_G, 'hanging')"))
        assert not any(storages.on(name, CAN_MOVE_A_BUCKET) for name in storages.members)
        process.kill()
    deleted = min(storages.stored(storages.owner, "killed"))
    storages.on(storages.owner, "box.space.killed:delete(...)", deleted)
    storages.on(storages.holder, "box.space.killed:on_replace(nil, hang) rawset(_G, 'hanging', false)")
    eventually(lambda: all(storages.on(name, CAN_MOVE_A_BUCKET) for name in storages.members))
    result = result_of(run(storages, "repair", *arguments))
    assert (result["status"], result["remaining_rows"], result["audit"]["differing_copies"]) == (0, 0, 0)
    assert storages.stored(storages.owner, "killed").keys() == set(range(1, 2001)) - {deleted}


def test_the_manual_s_command_puts_a_row_back(storages, tmp_path):
    if not storages.on(storages.owner, "return require('msgpack').object_from_raw ~= nil"):
        pytest.skip("it needs Tarantool 2.10")
    misplace(storages, "undone", 1)
    storages.insert(storages.owner, "undone", [[1, storages.home, "the owner's"]])
    before = storages.stored_bytes(storages.owner, "undone")
    choice = ["--table", "undone", "--twins", "keep-misplaced", "--apply", "--journal", tmp_path / "journal"]
    assert run(storages, "repair", *choice).returncode == 0
    assert storages.stored(storages.owner, "undone") == {1: "note"}
    [(table, _, _, row)] = [entry for entry in journaled(tmp_path / "journal") if entry[2] == "owner"]
    [command] = re.findall(r"```lua\n(.*)\n```", (ROOT / "docs/audit.md").read_text())
    storages.on(storages.owner, command.replace("TABLE", table).replace("ROW", base64.b64encode(row).decode()))
    assert storages.stored_bytes(storages.owner, "undone") == before


def test_a_reader_on_picodata_counts_the_masters_and_is_told_what_it_could_not_check(storages):
    only(storages, "picodata")
    cluster = storages.cluster
    storages.create("preferred")
    cluster.create_monitor(tables=["preferred"])
    cluster.sql("ALTER SYSTEM SET read_preference = 'any'")
    replica = storages.members[storages.holder][1]
    peers = storages.on(replica, "local peers = box.cfg.replication box.cfg({replication = {}}) return peers")
    try:
        storages.on(storages.holder, FILL, "preferred", 1, 50, storages.home)
        storages.insert(storages.owner, "preferred", [[1, storages.home, "twin"]])
        arguments = ["--table", "preferred", "--format", "json"]
        result = result_of(shardwatch("audit", cluster.address, *arguments, password=cluster.password))
    finally:
        storages.on(replica, "box.cfg({replication = ...})", peers)
        cluster.sql("ALTER SYSTEM SET read_preference = 'leader'")
    assert (result["misplaced_rows"], result["twins"], result["checked"]) == (50, 1, ["misplaced_rows", "twins"])
    assert "--user admin" in result["tables"][0]["not_checked"]["differing_copies"]
    refused = shardwatch("repair", cluster.address, password=cluster.password)
    assert (refused.returncode, "--user admin" in refused.stderr) == (3, True)


def test_a_stale_router_of_picodata_stops_a_repair(storages):
    only(storages, "picodata")
    misroute = """
        local router = pico.router.default
        router:discovery_set('off')
        for bucket = 1, ... do router.route_map[bucket] = router.route_map[1] end"""
    storages.on(storages.owner, misroute, BUCKETS)
    refused = run(storages, "repair", "--apply", "--journal", storages.cluster.directory / "journal")
    storages.on(storages.owner, "pico.router.default:_route_map_clear() pico.router.default:discovery_set('on')")
    assert (refused.returncode, "is stale on" in refused.stderr) == (3, True)


def test_a_config_s_cluster_is_audited_with_another_login_for_that_run(storages, tmp_path):
    only(storages, "vshard")
    misplace(storages, "configured", 3)
    (tmp_path / "secret").write_text(PASSWORD)
    cluster = {"name": "shop", "addresses": storages.address.replace("admin", USER), "password_file": "secret"}
    (config := tmp_path / "config.yml").write_text(json.dumps({"clusters": [cluster]}))
    arguments = ["audit", "--config.file", config, "--table", "configured"]
    refused = shardwatch(*arguments)
    assert (refused.returncode, "nothing was checked. Run it with --user admin" in refused.stderr) == (3, True)
    audit = shardwatch(*arguments, "--user", "admin", password=storages.password)
    assert "Would move 3 rows" in as_printed(storages, audit.stdout, tmp_path).stdout


def test_a_wrong_bucket_id_alerts_until_an_audit_rules_it_out(storages, tmp_path):
    only(storages, "vshard")
    storages.create("hashed")
    register = """
        local keys = box.schema.space.create('_ddl_sharding_key')
        keys:create_index('pk', {parts = {1, 'string'}})
        keys:insert({'hashed', {'id'}})"""
    for name in storages.members:
        storages.on(name, register)
    for id in range(20):
        bucket = storages.on("router", "return vshard.router.bucket_id_strcrc32({...})", id + (id >= 17))
        storages.insert(storages.owners[bucket], "hashed", [[id, bucket, "note"]])

    def audit():
        result = result_of(run(storages, "audit", "--table", "hashed", "--format", "json", "--state.dir", tmp_path))
        alerts = "RowsInconsistent" in run(storages, "check", "--state.dir", tmp_path).stdout
        return result["status"], result["wrong_bucket_rows"], alerts

    def on_the_masters(code):
        for name in storages.members:
            storages.on(name, code)

    assert audit() == (2, 3, True)
    on_the_masters("box.space._ddl_sharding_key:delete('hashed')")
    assert audit() == (0, 0, True)
    on_the_masters("box.space._ddl_sharding_key:insert({'hashed', {'id'}})")
    on_the_masters("for id = 17, 19 do box.space.hashed:delete(id) end")
    assert audit() == (0, 0, False)


def test_a_member_that_is_down_stops_a_repair(storages, tmp_path):
    """Last, as it stays down."""
    misplace(storages, "waiting", 3)
    storages.cluster.kill(storages.members[storages.owner][1])
    refused = run(storages, "repair", "--table", "waiting", "--apply", "--journal", tmp_path / "journal")
    assert (refused.returncode, "Every member must be up" in refused.stderr) == (3, True)
    assert len(storages.stored(storages.holder, "waiting")) == 3
