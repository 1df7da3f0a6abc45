"""Are requests spread as the buckets are?"""

from collections.abc import Mapping
from typing import NamedTuple

from shardwatch.checks.buckets import MOVING, why_uncounted
from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History, tracker
from shardwatch.checks.movement import movements
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, NotApplicable, Result, Unknown
from shardwatch.checks.scopes import REPLICASET
from shardwatch.checks.traffic import traffic_of
from shardwatch.model import Cluster, Purpose, Replicaset, Tier


class _TierLoad(NamedTuple):
    rates: Mapping[str, float]  # requests a second, by replicaset
    seconds: Mapping[str, float]  # the shortest time over which one of its members was measured
    total: float


@tracker(dict[str, _TierLoad]())
def _loads(_: dict[str, _TierLoad], cluster: Cluster, history: History) -> dict[str, _TierLoad]:
    """Of the tiers in which every storage's traffic is known."""
    loads = {}
    for tier in cluster.tiers:
        served = {s.name: [traffic_of(m, history) for m in s.members if m.reachable] for s in tier.storages}
        if all(members and all(members) for members in served.values()):
            rates = {name: sum(t.requests / t.seconds for t in members if t) for name, members in served.items()}
            seconds = {name: min(t.seconds for t in members if t) for name, members in served.items()}
            loads[tier.name] = _TierLoad(rates, seconds, sum(rates.values()))
    return loads


def _load_can_be_judged(tier: Tier, view: View) -> Unknown | NotApplicable | None:
    if not tier.storages:
        return NOT_APPLICABLE
    if tier.fair_shares is None:
        return Unknown(why_uncounted(view.cluster, tier))
    if view.history[movements][tier.name].moving:
        return Unknown(MOVING)
    if tier.name not in view.history[_loads]:
        return Unknown("request counters have not been read twice on every replicaset")
    return None


@check(
    "LoadSkew",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.RATIO,
    metric="replicaset_load_skew_ratio",
    above=1.5,
    tier_condition=_load_can_be_judged,
    caused_by=(Cause("RebalanceStuck"),),
    summary="One replicaset serves far more than its share of requests",
    says=(
        "{replicaset} serves {rate:count} of the {total:count} requests a second in tier {tier}, "
        "{value:number} times its share.",
        "It will saturate while the others idle, and adding replicasets will not help.",
    ),
    fix="Find the hot keys or tenants on {replicaset}, and cache or spread them.",
)
def load_skew(replicaset: Replicaset, view: View) -> Result:
    """Requests served as a multiple of the fair share, in a busy tier, where chance cannot explain the excess."""
    if replicaset.purpose is not Purpose.STORAGE:
        return NOT_APPLICABLE
    tier = view.cluster.tier_of(replicaset.subject)
    load = view.history[_loads][tier.name]
    rate, seconds = load.rates[replicaset.name], load.seconds[replicaset.name]
    fair = load.total * (tier.fair_shares or {})[replicaset.name]
    beyond_chance = (rate - fair) * seconds > 4 * (fair * seconds) ** 0.5
    if load.total < view.cluster.busy_rate or not fair or not beyond_chance:
        return WELL
    serving = tuple(member.name for member in replicaset.members if member.reachable)
    return Measure(rate / fair, {"rate": rate, "total": load.total}, witnesses=serving)
