"""A made-up Citus cluster of any size, as a recording. Run it to see how a poll's cost grows with the shards."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any

from shardwatch.polling.observer import play
from shardwatch.systems.detection import VERSION
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.citus import requests
from shardwatch.transports import Row, Sql
from shardwatch.transports.recording import Frame, Recording, Server, Viewpoint

MOST_SHARDS = 200_000
ROWS_IN_A_SHARD = 5_000
_FIRST_SHARD = 102_008


def rows_of(rows: Iterable[dict[str, Any]]) -> list[Row]:
    """Rows of Python values as a server sends them."""

    def cell(value: Any) -> str | None:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return None if value is None else "ft"[value] if isinstance(value, bool) else str(value)

    return [{column: cell(value) for column, value in row.items()} for row in rows]


def made_up_citus(shards: int = 64, workers: int = 2, tables: int = 2, frames: int = 2) -> Recording:
    """A healthy cluster: a coordinator and `workers`, each with a synchronous standby, polled every 5 seconds.

    `shards` is the total over `tables` colocated tables, rounded down so that each has as many.
    """
    if not 1 <= tables <= shards <= MOST_SHARDS or workers < 1:
        raise ValueError(f"needs a worker, and 1 <= tables <= shards <= {MOST_SHARDS:,}")
    each = shards // tables
    placements = []
    held: list[list[dict[str, Any]]] = [[] for _ in range(workers + 1)]
    for table in range(tables):
        for group in range(1, min(workers, each) + 1):
            places = list(range(group - 1, each, workers))
            ids = [_FIRST_SHARD + table * each + place for place in places]
            about = {"schema": "public", "name": f"table{table}", "colocationid": 1, "partmethod": "h"}
            placements.append(about | {"repmodel": "s", "groupid": group, "shardid": ids, "shardminvalue": places})
            held[group].append(shards_row(f"table{table}", ids, [ROWS_IN_A_SHARD * 128] * len(ids)))
    roles = [(group, standby) for group in range(workers + 1) for standby in (False, True)]
    catalogue = {
        requests.NODES.key: rows_of(_node(*role) for role in roles),
        requests.PLACEMENTS.key: rows_of(placements),
        requests.JOBS.key: [],
        requests.CLEANUP.key: [],
    }
    by_group = [catalogue | {requests.SHARDS.key: rows_of(rows)} for rows in held]

    def frame(at: float) -> Frame:
        return Frame(at, [_server(group, standby, at, by_group[group]) for group, standby in roles], "healthy")

    coordinator = f"{_host(0, standby=False)}:5432"
    return Recording(
        system="citus",
        story=f"Made up: {each * tables:,} shards on {workers} workers.",
        viewpoint=Viewpoint(coordinator, [coordinator]),
        frames=[frame(5.0 * index) for index in range(frames)],
    )


def shards_row(table: str, ids: list[int], sizes: list[int]) -> dict[str, Any]:
    """What a worker says of its shards of one table."""
    rows = [size // 128 for size in sizes]
    names = {"schema": "public", "name": f"{table}_{ids[0]}", "relkind": "r"}
    return names | {"shardid": ids, "analyzed_rows": rows, "live_rows": rows, "bytes": sizes}


def _host(group: int, standby: bool) -> str:
    return f"node{group}{'b' if standby else 'a'}.example"


def _node(group: int, standby: bool) -> dict[str, Any]:
    where = {"groupid": group, "nodename": _host(group, standby), "nodeport": 5432}
    flags = {"isactive": True, "shouldhaveshards": group > 0, "metadatasynced": not standby}
    return where | {"noderole": "secondary" if standby else "primary"} | flags


def _server(group: int, standby: bool, at: float, shared: dict[str, list[Row]]) -> Server:
    name, peer = _host(group, standby), _host(group, not standby)
    instance = {"version": 150018, "citus": "13.2-1", "name": name, "system_id": 7_000_000 + group, "standby": standby}
    instance |= {"timeline": None if standby else 1, "lsn": 2**24, "uptime": 3600 + at, "is_monitor": True}
    instance |= {"sync_names": "" if standby else f'"{peer}"', "sync_commit": "on", "archive_mode": "on"}
    sender = {"application_name": peer, "state": "streaming", "sync_state": "sync", "slot_name": "standby"}
    sender |= {"slot_type": "physical"}
    slot = {"slot_name": "standby", "slot_type": "physical", "active": True, "wal_status": "reserved"}
    receiver = {"status": "streaming", "sender_host": peer, "sender_port": 5432, "slot_name": "standby"}
    replies: list[tuple[Sql, list[dict[str, Any]]]] = [
        (VERSION, [{"version": "PostgreSQL 15.18"}]),
        (queries.INSTANCE, [instance]),
        (queries.SENDERS, [] if standby else [{**sender, "flush_bytes": 0, "replay_bytes": 0, "replay_lag": None}]),
        (queries.RECEIVER, [receiver] if standby else []),
        (queries.SLOTS, [] if standby else [slot | {"retained_bytes": 0}]),
        (queries.ARCHIVER, [{"since_success": 30, "ready": 0, "oldest_ready": None}]),
        (queries.PREPARED, []),
        (queries.LOAD, [{"xact_commit": int(100 * at), "xact_rollback": 0, "waiting_for_standby": 0}]),
        (requests.LOCAL, [{"groupid": group, "shards_hidden": False, "digest": "the same everywhere"}]),
    ]
    return Server("pgproto", f"{name}:5432", name, shared | {request.key: rows_of(rows) for request, rows in replies})


def seconds_a_poll(recording: Recording) -> float:
    """CPU time to read everything and judge it: the best of five runs of two polls."""
    runs = []
    for _ in range(5):
        started = time.process_time()
        asyncio.run(play(recording, recording.viewpoint.settings(), 1))
        runs.append((time.process_time() - started) / 2)
    return min(runs)


if __name__ == "__main__":
    for size in ((64, 2, 2), (1_280, 2, 40), (12_800, 2, 400), (12_800, 10, 100), (134_400, 10, 1_050)):
        milliseconds = 1000 * seconds_a_poll(made_up_citus(*size))
        print("{:>7,} shards, {:>3} workers, {:>5,} tables:".format(*size), f"{milliseconds:7.1f} ms of CPU a poll")
