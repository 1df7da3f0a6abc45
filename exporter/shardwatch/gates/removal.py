"""Can a replicaset be removed? Only if it holds nothing, and nothing sends to it."""

from collections.abc import Iterator

from shardwatch.checks.history import History
from shardwatch.checks.movement import movements
from shardwatch.errors import UsageError
from shardwatch.gates.answers import Answer, Obstacle, unreadable
from shardwatch.gates.capacity import room_without
from shardwatch.gates.stopping import can_stop, of_the_whole_cluster
from shardwatch.model import Cluster, Feature, Purpose, Replicaset, Tier
from shardwatch.text.address_facts import address_facts
from shardwatch.text.wording import fill, listing

DRAIN = "Drain"  # the name of a system's remedy that empties {replicaset}
_ANY_DRAIN = "Move its data to the other replicasets first."
_AUDIT = "Find the rows with the audit command, and move them with repair."


def replicaset_named(cluster: Cluster, name: str) -> Replicaset:
    found = [each for each in cluster.replicasets if name in (each.name, each.uuid, f"{each.subject.tier}/{each.name}")]
    if len(found) > 1:
        raise UsageError(f"several tiers have a replicaset {name}: write {found[0].subject.tier}/{name}")
    if not found:
        known = listing(each.name for each in cluster.replicasets)
        raise UsageError(f"the cluster has no replicaset {name}; its replicasets are {known}")
    return found[0]


def can_remove(cluster: Cluster, history: History, replicaset: Replicaset) -> Answer:
    if replicaset.purpose is Purpose.COORDINATOR:
        return Answer((Obstacle(f"{replicaset.name} is the coordinator, which holds the map of the cluster."),))
    if replicaset.purpose is not Purpose.STORAGE:
        # A PostgreSQL server that is in no map may still have its tables.
        held = _holdings(replicaset) if replicaset.redundancy else ()
        return Answer.of([*can_stop(cluster, replicaset.members).obstacles, *held])
    tier = cluster.tier_of(replicaset.subject)
    if len(tier.storages) == 1 and _holds_buckets(replicaset):
        why = f"{replicaset.name} is the only replicaset of tier {tier.name}, so its data has nowhere to go."
        return Answer((Obstacle(why, "Add another replicaset first."),))
    obstacles = [
        *_buckets(cluster, tier, replicaset, history),
        *_rows(cluster, tier, replicaset),
        *_holdings(replicaset),
        *_routers(cluster, tier, replicaset),
        *_without_its_members(cluster, replicaset),
    ]
    if "members" in cluster.blind:
        obstacles.append(unreadable(f"Not every member of the cluster is known: {cluster.blind['members']}."))
    remarks = []
    if _holds_buckets(replicaset) and (room := room_without(tier, replicaset)):
        if room.enough is False:
            obstacles.append(
                Obstacle(room.message, "Add a replicaset, or give the others more memory, before a drain.")
            )
        else:
            remarks.append(room.message)
    if tier.bucket_count == 0:
        remarks.append("The application chooses the shard for each query, so see that it no longer chooses this one.")
    return Answer.of(obstacles, remarks)


def _without_its_members(cluster: Cluster, replicaset: Replicaset) -> Iterator[Obstacle]:
    """They leave one by one, and the quorum shrinks as they do. That is safe to count on only if the rest are up."""
    names = {member.name for member in replicaset.members}
    for leaving in [names] if cluster.down - names else [{name} for name in sorted(names)]:
        yield from of_the_whole_cluster(cluster, leaving)


def _holds_buckets(replicaset: Replicaset) -> bool:
    return bool(replicaset.buckets and replicaset.buckets.owned)


def _drain_step(cluster: Cluster, replicaset: Replicaset) -> str:
    # A PostgreSQL server is named by the address at which the cluster knows it.
    facts = {**replicaset.subject.labels, **address_facts((replicaset.routed_to or replicaset.members[0]).name)}
    own = cluster.remedies_by_subject.get(replicaset.subject, {})
    return fill(own.get(DRAIN) or cluster.remedies.get(DRAIN, ""), facts) or _ANY_DRAIN


