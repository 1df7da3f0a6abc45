"""A made-up vshard cluster of any size, as a recording. Run it to see how the cost of a poll grows."""

import asyncio
import random
import time
import uuid

from shardwatch.recording import Frame, Recording, Server
from shardwatch.systems.vshard import Vshard
from shardwatch.transports.replay import Replay, replay_settings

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
    config = {
        "replicasets": {
            name: {
                "weight": 1,
                "lock": False,
                "members": {key: {"host": "127.0.0.1", "port": str(port)} for key, port in ports.items()},
            }
            for name, ports in members.items()
        },
        "spaces": {},
        "bucket_count": buckets,
        "shard_index": "bucket_id",
        "disbalance_threshold": 1,
    }
    routing = [
        _call("vshard.router.info", _router_info(members, owned), {"with_services": True}),
        _call("vshard.router.bucket_count", buckets),
        _call("exporter_facts", config),
    ]
    servers = [_server(f"router-{n}", f"router-{n}", {f"router-{n}": 9000 + n}, routing) for n in range(1, routers + 1)]
    tables = [f"space_{number}" for number in range(1, spaces + 1)]
    schema, neighbours = _schema(tables), {name: {"master": "auto", "name": name} for name in names}
    for name, ports in members.items():
        count = len(owned[name])
        size = {"len": count * ROWS_PER_BUCKET, "bsize": count * ROWS_PER_BUCKET * 60, "index_bsize": {"pk": 49152}}
        sizes = dict.fromkeys(tables, size)
        for place, (key, port) in enumerate(ports.items()):
            counts = {"total": count, "active": count}
            info = {"replicasets": neighbours, "bucket": counts, "uri": f"storage@127.0.0.1:{port}"}
            brief = {**config, "replicasets": {}, "spaces": {} if place else sizes}
            requests = [
                {"select": "_bucket", "reply_runs": [[bucket, bucket, ["active"]] for bucket in owned[name]]},
                _call("vshard.storage.info", info, {"with_services": True}),
                _call("exporter_facts", {**config, "spaces": sizes}),
                _call("exporter_facts", brief, {"replicasets": False, "spaces": not place}),
                *schema,
            ]
            servers.append(_server(key, name, ports, requests))
    return Recording(system="vshard", story="A made-up healthy cluster.", frames=[Frame(0.0, servers)])


def _call(function, reply, *args):
    return {"call": function, "args": list(args), "reply": [reply]}


def _uuid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _server(name, replicaset, ports, requests):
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
        "uptime": 3600,
        "schema_version": 100,
        "vclock": {"1": 1000},
        "replication": replication,
    }
    slab = {"quota_size": 2**30, "quota_used": 2**27, "arena_used": 2**26}
    answers = [_call("box.info", info), _call("box.slab.info", slab), *requests]
    return Server({"iproto": f"127.0.0.1:{ports[name]}"}, name, iproto={"requests": answers})


def _router_info(members, owned):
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
    return {"replicasets": replicasets}


def _schema(tables):
    fields = [{"name": "id", "type": "unsigned"}, {"name": "bucket_id", "type": "unsigned"}]
    spaces, indexes = [[512, 1, "_bucket", "memtx", 0, {}, []]], []
    for number, table in enumerate(tables, 513):
        spaces.append([number, 1, table, "memtx", 0, {}, fields])
        indexes += [[number, n, index, "tree", {}, [[n, "unsigned"]]] for n, index in enumerate(("pk", "bucket_id"))]
    return [{"select": "_vspace", "reply": spaces}, {"select": "_vindex", "reply": indexes}]


async def _cpu_seconds(recording):
    """Of a first poll, which reads everything, and of a later one with nothing due."""
    source, costs = Vshard(replay_settings(recording), Replay(recording)), []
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
