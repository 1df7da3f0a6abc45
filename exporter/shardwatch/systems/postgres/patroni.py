"""Patroni's REST API: its members, and whether it would fail over. It is sent no credentials."""

import asyncio
import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from shardwatch.addresses import Endpoint, dial
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import endpoint, number
from shardwatch.systems.postgres.grouping import Member
from shardwatch.systems.postgres.layout import Group, Probes
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.transports import BadReply, Get, Network
from shardwatch.transports.allow_list import fields_of

T = TypeVar("T")

_USUAL_POSTGRES_PORT, _USUAL_API_PORT = 5432, 8008
_LONGER_THAN_A_LOOP = 15.0  # Patroni reads its store every 10 s by default


class _Identity(msgspec.Struct, frozen=True):
    scope: str


class Status(msgspec.Struct, frozen=True):
    """Of one member. It answers without its store."""

    patroni: _Identity
    database_system_identifier: str = ""
    pause: bool = False
    cluster_unlocked: bool = False
    failsafe_mode_is_active: bool = False
    dcs_last_seen: float | None = None


class _Tags(msgspec.Struct, frozen=True):
    nofailover: bool | str = False
    failover_priority: int | str = 1
    nosync: bool | str = False
    sync_priority: int | str = 1


class ListedMember(msgspec.Struct, frozen=True):
    name: str
    role: str = ""
    state: str = ""
    host: str = ""
    port: int = _USUAL_POSTGRES_PORT
    api_url: str | None = None
    tags: _Tags = _Tags()

    @property
    def runs(self) -> bool:
        return self.state in ("running", "streaming", "in archive recovery")

    @property
    def may_lead(self) -> bool:
        return self.tags.nofailover in (False, "false") and str(self.tags.failover_priority) != "0"

    @property
    def may_confirm_commits(self) -> bool:
        return self.runs and self.tags.nosync in (False, "false") and str(self.tags.sync_priority) != "0"


class _Listing(msgspec.Struct, frozen=True):
    members: tuple[ListedMember, ...]


STATUS = Get("patroni_status", "/patroni", keep=fields_of(Status), follows_sslmode=False)
MEMBERS = Get("patroni_members", "/cluster", keep=fields_of(_Listing), follows_sslmode=False)


class Report(NamedTuple):
    """What Patroni says of one replicaset."""

    status: Status
    store_lost: bool
    members: Mapping[Endpoint, ListedMember]  # by the address of their PostgreSQL

    @property
    def synchronous_candidates(self) -> set[str]:
        """In synchronous_mode, the members from which Patroni replaces a synchronous standby that stops."""
        members = self.members.values()
        if not any(member.role in ("sync_standby", "quorum_standby") for member in members):
            return set()
        return {member.name for member in members if member.may_confirm_commits}


