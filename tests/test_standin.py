"""The stand-in against real clients, and its made-up answers against recorded ones."""

import json
import math
import os
import re
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from collections import Counter
from http.client import HTTPException
from pathlib import Path

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from live_picodata import LivePicodata
from programs import eventually, running
from standin import Cut, Drip, Garbled, Oversized, StandIn, Synthetic, Table, Tier, load_recording

HEALTH, SESSION = "/api/v1/health/status", "/api/v1/session"
AUDIT = (
    "SELECT u, bucket_id, count(*) FROM (SELECT pico_instance_uuid() u, bucket_id FROM {} "
    "WHERE bucket_id BETWEEN {} AND {}) GROUP BY u, bucket_id"
)
UNLIMITED = " OPTION (sql_vdbe_opcode_max = 0, sql_motion_row_max = 0)"


def connect(standin, name="default_1_1", **options):
    options = {"password": standin.password, "autocommit": True, "connect_timeout": 30, **options}
    return psycopg.connect(standin.address_of(name), **options)


def fetch(standin, path, name="default_1_1", token=None, body=None, timeout=30):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(standin.url(name, path), body and json.dumps(body).encode(), headers)
    context = ssl.create_default_context(cafile=standin.ca_file) if standin.tls["http"] else None
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        reply = opener.open(request, timeout=timeout)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return json.load(reply) if reply.headers["Content-Type"] == "application/json" else reply.read().decode()


def log_in(standin, password=None):
    return fetch(standin, SESSION, body={"username": "monitor", "password": password or standin.password})


def shape(value):
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return [shape(item) for item in value[:1]] if isinstance(value, list) else type(value)


def samples(instance):
    families = text_string_to_metric_families(instance["http"]["/metrics"]["body"])
    return [sample for family in families for sample in family.samples]


def symptoms(frame):
    """What tells one fault from another, in a frame of a real cluster or a made-up one."""
    seen = {}
    for instance in frame["instances"]:
        sql, http = instance["sql"], instance["http"]
        if "no_answer" in http:
            seen[instance["name"]] = http
            continue
        health, (tier,) = json.loads(http[HEALTH]["body"]), json.loads(http["/api/v1/tiers"]["body"])
        members = sql["SELECT * FROM _pico_instance"]["rows"]
        seen[instance["name"]] = {
            "health": (health["status"], health["raft"]["state"], health["buckets"]),
            "states": [(row[0], json.loads(row[5])[0], json.loads(row[6])[0]) for row in members],
            "replicasets": [(row[0], row[2], *row[5:8]) for row in sql["SELECT * FROM _pico_replicaset"]["rows"]],
            "masters alive": [replicaset["memory"]["usable"] > 0 for replicaset in tier["replicasets"]],
            "router fails": "error" in sql["SELECT _pico_bucket('default')"],
            "replication": {
                (sample.name, sample.labels.get("stream")): sample.value
                for sample in samples(instance)
                if sample.name in ("tnt_read_only", "tnt_replication_status")
            },
        }
    return seen


@pytest.mark.parametrize(
    ("recording", "frame", "instances", "fault"),
    [
        ("healthy", 1, 4, lambda cluster: None),
        ("three-instances", 1, 3, lambda cluster: None),
        ("not-bootstrapped", 0, 1, lambda cluster: None),
        ("replica-stopped", 2, 4, lambda cluster: cluster.stop("default_2_2")),
        ("replicaset-stopped", 3, 4, lambda cluster: cluster.stop("default_2_2", "default_2_1")),
        ("master-killed", 2, 4, lambda cluster: cluster.kill("default_2_1")),
        ("master-killed", 4, 4, lambda cluster: (cluster.kill("default_2_1"), cluster.declare_offline())),
        ("instance-frozen", 2, 4, lambda cluster: cluster.freeze("default_2_1")),
        ("quorum-lost", 3, 4, lambda cluster: cluster.kill("default_1_2", "default_2_1")),
        ("two-writable", 2, 4, lambda cluster: cluster.make_writable("default_2_2")),
        ("replication-error", 2, 4, lambda cluster: cluster.break_link("default_2_2")),
        ("rebalance-stuck", 2, 4, lambda cluster: cluster.join(2)),
    ],
)
def test_a_made_up_fault_looks_like_the_recorded_one(recording, frame, instances, fault):
    cluster = Synthetic(instances)
    fault(cluster)
    assert symptoms(cluster.frame()) == symptoms(load_recording(recording)["frames"][frame])


