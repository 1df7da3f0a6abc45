"""One poll: call every server, ask the layout what they should hold, and put the two together."""

import asyncio
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from shardwatch.addresses import Endpoint
from shardwatch.model import Cluster, Feature, Gap, Instance, Part, Replicaset, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems import failure_of
from shardwatch.systems.postgres import remedies
from shardwatch.systems.postgres.cells import flag
from shardwatch.systems.postgres.layout import Group, Layout, Probes
from shardwatch.systems.postgres.members import Sighting
from shardwatch.systems.postgres.plain import PlainList
from shardwatch.systems.postgres.probe import Probe, probe
from shardwatch.systems.postgres.recognition import recognise
from shardwatch.systems.postgres.roster import Roster
from shardwatch.systems.postgres.wal import WalWatch
from shardwatch.text.wording import listing
from shardwatch.transports import LoginRefused, Network, ServerError

BUSY_RATE = 200.0  # transactions a second
_DISCOVERY_ROUNDS = 3  # a worker leads to the coordinator, whose list of nodes may be newer
_GRANTS = "Run what `shardwatch grants postgres` prints, and let the role in through pg_hba.conf."


class Postgres:
    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._roster = Roster(settings)
        self._layout: Layout = PlainList(settings, network)
        self._declared: Sequence[Group] = ()
        self._wal: dict[Endpoint, WalWatch] = {}
        self._roles: Hashable = None
        self._next_slow_read = -math.inf
        self._tiers: tuple[Tier, ...] = ()

    async def poll(self, *, everything: bool) -> Cluster:
        started = self._network.now()
        probes: dict[Endpoint, Probe] = {}
        on_schedule = everything or started >= self._next_slow_read
        await self._call_the_rest(probes, aliases=on_schedule)
        if not any(server.instance or server.lacks_transaction_manager for server in probes.values()):
            return self._unreachable(probes, started)
        due = on_schedule or _roles(probes) != self._roles
        for _ in range(_DISCOVERY_ROUNDS):
            # A list may turn out to be more: its coordinator was down, or had no shards yet.
            if due and isinstance(self._layout, PlainList):
                self._layout = await recognise(self._settings, self._network, probes) or self._layout
            self._declared = await self._layout.discover(probes, due=due)
            if not await self._call_the_rest(probes):
                self._roster.follow_standbys(probes)
                if not await self._call_the_rest(probes):
                    break
            due = True
        groups = self._roster.groups(self._declared, probes, self._layout.unlisted)
        groups = [replace(group, weight=self._settings.weights.get(group.name, group.weight)) for group in groups]
        members = {node.at: probes[node.at] for group in groups for node in group.nodes}
        state = self._state_part(all(server.error is None for server in members.values()), started)
        survey = await self._layout.survey(groups, probes, due=due)
        if due:
            self._next_slow_read = started + self._settings.sizes_interval
        self._roles = _roles(members)
        await self._network.retain(set(members))

        self._wal = {at: self._wal.get(at) or WalWatch() for at in members}
        recoveries = {at: self._wal[at].recovery(server) for at, server in members.items() if server.instance}
        self._tiers = _tiers(Sighting(groups, members, self._roster.identities, recoveries, survey))
        manager_down = any(server.lacks_transaction_manager for server in members.values())
        return Cluster(
            self._network.now(),
            self._layout.system,
            self._layout.features,
            tiers=self._tiers,
            gaps=(*_gaps(members), *survey.gaps),
            parts=(state, *survey.parts),
            busy_rate=BUSY_RATE,
            sole_witness=True,
            transaction_manager_down=manager_down if Feature.TRANSACTION_MANAGER in self._layout.features else None,
            blind=dict.fromkeys(["details", "members"] if manager_down else ["details"], _why_no_details(members)),
            remedies={**remedies.ANY_LAYOUT, **survey.remedies},
        )

    async def _call_the_rest(self, probes: dict[Endpoint, Probe], *, aliases: bool = False) -> bool:
        """Probes the servers that this poll has not called yet. False if there were none."""
        rest = [at for at in self._roster.endpoints(self._declared, aliases=aliases) if at not in probes]
        probes.update(zip(rest, await asyncio.gather(*(probe(self._network, at) for at in rest)), strict=True))
        self._roster.learn(probes)
        return bool(rest)

    def _unreachable(self, probes: Probes, started: float) -> Cluster:
        self._next_slow_read = -math.inf
        return Cluster(
            self._network.now(),
            self._layout.system,
            self._layout.features,
            failure=failure_of({at: server.error for at, server in probes.items() if server.error}),
            tiers=tuple(map(_silenced, self._tiers)),
            parts=(self._state_part(False, started),),
        )

    def _state_part(self, ok: bool, started: float) -> Part:
        now = self._network.now()
        return Part("state", ok, now, now - started)


def _roles(probes: Probes) -> Hashable:
    """Changes when a server comes, goes, restarts as a standby or is promoted."""
    return frozenset((at, server.standby) for at, server in probes.items())


def _tiers(sighting: Sighting) -> tuple[Tier, ...]:
    members: dict[str, list[Replicaset]] = {}
    for group in sighting.groups:
        members.setdefault(group.tier, []).append(sighting.replicaset(group))
    return tuple(
        replace(sighting.survey.tiers.get(name) or Tier(name, (), 0, tables=()), replicasets=tuple(replicasets))
        for name, replicasets in members.items()
    )


def _silenced(tier: Tier) -> Tier:
    """Who the members were, and nothing that they said."""

    def silent(replicaset: Replicaset) -> Replicaset:
        called = (member for member in replicaset.members if member.reachable is not None)
        members = tuple(Instance(member.subject, False, member.address, member.host) for member in called)
        return Replicaset(replicaset.subject, members, purpose=replicaset.purpose)

    return Tier(tier.name, tuple(map(silent, tier.replicasets)), tier.bucket_count)


def _gaps(members: Probes) -> Iterator[Gap]:
    if lacking := [str(at) for at, server in members.items() if flag(server.instance, "is_monitor") is False]:
        yield Gap("grant", f"The monitoring role lacks pg_monitor on {listing(lacking)}.", _GRANTS)
    if refusing := {str(at): s.error for at, s in members.items() if isinstance(s.error, LoginRefused)}:
        yield Gap("login", f"The login is refused by {listing(refusing)}: {next(iter(refusing.values()))}.", _GRANTS)
    denied = {
        str(at): s.error for at, s in members.items() if isinstance(s.error, ServerError) and s.error.code == "42501"
    }
    if denied:
        yield Gap("grant", f"A query is denied on {listing(denied)}: {next(iter(denied.values()))}.", _GRANTS)


def _why_no_details(members: Probes) -> str:
    if any(server.lacks_transaction_manager for server in members.values()):
        return "queries fail while the transaction manager is down"
    if any(flag(server.instance, "is_monitor") is False for server in members.values()):
        return "the monitoring role lacks pg_monitor"
    if failed := next((server for server in members.values() if server.error), None):
        return f"{failed.at} could not be read: {failed.error}"
    return "the server does not show it; PostgreSQL does from version 13"
