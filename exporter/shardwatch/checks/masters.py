"""Does each replicaset have one master, and only one?"""

from shardwatch.checks.availability import UNCONFIRMED
from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import REPLICASET
from shardwatch.model import Instance, Purpose, Replicaset, State
from shardwatch.text.wording import listing

_SERVING = (Purpose.STORAGE, Purpose.COORDINATOR)


@check(
    "ReplicasetReadOnly",
    scope=REPLICASET,
    severity=Severity.CRITICAL,
    hold=minutes(1),
    unit=Unit.FLAG,
    metric="replicaset_read_only",
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("RaftNoLeader"), Cause("SyncQuorumLost")),
    summary="A replicaset takes no writes",
    says=("{replicaset} takes no writes: {why}.", "Writes to its data fail or hang, and so may reads."),
    fix="Bring its master back, or make a live member ({members}) the master.",
)
def replicaset_read_only(replicaset: Replicaset, view: View) -> Result:
    """1 if a member serves, but none takes writes or writes are sent to one that does not."""
    if replicaset.purpose not in _SERVING:
        return NOT_APPLICABLE
    if replicaset.offline:
        return GaveWay("ReplicasetOffline")
    if replicaset.redundancy and replicaset.redundancy.manager and replicaset.redundancy.manager.leaderless:
        return GaveWay("PatroniNoLeader")
    master = replicaset.routed_to
    candidates = [member for member in ([master] if master else replicaset.members) if member.reachable is not None]
    standing = [member for member in candidates if not member.down]
    if any(member.read_only is False for member in standing):
        return WELL
    if not all(member.reachable for member in standing):
        return UNCONFIRMED
    if not candidates or any(member.read_only is None for member in standing):
        return Unknown(view.cluster.why_unknown("details"))
    why = "no live member is writable"
    if master:
        why = f"its master {master.name} is {'down' if master.down else 'read-only'}"
    live = listing((member.name for member in replicaset.members if member.reachable), "or")
    return Measure(1, {"why": why, "members": live or "none answers"})


def _may_take_writes_unseen(member: Instance) -> bool:
    """Silence is no evidence, even if its peers miss it too: a master that is cut off still serves its own clients."""
    return member.reachable is False and not member.port_closed and member.declared is not State.OFFLINE


@check(
    "MultipleMasters",
    scope=REPLICASET,
    severity=Severity.CRITICAL,
    hold=30,
    unit=Unit.COUNT,
    metric="replicaset_extra_masters",
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="Two members of a replicaset take writes",
    says=("{members} in {replicaset} are writable at once.", "Their data can diverge, and one side's writes be lost."),
    fix="Make every member read-only but the one that clients write to.",
)
def multiple_masters(replicaset: Replicaset, view: View) -> Result:
    """Writable members beyond the first."""
    if replicaset.purpose not in _SERVING:
        return NOT_APPLICABLE
    writable = [member.name for member in replicaset.members if member.read_only is False]
    if len(writable) > 1:
        return Measure(len(writable) - 1, {"members": listing(writable)})
    unread = [member for member in replicaset.members if member.read_only is None and member.reachable is not None]
    if any(member.name not in view.cluster.down for member in unread):
        return Unknown(view.cluster.why_unknown("details"))
    if replicaset.subject in view.open and (silent := [m.name for m in unread if _may_take_writes_unseen(m)]):
        return Unknown(f"there is no answer from {listing(silent)}, which may still take writes")
    return WELL