def test_made_up_replies_have_the_fields_and_families_of_real_ones():
    real, made_up = load_recording("healthy")["frames"][1]["instances"][0], Synthetic().frame()["instances"][0]
    assert made_up["sql"].keys() == real["sql"].keys()
    assert all(len(row) == len(answer["columns"]) for answer in made_up["sql"].values() for row in answer["rows"])
    for path in real["http"].keys() - {"/metrics"}:
        assert shape(json.loads(made_up["http"][path]["body"])) == shape(json.loads(real["http"][path]["body"]))
    assert {(s.name, *s.labels) for s in samples(made_up)} == {(s.name, *s.labels) for s in samples(real)}


def test_a_metrics_page_grows_like_a_real_one_and_changes_between_polls():
    cluster = Synthetic(instances=20, tables=200)
    first, second = (cluster.frame()["instances"][0]["http"]["/metrics"]["body"] for _ in range(2))
    assert len(first) == pytest.approx(43_000 + 535 * 200 + 104 * 20, rel=0.1)
    assert first != second


def test_rows_follow_the_buckets_and_none_is_lost():
    cluster = Synthetic(tiers=[Tier("arbiter", 1, 1, 0), Tier("hot", weights=(1, 2), scattered=True)], seed=7)
    cluster.join(2)
    cluster.rebalance()
    for name, share in {"hot_1": 0.25, "hot_2": 0.5, "hot_3": 0.25}.items():
        assert len(cluster.replicasets[name].buckets) == 3000 * share
        assert abs(cluster.rows()[name] - 200_000 * share) < 5 * math.sqrt(200_000 * share * (1 - share))
    cluster.expel("hot_2")
    assert (cluster.rows().total(), cluster.rows()["hot_2"]) == (200_000, 0)


def test_the_same_seed_makes_the_same_cluster():
    assert Synthetic(seed=1).recording() == Synthetic(seed=1).recording() != Synthetic(seed=2).recording()


def test_every_change_to_a_system_table_raises_the_applied_index():
    cluster = Synthetic(6)
    for method, *arguments in [
        ("stop", "default_2_1"),
        ("start", "default_2_1"),
        ("switch_master", "default_2_1"),
        ("set_weight", "default_2", 2),
        ("join",),
        ("drain", "default_3"),
        ("expel", "default_3"),
        ("begin_ddl", "orders"),
        ("finish_ddl",),
        ("skew_key", "default_1", 1000),
        ("drop_table", "orders"),
    ]:
        before = cluster.frame()["instances"][0]
        getattr(cluster, method)(*arguments)
        after = cluster.frame()["instances"][0]
        old, new = (json.loads(each["http"][HEALTH]["body"])["raft"]["appliedIndex"] for each in (before, after))
        assert before["sql"] != after["sql"], method
        assert new > old, method


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("auth", ["md5", "scram"])
def test_psycopg_logs_in_and_discovers_the_true_addresses(auth, tls):
    with StandIn("healthy", auth=auth, tls=tls) as standin:
        verified = {"sslmode": "verify-full", "sslrootcert": standin.ca_file} if tls else {}
        with connect(standin, **verified) as connection:
            addresses = connection.execute("SELECT address, raft_id FROM _pico_peer_address" + UNLIMITED).fetchall()
            ((ranges,),) = connection.execute("SELECT _pico_bucket(%s)", ["default"]).fetchall()
            with pytest.raises(psycopg.errors.InternalError_):
                connection.execute("SELECT * FROM _pico_nothing", prepare=True)
            assert connection.execute("SELECT pico_raft_leader_id()", prepare=True).fetchall() == [(1,)]
        assert (standin.url("default_2_2").partition("//")[2], 4) in addresses
        assert ranges[-1]["bucket_id_end"] == 3000
        assert fetch(standin, HEALTH, "default_2_2", log_in(standin)["auth"])["name"] == "default_2_2"
        eventually(lambda: standin.open_connections() == 0)


