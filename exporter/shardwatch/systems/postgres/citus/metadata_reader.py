"""Reads the small catalogues of one Citus database: the list of nodes, the open jobs, and digests of the map."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.systems.postgres.citus import requests
from shardwatch.systems.postgres.citus.activity import Activity, parse_activity
from shardwatch.systems.postgres.citus.nodes import Local, Registration, parse_local, parse_nodes
from shardwatch.systems.postgres.citus.state import Metadata
from shardwatch.systems.postgres.citus.versions import has_background_jobs
from shardwatch.systems.postgres.layout import Client, Probes
from shardwatch.systems.scheduler import EVERY_POLL, Read
from shardwatch.transports import Row, Sql, Unsupported

Rows = list[Row] | None


class MetadataReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        period = client.settings.sizes_interval
        self._locals: Read[Local | None] = client.scheduler.declare("local", period=period, retry=period)
        self._node_lists: Read[list[Row]] = client.scheduler.declare("nodes", period=period)
        self._reached_at = ""  # the host that the loopback addresses in pg_dist_node are relative to
        self._parsed: tuple[object, Metadata | None] = (None, None)

    @staticmethod
    def requests_for(citus_version: str) -> Sequence[Sql]:
        jobs = (requests.JOBS, requests.CLEANUP) if has_background_jobs(citus_version) else ()
        return (requests.LOCAL, requests.NODES, *jobs)

    async def read(self, at: Endpoint, *, writable: bool) -> Metadata | None:
        asked = [replace(request, database=self._client.database) for request in self.requests_for("")]
        replies = await self._client.network.ask_all(at, asked)
        rows = [reply if isinstance(reply, list) else None for reply in replies]
        if isinstance(replies[2], Unsupported):
            del rows[2:]
        return self.parse(at, rows, writable=writable)

    def parse(self, at: Endpoint, replies: Sequence[Rows], *, writable: bool) -> Metadata | None:
        """`replies` answer `requests_for`. None if the node lists no nodes, as a worker without metadata does."""
        if (at, replies, writable) != self._parsed[0]:
            self._parsed = (at, replies, writable), self._parse(at, replies, writable=writable)
        return self._parsed[1]

    def _parse(self, at: Endpoint, replies: Sequence[Rows], *, writable: bool) -> Metadata | None:
        local_rows, node_rows, *job_rows = replies
        if (local := parse_local(local_rows or [])) is None or not node_rows:
            return None
        if (local.group_id == 0 and writable) or not self._reached_at:
            self._reached_at = at.host
        jobs, cleanup = job_rows or ([], [])
        activity: Activity | None = None
        if local.group_id == 0 and jobs is not None and cleanup is not None:
            activity = parse_activity(jobs, cleanup)
        nodes = self.registrations(node_rows)
        return Metadata(at, local, nodes, activity) if nodes else None

    def registrations(self, rows: list[Row]) -> tuple[Registration, ...]:
        return parse_nodes(rows, self._reached_at, self._client.settings.address_map)

    async def locals(
        self, servers: Iterable[Endpoint], probes: Probes, expected: Local | None
    ) -> Mapping[Endpoint, Local]:
        """Each is read again when its role or the `expected` digests change, and at every poll while it is behind."""
        due = {}
        asked = list(servers)
        digests = expected and (expected.map_digest, expected.nodes_digest)
        for at in asked:
            last, server = self._locals.value(at), probes.get(at)
            behind = last and digests and (last.map_digest, last.nodes_digest) != digests
            version = (server and (server.standby, server.timeline), digests)
            if self._locals.due(at, version=version, period=EVERY_POLL if behind else None):
                due[at] = version
        if due:
            await asyncio.gather(*(self._locals.run(partial(self._local, at), at, version=due[at]) for at in due))
        return {at: local for at in asked if (local := self._locals.value(at))}

    async def _local(self, at: Endpoint) -> Local | None:
        return parse_local(await self._client.network.ask(at, replace(requests.LOCAL, database=self._client.database)))

    async def node_list(self, at: Endpoint, local: Local) -> tuple[Registration, ...] | None:
        """A worker's own copy of pg_dist_node."""
        request = replace(requests.NODES, database=self._client.database)
        fetch = partial(self._client.network.ask, at, request)
        rows = (await self._node_lists.refresh(fetch, at, version=local.nodes_digest)).value
        return None if rows is None else self.registrations(rows)
