"""Other exporters, each serving 10,000 series. Those that are not installed are left out."""

import contextlib
import sqlite3

import yaml

from benchmarks.rig import Scraper
from postgres.servers import servers
from programs import eventually, find, free_port, running

SERIES = [
    (f"table_{t}", f"default_{i // 2}", f"default_{i // 2}_{i % 2}", t * 7919 + i)
    for t in range(100)
    for i in range(100)
]
LABELS = ["tbl", "replicaset", "instance_name"]
CREATE = "CREATE TABLE series (tbl TEXT, replicaset TEXT, instance_name TEXT, total INT)"
QUERY = "SELECT tbl, replicaset, instance_name, total FROM series"


def _node_exporter(directory, port, dsn):
    lines = (
        f'total{{tbl="{table}",replicaset="{replicaset}",instance_name="{name}"}} {n}\n'
        for table, replicaset, name, n in SERIES
    )
    (directory / "series.prom").write_text("# TYPE total gauge\n" + "".join(lines))
    only_textfile = [
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={directory}",
    ]
    return [*only_textfile, f"--web.listen-address=127.0.0.1:{port}"]


def _with_config(path, config, port):
    path.write_text(yaml.safe_dump(config))
    return [f"-config.file={path}", f"-web.listen-address=127.0.0.1:{port}"]


def _justwatch(directory, port, dsn):
    query = {"name": "rows", "help": "Rows.", "labels": LABELS, "values": ["total"], "query": QUERY}
    job = {"name": "bench", "interval": "15s", "connections": [dsn], "queries": [query]}
    return _with_config(directory / "justwatch.yml", {"jobs": [job]}, port)


def _sql_exporter(directory, port, dsn):
    metric = {"metric_name": "total", "type": "gauge", "help": "Rows.", "key_labels": LABELS, "values": ["total"]}
    config = {
        "target": {"name": "bench", "data_source_name": dsn, "collectors": ["bench"]},
        "collectors": [{"collector_name": "bench", "metrics": [metric | {"query": QUERY}]}],
    }
    return _with_config(directory / "sql-exporter.yml", config, port)


def _query_exporter(directory, port, dsn):
    with contextlib.closing(sqlite3.connect(directory / "series.db")) as database, database:
        database.execute(CREATE)
        database.executemany("INSERT INTO series VALUES (?, ?, ?, ?)", SERIES)
    config = {
        "databases": {"bench": {"dsn": f"sqlite:///{directory}/series.db"}},
        "metrics": {"total": {"type": "gauge", "labels": LABELS}},
        "queries": {"bench": {"databases": ["bench"], "metrics": ["total"], "sql": QUERY}},
    }
    (directory / "query-exporter.yml").write_text(yaml.safe_dump(config))
    return ["-H", "127.0.0.1", "-p", port, "--config", directory / "query-exporter.yml"]


PEERS = {
    "prometheus-node-exporter": _node_exporter,
    "prometheus-sql-exporter": _justwatch,
    "sql_exporter": _sql_exporter,
    "query-exporter": _query_exporter,
}


@contextlib.contextmanager
def peers(directory):
    """Yields (process id, scraper) by name. The SQL exporters read a real PostgreSQL, whose CPU is not counted."""
    with contextlib.ExitStack() as stack:
        [database] = stack.enter_context(servers("peers"))
        rows = ", ".join(map(repr, SERIES))
        database.create().sql(CREATE, f"INSERT INTO series VALUES {rows}")
        dsn, started = f"postgres://postgres@{database.address}/postgres?sslmode=disable", {}
        for name, arguments in PEERS.items():
            if path := find(name):
                port = free_port()
                process = stack.enter_context(
                    running([path, *arguments(directory, port, dsn)], directory / f"{name}.log")
                )
                url = f"http://127.0.0.1:{port}"
                eventually(lambda url=url: Scraper(url).series() >= len(SERIES))
                started[name] = process.pid, Scraper(url)
        yield started
