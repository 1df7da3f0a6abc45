"""Why the rebalancer does not run, or what holds it up, in the storages' own words."""

import re

from shardwatch.model.data import Rebalancer
from shardwatch.systems.vshard.members import Group
from shardwatch.systems.vshard.replies import Service, StorageInfo
from shardwatch.text.wording import listing

_REST_SECONDS = 10.0  # after each round, and after finding a storage that lacks the new config
_REPLICASET = re.compile(r'"replicaset_id":"([^"]*)"')
_OBSTACLES = {
    "MASTER_NOT_SYNCED": "the master of {} has not heard from all of its replicas since it became master",
    "Rebalancer is not active": "the master of {} is still sending, or has the rebalancer switched off",
    "buckets during rebalancing": "{} has buckets left over from a move",
    "Connection refused": "it cannot reach the master of {}",
    "Timeout exceeded": "the master of {} does not answer it",
}


def rebalancer_of(group: Group) -> Rebalancer:
    members = [member for shard in group.shards for member in shard.members]
    storages = {member.name: member.answer.storage for member in members if member.answer and member.answer.storage}
    masters = {member.name for member in members if member.answer and member.answer.writable}
    services = [service for storage in storages.values() if (service := _service(storage))]

    # It asks every master before it moves anything, so any one of them can stop it.
    asked = {name: storage for name, storage in storages.items() if name in masters or _service(storage)}
    if disabled := [name for name, storage in asked.items() if _is_disabled(storage)]:
        return Rebalancer(off=f"it was switched off by hand on {listing(disabled)}")
    all_tell = len(storages) == len(members) and all(storage.services is not None for storage in storages.values())
    all_have_masters = all(any(member.name in masters for member in shard.members) for shard in group.shards)
    if all_tell and all_have_masters and not services:
        return Rebalancer(off="the config lets no storage run it")
    return Rebalancer(obstacle=_obstacle(services[0].error, group) if services else "", rest_seconds=_REST_SECONDS)


def _service(storage: StorageInfo) -> Service | None:
    return (storage.services.rebalancer or None) if storage.services else None


def _is_disabled(storage: StorageInfo) -> bool:
    if storage.rebalancer_enabled is not None:
        return not storage.rebalancer_enabled
    service = _service(storage)
    return service is not None and service.activity == "disabled"


def _obstacle(error: str, group: Group) -> str:
    key = _REPLICASET.search(error)
    name = next((shard.name for shard in group.shards if key and shard.key == key[1]), "a replicaset")
    return next((phrase.format(name) for words, phrase in _OBSTACLES.items() if words in error), "")
