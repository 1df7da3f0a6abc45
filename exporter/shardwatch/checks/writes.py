"""Does each master that runs take the writes that it is sent?"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.memory import is_exhausted, may_be_exhausted
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.checks.write_outcomes import QUIET_SECONDS, WriteOutcomes, failing_lately, write_outcomes
from shardwatch.model import Instance, Replicaset
from shardwatch.text.wording import listing

_PROOF = 10  # writes that failed here, and as many that succeeded on an average other master
_PROOF_SECONDS = 14.0
_FEW_ERRORS = 0.02
_SUSPICION = 5  # writes that failed, with none that succeeded
_CAUSES = (Cause("ReplicasetOffline"), Cause("ReplicasetReadOnly"), Cause("SyncQuorumLost"), Cause("MultipleMasters"))


def _stopped(outcomes: WriteOutcomes, failures: int, now: float) -> bool:
    return outcomes.stoppage.failed >= failures and now - outcomes.failed_at < QUIET_SECONDS


def _without_counters(instance: Instance, view: View) -> Result:
    if instance.read_only is None and instance.subject in view.open:
        return Unknown(view.cluster.why_unknown("details"))
    return NOT_APPLICABLE


def _known_cause(instance: Instance) -> GaveWay | None:
    if instance.write_quorum and instance.write_quorum.connected < instance.write_quorum.needed:
        return GaveWay("SyncQuorumLost")
    return GaveWay("ReplicasetReadOnly") if instance.read_only and instance.writes else None


def _proved_reason(instance: Instance, outcomes: WriteOutcomes, view: View) -> tuple[str, str] | None:
    """A word for a label, and a phrase."""
    now, was_open = view.cluster.at, view.open.get(instance.subject, {}).get("reason") == "storage"
    if memory := instance.memory:
        all_fail = may_be_exhausted(memory) and _stopped(outcomes, _PROOF, now)
        if all_fail or (is_exhausted(memory) and failing_lately(outcomes, now)):
            return "memory", "its memory quota is used up"
    stoppage = outcomes.stoppage
    # Where the application makes errors everywhere, a run of new keys that passes this master by looks the same.
    others_have_no_errors = not outcomes.peers_share or outcomes.peers_share < _FEW_ERRORS
    has_lasted = others_have_no_errors or stoppage.failing_seconds >= _PROOF_SECONDS
    others_work = stoppage.succeeded_elsewhere >= _PROOF and has_lasted
    if _stopped(outcomes, 1 if was_open else _PROOF, now) and (others_work or was_open):
        return "storage", "its storage fails them all, while other masters write"
    return None


@check(
    "WritesRefused",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=10,
    unit=Unit.FLAG,
    metric="instance_refuses_writes",
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=_CAUSES,
    summary="A master runs, but refuses writes",
    says=("{instance_name} refuses writes because {why}.", "Writes to {replicaset} fail, although it looks healthy."),
    fix="Read the error in the log of {instance_name}, and look first at the free space on its disk.",
)
def writes_refused(instance: Instance, view: View) -> Result:
    """1 if a master says that it takes no writes, or fails them for a cause that is not the application's."""
    if cause := _known_cause(instance):
        return cause if instance.subject in view.open else NOT_APPLICABLE
    if refusal := instance.write_refusal:
        return Measure(1, {"reason": refusal.reason, "variant": refusal.reason, "why": refusal.detail})
    if (outcomes := view.history[write_outcomes].get(instance.name)) is None:
        return WELL if instance.read_only is False and instance.writes is None else _without_counters(instance, view)
    if outcomes.recent_failed and (proved := _proved_reason(instance, outcomes, view)):
        reason, why = proved
        return Measure(1, {"reason": reason, "variant": reason, "why": why})
    was = view.open.get(instance.subject, {}).get("reason")
    has_room_again = was == "memory" and instance.memory is not None and not may_be_exhausted(instance.memory)
    has_succeeded = outcomes.has_written and not outcomes.stoppage.failed
    if was in ("memory", "storage") and not has_room_again and not has_succeeded:
        return Unknown("no write has succeeded there since")
    return WELL


@check(
    "WritesRefused",
    key="WritesRefused.warning",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.RATIO,
    metric="instance_failing_writes_ratio",
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(*_CAUSES, Cause("WritesRefused", severity=Severity.CRITICAL)),
    summary="Writes fail on a master, and the cause may be the master",
    says=(
        "{value:percent} of the recent writes to {instance_name} have failed{but}.",
        "The cause may be the server, such as a full disk, or the application, such as keys that already exist.",
    ),
    fix="Read the error that the application gets. If it is not its own, look at the disk of {instance_name}.",
)
def writes_failing(instance: Instance, view: View) -> Result:
    """The share of a master's recent writes that failed, if that is all of them or ten times the other masters'."""
    if (outcomes := view.history[write_outcomes].get(instance.name)) is None:
        return _without_counters(instance, view)
    if not outcomes.recent_failed:
        unproven = instance.subject in view.open and not outcomes.has_written
        watched = view.cluster.at - outcomes.stoppage.since
        return Unknown("no write has been seen there since") if unproven and watched < QUIET_SECONDS else WELL
    if _stopped(outcomes, _SUSPICION, view.cluster.at):
        return Measure(1, {"variant": "suspected", "but": ", with not one that succeeded"})
    peers = outcomes.peers_share
    if failing_lately(outcomes, view.cluster.at) and peers is not None and peers < outcomes.share / 10:
        return Measure(outcomes.share, {"variant": "suspected", "but": ", while other masters write"})
    return WELL


@check(
    "SyncQuorumLost",
    scope=REPLICASET,
    severity=Severity.CRITICAL,
    hold=15,
    unit=Unit.COUNT,
    metric="replicaset_missing_sync_members",
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(Cause("ReplicasetOffline"),),
    summary="Too few members are connected to confirm synchronous writes",
    says=(
        "{master} needs {needed:count} members of {replicaset} to confirm a synchronous write, "
        "and has {connected:count}, counting itself.",
        "Down: {down}.",
        "Synchronous writes to {replicaset} fail, although its master runs.",
    ),
    fix="Start a replica of {replicaset}, or mend its link to {master}. Leave {master} running.",
)
def sync_quorum_lost(replicaset: Replicaset, view: View) -> Result:
    """Members that the master lacks for the quorum of its synchronous writes."""
    master = next((member for member in replicaset.members if member.write_quorum), None)
    if master is None or master.write_quorum is None:
        was = view.open.get(replicaset.subject, {}).get("master")
        unread = any(member.name == was and member.read_only is None for member in replicaset.members)
        return Unknown(f"{was} could not be read") if unread else NOT_APPLICABLE
    needed, connected = master.write_quorum
    if connected >= needed:
        return WELL
    down = listing(member.name for member in replicaset.members if member.name in view.cluster.down)
    return Measure(needed - connected, {"master": master.name, "needed": needed, "connected": connected, "down": down})
