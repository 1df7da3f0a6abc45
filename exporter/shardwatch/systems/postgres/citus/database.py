"""One database that has Citus. Each has a list of nodes, a map and a rebalancer of its own."""

from collections.abc import Mapping, Sequence
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.model.drift import Drift
from shardwatch.systems.postgres.citus.activity import Activity
from shardwatch.systems.postgres.citus.addresses import differing_addresses
from shardwatch.systems.postgres.citus.metadata_reader import MetadataReader
from shardwatch.systems.postgres.citus.nodes import Local, Registration, group_name, primary_rows
from shardwatch.systems.postgres.citus.shards_reader import Circumstances, ShardsReader
from shardwatch.systems.postgres.citus.state import DatabaseState, Metadata
from shardwatch.systems.postgres.citus.versions import has_background_jobs
from shardwatch.systems.postgres.layout import COORDINATOR, Client, Group, Primaries, Probes, primaries
from shardwatch.systems.postgres.tables.drift_reader import DriftReader


class Database:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.metadata = MetadataReader(client)
        self.shards = ShardsReader(client, self.metadata)
        self.names: Mapping[int, str] = {}  # of groups that have another id in the usual database
        self._drift = DriftReader(client)
        self._activity = Activity()

    def name_of(self, group_id: int) -> str:
        return self.names.get(group_id) or group_name(group_id)

    async def refresh(self, metadata: Metadata, groups: Sequence[Group], probes: Probes, label: str) -> DatabaseState:
        """`label` is the database's name for people."""
        self._activity = metadata.activity or self._activity
        rows = primary_rows(metadata.nodes, self.name_of)
        members = [group for group in groups if group.name in rows or group.name == COORDINATOR]
        servers = primaries(members, probes)
        copies = await self.metadata.locals(filter(None, servers.values()), probes, metadata.local)
        workers = _workers(rows, servers)
        stale_maps = await self._find_stale_maps(metadata, workers, copies)
        # A node that hides its shards would seem to have lost them.
        hiding = {at for at, local in copies.items() if local.shards_hidden}
        visible = {group: None if at in hiding else at for group, at in servers.items()}
        setups = await self._drift.setups(servers)
        version = next((setup.extensions.get("citus", "") for setup in setups.values() if setup), "")
        drained = {group.name for group in members if not group.weight and group.name != COORDINATOR}
        takers = frozenset(group for group, row in rows.items() if row.takes_shards and group not in drained)
        now = Circumstances(metadata, self._activity, visible, self.names, takers, has_background_jobs(version))
        shards = await self.shards.refresh(now)
        compare = partial(self.shards.compare, visible)
        schema = await self._drift.schema(compare, visible, probes, metadata.local.map_digest)
        in_sync = {group: at for group, at in workers.items() if not rows[group].unsynced and not stale_maps[group]}
        config = await self._compare_node_lists(metadata, in_sync, copies, label)
        return DatabaseState(
            name=self.client.database,
            primaries=rows,
            activity=self._activity,
            shards=shards,
            stale_maps=stale_maps,
            schema=schema,
            config=config,
            setups=setups,
            has_secondaries=len(rows) < len(metadata.nodes),
        )

    async def _find_stale_maps(
        self, metadata: Metadata, workers: Primaries, copies: Mapping[Endpoint, Local]
    ) -> dict[str, bool | None]:
        """The nodes are not read at one instant, so a difference counts only if the coordinator's map stood still."""
        stale = {group: self._is_stale(metadata, copies.get(at) if at else None) for group, at in workers.items()}
        if any(stale.values()) and await self.metadata.read(metadata.at, writable=False) != metadata:
            return dict.fromkeys(stale)
        return stale

    def _is_stale(self, metadata: Metadata, copy: Local | None) -> bool | None:
        if copy is None or not metadata.is_the_coordinator_s:
            return None
        return copy.map_digest != metadata.local.map_digest and not self._activity.busy

    async def _compare_node_lists(
        self, metadata: Metadata, workers: Primaries, copies: Mapping[Endpoint, Local], label: str
    ) -> Drift:
        if not metadata.is_the_coordinator_s or not metadata.local.nodes_digest:
            return Drift(unread=(COORDINATOR,))
        lists: dict[str, Sequence[Registration] | None] = {}
        for group, at in workers.items():
            if at is None or at not in copies:
                lists[group] = None
            elif copies[at].nodes_digest != metadata.local.nodes_digest:
                lists[group] = await self.metadata.node_list(at, copies[at])
        return differing_addresses(metadata.nodes, lists, self.name_of, label) if lists else Drift()


def _workers(rows: Mapping[str, Registration], servers: Primaries) -> Primaries:
    return {group: servers.get(group) for group, row in rows.items() if group != COORDINATOR and not row.node.disabled}
