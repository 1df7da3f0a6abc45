"""All that is known of a cluster after one poll. It never changes, so any thread may read it."""

from dataclasses import dataclass
from functools import cached_property

from shardwatch.checks.diagnosis import Diagnosis
from shardwatch.checks.finding import Finding, worst_of_each
from shardwatch.checks.history import History
from shardwatch.checks.trends import Trends, trends
from shardwatch.gates.capacity import TierCapacity, capacity
from shardwatch.memory import Event
from shardwatch.model import Cluster, Replicaset
from shardwatch.settings import ClusterSettings


@dataclass(frozen=True)
class Snapshot:
    settings: ClusterSettings
    cluster: Cluster
    history: History
    diagnosis: Diagnosis
    open_findings: tuple[Finding, ...]  # one for each rule and subject, the most urgent first
    events: tuple[Event, ...]  # of this poll
    waiting_for: tuple[str, ...]  # what keeps it from being safe to load data
    taken: float  # Unix time
    seconds: float  # that the poll took
    recorded: str = ""  # what the frame shows, if this is a recording

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def ready(self) -> bool:
        return not self.waiting_for

    @cached_property
    def findings(self) -> list[Finding]:
        """For people: each open finding once, at the worst severity that it reaches."""
        return worst_of_each(self.open_findings)

    @cached_property
    def trends(self) -> Trends:
        return trends(self.cluster, self.history)

    @cached_property
    def capacity(self) -> list[TierCapacity]:
        return capacity(self.cluster, self.history)

    def request_rate(self, replicaset: Replicaset) -> float | None:
        rates = self.trends.request_rates
        known = [rates[member.name] for member in replicaset.members if member.name in rates]
        return sum(known) if known else None
