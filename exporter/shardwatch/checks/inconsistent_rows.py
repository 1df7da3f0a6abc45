"""What an audit found beside misplaced rows. No poll can see these faults, so only another audit ends them."""

from shardwatch.checks.catalogue import Severity, Unit, View, check, minutes
from shardwatch.checks.misplaced import audits
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result
from shardwatch.checks.scopes import TIER
from shardwatch.memory.audits import TableAudit
from shardwatch.model import Tier
from shardwatch.text.wording import listing

_WORDS = {
    "wrong_bucket_rows": "rows whose bucket_id is not their key's",
    "twins": "keys that exist twice",
    "differing_copies": "copies that differ",
}


def _faults(audit: TableAudit) -> set[str]:
    found = {fault for fault in _WORDS if audit.other_faults.get(fault)}
    # The twins of misplaced rows are part of that alert.
    return found - {"twins"} if audit.misplaced_rows else found


@check(
    "RowsInconsistent",
    scope=TIER,
    severity=Severity.CRITICAL,
    hold=minutes(2),
    unit=Unit.COUNT,
    metric="tier_inconsistent_tables",
    summary="An audit found inconsistent rows",
    says=("An audit found {faults} in {tables}.", "A read can miss a row, or get another copy of it."),
    fix="Run `shardwatch audit {cluster_address:shell}` as an administrator, which shows them and what to do.",
)
def inconsistent_rows(tier: Tier, view: View) -> Result:
    """The tables in which the latest audit found a wrong bucket_id, twins or copies that differ."""
    audited = [audit for audit in view.history[audits].values() if audit.tier == tier.name]
    if not audited:
        return NOT_APPLICABLE
    faulty = [audit for audit in audited if _faults(audit)]
    if faulty and tier.tables is not None:
        existing = {table.name for table in tier.tables}
        faulty = [audit for audit in faulty if audit.is_reference or audit.table in existing]
    if not faulty:
        return WELL
    faults = [words for fault, words in _WORDS.items() if any(fault in _faults(audit) for audit in faulty)]
    return Measure(len(faulty), {"faults": listing(faults), "tables": listing(sorted(each.table for each in faulty))})
