"""A repair against a plain loop, on real vshard: `PYTHONPATH=tests:. python benchmarks/repair_speed.py [ROWS]`.

The plain loop takes 15 buckets at a time. It reads their rows, inserts them on the owner in one transaction, and
deletes those that have not changed in another. It keeps no journal, and does not wait for replicas.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from audit.storages import started
from benchmarks.rig import cpu_seconds
from benchmarks.targets import Row
from product import COMMAND, environment
from shardwatch.systems.tarantool.storages import lua_steps

BUCKETS_A_TURN = 15
FILL = """
    local first, last, buckets = ...
    for start = first, last, 1000 do box.atomic(function()
        for id = start, math.min(start + 999, last) do
            box.space.t:insert({id, buckets[id % #buckets + 1], 'order ' .. id})
        end
    end) end"""
# A child's peak memory starts at its parent's, so a small process starts the command.
_LAUNCHER = "import os, sys; print(os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
_PRELUDE = lua_steps().removesuffix("return steps")
READ = f"""{_PRELUDE}
    local rows = {{}}
    for _, bucket in ipairs(...) do
        for _, row in box.space.t.index.bucket_id:pairs(bucket) do table.insert(rows, msgpack.encode(row)) end
    end
    return pack(rows)"""
INSERT = f"""{_PRELUDE}
    box.begin()
    for _, bytes in ipairs(unpack_strings(...)) do
        local row = tuple_of(bytes)
        if is_owned(box.space._bucket:get(row[2])) and not box.space.t:get(row[1]) then box.space.t:insert(row) end
    end
    box.commit()"""
DELETE = f"""{_PRELUDE}
    box.begin()
    for _, bytes in ipairs(unpack_strings(...)) do
        local row = tuple_of(bytes)
        local now = box.space.t:get(row[1])
        local unchanged = now and msgpack.encode(now) == bytes
        if unchanged and not box.space._bucket:get(row[2]) then box.space.t:delete(row[1]) end
    end
    box.commit()"""


def command(storages, *arguments) -> tuple[dict, float, float]:
    """Its JSON, its seconds and its peak memory in MiB."""
    began = time.perf_counter()
    words = [*COMMAND, arguments[0], storages.address, "--table=t", "--format=json", *arguments[1:]]
    launched = [sys.executable, "-S", "-c", _LAUNCHER, *words]
    done = subprocess.run(launched, stdout=subprocess.PIPE, text=True, env=environment(storages.password))
    result, _, peak_kib = done.stdout.rstrip().rpartition("\n")
    return json.loads(result), time.perf_counter() - began, int(peak_kib) / 1024


def misplace(storages, buckets: list[int], rows: int) -> None:
    for name in storages.members:
        storages.on(name, "box.space.t:truncate()")
    storages.on("s2", FILL, 1, rows, buckets)
    storages.wait_for_replicas()


def plain_loop(storages, buckets: list[int]) -> float:
    began = time.perf_counter()
    for first in range(0, len(buckets), BUCKETS_A_TURN):
        rows = storages.on("s2", READ, buckets[first : first + BUCKETS_A_TURN])
        storages.on("s1", INSERT, rows)
        storages.on("s2", DELETE, rows)
    storages.wait_for_replicas()
    return time.perf_counter() - began


def cpu_spent(pids: list[int]) -> float:
    """By the servers, this process and the commands that it has run."""
    return sum(map(cpu_seconds, pids)) + sum(os.times()[:4])


def measure(rows: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, started("vshard", Path(folder), bucket_count=3000) as storages:
        members = [name for names in storages.members.values() for name in names]
        pids = [storages.on(name, "box.cfg({memtx_memory = 2^29}) return box.info.pid") for name in members]
        storages.create("t")
        buckets = [bucket for bucket, owner in storages.owners.items() if owner == "s1"]

        def with_cpu(work, *arguments):
            before = cpu_spent(pids)
            return work(storages, *arguments), cpu_spent(pids) - before

        memories = []
        for count in (rows // 10, rows):
            misplace(storages, buckets, count)
            (result, seconds, memory), cpu = with_cpu(command, "repair", "--apply", "--journal", f"{folder}/{count}")
            if (result["moved_rows"], result["remaining_rows"]) != (count, 0):
                raise RuntimeError(f"the repair went wrong: {result}")
            memories.append(memory)
        (_, audit_seconds, _), audit_cpu = with_cpu(command, "audit")
        misplace(storages, buckets, rows)
        loop_seconds, loop_cpu = with_cpu(plain_loop, buckets)
    print(f"CPU of client and servers: repair {cpu - audit_cpu:.2f} s, plain loop {loop_cpu:.2f} s", file=sys.stderr)
    what = f"repair of {rows:,} rows on real vshard"
    yield Row(f"{what}, less its audit", seconds - audit_seconds, "s", loop_seconds, "a plain loop", 1 / 2)
    yield Row(f"{what}, longest step in CPU", 1000 * result["longest_step_seconds"], "ms", 20, "limit")
    yield Row(f"{what}, memory", memories[1], "MiB", memories[0], "a tenth of the rows", 1.1)


def repair(rows: int = 1_000_000) -> Iterator[Row]:
    try:
        yield from measure(rows)
    except pytest.skip.Exception:
        print("vshard is not installed, so the targets of repair are not measured", file=sys.stderr)


if __name__ == "__main__":
    for row in repair(*map(int, sys.argv[1:])):
        print(f"{row.what}: {row.ours:.2f} {row.unit} against {row.other:.2f} ({row.against})")
