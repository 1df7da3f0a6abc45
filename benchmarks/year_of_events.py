"""What a state folder costs once it holds a year of a flapping fleet."""

import asyncio
import time

from benchmarks.interfaces import command, table
from benchmarks.rig import Cluster, Scraper, figure, scratch
from product import serving
from shardwatch.addresses import Endpoint
from shardwatch.memory import Event, Memory
from shardwatch.settings import ClusterSettings

CLUSTERS, EVENTS_OF_EACH = 200, 5000  # a million in all, which is as many as are kept
_YEAR = 365 * 86400
_MESSAGE = "default_2_1 is down: it does not answer, and the cluster misses it too. default_2 has 1 of 2 members left."


async def _fill(folder):
    labels = {"tier": "default", "replicaset": "default_2", "instance_name": "default_2_1"}
    began, step = time.time() - _YEAR, _YEAR / EVENTS_OF_EACH
    with Memory(folder) as memory:
        names = [f"c{number}" for number in range(CLUSTERS)]
        notes = {name: await memory.notes(ClusterSettings(name, "postgres", (Endpoint(name, 1),))) for name in names}
        for first in range(0, EVENTS_OF_EACH, 50):
            for name in names:
                times = (began + step * number for number in range(first, first + 50))
                notes[name].save(
                    [Event(at, name, "opened", labels, _MESSAGE, "InstanceOffline", "warning") for at in times]
                )
            await memory.events(limit=1)


def year_of_events():
    with scratch() as folder, Cluster(4, 1) as cluster:
        asyncio.run(_fill(folder))
        size = sum(file.stat().st_size for file in folder.iterdir()) / 2**20
        state = ["--state.dir", folder]
        rows = [
            ["`history --since 2h`", command("history", "--since=2h", *state)],
            ["`history` of one cluster", command("history", "--cluster.name=c7", *state)],
            ["`history` of all", command("history", *state)],
            ["`check`", command("check", cluster.address, *state)],
        ]
        with serving(folder, cluster.address, *state, password=cluster.password) as exporter:
            rows.append(["`/api/v1/events`", f"{figure(1000 * Scraper(exporter.url).seconds('/api/v1/events'))} ms"])
    table([f"With a million events in {size:.0f} MiB", "CPU time and peak memory"], rows)
