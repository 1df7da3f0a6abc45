"""Restarts, failovers, joins and the like, found by comparing a poll with what was last known."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from shardwatch.checks.elections import leader_of
from shardwatch.model import Cluster, Instance, Subject, Tier
from shardwatch.text.wording import UNITS

# Uptimes are whole seconds, and can be read a deadline before their poll ends. Clocks drift, too.
_UPTIME_SLACK = 15.0


class Member(msgspec.Struct, frozen=True):
    subject: Subject
    version: str = ""
    started: float | None = None  # Unix time
    incarnation: int | None = None


class Outline(msgspec.Struct, frozen=True):
    """The last that was known of each thing. Silence changes none of it."""

    members: dict[str, Member] = {}
    masters: dict[str, str] = {}  # by tier and replicaset
    leaders: dict[str, str] = {}  # by Raft group
    rebalancing: dict[str, float] = {}  # the tiers whose buckets move, and since when


class Change(NamedTuple):
    kind: str
    labels: dict[str, str]
    message: str


def follow(
    before: Outline | None, cluster: Cluster, previous: Cluster | None, now: float
) -> tuple[Outline, list[Change]]:
    """`previous` is the poll before, if this process made it."""
    changes: list[Change] = []
    old = before or Outline()
    outline = Outline(
        _members(old.members, cluster, previous, now, changes),
        _masters(old.masters, cluster, changes),
        _leaders(old.leaders, cluster, changes),
        _rebalances(old.rebalancing, cluster, previous, now, changes),
    )
    if before is None:
        changes = [change for change in changes if change.kind != "joined"]
    return outline, changes


def _members(
    known: Mapping[str, Member], cluster: Cluster, previous: Cluster | None, now: float, changes: list[Change]
) -> dict[str, Member]:
    uptimes = {instance.name: instance.uptime for instance in previous.instances} if previous else {}
    members = {}
    for instance in cluster.instances:
        name, old = instance.name, known.get(instance.name)
        started = None if instance.uptime is None else now - instance.uptime
        if old is None:
            changes.append(Change("joined", instance.subject.labels, f"{name} joined {instance.subject.replicaset}."))
            members[name] = Member(instance.subject, instance.version, started, instance.incarnation)
            continue
        restarted = _restarted(old, instance, uptimes.get(name), started)
        changes += _member_changes(old, instance, restarted)
        members[name] = Member(
            instance.subject,
            instance.version or old.version,
            started if restarted or old.started is None else old.started,
            old.incarnation if instance.incarnation is None else instance.incarnation,
        )
    for name in known.keys() - members.keys():
        if "members" in cluster.blind or Subject(*known[name].subject[:2]) in cluster.with_unlisted_standbys:
            members[name] = known[name]
        else:
            subject = known[name].subject
            changes.append(Change("left", subject.labels, f"{name} left {subject.replicaset}."))
    return members


def _restarted(old: Member, instance: Instance, last_uptime: float | None, started: float | None) -> bool:
    if instance.uptime is None or started is None:
        # An incarnation also grows when a running instance is declared online again, so uptime is the better sign.
        counted = old.incarnation is not None and instance.incarnation is not None
        return old.started is None and counted and (instance.incarnation or 0) > (old.incarnation or 0)
    if old.started is None:
        return False
    if last_uptime is not None:
        return instance.uptime < last_uptime - 1.5
    return started > old.started + _UPTIME_SLACK


def _member_changes(old: Member, instance: Instance, restarted: bool) -> Iterator[Change]:
    name, labels = instance.name, instance.subject.labels
    if restarted:
        when = "" if instance.uptime is None else f" {UNITS['duration'](instance.uptime)} ago"
        yield Change("restarted", labels, f"{name} restarted{when}.")
    if old.version and instance.version and old.version != instance.version:
        message = f"{name} now runs {instance.version}, and ran {old.version} before."
        yield Change("version_changed", labels | {"from": old.version, "to": instance.version}, message)


def _masters(known: Mapping[str, str], cluster: Cluster, changes: list[Change]) -> dict[str, str]:
    masters = dict(known) if "members" in cluster.blind else {}
    for replicaset in cluster.replicasets:
        key = _key(replicaset.subject)
        old, new = known.get(key), replicaset.master
        if old and new and old != new:
            message = f"{new} took over from {old} as the master of {replicaset.name}."
            changes.append(Change("master_changed", replicaset.subject.labels | {"from": old, "to": new}, message))
        if master := new or old:
            masters[key] = master
    return masters


def _leaders(known: Mapping[str, str], cluster: Cluster, changes: list[Change]) -> dict[str, str]:
    leaders = {}
    for group in cluster.raft_groups:
        key, leader = _key(group.subject), leader_of(group.members)
        old, new = known.get(key), leader.name if leader else None
        if old and new and old != new:
            message = f"{new} took over from {old} as the Raft leader of {group.subject.replicaset or 'the cluster'}."
            changes.append(Change("leader_changed", group.subject.labels | {"from": old, "to": new}, message))
        if name := new or old:
            leaders[key] = name
    return leaders


def _rebalances(
    known: Mapping[str, float], cluster: Cluster, previous: Cluster | None, now: float, changes: list[Change]
) -> dict[str, float]:
    rebalancing = {}
    owned_before = {tier.name: tier.owned for tier in previous.tiers} if previous else {}
    for tier in cluster.tiers:
        began, moving = known.get(tier.name), _moving(tier, owned_before.get(tier.name))
        if began is None and moving:
            rebalancing[tier.name] = now
            message = f"Buckets began to move in tier {tier.name}."
            changes.append(Change("rebalance_started", tier.subject.labels, message))
        elif began is not None and (moving or not _at_rest(tier)):
            rebalancing[tier.name] = began
        elif began is not None:
            message = f"The buckets of tier {tier.name} are in place, after {UNITS['duration'](now - began)}."
            changes.append(Change("rebalance_finished", tier.subject.labels, message))
    return rebalancing


def _moving(tier: Tier, owned_before: Mapping[str, int] | None) -> bool:
    """A bucket that is lost, doubled or created changes a count too, but only a move lowers one and raises another."""
    if tier.in_transit:
        return True
    if tier.owned is None or owned_before is None or tier.owned == owned_before:
        return False
    gains = [count - owned_before.get(name, 0) for name, count in tier.owned.items()]
    return min(gains, default=0) < 0 < max(gains, default=0)


def _at_rest(tier: Tier) -> bool:
    return bool(tier.balanced) and not tier.in_transit


def _key(subject: Subject) -> str:
    return f"{subject.tier}/{subject.replicaset}"
