"""All that is known of a cluster after one poll. It never changes, so any thread may read it."""

from dataclasses import dataclass

from shardwatch.checks.diagnosis import Diagnosis
from shardwatch.checks.history import Trends
from shardwatch.model import Cluster, Replicaset
from shardwatch.settings import ClusterSettings


@dataclass(frozen=True)
class Snapshot:
    settings: ClusterSettings
    cluster: Cluster
    diagnosis: Diagnosis
    waiting_for: tuple[str, ...]  # what keeps it from being safe to load data
    trends: Trends
    taken: float  # Unix time
    seconds: float  # that the poll took
    recorded: str = ""  # what the frame shows, if this is a recording

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def ready(self) -> bool:
        return not self.waiting_for

    def request_rate(self, replicaset: Replicaset) -> float | None:
        rates = self.trends.request_rates
        known = [rates[member.name] for member in replicaset.members if member.name in rates]
        return sum(known) if known else None
