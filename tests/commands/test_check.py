import base64
import gzip
import json
import urllib.parse

import pytest

from product import RECORDINGS, shardwatch
from programs import free_port
from standin import StandIn, Synthetic, Table

MARKER = "zq8Xmarker"


def replay(name, *more, **variables):
    return shardwatch("check", "--recording", RECORDINGS / f"picodata/{name}.json.gz", *more, **variables)


def test_a_healthy_cluster_from_one_address():
    with StandIn(Synthetic()) as standin:
        result = shardwatch("check", standin.address, "--format=json", "--cluster.name=shop", password=standin.password)
    [cluster] = json.loads(result.stdout)["clusters"]
    assert (result.returncode, result.stderr) == (0, "")
    assert [cluster[key] for key in ("name", "system", "ready", "findings")] == ["shop", "picodata", True, []]
    assert [each["buckets"] for each in cluster["tiers"][0]["replicasets"]] == [1500, 1500]


@pytest.mark.parametrize(
    ("name", "frame", "status"),
    [("healthy", 2, 0), ("user-weight-zero", 1, 1), ("replicaset-stopped", 2, 2), ("all-down", 1, 3)],
)
def test_the_exit_status_is_the_worst_severity(name, frame, status):
    assert replay(name, f"--frame={frame}").returncode == status


def test_the_text_shows_the_distribution_against_the_fair_share():
    assert replay("misplaced-rows", COLUMNS="100").stdout.splitlines()[3:7] == [
        "Tier default, 3,000 buckets, replication factor 2",
        "  replicaset   up  weight  buckets     rows     data  data (| is fair)",
        "  default_1   2/2       1    1,500  133,249  3.6 MiB  ######################|#######  67%",
        "  default_2   2/2       1    1,500   66,751  1.8 MiB  ##############........|.......  33%",
    ]


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_the_text_fits_a_narrow_terminal(columns):
    text = replay("replicaset-stopped", "--frame=2", COLUMNS=str(columns)).stdout
    assert max(map(len, text.splitlines())) <= columns
    assert "OFFLINE" in text


def test_a_name_cannot_send_control_codes_to_the_terminal(tmp_path):
    cluster = Synthetic(tables=[Table("a\x1b[2J\u202eb")])
    cluster.misplace_rows("default_1", "default_2", table="a\x1b[2J\u202eb")
    (file := tmp_path / "odd.json.gz").write_bytes(gzip.compress(json.dumps(cluster.recording()).encode()))
    text = shardwatch("check", "--recording", file).stdout
    assert "a\\x1b[2J\\u202eb" in text
    assert text.replace("\n", "").isprintable()


def test_a_dead_cluster_is_one_line():
    result = shardwatch("check", f"postgres://monitor@127.0.0.1:{free_port()}", password="x")
    [line] = (result.stdout + result.stderr).splitlines()
    assert (result.returncode, "connection refused" in line) == (3, True)


def test_an_http_port_given_as_the_address_is_one_line():
    with StandIn(Synthetic()) as standin:
        result = shardwatch("check", standin.url("default_1_1").replace("http://", "postgres://monitor@"), password="x")
    assert (result.returncode, len((result.stdout + result.stderr).splitlines())) == (3, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["postgres://postgres://u:{}@127.0.0.1:1"],
        ["postgres://u:{}@127.0.0.1:port"],
        ["postgres://u:{}%zz@127.0.0.1:1"],
        ["postgres://u:{}@127.0.0.1:{port}"],
        ["postgres://u:a@{}/b#c@127.0.0.1:{port}"],
        ["u:{}@127.0.0.1:1"],
        ["postgres://u:a", "{}@127.0.0.1:1"],
        ["postgres://u@127.0.0.1:1?password={}"],
        ["--frame", "postgres://u:{}@127.0.0.1:1"],
        ["--recording", "postgres://u:{}@127.0.0.1:1"],
        ["--config.file", "postgres://u:{}@127.0.0.1:1"],
        ["--password={}"],
    ],
    ids=" ".join,
)
def test_no_mistake_shows_the_password(arguments):
    result = shardwatch("check", *(word.format(MARKER, port=free_port()) for word in arguments))
    output = result.stdout + result.stderr
    assert (result.returncode, len(output.splitlines())) == (3, 1)
    assert MARKER.lower() not in output.lower()
    assert base64.b64encode(MARKER.encode()).decode()[:12] not in output


@pytest.mark.parametrize("way", ["variable", "file", "address"])
def test_a_password_of_special_characters(way, tmp_path):
    secret = "p@:/#?%=& '\"\\é"
    (file := tmp_path / "password").write_text(secret + "\n")
    with StandIn(Synthetic(), password=secret) as standin:
        in_address = standin.address.replace("@", f":{urllib.parse.quote(secret, safe='')}@")
        arguments = {
            "variable": [standin.address],
            "file": [standin.address, "--password-file", file],
            "address": [in_address],
        }
        assert shardwatch("check", *arguments[way], password=secret if way == "variable" else "wrong").returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{}", "not a whole gzip file"),
        (gzip.compress(b'{"system": "picodata"}')[:-9], "not a whole gzip file"),
        (gzip.compress(b'{"system": "picodata", "frames": []}'), "not a recording"),
        (gzip.compress(b'{"x": ' + b"[" * 100_000), "not a recording"),
        (gzip.compress(b'{"format": 99, "frames": 1}'), "upgrade it"),
        (
            gzip.compress(
                b'{"system": "picodata", "frames": [{"at": 0, "instances": [{"addresses": {"pgproto": "a:1"}, '
                b'"sql": {"SELECT pico_instance_uuid()": {"rows": 1}}}]}]}'
            ),
            "malformed answer",
        ),
    ],
    ids=["plain", "cut", "empty", "deep", "newer", "malformed"],
)
def test_a_bad_recording_is_refused_with_the_cause(content, cause, tmp_path):
    (file := tmp_path / "bad.json.gz").write_bytes(content)
    result = shardwatch("check", "--recording", file)
    [line] = result.stderr.splitlines()
    assert (result.returncode, cause in line) == (3, True)
