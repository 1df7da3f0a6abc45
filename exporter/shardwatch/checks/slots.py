"""Is every replication slot read, and can it still be?"""

from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.recovery import unread
from shardwatch.checks.results import WELL, GaveWay, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE, REPLICASET
from shardwatch.model import Feature, Instance


@check(
    "SlotRetainsWal",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.BYTES,
    metric="instance_abandoned_slot_bytes",
    above=8 * 2**20,
    needs=Feature.RECOVERY,
    caused_by=(
        Cause("ReplicasetReadOnly"),
        Cause("MultipleMasters"),
        Cause("SyncReplicaMissing", within=REPLICASET),
        Cause("ReplicationBroken"),
        Cause("InstanceOffline", within=REPLICASET),
    ),
    summary="A replication slot that does not advance is piling up WAL",
    says=(
        "The slot {slot} on {instance_name} holds {value:bytes} of WAL, and {why}.",
        "That grows with every write, and the server stops when its disk is full.",
    ),
    fix="Start or repair the {reader} that should read {slot}. If it is gone for good, drop the slot as the runbook "
    "says.",
)
def stalled_slots(instance: Instance, view: View) -> Result:
    """The most WAL held by a slot that nothing reads, or whose reader confirms nothing."""
    if instance.recovery is None or (slots := instance.recovery.slots) is None:
        return unread(instance, view)
    if not slots:
        return WELL
    reported = view.open.get(instance.subject, {}).get("slot")
    stalled = [slot for slot in slots if slot.stalled and not slot.lost]
    before = next((slot for slot in slots if slot.name == reported), None)
    if before and before.lost:
        return GaveWay("SlotLost")
    if before and before.stalled is None:
        return Unknown(f"the slot {before.name} has not been watched for long enough")
    if not stalled:
        return WELL
    worst = max(stalled, key=lambda slot: slot.retained_bytes)
    facts = {
        "slot": worst.name,
        "reason": "stuck" if worst.active else "inactive",
        "why": "its reader is connected but confirms nothing" if worst.active else "nothing reads it",
        "reader": "consumer" if worst.logical else "standby or WAL receiver",
    }
    return Measure(worst.retained_bytes, facts)


@check(
    "SlotLost",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.COUNT,
    metric="instance_lost_slots",
    needs=Feature.RECOVERY,
    summary="A replication slot has lost WAL that its reader needs",
    says=(
        "The slot {slot} on {instance_name} is lost: the server has removed WAL that its reader had yet to get.",
        "{cost}",
        "It is one of {count:count} lost slots there.",
    ),
    fix="Have the reader of {slot} copy the data anew, and drop the slot.",
)
def lost_slots(instance: Instance, view: View) -> Result:
    """Slots that the server has given up."""
    if instance.recovery is None or (slots := instance.recovery.slots) is None:
        return unread(instance, view)
    if not (lost := [slot for slot in slots if slot.lost]):
        return WELL
    cost = "A standby that uses it can catch up only from an archive."
    if lost[0].logical:
        cost = "Its consumer has missed changes, and can never resume."
    return Measure(len(lost), {"slot": lost[0].name, "cost": cost, "count": len(lost) if len(lost) > 1 else None})
