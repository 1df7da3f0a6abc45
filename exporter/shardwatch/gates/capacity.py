"""How full each replicaset is, how long its room will last, and what it would take to have enough."""

import math
from typing import NamedTuple

from shardwatch.checks.growth import Usage, bytes_a_day, growth, usage
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Replicaset, Subject, Tier
from shardwatch.text.wording import UNITS

COMFORTABLE = 0.7  # of the quota: fragmentation and a rebalance both need the rest
PLANNED_DAYS = 30
_FULL = 0.85  # of the quota: inserts can fail well before all of it is used


class ReplicasetCapacity(NamedTuple):
    subject: Subject
    used_bytes: float | None
    quota_bytes: float | None  # None where the limit is a disk, which a server does not tell of
    growth_bytes_per_day: float | None  # None until it has been watched for six hours
    days_left: float | None  # None if that is not known, or it does not grow


class Expansion(NamedTuple):
    """What keeps a tier under `COMFORTABLE` for `PLANNED_DAYS`, with replicasets like those that it has."""

    replicasets: int
    instances: int
    buckets_moved: int
    bytes_moved: float


class TierCapacity(NamedTuple):
    tier: str
    replicasets: tuple[ReplicasetCapacity, ...]
    expansion: Expansion | None  # None if a replicaset's use or quota is not known

    @property
    def days_left(self) -> float | None:
        """Until the first of its replicasets is full."""
        return min((each.days_left for each in self.replicasets if each.days_left is not None), default=None)

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [_fullest(self), _outlook(self), _advice(self.expansion)]))


class Room(NamedTuple):
    enough: bool | None
    message: str


def capacity(cluster: Cluster, history: History) -> list[TierCapacity]:
    if cluster.failure:
        return []
    return [_of_tier(tier, history) for tier in cluster.tiers if tier.storages]


def _of_tier(tier: Tier, history: History) -> TierCapacity:
    samples = history[growth].get(tier.name, {})
    replicasets = []
    for storage in tier.storages:
        used, quota = usage(tier, storage) or (None, None)
        daily = bytes_a_day(samples.get(storage.name))
        days_left = max(quota - used, 0) / daily if used is not None and quota and daily and daily > 0 else None
        replicasets.append(ReplicasetCapacity(storage.subject, used, quota, daily, days_left))
    return TierCapacity(tier.name, tuple(replicasets), _expansion(tier, replicasets))


def _expansion(tier: Tier, replicasets: list[ReplicasetCapacity]) -> Expansion | None:
    if any(each.used_bytes is None or each.quota_bytes is None for each in replicasets):
        return None
    in_use = [each for each, storage in zip(replicasets, tier.storages, strict=True) if storage.weight != 0]
    if not in_use:
        return None
    used = sum(each.used_bytes or 0 for each in replicasets)
    needed = used + PLANNED_DAYS * sum(max(each.growth_bytes_per_day or 0, 0) for each in replicasets)
    quota = sum(each.quota_bytes or 0 for each in in_use) / len(in_use)
    more = max(math.ceil(needed / (COMFORTABLE * quota)) - len(in_use), 0)
    members = tier.replication_factor or max(len(storage.members) for storage in tier.storages)
    moved = more / (len(in_use) + more)
    return Expansion(more, more * members, round((tier.bucket_count or 0) * moved), used * moved)


def _fullest(tier: TierCapacity) -> str:
    known = [each for each in tier.replicasets if each.used_bytes is not None]
    if not known:
        return "How much the replicasets hold is not known."
    fullest = max(known, key=lambda each: (each.used_bytes or 0) / (each.quota_bytes or 1))
    name, used = fullest.subject.replicaset, fullest.used_bytes or 0
    if fullest.quota_bytes is None:
        return f"{name} is the largest, with {UNITS['bytes'](used)}."
    share, quota = UNITS["percent"](used / fullest.quota_bytes), UNITS["bytes"](fullest.quota_bytes)
    return f"{name} is the fullest, at {share} of {quota} of memory."


def _outlook(tier: TierCapacity) -> str:
    rates = [each.growth_bytes_per_day for each in tier.replicasets]
    if tier.days_left is not None:
        return f"At the present growth, the first is full in {UNITS['duration'](tier.days_left * 86400)}."
    if None in rates:
        return "Growth is known after six hours of watching."
    daily = sum(rate or 0 for rate in rates)
    return f"The tier grows by {UNITS['bytes'](daily)} a day." if daily > 0 else "The tier is not growing."


def _advice(expansion: Expansion | None) -> str:
    if expansion is None or not expansion.instances:
        return ""
    instances = "1 instance" if expansion.instances == 1 else f"{expansion.instances} instances"
    return (
        f"Add {instances} to stay under {COMFORTABLE:.0%} for {PLANNED_DAYS} days. "
        f"That moves {expansion.buckets_moved:,} buckets and {UNITS['bytes'](expansion.bytes_moved)}."
    )


def room_without(tier: Tier, leaving: Replicaset) -> Room | None:
    """Whether the others can take its data, shared by their weights. None if there are no others."""
    others = [storage for storage in tier.storages if storage is not leaving and storage.weight != 0]
    if not others:
        return None
    moving = usage(tier, leaving)
    usages = {storage.name: known for storage in others if (known := usage(tier, storage))}
    if moving is None or len(usages) < len(others):
        return Room(None, "It is not known whether the others have room for its data.")
    weights = {storage.name: storage.weight or 1.0 for storage in others}
    gains = {name: moving.used * weight / sum(weights.values()) for name, weight in weights.items()}
    after = {name: Usage(known.used + gains[name], known.quota) for name, known in usages.items()}
    name = max(after, key=lambda name: after[name].used / (after[name].quota or 1))
    used, quota = after[name]
    if quota is None:
        size, gain = UNITS["bytes"](used), UNITS["bytes"](gains[name])
        return Room(
            None, f"After a drain {name} would hold {size}, which is {gain} more. See that the disks have room."
        )
    enough = used <= _FULL * quota
    verdict = "The others have room for its data" if enough else "The others have no room for its data"
    return Room(enough, f"{verdict}: the fullest, {name}, would use {used / quota:.0%} of its memory.")
