"""One poll: call every server, ask the layout what they should hold, and hand the replies to the builder."""

import asyncio
from collections.abc import Mapping, Sequence

from shardwatch.addresses import Endpoint
from shardwatch.memory.notes import Notes
from shardwatch.model import Cluster, Feature, Gap, Instance, Part, Replicaset, Subject, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems import failure_of
from shardwatch.systems.postgres import remedies
from shardwatch.systems.postgres.builder import Builder, Built
from shardwatch.systems.postgres.gaps import gaps, why_no_details
from shardwatch.systems.postgres.layout import Group, Probes
from shardwatch.systems.postgres.members import Members
from shardwatch.systems.postgres.patroni import PatroniApi, Report
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.prober import Prober
from shardwatch.systems.postgres.pulse import Pulse
from shardwatch.systems.postgres.recognition import Sharding
from shardwatch.systems.postgres.redundancy import patroni_scope
from shardwatch.systems.scheduler import Scheduler
from shardwatch.text.wording import listing
from shardwatch.transports import Network

BUSY_RATE = 200.0  # transactions a second
_DISCOVERY_ROUNDS = 3  # a worker leads to the coordinator, whose list of nodes may be newer


class Postgres:
    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes) -> None:
        self._settings = settings
        self._network = network
        self._scheduler = Scheduler(network.now, settings.interval)
        self._prober = Prober(settings, network, self._scheduler)
        self._patroni = PatroniApi(settings, network, self._scheduler)
        self._sharding = Sharding(settings, network, notes)
        self._members = Members(settings, notes)
        self._builder = Builder(settings, notes)
        self._built = Built()
        self._pulse = Pulse(settings, network)
        self._slow_reads_due = 0.0

    async def has_news(self) -> bool:
        return await self._pulse.has_news()

    async def poll(self, *, everything: bool) -> Cluster:
        started, sharding, members = self._network.now(), self._sharding, self._members
        self._scheduler.begin(everything=everything)
        sharding.begin(everything=everything)
        probes: dict[Endpoint, Probe] = {}
        self._pulse.forget()
        is_slow_poll = everything or started + self._scheduler.slack >= self._slow_reads_due
        if is_slow_poll:
            self._slow_reads_due = started + self._settings.sizes_interval
        await self._call_the_rest(probes, aliases=is_slow_poll)
        if not any(server.readable or server.lacks_transaction_manager for server in probes.values()):
            return self._unreachable(probes, started)
        identity = members.identity(probes)
        await self._discover(probes)
        groups = members.groups(probes, sharding.unlisted)
        reports = await self._ask_patroni(groups, probes)
        if reports and await self._call_the_rest(probes):
            groups = members.groups(probes, sharding.unlisted)
        servers = {node.at: probes[node.at] for group in groups for node in group.nodes}
        state = self._state_part(all(server.error is None for server in servers.values()), started)
        survey = await sharding.survey(groups, probes)
        await self._retain(groups, servers)
        self._pulse.note(servers, sharding.with_every_poll, self._slow_reads_due)

        self._built = built = self._builder.build(groups, probes, members, survey, reports)
        for node in built.gone:
            members.let_go(node)
        manager_down = any(server.lacks_transaction_manager for server in servers.values())
        return Cluster(
            self._network.now(),
            sharding.system,
            sharding.features,
            identity=identity | {server.system_id for server in servers.values() if server.system_id},
            manager="patroni" if any(member.patroni for member in members.known.values()) else "",
            tiers=built.tiers,
            gaps=(*gaps(servers), *self._patroni_gaps(groups, reports), *survey.gaps),
            parts=(state, *self._scheduler.parts, *survey.parts),
            busy_rate=BUSY_RATE,
            sole_witness=True,
            transaction_manager_down=manager_down if Feature.TRANSACTION_MANAGER in sharding.features else None,
            blind=dict.fromkeys(["details", "members"] if manager_down else ["details"], why_no_details(servers)),
            remedies={**remedies.ANY_LAYOUT, **survey.remedies} if survey.remedies else remedies.ANY_LAYOUT,
            remedies_by_subject=_joined(survey.remedies_by_subject, built.remedies),
        )

    async def _discover(self, probes: dict[Endpoint, Probe]) -> None:
        for _ in range(_DISCOVERY_ROUNDS):
            self._members.declare(await self._sharding.discover(probes), probes)
            if not await self._call_the_rest(probes):
                self._members.follow_standbys(probes)
                if not await self._call_the_rest(probes):
                    return

    async def _call_the_rest(self, probes: dict[Endpoint, Probe], *, aliases: bool = False) -> bool:
        """Probes the servers that this poll has not called yet. False if there were none."""
        rest = [at for at in self._members.endpoints(aliases=aliases) if at not in probes]
        calls = [self._prober.probe(at, self._sharding.with_every_poll(at)) for at in rest]
        if len(calls) == 1:
            probes[rest[0]] = await calls[0]  # a task of its own would cost as much as building its model
        elif calls:
            probes.update(zip(rest, await asyncio.gather(*calls), strict=True))
        return bool(rest)

    async def _ask_patroni(self, groups: Sequence[Group], probes: Probes) -> dict[str, Report]:
        """By replicaset. Members that Patroni lists, and we have no address for, are called from now on."""
        known = self._members.known
        managed = [group for group in groups if patroni_scope(group, known)]
        if not managed:
            return {}
        await self._patroni.look_for_apis(managed, probes)
        reports = {}
        answers = await asyncio.gather(*(self._patroni.report(group, probes, known) for group in managed))
        for group, report in zip(managed, answers, strict=True):
            if report:
                reports[group.name] = report
                for at, member in report.members.items():
                    if member.runs and len(report.members) > len(group.nodes):
                        self._members.discover(at, group.nodes[0].at)
        return reports

    def _patroni_gaps(self, groups: Sequence[Group], reports: dict[str, Report]) -> list[Gap]:
        """Only where the user has asked for the API to be read."""
        if not self._settings.patroni:
            return []
        unread = [g.name for g in groups if g.name not in reports and patroni_scope(g, self._members.known)]
        what = f"No address under patroni in the config leads to the API of {listing(unread)}, so a pause goes unseen."
        fix = "Start Patroni there, or add the address of its REST API. With tls, a plain one needs allow_plain_http."
        return [Gap("patroni", what, fix)] if unread else []

    async def _retain(self, groups: Sequence[Group], servers: Probes) -> None:
        self._prober.retain(servers)
        self._patroni.retain({group.name for group in groups})
        kept = {at for at, server in servers.items() if not self._prober.needs_new_session(server)}
        await self._network.retain(kept | self._patroni.endpoints)

    def _unreachable(self, probes: Probes, started: float) -> Cluster:
        return Cluster(
            self._network.now(),
            self._sharding.system,
            self._sharding.features,
            failure=failure_of({at: server.error for at, server in probes.items() if server.error}),
            tiers=tuple(map(_silenced, self._built.tiers)),
            parts=(self._state_part(False, started),),
        )

    def _state_part(self, ok: bool, started: float) -> Part:
        now = self._network.now()
        return Part("state", ok, now, now - started)


def _joined(
    first: Mapping[Subject, Mapping[str, str]], second: Mapping[Subject, Mapping[str, str]]
) -> Mapping[Subject, Mapping[str, str]]:
    return {**first, **{subject: {**first.get(subject, {}), **steps} for subject, steps in second.items()}}


def _silenced(tier: Tier) -> Tier:
    """Who the members were, and nothing that they said."""

    def silent(replicaset: Replicaset) -> Replicaset:
        called = (member for member in replicaset.members if member.reachable is not None)
        members = tuple(Instance(member.subject, False, member.address, member.host) for member in called)
        return Replicaset(replicaset.subject, members, purpose=replicaset.purpose)

    return Tier(tier.name, tuple(map(silent, tier.replicasets)), tier.bucket_count)
