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
from pathlib import Path

from audit.storages import started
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
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=environment(storages.password)) as process:
        result = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return result, time.perf_counter() - began, usage.ru_maxrss / 1024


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


def measure(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder, started("vshard", Path(folder), bucket_count=3000) as storages:
        for members in storages.members.values():
            for name in members:
                storages.on(name, "box.cfg({memtx_memory = 2^29})")
        storages.create("t")
        buckets = [bucket for bucket, owner in storages.owners.items() if owner == "s1"]
        for count in (rows // 10, rows):
            misplace(storages, buckets, count)
            result, seconds, memory = command(storages, "repair", "--apply", "--journal", f"{folder}/{count}")
            if (result["moved_rows"], result["remaining_rows"]) != (count, 0):
                raise RuntimeError(f"the repair went wrong: {result}")
            longest = result["longest_step_seconds"] * 1000
            print(f"repair of {count:,} rows: {seconds:.1f} s, {memory:.0f} MiB, longest step {longest:.0f} ms of CPU")
        _, audit_seconds, memory = command(storages, "audit")
        print(f"audit of {rows:,} rows: {audit_seconds:.1f} s, {memory:.0f} MiB")
        misplace(storages, buckets, rows)
        loop_seconds = plain_loop(storages, buckets)
        moving = seconds - audit_seconds
        print(f"plain loop: {rows / loop_seconds:,.0f} rows a second; repair, less its audit: {rows / moving:,.0f}")


if __name__ == "__main__":
    measure(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
