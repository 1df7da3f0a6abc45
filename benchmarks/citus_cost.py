"""What many shards cost `check`, and a worker's backend. It needs Citus. Run it with tests/ on PYTHONPATH."""

from benchmarks.rig import cost_of, cpu_seconds, memory_mib, scratch
from postgres.citus_servers import citus_cluster
from postgres.servers import PASSWORD, USER
from shardwatch.systems.postgres.citus import requests

_RUNS = 5
_LIMITS = "SET citus.override_table_visibility = off; SET jit = off; SET max_parallel_workers_per_gather = 0"


def cost_of_check(coordinator):
    """The least CPU seconds and peak MiB of several runs."""
    address = f"postgres://{USER}@{coordinator.address}/postgres"
    with scratch() as state:
        runs = [cost_of("check", address, "--state.dir", state, password=PASSWORD) for _ in range(_RUNS)]
    return min(cpu for cpu, _ in runs), min(memory for _, memory in runs)


def check_at_two_sizes(tables=100, shards_of_each=128):
    """At 64 shards, and at `tables` times `shards_of_each`."""
    with citus_cluster() as citus:
        citus.coordinator.sql("DROP TABLE accounts")

        def add(name, shards):
            citus.coordinator.sql(
                f"SET citus.shard_count = {shards}",
                f"CREATE TABLE {name} (tenant int PRIMARY KEY, note varchar(50))",
                f"SELECT create_distributed_table('{name}', 'tenant')",
            )

        add("small", 64)
        small = cost_of_check(citus.coordinator)
        citus.coordinator.sql("DROP TABLE small")
        for number in range(tables):
            add(f"table{number}", shards_of_each)
        return small, cost_of_check(citus.coordinator)


def cost_on_a_worker(shards=67_200):
    """One of two workers of a cluster with twice as many shards: each query's CPU seconds, and the backend's peak MiB.

    Our queries find shards by their names, so plain tables stand in for them, which are far quicker to make.
    """
    with citus_cluster() as citus, citus.one.connect() as backend:
        for first in range(0, shards, 500):
            names = (f"table{number // 64}_{200_000 + number}" for number in range(first, min(first + 500, shards)))
            citus.one.sql(
                "; ".join(f"CREATE TABLE {name} (tenant int PRIMARY KEY, note varchar(50))" for name in names)
            )
        pid, seconds = backend.info.backend_pid, {}
        backend.execute(f"SET ROLE {USER}; {_LIMITS}")
        for request in (requests.SHARDS, requests.SHARD_DIGESTS) * 2:
            before = cpu_seconds(pid)
            backend.execute(request.text)
            seconds[request.name] = cpu_seconds(pid) - before
        # The rest of its peak is the server's shared memory and its program, which all backends have in common.
        return seconds, memory_mib(pid, "VmHWM") - memory_mib(pid, "RssShmem") - memory_mib(pid, "RssFile")


if __name__ == "__main__":
    for shards, (cpu, memory) in zip(("64", "12,800"), check_at_two_sizes(), strict=True):
        print(f"check at {shards} shards: {cpu:.2f} s of CPU, {memory:.1f} MiB", flush=True)
    seconds, peak = cost_on_a_worker()
    print(f"a worker's backend at 134,400 shards: at most {peak:.0f} MiB of its own")
    for name, cpu in seconds.items():
        print(f"{name}: {cpu:.2f} s of CPU")
