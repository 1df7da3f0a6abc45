"""Which replicasets share their buckets. Configs that have no replicaset in common are separate vshard groups."""

from collections.abc import Collection, Iterable, Sequence

from shardwatch.systems.vshard.answers import STORAGE, Answer


def find_groups(answers: Sequence[Answer], remembered: Iterable[Collection[str]]) -> list[set[str]]:
    """The keys of each group's replicasets: all that anyone names, since a new config spreads slowly.

    The storages' configs say what belongs together, so that one router with a wrong config cannot join two groups.
    """
    groups = _storage_groups(answers)
    described_by_storages = [set(group) for group in groups]
    for answer in answers:
        for role in answer.roles:
            if role != STORAGE:
                _add(groups, answer.replicasets(role))
    for keys in remembered:
        if all(group.isdisjoint(keys) for group in described_by_storages):
            _add(groups, keys)
    return groups


def _storage_groups(answers: Sequence[Answer]) -> list[set[str]]:
    # Storages with the same config share one object, so a thousand of them cost as much as one.
    holders: dict[int, tuple[Collection[str], set[str | None]]] = {}
    for answer in answers:
        if keys := answer.replicasets(STORAGE):
            holders.setdefault(id(keys), (keys, set()))[1].add(answer.own_replicaset(keys))

    groups: list[set[str]] = []
    named_by_others: set[str] = set()
    for keys, replicasets in holders.values():
        overlapping = [group for group in groups if not group.isdisjoint(keys)]
        groups = [*(group for group in groups if group not in overlapping), set(keys).union(*overlapping)]
        named_by_others.update(key for key in keys if replicasets != {key})

    # A replicaset that was taken out of the config goes on naming itself. That counts only if no other one speaks.
    speaking = {key for _, replicasets in holders.values() for key in replicasets}
    return [group if len(group & speaking) == 1 else group & named_by_others for group in groups]


def _add(groups: list[set[str]], keys: Collection[str]) -> None:
    """Puts the keys that are in no group yet into the one that has most of the others."""
    if unplaced := set(keys).difference(*groups):
        nearest = max(groups, key=lambda group: len(group.intersection(keys)), default=set())
        if nearest.isdisjoint(keys):
            groups.append(unplaced)
        else:
            nearest.update(unplaced)
