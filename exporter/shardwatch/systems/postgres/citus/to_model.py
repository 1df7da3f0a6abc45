"""The databases of a Citus cluster as one tier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Census, Gap, Purpose, Tier
from shardwatch.model.data import Rebalancer
from shardwatch.model.drift import Aspect, Drift
from shardwatch.model.recovery import StaleMetadata
from shardwatch.model.tier import Holdings, LargestBucket, Links
from shardwatch.settings import ClusterSettings
from shardwatch.systems.postgres.citus import remedies
from shardwatch.systems.postgres.citus.contents import UNCOUNTED, Bucket
from shardwatch.systems.postgres.citus.holdings import holdings_by_group
from shardwatch.systems.postgres.citus.shard_map import Kind
from shardwatch.systems.postgres.citus.state import DatabaseState
from shardwatch.systems.postgres.citus.versions import library_mismatches
from shardwatch.systems.postgres.layout import COORDINATOR, TIER, TOLERANCE, Group, Survey
from shardwatch.systems.postgres.tables.definitions import merged
from shardwatch.systems.postgres.tables.holdings import UNREAD
from shardwatch.systems.postgres.tables.setup import QUERY_SETTINGS, extension_drift, settings_drift
from shardwatch.systems.postgres.tables.sizes import add_up, hashed_counts, tables_of
from shardwatch.text.wording import listing

NOTHING_READ = Survey({TIER: Tier(TIER, (), census=UNCOUNTED)})
_IDLE = Rebalancer(off="Citus rebalances only when it is asked to")


class Facts(NamedTuple):
    groups: tuple[Group, ...]
    databases: tuple[DatabaseState, ...]  # the usual one first
    usual: str  # its name
    links: Links | None
    own_tables: Mapping[str, Holdings]  # of the groups that have no shards
    unread: tuple[str, ...]  # databases that we could not look into
    out_of_sight: tuple[str, ...]  # Citus databases that we could read before, so that their faults have not ended
    under_patroni: bool


def uncompared(state: DatabaseState) -> DatabaseState:
    """What still holds when no node's metadata can be read."""
    return state._replace(stale_maps=dict.fromkeys(state.stale_maps))


def survey(facts: Facts, settings: ClusterSettings, gaps: tuple[Gap, ...]) -> Survey:
    states = facts.databases
    gaps = (*dict.fromkeys(gap for state in states for gap in state.shards.gaps), *gaps)
    if facts.out_of_sight:
        what = f"The Citus database {listing(facts.out_of_sight)} can no longer be read."
        gaps += (Gap("database", what, "Let the monitoring role connect to it, on every node."),)
    stale = _stale(states, facts.groups)
    if any(state.shards.shard_map is None for state in states):
        return replace(NOTHING_READ, stale=stale, gaps=gaps)
    counts = sum((state.shards.owned for state in states), Counter[str]())
    incoming = sum((Counter(state.shards.incoming) for state in states), Counter[str]())
    owned = {group.name: counts[group.name] for group in facts.groups if _stores(group, counts[group.name])}
    tier = _tier(facts, settings, owned, counts.total())
    return Survey(
        {TIER: tier},
        {group: Buckets(count, receiving=incoming[group]) for group, count in owned.items()},
        holdings=_holdings(facts),
        stale=stale,
        gaps=gaps,
        remedies={
            **remedies.for_cluster(states, facts.groups, facts.usual, tier),
            **(remedies.UNDER_PATRONI if facts.under_patroni else {}),
        },
        remedies_by_subject=remedies.for_disabled_workers(states[0], facts.usual),
    )


def _stores(group: Group, buckets: int) -> bool:
    return group.purpose is Purpose.STORAGE or bool(group.weight or buckets)


