"""What a made-up instance answers in SQL. The columns and the catalogue's own rows come from a real recording."""

import functools
import gzip
import itertools
import json
import time
from pathlib import Path

from standin.topology import EPOCH, VERSION

RECORDINGS = Path(__file__).parent.parent / "recordings" / "picodata"
INT8, TEXT, JSON = 20, 25, 114

compact = functools.partial(json.dumps, separators=(",", ":"), ensure_ascii=False)


def load_recording(name):
    """A recording from its path, or a Picodata one from its name."""
    path = name if isinstance(name, Path) else RECORDINGS / f"{name}.json.gz"
    return json.loads(gzip.decompress(path.read_bytes()))


@functools.cache
def specimen():
    """Everything that one real, healthy master answered."""
    return load_recording("healthy")["frames"][1]["instances"][0]


def timestamp(seconds):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(EPOCH + seconds))


def cell(value):
    if isinstance(value, bool):
        return "t" if value else "f"
    return compact(value) if isinstance(value, list | dict) else str(value)


def error(message):
    return {"error": {"sqlstate": "XX000", "message": message}}


def scalar(value, oid):
    return {"columns": [["col_1", oid]], "rows": [[cell(value)]]}


def instance_rows(cluster):
    for i in cluster.instances.values():
        names = [i.name, i.uuid, i.raft_id, i.replicaset.name, i.replicaset.uuid]
        states = [[i.state, i.incarnation], [i.target_state, i.incarnation]]
        last_change = [i.incarnation, i.reason, f"{timestamp(i.changed)}.000001+00"]
        yield [*names, *states, i.failure_domain, i.replicaset.tier.name, i.version, *last_change]


def address_rows(cluster):
    for instance in cluster.instances.values():
        for protocol, address in sorted(instance.addresses.items()):
            yield [instance.raft_id, address, protocol]


def replicaset_rows(cluster):
    for r in cluster.replicasets.values():
        masters = [r.master.name, (r.target_master or r.master).name]
        weight = [float(r.weight) or 0, r.weight_origin]
        config_versions = [4, 5 if r.offline and r.present else 4]
        yield [r.name, r.uuid, *masters, r.tier.name, *weight, r.state, *config_versions, {"1": 192}, 0, 0, 0]


def tier_rows(cluster):
    for position, t in enumerate(cluster.tiers.values()):
        versions = [t.config_version if t.bootstrapped or not t.bucket_count else 0, t.config_version]
        yield [t.name, t.factor, t.can_vote, *versions, t.bootstrapped, t.bucket_count, position == 0, 0, 0]


def catalogue_rows(table):
    return [row for row in specimen()["sql"][f"SELECT * FROM {table}"]["rows"] if int(row[0]) < 1025]


def table_rows(cluster):
    yield from catalogue_rows("_pico_table")
    formats = {row[1]: row[3] for row in specimen()["sql"]["SELECT * FROM _pico_table"]["rows"]}
    for t in cluster.tables.values():
        distribution = {"Global": None} if t.is_global else {"ShardedImplicitly": [[t.sharded_by], "murmur3", t.tier]}
        columns = formats["countries" if t.is_global else "products"]
        yield [t.id, t.name, distribution, columns, t.schema_version, t.operable, t.engine, 1, "", []]


def index_rows(cluster):
    yield from catalogue_rows("_pico_index")
    parts = [["id", "integer", None, False, None]]
    for t in cluster.tables.values():
        yield [t.id, 0, f"{t.id}_pkey", "tree", [{"unique": True}], parts, t.operable, t.schema_version]


def property_rows(cluster):
    pending = cluster.pending_table
    yield ["cluster_version", compact(VERSION)]
    yield ["global_schema_version", cluster.schema_version]
    yield ["next_schema_version", cluster.schema_version + (2 if pending else 1)]
    if pending:
        sharding = ["sharded_implicitly", [pending.sharded_by], "murmur3", pending.tier]
        definition = [[["id", "integer", False]], [["id", None, None, None, None]], sharding, pending.engine, 1, [], []]
        yield ["pending_schema_change", ["create_table", pending.id, pending.name, *definition]]
        yield ["pending_schema_version", pending.schema_version]
    elif cluster.pending_change:
        yield ["pending_schema_change", cluster.pending_change]
        yield ["pending_schema_version", cluster.schema_version + 1]
    yield ["system_catalog_version", '"26.2.1"']


TABLES = {
    "_pico_instance": instance_rows,
    "_pico_peer_address": address_rows,
    "_pico_replicaset": replicaset_rows,
    "_pico_tier": tier_rows,
    "_pico_table": table_rows,
    "_pico_index": index_rows,
    "_pico_property": property_rows,
    "_pico_governor_queue": lambda cluster: [],
    "_pico_service_route": lambda cluster: [],
}


def router_map(tier, routes):
    if not routes:
        return error(f"sbroad: _pico_bucket: tier '{tier.name}' doesn't exist")
    spans = []
    for replicaset, run in itertools.groupby(routes, routes.get):
        buckets = list(run)
        if replicaset.offline:
            return error(f"sbroad: _pico_bucket: Bucket {buckets[0]} cannot be found. Is rebalancing in progress?")
        spans.append(
            {
                "bucket_id_start": buckets[0],
                "target_replicaset_uuid": replicaset.uuid,
                "tier_name": tier.name,
                "state": "active",
                "current_replicaset_uuid": replicaset.uuid,
                "bucket_id_end": buckets[-1],
            }
        )
    return scalar(spans, JSON)


def shared(cluster, key, render):
    """What `render` gave for this key since the cluster last changed."""
    if key not in cluster.rendered:
        cluster.rendered[key] = render()
    return cluster.rendered[key]


def select_all(cluster):
    return {
        f"SELECT * FROM {table}": {
            "columns": specimen()["sql"][f"SELECT * FROM {table}"]["columns"],
            "rows": [[cell(value) for value in row] for row in rows(cluster)],
        }
        for table, rows in TABLES.items()
    }


def known_leader(cluster, instance):
    """Without a quorum the voters know of no leader, but a learner goes on naming the last one."""
    return cluster.leader if cluster.has_quorum or instance not in cluster.voters else None


def answers(cluster, instance):
    """The `sql` of one instance in a frame."""
    leader = known_leader(cluster, instance)
    sql = {
        **shared(cluster, "tables", lambda: select_all(cluster)),
        "SELECT version()": scalar(instance.version, TEXT),
        "SELECT pico_instance_uuid()": scalar(instance.uuid, TEXT),
        "SELECT pico_raft_leader_id()": scalar(leader.raft_id if leader else 0, INT8),
    }
    for tier in cluster.tiers.values():
        routes, literal = instance.routes.get(tier, tier.homes), tier.name.replace("'", "''")
        render = functools.partial(router_map, tier, routes)
        sql[f"SELECT _pico_bucket('{literal}')"] = shared(cluster, id(routes), render)
    return sql
