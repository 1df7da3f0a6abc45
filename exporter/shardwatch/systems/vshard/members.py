"""Which answer belongs to which member, and what each is called. One instance can answer at several addresses."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shardwatch.addresses import Endpoint, dial
from shardwatch.settings import ClusterSettings
from shardwatch.systems.tarantool.vclocks import replicated
from shardwatch.systems.vshard.answers import STORAGE, Answer
from shardwatch.systems.vshard.known import Known, KnownGroup, KnownInstance, KnownMember, KnownReplicaset
from shardwatch.systems.vshard.replies import BoxInfo, Config, RouterInfo
from shardwatch.systems.vshard.topology import DEFAULT_GROUP, configured_address, group_id


@dataclass(frozen=True, slots=True)
class Member:
    """An instance, and what it answered."""

    key: str
    name: str
    replicaset: str  # its name
    advertised: Endpoint | None
    at: Endpoint | None  # where we call it
    answer: Answer | None  # None if it has no address, or another instance answers there

    @property
    def info(self) -> BoxInfo | None:
        return self.answer.info if self.answer else None


@dataclass(frozen=True)
class Shard:
    """A replicaset of storages."""

    known: KnownReplicaset
    name: str
    members: tuple[Member, ...]

    @property
    def key(self) -> str:
        return self.known.key

    @cached_property
    def answers(self) -> list[Answer]:
        """Of the members that can be asked more: the master's first, and then those that are least behind."""
        answers = [member.answer for member in self.members if member.answer and member.answer.can_be_asked]
        return sorted(answers, key=_distance_from_master)


def _distance_from_master(answer: Answer) -> tuple[bool, bool, float]:
    applied = sum(replicated(dict(answer.info.vclock)).values()) if answer.info else 0
    return not answer.writable, not answer.is_vshard_master, -applied


class Router(NamedTuple):
    """One instance, as a router of one group."""

    member: Member
    info: RouterInfo | None  # None if it did not tell
    config: Config | None
    was_a_router: bool  # false for an address of which we only suppose so


@dataclass(frozen=True)
class Group:
    id: str
    name: str
    shards: tuple[Shard, ...]
    routers: tuple[Router, ...]
    other_members: tuple[Member, ...]  # routers that are not storages too, and are shown under this group

    @cached_property
    def members(self) -> list[Member]:
        return [*(member for shard in self.shards for member in shard.members), *self.other_members]


class Members(NamedTuple):
    groups: tuple[Group, ...]
    strangers: tuple[Endpoint, ...]  # configured addresses at which an instance of another cluster has a member's name

    @property
    def addresses(self) -> set[Endpoint]:
        return {member.at for group in self.groups for member in group.members if member.at}


def match(known: Known, answers: Mapping[Endpoint, Answer], settings: ClusterSettings) -> Members:
    matcher = _Matcher(known, answers, settings)
    groups = known.groups or (KnownGroup("", DEFAULT_GROUP),)
    shards = {g.id: tuple(sorted(map(matcher.shard, g.replicasets), key=lambda shard: shard.name)) for g in groups}
    storages = [member for each in shards.values() for shard in each for member in shard.members]
    others = list(matcher.other_members(storages))

    group_of = {replicaset.key: group.id for group in groups for replicaset in group.replicasets}
    routers: dict[str, list[Router]] = {group.id: [] for group in groups}
    shown_under: dict[str, list[Member]] = {group.id: [] for group in groups}
    for member in storages:
        for key, router in _routers(member, matcher.remembered(member), group_of).items():
            routers.get(key, []).append(router)
    for member in others:
        own = {
            key: one for key, one in _routers(member, matcher.remembered(member), group_of).items() if key in routers
        }
        if not own and not (member.answer and member.answer.storage):
            info = next(iter(member.answer.routers.values()), None) if member.answer else None
            listed = any(router.key == member.key for group in groups for router in group.routers)
            own = {groups[0].id: Router(member, info, None, was_a_router=listed or info is not None)}
        for key, router in own.items():
            routers[key].append(router)
        shown_under[min(own, default=groups[0].id)].append(member)

    matched = (Group(g.id, g.name, shards[g.id], tuple(routers[g.id]), tuple(shown_under[g.id])) for g in groups)
    return Members(tuple(matched), tuple(matcher.strangers([*storages, *others])))


def _routers(member: Member, remembered: KnownInstance | None, group_of: Mapping[str, str]) -> dict[str, Router]:
    """By group. Of an instance's two routers of one group, one that is disabled is the one to report."""
    routers = {key: Router(member, None, None, was_a_router=True) for key in (remembered.routes if remembered else ())}
    if (answer := member.answer) is None:
        return routers
    for name, info in sorted(answer.routers.items(), key=lambda item: (not item[1].is_enabled, item[0])):
        key = group_id(answer.replicasets(name), group_of)
        for each in [key] if key else list(routers):
            routers[each] = Router(member, info, answer.configs.get(name), was_a_router=True)
    return routers


