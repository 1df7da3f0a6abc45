"""Which system is behind an address. Each source is loaded only when it is needed."""

import asyncio
import re

from shardwatch.model import Cluster
from shardwatch.settings import ClusterSettings
from shardwatch.systems import Source, attempt, failure_of
from shardwatch.transports import Network, RequestError, ServerError

_PICODATA_VERSION = re.compile(r"(picodata )?\d+\.\d+\.\d+", re.IGNORECASE)


class AnySystem:
    """A source that asks the first server to answer what it is, and then hands over to that system's source."""

    def __init__(self, settings: ClusterSettings, network: Network, system: str | None = None) -> None:
        self._settings = settings
        self._network = network
        system = "vshard" if settings.scheme == "tarantool" else system
        self.source = None if system is None else self._source_for(system)

    async def poll(self, *, everything: bool) -> Cluster:
        if self.source is None:
            seeds = self._settings.seeds
            replies = await asyncio.gather(*(attempt(self._network.sql(at, "SELECT version()")) for at in seeds))
            errors = {at: reply for at, reply in zip(seeds, replies, strict=True) if isinstance(reply, RequestError)}
            if versions := [
                str(cell) for rows in replies if isinstance(rows, list) for r in rows for cell in r.values()
            ]:
                self.source = self._source_for("picodata" if _PICODATA_VERSION.match(versions[0]) else "postgres")
            elif any(isinstance(error, ServerError) and error.code != "XX000" for error in errors.values()):
                # Picodata has no other code. OpenTenBase fails every query while its transaction manager is down.
                self.source = self._source_for("postgres")
            else:
                errors = errors or {seeds[0]: ServerError("", "it does not say what it is")}
                return Cluster(self._network.now(), failure=failure_of(errors))
        return await self.source.poll(everything=everything)

    def _source_for(self, system: str) -> Source:
        if system == "picodata":
            from shardwatch.systems.picodata import Picodata

            return Picodata(self._settings, self._network)
        if system == "vshard":
            from shardwatch.systems.vshard import Vshard

            return Vshard(self._settings, self._network)
        from shardwatch.systems.postgres import Postgres

        return Postgres(self._settings, self._network)
