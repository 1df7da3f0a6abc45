"""The state folder: shared between processes, whole after a kill, and harmless when it cannot be used."""

import asyncio
import random
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest

from shardwatch.addresses import Endpoint
from shardwatch.memory import Event, Memory, database, default_folder
from shardwatch.memory.folder import DATABASE_FILE
from shardwatch.settings import ClusterSettings

PRELUDE = """
import asyncio, sys, time
from pathlib import Path
from shardwatch.addresses import Endpoint
from shardwatch.memory import Event, Memory
from shardwatch.settings import ClusterSettings
memory = Memory(Path(sys.argv[1]))
notes = asyncio.run(memory.notes(ClusterSettings("orders", "postgres", (Endpoint("db1", 1),))))
"""


def cluster(name="orders", *hosts, database=""):
    seeds = tuple(Endpoint(host, 1) for host in hosts or ["db1"])
    return ClusterSettings(name, "postgres", seeds, database=database)


def event(message="", at=None):
    return Event(at or time.time(), "orders", "joined", {}, message)


def other_process(folder, program, **options):
    command = [sys.executable, "-c", PRELUDE + program, folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


async def remember(folder, settings, value):
    with Memory(folder) as memory:
        notes = await memory.notes(settings)
        notes.write("members.1", value)
        notes.save([event(str(value))])
    return memory


async def recall(folder, settings):
    with Memory(folder) as memory:
        return (await memory.notes(settings)).read("members.1", list[str])


def test_the_folder_is_ours_then_systemds_then_the_users(monkeypatch):
    for variable, value, expected in [
        ("SHARDWATCH_STATE_DIR", "/a", "/a"),
        ("STATE_DIRECTORY", "/b:/other", "/b"),
        ("XDG_STATE_HOME", "/c", "/c/shardwatch"),
        ("HOME", "/d", "/d/.local/state/shardwatch"),
    ]:
        monkeypatch.setenv(variable, value)
        assert str(default_folder()) == expected
        monkeypatch.delenv(variable)


async def test_a_missing_folder_is_made_for_its_owner_alone(tmp_path):
    folder = tmp_path / "deep/state"
    assert not (await remember(folder, cluster(), ["a"])).problem
    assert await recall(folder, cluster()) == ["a"]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.iterdir()]} == {0}


@pytest.mark.parametrize(
    ("later", "same"),
    [
        (cluster("orders", "db2", "db1"), True),
        (cluster("orders", "db2", "db3"), True),
        (cluster("renamed", "db1", "db2"), True),
        (cluster("db1:1", "db1", "db2"), True),
        (cluster("db1:1", "db1"), False),
        (cluster("orders", "db8", "db9"), False),
        (cluster("orders", "db1", "db2", database="other"), False),
    ],
)
async def test_a_cluster_is_found_again_by_its_name_or_its_seeds(tmp_path, later, same):
    await remember(tmp_path, cluster("orders", "db1", "db2"), ["a"])
    assert await recall(tmp_path, later) == (["a"] if same else None)


async def test_two_names_for_the_same_seeds_in_one_config_keep_apart(tmp_path):
    with Memory(tmp_path) as memory:
        (await memory.notes(cluster("one"))).write("members.1", ["a"])
        assert (await memory.notes(cluster("two"))).read("members.1", list[str]) is None


async def test_a_poll_that_changes_nothing_writes_nothing(tmp_path):
    with Memory(tmp_path) as memory, closing(sqlite3.connect(":memory:")) as watcher:
        notes = await memory.notes(cluster())
        notes.write("members.1", ["a"])
        notes.save()
        await memory.events()
        watcher.execute("ATTACH ? AS state", (str(tmp_path / DATABASE_FILE),))
        before = watcher.execute("PRAGMA state.data_version").fetchone()
        for _ in range(100):
            notes.write("members.1", ["a"])
            notes.save()
        await memory.events()
        assert watcher.execute("PRAGMA state.data_version").fetchone() == before


async def test_of_two_processes_one_records_and_the_other_takes_over(tmp_path):
    first = """
notes.write('members.1', ['a'])
notes.save([Event(time.time(), 'orders', 'joined', {}, 'seen by both')])
asyncio.run(memory.events())
print(flush=True)
input()
"""
    with other_process(tmp_path, first) as process:
        process.stdout.readline()
        with Memory(tmp_path) as memory:
            notes = await memory.notes(cluster())
            assert notes.read("members.1", list[str]) == ["a"]
            notes.write("members.1", ["a", "b"])
            notes.save([event("seen by both"), Event(time.time(), "orders", "left", {}, "missed by the first")])
            assert len(await memory.events()) == 1
            process.kill()
            process.wait()
            notes.save([event("seen by the second")])
            assert [each.message for each in await memory.events("orders")] == [
                "seen by both",
                "missed by the first",
                "seen by the second",
            ]
    assert await recall(tmp_path, cluster()) == ["a", "b"]