def test_tls_is_mandatory_once_on():
    with StandIn(tls=True) as standin, pytest.raises(psycopg.OperationalError, match="requires the client to use ssl"):
        connect(standin, sslmode="disable")


def test_four_refusals_on_either_protocol_lock_one_instance_until_it_restarts():
    with StandIn(Synthetic()) as standin:
        for _ in range(2):
            with pytest.raises(psycopg.OperationalError, match="authentication failed for user 'monitor'"):
                connect(standin, password="wrong")
            assert log_in(standin, "wrong")["error"] == "wrongCredentials"
        assert (standin.locked, standin.refused_logins["default_1_1"]) == (["default_1_1"], 4)
        assert log_in(standin)["error"] == "wrongCredentials"
        connect(standin, "default_1_2").close()
        standin.kill("default_1_1")
        standin.start("default_1_1")
        assert "auth" in log_in(standin)


@pytest.mark.parametrize(
    ("auth", "exists", "insisted_on", "counted"),
    [("scram", True, "md5", 1), ("md5", True, "scram-sha-256", 0), ("md5", False, "md5", 0)],
)
def test_leaving_after_the_offer_costs_an_attempt_only_for_a_scram_user(auth, exists, insisted_on, counted):
    with StandIn(auth=auth, user_exists=exists) as standin:
        with pytest.raises(psycopg.OperationalError, match="authentication method requirement"):
            connect(standin, require_auth=insisted_on)
        eventually(lambda: standin.open_connections() == 0)
        assert standin.refused_logins["default_1_1"] == counted
        assert [request.password for request in standin.requests("login")] == [None]


def test_an_expired_token_is_refreshed_without_the_password():
    with StandIn() as standin:
        tokens = log_in(standin)
        assert fetch(standin, HEALTH)["errorMessage"] == "invalid authorization header"
        assert fetch(standin, HEALTH, token=tokens["refresh"])["errorMessage"] == "invalid token type"
        standin.expire_tokens()
        assert fetch(standin, HEALTH, token=tokens["auth"])["error"] == "sessionExpired"
        renewed = fetch(standin, SESSION, token=tokens["refresh"])
        assert fetch(standin, HEALTH, token=renewed["auth"])["status"] == "healthy"
        assert len(standin.requests(password=standin.password)) == 1


def test_a_frame_really_refuses_and_really_stays_silent():
    with StandIn("replicaset-stopped") as standin, connect(standin, "default_2_1") as connection:
        standin.show(2)
        with pytest.raises(psycopg.OperationalError):
            connection.execute("SELECT version()")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", standin.node("default_2_1").ports["http"].number))
        standin.show(4)
        assert "tnt_read_only" in fetch(standin, "/metrics", "default_2_1")
    with StandIn("instance-frozen", frame=1) as standin, pytest.raises(TimeoutError):
        fetch(standin, "/metrics", "default_2_1", timeout=0.2)


def test_an_instance_that_joins_gets_sockets_and_may_advertise_others():
    with StandIn(Synthetic()) as standin:
        (name,) = standin.cluster.join()
        standin.advertise(name, http="0.0.0.0:{port}")
        (tier,) = fetch(standin, "/api/v1/tiers", name, log_in(standin)["auth"])
        (advertised,) = tier["replicasets"][-1]["instances"]
        assert advertised["httpAddress"] == f"0.0.0.0:{standin.node(name).ports['http'].number}"
        assert standin.address_of(name).endswith(advertised["pgAddress"])


@pytest.mark.parametrize("fault", [Cut(), Garbled()])
def test_a_spoilt_reply_breaks_a_real_client_once(fault):
    with StandIn() as standin:
        standin.override("/metrics", fault, times=1)
        standin.override("_pico_tier", fault, times=1)
        with pytest.raises(HTTPException):
            fetch(standin, "/metrics")
        with connect(standin) as connection, pytest.raises(psycopg.Error):
            connection.execute("SELECT * FROM _pico_tier")
        assert "tnt_read_only" in fetch(standin, "/metrics")


