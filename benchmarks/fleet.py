"""Many small PostgreSQL clusters in one process. Each is one real server, which it shares with up to 99 others."""

import contextlib
import json
import math
import re
import time
from collections import Counter

from benchmarks.rig import Scraper, cpu_seconds, memory_mib, scratch
from postgres.servers import PASSWORD, USER, servers
from product import environment, serving, values
from programs import eventually, free_port, program, running

INTERVAL = 5
SECONDS = 60  # the longest period of any read
CLUSTERS_A_SERVER = 100
TABLES = 20
POLLED = re.compile(rb"\nshardwatch_poll_timestamp_seconds\{.*\} (.*)")


@contextlib.contextmanager
def watched_fleet(clusters):
    """Yields the exporter, once every cluster has settled, and the servers."""
    with servers(*(f"server{n}" for n in range(math.ceil(clusters / CLUSTERS_A_SERVER)))) as made, scratch() as folder:
        for server in made:
            server.create(f"max_connections = {3 * CLUSTERS_A_SERVER}\n").grant()
            tables = (f"CREATE TABLE t{n} AS SELECT 1 AS id" for n in range(TABLES))
            server.sql(*tables, "ANALYZE", f"ALTER ROLE {USER} CONNECTION LIMIT -1")
        addresses = (f"postgres://{USER}@{made[n % len(made)].address}" for n in range(clusters))
        config = {"clusters": [{"name": f"c{n}", "addresses": address} for n, address in enumerate(addresses)]}
        (folder / "fleet.yml").write_text(json.dumps(config))
        arguments = ["--config.file", folder / "fleet.yml", "--state.dir", folder / "state"]
        with serving(folder, *arguments, password=PASSWORD) as exporter:
            eventually(lambda: exporter.get("/-/ready"), timeout=600, interval=1)
            time.sleep(3 * INTERVAL)
            yield exporter, made


def scraped_for_a_minute(exporter, clusters, look=None):
    """The milliseconds of CPU for one poll, with its share of a scrape every interval."""
    scraper, pid = Scraper(exporter.url), exporter.process.pid
    before, began = cpu_seconds(pid), time.monotonic()
    for tick in range(1, SECONDS // INTERVAL + 1):
        page = scraper.get()
        if look:
            look(page)
        time.sleep(max(began + tick * INTERVAL - time.monotonic(), 0))
    return 1000 * (cpu_seconds(pid) - before) / (clusters * (time.monotonic() - began) / INTERVAL)


def postgres_exporter_scrape(server, scrapes=100):
    """Milliseconds of its CPU."""
    address = f"127.0.0.1:{free_port()}"
    # The peer cannot parse our role's password. Like it, this role has only pg_monitor.
    server.sql("CREATE ROLE peer LOGIN IN ROLE pg_monitor")
    variables = environment(DATA_SOURCE_NAME=f"postgresql://peer@{server.address}/postgres?sslmode=disable")
    command = [program("prometheus-postgres-exporter"), f"--web.listen-address={address}"]
    with scratch() as folder, running(command, folder / "log", env=variables) as peer:
        eventually(lambda: b"pg_up 1" in Scraper(f"http://{address}").get())
        scraper, before = Scraper(f"http://{address}"), cpu_seconds(peer.pid)
        for _ in range(scrapes):
            scraper.get()
        return 1000 * (cpu_seconds(peer.pid) - before) / scrapes


def beside_postgres_exporter(clusters):
    """Milliseconds of CPU for one of our polls, and for one of its scrapes."""
    with watched_fleet(clusters) as (exporter, made):
        return scraped_for_a_minute(exporter, clusters), postgres_exporter_scrape(made[0])


def freshness(clusters):
    """The greatest age of a poll at any scrape, the share of a core that is used, and the resident MiB."""
    ages = []

    def note_oldest_poll(page):
        now = time.time()
        polled = list(map(float, POLLED.findall(page)))
        assert len(polled) == clusters
        ages.append(now - min(polled))

    with watched_fleet(clusters) as (exporter, _):
        cost = scraped_for_a_minute(exporter, clusters, note_oldest_poll)
        memory = memory_mib(exporter.process.pid)
        assert values(exporter.get("/metrics"), "overloaded") == {None: 0}
        verdicts = Counter(each["verdict"] for each in json.loads(exporter.get("/api/v1/status"))["clusters"])
        assert verdicts == {"ok": clusters}, verdicts
        assert "event=opened" not in exporter.log.read_text()
    return max(ages), cost * clusters / (1000 * INTERVAL), memory
