"""Joins the layouts to the poll until they schedule their own reads."""

import math
from collections.abc import Hashable, Sequence

from shardwatch.addresses import Endpoint
from shardwatch.memory.notes import Notes
from shardwatch.model import Feature, Purpose
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres.layout import Group, Layout, Probes, Survey
from shardwatch.systems.postgres.plain import PlainList
from shardwatch.systems.postgres.recognition import recognise
from shardwatch.transports import Network, Sql


class Sharding:
    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes) -> None:
        self._settings, self._network = settings, network
        self._layout: Layout = PlainList(settings, network)
        self._next = -math.inf
        self._roles: Hashable = None
        self._due = True

    @property
    def system(self) -> str:
        return self._layout.system

    @property
    def features(self) -> frozenset[Feature]:
        return self._layout.features

    @property
    def unlisted(self) -> Purpose:
        return self._layout.unlisted

    def begin(self, *, everything: bool) -> None:
        self._due = everything or self._network.now() >= self._next

    def with_every_poll(self, at: Endpoint) -> Sequence[Sql]:
        return ()

    async def discover(self, probes: Probes) -> Sequence[Group]:
        roles = frozenset((at, server.standby) for at, server in probes.items())
        self._due |= roles != self._roles
        self._roles = roles
        if self._due and isinstance(self._layout, PlainList):
            self._layout = await recognise(self._settings, self._network, probes) or self._layout
        return await self._layout.discover(probes, due=self._due)

    async def survey(self, groups: Sequence[Group], probes: Probes) -> Survey:
        if self._due:
            self._next = self._network.now() + self._settings.sizes_interval
        return await self._layout.survey(groups, probes, due=self._due)
