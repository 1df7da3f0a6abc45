"""One cluster, as the status page tells of it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from shardwatch.alerting.runbooks import system_name
from shardwatch.checks import Check, Severity
from shardwatch.checks.finding import Finding
from shardwatch.model import Purpose, Tier
from shardwatch.outputs.report import Json, cluster_report, verdict
from shardwatch.snapshot import Snapshot
from shardwatch.web.mentions import findings_by_replicaset
from shardwatch.web.shares import TierView, tier_view

# Only "ok" is green. "unconfirmed" has no fault, but not every check that can be made there has passed.
_WORST_FIRST = ("critical", "unreachable", "no-data", "warning", "stale", "checking", "unconfirmed", "ok")
_LEAST_PATIENCE = 15.0

Urgency = tuple[int, float, int, int]


def patience(snapshot: Snapshot) -> float:
    """The age from which a poll is out of date."""
    return max(_LEAST_PATIENCE, 3 * snapshot.settings.interval)


def is_stale(snapshot: Snapshot, now: float) -> bool:
    return not snapshot.recorded and now - snapshot.taken > patience(snapshot)


class ClusterView:
    def __init__(self, snapshot: Snapshot, *, stale: bool = False) -> None:
        self.snapshot = snapshot
        self.name = snapshot.name
        self.findings = snapshot.findings
        self.stale = stale

    @cached_property
    def state(self) -> str:
        if (worst := verdict(self.snapshot)) != "ok":
            return worst
        if self.stale:
            return "stale"
        if self.snapshot.history.previous is None:
            return "checking"
        all_possible_made = len(self.snapshot.diagnosis.unknown) == self.snapshot.diagnosis.standing_limits
        return "ok" if self.snapshot.ready and all_possible_made else "unconfirmed"

    @property
    def urgency(self) -> Urgency:
        """The lowest first: by state, and then by how much is out of service."""
        cluster = self.snapshot.cluster
        offline = max(map(_offline_share, cluster.tiers), default=0)
        return _WORST_FIRST.index(self.state), -offline, -self.severities[Severity.CRITICAL], -len(cluster.down)

    @cached_property
    def report(self) -> Json:
        return cluster_report(self.snapshot)

    @cached_property
    def groups(self) -> list[list[Finding]]:
        """The findings of each rule together, so that a thousand of one kind do not bury the rest."""
        groups: dict[str, list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault(finding.check.key, []).append(finding)
        return list(groups.values())

    @property
    def gist(self) -> str:
        """The first few kinds of fault at the worst severity."""
        checks = [group[0].check for group in self.groups]
        return " ".join(f"{check.summary}." for check in checks[:3] if check.severity is checks[0].severity)

    def runbook(self, check: Check) -> str:
        system = system_name(self.snapshot.cluster.system, self.snapshot.cluster.manager)
        return "/".join(filter(None, ["runbooks", system, f"Shardwatch{check.name}"]))

    @cached_property
    def severities(self) -> Counter[str]:
        return Counter(str(finding.check.severity) for finding in self.findings)

    @property
    def instances_up(self) -> int:
        cluster = self.snapshot.cluster
        return sum(cluster.observed(instance) == "up" for instance in cluster.instances)

    @property
    def replicasets_online(self) -> int:
        return sum(not replicaset.offline for replicaset in self.snapshot.cluster.replicasets)

    @cached_property
    def unjudged(self) -> int:
        return len({check.name for check, _ in self.snapshot.diagnosis.unknown})

    @property
    def unknown(self) -> list[str]:
        """The checks that could not be made, by cause."""
        causes: dict[str, list[str]] = {}
        for entry in self.report["unknown"]:
            causes.setdefault(entry["why"], []).append(entry["check"])
        return [f"{', '.join(checks)}: {why}" for why, checks in causes.items()]

    @cached_property
    def tiers(self) -> list[TierView]:
        cluster = self.snapshot.cluster
        if cluster.failure:
            return []
        named = findings_by_replicaset(cluster, self.findings)
        pairs = zip(cluster.tiers, self.report["tiers"], strict=True)
        return [tier_view(cluster, tier, report, named) for tier, report in pairs]


@dataclass(frozen=True)
class Absent:
    """A configured cluster without a recent poll."""

    name: str
    state: str = "no-data"
    urgency: Urgency = (_WORST_FIRST.index("no-data"), 0, 0, 0)


def _offline_share(tier: Tier) -> float:
    if any(each.offline and each.purpose is Purpose.COORDINATOR for each in tier.replicasets):
        return 1.0
    shares = tier.weight_shares or {each.name: 1 / len(tier.storages) for each in tier.storages}
    return sum(shares[each.name] for each in tier.storages if each.offline)
