"""Why a tier's rows cannot be judged now. The gravest reason comes first."""

from collections.abc import Iterator
from dataclasses import replace

from shardwatch.checks.history import History
from shardwatch.checks.movement import misrouted
from shardwatch.gates.load import unsettled_buckets
from shardwatch.model import Cluster, Feature, Tier
from shardwatch.text.wording import listing


def with_current_routers(tier: Tier) -> Tier:
    """A load needs every router to be right, and a count only one. If none is, all stay, to be named."""
    current = {router for router, wrong in misrouted(tier).items() if wrong == 0}
    return replace(tier, routes=tuple(routes for routes in tier.routes if routes.router in current or not current))


def unsettled(cluster: Cluster, tier: Tier) -> list[str]:
    """Of the buckets, and of the routers that `tier` lists."""
    alone = replace(cluster, tiers=(tier,))
    return unsettled_buckets(alone, tier, History().after(alone))


def obstacles(cluster: Cluster, tier: Tier, *, needs_router: bool) -> Iterator[str]:
    for storage in tier.storages:
        if storage.offline:
            yield f"{storage.name} is offline, and a count would leave its rows out."
        elif not (storage.routed_to and storage.routed_to.reachable):
            yield f"The master of {storage.name} does not answer."
    if tier.tables is None:
        why = cluster.why_unknown("tables")
        yield f"The tables are not known: {why}. The user needs all that `shardwatch grants` prints."
    if Feature.ROUTERS in cluster.features:
        yield from _bucket_obstacles(cluster, tier, needs_router)


def _bucket_obstacles(cluster: Cluster, tier: Tier, needs_router: bool) -> Iterator[str]:
    if tier.owned is None:
        yield from (f"{gap.what} {gap.fix}" for gap in cluster.gaps)
    elif not any(tier.owned.values()):
        yield f"Tier {tier.name} has no buckets yet."
    trusted = with_current_routers(tier) if needs_router else replace(tier, routes=())
    yield from unsettled(cluster, trusted)
    if littered := [storage.name for storage in tier.storages if storage.buckets and storage.buckets.garbage]:
        yield f"Rows of buckets that have just moved are still being deleted from {listing(littered)}."
    right_counts = [routes.counts for routes in trusted.routes[:1]]
    if len({routes.digest for routes in tier.routes if routes.counts in right_counts}) > 1:
        yield f"Routers disagree on which buckets of tier {tier.name} each replicaset owns."


def disturbances(before: Tier, now: Tier) -> Iterator[str]:
    """What is sure to spoil a count that is under way. Silence is not: a heavy bucket can keep a master busy."""
    # Where tables bring their own shards, a new table changes the counts and moves nothing.
    owned = (before.owned or {}) if before.bucket_count == now.bucket_count else {}
    for storage in now.storages:
        held = storage.buckets
        if storage.declared_offline:
            yield f"{storage.name} went offline during the count, which then leaves its rows out without an error."
        elif held and (held.in_transit or held.owned != owned.get(storage.name, held.owned)):
            yield f"Buckets of tier {now.name} began to move during the count."