class PatroniApi:
    """An address counts as a replicaset's API only while it gives that replicaset's scope and system id."""

    def __init__(self, settings: ClusterSettings, network: Network, scheduler: Scheduler) -> None:
        self._settings = settings
        self._network = network
        self._statuses: Read[Status | None] = scheduler.declare("patroni", period=settings.sizes_interval)
        self._listings: Read[_Listing] = scheduler.declare("patroni", period=settings.sizes_interval)
        self._used: dict[str, Endpoint] = {}  # by replicaset
        self._listed: dict[str, dict[Endpoint, ListedMember]] = {}  # by replicaset

    @property
    def endpoints(self) -> set[Endpoint]:
        return set(self._used.values())

    def retain(self, groups: Container[str]) -> None:
        self._used = {name: at for name, at in self._used.items() if name in groups}
        self._listed = {name: members for name, members in self._listed.items() if name in groups}
        self._listings.retain(groups)

    async def look_for_apis(self, groups: Sequence[Group], probes: Probes) -> None:
        """One API a replicaset is asked at every poll. Its others are tried only while that one does not answer."""
        used = self.endpoints
        await asyncio.gather(*(self._ask_status(at, period=0.0) for at in used))
        lacking = [g for g in groups if g.name not in self._used or not self._statuses.value(self._used[g.name])]
        others = {at for group in lacking for at in self._candidates(group, probes)} - used
        for at in others:
            if self._statuses.value(at):
                self._statuses.invalidate(at)
        await asyncio.gather(*(self._ask_status(at) for at in others))
        self._statuses.retain(used | others)

    async def report(self, group: Group, probes: Probes, known: Mapping[Endpoint, Member]) -> Report | None:
        ours = {(known[n.at].cluster_name, known[n.at].system_id) for n in group.nodes if n.at in known}
        in_use = [self._used[group.name]] if group.name in self._used else []
        for at in itertools.chain(in_use, self._candidates(group, probes)):
            status = self._statuses.value(at)
            if status and (status.patroni.scope, status.database_system_identifier) in ours:
                self._used[group.name] = at
                store_lost = _store_lost(status, at, group, probes)
                # The list comes from the store, and without that the request would hang.
                if not (status.cluster_unlocked or store_lost):
                    await self._read_members(group, probes, at)
                return Report(status, store_lost, self._listed.get(group.name, {}))
        if in_use and self._statuses.value(in_use[0]):
            del self._used[group.name]  # it has become somebody else's
        return None

    async def _read_members(self, group: Group, probes: Probes, at: Endpoint) -> None:
        roles = [(probes[n.at].standby, len(probes[n.at].reply(queries.SENDERS) or ())) for n in group.nodes]
        outcome = await self._listings.refresh(partial(self._get, at, MEMBERS, _Listing), group.name, version=roles)
        if outcome.value and self._listings.ran_this_poll(group.name):
            self._listed[group.name] = dict(self._by_address(outcome.value.members, at))

    def _candidates(self, group: Group, probes: Probes) -> Iterable[Endpoint]:
        """Beside a server that is not on PostgreSQL's usual port, Patroni's usual one may be anybody's."""
        yield from self._settings.patroni
        for at, member in self._listed.get(group.name, {}).items():
            if api := self._api_of(member, at):
                yield api
        for node in group.nodes:
            facts = probes[node.at].facts
            if facts.patroni and node.at.port == facts.port == _USUAL_POSTGRES_PORT:
                yield Endpoint(node.at.host, _USUAL_API_PORT)

    def _by_address(self, members: Sequence[ListedMember], api: Endpoint) -> Iterable[tuple[Endpoint, ListedMember]]:
        for member in members:
            if advertised := endpoint(member.host, str(member.port)):
                yield dial(advertised, api.host, self._settings.address_map), member

    def _api_of(self, member: ListedMember, server: Endpoint) -> Endpoint | None:
        try:
            url = urlsplit(member.api_url or "")
            advertised = endpoint(url.hostname or "", str(url.port))
        except ValueError:
            return None
        return dial(advertised, server.host, self._settings.address_map) if advertised else None

    async def _ask_status(self, at: Endpoint, period: float | None = None) -> None:
        async def ask() -> Status | None:
            status = await attempt(self._get(at, STATUS, Status))
            return status if isinstance(status, Status) else None

        await self._statuses.refresh(ask, at, period=period)

    async def _get(self, at: Endpoint, request: Get, kind: type[T]) -> T:
        reply = await self._network.ask(at, request)
        try:
            return msgspec.json.decode(reply.body, type=kind)
        except (msgspec.DecodeError, RecursionError):
            raise BadReply("it is not Patroni's API") from None


def _store_lost(status: Status, api: Endpoint, group: Group, probes: Probes) -> bool:
    """`dcs_last_seen` is on the clock of the member's host, so it is compared with its PostgreSQL's, not with ours."""
    if status.failsafe_mode_is_active:
        return True
    if not status.cluster_unlocked or status.dcs_last_seen is None:
        return False
    for node in sorted(group.nodes, key=lambda node: node.at.host != api.host):
        instance = probes[node.at].row(queries.INSTANCE)
        started, uptime = number(instance, "started"), number(instance, "uptime")
        if started is not None and uptime is not None:
            return started + uptime - status.dcs_last_seen > _LONGER_THAN_A_LOOP
    return False
