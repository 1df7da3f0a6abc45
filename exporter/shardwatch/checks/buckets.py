"""Does every bucket have one owner, the right one, and do the routers know it?"""

from collections.abc import Iterator
from typing import Literal

from shardwatch.checks.catalogue import Measure, Result, Severity, Unknown, check, minutes, unseen
from shardwatch.checks.history import History
from shardwatch.checks.movement import buckets_left
from shardwatch.model import Cluster, Feature, Subject, Tier
from shardwatch.text.wording import listing

MOVING = "buckets are moving"
NO_STORAGE_COUNTS = "this version does not show the buckets that each storage holds"


def sharded(cluster: Cluster) -> Iterator[Tier]:
    return (tier for tier in cluster.tiers if tier.bucket_count != 0)


def why_uncounted(cluster: Cluster, tier: Tier) -> str:
    if unread := [storage.name for storage in tier.storages if storage.buckets is None]:
        return cluster.blind.get("buckets") or f"the buckets of {listing(unread)} could not be read"
    return unseen(cluster, "weights") if tier.weight_shares is None else "the tier holds no buckets"


def _is_empty(tier: Tier) -> bool:
    return tier.owned is not None and not any(tier.owned.values()) and not tier.in_transit


def _why_unsettled(tier: Tier, history: History) -> str:
    """Why the storages' counts cannot be taken at face value, if they cannot."""
    movement = history.movement[tier.name]
    if tier.counted_by_routers:
        return NO_STORAGE_COUNTS
    return MOVING if movement.moving else "" if movement.compared else "this needs two polls"


