"""Can the nodes reach each other?"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import TIER
from shardwatch.model import Tier

_CANNOT = "{source} cannot connect to {target}, although both answer shardwatch: {why}."
_FURTHER = "Further links that fail: {further:count}."
_FIX = "Read the log of {target}, and check the network between it and {source}."
_CAUSES = (Cause("ReplicasetOffline"), Cause("ReplicasetReadOnly"))


def _failed_links(tier: Tier, *, proved: bool) -> Result:
    if tier.links is None:
        return NOT_APPLICABLE
    failed = [link for link in tier.links.failed if link.proved or not proved]
    if not failed:
        return WELL if tier.links.all_tried else Unknown("a link between two nodes has yet to be tried again")
    first = failed[0]
    facts = {"source": first.source, "target": first.target, "why": first.why, "further": len(failed) - 1 or None}
    return Measure(len(failed), facts, witnesses=(first.source, first.target))


@check(
    "NodeLinkFailing",
    scope=TIER,
    severity=Severity.WARNING,
    hold=minutes(2),
    unit=Unit.COUNT,
    metric="tier_failed_links",
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=_CAUSES,
    summary="One node seems unable to connect to another",
    says=(_CANNOT, "That was tried as the monitoring role. Requests that need the link probably fail too.", _FURTHER),
    fix=_FIX,
)
def failed_links(tier: Tier, _: View) -> Result:
    """Connections from one node to another that fail for the monitoring role."""
    return _failed_links(tier, proved=False)


@check(
    "NodeLinkFailing",
    key="NodeLinkFailing.critical",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=30,
    unit=Unit.COUNT,
    metric="tier_failed_coordinator_links",
    caused_by=_CAUSES,
    summary="The coordinator cannot connect to a worker",
    says=(_CANNOT, "Requests that need a new connection to it fail.", _FURTHER),
    fix=_FIX,
)
def failed_coordinator_links(tier: Tier, _: View) -> Result:
    """Connections from the coordinator to a worker that fail for every role."""
    return _failed_links(tier, proved=True)
