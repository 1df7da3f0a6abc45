"""An audit's time against that of its queries alone: `PYTHONPATH=tests:. python benchmarks/audit_speed.py`.

The stand-in holds ten million rows, and answers a page after the 5 ms that a real master took for 5,000 rows.
"""

import time

import psycopg

from product import shardwatch
from standin import Delay, StandIn, Synthetic

ROWS = 10_000_000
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


if __name__ == "__main__":
    audit_seconds, query_seconds = measure()
    print(f"audit {audit_seconds:.1f} s, its queries {query_seconds:.1f} s: {audit_seconds / query_seconds:.2f} times")
