"""Do the routers work, and do they know where the buckets are?"""

from shardwatch.checks.buckets import MOVING, has_buckets, is_empty, why_uncounted
from shardwatch.checks.catalogue import Agreement, BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.history import History
from shardwatch.checks.movement import misroutings, movements
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, NotApplicable, Result, Unknown
from shardwatch.checks.scopes import ROUTER, TIER, Router
from shardwatch.checks.traffic import unsafe_writes
from shardwatch.model import Feature, Replicaset, Subject, Tier
from shardwatch.text.wording import listing


@check(
    "RouterFailing",
    scope=ROUTER,
    severity=Severity.CRITICAL,
    hold=30,
    unit=Unit.FLAG,
    metric="router_failing",
    needs=Feature.ROUTER_LINKS,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="A router fails requests although the storages are well",
    says=("{instance_name} fails requests: {why}.", "Its clients get errors, while those of other routers may not."),
    fix="Take {instance_name} out of the load balancer, and compare its config and network with a working router's.",
)
def router_failing(router: Router, view: View) -> Result:
    """1 if a router is switched off, lacks a replicaset, or cannot write to a master that runs."""
    routes = router.routes
    if routes.counts is None and not routes.failing:
        return Unknown(routes.why)
    if routes.failing:
        return Measure(1, {"why": routes.why, "variant": routes.cause})
    # What it fails at may be hidden for now by a master that is down, or by buckets that cannot be read.
    subject = Subject(router.tier.name, instance_name=routes.router)
    if subject in view.open and view.open[subject].get("variant") not in ("disabled", "not_configured"):
        return WELL if all(map(_takes_writes, router.tier.storages)) else Unknown("a replicaset has no master to reach")
    return WELL


def _takes_writes(storage: Replicaset) -> bool:
    return storage.buckets is not None and storage.routed_to is not None and storage.routed_to.read_only is False


@check(
    "AllRoutersDown",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=15,
    unit=Unit.FLAG,
    metric="tier_routers_down",
    needs=Feature.ROUTER_LINKS,
    agreement=Agreement.ALL,
    blocks_load=BlocksLoad.IF_FOUND,
    summary="Every router is down",
    says=(
        "Every router that shardwatch knows of in tier {tier} is down: {routers}.",
        "The storages run, but no request can reach them through a router.",
    ),
    fix="Start {any_router}.",
)
def all_routers_down(tier: Tier, _: View) -> Result:
    """1 if each known router has closed its port, or is silent while no router calls the storages."""
    if not tier.routes:
        return NOT_APPLICABLE
    if any(routes.down is False for routes in tier.routes):
        return WELL
    if unsure := [routes.router for routes in tier.routes if routes.down is None]:
        return Unknown(f"we cannot reach {listing(unsure)}, which may still serve its clients")
    names = [routes.router for routes in tier.routes]
    return Measure(1, {"routers": listing(names), "any_router": listing(names, "or")})


def routers_settling(tier: Tier, history: History) -> bool:
    """Whether routers may still be learning of the last move."""
    return history[movements][tier.name].moved_within(2 * tier.discovery_seconds)


def _maps_can_be_compared(tier: Tier, view: View) -> Unknown | NotApplicable | None:
    if tier.bucket_count == 0 or is_empty(tier):
        return NOT_APPLICABLE
    if tier.owned is None:
        return Unknown(why_uncounted(view.cluster, tier))
    return Unknown(MOVING) if tier.in_transit else None


@check(
    "RouterStale",
    scope=ROUTER,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="router_misrouted_buckets",
    needs=Feature.ROUTERS,
    tier_condition=_maps_can_be_compared,
    caused_by=(
        Cause("BucketCountMismatch"),
        Cause("BucketsMissing"),
        Cause("BucketsDuplicated", severity=Severity.CRITICAL),
    ),
    summary="A router's bucket map is out of date",
    says=(
        "{instance_name} routes {value:count} or more of the buckets in tier {tier} to the wrong replicaset.",
        "{cost}",
    ),
    fix="Send no writes through {instance_name} until it has caught up, or restart it.",
)
def stale_routers(router: Router, view: View) -> Result:
    """Buckets, at the least, by which a router's map differs from the storages' while none move."""
    wrong = view.history[misroutings][router.tier.name][router.routes.router]
    if wrong is None:
        return GaveWay("RouterFailing") if router.routes.failing else Unknown(router.routes.why)
    if not wrong:
        return WELL
    if view.history[movements][router.tier.name].moving:
        return Unknown(MOVING)
    cost = "Requests for them take a detour, or fail if their old owner is down."
    if Feature.TRUSTING_STORAGE in view.cluster.features:
        cost = "Lookups through it miss rows, and its writes land where no lookup will find them."
    return Measure(wrong, {"cost": cost}, settling=routers_settling(router.tier, view.history))


@check(
    "WritesDuringStaleRouting",
    scope=TIER,
    severity=Severity.WARNING,
    hold=0,
    unit=Unit.COUNT,
    metric="tier_unsafe_writes_total",
    needs=Feature.TRUSTING_STORAGE,
    tier_condition=has_buckets,
    caused_by=(Cause("RowsMisplaced"),),
    summary="Writes were served while routing was out of date",
    says=(
        "Tier {tier} served {value:count} writes while buckets moved or a router was stale.",
        "Some rows may be on the wrong replicaset, where scans see them and lookups do not.",
    ),
    fix="Run `shardwatch audit {cluster_address:shell}` once the buckets have settled, and before the next resize.",
)
def writes_during_stale_routing(tier: Tier, view: View) -> Result:
    """Writes served while buckets moved or a router was stale. It starts again from 0 after six hours with none."""
    writes = view.history[unsafe_writes].get(tier.name)
    return Measure(writes.total) if writes else WELL
