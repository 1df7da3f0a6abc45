"""Files of this release and the last, and files that are not recordings or are too large."""

import asyncio
import gzip
import json
import resource
import subprocess
from pathlib import Path

import pytest

from product import COMMAND, RECORDINGS
from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.polling.observer import play
from shardwatch.transports import Call, Get, PortClosed, Scan, ServerError, Silence, Sql, Unsupported
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.recording import Frame, Server, Viewpoint
from shardwatch.transports.recording_file import LIMIT_VARIABLE, Writer, load
from shardwatch.transports.replay import Replay

# The first release's own `record` wrote these. Never write them again: they stand for those that users have kept.
RELEASED = sorted((Path(__file__).parent / "format-1").glob("*.json.gz"))
SQL, HTTP, IPROTO, SILENT = (Endpoint("db", port) for port in (1, 2, 3, 4))


def written(folder, content):
    (path := folder / "file.json.gz").write_bytes(gzip.compress(content, 1))
    return path


def old_file(folder, *instances):
    frame = {"at": 0, "instances": instances}
    return written(folder, json.dumps({"format": 1, "system": "citus", "frames": [frame]}).encode())


def table(**cells):
    return {"columns": [[name, 25] for name in cells], "rows": [list(cells.values())]}


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_every_answer_of_a_released_file_survives_and_what_it_lacks_is_no_gap(path):
    old, recording = json.loads(gzip.decompress(path.read_bytes())), load(path)
    assert [frame.at for frame in recording.frames] == [frame["at"] for frame in old["frames"]]
    for old_frame, frame in zip(old["frames"], recording.frames, strict=True):
        for instance, server in zip(old_frame["instances"], frame.servers, strict=True):
            answers = instance.get("sql") or instance.get("http") or instance["iproto"]
            assert len(server.replies) + len(server.errors) + bool(server.error) >= len(
                answers.get("requests", answers)
            )

    snapshot = asyncio.run(play(recording, recording.viewpoint.settings(), len(recording.frames) - 1))
    assert (snapshot.cluster.system, snapshot.cluster.failure, snapshot.cluster.gaps) == (old["system"], None, ())


async def test_format_1_answers_by_name_whatever_is_asked_today(tmp_path):
    sql = {
        "/* slots */ SELECT the old text": table(slot_name="a"),
        "SELECT * FROM _pico_tier": table(name="default"),
        "SELECT _pico_bucket('it''s')": table(col_1="[]"),
        "/* senders */ SELECT 1": {"error": {"sqlstate": "42501", "message": "denied"}},
    }
    requests = [
        {"call": "_G.vshard.router.info", "args": [{"with_services": True}], "error": {"code": 42, "message": "no"}},
        {"call": "vshard.router.info", "args": [{"with_services": True}], "reply": [{"status": 0}]},
        {"select": "_bucket", "reply_runs": [[1, 2, ["active"]]]},
    ]
    path = old_file(
        tmp_path,
        {"addresses": {"pgproto": "db:1", "http": "db:2"}, "sql": sql, "http": {"/a": {"status": 200, "body": "b"}}},
        {"addresses": {"iproto": "db:3"}, "iproto": {"requests": requests}},
        {"addresses": {"pgproto": "db:4"}, "sql": {"no_answer": "no answer in 2 s"}},
    )
    replay = Replay(load(path))
    names = ("slots", "_pico_tier", "_pico_bucket:it's", "senders", "locks")
    slots, tiers, buckets, denied, newer = await replay.ask_all(SQL, [Sql(name, "new", keep=nothing) for name in names])
    assert (slots, tiers, buckets) == ([{"slot_name": "a"}], [{"name": "default"}], [{"col_1": "[]"}])
    assert (type(denied), denied.code, type(newer)) == (ServerError, "42501", Unsupported)
    assert (await replay.ask(HTTP, Get("/a", "/new", keep=nothing))).body == b"b"
    renamed = Call("router", "new", keep=nothing, formerly=("vshard.router.info",))
    assert await replay.ask(IPROTO, renamed) == [{"status": 0}]
    assert await replay.ask(IPROTO, Scan("_bucket", 1, keep=nothing)) == [[1, "active"], [2, "active"]]
    for at, kind in ((SILENT, Silence), (Endpoint("db", 5), PortClosed)):
        with pytest.raises(kind):
            await replay.ask(at, Sql("slots", "new", keep=nothing))


async def test_a_protocol_that_was_never_recorded_is_unknown_and_not_a_closed_port(tmp_path):
    replay = Replay(load(old_file(tmp_path, {"addresses": {"pgproto": "db:1"}})))
    with pytest.raises(Unsupported):
        await replay.ask(HTTP, Get("patroni", "/cluster", keep=nothing))


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b'{"format": 3}', "format 3.*upgrade"),
        (b"[" * 100_000, "not a recording"),
        (b'{"format": 2, "frames": []}', "not a recording"),
        (
            b'{"system": "x", "frames": [{"at": 0, "instances": [{"addresses": {"http": ""}, "http": {"/": 1}}]}]}',
            "malf",
        ),
    ],
    ids=range(4),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, why):
    with pytest.raises(UsageError, match=why):
        load(written(tmp_path, content))


def check_within_a_gigabyte(path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    return subprocess.run([*COMMAND, "check", "--recording", path], preexec_fn=limit, capture_output=True, text=True)


def test_memory_follows_the_size_and_a_small_file_of_many_values_is_refused(tmp_path):
    assert check_within_a_gigabyte(RECORDINGS / "picodata/healthy.json.gz").returncode == 0
    result = check_within_a_gigabyte(written(tmp_path, b'{"frames": [' + b"[]," * 70_000_000))
    assert (result.returncode, len(result.stderr.splitlines())) == (3, 1)
    assert "512 MiB" in result.stderr


def test_the_writer_stops_while_the_file_can_still_be_read(tmp_path, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "8")
    # Brackets, commas and quotes within a text cost no more than other characters.
    frame = Frame(0, [Server("http", "db:2", replies={"page": '[{"\\",' * 100_000, "rows": [[]] * 1000})])
    with gzip.open(path := tmp_path / "file.json.gz", "wb", 1) as file:
        writer = Writer(file, Viewpoint("shop", ["db:1"]))
        while writer.add(frame):
            pass
        writer.finish("picodata", 0, "")
    assert load(path).frames == [frame] * 4
    monkeypatch.setenv(LIMIT_VARIABLE, "6")
    with pytest.raises(UsageError, match="over 6 MiB"):
        load(path)
