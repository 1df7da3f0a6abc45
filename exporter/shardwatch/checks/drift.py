"""Is one shard unlike the others?"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import TIER
from shardwatch.model import Cluster, Tier
from shardwatch.model.drift import Aspect, Difference, Impact
from shardwatch.text.wording import listing

# A rollout has stopped when no shard has changed for this long, or for three times its longest step so far.
PATIENCE = minutes(15)
_LONGEST_PATIENCE = minutes(240)

_COSTS = {
    Impact.NONE: "Requests can be slower there, or give other results.",
    Impact.POSSIBLE: "Requests that depend on it can fail there, while they work elsewhere.",
    Impact.PROVED: "Requests that need it fail.",
}
_SAYS = ("{difference}.", "{cost}", "Further differences in tier {tier}: {further:count}, such as that {second}.")
_BLOCKED_BY = (Cause("ReplicasetOffline"), Cause("ReplicasetReadOnly"))


class Rollout(NamedTuple):
    """How the differences of one aspect have been changing."""

    differences: tuple[Difference, ...]
    before: tuple[Difference, ...]  # at the poll before
    changed_at: float
    patience: float = 0.0  # none until a change has been seen to spread

    def is_under_way(self, now: float) -> bool:
        return now - self.changed_at < self.patience


@tracker(dict[tuple[str, Aspect], Rollout]())
def rollouts(
    last: dict[tuple[str, Aspect], Rollout], cluster: Cluster, _: History
) -> dict[tuple[str, Aspect], Rollout]:
    """By tier and aspect, where there are differences."""
    return {
        (tier.name, aspect): _follow(last.get((tier.name, aspect)), drift.differences, drift.unread, cluster.at)
        for tier in cluster.tiers
        for aspect, drift in tier.drift.items()
        if drift.differences
    }


def _follow(last: Rollout | None, differences: tuple[Difference, ...], unread: Sequence[str], now: float) -> Rollout:
    if last is None:
        return Rollout(differences, (), now)
    followed = last._replace(differences=differences, before=last.differences)
    if differences is last.differences or unread or not _has_spread(last.differences, differences):
        return followed
    step = now - last.changed_at if last.is_under_way(now) else 0.0
    return followed._replace(changed_at=now, patience=min(max(PATIENCE, last.patience, 3 * step), _LONGEST_PATIENCE))


def _has_spread(before: Sequence[Difference], now: Sequence[Difference]) -> bool:
    """Whether a holder has changed sides. One that only comes or goes, or a fault in another item, is no progress."""
    was, has = _sides(before), _sides(now)
    return any(was.get(place, value) != value for place, value in has.items())


def _sides(differences: Sequence[Difference]) -> Mapping[tuple[object, str], str | None]:
    sides: dict[tuple[object, str], str | None] = {}
    for each in differences:
        sides |= {(each.item, holder): each.usual for holder in each.others}
        sides |= {(each.item, holder): each.found for holder in each.odd}
    return sides


def describe(difference: Difference) -> str:
    """As in "s2 lacks index customer of orders, which s1 and s3 have"."""
    item, odd, found, others, usual = difference[:5]
    if found is None:
        return f"{_lack(odd)} {item}" + (f", which {_have(others)}" if others else "")
    if usual is None:
        return f"{_have(odd)} {item}{f' ({found})' if found else ''}, which {_lack(others)}"
    if not usual:
        return f"{item} is {found} on {listing(odd)}, and not on {listing(others)}"
    if not found:
        return f"{item} is {usual} on {listing(others)}, and not on {listing(odd)}"
    return f"{_have(odd)} {item} as {found}, where {_have(others)} {usual}"


def _have(holders: Sequence[str]) -> str:
    return f"{listing(holders)} {'has' if len(holders) == 1 else 'have'}"


def _lack(holders: Sequence[str]) -> str:
    return f"{listing(holders)} {'lacks' if len(holders) == 1 else 'lack'}"


def _judge(tier: Tier, view: View, aspect: Aspect, least: Impact = Impact.NONE) -> Result:
    if (drift := tier.drift.get(aspect)) is None:
        return NOT_APPLICABLE
    found = sorted((each for each in drift.differences if each.impact >= least), key=lambda each: -each.impact)
    if not found:
        return Unknown(f"{listing(drift.unread)} could not be compared") if drift.unread else WELL
    rollout, worst = view.history[rollouts][tier.name, aspect], found[0]
    if least is Impact.PROVED and tier.subject not in view.open and not set(found) & set(rollout.before):
        return Unknown("the servers are not read at one instant, so this needs a second look")
    if drift.changing and worst.impact < Impact.PROVED and tier.subject not in view.open:
        return Unknown("a server is still applying a change")
    settling = least is not Impact.PROVED and (drift.changing or rollout.is_under_way(view.cluster.at))
    sentence = describe(worst)
    facts = {
        "difference": sentence[0].upper() + sentence[1:] if sentence.startswith(str(worst.item)) else sentence,
        "cost": _COSTS[worst.impact],
        "further": len(found) - 1 or None,
        "second": describe(found[1]) if len(found) > 1 else None,
        "odd": listing(worst.odd),
        "variant": worst.item.kind,
    }
    return Measure(len(found), facts, fix=worst.fix, settling=settling)


def harmful_drift(tier: Tier) -> list[str]:
    """A sentence for each aspect in which a difference can fail requests."""
    harmful = (
        next((each for each in drift.differences if each.impact > Impact.NONE), None) for drift in tier.drift.values()
    )
    return [f"In tier {tier.name}, {describe(each)}." for each in harmful if each]


_SCHEMA_FIX = "Finish or undo the migration, so that {odd} and the rest are alike."
_CONFIG_FIX = "Give every node the same config, starting with {odd}."
_VERSION_FIX = "Finish the upgrade, so that {odd} and the rest are alike."


@check(
    "SchemaDrift",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.COUNT,
    metric="tier_schema_differences",
    summary="Shards have different tables, columns or indexes",
    says=_SAYS,
    fix=_SCHEMA_FIX,
)
def schema_drift(tier: Tier, view: View) -> Result:
    """Tables, columns, indexes and sharding keys that are not the same on every shard."""
    return _judge(tier, view, Aspect.SCHEMA)


@check(
    "SchemaDrift",
    key="SchemaDrift.critical",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="tier_breaking_schema_differences",
    caused_by=(Cause("BucketsMissing"),),
    summary="A shard lacks part of the schema that requests need",
    says=_SAYS,
    fix=_SCHEMA_FIX,
)
def breaking_schema_drift(tier: Tier, view: View) -> Result:
    """Parts of the schema that the cluster relies on, and a shard lacks."""
    return _judge(tier, view, Aspect.SCHEMA, Impact.PROVED)


@check(
    "ConfigDrift",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.COUNT,
    metric="tier_config_differences",
    caused_by=(*_BLOCKED_BY, Cause("RouterFailing", within=TIER)),
    summary="Nodes disagree about the cluster's members",
    says=_SAYS,
    fix=_CONFIG_FIX,
)
def config_drift(tier: Tier, view: View) -> Result:
    """Members, masters, addresses and weights that are not the same in every node's config."""
    return _judge(tier, view, Aspect.CONFIG)


