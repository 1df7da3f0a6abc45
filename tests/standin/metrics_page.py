"""A made-up instance's /metrics: a real page, with the families that tell of the cluster written anew."""

import functools
import re

from standin.system_tables import known_leader, shared, specimen

# Stands for the instance_name label until the page is whole, so that instances can share the rest.
SELF = "\0"
DURATION_SUM = re.compile(r"(\npico_sql_query_duration_sum\S+ )\S+")
INDEX_BYTES_PER_ROW, EMPTY_INDEX_BYTES = 20, 49152


def escaped(text):
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


@functools.cache
def real_families():
    """(name, HELP and TYPE lines, samples, samples as (series, value) if they grow with every scrape)."""
    page = specimen()["http"]["/metrics"]["body"].replace(f'instance_name="{specimen()["name"]}"', SELF)
    families = []
    for header, name, samples in re.findall(r"(# HELP (\w+).*\n# TYPE.*\n)((?:[^#].*\n)*)", page):
        grows = re.fullmatch(r"(lj_|tnt_net_|tnt_stats_|pico_pgproto_)\w+_total", name)
        counters = [(series, int(value)) for series, value in re.findall(r"(.+) (\d+)\n", samples)] if grows else []
        families.append((name, header, samples, counters))
    return families


def space_labels(cluster):
    """(table, its labels, the labels of each index) for every table that exists."""
    labels = []
    for table in cluster.tables.values():
        name = f'{SELF},name="{escaped(table.name)}"'
        indexes = [f"{table.id}_pkey"] if table.is_global else [f"{table.id}_pkey", "bucket_id"]
        if table.operable:
            labels.append((table, f'{name},engine="memtx"', [f'{name},index_name="{index}"' for index in indexes]))
    return labels


def space_families(cluster, replicaset):
    lengths, sizes, totals, indexes = [], [], [], []
    for table, labels, index_labels in shared(cluster, "spaces", lambda: space_labels(cluster)):
        rows = table.rows if table.is_global else table.placement.rows.get(replicaset, 0)
        index_bytes = EMPTY_INDEX_BYTES + rows * INDEX_BYTES_PER_ROW if rows else 0
        indexes += [(each, index_bytes) for each in index_labels]
        if table.engine == "memtx":
            size = int(rows * table.row_bytes * replicaset.row_width)
            lengths.append((labels, rows))
            sizes.append((labels, size))
            totals.append((labels, size + index_bytes * len(index_labels)))
    scratch = (f'{SELF},name="TMP_7823203110957375220_0136",engine="memtx"', 0)
    return {
        "tnt_space_len": [*lengths, scratch],
        "tnt_space_bsize": [*sizes, scratch],
        "tnt_space_total_bsize": [*totals, scratch],
        "tnt_space_index_bsize": indexes,
    }


def changes_behind(instance):
    return 1000 if instance.link_broken else int(instance.lag * 100)


def replication_families(instance, written):
    statuses, lags, gaps = [], [], []
    for peer in instance.replicaset.present:
        if peer is instance:
            continue
        # A peer's graceful stop leaves the upstream status at 1.
        upstream = peer.process in ("running", "stopped") and not (instance.link_broken and peer.is_master)
        downstream = peer.running and not (peer.link_broken and instance.is_master)
        for stream, up, lag in (("upstream", upstream, instance.lag), ("downstream", downstream, peer.lag)):
            labels = f'{SELF},id="{peer.replica_id}",stream="{stream}"'
            statuses.append((labels, int(up)))
            lags.append((labels, lag + 0.00012493133544922))
        role, gap = ("master", int(peer.lag * 100)) if instance.is_master else ("replica", 0)
        gaps.append((f'type="{role}",{SELF},id="{peer.replica_id}"', gap))
    applied = max(0, written - changes_behind(instance))
    return {
        "tnt_replication_status": statuses,
        "tnt_replication_lag": lags,
        "tnt_replication_lsn": gaps,
        "tnt_info_vclock": [(f'{SELF},id="1"', applied), (f'{SELF},id="0"', 800 + instance.raft_id)],
    }


