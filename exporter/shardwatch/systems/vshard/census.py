"""Buckets by id: what each storage holds, and which ids have no owner or two."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from shardwatch.model import Buckets, Census
from shardwatch.systems.vshard.replies import BucketRow


class Holding(NamedTuple):
    """One storage's `_bucket`."""

    counts: Buckets
    owned: list[int]
    arriving_or_leaving: list[int]
    highest: int


class Suspects(NamedTuple):
    lost: frozenset[int]
    doubled: frozenset[int]

    def confirmed_by(self, again: "Suspects") -> "Suspects":
        """Storages are not read at one instant, so a moving bucket can look lost or doubled. It never does twice."""
        return Suspects(self.lost & again.lost, self.doubled & again.doubled)


def holding(rows: Iterable[BucketRow]) -> Holding:
    ids: defaultdict[str, list[int]] = defaultdict(list)
    for row in rows:
        ids[row.status].append(row.id)
    highest = max(map(max, ids.values()), default=0)
    active, pinned, sent, garbage = (ids.pop(status, []) for status in ("active", "pinned", "sent", "garbage"))
    receiving = ids.pop("receiving", [])
    # That leaves "sending", and "readonly", which comes before it from vshard 0.1.41.
    leaving = [bucket for rest in ids.values() for bucket in rest]
    owned = active + pinned
    digest = hash(tuple(sorted(owned)))
    counts = Buckets(len(active), len(pinned), len(leaving) + len(sent), len(receiving), len(garbage), digest)
    return Holding(counts, owned, receiving + leaving, highest)


def suspects(holdings: Collection[Holding | None], bucket_count: int | None) -> Suspects:
    """`holdings` has one for each replicaset, or None where it could not be read."""
    read = [held for held in holdings if held]
    seen: set[int] = set()
    doubled: set[int] = set()
    for held in read:
        doubled.update(seen.intersection(held.owned))
        seen.update(held.owned)
    highest = max((held.highest for held in read), default=0)
    if len(read) < len(holdings) or not highest:
        return Suspects(frozenset(), frozenset(doubled))
    seen.update(*(held.arriving_or_leaving for held in read))
    lost = frozenset(bucket for bucket in range(1, (bucket_count or highest) + 1) if bucket not in seen)
    return Suspects(lost, frozenset(doubled))


def census(found: Suspects, *, all_read: bool, count_known: bool) -> Census:
    """A fault that was found stands. That there is none can be said only if nothing could hide one."""
    lost, doubled = (tuple(map(str, sorted(ids))) for ids in found)
    return Census(lost if lost or (all_read and count_known) else None, doubled if doubled or all_read else None)
