"""A made-up vshard cluster of any size, as a recording. Run it to see how the cost of a poll grows."""

import asyncio
import random
import time
import uuid

from shardwatch.memory import Notes
from shardwatch.systems.vshard import Vshard
from shardwatch.transports.recording import Frame, Recording, Server, Viewpoint
from shardwatch.transports.replay import Replay

ROWS_PER_BUCKET = 100
SIZES = [(100, 20, 3000), (1000, 20, 30_000), (100, 500, 30_000), (100, 5000, 30_000), (1000, 5000, 30_000)]


def made_up_vshard(replicasets=2, factor=2, spaces=2, buckets=3000, routers=1) -> Recording:
    """One frame of a healthy Tarantool 3 cluster, with its buckets scattered as after many rebalances.

    Replies that are the same on many instances share one object, so copy the recording before editing it.
    """
    names = [f"storage-{number}" for number in range(1, replicasets + 1)]
    members = {
        name: {f"{name}-{letter + 1}": 10_000 + place * factor + letter for letter in range(factor)}
        for place, name in enumerate(names)
    }
    ids = list(range(1, buckets + 1))
    random.Random(0).shuffle(ids)
    owned = {name: sorted(ids[place::replicasets]) for place, name in enumerate(names)}
    config, tables = _config(members, buckets), [f"space_{number}" for number in range(1, spaces + 1)]

    routing = {"routers": {"_static_router": _router_info(members, owned, buckets)}}
    servers = [
        _server(f"router-{n}", f"router-{n}", {f"router-{n}": 9000 + n}, routing, {"config _static_router": [config]})
        for n in range(1, routers + 1)
    ]
    shared = {"config": [config], "schema digest": [{"digest": "schema-1"}], "schema": [_definitions(tables)]}
    for name, ports in members.items():
        count = len(owned[name])
        replies = {
            **shared,
            "_bucket": [[bucket, "active"] for bucket in owned[name]],
            "sizes": [_sizes(tables, count)],
        }
        for place, key in enumerate(ports):
            storage = _storage_info(count, is_master=not place, rebalances=not place and name == names[0])
            servers.append(_server(key, name, ports, {"storage": storage}, replies))
    seeds = [server.address for server in servers[: routers or 1]]
    viewpoint = Viewpoint(name=seeds[0], seeds=seeds, scheme="tarantool")
    return Recording(
        system="vshard", story="A made-up healthy cluster.", viewpoint=viewpoint, frames=[Frame(0.0, servers)]
    )


def _uuid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _server(name, replicaset, ports, role, replies):
    replication = {}
    for number, (peer, port) in enumerate(ports.items(), 1):
        link = {"status": "follow", "idle": 0.1, "lag": 0.0001}
        links = {"upstream": {**link, "peer": f"replicator@127.0.0.1:{port}"}, "downstream": link}
        replication[str(number)] = {"uuid": _uuid(peer), "name": peer, **(links if peer != name else {})}
    info = {
        "version": "3.3.0-0-g0000000",
        "uuid": _uuid(name),
        "name": name,
        "replicaset": {"uuid": _uuid(f"replicaset {replicaset}"), "name": replicaset},
        "ro": name != next(iter(ports)),
        "pid": ports[name],
        "lsn": 1000,
        "uptime": 3600,
        "vclock": {"1": 1000},
        "replication": replication,
        "synchro": {"quorum": len(ports) // 2 + 1, "queue": {"owner": 0}},
        "config": {"status": "ready", "alerts": []},
    }
    counters = ("SELECT", "INSERT", "REPLACE", "UPDATE", "UPSERT", "DELETE", "ERROR")
    state = {
        "info": info,
        "slab": {"quota_size": 2**30, "quota_used": 2**27, "arena_used": 2**26},
        "stat": {counter: {"total": 0} for counter in counters},
        "calls": {"total": 0, "quiet_seconds": 0},
        "versions": {"vshard": "0.1.42"},
        "settings": {"wal_mode": "write"},
        "schema_version": 100,
        **role,
    }
    return Server("iproto", f"127.0.0.1:{ports[name]}", name, {"state": [state], **replies})


def _config(members, buckets):
    replicasets = {
        name: {"weight": 1, "members": {key: {"host": "127.0.0.1", "port": str(port)} for key, port in ports.items()}}
        for name, ports in members.items()
    }
    return {
        "digest": "config-1",
        "replicasets": replicasets,
        "bucket_count": buckets,
        "shard_index": "bucket_id",
        "disbalance_threshold": 1,
    }


def _storage_info(count, *, is_master, rebalances):
    return {
        "replicasets": [],
        "bucket": {"total": count, "active": count},
        "replication": {"status": "master" if is_master else "follow"},
        "services": {"rebalancer": {"activity": "idling"}} if rebalances else [],
        "config": "config-1",
        "rebalancer_enabled": True,
        "bucket_generation": 1,
        "bucket_space": 512,
    }


def _router_info(members, owned, buckets):
    replicasets = {}
    for name, ports in members.items():
        key, port = next(iter(ports.items()))
        master = {"name": key, "uri": f"storage@127.0.0.1:{port}", "status": "available"}
        replicasets[name] = {
            "master": master,
            "replica": master,
            "bucket": {"available_rw": len(owned[name])},
            "services": {"failover": {"replicas": {member: {"error": ""} for member in ports}}},
        }
    return {"replicasets": replicasets, "config": "config-1", "bucket_count": buckets, "discovery_mode": "on"}


def _definitions(tables):
    fields = [{"name": "id", "type": "unsigned"}, {"name": "bucket_id", "type": "unsigned"}]
    spaces, indexes = [[512, 1, "_bucket", "memtx", 0, {}, []]], []
    for number, table in enumerate(tables, 513):
        spaces.append([number, 1, table, "memtx", 0, {}, fields])
        indexes += [[number, n, index, "tree", {}, [[n, "unsigned"]]] for n, index in enumerate(("pk", "bucket_id"))]
    return {"digest": "schema-1", "spaces": spaces, "indexes": indexes, "keys": [], "functions": {}}


def _sizes(tables, buckets):
    rows = buckets * ROWS_PER_BUCKET
    return {
        "names": "\n".join(tables),
        "rows": [rows] * len(tables),
        "data_bytes": [rows * 60] * len(tables),
        "total_bytes": [rows * 60 + 49152] * len(tables),
        "foreign": {},
    }


async def _cpu_seconds(recording):
    """Of a first poll, which reads everything, and of a later one with nothing due."""
    source, costs = Vshard(recording.viewpoint.settings(), Replay(recording), Notes()), []
    for _ in range(2):
        started = time.process_time()
        cluster = await source.poll(everything=False)
        costs.append(time.process_time() - started)
    assert cluster.tiers[0].balanced
    assert cluster.tiers[0].sizes
    return costs


if __name__ == "__main__":
    print("instances  spaces  buckets  first poll, s  later poll, s")
    for instances, spaces, buckets in SIZES:
        first, later = asyncio.run(_cpu_seconds(made_up_vshard(instances // 2, 2, spaces, buckets)))
        print(f"{instances:9}  {spaces:6}  {buckets:7}  {first:13.3f}  {later:13.3f}")