def load_families(instance, reads, writes):
    """Only masters serve statements, and a labelled counter is absent until it is first used."""
    served = {"dml": int(writes), "dql": int(reads)} if instance.is_master else {}
    labelled = [(f'query_type="{kind}",result="ok",{SELF}', count + 2) for kind, count in served.items()]
    replicaset = instance.replicaset
    rare = {'"dml",result="err"': replicaset.failed_writes, '"block",result="ok"': replicaset.blocks}
    remote = [(f"query_type={kind},{SELF}", int(count)) for kind, count in rare.items() if count and served]
    place = f'replicaset="{escaped(replicaset.name)}",tier="{escaped(replicaset.tier.name)}",{SELF}'
    return {
        "pico_storage_1st_requests_total": [*((labels, count - count // 4) for labels, count in labelled), *remote],
        "pico_sql_local_query_total": [(labels, count // 4) for labels, count in labelled],
        "pico_sql_query_total": [(place, instance.queries)],
    }


def occasional_lines(instance):
    """Series that the real page of the specimen lacks."""
    text = f"pico_sql_query_errors_total{{{SELF}}} {instance.failed_queries}\n" if instance.failed_queries else ""
    if instance.system_memory_percent is not None:
        used = int(instance.system_memory_percent / 100 * instance.memory)
        figures = {"quota_size": instance.memory, "quota_used": instance.memory, "arena_used": used}
        text += "".join(f"tnt_slab_system_{name}{{{SELF}}} {value}\n" for name, value in figures.items())
    return text


def plain_values(cluster, instance, uptime):
    replicaset, leader = instance.replicaset, known_leader(cluster, instance)
    quota_used = int(instance.memory * instance.quota_percent / 100)
    arena_used = int(quota_used * instance.arena_percent / 100)
    switching = replicaset.target_master not in (None, replicaset.master)
    return {
        "tnt_read_only": int(not (instance.writable or (instance.is_master and not switching))),
        "tnt_net_requests_current": instance.requests_in_progress + len(replicaset.present) - 1,  # and subscriptions
        "tnt_info_uptime": int(uptime),
        "tnt_cpu_user_time": round(uptime * 0.008, 6),
        "tnt_cpu_system_time": round(uptime * 0.001, 6),
        "tnt_slab_quota_size": instance.memory,
        "tnt_slab_quota_used": quota_used,
        "tnt_slab_quota_used_ratio": instance.quota_percent,
        "tnt_slab_arena_size": quota_used,
        "tnt_slab_arena_used": arena_used,
        "tnt_slab_arena_used_ratio": instance.arena_percent,
        "tnt_slab_items_size": int(arena_used * 0.55) + instance.free_in_slabs,
        "tnt_slab_items_used": int(arena_used * 0.55 * 0.9942),
        "tnt_slab_items_used_ratio": 99.42,
        "pico_raft_applied_index": max(0, cluster.applied_index - instance.raft_lag),
        "pico_raft_commit_index": cluster.applied_index,
        "pico_raft_leader_id": leader.raft_id if leader else 0,
        "pico_raft_term": cluster.term,
    }


def lines(name, samples):
    return "".join([f"{name}{{{labels}}} {value}\n" for labels, value in samples])


def instance_states(cluster):
    labels = 'instance="{}",state="{}",tier="{}",' + SELF
    everyone = cluster.instances.values()
    samples = [(labels.format(escaped(i.name), i.state, escaped(i.replicaset.tier.name)), 1) for i in everyone]
    return lines("pico_instance_state", samples)


def table_creations(cluster):
    """A real instance has these only for the DDL that it ran itself: here every page is as large as that one."""
    samples = [(f'op_type="ddl_create_table",table="{escaped(name)}",{SELF}', 1) for name in cluster.tables]
    return lines("pico_cas_records_total", samples)


def metrics_page(cluster, instance):
    instance.scrapes += 1
    replicaset, uptime = instance.replicaset, cluster.now - instance.started
    reads, writes = cluster.served(replicaset)
    place = f'replicaset="{escaped(replicaset.name)}",tier="{escaped(replicaset.tier.name)}"'
    families = {
        **{name: [(SELF, value)] for name, value in plain_values(cluster, instance, uptime).items()},
        **space_families(cluster, replicaset),
        **replication_families(instance, written=100_000 + int(writes)),
        **load_families(instance, reads, writes),
        "tnt_info_lsn": [(SELF, 100_000 + int(writes + replicaset.blocks) if instance.is_master else 0)],
        "pico_raft_state": [(f'state="{"Leader" if cluster.leader is instance else "Follower"}",{SELF}', 1)],
        "pico_info_uptime": [(f'cluster_name="demo",instance_dir_name="{instance.raft_id}",{place},{SELF}', uptime)],
    }
    texts = {name: lines(name, samples) for name, samples in families.items()}
    texts["pico_instance_state"] = shared(cluster, "states", lambda: instance_states(cluster))
    texts["pico_cas_records_total"] = shared(cluster, "creations", lambda: table_creations(cluster))
    growth, parts = instance.raft_id + 17 * instance.scrapes, []
    for name, header, samples, counters in real_families():
        if counters:
            samples = "".join([f"{series} {value + growth}\n" for series, value in counters])
        if (
            text := texts.get(name)
            if name in texts
            else samples.replace('replicaset="default_1",tier="default"', place)
        ):
            parts += (header, text)
    page = DURATION_SUM.sub(rf"\g<1>{instance.query_seconds}", "".join(parts), count=1) + occasional_lines(instance)
    return page.replace(SELF, f'instance_name="{escaped(instance.name)}"')
