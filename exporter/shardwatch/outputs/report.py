"""The JSON of `check` and of /api/v1/status, which the terminal and the status page also draw from."""

from collections.abc import Sequence
from typing import Any

from shardwatch.checks import Severity
from shardwatch.gates.capacity import TierCapacity
from shardwatch.memory.events import iso_time
from shardwatch.model import Instance, Replicaset, Tier
from shardwatch.snapshot import Snapshot
from shardwatch.text.wording import listing

Json = dict[str, Any]


def verdict(snapshot: Snapshot) -> str:
    """One of ok, warning, critical and unreachable."""
    if snapshot.cluster.failure:
        return "unreachable"
    worst = next((finding.check.severity for finding in snapshot.open_findings), Severity.INFO)
    return "ok" if worst is Severity.INFO else str(worst)


def report(snapshots: Sequence[Snapshot]) -> Json:
    return {"clusters": [cluster_report(snapshot) for snapshot in snapshots]}


def cluster_report(snapshot: Snapshot) -> Json:
    cluster = snapshot.cluster
    rooms = {each.tier: each for each in snapshot.capacity}
    return {
        "name": snapshot.name,
        "system": cluster.system,
        "verdict": verdict(snapshot),
        "ready": snapshot.ready,
        "waiting_for": list(snapshot.waiting_for),
        "polled_at": snapshot.taken,
        "recording": snapshot.recorded or None,
        "findings": [
            {
                "check": finding.check.name,
                "severity": str(finding.check.severity),
                "value": finding.value,
                "labels": finding.labels,
                "message": finding.message,
                "fix": finding.fix,
                "since": iso_time(finding.since),
                "unknown": bool(finding.unknown_because),
                "unknown_because": finding.unknown_because or None,
            }
            for finding in snapshot.findings
        ],
        "unknown": _unknown(snapshot),
        "tiers": [] if cluster.failure else [_tier(snapshot, tier, rooms.get(tier.name)) for tier in cluster.tiers],
    }


def _unknown(snapshot: Snapshot) -> list[Json]:
    subjects: dict[tuple[str, str], dict[str, None]] = {}
    for check, unknown in snapshot.diagnosis.unknown:
        name = next(filter(None, reversed(unknown.subject)), "")
        subjects.setdefault((check.name, unknown.why), {})[name] = None
    return [{"check": check, "why": why, "of": listing(names)} for (check, why), names in subjects.items()]


def _tier(snapshot: Snapshot, tier: Tier, room: TierCapacity | None) -> Json:
    sums = tier.sizes.totals if tier.sizes else {}
    return {
        "name": tier.name,
        "bucket_count": tier.bucket_count,
        "replication_factor": tier.replication_factor,
        "capacity": None if room is None else _capacity(room),
        "replicasets": [_replicaset(snapshot, tier, each, sums.get(each.name)) for each in tier.replicasets],
    }


def _capacity(room: TierCapacity) -> Json:
    more = room.expansion
    return {
        "summary": room.summary,
        "days_left": room.days_left,
        "instances_to_add": more and more.instances,
        "buckets_to_move": more and more.buckets_moved,
        "bytes_to_move": more and more.bytes_moved,
        "replicasets": [
            {
                "name": each.subject.replicaset,
                "used_bytes": each.used_bytes,
                "quota_bytes": each.quota_bytes,
                "growth_bytes_per_day": each.growth_bytes_per_day,
                "days_left": each.days_left,
            }
            for each in room.replicasets
        ],
    }


def _replicaset(snapshot: Snapshot, tier: Tier, replicaset: Replicaset, sums: Sequence[float | None] | None) -> Json:
    rows, data_bytes, total_bytes = sums or (None, None, None)
    return {
        "name": replicaset.name,
        "purpose": str(replicaset.purpose),
        "offline": replicaset.offline,
        "weight": replicaset.weight,
        "fair_share": (tier.fair_shares or tier.weight_shares or {}).get(replicaset.name),
        "buckets": replicaset.buckets and replicaset.buckets.owned,
        "target_buckets": (tier.targets or {}).get(replicaset.name),
        "rows": rows,
        "data_bytes": data_bytes,
        "total_bytes": total_bytes,
        "requests_per_second": snapshot.request_rate(replicaset),
        "instances": [_instance(snapshot, replicaset, member) for member in replicaset.members],
    }


def _instance(snapshot: Snapshot, replicaset: Replicaset, instance: Instance) -> Json:
    return {
        "name": instance.name,
        "address": instance.address,
        "state": snapshot.cluster.observed(instance),
        "declared": instance.declared and str(instance.declared),
        "master": instance.name == replicaset.master,
        "read_only": instance.read_only,
        "raft_role": instance.raft and str(instance.raft.role),
        "version": instance.version,
    }
