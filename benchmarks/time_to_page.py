"""Seconds from killing both members of a replicaset to the webhook, on the shipped configuration.

PYTHONPATH=tests python -m benchmarks.time_to_page [--runs 5]

It runs on the stand-in, and on a real Picodata too if `picodata` is on PATH.
"""

import argparse
import random
import re
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from alerting.stack import alertmanager, prometheus
from live_picodata import LivePicodata
from product import serving
from programs import eventually
from standin import StandIn, Synthetic

VICTIMS = ("default_2_1", "default_2_2")


@contextmanager
def real_picodata():
    with LivePicodata(instances=4, factor=2) as cluster:
        cluster.create_monitor()
        cluster.wait_for_buckets()
        yield cluster


def with_stock_timing(config: str) -> str:
    """Leaves the programs' own defaults: a scrape each minute, and a wait of 30 s before a notification."""
    return re.sub(r"(?m)^ *(scrape_interval|group_wait|group_interval):.*\n", "", config)


def measure(*, real: bool = False, stock: bool = False, watch: float = 0) -> float:
    """One kill. For `watch` seconds from it, a second notification is an error."""
    edit = with_stock_timing if stock else str
    with (
        tempfile.TemporaryDirectory() as directory,
        real_picodata() if real else StandIn(Synthetic(instances=4, factor=2)) as cluster,
        serving(Path(directory), cluster.address, password=cluster.password) as exporter,
        alertmanager(Path(directory), edit) as (manager, received),
        prometheus(Path(directory), exporter, manager, edit),
    ):
        time.sleep(random.uniform(0, 60 if stock else 5))  # or every kill would fall just after a scrape
        killed = time.monotonic()
        cluster.kill(*VICTIMS)
        page = eventually(lambda: received, 180)[0]
        time.sleep(max(killed + watch - time.monotonic(), 0))
        assert [each.names() for each in received] == [{"ReplicasetOffline"}], received
        return page.at - killed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--stock", action="store_true", help="with the stock scrape interval and group_wait")
    parser.add_argument("--watch", type=float, default=0, help="seconds in which no second notification may come")
    options = parser.parse_args()
    for name, real in {"stand-in": False, **({"Picodata": True} if shutil.which("picodata") else {})}.items():
        runs = [measure(real=real, stock=options.stock, watch=options.watch) for _ in range(options.runs)]
        listed = ", ".join(f"{seconds:.1f}" for seconds in runs)
        print(f"{name}: median {statistics.median(runs):.1f} s, worst {max(runs):.1f} s ({listed})", flush=True)


if __name__ == "__main__":
    main()
