"""Replicasets, the tiers that share buckets among them, and what a fair share is."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple

from shardwatch.model.data import Buckets, Census, Rebalancer, Routes, Sizes, Table
from shardwatch.model.drift import Aspect, Drift
from shardwatch.model.instance import Instance, State, Subject
from shardwatch.model.recovery import Redundancy


class Purpose(StrEnum):
    STORAGE = "storage"
    COORDINATOR = "coordinator"  # holds no buckets, but nothing works without its master
    ROUTER = "router"
    ARBITER = "arbiter"


class Holdings(NamedTuple):
    """What would be lost or broken if a replicaset were removed, beyond what its buckets and their sizes show.

    Each entry is a phrase for a sentence. Copies that the other replicasets have too are left out.
    """

    data: tuple[str, ...] = ()  # such as "the tenant schema acme" or "3 tables of its own in database crm"
    senders: tuple[str, ...] = ()  # what still sends to it, or would place new data on it
    unread: tuple[str, ...] = ()  # where we could not look, such as "database crm"


@dataclass(frozen=True)
class Replicaset:
    subject: Subject
    members: tuple[Instance, ...]
    master: str | None = None  # the member that writes are sent to
    purpose: Purpose = Purpose.STORAGE
    weight: float | None = None
    zero_weight: Literal["incomplete", "draining", "user"] = "user"  # why, if the weight is 0
    locked: bool = False  # the rebalancer leaves it alone
    buckets: Buckets | None = None
    uuid: str = ""  # if it goes by another name; commands accept either
    holdings: Holdings | None = None  # None if the system keeps nothing outside its buckets
    redundancy: Redundancy | None = None  # None if the system has no standbys

    @property
    def name(self) -> str:
        return self.subject.replicaset

    @property
    def draining(self) -> bool:
        return self.weight == 0 and self.zero_weight == "draining"

    @cached_property
    def routed_to(self) -> Instance | None:
        return next((member for member in self.members if member.name == self.master), None)

    @cached_property
    def declared_offline(self) -> bool:
        return bool(self.members) and all(member.declared is State.OFFLINE for member in self.members)

    @cached_property
    def offline(self) -> bool:
        """Our own blindness is never enough: somebody else has to miss the master too."""
        if any(member.reachable for member in self.members):
            return self.declared_offline
        return self.routed_to.down if self.routed_to else any(member.down for member in self.members)


class FailedLink(NamedTuple):
    """One instance cannot connect to another, although both answer us."""

    source: str
    target: str
    why: str  # in the server's words
    proved: bool  # requests need this link, and it fails for every user


class Links(NamedTuple):
    failed: tuple[FailedLink, ...] = ()
    all_tried: bool = True


class LargestBucket(NamedTuple):
    name: str  # a phrase, such as "the tenant schema acme"
    bytes: float
    fix: str  # a template for the next step, if it is behind a skew


@dataclass(frozen=True)
class Tier:
    name: str
    replicasets: tuple[Replicaset, ...]
    bucket_count: int | None = None  # 0 where there are no buckets: arbiters, or a plain list of servers
    replication_factor: int | None = None
    tolerance: float = 0.01  # the imbalance that its rebalancer lives with
    at_rest: bool = False  # its rebalancer weighs more than counts, and would move nothing however they stand
    rebalancer: Rebalancer | None = None  # None if the system does not tell
    # Where some buckets are lists, periods or tenants, which can have any size: how many each replicaset has of the
    # others, that are equal parts of a hash range. It is empty if those hold less than half of the data.
    hashed: Mapping[str, int] | None = None
    census: Census | None = None  # None if buckets can only be counted
    counted_by_routers: bool = False  # the storages do not tell, so `Replicaset.buckets` is the routers' word
    progress: Hashable = None  # changes while a move advances, even if no bucket has arrived yet
    routes: tuple[Routes, ...] = ()
    discovery_seconds: float = 0.0  # the longest that a working router trails the last move
    tables: tuple[Table, ...] | None = None
    sizes: Sizes | None = None
    drift: Mapping[Aspect, Drift] = field(default_factory=dict)  # an aspect that is absent does not apply here
    links: Links | None = None  # between its replicasets; None if the system does not try them for us
    # Replicasets that are set aside, as for an isolated tenant, and so have no fair share of the rest.
    dedicated: frozenset[str] = frozenset()
    largest: Mapping[str, LargestBucket] = field(default_factory=dict)  # by replicaset, where buckets have sizes

    @property
    def subject(self) -> Subject:
        return Subject(self.name)

    @cached_property
    def members(self) -> tuple[Instance, ...]:
        return tuple(member for replicaset in self.replicasets for member in replicaset.members)

    @cached_property
    def storages(self) -> tuple[Replicaset, ...]:
        return tuple(replicaset for replicaset in self.replicasets if replicaset.purpose is Purpose.STORAGE)

    @cached_property
    def owned(self) -> Mapping[str, int] | None:
        """Buckets by replicaset, if every one of them could be read."""
        counts = {storage.name: storage.buckets.owned for storage in self.storages if storage.buckets is not None}
        return counts if len(counts) == len(self.storages) else None

    @cached_property
    def in_transit(self) -> int:
        return sum(storage.buckets.in_transit for storage in self.storages if storage.buckets is not None)

    @cached_property
    def weight_shares(self) -> Mapping[str, float] | None:
        weights = {storage.name: storage.weight for storage in self.storages if storage.weight is not None}
        total = sum(weights.values())
        if len(weights) < len(self.storages) or not total:
            return None
        return {name: weight / total for name, weight in weights.items()}

    @cached_property
    def targets(self) -> Mapping[str, float] | None:
        """The buckets that each replicaset should own. Locked ones keep theirs, and pinned ones are a floor."""
        if self.owned is None or self.weight_shares is None:
            return None
        shares = self.weight_shares
        pinned = {storage.name: storage.buckets.pinned for storage in self.storages if storage.buckets is not None}
        left_alone = self.dedicated | {storage.name for storage in self.storages if storage.locked}
        fixed = {name: float(count) for name, count in self.owned.items() if name in left_alone}
        while True:
            free = [name for name in shares if name not in fixed]
            buckets, weight = sum(self.owned.values()) - sum(fixed.values()), sum(shares[name] for name in free)
            fair = {name: buckets * shares[name] / weight if weight else float(self.owned[name]) for name in free}
            floors = {name: float(pinned[name]) for name in free if pinned[name] > fair[name]}
            if not floors:
                return fixed | fair
            fixed |= floors

    @cached_property
    def balanced(self) -> bool | None:
        return self.at_rest or self._counts_even

    @cached_property
    def _counts_even(self) -> bool | None:
        if self.owned is None or self.targets is None:
            return None
        return all(self._tolerates(self.owned[name], target) for name, target in self.targets.items())

    @cached_property
    def fair_shares(self) -> Mapping[str, float] | None:
        """The part of the data that each replicaset should hold.

        A tier with even counts is as fair as whole buckets allow, so its own split is the measure.
        """
        if self.bucket_count == 0:
            return self.weight_shares
        counts = self._even_split() or self.targets
        if counts is None:
            return None
        if any(count for name, count in counts.items() if name not in self.dedicated):
            counts = {name: 0 if name in self.dedicated else count for name, count in counts.items()}
        if not (total := sum(counts.values())):
            return None
        return {name: count / total for name, count in counts.items()}

    def _even_split(self) -> Mapping[str, int] | None:
        if self.hashed is None or self.weight_shares is None or self.owned is None:
            return self.owned if self._counts_even else None
        counts = {name: self.hashed.get(name, 0) for name in self.owned}
        total = sum(counts.values())
        is_even = all(self._tolerates(counts[name], total * share) for name, share in self.weight_shares.items())
        return counts if total and is_even else None

    def _tolerates(self, owned: int, target: float) -> bool:
        if not target:
            return not owned
        # The rebalancer rounds its targets one way or the other before it applies the tolerance.
        beyond_rounding = max(math.floor(target) - owned, owned - math.ceil(target))
        return abs(owned - target) <= 1 or beyond_rounding <= self.tolerance * math.ceil(target)
