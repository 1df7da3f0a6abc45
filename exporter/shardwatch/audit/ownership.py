"""Who owns each bucket, and whether that is certain enough to judge rows by."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shardwatch.addresses import Endpoint
from shardwatch.checks.history import History
from shardwatch.checks.movement import misrouted
from shardwatch.errors import UsageError
from shardwatch.gates.load import unsettled_buckets
from shardwatch.model import Cluster, Tier
from shardwatch.text.wording import listing

Span = tuple[int, int, str]  # first bucket, last bucket, replicaset


class CannotJudge(UsageError):
    def __init__(self, why: str) -> None:
        super().__init__(f"cannot audit: {why}")


@dataclass(frozen=True)
class Ownership:
    """One tier, at one moment."""

    tier: str
    spans: Sequence[Span]  # in order, from bucket 1 to the last
    homes: Mapping[str, str]  # each instance's replicaset, by the instance's uuid
    # For each replicaset, its Online members as "uuid/incarnation". An incarnation grows at each return to Online.
    witnesses: Mapping[str, Sequence[str]]
    masters: Mapping[str, str]
    routers: Sequence[Endpoint]  # instances that route to the tier, and whose map is right

    @property
    def bucket_count(self) -> int:
        return self.spans[-1][1]

    @cached_property
    def buckets(self) -> Mapping[str, int]:
        counts = dict.fromkeys(self.witnesses, 0)
        for first, last, replicaset in self.spans:
            counts[replicaset] = counts.get(replicaset, 0) + last - first + 1
        return counts

    @cached_property
    def _firsts(self) -> list[int]:
        return [first for first, _, _ in self.spans]

    def span_of(self, bucket: int) -> Span:
        return self.spans[bisect_right(self._firsts, bucket) - 1]


def joined(spans: Sequence[Span]) -> list[Span] | None:
    """With neighbours of one owner as one span. None if a bucket is left out or listed twice."""
    whole: list[Span] = []
    for first, last, owner in spans:
        if first != (whole[-1][1] + 1 if whole else 1) or last < first:
            return None
        whole.append((whole.pop()[0] if whole and whole[-1][2] == owner else first, last, owner))
    return whole or None


def right_routers(tier: Tier) -> set[str]:
    """Those whose map has the counts that the storages report."""
    return {router for router, wrong in misrouted(tier).items() if wrong == 0}


def doubts(cluster: Cluster, tier: Tier) -> Iterator[str]:
    """Why the rows of a tier cannot be judged now, the gravest reason first."""
    for storage in tier.storages:
        if storage.offline:
            yield f"{storage.name} is offline, and a count would leave its rows out without an error."
        elif not (storage.routed_to and storage.routed_to.reachable):
            yield f"The master of {storage.name} does not answer."
    if tier.owned is None:
        yield from (f"{gap.what} {gap.fix}" for gap in cluster.gaps)
    elif not any(tier.owned.values()):
        yield f"Tier {tier.name} has no buckets yet."
    # A load needs every router to be right. A count needs only one.
    right = right_routers(tier)
    trusted = replace(tier, routes=tuple(routes for routes in tier.routes if not right or routes.router in right))
    alone = replace(cluster, tiers=(trusted,))
    yield from unsettled_buckets(alone, trusted, History().after(alone))
    if littered := [storage.name for storage in tier.storages if storage.buckets and storage.buckets.garbage]:
        yield f"Rows of buckets that have just moved are still being deleted from {listing(littered)}."
    counts = [routes.counts for routes in trusted.routes]
    if len({routes.digest for routes in tier.routes if routes.counts in counts[:1]}) > 1:
        yield f"Routers disagree on which buckets of tier {tier.name} each replicaset owns."
    if not right:
        yield f"No router has shown a current map of tier {tier.name}."


def upsets(ownership: Ownership, tier: Tier) -> Iterator[str]:
    """What is sure to spoil a count that is under way. Silence is not: a heavy bucket can keep a master busy."""
    for storage in tier.storages:
        if storage.declared_offline:
            yield f"{storage.name} went offline during the count, which then leaves its rows out without an error."
        elif (held := storage.buckets) and (held.in_transit or held.owned != ownership.buckets.get(storage.name, 0)):
            yield f"Buckets of tier {tier.name} began to move during the count."
