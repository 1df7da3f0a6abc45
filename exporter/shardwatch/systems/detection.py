"""Which system is behind an address."""

import asyncio
from typing import Any

from shardwatch.addresses import Endpoint
from shardwatch.model import Cluster
from shardwatch.settings import ClusterSettings
from shardwatch.systems import Source, attempt, failure_of, registry
from shardwatch.transports import BadReply, Network, RequestError, ServerError, Sql
from shardwatch.transports.allow_list import lone_column

VERSION = Sql("version", "SELECT version()", keep=lone_column)


class AnySystem:
    """A source that finds out which system it faces, and then hands over to that system's source."""

    def __init__(self, settings: ClusterSettings, network: Network, notes: Any = None) -> None:
        self._settings = settings
        self._network = network
        self._notes = notes
        first, *others = registry.with_scheme(settings.scheme)
        self.source: Source | None = None if others else first.open(settings, network, notes)

    async def poll(self, *, everything: bool) -> Cluster:
        if self.source is None:
            seeds = self._settings.seeds
            replies = await asyncio.gather(*(attempt(self._version(at)) for at in seeds))
            version = next((reply for reply in replies if isinstance(reply, str)), None)
            if version is None:
                errors = {at: e for at, e in zip(seeds, replies, strict=True) if isinstance(e, RequestError)}
                return Cluster(self._network.now(), failure=failure_of(errors))
            system = registry.by_version(self._settings.scheme, version)
            self.source = system.open(self._settings, self._network, self._notes)
        return await self.source.poll(everything=everything)

    async def _version(self, at: Endpoint) -> str:
        try:
            rows = await self._network.ask(at, VERSION)
        except ServerError as error:
            # Picodata has no code but this one. OpenTenBase fails every query while its transaction manager is down.
            if error.code in ("XX000", VERSION.unsupported_code):
                raise
            return ""
        if not rows or not rows[0]:
            raise BadReply("it does not say what it is")
        return str(next(iter(rows[0].values())))
