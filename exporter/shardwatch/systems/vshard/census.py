"""Buckets by id: what each storage holds, and which ids have no owner or two."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from shardwatch.model import Buckets, Census
from shardwatch.systems.vshard.answers import STORAGE, Answer
from shardwatch.systems.vshard.members import Group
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
    unwritable: frozenset[int]  # on their way, and not yet active anywhere
    all_read: bool

    def confirmed_by(self, again: "Suspects") -> "Suspects":
        """Storages are not read at one instant, so a moving bucket can look lost or doubled. It never does twice."""
        return self._replace(lost=self.lost & again.lost, doubled=self.doubled & again.doubled, all_read=again.all_read)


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


def highest_bucket(holdings: Iterable[Holding | None]) -> int:
    return max((held.highest for held in holdings if held), default=0)


def suspects(holdings: Collection[Holding | None], bucket_count: int | None) -> Suspects:
    """`holdings` has one for each replicaset, or None where it could not be read."""
    read = [held for held in holdings if held]
    owned: set[int] = set()
    doubled: set[int] = set()
    for held in read:
        doubled.update(owned.intersection(held.owned))
        owned.update(held.owned)
    all_read, highest = len(read) == len(holdings), highest_bucket(read)
    if not all_read or not highest:
        return Suspects(frozenset(), frozenset(doubled), frozenset(), all_read)
    moving = frozenset(bucket for held in read for bucket in held.arriving_or_leaving)
    lost = frozenset(range(1, (bucket_count or highest) + 1)).difference(owned, moving)
    return Suspects(lost, frozenset(doubled), moving - owned, all_read)


def census(found: Suspects, holdings: Mapping[str, Holding | None], *, count_known: bool) -> Census:
    """A fault that was found stands. That there is none can be said only if nothing could hide one."""
    lost, doubled, unwritable = (tuple(map(str, sorted(ids))) for ids in (found.lost, found.doubled, found.unwritable))
    owners = (name for name, held in holdings.items() if doubled and held and not found.doubled.isdisjoint(held.owned))
    return Census(
        lost=lost if lost or (found.all_read and count_known) else None,
        doubled=doubled if doubled or found.all_read else None,
        unwritable=unwritable if None not in holdings.values() else None,
        doubled_on=tuple(owners),
    )


def configured_count(storage: Answer) -> int | None:
    config = storage.configs.get(STORAGE)
    return config.bucket_count if config else storage.state.bucket_count


def bootstrapped_count(group: Group, highest: int) -> int | None:
    """The count that the group was bootstrapped with, however its instances disagree today."""
    stored = [configured_count(answer) for shard in group.shards for answer in shard.answers]
    routed = [router.info.bucket_count for router in group.routers if router.info]
    if highest in (*stored, *routed):
        return highest
    votes = Counter(filter(None, stored)) or Counter(filter(None, routed))
    return max(votes.most_common(1)[0][0], highest) if votes else None
