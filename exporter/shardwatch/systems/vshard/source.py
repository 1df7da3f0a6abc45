"""One poll of a vshard cluster: find its members, read what they hold, and build the model."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.memory import Notes
from shardwatch.model import Cluster, Feature
from shardwatch.settings import ClusterSettings
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.systems.vshard import gaps, topology
from shardwatch.systems.vshard.answers import Answer
from shardwatch.systems.vshard.fetch_contents import Contents, ContentsFetcher
from shardwatch.systems.vshard.fetch_schemas import SchemaFetcher
from shardwatch.systems.vshard.fetch_state import StateFetcher
from shardwatch.systems.vshard.known import NOTE, Known
from shardwatch.systems.vshard.members import Group, Members, match
from shardwatch.systems.vshard.remedies import REMEDIES, ROUTER_IS_DOWN
from shardwatch.systems.vshard.to_model import GroupModel
from shardwatch.transports import Network

_FEATURES = frozenset(
    {
        Feature.REPLICATION,
        Feature.BUCKET_STORAGE,
        Feature.ROUTERS,
        Feature.ROUTER_LINKS,
        Feature.SHARD_INDEX,
        Feature.MEMORY_QUOTA,
    }
)
_MOST_HOPS = 6  # a router names the masters, and they their replicas: three, unless configs differ
# The stock calls list every replicaset, so asking each storage for them costs the square of the cluster's size.
# Beyond this many replicasets only a few storages are asked, and the short `_bucket`s are read in every poll.
_MANY_REPLICASETS = 16


class _Discovered(NamedTuple):
    members: Members
    answers: Mapping[Endpoint, Answer]

    @property
    def described(self) -> bool:
        """Whether any member of the cluster has told us anything."""
        shards = [shard for group in self.members.groups for shard in group.shards]
        return bool(shards) and (
            any(member.info for shard in shards for member in shard.members)
            or any(answer.routers or answer.storage for answer in self.answers.values())
        )


class Vshard:
    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes) -> None:
        self._settings = settings
        self._network = network
        self._notes = notes
        self._scheduler = Scheduler(network.now, settings.interval)
        self._discovery: Read[_Discovered] = self._scheduler.declare("state", succeeded=lambda found: found.described)
        self._states = StateFetcher(network, self._scheduler, settings.sizes_interval)
        self._schemas = SchemaFetcher(network, self._scheduler, settings.sizes_interval)
        self._contents = ContentsFetcher(network, self._scheduler, settings)
        self._known = notes.read(NOTE, Known) or Known()

    async def poll(self, *, everything: bool) -> Cluster:
        self._scheduler.begin(everything=everything)
        outcome = await self._discovery.run(self._discover)
        assert outcome.value is not None  # a failure is part of each answer
        members, answers = outcome.value
        self._notes.write(NOTE, self._known)
        addresses = members.addresses | {*self._settings.seeds}
        self._states.retain(addresses)

        if outcome.ok:
            groups = await self._read_contents(members.groups)
        else:
            self._scheduler.invalidate()
            groups = [(group, Contents()) for group in members.groups if group.shards]
        await self._network.retain(addresses)

        models = [GroupModel(group, contents, self._settings) for group, contents in groups]
        found = (
            (*gaps.gaps(groups, self._settings.weights), *gaps.other_cluster(members.strangers)) if outcome.ok else ()
        )
        return Cluster(
            outcome.started,
            "vshard",
            identity=self._known.identity,
            features=_FEATURES,
            failure=None if outcome.ok else gaps.failure(answers.values()),
            tiers=tuple(model.tier for model in models),
            raft_groups=tuple(raft_group for model in models for raft_group in model.raft_groups),
            gaps=found,
            parts=self._scheduler.parts,
            sole_witness=any(model.witnesses.none_watch for model in models),
            blind=gaps.blind_spots(contents for _, contents in groups),
            remedies=REMEDIES,
            remedies_by_subject={subject: ROUTER_IS_DOWN for model in models for subject in model.routers_down},
        )

    async def _discover(self) -> _Discovered:
        """Asks all members of the last poll at once, and then those that their answers reveal.

        The first poll starts from the configured addresses alone, since they may now belong to another cluster.
        """
        seeds, last = self._settings.seeds, self._discovery.value()
        members = last.members if last else Members((), ())
        answers: dict[Endpoint, Answer] = {}
        pending = [*seeds, *sorted(members.addresses.difference(seeds), key=str)]
        for _ in range(_MOST_HOPS):
            answers |= await self._states.fetch(pending, _spared_long_replies(members).difference(seeds))
            self._known = topology.update(self._known, answers.values(), seeds)
            members = match(self._known, answers, self._settings)
            if not (pending := sorted(members.addresses - answers.keys(), key=str)):
                break
        return _Discovered(members, answers)

    async def _read_contents(self, groups: tuple[Group, ...]) -> list[tuple[Group, Contents]]:
        schemas = await self._schemas.fetch(shard for group in groups for shard in group.shards)
        contents = await asyncio.gather(*(self._contents.fetch(group, schemas) for group in groups))
        self._contents.retain({group.id: group for group in groups})
        return list(zip(groups, contents, strict=True))


def _spared_long_replies(members: Members) -> set[Endpoint]:
    large = (group for group in members.groups if len(group.shards) > _MANY_REPLICASETS)
    return {member.at for group in large for shard in group.shards[1:-1] for member in shard.members if member.at}
