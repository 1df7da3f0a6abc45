"""Is it safe to load data? A condition that could not be read is not met."""

from collections.abc import Iterator

from shardwatch.checks.buckets import NO_STORAGE_COUNTS, sharded
from shardwatch.checks.diagnosis import Diagnosis
from shardwatch.checks.history import History
from shardwatch.model import Cluster, Feature
from shardwatch.text.wording import fill, listing

# By `Check.key`. Each of these blocks a load when it is found.
_MUST_PASS = frozenset(
    {
        "ClusterUnreachable",
        "ReplicasetOffline",
        "ReplicasetOffline.warning",
        "ReplicasetReadOnly",
        "MultipleMasters",
        "InstanceOffline",
        "InstanceUnreachable",
        "RouterFailing",
        "ReplicationBroken",
        "ReplicationLag",
        "RaftNoLeader",
        "ReplicasetIncomplete",
        "TierNotBootstrapped",
        "BucketsMissing",
        "BucketsDuplicated",
        "BucketReplicasDisagree",
        "BucketCountMismatch",
        "BucketsUnbalanced",
        "MemoryHigh.critical",
        "SyncReplicaMissing",
        "MetadataOutOfSync",
        "TransactionManagerDown",
        "MonitoringIncomplete",
    }
)
# These are unknown for a poll after any change of a count. `_buckets` asks what they would, without waiting.
_NEED_TWO_POLLS = frozenset({"BucketsMissing", "BucketsDuplicated", "BucketReplicasDisagree"})


def obstacles(cluster: Cluster, history: History, diagnosis: Diagnosis) -> list[str]:
    """What stands in the way at this one poll, as sentences."""
    found = [fill(f.check.says[0], f.facts) or f.message for f in diagnosis.exceeded if f.check.key in _MUST_PASS]
    if cluster.failure:
        return found
    found += _buckets(cluster, history)
    if found:
        return found
    by_routers = {tier.subject for tier in cluster.tiers if tier.counted_by_routers}
    return list(
        dict.fromkeys(
            f"{check.name} is unknown: {unknown.why}."
            for check, unknown in diagnosis.unknown
            if check.key in _MUST_PASS - _NEED_TWO_POLLS and unknown.subject not in by_routers
        )
    )


def _buckets(cluster: Cluster, history: History) -> Iterator[str]:
    for tier in sharded(cluster):
        owned, targets = tier.owned, tier.targets
        if tier.in_transit:
            yield f"Buckets are moving in tier {tier.name}."
        elif owned is None:
            yield f"The buckets of tier {tier.name} cannot be counted: {cluster.blind.get('buckets', 'no answer')}."
        elif not any(owned.values()):
            continue
        elif tier.census is not None and (tier.census.lost is None or tier.census.doubled is None):
            yield f"The buckets of tier {tier.name} could not all be accounted for."
        elif tier.census is None and sum(owned.values()) != tier.bucket_count:
            yield f"The buckets of tier {tier.name} add up to {sum(owned.values()):,}."
        elif any(m.buckets and m.buckets.owned != owned[s.name] for s in tier.storages for m in s.members):
            yield f"Replicas in tier {tier.name} do not hold the same buckets as their masters."
        elif tier.counted_by_routers and targets and any(abs(owned[name] - targets[name]) > 1 for name in owned):
            yield f"Tier {tier.name} may still be moving its last buckets, and {NO_STORAGE_COUNTS}."
        elif Feature.ROUTERS in cluster.features:
            wrong = history.misrouted[tier.name]
            if stale := [router for router, buckets in wrong.items() if buckets]:
                yield f"The map of tier {tier.name} is stale on {listing(stale)}."
            for why in dict.fromkeys(
                routes.why for routes in tier.routes if routes.counts is None and not routes.failing
            ):
                routers = listing(
                    routes.router for routes in tier.routes if routes.counts is None and routes.why == why
                )
                yield f"The map of tier {tier.name} has not been read from {routers}: {why}."


class Barrier:
    """Ready takes two clear polls in a row, with no bucket moved between them."""

    def __init__(self) -> None:
        self._was_clear = False

    def waiting_for(self, cluster: Cluster, history: History, diagnosis: Diagnosis) -> tuple[str, ...]:
        found = obstacles(cluster, history, diagnosis)
        was_clear, self._was_clear = self._was_clear, not found
        if not found and (not was_clear or any(movement.changed for movement in history.movement.values())):
            found = ["All is well, and a second poll has yet to confirm it."]
        return tuple(found)
