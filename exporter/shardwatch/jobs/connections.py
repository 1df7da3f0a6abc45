"""The connections of one job."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from shardwatch.memory import Notes
from shardwatch.settings import ClusterSettings
from shardwatch.systems import registry
from shardwatch.transports import Network
from shardwatch.transports.sockets import Sockets

_LEAST_STEP_TIMEOUT = 60.0  # one bucket may hold millions of rows


@dataclass(frozen=True)
class Connections:
    """They are apart so that none waits behind another's long query."""

    polls: Network
    plans: Network  # a poll closes the connections that it does not need itself
    workers: Sequence[Network]


@asynccontextmanager
async def connections(settings: ClusterSettings, notes: Notes, workers: int) -> AsyncIterator[Connections]:
    patient = replace(settings, sizes_timeout=max(settings.sizes_timeout, _LEAST_STEP_TIMEOUT))
    polls, others = Sockets(settings), [Sockets(patient) for _ in range(1 + workers)]
    registry.guard_logins(settings, polls, notes)
    for network in others:
        network.logins = polls.logins  # a refused password must not be tried again on each
    try:
        yield Connections(polls, others[0], others[1:])
    finally:
        await asyncio.gather(*(network.close() for network in (polls, *others)))
