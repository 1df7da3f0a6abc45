"""Who the members are, pieced together from what each instance says of the others."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from shardwatch.addresses import Endpoint, parse_endpoint
from shardwatch.systems.vshard.answers import DEFAULT_ROUTER, STORAGE, Answer
from shardwatch.systems.vshard.groups import find_groups
from shardwatch.systems.vshard.known import Known, KnownGroup, KnownInstance, KnownMember, KnownReplicaset
from shardwatch.systems.vshard.replies import Config, ConfiguredMember, ConfiguredReplicaset, Peer

DEFAULT_GROUP = "default"


def update(old: Known, answers: Iterable[Answer], seeds: Sequence[Endpoint]) -> Known:
    """What is known after these answers. What they leave unsaid stays as it was."""
    # The storages' configs come first, as the rebalancer goes by one of those.
    ordered = sorted(answers, key=lambda answer: (STORAGE not in answer.roles, not answer.writable))
    old_replicasets = {replicaset.key: replicaset for group in old.groups for replicaset in group.replicasets}
    key_sets = find_groups(ordered, ([replicaset.key for replicaset in group.replicasets] for group in old.groups))
    replicasets = _Replicasets({key for keys in key_sets for key in keys}, old_replicasets, ordered)

    groups = [
        _described(replace(group, replicasets=tuple(map(replicasets.get, sorted(keys)))), ordered)
        for group, keys in _identified(key_sets, old.groups)
    ]
    instances = _instances(old.instances, ordered, groups, seeds)
    return Known(_uniquely_named(_connected(groups, instances, seeds)), instances)


def _identified(key_sets: list[set[str]], old: Sequence[KnownGroup]) -> Iterator[tuple[KnownGroup, set[str]]]:
    """Each set with the old group that it goes on from, or else a new one. Old groups come first."""
    left = [keys for keys in key_sets if keys]
    for group in old:
        if keys := next((keys for keys in left if any(each.key in keys for each in group.replicasets)), None):
            left.remove(keys)
            yield group, keys
    taken = {group.id for group in old}
    free_ids = (str(number) for number in itertools.count(1) if str(number) not in taken)
    for keys in sorted(left, key=min):
        yield KnownGroup(next(free_ids), DEFAULT_GROUP), keys


def _described(group: KnownGroup, answers: Sequence[Answer]) -> KnownGroup:
    """The group with the name that Cartridge or its routers give it, and the routers that Cartridge lists."""
    keys = {replicaset.key for replicaset in group.replicasets}
    for answer, config in _distinct_configs(answers):
        if config.routers is not None and not keys.isdisjoint(config.replicasets):
            routers = (_configured(uuid, router, answer) for uuid, router in sorted(dict(config.routers).items()))
            names = {router.key: router.name for router in group.routers}
            named = tuple(replace(router, name=router.name or names.get(router.key, "")) for router in routers)
            return replace(group, name=config.group or DEFAULT_GROUP, name_is_settled=True, routers=named)
    if group.name_is_settled:
        return group
    router_names = {
        name for answer in answers for name in answer.routers if not keys.isdisjoint(answer.replicasets(name))
    }
    name = group.name if DEFAULT_ROUTER in router_names else min(router_names, default=group.name)
    return replace(group, name=name, name_is_settled=bool(router_names))


def _uniquely_named(groups: Iterable[KnownGroup]) -> tuple[KnownGroup, ...]:
    named: dict[str, KnownGroup] = {}
    for group in groups:
        names = itertools.chain([group.name], (f"{group.name}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name not in named)
        named[name] = replace(group, name=name)
    return tuple(named.values())


def _instances(
    old: Mapping[str, KnownInstance], answers: Sequence[Answer], groups: list[KnownGroup], seeds: Sequence[Endpoint]
) -> dict[str, KnownInstance]:
    group_of = {replicaset.key: group.id for group in groups for replicaset in group.replicasets}

    def groups_in(answer: Answer, roles: Iterable[str]) -> tuple[str, ...]:
        found = (group_id(answer.replicasets(role), group_of) for role in roles)
        return tuple(sorted(set(filter(None, found))))

    instances, configured = {}, set(seeds)
    for answer in answers:
        info, before = answer.info, old.get(str(answer.at))
        if info and (answer.at in configured or answer.routers or before):
            replicaset = info.replicaset.name if info.replicaset else None
            routes = groups_in(answer, (role for role in answer.roles if role != STORAGE))
            now = KnownInstance(info.ids, replicaset or "", groups_in(answer, answer.roles), routes)
            # An instance that has just started may answer before vshard is configured on it.
            says_less = before and before.ids == now.ids and not now.groups
            instances[str(answer.at)] = before if before and says_less else now
        elif before:
            instances[str(answer.at)] = before
    return instances


def group_id(keys: Collection[str], group_of: Mapping[str, str]) -> str | None:
    """The group that most of these replicasets are in."""
    found = [group_of[key] for key in keys if key in group_of]
    return max(sorted(set(found)), key=found.count, default=None)


def _connected(
    groups: list[KnownGroup], instances: Mapping[str, KnownInstance], seeds: Sequence[Endpoint]
) -> list[KnownGroup]:
    """Those that the configured addresses lead to. A former cluster may still run, and its members name each other."""
    ids = {each for seed in seeds if str(seed) in instances for each in instances[str(seed)].groups}
    if not ids:
        return groups
    members = {router.key for group in groups if group.id in ids for router in group.routers}
    for instance in instances.values():
        if not ids.isdisjoint(instance.groups) or not members.isdisjoint(instance.ids):
            ids.update(instance.groups)
    return [group for group in groups if group.id in ids]


class _Replicasets:
    """Lists the members, from the best source to the worst: the first to give a name or an address decides."""

    def __init__(self, keys: set[str], old: Mapping[str, KnownReplicaset], answers: Sequence[Answer]) -> None:
        self._old = {key: old.get(key) or KnownReplicaset(key) for key in keys}
        self._members: dict[str, dict[str, KnownMember]] = {key: {} for key in keys}
        self._configured: dict[str, ConfiguredReplicaset] = {}
        self._complete: set[str] = set()  # replicasets of which somebody listed every member
        self._registered: dict[str, set[str]] = {}  # by replicaset: the instances that its live members know of
        self._uuids: dict[str, str] = {}
        self._locked: dict[str, bool] = {}
        for answer, config in _distinct_configs(answers):
            self._from_config(answer, config)
        for source in (self._from_routers, self._from_replication, self._from_storage):
            for answer in answers:
                source(answer)

    def get(self, key: str) -> KnownReplicaset:
        old, members = self._old[key], dict(self._members[key])
        for before in old.members:
            if now := members.get(before.key):
                members[now.key] = replace(now if now.advertised else before, name=now.name or before.name)
            elif key not in self._complete and before.key in self._registered.get(key, (before.key,)):
                members[before.key] = before
        known = replace(
            old,
            members=tuple(sorted(members.values(), key=lambda member: member.label)),
            uuid=self._uuids.get(key, old.uuid),
            locked=self._locked.get(key, old.locked),
        )
        if (config := self._configured.get(key)) is None:
            return known
        locked = config.lock or self._locked.get(key, False)
        return replace(
            known, name=config.name or "", weight=config.weight, locked=locked, all_writable=config.all_writable
        )

    def _from_config(self, answer: Answer, config: Config) -> None:
        for key, replicaset in config.replicasets.items():
            if (members := self._members.get(key)) is not None:
                self._configured.setdefault(key, replicaset)
                self._complete.add(key)
                for member_key, member in dict(replicaset.members).items():
                    if member_key not in members:
                        members[member_key] = _configured(member_key, member, answer)

    def _from_routers(self, answer: Answer) -> None:
        for router in answer.routers.values():
            if router.config and answer.configs:
                continue  # its config has said all this
            for key, routed in dict(router.replicasets).items():
                for connection in routed.connections:
                    if connection.key:
                        self._add(key, connection.key, answer, parse_uri(connection.uri))
                for member_key in routed.ping_errors:
                    self._complete.add(key)
                    self._add(key, member_key, answer, None)

    def _from_replication(self, answer: Answer) -> None:
        if answer.info is None or (key := answer.own_replicaset(self._members)) is None:
            return
        info, members = answer.info, self._members[key]
        self._uuids.setdefault(key, info.replicaset_ids[-1])
        keyed_by_name = key != info.replicaset_ids[-1]
        itself = Peer(info.uuid, info.name)
        others = [(peer, peer.upstream.peer if peer.upstream else "") for peer in info.peers]
        for peer, uri in ((itself, answer.storage.uri if answer.storage else ""), *others):
            member_key, address = peer.name if keyed_by_name and peer.name else peer.uuid, parse_uri(uri)
            self._registered.setdefault(key, set()).add(member_key)
            # A replica that was removed long ago is still registered, but nobody replicates from it.
            if member_key in members or (key not in self._complete and (address or peer is itself)):
                self._add(key, member_key, answer, address, peer.name)

    def _from_storage(self, answer: Answer) -> None:
        if answer.storage is None:
            return
        if answer.storage.bucket and (own := answer.own_replicaset(self._members)):
            self._locked[own] = self._locked.get(own, False) or answer.storage.bucket.lock
        for key, master in answer.storage.masters.items():
            if key in self._members and key not in self._complete and (address := parse_uri(master.uri)):
                listed = (*self._members[key].values(), *self._old[key].members)
                if all(member.advertised != address for member in listed):
                    self._add(key, master.key or str(address), answer, address)

    def _add(self, key: str, member_key: str, teller: Answer, address: Endpoint | None, name: str | None = "") -> None:
        if (members := self._members.get(key)) is None:
            return
        member = members.get(member_key) or KnownMember(member_key, _as_name(member_key))
        if address and not member.advertised:
            member = replace(member, advertised=address, told_by=teller.at.host)
        members[member_key] = replace(member, name=name) if name and not member.name else member


def _distinct_configs(answers: Iterable[Answer]) -> Iterable[tuple[Answer, Config]]:
    """Each config once, with the first instance that holds it."""
    first: dict[int, tuple[Answer, Config]] = {}
    for answer in answers:
        for config in answer.configs.values():
            first.setdefault(id(config), (answer, config))
    return first.values()


def _configured(key: str, member: ConfiguredMember, teller: Answer) -> KnownMember:
    name = _as_name(key) or member.name or ""
    return KnownMember(key, name, configured_address(member), teller.at.host, member.replicaset or "")


def configured_address(member: ConfiguredMember) -> Endpoint | None:
    host = member.host or "localhost"
    return parse_uri(f"[{host.strip('[]')}]:{member.port}" if ":" in host else f"{host}:{member.port}")


@lru_cache(maxsize=16384)
def parse_uri(uri: str) -> Endpoint | None:
    """None for a Unix socket, which cannot be called from elsewhere."""
    location = uri.rpartition("@")[2].partition("?")[0]
    return parse_endpoint(f"localhost:{location}" if location.isdigit() else location)


def _as_name(key: str) -> str:
    is_uuid = len(key) == 36 and key.count("-") == 4 and not key.strip("0123456789abcdef-")
    return "" if is_uuid else key