@check(
    "TierNotBootstrapped",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="tier_not_bootstrapped",
    summary="A tier holds no buckets",
    says=("Tier {tier} holds no buckets.", "Tables can be created in it, but every read and write of them fails."),
    fix="Bootstrap the tier.",
)
def not_bootstrapped(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if the tier should have buckets and holds none."""
    for tier in sharded(cluster):
        if tier.owned is None and not any(storage.buckets and storage.buckets.owned for storage in tier.storages):
            yield Unknown(tier.subject, why_uncounted(cluster, tier))
        else:
            yield Measure(tier.subject, int(_is_empty(tier)))


def _miscounted(cluster: Cluster, history: History, fault: Literal["lost", "doubled"]) -> Iterator[Result]:
    for tier in sharded(cluster):
        if _is_empty(tier):
            yield Measure(tier.subject, 0)
        elif tier.census is not None:
            names = getattr(tier.census, fault)
            if names is None:
                why = why_uncounted(cluster, tier) if tier.owned is None else cluster.blind.get("buckets", MOVING)
                yield Unknown(tier.subject, why)
            else:
                yield Measure(tier.subject, len(names), {"total": tier.bucket_count, "ids": listing(names)})
        elif tier.owned is None or tier.bucket_count is None:
            yield Unknown(tier.subject, why_uncounted(cluster, tier))
        elif why := _why_unsettled(tier, history):
            yield Unknown(tier.subject, why)
        else:
            excess = sum(tier.owned.values()) - tier.bucket_count
            yield Measure(tier.subject, max(-excess if fault == "lost" else excess, 0), {"total": tier.bucket_count})


@check(
    "BucketsMissing",
    severity=Severity.CRITICAL,
    hold=minutes(2),
    metric="tier_missing_buckets",
    summary="Buckets have no owner",
    says=(
        "Tier {tier} has buckets with no owner: {value:count} of {total:count}.",
        "Missing: {ids}.",
        "Their rows cannot be found or written reliably, and no rebalance can run.",
    ),
    fix="Find the replicaset that has their rows, and restore them there.",
)
def missing_buckets(cluster: Cluster, history: History) -> Iterator[Result]:
    """Buckets that no replicaset owns."""
    return _miscounted(cluster, history, "lost")


@check(
    "BucketsDuplicated",
    severity=Severity.CRITICAL,
    hold=minutes(2),
    metric="tier_duplicated_buckets",
    summary="Buckets have two owners",
    says=(
        "Tier {tier} has buckets with two owners: {value:count} of {total:count}.",
        "Doubled: {ids}.",
        "Reads by key may go to the empty copy and find nothing, and writes may be split between the two.",
    ),
    fix="Compare the rows of the two copies, and drop the empty one.",
)
def duplicated_buckets(cluster: Cluster, history: History) -> Iterator[Result]:
    """Buckets that two replicasets own."""
    return _miscounted(cluster, history, "doubled")


@check(
    "BucketsDuplicated",
    severity=Severity.WARNING,
    hold=minutes(10),
    metric="tier_stray_buckets",
    needs=Feature.METADATA,
    summary="A stray copy of a shard takes up space",
    says=("Tier {tier} has stray copies: {ids}.", "Nothing reads them, but they take space and can block a move."),
    fix="Check that each has a live copy elsewhere, then drop the stray one.",
)
def stray_buckets(cluster: Cluster, _: History) -> Iterator[Result]:
    """Copies of shards that nothing is routed to, and that await no clean-up."""
    for tier in sharded(cluster):
        if tier.census is None or tier.census.stray is None:
            yield Unknown(tier.subject, unseen(cluster, "buckets"))
        else:
            yield Measure(tier.subject, len(tier.census.stray), {"ids": listing(tier.census.stray), "variant": "stray"})


@check(
    "BucketReplicasDisagree",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="replicaset_buckets_disagree",
    needs=Feature.BUCKET_STORAGE,
    summary="Members of a replicaset hold different buckets",
    says=("Members of {replicaset} hold different buckets: {counts}.", "A failover would lose or double some."),
    fix="Check replication in {replicaset}, and rebuild the member that differs from the master.",
)
def replicas_disagree(cluster: Cluster, history: History) -> Iterator[Result]:
    """1 if members report different buckets while none move."""
    for tier in sharded(cluster):
        if why := _why_unsettled(tier, history):
            yield Unknown(tier.subject, why)
            continue
        for storage in tier.storages:
            live = [member for member in storage.members if member.name not in cluster.down]
            seen = {member.name: member.buckets for member in live if member.buckets is not None}
            if len({(buckets.owned, buckets.digest) for buckets in seen.values()}) > 1:
                counts = listing(f"{name} has {buckets.owned:,}" for name, buckets in seen.items())
                yield Measure(storage.subject, 1, {"counts": counts})
            elif len(seen) < len(live):
                yield Unknown(storage.subject, "the buckets of a member could not be read")
            else:
                yield Measure(storage.subject, 0)


@check(
    "BucketCountMismatch",
    severity=Severity.CRITICAL,
    hold=minutes(2),
    metric="tier_bucket_count_mismatch",
    needs=Feature.BUCKET_STORAGE,
    summary="Instances are configured with different bucket counts",
    says=("Bucket counts differ in tier {tier}: {counts}.", "One key maps to different buckets, so rows go astray."),
    fix="Stop writes, set the count that the storages were bootstrapped with everywhere, and restart what changed.",
)
def count_mismatch(cluster: Cluster, _: History) -> Iterator[Result]:
    """1 if routers and storages are configured with different bucket counts."""
    for tier in sharded(cluster):
        camps: dict[int, list[str]] = {}
        for member in tier.members:
            if member.bucket_count is not None:
                camps.setdefault(member.bucket_count, []).append(member.name)
        if camps:
            counts = "; ".join(f"{count:,} on {listing(names)}" for count, names in sorted(camps.items()))
            yield Measure(tier.subject, int(len(camps) > 1), {"counts": counts})
        else:
            yield Unknown(tier.subject, "no instance shows its bucket count")


def _furthest(tier: Tier) -> dict[str, str | float | None]:
    """The replicaset furthest from its target; of two, the one that is waiting for buckets."""
    owned, targets = tier.owned, tier.targets
    if owned is None or targets is None:
        return {}
    name = max(targets, key=lambda name: (round(abs(owned[name] - targets[name])), targets[name] - owned[name]))
    return {"replicaset": name, "owned": owned[name], "target": targets[name]}


@check(
    "BucketsUnbalanced",
    severity=Severity.INFO,
    hold=0,
    metric="tier_unbalanced_buckets",
    summary="Buckets are not spread by weight",
    says=(
        "Tier {tier} has {value:count} buckets left to move.",
        "{replicaset} holds {owned:count} and should hold {target:count}.",
        "At {rate:number} a second, that takes about {remaining:duration}.",
    ),
    fix="Let the rebalance finish before loading data or changing the topology; `shardwatch wait` tells when.",
)
def unbalanced_buckets(cluster: Cluster, history: History) -> Iterator[Result]:
    """Buckets left to move, while a replicaset is further from its share than the rebalancer tolerates."""
    for tier in sharded(cluster):
        if tier.balanced or _is_empty(tier):
            yield Measure(tier.subject, 0)
        elif (left := buckets_left(tier)) is None:
            yield Unknown(tier.subject, why_uncounted(cluster, tier))
        else:
            rate = history.movement[tier.name].rate
            yield Measure(tier.subject, left, {**_furthest(tier), "rate": rate, "remaining": rate and left / rate})


@check(
    "RebalanceStuck",
    severity=Severity.WARNING,
    hold=minutes(5),
    metric="tier_rebalance_stalled_seconds",
    summary="Buckets should be moving, and are not",
    says=(
        "No bucket in tier {tier} has moved for {value:duration}.",
        "{replicaset} holds {owned:count} and should hold {target:count}.",
        "{replicaset} has {transit:count} in transit.",
        "Data and load stay uneven, and a bucket in transit takes no writes.",
    ),
    fix="Read the log of the master of {replicaset}, and restart the rebalancer.",
)
def rebalance_stuck(cluster: Cluster, history: History) -> Iterator[Result]:
    """Seconds without progress, while the tier is unbalanced or a bucket is in transit."""
    for tier in sharded(cluster):
        movement = history.movement[tier.name]
        if movement.since is None:
            known = tier.balanced or _is_empty(tier)
            yield Measure(tier.subject, 0) if known else Unknown(tier.subject, why_uncounted(cluster, tier))
        elif not movement.idle and not movement.advanced:
            yield Unknown(tier.subject, "progress shows only between two polls")
        elif tier.counted_by_routers and movement.idle <= tier.discovery_seconds:
            yield Unknown(tier.subject, NO_STORAGE_COUNTS)
        elif movement.idle <= movement.patience:
            yield Measure(tier.subject, 0)
        elif transit := {s.name: s.buckets.in_transit for s in tier.storages if s.buckets and s.buckets.in_transit}:
            name = max(transit, key=transit.__getitem__)
            yield Measure(tier.subject, movement.idle, {"replicaset": name, "transit": transit[name]})
        else:
            yield Measure(tier.subject, movement.idle, _furthest(tier))


@check(
    "RouterStale",
    severity=Severity.WARNING,
    hold=minutes(1),
    unless="tier_routers_settling",
    metric="router_misrouted_buckets",
    needs=Feature.ROUTERS,
    summary="A router's bucket map is out of date",
    says=(
        "{instance_name} routes {value:count} or more of the buckets in tier {tier} to the wrong replicaset.",
        "{cost}",
    ),
    fix="Send no writes through {instance_name} until it has caught up, or restart it.",
)
def stale_routers(cluster: Cluster, history: History) -> Iterator[Result]:
    """Buckets, at the least, by which a router's map differs from the storages' while none move."""
    cost = "Requests for them take a detour, or fail if their old owner is down."
    if Feature.TRUSTING_STORAGE in cluster.features:
        cost = "Lookups through it miss rows, and its writes land where no lookup will find them."
    for tier in sharded(cluster):
        if _is_empty(tier):
            continue
        if history.movement[tier.name].moving or tier.owned is None:
            yield Unknown(tier.subject, why_uncounted(cluster, tier) if tier.owned is None else MOVING)
            continue
        for routes in tier.routes:
            subject, wrong = Subject(tier.name, "", routes.router), history.misrouted[tier.name][routes.router]
            yield Unknown(subject, routes.why) if wrong is None else Measure(subject, wrong, {"cost": cost})


@check(
    "WritesDuringStaleRouting",
    severity=Severity.WARNING,
    hold=0,
    metric="tier_unsafe_writes_total",
    needs=Feature.TRUSTING_STORAGE,
    summary="Writes were served while routing was out of date",
    says=(
        "Tier {tier} served {value:count} writes while buckets moved or a router was stale.",
        "Some rows may be on the wrong replicaset, where scans see them and lookups do not.",
    ),
    fix="Run `shardwatch audit` once the buckets have settled, and before the next change of topology.",
)
def unsafe_writes(cluster: Cluster, history: History) -> Iterator[Result]:
    """Writes served while buckets moved or a router was stale. It starts again from 0 after six hours with none."""
    return (Measure(tier.subject, history.unsafe_writes[tier.name]) for tier in sharded(cluster))