@check(
    "ConfigDrift",
    key="ConfigDrift.critical",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="tier_breaking_config_differences",
    caused_by=(*_BLOCKED_BY, Cause("RouterFailing", within=TIER)),
    summary="Requests fail because a node has another config",
    says=_SAYS,
    fix=_CONFIG_FIX,
)
def breaking_config_drift(tier: Tier, view: View) -> Result:
    """Differences in the nodes' configs that make requests fail."""
    return _judge(tier, view, Aspect.CONFIG, Impact.PROVED)


@check(
    "SettingsDrift",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(60),
    unit=Unit.COUNT,
    metric="tier_settings_differences",
    summary="A setting that must agree differs between shards",
    says=_SAYS,
    fix="Give the setting one value everywhere, starting with {odd}.",
)
def settings_drift(tier: Tier, view: View) -> Result:
    """Settings that change what a request does, and are not the same on every shard."""
    return _judge(tier, view, Aspect.SETTINGS)


@check(
    "VersionDrift",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(120),
    unit=Unit.COUNT,
    metric="tier_version_differences",
    summary="Shards have different versions of an extension or a module",
    says=_SAYS,
    fix=_VERSION_FIX,
)
def version_drift(tier: Tier, view: View) -> Result:
    """Extensions and modules that do not have one version everywhere."""
    return _judge(tier, view, Aspect.VERSIONS)


@check(
    "VersionDrift",
    key="VersionDrift.critical",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="tier_breaking_version_differences",
    summary="Requests fail because an upgrade is half done",
    says=_SAYS,
    fix=_VERSION_FIX,
)
def breaking_version_drift(tier: Tier, view: View) -> Result:
    """Extensions and modules that refuse to work with the version beside them."""
    return _judge(tier, view, Aspect.VERSIONS, Impact.PROVED)
