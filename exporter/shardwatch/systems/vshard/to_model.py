"""One group's answers and contents, as a tier of the model."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from shardwatch.model import Instance, Purpose, RaftGroup, Replicaset, Subject, Tier
from shardwatch.model.drift import Aspect, Drift
from shardwatch.settings import ClusterSettings
from shardwatch.systems.tarantool.discovery import discovery_seconds
from shardwatch.systems.vshard import replication
from shardwatch.systems.vshard.answers import STORAGE, Answer
from shardwatch.systems.vshard.census import configured_count
from shardwatch.systems.vshard.drift import compare_instances, with_proved_impact
from shardwatch.systems.vshard.fetch_contents import Contents
from shardwatch.systems.vshard.instances import as_storage, instance_of, write_refusal
from shardwatch.systems.vshard.members import Group, Member, Shard
from shardwatch.systems.vshard.rebalancer import rebalancer_of
from shardwatch.systems.vshard.routers import routes_of
from shardwatch.systems.vshard.witnesses import Witnesses

_DEFAULT_DISBALANCE_PERCENT = 1


@dataclass(frozen=True)
class GroupModel:
    group: Group
    contents: Contents
    settings: ClusterSettings

    @cached_property
    def tier(self) -> Tier:
        group, contents = self.group, self.contents
        return Tier(
            group.name,
            (*map(self._storages, group.shards), *self._routers()),
            bucket_count=contents.bucket_count,
            tolerance=self._disbalance_percent() / 100,
            rebalancer=rebalancer_of(group),
            census=contents.census,
            routes=tuple(routes_of(group, contents.replicasets, routers_are_warm=self.settings.routers_are_warm)),
            discovery_seconds=discovery_seconds(held.owned for held in contents.replicasets.values() if held),
            tables=contents.tables,
            sizes=contents.sizes,
            drift=self._drift(),
        )

    @cached_property
    def raft_groups(self) -> list[RaftGroup]:
        return [
            replication.raft_group(replicaset.subject, shard.members, replicaset.members)
            for shard, replicaset in zip(self.group.shards, self.tier.storages, strict=True)
            if any(member.raft for member in replicaset.members)
        ]

    @property
    def routers_down(self) -> list[Subject]:
        down = {routes.router for routes in self.tier.routes if routes.down}
        return [member.subject for member in self.tier.members if member.name in down] if down else []

    @cached_property
    def witnesses(self) -> Witnesses:
        return Witnesses(self.group)

    @cached_property
    def _answers(self) -> list[Answer]:
        return [answer for shard in self.group.shards for answer in shard.answers]

    @cached_property
    def _uses_crud(self) -> bool:
        return any(answer.writable and answer.storage and answer.storage.serves_crud for answer in self._answers)

    def _disbalance_percent(self) -> float:
        configs = (answer.configs[STORAGE] for answer in self._answers if STORAGE in answer.configs)
        told = (config.disbalance_threshold for config in configs)
        return next((percent for percent in told if percent is not None), _DEFAULT_DISBALANCE_PERCENT)

    def _drift(self) -> dict[Aspect, Drift]:
        drift, contents = compare_instances(self.group), self.contents
        if contents.schema_drift is not None:
            drift[Aspect.SCHEMA] = with_proved_impact(
                contents.schema_drift, contents.replicasets, contents.sizes, uses_crud=self._uses_crud
            )
        return drift

    def _routers(self) -> list[Replicaset]:
        by_replicaset: defaultdict[str, list[Instance]] = defaultdict(list)
        for member in self.group.other_members:
            by_replicaset[member.replicaset].append(instance_of(member, self.group.name))
        return [
            Replicaset(Subject(self.group.name, name), tuple(members), purpose=Purpose.ROUTER)
            for name, members in by_replicaset.items()
        ]

    def _storages(self, shard: Shard) -> Replicaset:
        known, buckets = shard.known, self.contents.replicasets.get(shard.name)
        master, elects = self.witnesses.master(shard), replication.holds_elections(shard.members)
        return Replicaset(
            Subject(self.group.name, shard.name),
            tuple(self._storage(member, shard, master, elects=elects) for member in shard.members),
            master=master.name if master else None,
            weight=self._weight(shard),
            zero_weight="draining" if buckets and (buckets.owned or buckets.in_transit) else "user",
            locked=known.locked,
            buckets=buckets,
            uuid=shard.key if shard.key != shard.name else "",
            holdings=self.contents.holdings.get(shard.name),
        )

    def _weight(self, shard: Shard) -> float | None:
        if shard.known.weight is not None:
            return shard.known.weight
        if shard.answers and all(answer.may_not_probe for answer in shard.answers):
            return None  # it may be locked, and would then keep its buckets whatever its weight
        return self.settings.weights.get(shard.name, self.settings.weights.get(shard.key))

    def _storage(self, member: Member, shard: Shard, master: Member | None, *, elects: bool) -> Instance:
        instance, answer = instance_of(member, self.group.name), member.answer
        if answer is None or not instance.reachable:
            return replace(instance, confirmed_down=self.witnesses.is_down(member, shard), can_vote=elects)
        info = answer.info
        broken = replication.broken_links(info, shard.members, master) if info else None
        instance = replace(
            as_storage(instance, answer),
            buckets=self.contents.members.get(answer.at),
            bucket_count=self._bucket_count(answer),
            can_vote=elects,
            raft=replication.raft(info, shard.members, answer.time) if info and elects else None,
            broken_links=None if broken is None else len(broken),
            broken_peers=None if broken is None else frozenset(broken),
            lag=replication.lag(info, master) if info and info.ro else None,
        )
        if member is master:
            return self._as_master(instance, answer, shard)
        # With Cartridge's all_rw every member is writable on purpose, and routers still write to one.
        return replace(instance, read_only=True, writes=None) if info and shard.known.all_writable else instance

    def _as_master(self, instance: Instance, answer: Answer, shard: Shard) -> Instance:
        reading = self.contents.schemas.get(shard.name)
        is_sync = reading is not None and reading.schema is not None and reading.schema.has_sync_spaces
        held = self.contents.replicasets.get(shard.name)
        needs_crud = self._uses_crud and held is not None and held.owned > 0
        return replace(
            instance,
            write_refusal=write_refusal(answer, has_sync_spaces=is_sync, others_serve_crud=needs_crud),
            write_quorum=replication.write_quorum(answer) if is_sync and answer.writable else None,
        )

    def _bucket_count(self, answer: Answer) -> int | None:
        configured, highest = configured_count(answer), self.contents.highest_bucket
        # Ids beyond a configured count prove that the storages were bootstrapped with another.
        if highest == self.contents.bucket_count and (configured is None or self._all_count_too_few):
            return highest
        return configured

    @cached_property
    def _all_count_too_few(self) -> bool:
        routed = (router.info.bucket_count for router in self.group.routers if router.info)
        counts = filter(None, (*routed, *map(configured_count, self._answers)))
        return max(counts, default=0) < self.contents.highest_bucket