async def test_processes_that_start_together_lose_no_shared_change(tmp_path):
    count = """
for _ in range(50):
    asyncio.run(notes.update_shared('n.1', int, lambda n: (n or 0) + 1))
print(memory.problem)
"""
    processes = [other_process(tmp_path, count) for _ in range(4)]
    assert [process.communicate()[0].strip() for process in processes] == [""] * 4
    with Memory(tmp_path) as memory:
        assert (await memory.notes(cluster())).read_shared("n.1", int) == 200


async def test_a_kill_at_any_moment_leaves_notes_and_events_in_step(tmp_path):
    count = """
for n in range(1 + (notes.read('n.1', int) or 0), 50_000):
    notes.write('n.1', n)
    notes.save([Event(time.time(), 'orders', 'joined', {}, str(n))])
    asyncio.run(memory.events(limit=1))
    print(flush=True)
"""
    seeded = random.Random(1)
    for _ in range(5):
        with other_process(tmp_path, count) as process:
            process.stdout.readline()
            await asyncio.sleep(seeded.uniform(0, 0.05))
            process.kill()
        with Memory(tmp_path) as memory:
            last = (await memory.notes(cluster())).read("n.1", int)
            assert [int(each.message) for each in await memory.events()] == list(range(1, last + 1))
            assert not memory.problem


def newer(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute(f"PRAGMA user_version = {database.VERSION + 1}")


def foreign(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("CREATE TABLE accounts (id)")


def scrambled(file):
    content = file.read_bytes()
    file.write_bytes(content[:4096] + random.Random(1).randbytes(len(content) - 4096))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "a newer release wrote it"),
        (foreign, "another program"),
        (scrambled, "malformed"),
        (lambda file: file.write_text("my own notes\n" * 100), "not a database"),
    ],
)
async def test_a_file_that_cannot_be_used_is_named_and_left_as_it_is(tmp_path, spoil, cause):
    await remember(tmp_path, cluster(), ["a"])
    spoil(tmp_path / DATABASE_FILE)
    before = (tmp_path / DATABASE_FILE).read_bytes()
    with Memory(tmp_path) as memory:
        notes = await memory.notes(cluster())
        notes.write("members.1", ["b"])
        notes.close()
        assert (await memory.notes(cluster())).read("members.1", list[str]) == ["b"], "a reload still remembers"
        assert cause in memory.problem
    assert (tmp_path / DATABASE_FILE).read_bytes() == before


async def test_a_folder_that_cannot_be_made_costs_only_what_would_outlive_the_process(tmp_path):
    (tmp_path / "file").touch()
    with Memory(tmp_path / "file/state") as memory:
        notes = await memory.notes(cluster())
        notes.save([event("kept")])
        assert await notes.update_shared("n.1", int, lambda _: 1) == notes.read_shared("n.1", int) == 1
        assert [each.message for each in await memory.events()] == ["kept"]
        assert "Not a directory" in memory.problem


async def test_what_a_full_disk_refuses_is_written_when_there_is_room(tmp_path):
    await remember(tmp_path, cluster(), ["a"])
    program = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
asyncio.run(memory.events())
soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1, hard))
notes.write('members.1', ['b'])
notes.save([Event(time.time(), 'orders', 'joined', {}, 'late')])
print(asyncio.run(notes.update_shared('n.1', int, lambda n: 7)))
print(asyncio.run(memory.events())[-1].message, bool(memory.problem))
resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
memory.close()
"""
    assert other_process(tmp_path, program).communicate()[0].split() == ["7", "late", "True"]
    assert await recall(tmp_path, cluster()) == ["b"]
    with Memory(tmp_path) as memory:
        assert (await memory.notes(cluster())).read_shared("n.1", int) == 7


async def test_events_are_bounded_in_age_and_number(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "MOST_EVENTS_OF_A_CLUSTER", 1500)
    monkeypatch.setattr(database, "MOST_EVENTS", 4000)
    with Memory(tmp_path) as memory:
        quiet, flapping = await memory.notes(cluster("quiet", "db9")), await memory.notes(cluster())
        quiet.save([event("ancient", time.time() - 401 * 86400), event("recent")])
        flapping.save([event(str(number)) for number in range(3000)])
        assert [each.message for each in await memory.events("quiet")] == ["recent"]
        assert [each.message for each in await memory.events("orders")] == [str(n) for n in range(1500, 3000)]
        for number in range(3):
            (await memory.notes(cluster(f"more{number}", f"h{number}"))).save([event()] * 1400)
        assert len(await memory.events()) == 4000
