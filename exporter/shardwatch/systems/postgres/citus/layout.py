"""A poll of Citus: which node's map to go by, each database's shards, and the links between the nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Feature, Gap, Purpose
from shardwatch.model.tier import Holdings
from shardwatch.systems.postgres.citus import to_model
from shardwatch.systems.postgres.citus.commits import Origin, read_verdicts
from shardwatch.systems.postgres.citus.database import Database
from shardwatch.systems.postgres.citus.holdings import groups_without_shards, is_a_copy
from shardwatch.systems.postgres.citus.links import LinkReader
from shardwatch.systems.postgres.citus.nodes import Local, group_name, groups_of, with_node
from shardwatch.systems.postgres.citus.other_databases import DatabaseFinder, OtherDatabase
from shardwatch.systems.postgres.citus.state import DatabaseState, Metadata
from shardwatch.systems.postgres.layout import COORDINATOR, Client, Group, Node, Probes, Survey, primaries
from shardwatch.systems.postgres.tables.holdings import HoldingsReader
from shardwatch.text.wording import listing
from shardwatch.transports import Sql

_WATCHED = "citus_databases.1"


class Citus:
    system = "citus"
    features = frozenset({Feature.REPLICATION, Feature.RECOVERY, Feature.METADATA})
    unlisted = Purpose.ROUTER

    def __init__(self, client: Client, notes: Notes) -> None:
        self.client = client
        self._notes = notes
        self._usual = Database(client)
        self._finder = DatabaseFinder(client)
        self._others: dict[str, OtherDatabase] = {}
        self._links = LinkReader(client, notes)
        self._own_tables = HoldingsReader(client)
        self._metadata: Metadata | None = None  # the last that could be read
        self._is_current = False  # it was read in this poll
        self._every_poll: Sequence[Sql] = ()
        self._locals: Mapping[Endpoint, Local] = {}
        self._unlisted_coordinator: Endpoint | None = None
        self._state: DatabaseState | None = None
        self._made_from: object = None
        self._survey = to_model.NOTHING_READ

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        return self._every_poll if self._metadata and at == self._metadata.at else ()

    async def discover(self, probes: Probes) -> Sequence[Group]:
        metadata = self._from_probe(probes)
        servers = [at for at, server in probes.items() if server.readable]
        self._locals = await self._usual.metadata.locals(servers, probes, metadata and metadata.local)
        if metadata is None or not (metadata.is_the_coordinator_s and self._is_routed_to(metadata, probes)):
            metadata = await self._choose_metadata(probes)
        self._is_current = metadata is not None
        if metadata:
            self._metadata = metadata
            self._every_poll = self._usual.metadata.requests_for(probes[metadata.at].citus)
            if metadata.is_the_coordinator_s:
                self._unlisted_coordinator = self._unlisted_coordinator or metadata.at
        return self._groups()

    def _from_probe(self, probes: Probes) -> Metadata | None:
        if self._metadata is None or (server := probes.get(self._metadata.at)) is None:
            return None
        replies = [server.reply(request) for request in self._every_poll]
        return self._usual.metadata.parse(server.at, replies, writable=server.writable)

    def _is_routed_to(self, metadata: Metadata, probes: Probes) -> bool:
        """Whether it is the coordinator's primary, and none of its standbys has been promoted since."""
        timeline = probes[metadata.at].timeline
        rivals = (at for at, local in self._locals.items() if local.group_id == 0 and local.nodes_digest)
        return probes[metadata.at].writable and all(probes[at].timeline <= timeline for at in rivals)

    async def _choose_metadata(self, probes: Probes) -> Metadata | None:
        """The coordinator's primary if there is one, else its standby, else a worker."""
        for at in sorted(self._locals, key=lambda at: (self._locals[at].group_id != 0, -probes[at].timeline)):
            if metadata := await self._usual.metadata.read(at, writable=probes[at].writable):
                return metadata
        return None

    def _groups(self) -> list[Group]:
        groups = groups_of(self._metadata.nodes if self._metadata else ())
        if self._unlisted_coordinator and COORDINATOR not in groups:
            nodes = (Node.given(self._unlisted_coordinator),)
            groups = {COORDINATOR: Group(COORDINATOR, nodes, purpose=Purpose.COORDINATOR, weight=0), **groups}
        # A standby that pg_dist_node does not list still knows its group, also once it is promoted. Group 0 tells
        # nothing, since a worker that has yet to be added says that too.
        listed = {node.at for group in groups.values() for node in group.nodes}
        started = {self._locals[at].started for at in listed if at in self._locals} - {""}
        for at, local in self._locals.items():
            name = group_name(local.group_id)
            if local.group_id and name in groups and at not in listed and local.started not in started:
                groups[name] = with_node(groups[name], Node.given(at))
        for name in self._state.shards.balance.dedicated & groups.keys() if self._state else ():
            groups[name] = replace(groups[name], zero_weight="user")
        return [*groups.values(), *(group for other in self._others.values() for group in other.own_groups)]

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        members = [group for group in groups if group.purpose is not Purpose.ROUTER]
        others = await self._read_other_databases(members, probes)
        if self._metadata and self._is_current:
            self._state = await self._usual.refresh(self._metadata, members, probes, self._finder.usual)
        elif self._state:
            self._state = to_model.uncompared(self._state)
        if self._state is None:
            return self._survey
        states = (self._state, *others)
        links = await self._links.refresh(list(self._state.primaries), _in_service(members, probes), probes)
        own_tables = await self._read_own_tables(states, members, probes)
        unread, out_of_sight = self._unread_databases(others)
        under_patroni = any(server.facts.patroni for server in probes.values())
        cluster = to_model.Facts(
            tuple(members), states, self._finder.usual, links, own_tables, unread, out_of_sight, under_patroni
        )
        gaps = self._gaps(groups, probes)
        if (cluster, gaps) != self._made_from:
            self._made_from = cluster, gaps
            self._survey = to_model.survey(cluster, self.client.settings, gaps)
        prepared = await read_verdicts(self.client, probes, partial(self._origin, members, probes))
        return replace(self._survey, prepared=prepared) if prepared else self._survey

    async def _read_other_databases(self, groups: Sequence[Group], probes: Probes) -> list[DatabaseState]:
        coordinator = primaries((group for group in groups if group.name == COORDINATOR), probes).get(COORDINATOR)
        if coordinator:
            names = await self._finder.refresh(coordinator, probes)
            self._others = {name: self._others.get(name) or OtherDatabase(self.client, name) for name in names}
        states = [await each.refresh(coordinator, groups, probes, self._finder.usual) for each in self._others.values()]
        return [state for state in states if state]

    def _unread_databases(self, read: Sequence[DatabaseState]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Where we could not look, and the Citus databases among those that we could once read."""
        if self._finder.unread is None:
            return ("the other databases",), ()
        names = {state.name for state in read}
        unread = sorted({*self._finder.unread, *self._others} - names)
        out_of_sight = tuple(name for name in self._notes.read(_WATCHED, tuple[str, ...]) or () if name in unread)
        self._notes.write(_WATCHED, tuple(sorted({*names, *out_of_sight})))
        return tuple(f"database {name}" for name in unread), out_of_sight

    async def _read_own_tables(
        self, states: Sequence[DatabaseState], groups: Sequence[Group], probes: Probes
    ) -> dict[str, Holdings]:
        servers = primaries(groups_without_shards(states, groups), probes)
        maps = [state.shards.owned for state in states]
        return await self._own_tables.refresh(servers, probes, maps, partial(is_a_copy, states))

    def _origin(self, groups: Sequence[Group], probes: Probes, database: str, group_id: int) -> Origin | None:
        if database in self._others:
            name = self._others[database].database.name_of(group_id)
        elif self._finder.usual in ("", database):
            name, database = group_name(group_id), ""
        else:
            return None
        primary = next((group.primary(probes) for group in groups if group.name == name), None)
        return Origin(primary, database) if primary else None

    def _gaps(self, groups: Sequence[Group], probes: Probes) -> tuple[Gap, ...]:
        gaps = []
        if hiding := [str(at) for at, local in self._locals.items() if local.shards_hidden and probes[at].writable]:
            fix = "Something between undoes our setting citus.override_table_visibility = off. Connect directly."
            gaps.append(Gap("shards_hidden", f"Citus hides the shards of {listing(hiding)}.", fix))
        if all(group.name != COORDINATOR for group in groups):
            what = "The workers do not list the coordinator, and no configured address leads to it."
            gaps.append(Gap("coordinator", what, "Add the coordinator's address."))
        return tuple(gaps)


def _in_service(groups: Sequence[Group], probes: Probes) -> dict[str, Node]:
    """The primaries that answer us, and that Citus does not pass over."""
    nodes = {}
    for group in groups:
        primary = group.primary(probes)
        if primary and not primary.disabled and group.routed_to in (None, primary):
            nodes[group.name] = primary
    return nodes
