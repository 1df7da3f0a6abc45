"""Is it safe to load data? A condition that could not be read is not met."""

from collections.abc import Iterator, Mapping

from shardwatch.checks.buckets import NO_STORAGE_COUNTS
from shardwatch.checks.diagnosis import Diagnosis
from shardwatch.checks.drift import harmful_drift
from shardwatch.checks.history import History
from shardwatch.checks.movement import misroutings, movements
from shardwatch.model import Cluster, Feature, Purpose, Tier
from shardwatch.text.wording import listing


def obstacles(cluster: Cluster, history: History, diagnosis: Diagnosis) -> list[str]:
    """What stands in the way at this one poll, as sentences."""
    found = [finding.headline for finding in diagnosis.blocking]
    if cluster.failure:
        return found
    for tier in cluster.tiers:
        found += unsettled_buckets(cluster, tier, history) + harmful_drift(tier)
    return found or _unknown(cluster, diagnosis)


def _unknown(cluster: Cluster, diagnosis: Diagnosis) -> list[str]:
    if not diagnosis.blocking_unknown:
        return []
    by_routers = {tier.subject for tier in cluster.tiers if tier.counted_by_routers}
    # An arbiter takes no data, so it is enough that it answers.
    arbiters = {
        (replicaset.subject.tier, replicaset.name)
        for replicaset in cluster.replicasets
        if replicaset.purpose is Purpose.ARBITER
    }
    return list(
        dict.fromkeys(
            f"{check.name} is unknown: {why}."
            for check, (subject, why) in diagnosis.blocking_unknown
            if subject not in by_routers and (subject.tier, subject.replicaset) not in arbiters
        )
    )


def unsettled_buckets(cluster: Cluster, tier: Tier, history: History) -> list[str]:
    """Why the buckets of a tier are not all in place, or its routers do not all know where.

    The checks of buckets are unknown for a poll after any change of a count. This asks what they would, at once.
    """
    owned = tier.owned
    if tier.bucket_count == 0:
        return []
    if tier.in_transit:
        return [f"Buckets are moving in tier {tier.name}."]
    if owned is None:
        return [f"The buckets of tier {tier.name} cannot be counted: {cluster.blind.get('buckets', 'no answer')}."]
    if not any(owned.values()):
        return []
    if miscounted := _miscounted(tier, owned):
        return [miscounted]
    return list(_stale_routers(tier, history)) if Feature.ROUTERS in cluster.features else []


def _miscounted(tier: Tier, owned: Mapping[str, int]) -> str:
    if tier.census is not None and (tier.census.lost is None or tier.census.doubled is None):
        return f"The buckets of tier {tier.name} could not all be accounted for."
    if tier.census is None and sum(owned.values()) != tier.bucket_count:
        return f"The buckets of tier {tier.name} add up to {sum(owned.values()):,}."
    for storage in tier.storages:
        if any(member.buckets and member.buckets.owned != owned[storage.name] for member in storage.members):
            return f"Replicas in tier {tier.name} do not hold the same buckets as their masters."
    targets = tier.targets
    if tier.counted_by_routers and targets and any(abs(owned[name] - targets[name]) > 1 for name in owned):
        return f"Tier {tier.name} may still be moving its last buckets, and {NO_STORAGE_COUNTS}."
    return ""


def _stale_routers(tier: Tier, history: History) -> Iterator[str]:
    if stale := [router for router, buckets in history[misroutings][tier.name].items() if buckets]:
        yield f"The map of tier {tier.name} is stale on {listing(stale)}."
    unread: dict[str, list[str]] = {}
    for routes in tier.routes:
        if routes.counts is None and not routes.failing:
            unread.setdefault(routes.why, []).append(routes.router)
    for why, routers in unread.items():
        yield f"The map of tier {tier.name} has not been read from {listing(routers)}: {why}."


class Barrier:
    """Ready takes two clear polls in a row, with no bucket moved between them."""

    def __init__(self) -> None:
        self._was_clear = False

    def waiting_for(self, cluster: Cluster, history: History, diagnosis: Diagnosis) -> tuple[str, ...]:
        found = obstacles(cluster, history, diagnosis)
        was_clear, self._was_clear = self._was_clear, not found
        if not found and (not was_clear or any(movement.changed for movement in history[movements].values())):
            found = ["All is well, and a second poll has yet to confirm it."]
        return tuple(found)
