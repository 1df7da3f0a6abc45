"""An audit's time against that of its queries: `PYTHONPATH=tests:. python benchmarks/audit_speed.py [ROWS]`.

Picodata is the stand-in, which holds ten million rows, and answers a page after the 5 ms that a real master took for
5,000 rows. vshard and Citus are real, and their bare queries read each shard whole.
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from audit.storages import started
from benchmarks.repair_speed import FILL
from benchmarks.targets import Row
from postgres.citus_servers import citus_cluster
from product import shardwatch
from shardwatch.systems.tarantool.storages import lua_steps
from standin import Delay, StandIn, Synthetic

ROWS = 10_000_000
REAL_ROWS = 3_000_000
PAGE_SECONDS = 0.005
PAGE = "GROUP BY u"


def measure() -> tuple[float, float]:
    """Seconds for the whole command, and for a bare client to send the same pages."""
    with StandIn(Synthetic(rows=ROWS)) as standin:
        standin.grant()
        standin.cluster.tables["products"].placement.by_bucket()  # dealt on first use, which is no part of a page
        standin.override(PAGE, Delay(PAGE_SECONDS))
        began = time.perf_counter()
        # One page at a time, like the bare client, so that overlap cannot hide our own cost.
        audit = shardwatch("audit", standin.address, "--in-flight", 1, password=standin.password)
        audit_seconds = time.perf_counter() - began
        if f"{ROWS:,} rows" not in audit.stdout:
            raise RuntimeError(f"the audit went wrong: {audit.stdout}{audit.stderr}")
        queries = [request.what for request in standin.requests(PAGE)]
        with psycopg.connect(standin.address, password=standin.password, autocommit=True) as connection:
            began = time.perf_counter()
            for query in queries:
                connection.execute(query, prepare=False)
            return audit_seconds, time.perf_counter() - began


def timed_audit(address: str, rows: int, password: str = "") -> float:
    began = time.perf_counter()
    audit = shardwatch("audit", address, "--table", "t", "--in-flight", 1, password=password)
    if f"{rows:,} rows" not in audit.stdout:
        raise RuntimeError(f"the audit went wrong: {audit.stdout}{audit.stderr}")
    return time.perf_counter() - began


def measure_vshard(rows: int) -> tuple[float, float]:
    steps = f"local steps = (function() {lua_steps('counting_rows.lua')} end)()"
    whole = {"first": 1, "last": 3000, "bucket_count": 3000}
    with tempfile.TemporaryDirectory() as folder, started("vshard", Path(folder), bucket_count=3000) as storages:
        storages.create("t")
        for replicaset, members in storages.members.items():
            for name in members:
                storages.on(name, "box.cfg({memtx_memory = 2^29})")
            own = [bucket for bucket, owner in storages.owners.items() if owner == replicaset]
            storages.on(replicaset, FILL, 1, rows // 2, own)
        storages.wait_for_replicas()

        async def count() -> None:
            asked = []
            for master, replica in storages.members.values():
                asked.append(storages.lua(master, f"{steps} steps.count('t', ..., true)", whole))
                asked.append(storages.lua(replica, f"{steps} steps.checksum('t', ..., {{}}, 0)", whole))
            await asyncio.gather(*asked)

        audit_seconds = timed_audit(storages.address, rows, storages.password)
        began = time.perf_counter()
        storages.run(count())
        return audit_seconds, time.perf_counter() - began


def measure_citus(rows: int) -> tuple[float, float]:
    with citus_cluster() as citus:
        citus.coordinator.sql(
            "CREATE TABLE t (id int, note text)",
            "SELECT create_distributed_table('t', 'id')",
            f"INSERT INTO t SELECT n, 'order ' || n FROM generate_series(1, {rows}) n",
            "VACUUM t",
        )
        shards = [(worker, shard) for worker in (citus.one, citus.two) for shard in citus.shards_on(worker, "t")]
        audit_seconds = timed_audit(f"postgres://postgres@{citus.coordinator.address}/postgres", rows)
        began = time.perf_counter()
        for worker, shard in shards:
            count = f"SELECT count(*), count(*) FILTER (WHERE worker_hash(id) BETWEEN 0 AND 1) FROM {shard}"
            worker.sql("SET max_parallel_workers_per_gather = 0", "SET jit = off", count)
        return audit_seconds, time.perf_counter() - began


def real_audits(*sizes: int) -> Iterator[Row]:
    """A command takes half a second to start and to plan, so Citus, which counts fastest, is measured at two sizes."""
    for system, measuring, usual in (
        ("vshard", measure_vshard, [REAL_ROWS]),
        ("Citus", measure_citus, [REAL_ROWS, ROWS]),
    ):
        try:
            for rows in sizes or usual:
                ours, queries = measuring(rows)
                yield Row(f"audit of {rows:,} rows on real {system}", ours, "s", queries, "its queries", 1.5)
        except pytest.skip.Exception:
            print(f"{system} is not installed, so its audit is not measured", file=sys.stderr)


if __name__ == "__main__":
    for row in real_audits(*map(int, sys.argv[1:])):
        print(f"{row.what}: {row.ours:.2f} s, its queries {row.other:.2f} s: {row.ours / row.other:.2f} times")
