"""How much each replicaset holds, and how fast that has grown."""

from statistics import median
from typing import NamedTuple

from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster, Replicaset, Tier

SAMPLE_EVERY = 3600.0
WINDOW = 7 * 86400.0
FEWEST_SAMPLES = 7  # six hours
_SAME_SHARE = 0.02  # a greater change in its share of the buckets is a rebalance, and no growth


class Usage(NamedTuple):
    used: float  # bytes of memory where there is a quota, and otherwise of tables and indexes
    quota: float | None


class Samples(NamedTuple):
    bucket_share: float
    points: tuple[tuple[int, int], ...]  # Unix time, and bytes


Growth = dict[str, dict[str, Samples]]  # by tier and replicaset


def usage(tier: Tier, replicaset: Replicaset) -> Usage | None:
    """Members hold the same data, so the one with the least room decides."""
    if memories := [member.memory for member in replicaset.members if member.memory and member.memory.quota]:
        fullest = max(memories, key=lambda memory: memory.arena_used / memory.quota)
        return Usage(fullest.arena_used, fullest.quota)
    has_quota = any(member.memory for member in tier.members)
    if has_quota or tier.sizes is None or replicaset.name not in tier.sizes.totals:
        return None
    _, _, total_bytes = tier.sizes.totals[replicaset.name]
    return None if total_bytes is None else Usage(total_bytes, None)


@tracker(Growth(), note=("growth.1", Growth))
def growth(last: Growth, cluster: Cluster, _: History) -> Growth:
    tiers = {tier.name: _sampled(last.get(tier.name, {}), tier, cluster.at) for tier in cluster.tiers}
    return last if all(last.get(name) is samples for name, samples in tiers.items()) else tiers


def _sampled(last: dict[str, Samples], tier: Tier, now: float) -> dict[str, Samples]:
    """The same object, unless a sample is due."""
    due = [s for s in tier.storages if s.name not in last or not 0 <= now - last[s.name].points[-1][0] < SAMPLE_EVERY]
    new = {}
    for storage in due if not tier.in_transit else ():
        if (now_using := usage(tier, storage)) is None or (tier.bucket_count and storage.buckets is None):
            continue
        share = storage.buckets.owned / tier.bucket_count if storage.buckets and tier.bucket_count else 0.0
        old = last.get(storage.name)
        if old is None or abs(share - old.bucket_share) > _SAME_SHARE * old.bucket_share:
            old = Samples(share, ())
        recent = [point for point in old.points if 0 < now - point[0] <= WINDOW]
        new[storage.name] = Samples(old.bucket_share, (*recent, (int(now), int(now_using.used))))
    if not new:
        return last
    return {storage.name: last[storage.name] for storage in tier.storages if storage.name in last} | new


def bytes_a_day(samples: Samples | None) -> float | None:
    """The median slope between samples half the window apart, which one odd hour does not sway."""
    if samples is None or len(samples.points) < FEWEST_SAMPLES:
        return None
    points = samples.points
    pairs = zip(points, points[len(points) // 2 :], strict=False)
    return 86400 * median((after - before) / (end - start) for (start, before), (end, after) in pairs)
