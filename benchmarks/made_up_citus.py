"""A made-up Citus cluster of any size, as a recording. Run it to see how a poll's cost grows with the shards."""

import asyncio
import time
from typing import Any

from shardwatch.polling.observer import play
from shardwatch.recording import Frame, Recording, Server
from shardwatch.systems.postgres import queries
from shardwatch.transports.replay import replay_settings

MOST_SHARDS = 10_000
ROWS_IN_A_SHARD = 5_000
_FIRST_SHARD, _TEXT = 102_008, 25


def answer(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Rows of Python values as a recorded reply."""

    def cell(value: Any) -> str | None:
        return None if value is None else "ft"[value] if isinstance(value, bool) else str(value)

    columns = [[name, _TEXT] for name in (rows[0] if rows else ())]
    return {"columns": columns, "rows": [list(map(cell, row.values())) for row in rows]}


def made_up_citus(shards: int = 64, workers: int = 2, tables: int = 2, frames: int = 2) -> Recording:
    """A healthy cluster: a coordinator and `workers`, each with a synchronous standby, polled every 5 seconds.

    `shards` is the total over `tables` colocated tables, rounded down so that each has as many.
    """
    if not 1 <= tables <= shards <= MOST_SHARDS or workers < 1:
        raise ValueError(f"needs a worker, and 1 <= tables <= shards <= {MOST_SHARDS:,}")
    each = shards // tables
    placements: list[dict[str, Any]] = [
        {"schema": "public", "name": f"table{table}", "colocationid": 1, "partmethod": "h", "repmodel": "s"}
        | {"parent": None, "shardid": _FIRST_SHARD + table * each + place, "shardminvalue": place}
        | {"groupid": 1 + place % workers}
        for table in range(tables)
        for place in range(each)
    ]
    held: list[list[dict[str, Any]]] = [[] for _ in range(workers + 1)]
    for row in placements:
        name = {"shardid": row["shardid"], "name": f"{row['name']}_{row['shardid']}", "relkind": "r"}
        size = {"analyzed_rows": ROWS_IN_A_SHARD, "live_rows": ROWS_IN_A_SHARD, "bytes": ROWS_IN_A_SHARD * 128}
        held[row["groupid"]].append(name | size)
    roles = [(group, standby) for group in range(workers + 1) for standby in (False, True)]
    catalogue = {
        queries.CITUS_NODES: answer([_node(*role) for role in roles]),
        queries.CITUS_PLACEMENTS: answer(placements),
        queries.CITUS_JOBS: answer([]),
        queries.CITUS_CLEANUP: answer([]),
    }
    inventories = [{queries.CITUS_SHARDS: answer(rows)} for rows in held]

    def frame(at: float) -> Frame:
        return Frame(at, [_server(g, standby, at, catalogue | inventories[g]) for g, standby in roles], "healthy")

    story = f"Made up: {len(placements):,} shards on {workers} workers."
    return Recording(system="citus", story=story, frames=[frame(5.0 * index) for index in range(frames)])


def _host(group: int, standby: bool) -> str:
    return f"node{group}{'b' if standby else 'a'}.example"


def _node(group: int, standby: bool) -> dict[str, Any]:
    where = {"groupid": group, "nodename": _host(group, standby), "nodeport": 5432}
    flags = {"isactive": True, "shouldhaveshards": group > 0, "hasmetadata": not standby, "metadatasynced": not standby}
    return where | {"noderole": "secondary" if standby else "primary"} | flags


def _server(group: int, standby: bool, at: float, shared: dict[str, Any]) -> Server:
    name, peer = _host(group, standby), _host(group, not standby)
    instance = {"version": 150018, "citus": "13.2-1", "name": name, "system_id": 7_000_000 + group, "standby": standby}
    instance |= {"timeline": None if standby else 1, "lsn": 2**24, "uptime": 3600 + at, "is_monitor": True}
    instance |= {"sync_names": "" if standby else f'"{peer}"', "sync_commit": "on", "archive_mode": "on"}
    sender = {"application_name": peer, "state": "streaming", "sync_state": "sync", "slot_name": "standby"}
    sender |= {"slot_type": "physical"}
    slot = {"slot_name": "standby", "slot_type": "physical", "active": True, "wal_status": "reserved"}
    receiver = {"status": "streaming", "sender_host": peer, "sender_port": 5432, "slot_name": "standby"}
    replies: dict[str, list[dict[str, Any]]] = {
        queries.INSTANCE: [instance],
        queries.SENDERS: [] if standby else [{**sender, "flush_bytes": 0, "replay_bytes": 0, "replay_lag": None}],
        queries.RECEIVER: [receiver] if standby else [],
        queries.SLOTS: [] if standby else [slot | {"retained_bytes": 0}],
        queries.ARCHIVER: [{"since_success": 30, "ready": 0, "oldest_ready": None}],
        queries.PREPARED: [],
        queries.LOAD: [{"xact_commit": int(100 * at), "xact_rollback": 0, "waiting_for_standby": 0}],
        queries.CITUS_LOCAL: [{"groupid": group, "shards_hidden": False, "digest": "the same everywhere"}],
    }
    return Server({"pgproto": f"{name}:5432"}, name, shared | {query: answer(rows) for query, rows in replies.items()})


def seconds_a_poll(recording: Recording) -> float:
    """CPU time to read everything and judge it: the best of five runs of two polls."""
    runs = []
    for _ in range(5):
        started = time.process_time()
        asyncio.run(play(recording, replay_settings(recording), 1))
        runs.append((time.process_time() - started) / 2)
    return min(runs)


if __name__ == "__main__":
    for size in ((100, 2, 2), (1_000, 2, 2), (10_000, 2, 2), (1_000, 10, 10), (10_000, 10, 100), (10_000, 100, 100)):
        milliseconds = 1000 * seconds_a_poll(made_up_citus(*size))
        print("{:>6,} shards, {:>3} workers, {:>3} tables:".format(*size), f"{milliseconds:6.1f} ms of CPU a poll")
