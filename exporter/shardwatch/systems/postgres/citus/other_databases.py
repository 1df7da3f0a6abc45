"""The coordinator's other databases that have Citus. They share its servers, and may number the groups otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.model.drift import Difference
from shardwatch.systems.postgres.cells import flag, text
from shardwatch.systems.postgres.citus.addresses import left_behind
from shardwatch.systems.postgres.citus.database import Database
from shardwatch.systems.postgres.citus.nodes import Registration, group_name, groups_of
from shardwatch.systems.postgres.citus.requests import LOCAL, NODES
from shardwatch.systems.postgres.citus.state import DatabaseState, Metadata
from shardwatch.systems.postgres.layout import COORDINATOR, Client, Group, Node, Probes, primaries
from shardwatch.systems.postgres.tables.requests import DATABASES
from shardwatch.systems.scheduler import EVERY_POLL, Read, Scheduler
from shardwatch.transports import LoginRefused, PortClosed, Row, Unsupported

_PERIODS_WITHOUT_CITUS = 10  # of sizes_interval, between looks into a database that shows no sign of it


class DatabaseFinder:
    """Finds the databases of one server in which Citus has nodes."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._interval = interval = client.settings.sizes_interval
        self._list: Read[list[Row]] = client.scheduler.declare("databases", period=interval, retry=interval)
        self._has_nodes: Read[bool] = client.scheduler.declare("has_citus", retry=_PERIODS_WITHOUT_CITUS * interval)
        self.usual = client.settings.database  # the name of the database that we are connected to
        self.unread: tuple[str, ...] | None = None  # those that we could not look into; None if we have no list

    async def refresh(self, at: Endpoint, members: Probes) -> list[str]:
        listing = await self._list.refresh(partial(self._client.network.ask, at, DATABASES), version=at)
        rows = {text(row, "name"): row for row in listing.last_value or ()}
        self._has_nodes.retain(rows)
        found, unread = [], []
        for name, row in rows.items():
            if flag(row, "current"):
                self.usual = name
                continue
            # Citus starts a daemon for each of its databases once that has been used.
            period = self._interval * (1 if flag(row, "has_daemon") else _PERIODS_WITHOUT_CITUS)
            look = partial(self._look, at, name, members)
            outcome = await self._has_nodes.refresh(look, name, version=flag(row, "has_daemon"), period=period)
            found += [name] if outcome.last_value else []
            unread += [] if outcome.ok else [name]
        self.unread = tuple(unread) if rows else None
        return found

    async def _look(self, at: Endpoint, database: str, members: Probes) -> bool:
        try:
            return bool(await self._client.network.ask(at, replace(NODES, database=database)))
        except Unsupported:
            return False
        finally:
            await self._client.network.retain(set(members))


