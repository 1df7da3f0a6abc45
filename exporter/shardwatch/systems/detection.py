"""Which system is behind an address."""

import asyncio

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Cluster
from shardwatch.settings import ClusterSettings
from shardwatch.systems import QuickSource, Source, attempt, failure_of, registry
from shardwatch.transports import BadReply, Network, RequestError, ServerError, Sql
from shardwatch.transports.allow_list import lone_column

VERSION = Sql("version", "SELECT version()", keep=lone_column)
_DETECTED = "detected_system.1"


class AnySystem:
    """A source that finds out which system it faces, and then hands over to that system's source."""

    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes | None = None) -> None:
        self._settings = settings
        self._network = network
        self._notes = notes or Notes()
        self._system: registry.System | None = None
        self.source: Source | None = None
        self._quick: QuickSource | None = None
        registry.guard_logins(settings, network, self._notes)
        first, *others = registry.with_scheme(settings.scheme)
        self._is_sure = not others
        if self._is_sure:
            self._use(first)

    async def poll(self, *, everything: bool) -> Cluster:
        errors = {} if self._is_sure else await self._detect()
        if self.source is None:
            return Cluster(self._network.now(), failure=failure_of(errors))
        cluster = await self.source.poll(everything=everything)
        self._is_sure = self._is_sure or cluster.failure is None
        return cluster

    async def has_news(self) -> bool:
        return self._quick is None or await self._quick.has_news()

    async def _detect(self) -> dict[Endpoint, RequestError]:
        """If no seed answers, the system that was here before may still know of other members."""
        scheme, seeds = self._settings.scheme, self._settings.seeds
        replies = await asyncio.gather(*(attempt(self._version(at)) for at in seeds))
        if (version := next((reply for reply in replies if isinstance(reply, str)), None)) is not None:
            system, self._is_sure = registry.by_version(scheme, version), True
            self._notes.write(_DETECTED, system.name)
            self._use(system)
        elif (known := registry.SYSTEMS.get(self._notes.read(_DETECTED, str) or "")) and known.scheme == scheme:
            self._use(known)
        return {at: reply for at, reply in zip(seeds, replies, strict=True) if isinstance(reply, RequestError)}

    def _use(self, system: registry.System) -> None:
        if system != self._system:
            self._system, self.source = system, system.open(self._settings, self._network, self._notes)
            self._quick = self.source if isinstance(self.source, QuickSource) else None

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
