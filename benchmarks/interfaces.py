"""Every command and page, on small and large clusters of each system."""

import contextlib
import gzip
import time

import msgspec
import pytest
import yaml

from benchmarks.made_up_citus import made_up_citus
from benchmarks.made_up_vshard import made_up_vshard
from benchmarks.rig import PASSWORD, Cluster, Scraper, cost_of, cpu_seconds, figure, memory_mib, scratch
from postgres import servers as postgres
from product import serving
from programs import eventually
from vshard import servers as vshard

PAGES = ["/metrics", "/", "/api/v1/status", "/sd"]
PICODATA = {
    "4 instances, 1 table": (4, 1),
    "4 instances, 5,000 tables": (4, 5000, "--rows=500"),
    "40 instances, 30,000 scattered buckets": (40, 10, "--buckets=30000", "--scattered"),
    "130 instances, 50 tables": (130, 50),
    "1,000 instances, 50 tables": (1000, 50, "--buckets=30000"),
}
RECORDED = {
    "vshard, 4 instances, 2 spaces": lambda: made_up_vshard(),
    "vshard, 4 instances, 5,000 spaces": lambda: made_up_vshard(spaces=5000),
    "vshard, 200 instances, 30,000 scattered buckets": lambda: made_up_vshard(100, 2, 20, 30_000),
    "Citus, 2 workers, 64 shards": lambda: made_up_citus(),
    "Citus, 10 workers, 10,000 shards": lambda: made_up_citus(10_000, 10, 100),
}


def command(*arguments, password=PASSWORD):
    seconds, peak = cost_of(*arguments, password=password)
    return f"{seconds:.2f} s, {peak:.0f} MiB"


def served(*arguments, seconds=0, password=PASSWORD):
    """Start to first full page, series, memory, CPU a minute, and the first request for each page."""
    with scratch() as directory:
        began = time.perf_counter()
        with serving(directory, *arguments, password=password) as exporter:
            eventually(lambda: set(exporter.values("up").values()) == {1})
            start, pid, scraper = time.perf_counter() - began, exporter.process.pid, Scraper(exporter.url)
            before = cpu_seconds(pid)
            for _ in range(seconds // 5):
                time.sleep(5)
                scraper.get(gzip=True)
            minute = f"{(cpu_seconds(pid) - before) * 60 / seconds:.2f} s" if seconds else ""
            pages = [f"{figure(1000 * scraper.seconds(path))} ms" for path in PAGES]
            return [f"{start:.2f} s", f"{scraper.series():,}", f"{memory_mib(pid, 'VmHWM'):.0f} MiB", minute, *pages]


@contextlib.contextmanager
def real_postgres(directory):
    with postgres.servers("one", "two") as shards:
        for shard in shards:
            shard.create().grant()
            shard.sql("CREATE TABLE accounts AS SELECT generate_series(1, 20000) id", "ANALYZE")
        yield f"postgres://{postgres.USER}@{','.join(shard.address for shard in shards)}", postgres.PASSWORD


@contextlib.contextmanager
def real_vshard(directory):
    vshard.need_vshard()
    with vshard.Cluster(directory, bucket_count=30_000) as cluster:
        cluster.launch()
        cluster.bootstrap(rows_per_bucket=2)
        yield f"tarantool://{vshard.USER}@127.0.0.1:{cluster.port('router')}", vshard.PASSWORD


REAL = {"PostgreSQL, 2 shards (real)": real_postgres, "vshard, 5 instances, 30,000 buckets (real)": real_vshard}


def table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def interfaces():
    commands, serves = [], []
    with scratch() as directory:
        file = directory / "recording.json.gz"
        for name, shape in PICODATA.items():
            with Cluster(*shape) as cluster:
                runs = [
                    ["check"],
                    ["wait"],
                    ["can-stop", "--plan"],
                    ["record", "--output", file],
                    ["audit", "--table", "products"],
                ]
                commands.append([f"Picodata, {name}", *(command(*words, cluster.address) for words in runs)])
                serves.append([f"Picodata, {name}", *served(cluster.address, seconds=60)])
        with Cluster(4, 10) as cluster:
            clusters = [{"name": f"c{number}", "addresses": cluster.address} for number in range(100)]
            (config := directory / "fleet.yml").write_text(yaml.safe_dump({"clusters": clusters}))
            commands.append(["100 clusters of 4 instances", command("check", "--config.file", config), "", "", "", ""])
            serves.append(["100 clusters of 4 instances", *served("--config.file", config, seconds=60)])
            rules = [command("rules"), command("rules", "--config.file", config), command("--version")]
        for name, start in REAL.items():
            with contextlib.suppress(pytest.skip.Exception), start(directory) as (address, password):
                runs = [["wait"], ["check"], ["record", "--output", file]]
                wait, check, record = (command(*words, address, password=password) for words in runs)
                commands.append([name, check, wait, "", record, ""])
                serves.append([name, *served(address, seconds=60, password=password)])
        for name, make in RECORDED.items():
            file.write_bytes(gzip.compress(msgspec.json.encode(make()), 1))
            commands.append([f"{name} (replayed)", command("check", "--recording", file), "", "", "", ""])
            serves.append([f"{name} (replayed)", *served("--recording", file)])
    table(["CPU time and peak memory", "check", "wait", "can-stop --plan", "record", "audit of one table"], commands)
    table(["serve", "First data", "Series", "Peak memory", "CPU a minute", *PAGES], serves)
    table(["rules", "rules for 100 clusters", "--version"], [rules])