def _tier(facts: Facts, settings: ClusterSettings, owned: Mapping[str, int], bucket_count: int) -> Tier:
    states = facts.databases
    read = {group: count for group, count in owned.items() if all(_was_read(group, state) for state in states)}
    pieces = (piece for state in states for piece in state.shards.pieces)
    settled = not any(state.shards.incoming for state in states)
    sizes = add_up(pieces, read, settings.tables, max(state.shards.at for state in states), settled=settled)
    buckets = (bucket for state in states for bucket in state.shards.buckets)
    unseen = Drift(unread=tuple(f"database {name}" for name in facts.out_of_sight))
    # Weights in our config ask for counts instead.
    at_rest = not settings.weights and all(s.shards.balance.at_rest and not s.activity.busy for s in states)
    return Tier(
        TIER,
        (),
        bucket_count,
        tolerance=TOLERANCE,
        at_rest=at_rest,
        hashed=hashed_counts([(each.group, each.table.kind is Kind.HASH, each.bytes) for each in buckets]),
        census=_census([state.shards.census for state in states] + [UNCOUNTED for _ in facts.out_of_sight]),
        progress=tuple((state.activity.jobs, state.shards.growth) for state in states),
        tables=tables_of(sizes),
        sizes=sizes,
        drift={aspect: merged([drift, unseen]) for aspect, drift in _drift(states, facts.usual).items()},
        rebalancer=Rebalancer() if any(state.activity.busy for state in states) else _IDLE,
        links=facts.links,
        dedicated=_dedicated(states).intersection(owned),
        largest=_largest(states, facts.usual),
    )


def _was_read(group: str, state: DatabaseState) -> bool:
    return group in state.shards.read or group not in state.shards.owned


def _census(censuses: Sequence[Census]) -> Census:
    def joined(lists: list[tuple[str, ...] | None]) -> tuple[str, ...] | None:
        names = tuple(name for each in lists for name in each or ())
        return names if names or None not in lists else None

    return Census(joined([census.lost for census in censuses]), (), joined([census.stray for census in censuses]))


def _dedicated(states: Sequence[DatabaseState]) -> frozenset[str]:
    """A giant tenant's workers, and the groups that only other databases are meant to use."""
    usual, *others = states
    giants = frozenset[str]().union(*(state.shards.balance.dedicated for state in states))
    for_others = {group for state in others for group, row in state.primaries.items() if row.takes_shards}
    own = {group for group, row in usual.primaries.items() if row.takes_shards or group != COORDINATOR}
    return giants | (for_others - own)


def _largest(states: Sequence[DatabaseState], usual: str) -> dict[str, LargestBucket]:
    largest: dict[str, tuple[Bucket, DatabaseState]] = {}
    for state in states:
        for bucket in state.shards.buckets:
            if (bucket.bytes or 0) > ((largest[bucket.group][0].bytes or 0) if bucket.group in largest else 0):
                largest[bucket.group] = bucket, state
    return {group: remedies.largest_bucket(bucket, state, usual) for group, (bucket, state) in largest.items()}


def _drift(states: Sequence[DatabaseState], usual: str) -> dict[Aspect, Drift]:
    mismatches = [each for state in states for each in library_mismatches(state.setups, state.name or usual)]
    versions = merged([Drift(tuple(mismatches)), *(extension_drift(state.setups) for state in states)])
    settings = merged(settings_drift(state.setups, QUERY_SETTINGS) for state in states)
    return {
        Aspect.SCHEMA: merged(state.schema for state in states),
        Aspect.CONFIG: merged(state.config for state in states),
        Aspect.SETTINGS: settings,
        Aspect.VERSIONS: versions,
    }


def _stale(states: Sequence[DatabaseState], groups: Sequence[Group]) -> dict[Endpoint, StaleMetadata | None]:
    stale: dict[Endpoint, StaleMetadata | None] = {}
    for group in groups:
        listed_in = [state for state in states if group.name in state.stale_maps]
        if group.routed_to is None or not listed_in:
            continue
        if any(state.primaries[group.name].unsynced for state in listed_in):
            stale[group.routed_to.at] = StaleMetadata.UNSYNCED
        elif any(state.stale_maps[group.name] for state in listed_in):
            stale[group.routed_to.at] = StaleMetadata.MAP
        elif any(state.stale_maps[group.name] is None for state in listed_in):
            stale[group.routed_to.at] = None
    return stale


def _holdings(facts: Facts) -> dict[str, Holdings]:
    by_the_maps = holdings_by_group(facts.databases, facts.usual)
    holdings = {}
    for group in facts.groups:
        listed = by_the_maps.get(group.name, Holdings())
        own = facts.own_tables.get(group.name, Holdings() if listed.data else UNREAD)
        unread = tuple(dict.fromkeys((*listed.unread, *own.unread, *facts.unread)))
        # The other nodes keep connections open, so the maps tell who sends to it, and its sessions do not.
        holdings[group.name] = Holdings(listed.data + own.data, listed.senders, unread)
    return holdings
