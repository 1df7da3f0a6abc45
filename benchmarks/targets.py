"""Each target of docs/performance.md, with both of its sides measured in this run."""

import asyncio
import contextlib
import itertools
import resource
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from typing import NamedTuple

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import chaos, fleet
from benchmarks.peers import peers
from benchmarks.rig import Cluster, Scraper, cpu_seconds, memory_mib, percentile, scratch
from product import ROOT, serving, settings_for, shardwatch, watching
from programs import eventually
from shardwatch.outputs.exposition import Exposition
from shardwatch.outputs.metrics import ClusterMetrics
from shardwatch.polling.observer import PAUSE, Observer
from shardwatch.transports.sockets import Sockets

# Two clusters that give 10,000 series: (instances, tables).
SHAPES = [(4, 1240), (20, 290)]


class Row(NamedTuple):
    what: str
    ours: float
    unit: str
    other: float
    against: str
    most: float = 1.0  # the target, as ours over the other


def _scrapes(pid, scraper, gzip, count):
    before = cpu_seconds(pid)
    waits = [scraper.seconds(gzip=gzip) for _ in range(count)]
    return 1000 * (cpu_seconds(pid) - before) / count, 1000 * statistics.median(waits)


def beside_peers():
    with contextlib.ExitStack() as stack:
        theirs, ours, clusters = stack.enter_context(peers(stack.enter_context(scratch()))), {}, []
        for instances, tables in SHAPES:
            clusters.append(cluster := stack.enter_context(Cluster(instances, tables)))
            exporter = stack.enter_context(
                serving(stack.enter_context(scratch()), cluster.address, password=cluster.password)
            )
            scraper = Scraper(exporter.url)
            eventually(lambda scraper=scraper: scraper.series() > 5000)
            ours[f"{instances} instances"] = exporter.process.pid, scraper
        everyone = ours | theirs

        def minute():
            before, began = {name: cpu_seconds(pid) for name, (pid, _) in everyone.items()}, time.monotonic()
            for cluster in clusters:
                cluster.grow()
            for tick in range(1, 13):
                for _, scraper in everyone.values():
                    scraper.get(gzip=True)
                time.sleep(max(began + 5 * tick - time.monotonic(), 0))
            return {name: 1000 * (cpu_seconds(pid) - before[name]) for name, (pid, _) in everyone.items()}

        def compare(what, figures, unit, most):
            best = min(theirs, key=figures.get)
            return [Row(f"{what}, {name}", figures[name], unit, figures[best], best, most) for name in ours]

        minute()  # until the first second read of the sizes, some checks have no series yet
        minutes = [minute(), minute()]
        assert all(scraper.series() >= 10_000 for _, scraper in everyone.values())
        yield from compare(
            "All CPU in a minute", {n: statistics.mean(m[n] for m in minutes) for n in everyone}, "ms", 1 / 3
        )
        for gzip, kind in ((False, "plain"), (True, "gzip")):
            costs = {name: _scrapes(*each, gzip, 500 if name in ours else 30) for name, each in everyone.items()}
            yield from compare(f"Scrape CPU, {kind}", {name: cpu for name, (cpu, _) in costs.items()}, "ms", 1 / 50)
            yield from compare(f"Scrape p50, {kind}", {name: wait for name, (_, wait) in costs.items()}, "ms", 1 / 50)
        yield from (
            Row(f"Resident memory, {name}", memory_mib(pid), "MiB", 75, "limit") for name, (pid, _) in ours.items()
        )


def _full_poll(cluster):
    """Median CPU seconds to read everything, judge it and write the gzipped page; and the instances' page URLs."""

    async def polls():
        settings = settings_for(cluster)
        network = Sockets(settings)
        observer, metrics, page, costs = Observer(settings, network), ClusterMetrics(), None, []
        for _ in range(4):
            cluster.grow()
            before = time.process_time()
            snapshot = await observer.look(everything=True)
            page = Exposition([metrics.render(snapshot)], page)
            assert page.gzipped
            costs.append(time.process_time() - before)
        await network.close()
        assert snapshot.ready, snapshot.waiting_for
        return statistics.median(costs[1:]), [instance.metrics_url for instance in snapshot.cluster.instances]

    return asyncio.run(polls())


def large_clusters():
    with Cluster(100, 200) as cluster:
        hundred, urls = _full_poll(cluster)
        pages = [urllib.request.urlopen(url).read().decode() for url in urls]
    before = time.process_time()
    assert all(list(text_string_to_metric_families(page)) for page in pages)
    yield Row("Full poll, 100 x 200", hundred, "s", time.process_time() - before, "prometheus_client's parse", 1 / 5)
    with Cluster(1000, 200) as cluster, scratch() as directory:
        yield Row("Full poll, 1,000 x 200", _full_poll(cluster)[0], "s", hundred, "100 x 200", 12)
        with serving(directory, cluster.address, password=cluster.password) as exporter:
            scraper, waits = Scraper(exporter.url), []
            eventually(lambda: scraper.series() > 10_000)
            cluster.grow()
            end = time.monotonic() + 190  # through three more reads of the sizes
            while time.monotonic() < end:
                waits.append(scraper.seconds(gzip=True))
                time.sleep(0.05)
            yield Row("Peak memory, 1,000 x 200", memory_mib(exporter.process.pid, "VmHWM"), "MiB", 250, "limit")
            yield Row("/metrics p99, 1,000 x 200", 1000 * percentile(waits, 0.99), "ms", 100, "limit")