def _is_namesake(answer: Answer, known: KnownMember) -> bool:
    """Two clusters can use the same names. An instance of the other one gives itself another address."""
    config = answer.configs.get(STORAGE)
    if config is None or known.advertised is None or (key := answer.own_replicaset(config.replicasets)) is None:
        return False
    itself = dict(config.replicasets[key].members).get(known.key)
    return itself is not None and configured_address(itself) != known.advertised


class _Matcher:
    def __init__(self, known: Known, answers: Mapping[Endpoint, Answer], settings: ClusterSettings) -> None:
        self._known, self._answers, self._settings = known, answers, settings
        self._by_id: dict[str, Answer] = {}
        for answer in answers.values():
            for key in answer.info.ids if answer.info else ():
                self._by_id.setdefault(key, answer)
        replicasets = [replicaset for group in known.groups for replicaset in group.replicasets]
        self._labels = Counter(member.label for replicaset in replicasets for member in replicaset.members)
        wanted = {replicaset.key: self._wanted_name(replicaset) for replicaset in replicasets}
        uses = Counter([*wanted, *(name for key, name in wanted.items() if name != key)])
        self._replicaset_names = {key: name if uses[name] == 1 else key for key, name in wanted.items()}

    def remembered(self, member: Member) -> KnownInstance | None:
        return self._known.instances.get(str(member.at)) if self._known.instances else None

    def shard(self, known: KnownReplicaset) -> Shard:
        name = self._replicaset_names[known.key]
        # A classic config may give two instances one name.
        names = (member.label if self._labels[member.label] == 1 else member.key for member in known.members)
        return Shard(known, name, tuple(map(self._member, known.members, names, [name] * len(known.members))))

    def other_members(self, storages: Sequence[Member]) -> Iterator[Member]:
        """The routers that Cartridge lists, and whatever answers at the configured addresses and is no storage."""
        keys, addresses = {member.key for member in storages}, {member.at for member in storages}
        keys.update(key for member in storages if member.info for key in member.info.ids)
        names, replicasets = {member.name for member in storages}, set(self._replicaset_names.values())
        # An address that has never said who it is may be that of a silent storage, under another host name.
        silent_ports = {member.at.port for member in storages if member.at and member.info is None}
        candidates = [router for group in self._known.groups for router in group.routers]
        for at in self._settings.seeds:
            if instance := self._known.instances.get(str(at)):
                if keys.isdisjoint(instance.ids):
                    name = instance.ids[0] if len(instance.ids) > 1 else ""
                    candidates.append(KnownMember(instance.ids[-1], name, at, replicaset=instance.replicaset))
            elif at.port not in silent_ports:
                candidates.append(KnownMember(str(at), advertised=at))
        for known in candidates:
            name = known.label if known.label not in names else str(known.advertised)
            replicaset = known.replicaset if known.replicaset and known.replicaset not in replicasets else name
            member = self._member(known, name, replicaset)
            never_seen = known.key == str(known.advertised)
            if known.key not in keys and not (never_seen and member.at in addresses):
                keys.add(known.key)
                names.add(name)
                addresses.add(member.at)
                yield member

    def strangers(self, members: Sequence[Member]) -> Iterator[Endpoint]:
        uuids = {member.info.uuid for member in members if member.info}
        seeds = (self._answers[at] for at in self._settings.seeds if at in self._answers)
        return (answer.at for answer in seeds if answer.info and answer.info.uuid not in uuids)

    def _member(self, known: KnownMember, name: str, replicaset: str) -> Member:
        at = self._address(known)
        there = self._answers.get(at) if at else None
        if there and there.info and (known.key in there.info.ids or known.key == str(known.advertised)):
            answer: Answer | None = there
        else:
            elsewhere = self._by_id.get(known.key)
            if elsewhere and not _is_namesake(elsewhere, known):
                answer = elsewhere
            else:
                answer = there if there and there.info is None else None
        return Member(known.key, name, replicaset, known.advertised, answer.at if answer else at, answer)

    def _address(self, known: KnownMember) -> Endpoint | None:
        if known.advertised is None or not known.told_by:
            return known.advertised
        return dial(known.advertised, known.told_by, self._settings.address_map)

    def _wanted_name(self, replicaset: KnownReplicaset) -> str:
        """Our config names a replicaset by the address of any member."""
        keys = {member.key for member in replicaset.members}
        for at, name in self._settings.replicasets.items():
            instance = self._known.instances.get(str(at))
            if instance and not keys.isdisjoint(instance.ids):
                return name
            if any(at in (member.advertised, self._address(member)) for member in replicaset.members):
                return name
        return replicaset.name or replicaset.key