class OtherDatabase:
    """It is read on the slow period, over connections that are not kept."""

    def __init__(self, client: Client, name: str) -> None:
        self._scheduler = Scheduler(client.network.now, client.settings.interval)
        self._usual_scheduler = client.scheduler
        self.name = name
        self.database = Database(replace(client, scheduler=self._scheduler, database=name))
        self._read: Read[DatabaseState | None] = self._scheduler.declare("all", period=client.settings.sizes_interval)
        self.own_groups: tuple[Group, ...] = ()  # workers that the usual database does not have

    async def refresh(
        self, coordinator: Endpoint | None, groups: Sequence[Group], probes: Probes, usual: str
    ) -> DatabaseState | None:
        """None if we may not read it, or if its coordinator is another server."""
        last = self._read.value()
        if coordinator is None:
            return last
        self._scheduler.begin(everything=self._usual_scheduler.everything)
        version = (primaries(groups, probes), [group.routed_to for group in groups])
        fetch = partial(self._fetch, coordinator, groups, probes, usual)
        period = EVERY_POLL if last and last.activity.busy else None
        state = (await self._read.refresh(fetch, version=version, period=period)).value
        if state is not last and _faults(state) - _faults(last):
            self._read.invalidate()  # the servers are not read at one instant, so it takes a second look
        return state

    async def _fetch(
        self, coordinator: Endpoint, groups: Sequence[Group], probes: Probes, usual: str
    ) -> DatabaseState | None:
        database = self.database
        try:
            metadata = await database.metadata.read(coordinator, writable=True)
            if metadata is None or not metadata.is_the_coordinator_s:
                return None
            shared = [group for group in groups if all(group.name != own.name for own in self.own_groups)]
            database.names = await self._name_groups(metadata, shared, probes)
            own_groups = self._own_groups(metadata, shared)
            newcomers = {group.name: group.nodes[0].at for group in own_groups if group.nodes[0].at not in probes}
            # Citus copies our role only to the workers of the database in which it was made.
            replies = await database.client.ask_each(newcomers, LOCAL)
            if any(isinstance(reply, LoginRefused) for reply in replies.values()):
                return None
            self.own_groups = own_groups
            state = await database.refresh(metadata, groups, probes, self.name)
            behind = await self._left_behind(state.primaries, shared, probes, usual)
        finally:
            await database.client.network.retain(set(probes))
        config = replace(state.config, differences=(*behind, *state.config.differences))
        return None if database.shards.turned_away else state._replace(config=config)

    async def _name_groups(self, metadata: Metadata, groups: Sequence[Group], probes: Probes) -> dict[int, str]:
        """By address, or else by asking the primaries which group they are here."""
        homes = {node.at: group.name for group in groups for node in group.nodes}
        ids = {each.group_id for each in metadata.nodes}
        names = {each.group_id: homes[each.node.at] for each in metadata.nodes if each.node.at in homes}
        names[0] = COORDINATOR
        if ids - names.keys():
            unclaimed = {
                at: name for name, at in primaries(groups, probes).items() if at and name not in names.values()
            }
            said = await self.database.metadata.locals(unclaimed, probes, metadata.local)
            names = {local.group_id: unclaimed[at] for at, local in said.items()} | names
        earlier = self.database.names
        return {each: names.get(each) or earlier.get(each) or f"{self.name}/{group_name(each)}" for each in ids}

    def _own_groups(self, metadata: Metadata, shared: Sequence[Group]) -> tuple[Group, ...]:
        def here(each: Registration) -> Registration:
            return each._replace(node=each.node._replace(at=replace(each.node.at, database=self.name)))

        known = {group.name for group in shared}
        listed = groups_of(map(here, metadata.nodes), self.database.name_of)
        return tuple(group for name, group in listed.items() if name not in known)

    async def _left_behind(
        self, rows: Mapping[str, Registration], groups: Sequence[Group], probes: Probes, usual: str
    ) -> list[Difference]:
        """citus_update_node() changes only the database that it is run in."""
        differences = []
        for group in groups:
            row, primary = rows.get(group.name), group.primary(probes)
            if row and primary and primary == group.routed_to and row.node.at != primary.at:
                is_member = any(node.at == row.node.at for node in group.nodes)
                same = False if is_member else await self._is_the_same_server(row.node, primary)
                if not same:
                    databases = self.name, usual
                    differences.append(left_behind(group.name, row.node, primary, databases, proved=same is False))
        return differences

    async def _is_the_same_server(self, listed: Node, primary: Node) -> bool | None:
        """One server can have two names. None if the listed one cannot be reached from here."""
        client = self.database.client
        reply, own = await client.ask(listed.at, LOCAL), await client.rows(primary.at, LOCAL)
        if isinstance(reply, list) and own:
            return [row.get("started") for row in reply] == [own[0].get("started")]
        return False if isinstance(reply, PortClosed) else None


def _faults(state: DatabaseState | None) -> set[object]:
    if state is None:
        return set()
    census, differences = state.shards.census, state.schema.differences + state.config.differences
    stale = (group for group, is_stale in state.stale_maps.items() if is_stale)
    return {*(census.lost or ()), *(census.stray or ()), *(each.item for each in differences), *stale}