def test_oversized_and_dripping_replies_are_well_formed():
    with StandIn() as standin, connect(standin) as connection:
        standin.override("/metrics", Oversized(1 << 20))
        standin.override("_pico_tier", Oversized(1 << 20))
        standin.override("/api/v1/config", Drip(interval=0.001))
        assert len(fetch(standin, "/metrics")) >= 1 << 20
        assert sum(len(cell) for (cell,) in connection.execute("SELECT * FROM _pico_tier")) >= 1 << 20
        assert fetch(standin, "/api/v1/config") == {"isAuthEnabled": True}


def test_the_audit_query_needs_a_grant_and_opcodes_and_finds_the_recorded_strays():
    with StandIn("audit-misplaced-rows") as standin, connect(standin) as connection:
        query = AUDIT.format("products", 1, 1500)
        with pytest.raises(psycopg.Error, match="Read access to space 'products' is denied"):
            connection.execute(query)
        standin.grant("products")
        with pytest.raises(psycopg.Error, match=r"max executed vdbe opcodes\. Limit: 45000"):
            connection.execute(query)
        stored = Counter()
        for master, _, rows in connection.execute(query + UNLIMITED):
            stored[master] += rows
        assert stored[standin.cluster.instances["default_1_1"].uuid] == 33_473
        assert standin.cluster.rows() == {"default_1": 133_249, "default_2": 66_751}


def test_the_audit_query_finds_made_up_strays_in_a_table_with_an_odd_name():
    cluster = Synthetic(tables=[Table("Мои orders", rows=5000)])
    strays = cluster.misplace_rows("default_1", "default_2", table="Мои orders")
    with StandIn(cluster) as standin, connect(standin) as connection:
        standin.grant()
        found = connection.execute(AUDIT.format('"Мои orders"', 1, 1500) + UNLIMITED).fetchall()
    assert sum(rows for master, _, rows in found if master == cluster.instances["default_2_1"].uuid) == strays > 0


def test_it_runs_in_a_process_of_its_own(tmp_path):
    command = [sys.executable, "-m", "standin", "--instances", "30", "--password", "Secret-1"]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    with running(command, tmp_path / "log", env=environment, stdout=subprocess.PIPE) as process, process.stdout:
        address = process.stdout.readline().decode().strip()
        assert re.fullmatch(r"postgres://monitor@127\.0\.0\.1:\d+", address)
        with psycopg.connect(address, password="Secret-1", autocommit=True) as connection:
            assert connection.execute("SELECT name FROM _pico_instance").rowcount == 30
    assert process.returncode == 0


def test_a_real_cluster_answers_and_locks_out_as_the_stand_in_does():
    with LivePicodata(instances=4, factor=2) as cluster:
        cluster.create_monitor()
        cluster.wait_for_buckets()
        assert list(cluster.instances) == list(Synthetic().instances)
        with psycopg.connect(cluster.address, password=cluster.password, autocommit=True) as connection:
            for query, answer in Synthetic().frame()["instances"][0]["sql"].items():
                columns = [[column.name, column.type_code] for column in connection.execute(query).description]
                assert columns == answer["columns"], query

        cluster.freeze("default_2_2")
        cluster.thaw("default_2_2")
        cluster.stop("default_2_1")
        master = "SELECT current_master_name FROM _pico_replicaset WHERE name = 'default_2'"
        eventually(lambda: cluster.sql(master) == [("default_2_2",)])
        cluster.start("default_2_1")
        assert cluster.lua("local info = box.info; return info.ro", on="default_2_1") is True

        for password in ["wrong"] * 4 + [cluster.password]:
            with pytest.raises(psycopg.OperationalError, match="authentication failed for user 'monitor'"):
                psycopg.connect(cluster.address_of("default_1_2"), password=password)
        cluster.kill("default_1_2")
        cluster.start("default_1_2")
        psycopg.connect(cluster.address_of("default_1_2"), password=cluster.password).close()
