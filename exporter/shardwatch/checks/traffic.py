"""What each instance serves, and how much of it was written while routing could not be trusted."""

from typing import NamedTuple

from shardwatch.checks.history import History, tracker
from shardwatch.checks.movement import misroutings, movements
from shardwatch.model import Cluster, Instance, Load, Tier

LOOK_BACK = 6 * 3600.0  # for how long unsafe writes stay a finding, and an alert


class Traffic(NamedTuple):
    """What an instance served between its last two readings."""

    requests: float
    seconds: float


class Reading(NamedTuple):
    load: Load
    unsafe: bool  # routing could not be trusted when it was read
    traffic: Traffic | None = None
    unsafe_writes: int = 0  # that this poll has shown


class UnsafeWrites(NamedTuple):
    total: int
    last_at: float


def _routing_unsafe(tier: Tier, history: History) -> bool:
    movement, wrong = history[movements][tier.name], history[misroutings][tier.name].values()
    # A router that could not be asked is taken to trail a move by one pass, as those that are asked do.
    return movement.moving or any(wrong) or (None in wrong and movement.moved_within(tier.discovery_seconds))


def _next_reading(old: Reading | None, load: Load, unsafe: bool) -> Reading:
    if old and old.load.at == load.at:
        return old._replace(unsafe_writes=0)
    if old is None or load.requests < old.load.requests:
        return Reading(load, unsafe)
    traffic = Traffic(load.requests - old.load.requests, load.at - old.load.at)
    # Both ends must be unsafe, or a load that starts the moment `wait` returns would be blamed.
    if unsafe and old.unsafe and load.writes is not None and old.load.writes is not None:
        return Reading(load, unsafe, traffic, max(int(load.writes - old.load.writes), 0))
    return Reading(load, unsafe, traffic)


@tracker(dict[str, Reading]())
def readings(last: dict[str, Reading], cluster: Cluster, history: History) -> dict[str, Reading]:
    """By instance."""
    now = {}
    for tier in cluster.tiers:
        unsafe = _routing_unsafe(tier, history)
        for member in tier.members:
            if member.load is not None:
                now[member.name] = _next_reading(last.get(member.name), member.load, unsafe)
    return now


@tracker(dict[str, UnsafeWrites](), note=("unsafe_writes.1", dict[str, UnsafeWrites]))
def unsafe_writes(last: dict[str, UnsafeWrites], cluster: Cluster, history: History) -> dict[str, UnsafeWrites]:
    """By tier."""
    now = {tier: writes for tier, writes in last.items() if cluster.at - writes.last_at <= LOOK_BACK}
    read = history[readings]
    for tier in cluster.tiers:
        if more := sum(read[member.name].unsafe_writes for member in tier.members if member.name in read):
            now[tier.name] = UnsafeWrites(more + (now[tier.name].total if tier.name in now else 0), cluster.at)
    return now


def traffic_of(instance: Instance, history: History) -> Traffic | None:
    reading = history[readings].get(instance.name)
    return reading.traffic if reading else None
