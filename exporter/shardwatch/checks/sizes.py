"""Whether a tier's sizes can be judged, and how each table is placed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shardwatch.checks.buckets import MOVING, why_uncounted
from shardwatch.checks.catalogue import View
from shardwatch.checks.history import History, tracker
from shardwatch.checks.movement import movements
from shardwatch.checks.placement import TablePlacement, placements
from shardwatch.checks.results import NOT_APPLICABLE, NotApplicable, Unknown
from shardwatch.model import Cluster, Sizes, Table, Tier


class SizeReads(NamedTuple):
    latest: Sizes
    earlier: Sizes | None


class Placed(NamedTuple):
    sizes: Sizes
    shares: Sequence[float]  # the fair ones, in the order of `sizes.replicasets`
    tables: Mapping[str, TablePlacement]  # those with exact figures


@tracker(dict[str, SizeReads]())
def size_reads(last: dict[str, SizeReads], cluster: Cluster, _: History) -> dict[str, SizeReads]:
    """By tier."""
    now = {}
    for tier in cluster.tiers:
        if tier.sizes:
            old = last.get(tier.name)
            now[tier.name] = old if old and old.latest is tier.sizes else SizeReads(tier.sizes, old and old.latest)
    return now


@tracker(dict[str, Placed]())
def placed(last: dict[str, Placed], cluster: Cluster, history: History) -> dict[str, Placed]:
    """By tier. Sizes are read once a minute and judged at every poll, and a tier can have a million of them."""
    now = {}
    for tier in cluster.tiers:
        sizes, fair = tier.sizes, tier.fair_shares
        if sizes is None or fair is None or {*sizes.replicasets} != fair.keys():
            continue
        old, shares = last.get(tier.name), [fair[name] for name in sizes.replicasets]
        if old and old.sizes is sizes and old.shares == shares:
            now[tier.name] = old
        else:
            earlier = history[size_reads][tier.name].earlier
            tables = placements(sizes, earlier, shares if tier.bucket_count == 0 else None)
            now[tier.name] = Placed(sizes, shares, {table.name: table for table in tables})
    return now


def no_exact_sizes(table: Table) -> Unknown:
    return Unknown("the server gives no exact sizes for it", standing=table.never_has_exact_sizes)


def sizes_can_be_judged(tier: Tier, view: View) -> Unknown | NotApplicable | None:
    """If so, the tier is in `placed`."""
    sizes = tier.sizes
    if not tier.storages or tier.tables == ():
        return NOT_APPLICABLE
    if view.history[movements][tier.name].moving:
        return Unknown(MOVING)
    if tier.tables is None or sizes is None:
        return Unknown(view.cluster.why_unknown("tables"))
    if tier.fair_shares is None:
        return Unknown(why_uncounted(view.cluster, tier))
    if tier.name not in view.history[placed]:
        return Unknown("the sizes of a replicaset could not be read")
    held_then = dict(zip(sizes.replicasets, sizes.buckets, strict=True))
    if not sizes.settled or (tier.bucket_count != 0 and held_then != tier.owned):
        return Unknown("buckets were moving when the sizes were read")
    return None