def database_cost():
    """Ten minutes' worth of polls, and of native scrapes, sent back to back to a real cluster; less its idle CPU."""
    if not shutil.which("picodata"):
        print("picodata is not on PATH, so the cost to the database is not measured", file=sys.stderr)
        return
    from live_picodata import LivePicodata

    with LivePicodata() as cluster:
        cluster.wait_for_buckets()
        for number in range(200):
            cluster.sql(f"CREATE TABLE t{number} (id INT PRIMARY KEY, name TEXT)")
        cluster.create_monitor()
        cluster.cluster = None

        def spent(work):
            pids = [instance.process.pid for instance in cluster.instances.values()]
            before, began = sum(map(cpu_seconds, pids)), time.monotonic()
            work()
            return (sum(map(cpu_seconds, pids)) - before) / len(pids), time.monotonic() - began

        with watching(cluster) as poll:
            eventually(lambda: poll(everything=True).ready, timeout=120, interval=2)
            scrapers = [Scraper(instance.metrics_url) for instance in poll(after=60).cluster.instances]
            idle, seconds = spent(lambda: time.sleep(10))
            ours, native = (
                1000 * (cpu - wall * idle / seconds) / 10
                for cpu, wall in (
                    spent(lambda: [poll() for _ in range(120)]),
                    spent(lambda: [scraper.get() for _ in range(40) for scraper in scrapers]),
                )
            )
    yield Row("Cost to an instance with 200 tables, a minute", ours, "ms", native, "a native scrape every 15 s", 2 / 3)


def _fastest(work, runs=9):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(runs))


def check_command():
    libraries = [sys.executable, "-c", "import aiohttp, click, msgspec, psycopg"]
    with Cluster(4, 1) as cluster:
        ours = _fastest(lambda: shardwatch("check", cluster.address, password=cluster.password).check_returncode())
    imports = _fastest(lambda: subprocess.run(libraries, check=True))
    yield Row(
        "check on 4 instances, less its pause",
        1000 * (ours - PAUSE),
        "ms",
        1000 * imports,
        "importing its libraries",
        1.5,
    )


def audit():
    from benchmarks.audit_speed import measure

    ours, queries = measure()
    yield Row("audit", ours, "s", queries, "its queries on the server", 1.5)


def time_to_page():
    from benchmarks.time_to_page import measure

    real = bool(shutil.which("picodata"))
    what = f"{'Real' if real else 'Stand-in'} replicaset killed, to webhook, worst of 3"
    yield Row(what, max(measure(real=real) for _ in range(3)), "s", 12, "limit")


def many_instances():
    """How often 5,000 instances are polled, over a minute and a half."""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 25_000:
        print("A stand-in for 5,000 instances needs 25,000 open files, so they are not measured", file=sys.stderr)
        return
    with (
        Cluster(5000, 10, "--buckets=30000") as cluster,
        scratch() as directory,
        serving(directory, cluster.address, password=cluster.password) as exporter,
    ):
        eventually(lambda: set(exporter.values("up").values()) == {1}, timeout=300, interval=2)
        polls, end = set(), time.monotonic() + 90
        while time.monotonic() < end:
            polls |= {*exporter.values("poll_timestamp_seconds").values()}
            time.sleep(1)
        gaps = [later - earlier for earlier, later in itertools.pairwise(sorted(polls))] or [90]
        yield Row("5,000 instances, median time between polls", statistics.median(gaps), "s", 5, "interval", 1.1)
        yield Row("5,000 instances, peak memory", memory_mib(exporter.process.pid, "VmHWM"), "MiB", 400, "limit")


def small_clusters():
    ours, theirs = fleet.beside_postgres_exporter(200)
    yield Row("CPU of a poll, one of 200 PostgreSQL clusters", ours, "ms", theirs, "a postgres_exporter scrape", 1 / 3)
    age, cores, memory = fleet.freshness(1500)
    yield Row("Oldest poll among 1,500 clusters", age, "s", 2 * fleet.INTERVAL, "two intervals")
    yield Row(f"CPU for 1,500 clusters, in {memory:.0f} MiB", cores, "cores", 1, "limit")


def citus():
    from benchmarks.citus_cost import check_at_two_sizes, cost_on_a_worker

    try:
        (small_cpu, small_memory), (cpu, memory) = check_at_two_sizes()
    except pytest.skip.Exception:
        print("Citus is not installed, so its targets are not measured", file=sys.stderr)
        return
    yield Row("check on real Citus with 12,800 shards, CPU", cpu, "s", small_cpu, "64 shards", 1.5)
    yield Row("check on real Citus with 12,800 shards, memory", memory, "MiB", small_memory, "64 shards", 1.25)
    yield Row("A worker's backend at 134,400 shards", cost_on_a_worker()[1], "MiB", 64e6 / 2**20, "limit")


def repair():
    from benchmarks import repair_speed

    return repair_speed.repair()


def real_audits():
    from benchmarks import audit_speed

    return audit_speed.real_audits()


def rules():
    text = (ROOT / "rules/shardwatch.rules.yml").read_text()
    lengths = [len(rule["expr"]) for group in yaml.safe_load(text)["groups"] for rule in group["rules"]]
    yield Row("The rule file", len(text.encode()) / 1000, "kB", 50, "limit")
    yield Row("Its median expression", statistics.median(lengths), "characters", 200, "limit")


def growth():
    outcome = chaos.run(polls=10_000, seed=1)
    assert not outcome.faults, outcome.faults
    yield Row(
        "Memory after 10,000 polls of chaos", outcome.late.memory, "MiB", outcome.early.memory, "after 2,500", 1.02
    )


TARGETS = {
    each.__name__: each
    for each in (
        time_to_page,
        beside_peers,
        growth,
        large_clusters,
        database_cost,
        check_command,
        audit,
        many_instances,
        small_clusters,
        citus,
        repair,
        real_audits,
        rules,
    )
}