def _buckets(cluster: Cluster, tier: Tier, replicaset: Replicaset, history: History) -> Iterator[Obstacle]:
    name, buckets = replicaset.name, replicaset.buckets
    if tier.bucket_count == 0:
        return
    if buckets is None or (tier.counted_by_routers and not buckets.owned):
        yield unreadable(
            f"The buckets of {name} cannot be counted: {cluster.blind.get('buckets', 'it does not tell')}."
        )
        return
    under_way = replicaset.weight == 0 and not (tier.rebalancer and tier.rebalancer.off)
    drain = "Let the drain finish." if under_way else _drain_step(cluster, replicaset)
    if buckets.pinned:
        yield Obstacle(f"{name} holds pinned buckets, which never move: {buckets.pinned:,}.", "Unpin them.")
    if buckets.active and replicaset.locked:
        yield Obstacle(f"{name} is locked, so its buckets never move.", "Unlock it.")
    elif buckets.active:
        yield Obstacle(f"{name} holds {buckets.active:,} of the {tier.bucket_count or 0:,} buckets.", drain)
    if buckets.in_transit or buckets.garbage or (not buckets.owned and history[movements][tier.name].changed):
        yield Obstacle(f"The last buckets of {name} are still moving, or being cleaned up.", "Let the drain finish.")
    if not buckets.owned and replicaset.weight is None:
        yield unreadable(f"The weight of {name} is not known: {cluster.why_unknown('weights')}.")
    elif not buckets.owned and replicaset.weight:
        yield Obstacle(f"{name} has weight {replicaset.weight:g}, so it would be given buckets again.", drain)


def _rows(cluster: Cluster, tier: Tier, replicaset: Replicaset) -> Iterator[Obstacle]:
    """Those that stay behind when all of its buckets have left."""
    name, sizes = replicaset.name, tier.sizes
    # On PostgreSQL every row is in a shard, or in a table that is among the holdings.
    if tier.tables == () or Feature.BUCKET_STORAGE not in cluster.features:
        return
    buckets = replicaset.buckets
    if buckets is None or buckets.owned or buckets.in_transit or buckets.garbage:
        return
    if sizes is None or name not in sizes.replicasets:
        yield unreadable(f"The rows on {name} cannot be counted: {cluster.why_unknown('tables')}.")
        return
    place = sizes.replicasets.index(name)
    if sizes.buckets[place]:
        yield unreadable(f"The rows on {name} were last counted before its buckets had left.")
        return
    holding, uncounted = {}, []
    for each in sizes.tables:
        rows = each.rows[place]
        if each.table.estimated:
            # Vinyl counts deleted rows too, until it compacts them.
            rows = each.misplaced[place] if each.misplaced else None
        if rows:
            holding[each.table.name] = rows
        elif rows is None and each.data_bytes[place] != 0:
            uncounted.append(each.table.name)
    if holding:
        what = f"{name} holds rows of {listing(holding)} outside any bucket of its own: {sum(holding.values()):,.0f}."
        yield Obstacle(what, _AUDIT)
    if uncounted:
        yield unreadable(f"{name} does not tell how many rows it has of {listing(uncounted)}.", _AUDIT)


def _holdings(replicaset: Replicaset) -> Iterator[Obstacle]:
    if (holdings := replicaset.holdings) is None:
        if replicaset.redundancy:
            yield unreadable(f"What {replicaset.name} holds has not been read.", "Look in each of its databases.")
        return
    if holdings.data:
        yield Obstacle(f"{replicaset.name} holds {listing(holdings.data)}.", "Move that elsewhere, or drop it.")
    for sender in holdings.senders:
        yield Obstacle(f"{replicaset.name} is still in use: {sender}.")
    if holdings.unread:
        yield unreadable(f"What {replicaset.name} holds could not be read in {listing(holdings.unread)}.")


def _routers(cluster: Cluster, tier: Tier, replicaset: Replicaset) -> Iterator[Obstacle]:
    if Feature.ROUTERS not in cluster.features or _holds_buckets(replicaset):
        return
    # One that learns on demand keeps an old route until it is used, and drops it when the replicaset leaves its config.
    running = [each for each in tier.routes if not (each.down or each.on_demand or each.router in cluster.down)]
    if sending := [routes.router for routes in running if routes.counts and routes.counts.get(replicaset.name)]:
        why = f"Requests are still routed to {replicaset.name} by {listing(sending)}."
        yield Obstacle(why, "Let the routers learn of the move.")
    unread: dict[str, list[str]] = {}
    for routes in running:
        if routes.counts is None:
            unread.setdefault(routes.why, []).append(routes.router)
    for why, routers in unread.items():
        yield unreadable(f"The map of tier {tier.name} has not been read from {listing(routers)}: {why}.")
    if not tier.routes:
        yield unreadable(f"No router of tier {tier.name} is known.", "List the routers among the addresses.")
